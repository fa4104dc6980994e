// Prints every update of some symbols once, through restarts, failovers and dead links.
package main

//go:generate go build -o bin/ tool
//go:generate protoc -I ../../proto --plugin=bin/protoc-gen-go --plugin=bin/protoc-gen-go-grpc --go_out=. --go-grpc_out=. tickgate/v1/market_data.proto

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "subscribe/tickgate/v1"
)

// A gateway responds every second, so a link that is silent for this long is dead.
const silence = 6 * time.Second

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: subscribe ADDR[,ADDR...] TOPIC SYMBOL[,SYMBOL...]")
	}
	addresses := strings.Split(os.Args[1], ",")
	request := &pb.SubscribeRequest{
		Topics:  []string{os.Args[2]},
		Symbols: strings.Split(os.Args[3], ","),
		Resume:  &pb.Cursor{},
	}
	for attempt := 0; ; attempt++ {
		address := addresses[attempt%len(addresses)]
		err := follow(address, request)
		if err == io.EOF { // Only a request with an EndTime ends.
			return
		}
		switch status.Code(err) {
		// A proxy reports a lost gateway as Internal or Unknown. Silence gives Canceled.
		case codes.Unavailable, codes.Internal, codes.Unknown, codes.Canceled:
			log.Printf("%s: %v", address, err)
			time.Sleep(500 * time.Millisecond)
		default:
			log.Fatal(err)
		}
	}
}

// follow reads one stream until it fails, and keeps request.Resume current.
func follow(address string, request *pb.SubscribeRequest) error {
	// A connection of its own, because the last one may be dead without knowing it.
	conn, err := grpc.NewClient(address,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		// Without fixed windows, grpc-go pings the gateway after nearly every response.
		grpc.WithStaticStreamWindowSize(4<<20),
		grpc.WithStaticConnWindowSize(4<<20))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	watchdog := time.AfterFunc(silence, cancel)
	defer watchdog.Stop()

	stream, err := pb.NewMarketDataClient(conn).Subscribe(ctx, request)
	if err != nil {
		return err
	}
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		watchdog.Stop() // Time spent in handle is not silence.
		handle(response)
		proto.Merge(request.Resume, response.GetCursor())
		watchdog.Reset(silence)
	}
}

var subscribed bool

func handle(response *pb.SubscribeResponse) {
	for _, u := range response.Updates {
		fmt.Println(u.Topic, u.Partition, u.Offset, u.Symbol)
	}
	for _, n := range response.Notices {
		switch {
		case n.Kind == pb.NoticeKind_NOTICE_KIND_GAP:
			fmt.Println("gap", n.Topic, n.Partition, n.FirstOffset, n.EndOffset)
		case n.Kind == pb.NoticeKind_NOTICE_KIND_SUBSCRIBED && !subscribed:
			subscribed = true
			fmt.Println("subscribed")
		default:
			log.Println(n.Kind, n.Message)
		}
	}
}
