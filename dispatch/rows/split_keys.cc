#include "dispatch/rows/split_keys.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace tickgate::dispatch {
namespace {

bool ClearsRoot(const Pick& pick) {
  return pick.partition->topic->has_contracts() && pick.row->tombstone() && !pick.row->contract();
}

// Nothing for a row that has no rival. After a root was `cleared`, its contracts may be there
// twice.
std::optional<LatestRows::Version> VersionOf(const Pick& pick, bool cleared) {
  const Topic& topic = *pick.partition->topic;
  if (!topic.symbols.has_split() && !(cleared && topic.has_contracts())) return std::nullopt;
  const Row& row = *pick.row;
  // A record with no contract must not pass for its root's tombstone.
  if (topic.has_contracts() && row.contract() == nullptr && !row.tombstone()) return std::nullopt;
  return LatestRows::Version{.topic = topic.name(),
                             .symbol = market::RouteByKey(topic.kind(), row.record().key).symbol,
                             .contract = row.contract() ? row.contract()->symbol() : "",
                             .time_ns = row.time_ns(),
                             .partition = pick.partition->number,
                             .offset = row.offset(),
                             .skipped = pick.skipped};
}

}  // namespace

void LatestRows::Add(const Version& version) {
  Latest& latest = latest_[NameOf(version)];
  const auto& [time_ns, partition, offset] = latest.rank;
  if (latest.updates == 0 ||
      (partition == version.partition ? offset < version.offset : latest.rank < RankOf(version))) {
    latest.rank = RankOf(version);
  }
  latest.updates += 1 + version.skipped;
}

bool LatestRows::IsLatest(const Version& version) const {
  return latest_.at(NameOf(version)).rank == RankOf(version);
}

bool LatestRows::IsCleared(const Version& version) const {
  if (version.contract.empty()) return false;
  const auto root = latest_.find(Name(version.topic, version.symbol, ""));
  return root != latest_.end() && std::get<1>(root->second.rank) != version.partition &&
         root->second.rank > RankOf(version);
}

void MergeByTime(Picks& picks) {
  std::vector<std::pair<int64_t, size_t>> order;
  order.reserve(picks.size());
  for (size_t i = 0; i < picks.size(); ++i) {
    const bool follows = i > 0 && picks[i].partition == picks[i - 1].partition;
    order.emplace_back(std::max(picks[i].row->time_ns(), follows ? order.back().first : 0), i);
  }
  std::ranges::sort(order, [&](const auto& a, const auto& b) {
    const Topic* one = picks[a.second].partition->topic;
    const Topic* other = picks[b.second].partition->topic;
    return a.first != b.first || one == other ? a < b : one->name() < other->name();
  });
  Picks merged;
  for (const auto& [time_ns, i] : order) merged.push_back(std::move(picks[i]));
  picks.swap(merged);
}

void KeepLatest(Purpose purpose, Picks& picks, bool by_time) {
  const bool cleared = purpose == Purpose::kConflation && std::ranges::any_of(picks, ClearsRoot);
  LatestRows latest;
  std::vector<size_t> rivals;
  for (size_t i = 0; i < picks.size(); ++i) {
    if (const auto version = VersionOf(picks[i], cleared)) {
      latest.Add(*version);
      rivals.push_back(i);
    }
  }
  for (const size_t i : rivals) {
    const LatestRows::Version version = *VersionOf(picks[i], cleared);
    if (!latest.IsLatest(version) ||
        (purpose != Purpose::kConflation && latest.IsCleared(version))) {
      picks[i].partition = nullptr;  // Its row stays for now, as `latest` views it.
    } else if (purpose == Purpose::kConflation) {
      picks[i].skipped = latest.Skipped(version);
    }
  }
  std::erase_if(picks, [&](const Pick& pick) {
    return pick.partition == nullptr || (purpose == Purpose::kSnapshot && pick.row->tombstone());
  });
  // So that a root's tombstone comes between the contracts that it removes and those that follow.
  if (cleared || by_time) MergeByTime(picks);
}

}  // namespace tickgate::dispatch
