#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "dispatch/batch.h"
#include "dispatch/fanout.h"
#include "dispatch/lane.h"
#include "dispatch/local_source.h"

namespace tickgate::dispatch {

// One pass over past records, from the ring or from Kafka, for one or more sources that are behind.
// A source whose outbox fills drops out, and the rest go on. One thread uses it.
class Replay {
 public:
  struct Range {
    kafka::Position at;  // How far the pass has come.
    int64_t to = 0;
    std::string topic_id;
  };

  Replay(Resources& resources, market::Encoder& encoder)
      : resources_(resources), encoder_(encoder) {}

  // Before anything is read.
  void Admit(std::shared_ptr<LocalSource> source, std::span<const Hole> holes);
  // Whether to admit it: reading for both at once scans no more than reading for each.
  bool Overlaps(LocalSource& source, std::span<const Hole> holes) const;

  // What is to be read, in any order across partitions.
  const absl::flat_hash_map<const Partition*, Range>& ranges() const { return ranges_; }
  bool done() const { return members_.empty() || open_ranges_ == 0; }
  bool has_moved() const { return has_moved_; }

  // Past batches, with no hole between them.
  void Deliver(const Batch& batch);

  // Or records from Kafka. OnRecord returns false when it is time to Flush.
  bool OnRecord(const Partition& partition, const kafka::Record& record);
  void OnEnd(const Partition& partition, int64_t next_offset);
  void Flush(int64_t now_ns);
  // After a Flush, when the partition cannot be read from where the pass is. Ends the sources that
  // are at that point; those further on may fare better in a pass of their own.
  void OnUnreadable(const Partition& partition, const event::Ended& ended);

  // Returns the sources that still want more, for Lane::CatchUp. The others have been let go of.
  std::vector<std::shared_ptr<LocalSource>> Finish();

 private:
  struct Member {
    std::shared_ptr<LocalSource> source;
    std::unique_ptr<Subscriber> subscriber;
    std::vector<Hole> holes;
  };

  void MoveTo(Range& range, kafka::Position position);
  void Match(const Batch& batch);
  void UpdateTracks(Member& member);
  void LetGoOfFull();

  Resources& resources_;
  market::Encoder& encoder_;
  std::vector<Member> members_;
  absl::flat_hash_map<const Partition*, Range> ranges_;
  int64_t open_ranges_ = 0;
  bool has_moved_ = false;
  Fanout fanout_;
  Encodings encodings_;

  // For records from Kafka.
  std::unique_ptr<BatchBuilder> builder_;
  const Partition* last_partition_ = nullptr;
  Range* last_range_ = nullptr;
  int64_t scanned_ = 0;  // Since the last Flush.
};

}  // namespace tickgate::dispatch
