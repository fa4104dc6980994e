// Prints every update of some symbols once, through restarts, failovers and dead links.
import { setTimeout as sleep } from "node:timers/promises";
import { credentials, type ServiceError, status } from "@grpc/grpc-js";
import {
  Cursor,
  MarketDataClient,
  NoticeKind,
  SubscribeRequest,
  type SubscribeResponse,
} from "./tickgate/v1/market_data.js";

// A gateway responds every second, so a link that is silent for this long is dead.
const SILENCE_MS = 6000;
// A proxy reports a lost gateway as INTERNAL or UNKNOWN. Silence gives CANCELLED.
const RETRIED = [status.UNAVAILABLE, status.INTERNAL, status.UNKNOWN, status.CANCELLED];
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\]):/;

// Protobuf's own merge. Spreading the objects would lose positions, and zero the other fields.
function merge(held = Cursor.create(), next = Cursor.create()): Cursor {
  return Cursor.decode(Cursor.encode(next, Cursor.encode(held)).finish());
}

// Reads one stream until it ends, and keeps request.resume current.
async function follow(address: string, request: SubscribeRequest): Promise<void> {
  const client = new MarketDataClient(address, credentials.createInsecure(), {
    // A connection of its own, because the last one may be dead without knowing it.
    "grpc.use_local_subchannel_pool": 1,
    // grpc-js would send even loopback through http_proxy.
    "grpc.enable_http_proxy": LOOPBACK.test(address) ? 0 : 1,
  });
  const stream = client.subscribe(request);
  const watchdog = setTimeout(() => stream.cancel(), SILENCE_MS);
  try {
    for await (const response of stream as AsyncIterable<SubscribeResponse>) {
      handle(response);
      request.resume = merge(request.resume, response.cursor);
      watchdog.refresh();
    }
  } finally {
    clearTimeout(watchdog);
    client.close();
  }
}

let subscribed = false;

function handle(response: SubscribeResponse): void {
  for (const u of response.updates) {
    console.log(`${u.topic} ${u.partition} ${u.offset} ${u.symbol}`);
  }
  for (const n of response.notices) {
    if (n.kind === NoticeKind.NOTICE_KIND_GAP) {
      console.log(`gap ${n.topic} ${n.partition} ${n.firstOffset} ${n.endOffset}`);
    } else if (n.kind === NoticeKind.NOTICE_KIND_SUBSCRIBED && !subscribed) {
      subscribed = true;
      console.log("subscribed");
    } else {
      console.error(NoticeKind[n.kind], n.message);
    }
  }
}

if (process.argv.length !== 5) {
  console.error("usage: subscribe ADDR[,ADDR...] TOPIC SYMBOL[,SYMBOL...]");
  process.exit(1);
}
const [addresses, topics, symbols] = process.argv.slice(2).map((word) => word.split(","));
const request = SubscribeRequest.create({ topics, symbols });
for (let next = 0; ; next = (next + 1) % addresses.length) {
  try {
    await follow(addresses[next], request);
    break;
  } catch (error) {
    if (!RETRIED.includes((error as ServiceError).code)) throw error;
    console.error(`${addresses[next]}: ${(error as ServiceError).message}`);
  }
  await sleep(500);
}
