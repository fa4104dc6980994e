package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
)

const (
	beforeTime     = `{"ts_event":`
	beforeSequence = `,"sequence":`
)

// A feed has the shape and the distribution of Feed::Ticks in bench/tools/feed.h, but other random
// draws. A record's row follows from its sequence number, so a client can tell what it is owed.
type feed struct {
	symbols []string // By row.
	draws   []int32
	tails   [][]byte // The members that follow the times and the symbol.
}

func newFeed(rows int) *feed {
	f := &feed{draws: make([]int32, 1<<20)}
	random := rand.New(rand.NewPCG(uint64(rows), 0)) // Every tool must draw the same.
	cumulative, total := make([]float64, rows), 0.0
	for row := range rows {
		f.symbols = append(f.symbols, symbolOf(row))
		total += 1 / float64(row+1)
		cumulative[row] = total
	}
	for i := range f.draws {
		row, _ := slices.BinarySearch(cumulative, random.Float64()*total)
		f.draws[i] = int32(row)
	}
	size := func() int { return 100 + random.IntN(4901) }
	for i := range 4093 {
		price := float64(10_000+random.IntN(89_001)) / 100
		f.tails = append(f.tails, fmt.Appendf(nil,
			`,"price":%.2f,"size":%d,"side":"%c","bid_px":%.2f,"ask_px":%.2f,"bid_sz":%d,"ask_sz":%d}`,
			price, size(), "AB"[i%2], price-0.01, price+0.01, size(), size()))
	}
	return f
}

func symbolOf(row int) string {
	var name []byte
	for ; row > 0 || len(name) < 4; row /= 26 {
		name = append(name, byte('A'+row%26))
	}
	return string(name)
}

// rowOf gives each row one record, and from then on follows Zipf's law with exponent 1.
func (f *feed) rowOf(sequence int64) int {
	if sequence < int64(len(f.symbols)) {
		return int(sequence)
	}
	return int(f.draws[sequence%int64(len(f.draws))])
}

func (f *feed) tailOf(sequence int64) []byte { return f.tails[sequence%int64(len(f.tails))] }

func (f *feed) write(dueNs, sequence int64) (symbol string, payload []byte) {
	symbol = f.symbols[f.rowOf(sequence)]
	payload = strconv.AppendInt(append(make([]byte, 0, 224), beforeTime...), dueNs, 10)
	payload = strconv.AppendInt(append(payload, beforeSequence...), sequence, 10)
	payload = append(append(payload, `,"symbol":"`...), symbol...)
	payload = strconv.AppendInt(append(payload, `","ts_recv":`...), dueNs, 10)
	return symbol, append(payload, f.tailOf(sequence)...)
}

// read fails unless the payload begins and ends as write made it.
func (f *feed) read(payload []byte) (dueNs, sequence int64, ok bool) {
	dueNs, rest, hasTime := cutNumber(payload, beforeTime)
	sequence, rest, hasSequence := cutNumber(rest, beforeSequence)
	return dueNs, sequence, hasTime && hasSequence && bytes.HasSuffix(rest, f.tailOf(sequence))
}

func cutNumber(text []byte, prefix string) (number int64, rest []byte, ok bool) {
	rest, ok = bytes.CutPrefix(text, []byte(prefix))
	for ; len(rest) > 0 && '0' <= rest[0] && rest[0] <= '9'; rest = rest[1:] {
		number = number*10 + int64(rest[0]-'0')
	}
	return max(number, 0), rest, ok && number >= 0
}

// pick gives a client its rows, in order: the same ones whichever system it connects to.
func (f *feed) pick(count, client int) []int {
	rows := rand.New(rand.NewPCG(uint64(client), 1)).Perm(len(f.symbols))[:count]
	return slices.Sorted(slices.Values(rows))
}
