// The benchmarks' records. A record's row follows from its sequence number alone, so a receiver
// can tell what it is owed without hearing from the producer.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tickgate::bench {

// What every payload carries, as `ts_event` and `sequence`.
struct Stamp {
  int64_t scheduled_ns = 0;
  int64_t sequence = 0;
};

// Reads a payload that Feed wrote.
std::optional<Stamp> ReadStamp(std::string_view payload);

class Feed {
 public:
  // By default the chain has the size of SPXW's. Its rows run by expiry, then strike, then side.
  static constexpr std::string_view kRoot = "SPXW";
  static constexpr int kExpiries = 9;
  static constexpr int kStrikes = 709;
  static constexpr int kContracts = kExpiries * kStrikes * 2;
  static constexpr double kDeltaUnit = 1e-4;
  static constexpr int32_t kLevels = 10'000;  // Every level is below it.

  // Trades with quotes: one for each symbol, and from then on by Zipf's law with exponent 1.
  static Feed Ticks(int32_t symbols);
  // One root's contracts, over and over.
  static Feed Chain(int32_t contracts = kContracts);

  // Also defined past the feed's last row, where it names symbols that never trade.
  static std::string Symbol(int32_t row);
  static std::string Expiry(int index);
  static int Strike(int index) { return 4000 + (5 * index); }

  bool is_chain() const { return draws_.empty(); }
  int32_t rows() const { return rows_; }

  int32_t RowOf(int64_t sequence) const {
    if (sequence < rows_ || is_chain()) return static_cast<int32_t>(sequence % rows_);
    return draws_[static_cast<uint64_t>(sequence) % kDraws];
  }

  // What a filter tests: a trade's size, or a contract's delta in units of kDeltaUnit.
  int32_t LevelOf(int64_t sequence) const { return levels_[sequence % std::ssize(levels_)]; }
  // The level that 0.2% of the records reach. For other `variant`s, between half and one and a half
  // times as many do.
  int32_t Threshold(int variant = 0) const;

  // Replaces `key` and `payload`.
  void Write(Stamp stamp, std::string& key, std::string& payload) const;

 private:
  static constexpr size_t kDraws = size_t{1} << 20;

  explicit Feed(int32_t rows) : rows_(rows) {}

  int32_t rows_;
  std::vector<int32_t> draws_;
  std::vector<std::string> tails_;  // The members that follow the stamp and the symbol.
  std::vector<int32_t> levels_;     // Of each tail.
};

}  // namespace tickgate::bench
