#include "dispatch/rows/split_keys.h"

#include <algorithm>
#include <optional>
#include <vector>

namespace tickgate::dispatch {
namespace {

// Nothing for a row that has no rival.
std::optional<LatestRows::Version> VersionOf(const Pick& pick) {
  const Topic& topic = *pick.partition->topic;
  if (!topic.symbols.has_split()) return std::nullopt;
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

void KeepLatest(Purpose purpose, Picks& picks) {
  LatestRows latest;
  std::vector<size_t> rivals;
  for (size_t i = 0; i < picks.size(); ++i) {
    if (const auto version = VersionOf(picks[i])) {
      latest.Add(*version);
      rivals.push_back(i);
    }
  }
  for (const size_t i : rivals) {
    const LatestRows::Version version = *VersionOf(picks[i]);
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
}

}  // namespace tickgate::dispatch
