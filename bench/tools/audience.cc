#include "bench/tools/audience.h"

#include <chrono>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tickgate::bench {
namespace {

constexpr std::chrono::seconds kPatience(45);
constexpr std::chrono::milliseconds kPollInterval(5);

}  // namespace

Feed FeedFrom(const Arguments& arguments) {
  if (arguments.Int("chain", 0) != 0) {
    return Feed::Chain(static_cast<int32_t>(arguments.Int("contracts", Feed::kContracts)));
  }
  return Feed::Ticks(static_cast<int32_t>(ToInt(arguments.Text("symbols"))));
}

Audience::Audience(const Arguments& arguments)
    : feed_(FeedFrom(arguments)), first_(arguments.Int("first", 0)) {}

void Audience::Join(std::vector<int32_t> rows, Terms terms) {
  const std::scoped_lock lock(mutex_);
  ledgers_.emplace_back(feed_, std::move(rows), first_, terms);
}

void Audience::Receive(size_t client, int32_t partition, Stamp stamp, int64_t now_ns) {
  if (!ledgers_[client].Add(partition, stamp.sequence)) {
    Die(absl::StrCat("client ", client, ": record ", stamp.sequence, " of partition ", partition,
                     " is repeated, out of order or not asked for"));
  }
  latency_ns_.Add(now_ns - stamp.scheduled_ns);
  last_ns_ = now_ns;
}

void Audience::ReceivePayload(size_t client, int32_t partition, std::string_view payload,
                              int64_t now_ns) {
  const std::optional<Stamp> stamp = ReadStamp(payload);
  if (!stamp) Die(absl::StrCat("client ", client, ": a payload is not the producer's"));
  Receive(client, partition, *stamp, now_ns);
}

void Audience::Await(std::string_view what, const std::function<int64_t()>& left,
                     bool while_receiving) {
  int64_t received_ns = 0;
  auto changed = std::chrono::steady_clock::now();
  for (int64_t before = 0;; std::this_thread::sleep_for(kPollInterval)) {
    const std::scoped_lock lock(mutex_);
    const int64_t count = left();
    if (count == 0) return;
    const auto now = std::chrono::steady_clock::now();
    if (std::exchange(before, count) != count) changed = now;
    if (while_receiving && std::exchange(received_ns, last_ns_) != last_ns_) changed = now;
    if (now - changed > kPatience) Die(absl::StrCat(count, " ", what));
  }
}

Command Audience::ReportCommand() {
  return {"report", 1, [this](const auto& operands) { return Report(ToInt(operands[0])); }};
}

Answer Audience::Report(int64_t sent) {
  std::vector<int64_t> records_by_row(feed_.rows());
  std::vector<int64_t> records_by_level(Feed::kLevels);
  for (int64_t sequence = first_; sequence < sent; ++sequence) {
    ++records_by_row[feed_.RowOf(sequence)];
    ++records_by_level[feed_.LevelOf(sequence)];
  }
  std::vector<int64_t> owed;
  owed.reserve(ledgers_.size());
  for (const Ledger& ledger : ledgers_) {
    owed.push_back(ledger.filters() ? ledger.OwedByLevel(records_by_level)
                                    : ledger.Owed(records_by_row));
  }
  Await("records never arrived", [&] {
    int64_t missing = 0;
    for (size_t client = 0; client < owed.size(); ++client) {
      const int64_t left = owed[client] - ledgers_[client].received();
      if (left < 0) Die(absl::StrCat("client ", client, " got more records than were sent"));
      missing += left;
    }
    return missing;
  });

  const std::scoped_lock lock(mutex_);
  const Histogram latency_ns = std::exchange(latency_ns_, {});
  return {{"deliveries", latency_ns.total()},
          {"p50_ns", latency_ns.Quantile(0.5)},
          {"p99_ns", latency_ns.Quantile(0.99)},
          {"behind", std::exchange(behind_, 0)},
          {"last_ns", last_ns_}};
}

}  // namespace tickgate::bench
