// A simulated share or future: its price, its trades, and the bars that they add up to.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "market/simulator/payload.h"
#include "market/simulator/random.h"

namespace tickgate::market::simulator {

struct Listing {
  std::string_view symbol;
  bool future = false;
  double price = 0;  // The level that it keeps returning to.
  double tick = 0.01;
  double beta = 1;        // To the market as a whole.
  double volatility = 0;  // Its own, in a year, besides the market's.
  int weight = 1;         // Its share of the trades.
};

// SPY is the first.
std::span<const Listing> Listings();

// A random walk of log returns that is drawn back to zero within hours, so that a demonstration's
// prices and strikes stay where its examples expect them.
class Walk {
 public:
  explicit Walk(double volatility) : volatility_(volatility) {}

  // Moves on to `time_ns`, which never decreases.
  double At(int64_t time_ns, Random& random);
  double value() const { return value_; }

 private:
  double volatility_;
  double value_ = 0;
  std::optional<int64_t> time_ns_;
};

struct Trade {
  double price = 0;
  int64_t size = 0;
  char side = 'N';
  double bid = 0;
  double ask = 0;
};

struct Bar {
  int64_t start_ns = 0;
  double open = 0;
  double high = 0;
  double low = 0;
  double close = 0;
  int64_t volume = 0;  // Zero while there is no bar.
  double turnover = 0;
};

inline constexpr std::array<int64_t, 3> kBarLengths = {kSecond, kMinute, kDay};
inline constexpr size_t kSecondBar = 0;
inline constexpr size_t kMinuteBar = 1;
inline constexpr size_t kDailyBar = 2;

class Instrument {
 public:
  explicit Instrument(const Listing& listing) : listing_(listing), own_(listing.volatility) {}

  const Listing& listing() const { return listing_; }
  // The fair price, given the market's log return.
  double Price(double market) const;
  // Trades once, and adds that to the bars. `lots` scales the size, to stand for many trades.
  Trade TradeAt(int64_t time_ns, double market, int64_t lots, Random& random);

  // The owner closes a bar, by clearing it, before any trade that is past its end.
  Bar& bar(size_t length) { return bars_[length]; }
  const Bar& bar(size_t length) const { return bars_[length]; }
  // Recent buying less selling, from -1 to 1.
  double order_flow() const { return order_flow_; }
  // The price over its recent average, less one.
  double momentum() const { return last_ / average_ - 1; }

 private:
  Listing listing_;
  Walk own_;
  std::array<Bar, kBarLengths.size()> bars_;
  double order_flow_ = 0;
  double last_ = listing_.price;
  double average_ = listing_.price;
};

}  // namespace tickgate::market::simulator
