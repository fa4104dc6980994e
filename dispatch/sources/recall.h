#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "dispatch/sources/errand.h"
#include "dispatch/sources/row_source.h"

namespace tickgate::dispatch {

// Finds the last records of each row between some positions and their stops, and gives them to a
// source. For named symbols it steps back from the stops in growing windows, until each symbol has
// its records and no partition can hold a later one. It cannot know when it has met every contract
// or every symbol, so for those it reads the whole range.
class Recall final : public Errand {
 public:
  Recall(std::shared_ptr<RowSource> source, std::shared_ptr<const Selection> selection, int depth,
         std::vector<StreamPosition> positions, const Feeders& feeders, Resources& resources);

  void OnRecords(Delivery& delivery, Entries entries) override;
  void OnPassed(const Hole& hole, kafka::Position position, int64_t began_by_ns) override;
  bool OnScanned(int64_t records, int64_t now_ns) override;
  void Fail(event::Ended ended) override { source_->Supply(std::move(ended)); }
  bool ended() const override { return source_->done(); }
  int64_t Appetite(const Hole& /*hole*/) const override { return int64_t{4} << 20; }
  bool latest_only() const override { return depth_ == 1; }

 private:
  // Of the partition with the same index among the positions, which give its present window.
  struct Track {
    int64_t floor = 0;
    int64_t read_from = 0;  // All from here to the first stop has been read, or is in the window.
    int64_t earliest_ns = kForeverNs;
    int64_t window = 0;  // In offsets.
    size_t full_rows = 0;
    bool confirming = false;  // Every symbol has its records.
  };
  // A row's last records on one partition, as a heap with the lowest offset on top.
  struct Kept {
    size_t index = 0;
    std::vector<Ref<Row>> records;
    // Once it has enough, or a tombstone: no record that is earlier than this can count.
    std::optional<int64_t> enough_since_ns;
  };
  using Rows = absl::flat_hash_map<std::string, absl::InlinedVector<Kept, 1>>;

  void Step() override;
  void Keep(Kept& kept, const kafka::Record& record, const market::Contract* contract);
  // Returns false if there is nothing more to read.
  bool OpenWindows();
  // For each topic on which all named symbols have enough: since when.
  absl::flat_hash_map<const Topic*, int64_t> EnoughSince() const;
  Picks Choose();
  // Those that no tombstone hides, oldest first.
  Picks Visible(const std::string& name, const Rows::mapped_type& parts) const;

  const std::shared_ptr<RowSource> source_;
  const size_t depth_;
  std::vector<Track> tracks_;
  absl::flat_hash_map<const Partition*, size_t> indexes_;
  // By the topic's index, then the contract or as many zeros, then the symbol.
  Rows rows_;
  Charge charge_;
};

}  // namespace tickgate::dispatch
