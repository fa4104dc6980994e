// A key may be on two partitions, and then has a row on each. Of those, the later one counts.
#pragma once

#include <compare>
#include <cstdint>
#include <string_view>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "dispatch/rows/cell.h"

namespace tickgate::dispatch {

// Decides among rows, which may be this gateway's or updates from other members. Add all, then ask.
// It views their names.
class LatestRows {
 public:
  struct Version {
    std::string_view topic;
    std::string_view symbol;
    std::string_view contract;
    int64_t time_ns = 0;
    int64_t partition = 0;
    int64_t offset = 0;
    bool tombstone = false;
    int64_t skipped = 0;
  };
  static constexpr int64_t kBytesPerRow = 160;

  void Add(const Version& version);
  bool IsLatest(const Version& version) const;
  // Whether its root has a later tombstone on another partition. Its own has removed it already.
  bool IsCleared(const Version& version) const;
  // How many updates the latest replaces, on all partitions.
  int64_t Skipped(const Version& version) const { return latest_.at(NameOf(version)).updates - 1; }

 private:
  using Name = std::tuple<std::string_view, std::string_view, std::string_view>;
  using Rank = std::tuple<int64_t, int64_t, int64_t>;
  struct Latest {
    Rank rank;
    int64_t updates = 0;
  };

  static Name NameOf(const Version& one) { return {one.topic, one.symbol, one.contract}; }
  static Rank RankOf(const Version& one) { return {one.time_ns, one.partition, one.offset}; }

  absl::flat_hash_map<Name, Latest> latest_;
};

// What a stream wants rows for.
enum class Purpose : uint8_t {
  kSnapshot,      // No tombstones, nor what they hide.
  kSnapshotPart,  // With tombstones, for they may hide rows of other members.
  kConflation,    // With tombstones, and with counts of what each row replaces.
};

// Leaves only the rows that count. They come by partition and offset, and each partition's stay so.
void KeepLatest(Purpose purpose, Picks& picks, bool by_time = false);
// Takes rows by partition and offset, and merges them as a replay would.
void MergeByTime(Picks& picks);

}  // namespace tickgate::dispatch
