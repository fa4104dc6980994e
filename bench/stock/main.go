// Stock holds the tools that compare the gateway with its peers, through each system's stock Go
// library. tools/peers.sh generates its stubs and builds it.
//
//	stock (load | clients | bare_sender | bare_readers) NAME=VALUE...
//
// The runner drives it as it does the C++ tools: see bench/tools/control.h.
package main

import (
	"bufio"
	"encoding/json"
	"log"
	"os"
	"strconv"
	"strings"
)

func main() {
	log.SetFlags(0)
	tools := map[string]func(arguments){
		"load":         runLoad,
		"clients":      runClients,
		"bare_sender":  runBareSender,
		"bare_readers": runBareReaders,
	}
	if len(os.Args) < 2 || tools[os.Args[1]] == nil {
		log.Fatal("usage: stock (load | clients | bare_sender | bare_readers) NAME=VALUE...")
	}
	args := arguments{}
	for _, word := range os.Args[2:] {
		name, value, _ := strings.Cut(word, "=")
		args[name] = value
	}
	tools[os.Args[1]](args)
}

type arguments map[string]string

// text ends the tool if the argument was not given.
func (a arguments) text(name string) string {
	value, given := a[name]
	if !given {
		log.Fatalf("missing argument %s=...", name)
	}
	return value
}

func (a arguments) number(name string) int { return must(strconv.Atoi(a.text(name))) }

func (a arguments) isSet(name string) bool { return a[name] != "" && a[name] != "0" }

type answer map[string]int64

type command struct {
	operands int
	run      func(operands []int64) answer
}

// serve answers once to say that the tool is ready, and runs commands until the input ends.
func serve(commands map[string]command) {
	output := json.NewEncoder(os.Stdout)
	check(output.Encode(answer{}))
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		words := strings.Split(input.Text(), " ")
		command, known := commands[words[0]]
		if !known || command.operands != len(words)-1 {
			log.Fatalf("bad command: %s", input.Text())
		}
		var operands []int64
		for _, word := range words[1:] {
			operands = append(operands, must(strconv.ParseInt(word, 10, 64)))
		}
		check(output.Encode(command.run(operands)))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
