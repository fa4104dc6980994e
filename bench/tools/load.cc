// Sends the feed on a schedule. A record is stamped with the time at which it was due, so that
// falling behind shows as latency and never lightens the load.
//
//   load brokers=B topic=T compression=C linger_ms=N (symbols=N | chain=1 [contracts=N])
//
// `send RATE COUNT` sends COUNT records, or fewer if another command comes first, such as `stop`.
// Ticks are evenly spaced. Of the chain, RATE records are due at once each second.
// `backdate RATE COUNT FROM` sends at once what `send` would have sent from the time FROM, in
// nanoseconds. Each record's Kafka time is when it was due.
// `owed FILTERED FROM TO` tells a client that is no tool of ours what to expect of those sequence
// numbers: the least level, which is 0 unless FILTERED is 1, the records that reach it, and the sum
// of their levels.

#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <thread>

#include "bench/tools/audience.h"
#include "bench/tools/control.h"
#include "bench/tools/feed.h"
#include "bench/tools/producer.h"

namespace tickgate::bench {
namespace {

constexpr int64_t kSecondNs = 1'000'000'000;
constexpr int64_t kCommandCheckNs = 20'000'000;
// A producer that lingers anyway is woken no more often than this.
constexpr int64_t kLingeringSleepNs = 1'000'000;

class Load {
 public:
  explicit Load(const Arguments& arguments)
      : feed_(FeedFrom(arguments)),
        producer_(arguments.Text("brokers"), arguments.Text("topic"),
                  ToInt(arguments.Text("linger_ms")), arguments.Text("compression")),
        min_sleep_ns_(ToInt(arguments.Text("linger_ms")) > 0 ? kLingeringSleepNs : 0) {}

  Answer Send(int64_t rate, int64_t count, std::optional<int64_t> from_ns = std::nullopt) {
    if (rate <= 0) Die("the rate must be positive");
    const int64_t start_ns = NowNs();
    int64_t checked_ns = start_ns;
    std::string key;
    std::string payload;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t due_ns = from_ns.value_or(start_ns) +
                             (feed_.is_chain() ? i / rate * kSecondNs : i * kSecondNs / rate);
      SleepUntil(due_ns);
      if (due_ns - checked_ns >= kCommandCheckNs) {
        if (CommandWaiting()) break;
        checked_ns = due_ns;
      }
      feed_.Write({.scheduled_ns = due_ns, .sequence = sent_++}, key, payload);
      producer_.Send(key, payload, from_ns ? due_ns / 1'000'000 : 0);
      bytes_ += std::ssize(payload);
    }
    producer_.Flush();
    return {{"sent", sent_}, {"bytes", bytes_}, {"elapsed_ns", NowNs() - start_ns}};
  }

  Answer Owed(bool filtered, int64_t from, int64_t to) const {
    const int32_t least = filtered ? feed_.Threshold() : 0;
    int64_t records = 0;
    int64_t levels = 0;
    for (int64_t sequence = from; sequence < to; ++sequence) {
      if (feed_.LevelOf(sequence) < least) continue;
      ++records;
      levels += feed_.LevelOf(sequence);
    }
    return {{"least", least}, {"records", records}, {"levels", levels}};
  }

 private:
  void SleepUntil(int64_t due_ns) {
    if (due_ns <= now_ns_) return;
    producer_.Poll();
    if (const int64_t wait_ns = due_ns - NowNs(); wait_ns > 0) {
      std::this_thread::sleep_for(std::chrono::nanoseconds(std::max(wait_ns, min_sleep_ns_)));
    }
    now_ns_ = NowNs();
  }

  Feed feed_;
  Producer producer_;
  int64_t min_sleep_ns_;
  int64_t now_ns_ = 0;
  int64_t sent_ = 0;
  int64_t bytes_ = 0;
};

[[noreturn]] void Run(const Arguments& arguments) {
  Load load(arguments);
  prctl(PR_SET_TIMERSLACK, 1UL);  // The default would add 50 µs to every latency.
  Serve({
      {"send", 2, [&](const auto& words) { return load.Send(ToInt(words[0]), ToInt(words[1])); }},
      {"backdate", 3,
       [&](const auto& words) {
         return load.Send(ToInt(words[0]), ToInt(words[1]), ToInt(words[2]));
       }},
      {"owed", 3,
       [&](const auto& words) {
         return load.Owed(ToInt(words[0]) != 0, ToInt(words[1]), ToInt(words[2]));
       }},
      {"stop", 0, [](const auto&) { return Answer{}; }},
  });
}

}  // namespace
}  // namespace tickgate::bench

int main(int argc, char** argv) { tickgate::bench::Run({argc, argv}); }
