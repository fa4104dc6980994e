package main

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "stock/tickgate/v1"
	"stock/unistream"
)

// runClients subscribes clients, a connection each, before the feed's first record is sent.
//
//	clients system=(tickgate topic=T | centrifugo | nats) address=A symbols=N clients=N
//	        [pick=N] [no_pings=1]
//
// With pick, each client names that many symbols, picked uniformly. Without, it asks for all by a
// wildcard, which Centrifugo does not have. `report SENT` is described in ledger.go.
func runClients(args arguments) {
	subscribe := map[string]func(arguments, *ledger){
		"tickgate":   subscribeTickgate,
		"centrifugo": subscribeCentrifugo,
		"nats":       subscribeNats,
	}[args.text("system")]
	if subscribe == nil {
		log.Fatalf("no system is named %s", args.text("system"))
	}
	feed := newFeed(args.number("symbols"))
	count := len(feed.symbols)
	if args.isSet("pick") {
		count = args.number("pick")
	}
	if count < 1 || count > len(feed.symbols) {
		log.Fatalf("cannot pick %d of %d symbols", count, len(feed.symbols))
	}
	ledgers := make([]*ledger, args.number("clients"))
	var connecting sync.WaitGroup
	turns := make(chan struct{}, 16)
	for client := range ledgers {
		ledgers[client] = newLedger(client, feed, feed.pick(count, client))
		turns <- struct{}{}
		connecting.Go(func() {
			subscribe(args, ledgers[client])
			<-turns
		})
	}
	connecting.Wait()
	serve(map[string]command{
		"report": {1, func(operands []int64) answer { return report(feed, ledgers, operands[0]) }},
	})
}

// dial keeps grpc-go's defaults, under which it pings after nearly every response to size its
// windows. With no_pings the windows are fixed, as in examples/go.
func dial(args arguments) *grpc.ClientConn {
	options := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}
	if args.isSet("no_pings") {
		options = append(options,
			grpc.WithStaticStreamWindowSize(4<<20), grpc.WithStaticConnWindowSize(4<<20))
	}
	return must(grpc.NewClient(args.text("address"), options...))
}

// follow handles a stream's messages for good, and returns once handle says that it is subscribed.
func follow[T any](l *ledger, stream grpc.ServerStreamingClient[T], handle func(*T) bool) {
	next := func() bool {
		message, err := stream.Recv()
		if err != nil {
			l.fail(fmt.Errorf("the stream ended: %w", err))
		}
		return handle(message)
	}
	for !next() {
	}
	go func() {
		for {
			next()
		}
	}()
}

func subscribeTickgate(args arguments, l *ledger) {
	request := &pb.SubscribeRequest{Topics: []string{args.text("topic")}, Format: pb.Format_FORMAT_RAW}
	if args.isSet("pick") {
		request.Symbols = l.symbols()
	} else {
		request.AllSymbols = true
	}
	stream := must(pb.NewMarketDataClient(dial(args)).Subscribe(context.Background(), request))
	follow(l, stream, func(response *pb.SubscribeResponse) (subscribed bool) {
		for _, update := range response.Updates {
			l.receive(update.GetRaw())
		}
		for _, notice := range response.Notices {
			switch notice.Kind {
			case pb.NoticeKind_NOTICE_KIND_SUBSCRIBED:
				subscribed = true
			case pb.NoticeKind_NOTICE_KIND_BEHIND:
				l.countBehind()
			case pb.NoticeKind_NOTICE_KIND_GAP:
				l.fail(notice.Message)
			}
		}
		return subscribed
	})
}

func subscribeCentrifugo(args arguments, l *ledger) {
	request := &unistream.ConnectRequest{Subs: map[string]*unistream.SubscribeRequest{}}
	for _, symbol := range l.symbols() {
		request.Subs[symbol] = &unistream.SubscribeRequest{}
	}
	client := unistream.NewCentrifugoUniStreamClient(dial(args))
	follow(l, must(client.Consume(context.Background(), request)), func(push *unistream.Push) bool {
		switch {
		case push.Pub != nil:
			l.receive(push.Pub.Data)
		case push.Disconnect != nil:
			l.fail("Centrifugo disconnected it: " + push.Disconnect.Reason)
		case push.Connect != nil && len(push.Connect.Subs) != len(request.Subs):
			l.fail("Centrifugo refused some of its channels")
		}
		return push.Connect != nil
	})
}

func subscribeNats(args arguments, l *ledger) {
	conn := must(nats.Connect(args.text("address"), nats.NoReconnect(),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { l.fail("NATS closed the connection") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { l.fail(err) })))
	subjects := []string{"*"}
	if args.isSet("pick") {
		subjects = l.symbols()
	}
	for _, subject := range subjects {
		must(conn.Subscribe(subjectPrefix+subject, func(message *nats.Msg) { l.receive(message.Data) }))
	}
	check(conn.Flush())
}
