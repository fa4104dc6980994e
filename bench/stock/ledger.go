package main

import (
	"log"
	"math"
	"math/bits"
	"slices"
	"sync"
	"time"
)

// How long a wait may make no progress.
const patience = 45 * time.Second

// A ledger checks that one client gets each of its records once and in order, and ends the tool if
// not. Sequence numbers must rise within a symbol, which rules out repeats, so the right count
// means that none is missing. Every system is judged by it.
type ledger struct {
	client int
	feed   *feed
	rows   []int // Sorted.

	mutex         sync.Mutex
	lowestAllowed []int64 // For each of rows.
	received      int64
	behind        int64
	lastNs        int64
	delays        histogram
}

func newLedger(client int, feed *feed, rows []int) *ledger {
	return &ledger{client: client, feed: feed, rows: rows, lowestAllowed: make([]int64, len(rows))}
}

func (l *ledger) symbols() []string {
	var symbols []string
	for _, row := range l.rows {
		symbols = append(symbols, l.feed.symbols[row])
	}
	return symbols
}

func (l *ledger) fail(cause any) { log.Fatalf("client %d: %v", l.client, cause) }

// receive reads the clock for each record, so that one late in a batch counts as late.
func (l *ledger) receive(payload []byte) {
	nowNs := time.Now().UnixNano()
	dueNs, sequence, ok := l.feed.read(payload)
	if !ok {
		l.fail("a payload is not the producer's")
	}
	index, asked := l.feed.rowOf(sequence), true
	if len(l.rows) < len(l.feed.symbols) {
		index, asked = slices.BinarySearch(l.rows, index)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !asked || sequence < l.lowestAllowed[index] {
		log.Fatalf("client %d: record %d is repeated, out of order or not asked for", l.client, sequence)
	}
	l.lowestAllowed[index] = sequence + 1
	l.received++
	l.lastNs = nowNs
	l.delays.add(nowNs - dueNs)
}

func (l *ledger) countBehind() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.behind++
}

func (l *ledger) missing(recordsByRow []int64) int64 {
	var owed int64
	for _, row := range l.rows {
		owed += recordsByRow[row]
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.received > owed {
		l.fail("it got more records than were sent")
	}
	return owed - l.received
}

// report waits until every client has its share of the first sent records, and answers with the
// deliveries, delays and BEHIND notices since the last report.
func report(feed *feed, ledgers []*ledger, sent int64) answer {
	recordsByRow := make([]int64, len(feed.symbols))
	for sequence := range sent {
		recordsByRow[feed.rowOf(sequence)]++
	}
	await("records never arrived", func() (missing int64) {
		for _, l := range ledgers {
			missing += l.missing(recordsByRow)
		}
		return missing
	})
	var delays histogram
	var behind, lastNs int64
	for _, l := range ledgers {
		l.mutex.Lock()
		delays.merge(&l.delays)
		behind, lastNs = behind+l.behind, max(lastNs, l.lastNs)
		l.delays, l.behind = histogram{}, 0
		l.mutex.Unlock()
	}
	return answer{
		"deliveries": delays.total,
		"p50_ns":     delays.quantileNs(0.5),
		"p99_ns":     delays.quantileNs(0.99),
		"behind":     behind,
		"last_ns":    lastNs,
	}
}

// await returns once left is zero, and ends the tool if it stays the same for long.
func await(what string, left func() int64) {
	var before int64
	var changed time.Time
	for count := left(); count != 0; count = left() {
		if count != before {
			before, changed = count, time.Now()
		} else if time.Since(changed) > patience {
			log.Fatal(count, " ", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

const steps = 128

// A histogram counts microseconds in buckets that are at most 1/steps of their value wide.
type histogram struct {
	counts [26 * steps]uint32
	total  int64
}

func (h *histogram) add(ns int64) {
	micros := uint32(min(max(ns/1000, 0), math.MaxUint32))
	shift := max(bits.Len32(micros)-8, 0)
	h.counts[shift*steps+int(micros>>shift)]++
	h.total++
}

func (h *histogram) merge(other *histogram) {
	for bucket, count := range &other.counts {
		h.counts[bucket] += count
	}
	h.total += other.total
}

// quantileNs is the upper bound of the bucket that holds the quantile.
func (h *histogram) quantileNs(share float64) int64 {
	left, bucket := int64(math.Ceil(share*float64(h.total))), 0
	for ; left > int64(h.counts[bucket]); bucket++ {
		left -= int64(h.counts[bucket])
	}
	shift := max(bucket/steps, 1) - 1
	return int64(bucket-shift*steps+1) << shift * 1000
}
