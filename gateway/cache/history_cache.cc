#include "gateway/cache/history_cache.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "market/intake.h"

namespace tickgate::gateway {
namespace {

constexpr size_t kMaxSymbols = 2'000'000;
constexpr int kRunsPerRead = 64;
// Among the last so many runs before a cut, one should be long enough to hold a whole chain.
constexpr int kLaterRuns = 8;

}  // namespace

struct HistoryCache::Plan {
  std::optional<Run> run;  // To be read.
  std::vector<std::string_view> named;
  bool latest_only = false;
  std::vector<Run> later;
  int64_t lacks_until = 0;  // Without a run.
};

const HistoryCache::Log* HistoryCache::Trusted(const dispatch::Partition& partition,
                                               uint64_t tenure) const {
  const auto found = logs_.find(partition.key);
  return found != logs_.end() && found->second.origin.tenure == tenure ? &found->second : nullptr;
}

int32_t HistoryCache::EpochBound(const Runs& runs, int64_t offset) {
  auto run = runs.lower_bound(offset);
  // One with no record has no epoch, so a neighbour's stands in.
  while (run->second.last_offset < 0 && run != runs.begin() &&
         std::prev(run)->first == run->second.from) {
    --run;
  }
  while (run != runs.end() && run->second.last_offset < 0) ++run;
  return run != runs.end() ? run->second.epoch : INT32_MAX;
}

HistoryCache::Plan HistoryCache::PlanRead(const Query& query, const dispatch::Partition& partition,
                                          kafka::Position& at, int64_t to) const {
  const dispatch::Selection& selection = query.selection;
  Plan plan{.lacks_until = to};
  const MutexLock lock(mutex_);
  const Log* log = Trusted(partition, query.tenure);
  if (log == nullptr) return plan;
  auto next = log->runs.upper_bound(at.next_offset);
  if (next == log->runs.end()) return plan;
  // If the record before the position has a later epoch, the position is from before a truncation.
  // Then, or if that record is not here, Kafka is asked for the next one, and checks it.
  if (at.epoch != kafka::kNoEpoch && next->second.from <= at.next_offset &&
      EpochBound(log->runs, at.next_offset) > at.epoch) {
    plan.lacks_until = next->second.last_offset < 0 ? next->first : at.next_offset + 1;
    return plan;
  }
  for (const std::string& symbol : selection.symbols.symbols()) {
    if (!log->symbols || log->symbols->contains(SymbolChecksum(symbol)))
      plan.named.emplace_back(symbol);
  }
  const bool may_have = !plan.named.empty() || !selection.symbols.prefixes().empty();
  for (; next != log->runs.end() && at.next_offset < to; ++next) {
    const Run& run = next->second;
    if (run.from > at.next_offset) {
      plan.lacks_until = std::min(run.from, to);
      break;
    }
    if (may_have && run.min_time_ns < selection.end_ns && run.max_time_ns >= selection.start_ns) {
      plan.run = run;
      break;
    }
    at = {std::min(run.to, to), std::max(run.epoch, at.epoch)};
  }
  if (!plan.run || !query.latest_only || !log->has_contracts) return plan;
  const uint32_t spellings = SpellingsChecksum(*partition.topic);
  plan.latest_only = plan.run->spellings == spellings && plan.run->whole;
  auto last = log->runs.upper_bound(query.final_to);
  for (int left = kLaterRuns; left > 0 && last != next && --last != next; --left) {
    const Run& run = last->second;
    const bool is_longer =
        plan.later.empty() || run.to - run.from > plan.later.back().to - plan.later.back().from;
    if (is_longer && run.spellings == spellings && run.whole) plan.later.push_back(run);
  }
  return plan;
}

std::optional<int64_t> HistoryCache::Read(const Query& query, const dispatch::Partition& partition,
                                          kafka::Position& at, int64_t to, int64_t bytes,
                                          RecordPacker& out) {
  const int64_t first = at.next_offset;
  for (int runs = 0; at.next_offset < to && std::ssize(out.bytes()) < bytes &&
                     (runs < kRunsPerRead || at.next_offset == first);
       ++runs) {
    const Plan plan = PlanRead(query, partition, at, to);
    if (!plan.run) return at.next_offset == first ? std::optional(plan.lacks_until) : std::nullopt;
    std::vector<RunIn> later;
    for (const Run& run : plan.later) {
      if (auto file = files_.Open(run.file); file.ok())
        later.push_back({*std::move(file), run.number});
    }
    const RunQuery run_query{.selection = query.selection,
                             .named = plan.named,
                             .from = at.next_offset,
                             .to = std::min(to, plan.run->to),
                             .bytes = bytes - std::ssize(out.bytes()),
                             .latest_before = plan.latest_only ? query.final_to : -1,
                             .later = later};
    int64_t records = 0;
    const auto file = files_.Open(plan.run->file);
    const absl::StatusOr<int64_t> reached =
        file.ok() ? ReadRun({*file, plan.run->number}, run_query, out, records) : file.status();
    if (reached.ok()) {
      at = {*reached, std::max(plan.run->epoch, at.epoch)};
      served_ += records;
      continue;
    }
    if (!absl::IsNotFound(reached.status())) files_.OnFailure(plan.run->file, reached.status());
    Drop(plan.run->file, /*evicted=*/false);
  }
  return std::nullopt;
}

int64_t HistoryCache::LatestAt(const dispatch::Partition& partition, uint64_t tenure,
                               int64_t offset) const {
  const MutexLock lock(mutex_);
  const Log* log = Trusted(partition, tenure);
  if (log == nullptr) return 0;
  const auto run = log->runs.upper_bound(offset);
  return run != log->runs.end() && run->second.from <= offset ? run->second.max_time_ns : 0;
}

void HistoryCache::Extend(const dispatch::Partition& partition,
                          const dispatch::Selection& selection, dispatch::Lane::Seen& seen) const {
  const MutexLock lock(mutex_);
  const Log* log = Trusted(partition, seen.tenure);
  if (log == nullptr) return;
  auto last = log->runs.lower_bound(seen.from);
  if (last == log->runs.end() || last->second.from >= seen.from) return;
  // It costs little to read on through what is here, so none of it has to be in order.
  for (const auto& [to, run] :
       std::ranges::subrange(log->runs.begin(), ++last) | std::views::reverse) {
    if (to < seen.from) break;
    seen.from = run.from;
    if (run.min_time_ns < selection.end_ns && run.max_time_ns >= selection.start_ns) {
      seen.reach.any = std::max(seen.reach.any, to);
    }
  }
  seen.reach.misplaced = seen.reach.any;
  seen.step_back_ns = dispatch::kForeverNs;
}

void HistoryCache::Load() {
  files_.Load([this](int64_t file, const Manifest& manifest) {
    const MutexLock lock(mutex_);
    Index(file, manifest, /*loading=*/true);
  });
  MakeRoom(0);
}

void HistoryCache::Index(int64_t file, const Manifest& manifest, bool loading) {
  for (int number = 0; number < manifest.runs_size(); ++number) {
    const Manifest::Run& about = manifest.runs(number);
    const auto [found, is_new] =
        logs_.try_emplace(absl::StrCat(about.topic(), "/", about.partition()));
    Log& log = found->second;
    if (is_new && loading) {
      log = {{about.topic_id(), about.lineage()}, about.has_contracts(), about.intake()};
    }
    if (log.origin.lineage != about.lineage()) continue;
    // A crash may have left the file that a newer one replaces.
    int64_t from = about.from_offset();
    auto next = log.runs.upper_bound(from);
    for (; next != log.runs.end() && next->second.from <= from; ++next) from = next->first;
    const int64_t to =
        std::min(about.to_offset(), next != log.runs.end() ? next->second.from : INT64_MAX);
    if (from >= to) continue;
    log.runs[to] = {file,
                    static_cast<uint32_t>(number),
                    about.spellings(),
                    from,
                    to,
                    about.min_time_ns(),
                    about.max_time_ns(),
                    about.last_offset(),
                    about.last_time_ns(),
                    about.last_epoch(),
                    about.last_offset() < to && about.from_offset() == from};
    uses_[file].emplace(&log, to);
    if (!log.symbols) continue;
    symbols_ -= log.symbols->size();
    log.symbols->insert(about.symbols().begin(), about.symbols().end());
    if (symbols_ + log.symbols->size() > kMaxSymbols) log.symbols.reset();
    symbols_ += log.symbols ? log.symbols->size() : 0;
  }
  if (!uses_.contains(file)) files_.Remove(file);
}

HistoryCache::Runs::iterator HistoryCache::Erase(Log& log, Runs::iterator run) {
  const int64_t file = run->second.file;
  uses_[file].erase({&log, run->first});
  if (uses_[file].empty()) {
    uses_.erase(file);
    files_.Remove(file);
  }
  return log.runs.erase(run);
}

void HistoryCache::Reset(Log& log) {
  while (!log.runs.empty()) Erase(log, log.runs.begin());
  symbols_ -= log.symbols ? log.symbols->size() : 0;
  log = {};
}

void HistoryCache::Unindex(int64_t file, bool evicted) {
  const auto uses = uses_.extract(file);
  if (!uses) return;
  for (const auto& [log, to] : uses.mapped()) {
    if (evicted) log->floor = std::max(log->floor, to);
    log->runs.erase(to);
  }
}

void HistoryCache::Drop(int64_t file, bool evicted) {
  {
    const MutexLock lock(mutex_);
    Unindex(file, evicted);
  }
  files_.Remove(file);
}

std::optional<HistoryCache::Tail> HistoryCache::Doubt(const dispatch::Partition& partition,
                                                      const std::string& topic_id) {
  const MutexLock saving(saving_);
  const MutexLock lock(mutex_);
  const auto found = logs_.find(partition.key);
  if (found == logs_.end()) return std::nullopt;
  Log& log = found->second;
  log.origin.tenure = 0;
  if (log.origin.topic_id != topic_id || log.has_contracts != partition.topic->has_contracts() ||
      log.intake != market::Intake::Checksum(partition.topic->schema.settings())) {
    return std::nullopt;
  }
  for (const auto& [to, run] : log.runs | std::views::reverse) {
    if (run.last_offset < 0) continue;
    return Tail{{run.last_offset, run.last_time_ns, run.epoch},
                std::max(log.runs.rbegin()->first, run.last_offset + 1)};
  }
  return std::nullopt;
}

void HistoryCache::Trust(const dispatch::Partition& partition, const std::string& topic_id,
                         uint64_t tenure, bool keep) {
  const MutexLock lock(mutex_);
  Log& log = logs_[partition.key];
  if (!keep || log.runs.empty()) {
    Reset(log);
    log.origin = {topic_id, absl::Uniform<uint64_t>(absl::BitGen()) | 1};
    log.has_contracts = partition.topic->has_contracts();
    log.intake = market::Intake::Checksum(partition.topic->schema.settings());
  }
  log.origin.tenure = tenure;
}

void HistoryCache::ForgetTopics(absl::FunctionRef<bool(std::string_view topic)> unwanted) {
  const MutexLock lock(mutex_);
  for (auto log = logs_.begin(); log != logs_.end();) {
    const bool goes = unwanted(std::string_view(log->first).substr(0, log->first.rfind('/')));
    if (goes) Reset(log->second);
    log = goes ? logs_.erase(log) : std::next(log);
  }
}

void HistoryCache::Trim(const dispatch::Partition& partition, int64_t begin) {
  const MutexLock lock(mutex_);
  const auto found = logs_.find(partition.key);
  if (found == logs_.end()) return;
  Log& log = found->second;
  auto run = log.runs.begin();
  while (run != log.runs.end() && run->first <= begin) run = Erase(log, run);
  if (run != log.runs.end()) run->second.from = std::max(run->second.from, begin);
}

std::optional<HistoryCache::Holdings> HistoryCache::HoldingsOf(const dispatch::Partition& partition,
                                                               uint64_t tenure,
                                                               int64_t ceiling) const {
  const MutexLock lock(mutex_);
  const Log* log = Trusted(partition, tenure);
  if (log == nullptr) return std::nullopt;
  Holdings holdings{.origin = log->origin,
                    .end = log->runs.empty() ? 0 : log->runs.rbegin()->first,
                    .gap_to = ceiling,
                    .floor = log->floor};
  for (const auto& [to, run] : log->runs | std::views::reverse) {
    if (to < holdings.gap_to) {
      holdings.gap_from = to;
      break;
    }
    holdings.gap_to = std::min(holdings.gap_to, run.from);
    if (run.last_offset >= 0) holdings.above_ns = run.min_time_ns;
  }
  return holdings;
}

bool HistoryCache::MakeRoom(int64_t bytes) {
  if (bytes > files_.limit()) return false;
  while (!files_.HasRoom(bytes)) {
    const auto oldest = files_.Oldest();
    if (!oldest) return false;
    Drop(oldest->first, /*evicted=*/true);
  }
  return true;
}

absl::StatusOr<int64_t> HistoryCache::Save(const SegmentBuilder& builder, int64_t replaces,
                                           int64_t wall_ns) {
  const MutexLock saving(saving_);
  if (!MakeRoom(builder.bytes())) {
    return absl::ResourceExhaustedError(
        builder.bytes() > files_.limit()
            ? "--history-bytes is too small for these records"
            : "the disk is nearly full, and the rest of it is left to checkpoints");
  }
  const auto written = files_.Write(
      builder, wall_ns, [this](const dispatch::Partition& partition, const Origin& origin) {
        const MutexLock lock(mutex_);
        const Log* log = Trusted(partition, origin.tenure);
        return log != nullptr && log->origin == origin;
      });
  if (!written.ok()) return written.status();
  {
    const MutexLock lock(mutex_);
    Unindex(replaces, /*evicted=*/false);
    Index(written->first, written->second, /*loading=*/false);
  }
  files_.Remove(replaces);
  return written->first;
}

}  // namespace tickgate::gateway
