import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.Status.Code;
import io.grpc.StatusException;
import io.tickgate.v1.MarketDataGrpc;
import io.tickgate.v1.NoticeKind;
import io.tickgate.v1.SubscribeRequest;
import io.tickgate.v1.SubscribeResponse;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Prints every update of some symbols once, through restarts, failovers and dead links. */
public final class Subscribe {
  // A gateway responds every second, so a link that is silent for this long is dead.
  private static final int SILENCE_SECONDS = 6;
  // A proxy reports a lost gateway as INTERNAL or UNKNOWN.
  private static final Set<Code> RETRIED =
      Set.of(Code.UNAVAILABLE, Code.INTERNAL, Code.UNKNOWN, Code.CANCELLED);

  private static boolean subscribed;

  public static void main(String[] args) throws InterruptedException, StatusException {
    if (args.length != 3) {
      System.err.println("usage: Subscribe ADDR[,ADDR...] TOPIC SYMBOL[,SYMBOL...]");
      System.exit(1);
    }
    var addresses = args[0].split(",");
    var request =
        SubscribeRequest.newBuilder().addTopics(args[1]).addAllSymbols(List.of(args[2].split(",")));
    for (int next = 0; ; next = (next + 1) % addresses.length) {
      try {
        follow(addresses[next], request);
        return;
      } catch (TimeoutException silent) {
        System.err.println(addresses[next] + ": silent");
      } catch (StatusException error) {
        if (!RETRIED.contains(error.getStatus().getCode())) throw error;
        System.err.println(addresses[next] + ": " + error.getMessage());
      }
      Thread.sleep(500);
    }
  }

  /** Reads one stream until it ends, and keeps the request's cursor current. */
  private static void follow(String address, SubscribeRequest.Builder request)
      throws InterruptedException, StatusException, TimeoutException {
    // A channel of its own, because the last one may be dead without knowing it.
    var channel = Grpc.newChannelBuilder(address, InsecureChannelCredentials.create()).build();
    try {
      var stream = MarketDataGrpc.newBlockingV2Stub(channel).subscribe(request.build());
      SubscribeResponse response;
      while ((response = stream.read(SILENCE_SECONDS, TimeUnit.SECONDS)) != null) {
        handle(response);
        request.mergeResume(response.getCursor());
      }
    } finally {
      channel.shutdownNow();
    }
  }

  private static void handle(SubscribeResponse response) {
    for (var u : response.getUpdatesList()) {
      System.out.printf(
          "%s %s %s %s%n", u.getTopic(), u.getPartition(), u.getOffset(), u.getSymbol());
    }
    for (var n : response.getNoticesList()) {
      if (n.getKind() == NoticeKind.NOTICE_KIND_GAP) {
        System.out.printf(
            "gap %s %s %s %s%n",
            n.getTopic(), n.getPartition(), n.getFirstOffset(), n.getEndOffset());
      } else if (n.getKind() == NoticeKind.NOTICE_KIND_SUBSCRIBED && !subscribed) {
        subscribed = true;
        System.out.println("subscribed");
      } else {
        System.err.println(n.getKind() + " " + n.getMessage());
      }
    }
  }
}
