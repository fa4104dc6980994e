#include "market/simulator/instrument.h"

#include <algorithm>
#include <cmath>

namespace tickgate::market::simulator {
namespace {

constexpr auto kListings = std::to_array<Listing>({
    {"SPY", false, 687.5, 0.01, 1.0, 0.005, 14},
    {"QQQ", false, 628.0, 0.01, 1.2, 0.06, 10},
    {"AAPL", false, 268.8, 0.01, 1.1, 0.18, 10},
    {"MSFT", false, 531.5, 0.01, 1.0, 0.17, 7},
    {"NVDA", false, 191.5, 0.01, 1.8, 0.30, 16},
    {"TSLA", false, 452.4, 0.01, 1.9, 0.42, 12},
    {"AMZN", false, 227.0, 0.01, 1.3, 0.22, 6},
    {"GOOGL", false, 269.3, 0.01, 1.1, 0.23, 5},
    {"META", false, 750.8, 0.01, 1.3, 0.27, 4},
    {"AMD", false, 259.7, 0.01, 1.8, 0.38, 5},
    {"JPM", false, 304.2, 0.01, 0.9, 0.17, 2},
    {"BRK.B", false, 486.0, 0.01, 0.6, 0.14, 1},
    {"ES", true, 6908.0, 0.25, 1.0, 0.005, 8},
    {"NQ", true, 25960.0, 0.25, 1.2, 0.06, 6},
    {"CL", true, 61.3, 0.01, 0.2, 0.32, 2},
    {"GC", true, 4010.0, 0.1, -0.1, 0.20, 2},
});

constexpr double kTradingSecondsPerYear = 252 * 6.5 * 3600;
constexpr double kReversionSeconds = 3600;

int64_t TradeSize(const Listing& listing, Random& random) {
  if (listing.future) return random.Uniform() < 0.7 ? 1 : random.Between(2, 12);
  const double kind = random.Uniform();
  if (kind < 0.6) return random.Between(1, 99);
  return 100 * (kind < 0.9 ? 1 : random.Between(2, 10));
}

}  // namespace

std::span<const Listing> Listings() { return kListings; }

double Walk::At(int64_t time_ns, Random& random) {
  const double seconds = static_cast<double>(time_ns - time_ns_.value_or(time_ns)) / kSecond;
  time_ns_ = time_ns;
  const double kept = std::exp(-seconds / kReversionSeconds);
  const double spread = volatility_ * std::sqrt(kReversionSeconds / 2 / kTradingSecondsPerYear);
  value_ = value_ * kept + spread * std::sqrt(1 - kept * kept) * random.Normal();
  return value_;
}

double Instrument::Price(double market) const {
  return listing_.price * std::exp(listing_.beta * market + own_.value());
}

Trade Instrument::TradeAt(int64_t time_ns, double market, int64_t lots, Random& random) {
  own_.At(time_ns, random);
  const double tick = listing_.tick;
  Trade trade{.size = lots * TradeSize(listing_, random),
              .bid = std::floor(Price(market) / tick) * tick};
  trade.ask = trade.bid + (random.Uniform() < 0.8 ? tick : 2 * tick);
  const bool buy = random.Uniform() < 0.5 + 0.2 * order_flow_;
  trade.price = buy ? trade.ask : trade.bid;
  if (listing_.future || random.Uniform() < 0.9) trade.side = buy ? 'B' : 'A';

  order_flow_ += 0.05 * ((buy ? 1 : -1) - order_flow_);
  last_ = trade.price;
  average_ += 0.01 * (last_ - average_);
  for (size_t length = 0; length < bars_.size(); ++length) {
    Bar& bar = bars_[length];
    if (bar.volume == 0) {
      bar = {.start_ns = time_ns - time_ns % kBarLengths[length],
             .open = last_,
             .high = last_,
             .low = last_};
    }
    bar.high = std::max(bar.high, last_);
    bar.low = std::min(bar.low, last_);
    bar.close = last_;
    bar.volume += trade.size;
    bar.turnover += last_ * static_cast<double>(trade.size);
  }
  return trade;
}

}  // namespace tickgate::market::simulator
