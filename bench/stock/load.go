package main

import (
	"context"
	"log"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/twmb/franz-go/pkg/kgo"
)

const subjectPrefix = "tbbo."

type sink struct {
	send  func(symbol string, payload []byte)
	flush func()        // Returns once the server has everything.
	tick  time.Duration // The least that the producer sleeps for.
}

// runLoad sends the feed on a schedule. A record is stamped with the time at which it was due, so
// that falling behind shows as delay and never lightens the load.
//
//	load (brokers=B topic=T | nats=ADDRESS) linger_ms=N symbols=N
//
// `send RATE COUNT` sends COUNT records, evenly spaced.
func runLoad(args arguments) {
	feed := newFeed(args.number("symbols"))
	linger := time.Duration(args.number("linger_ms")) * time.Millisecond
	var to sink
	if args.isSet("nats") {
		to = natsSink(args.text("nats"), linger)
	} else {
		to = kafkaSink(args.text("brokers"), args.text("topic"), linger)
	}
	var sent, bytes int64
	serve(map[string]command{"send": {2, func(operands []int64) answer {
		start := time.Now()
		pace(operands[0], operands[1], to.tick, func(due []int64) {
			for _, dueNs := range due {
				symbol, payload := feed.write(dueNs, sent)
				to.send(symbol, payload)
				sent++
				bytes += int64(len(payload))
			}
		})
		to.flush()
		return answer{"sent": sent, "bytes": bytes, "elapsed_ns": int64(time.Since(start))}
	}}})
}

// pace spaces count events evenly from now on. It sleeps for at least tick at a time, and then
// calls act with the times of those that have fallen due.
func pace(rate, count int64, tick time.Duration, act func(dueNs []int64)) {
	if rate <= 0 {
		log.Fatal("the rate must be positive")
	}
	startNs := time.Now().UnixNano()
	dueNs := func(event int64) int64 { return startNs + event*int64(time.Second)/rate }
	var due []int64
	for next := int64(0); next < count; due = due[:0] {
		if wait := time.Duration(dueNs(next) - time.Now().UnixNano()); wait > 0 {
			time.Sleep(max(wait, tick))
		}
		for nowNs := time.Now().UnixNano(); next < count && dueNs(next) <= nowNs; next++ {
			due = append(due, dueNs(next))
		}
		act(due)
	}
}

// kafkaSink writes the same records for any reader: the gateway takes the symbol from the key, and
// Centrifugo from the header. By default franz-go is idempotent and partitions by Murmur2.
func kafkaSink(brokers, topic string, linger time.Duration) sink {
	ctx := context.Background()
	client := must(kgo.NewClient(
		kgo.SeedBrokers(brokers),
		kgo.DefaultProduceTopic(topic),
		kgo.ProducerLinger(linger),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()),
		kgo.MaxBufferedRecords(100_000), // As in librdkafka.
		kgo.RecordDeliveryTimeout(time.Minute)))
	return sink{
		send: func(symbol string, payload []byte) {
			key := []byte(symbol)
			headers := []kgo.RecordHeader{{Key: "centrifugo-channels", Value: key}}
			record := &kgo.Record{Key: key, Value: payload, Headers: headers}
			client.Produce(ctx, record, func(_ *kgo.Record, err error) { check(err) })
		},
		flush: func() { check(client.Flush(ctx)) },
		tick:  time.Millisecond,
	}
}

// natsSink lingers by sleeping, because nats.go has no such setting. So NATS gets batches too.
func natsSink(address string, linger time.Duration) sink {
	conn := must(nats.Connect(address, nats.NoReconnect()))
	return sink{
		send:  func(symbol string, payload []byte) { check(conn.Publish(subjectPrefix+symbol, payload)) },
		flush: func() { check(conn.FlushTimeout(patience)) },
		tick:  linger,
	}
}
