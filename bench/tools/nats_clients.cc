// Subscribers to every subject of a NATS server, a connection each.
//
//   nats_clients port=N clients=N symbols=N

#include <sys/epoll.h>

#include <array>
#include <deque>
#include <mutex>
#include <span>
#include <thread>

#include "bench/tools/audience.h"
#include "bench/tools/control.h"
#include "bench/tools/nats_connection.h"

namespace tickgate::bench {
namespace {

[[noreturn]] void Receive(std::deque<NatsConnection>& connections, Audience& audience) {
  const int poller = epoll_create1(0);
  for (size_t client = 0; client < connections.size(); ++client) {
    epoll_event event{.events = EPOLLIN, .data = {.u64 = client}};
    if (epoll_ctl(poller, EPOLL_CTL_ADD, connections[client].descriptor(), &event) != 0) {
      Die("cannot poll a connection");
    }
  }
  std::array<epoll_event, 128> events{};
  while (true) {
    const int ready = epoll_wait(poller, events.data(), events.size(), -1);
    if (ready < 0) continue;
    for (const epoll_event& event : std::span(events).first(ready)) {
      const size_t client = event.data.u64;
      connections[client].Read();
      const int64_t now_ns = NowNs();
      const std::scoped_lock lock(audience.mutex());
      // NATS keeps one publisher's order, so the feed is checked as a single partition.
      connections[client].Parse(
          [&](std::string_view payload) { audience.ReceivePayload(client, 0, payload, now_ns); });
    }
  }
}

[[noreturn]] void Run(const Arguments& arguments) {
  Audience audience(arguments);
  std::deque<NatsConnection> connections;
  for (int64_t i = 0; i < arguments.Int("clients", 1); ++i) {
    connections.emplace_back(static_cast<int>(ToInt(arguments.Text("port"))), "SUB tbbo.* 1\r\n");
    audience.Join();
  }
  const std::jthread receiver([&] { Receive(connections, audience); });
  Serve({audience.ReportCommand()});
}

}  // namespace
}  // namespace tickgate::bench

int main(int argc, char** argv) { tickgate::bench::Run({argc, argv}); }
