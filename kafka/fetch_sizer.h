#pragma once

#include <cstdint>

namespace tickgate::kafka {

// Fetch responses, as they came over the network.
struct Fetched {
  int64_t bytes = 0;
  int64_t largest = 0;
  uint64_t brokers = 0;  // A bit for each that answered, by its id modulo 64.

  void Add(const Fetched& more);
};

// Chooses how many bytes a fetch may ask for. Brokers count them compressed, and librdkafka
// decompresses a whole response at once, so only a small request bounds the memory that it takes.
// The limit starts small, grows while responses fill it, and follows the expansion that is seen.
class FetchSizer {
 public:
  // One response from each broker should take `memory_bytes` in all. No limit exceeds `most`.
  FetchSizer(int64_t memory_bytes, int64_t most);

  int64_t limit() const { return limit_; }

  // Forgets what it has seen, because other records are about to be read.
  void Restart() { *this = FetchSizer(memory_bytes_, most_); }

  // A round is some responses, then the memory that their records took, in any number of parts.
  void BeginRound(const Fetched& fetched) { fetched_.Add(fetched); }
  void Count(int64_t memory_bytes);
  void EndRound();

 private:
  int64_t Careful() const;
  void SetLimit(int64_t wanted);

  int64_t memory_bytes_;
  int64_t most_;
  int64_t limit_;
  bool first_sample_ = true;
  // The sample: rounds since the limit was last free to grow.
  Fetched fetched_;
  int64_t taken_ = 0;
  // Earlier samples, each weighing half of the next. They even out a response that was counted in
  // one round, while it was being decompressed, and its records in the next.
  int64_t earlier_fetched_ = 0;
  int64_t earlier_taken_ = 0;
  uint64_t earlier_brokers_ = 0;  // Of the last sample alone.
};

}  // namespace tickgate::kafka
