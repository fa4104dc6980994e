#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "dispatch/lanes/fanout.h"
#include "dispatch/sources/errand.h"
#include "dispatch/sources/sightings.h"

namespace tickgate::dispatch {

// One pass over records in Kafka, for one or more errands. One that has had enough
// drops out, and the rest go on. One thread uses it.
class Replay {
 public:
  struct Range {
    kafka::Position at;  // How far the pass has come.
    int64_t to = 0;
    std::string topic_id;
    // The latest time among its first few records, as one alone may have a wrong one.
    int64_t began_by_ns = 0;
    int first_records = 0;
    Sightings::Scan scan;
  };

  Replay(Resources& resources, Sightings& sightings, market::Encoder& encoder)
      : resources_(resources), sightings_(sightings), encoder_(encoder) {}

  // Before anything is read.
  void Admit(std::shared_ptr<Errand> member);
  // Whether to admit it: reading for both at once scans no more than reading for each.
  bool Overlaps(Errand& other) const;

  // What is to be read, in any order across partitions.
  const absl::flat_hash_map<const Partition*, Range>& ranges() const { return ranges_; }
  bool done() const { return members_.empty() || open_ranges_ == 0; }
  bool has_moved() const { return has_moved_; }
  // As Errand::nibbles.
  bool nibbles() const { return nibbles_; }

  // Returns false when it is time to Flush.
  bool OnRecord(const Partition& partition, const kafka::Record& record);
  void OnEnd(const Partition& partition, int64_t next_offset);
  void Flush(int64_t now_ns);
  // After a Flush, when the partition cannot be read from where the pass is. Ends the errands that
  // are at that point; those further on may fare better in a pass of their own.
  void OnUnreadable(const Partition& partition, const event::Ended& ended);

  // After a Flush. Has the errands go on, or with a `failure` ends them.
  void Finish(const std::optional<event::Ended>& failure = std::nullopt);

 private:
  void MoveTo(Range& range, kafka::Position position);
  // Ends each range where the last errand that wants it does.
  void Narrow();

  Resources& resources_;
  Sightings& sightings_;
  const int64_t generation_ = sightings_.generation();
  market::Encoder& encoder_;
  std::vector<std::shared_ptr<Errand>> members_;
  // The last to leave wait for Finish, so that they find what this pass has noted, and its reader.
  std::vector<std::shared_ptr<Errand>> leaving_;
  absl::flat_hash_map<const Partition*, Range> ranges_;
  int64_t open_ranges_ = 0;
  bool has_moved_ = false;
  bool nibbles_ = true;
  bool notes_symbols_ = false;
  size_t symbols_noted_ = 0;
  Fanout fanout_;
  Encodings encodings_;
  std::unique_ptr<BatchBuilder> builder_;
  const Partition* last_partition_ = nullptr;
  Range* last_range_ = nullptr;
  int64_t scanned_ = 0;  // Since the last Flush.
};

}  // namespace tickgate::dispatch
