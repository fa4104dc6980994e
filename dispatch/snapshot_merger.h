#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "dispatch/resources.h"
#include "dispatch/source.h"

namespace tickgate::dispatch {

// Makes one snapshot of the parts that the members of a group have. A key may have a row or a
// tombstone in two parts, so nothing can be sent before all are in. Add them, then use it as a
// source.
class SnapshotMerger final : public Source {
 public:
  explicit SnapshotMerger(Resources& resources) : resources_(resources) {}
  ~SnapshotMerger() override { resources_.snapshot_bytes.Add(-bytes_); }

  // Returns false if unfinished snapshots now hold more than they may.
  bool Add(std::string_view updates);

  std::optional<Event> Take(int64_t& room, std::vector<ChunkRef>& out) override;
  void Close() override;
  int64_t backlog_bytes() const override;

 private:
  using Name = std::tuple<std::string_view, std::string_view, std::string_view>;
  struct Envelope {
    Name name;  // Topic, symbol and contract.
    int64_t time_ns = 0;
    int64_t partition = 0;
    bool deleted = false;
  };
  struct Latest {
    const char* update = nullptr;
    int64_t time_ns = 0;
    int64_t partition = 0;
  };

  static Envelope Read(std::string_view update);
  bool Survives(std::string_view update) const;

  Resources& resources_;
  mutable std::mutex mutex_;
  std::deque<std::string> pieces_;
  size_t next_piece_ = 0;
  absl::flat_hash_map<Name, Latest> latest_;
  int64_t bytes_ = 0;
  Outbox outbox_;
};

}  // namespace tickgate::dispatch
