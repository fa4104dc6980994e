// Subscribers to every subject of a NATS server, a connection each.
//
//   nats_clients port=N clients=N symbols=N

#include <deque>
#include <mutex>
#include <thread>

#include "bench/tools/audience.h"
#include "bench/tools/control.h"
#include "bench/tools/nats_connection.h"

namespace tickgate::bench {
namespace {

[[noreturn]] void Receive(std::deque<NatsConnection>& connections, Audience& audience) {
  const Poller poller;
  for (size_t client = 0; client < connections.size(); ++client) {
    poller.Add(connections[client].socket(), client);
  }
  poller.Run([&](size_t client) {
    connections[client].Read();
    const int64_t now_ns = NowNs();
    const std::scoped_lock lock(audience.mutex());
    // NATS keeps one publisher's order, so the feed is checked as a single partition.
    connections[client].Parse(
        [&](std::string_view payload) { audience.ReceivePayload(client, 0, payload, now_ns); });
  });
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
