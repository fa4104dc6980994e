package main

import (
	"log"
	"net"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// runBareSender does the least that a server can do for a response: one send on a TCP socket.
//
//	bare_sender address=A sockets=N tick_ms=N
//
// `send RATE COUNT BYTES` makes COUNT calls, to each socket in turn, in a burst every tick. Its
// cpu_ns is the sending thread's within the bursts, so it has none of Go's runtime or the sleeps.
func runBareSender(args arguments) {
	runtime.LockOSThread()
	sockets := make([]int, args.number("sockets"))
	address := must(net.ResolveTCPAddr("tcp4", args.text("address")))
	for i := range sockets {
		sockets[i] = must(unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0))
		check(unix.SetsockoptInt(sockets[i], unix.IPPROTO_TCP, unix.TCP_NODELAY, 1))
		to := &unix.SockaddrInet4{Port: address.Port, Addr: [4]byte(address.IP.To4())}
		check(unix.Connect(sockets[i], to))
	}
	tick := time.Duration(args.number("tick_ms")) * time.Millisecond
	var calls, bytes int64
	serve(map[string]command{"send": {3, func(operands []int64) answer {
		message := make([]byte, max(operands[2], 1))
		var cpuNs int64
		pace(operands[0], operands[1], tick, func(due []int64) {
			startNs := threadNs()
			for range due {
				send(sockets[calls%int64(len(sockets))], message)
				calls++
				bytes += int64(len(message))
			}
			cpuNs += threadNs() - startNs
		})
		return answer{"cpu_ns": cpuNs, "bytes": bytes}
	}}})
}

func send(socket int, message []byte) {
	sent, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(socket),
		uintptr(unsafe.Pointer(&message[0])), uintptr(len(message)), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		log.Fatal("send: ", errno)
	}
	if int(sent) != len(message) {
		log.Fatal("send: the socket is full")
	}
}

func threadNs() int64 {
	var now unix.Timespec
	check(unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now))
	return now.Nano()
}

// runBareReaders reads each socket on a goroutine of its own, as grpc-go does, so that a send has
// the same kind of reader to wake.
//
//	bare_readers address=A
//
// `expect BYTES` waits until exactly that many have arrived in all.
func runBareReaders(args arguments) {
	listener := must(net.Listen("tcp4", args.text("address")))
	var received atomic.Int64
	go func() {
		for {
			conn := must(listener.Accept())
			go func() {
				for buffer := make([]byte, 32<<10); ; {
					received.Add(int64(must(conn.Read(buffer))))
				}
			}()
		}
	}()
	serve(map[string]command{"expect": {1, func(operands []int64) answer {
		await("bytes never arrived", func() int64 { return operands[0] - received.Load() })
		return answer{}
	}}})
}
