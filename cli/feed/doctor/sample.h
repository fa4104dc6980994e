// What the doctor keeps of the records that it reads.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "kafka/record.h"
#include "market/encoder.h"

namespace tickgate::cli::doctor {

// How often something was seen, and the first case of it.
struct Tally {
  int64_t count = 0;
  std::string example;
};

// A key's records on one partition.
struct Placement {
  int64_t records = 0;
  int64_t first_time_ns = 0;
};

// By key, then by partition.
using Placements = std::map<std::string, std::map<int32_t, Placement>, std::less<>>;

// A record's place in its partition, and its Kafka time.
struct Stamp {
  int64_t offset = 0;
  int64_t time_ns = 0;
};

// Two records of a partition, of which the second has the earlier time.
struct StepBack {
  Stamp from;
  Stamp to;

  int64_t size_ns() const { return from.time_ns - to.time_ns; }
};

struct Sample {
  int64_t records = 0;
  std::map<int32_t, int64_t> records_by_partition;
  Placements keys;
  Tally no_key;
  Tally bad_key;
  Tally wrapped_key;
  Tally key_mismatch;
  Tally not_by_root;
  Tally by_contract;  // Option records keyed by their OCC symbol.
  Tally undecodable;
  Tally time_backwards;
  Tally far_event_time;
  Tally bad_kafka_time;
  std::map<int32_t, StepBack> steps_back;  // Each partition's largest.
};

// Builds one topic's Sample from each partition's records in order. It tracks a bounded number of
// keys and rows; the records of others are checked only one by one.
class Sampler {
 public:
  static constexpr size_t kMaxRows = 200'000;

  Sampler(std::string topic, market::TopicSettings settings);

  void Add(int32_t partition, const kafka::Record& record);
  // For a record of which only the time is known.
  void AddStamp(int32_t partition, Stamp stamp);
  Sample Take() { return std::move(sample_); }

 private:
  void Place(int32_t partition, const kafka::Record& record);
  void Decode(market::Input input);
  void CheckTime(const market::Input& input, int64_t ts_event);

  const market::Schema schema_;
  market::Encoder encoder_;
  std::string padded_;
  std::string encoded_;
  // By partition and row.
  absl::flat_hash_map<std::pair<int32_t, std::string>, int64_t> last_event_ns_;
  absl::flat_hash_map<int32_t, Stamp> latest_;  // By partition.
  Sample sample_;
};

// In quotes, and cut to a few words.
std::string Quoted(std::string_view text);

}  // namespace tickgate::cli::doctor
