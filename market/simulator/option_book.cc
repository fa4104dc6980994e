#include "market/simulator/option_book.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <set>

#include "absl/strings/str_format.h"

namespace tickgate::market::simulator {
namespace {

struct Root {
  std::string_view name;
  std::string_view underlying;
  double multiple;  // Of the underlying's price.
  double strike_step;
  int strikes_each_side;
  double volatility;  // Implied, at the money.
  double tick;
  bool daily;  // It expires on every day, and not only on Fridays.
};

constexpr auto kRoots = std::to_array<Root>({
    {"SPXW", "SPY", 10, 5, 40, 0.15, 0.05, true},
    {"SPY", "SPY", 1, 1, 7, 0.15, 0.01, true},
    {"AAPL", "AAPL", 1, 2.5, 8, 0.26, 0.01, false},
    {"NVDA", "NVDA", 1, 2.5, 8, 0.42, 0.01, false},
    {"TSLA", "TSLA", 1, 5, 8, 0.52, 0.05, false},
});

constexpr double kRate = 0.04;
constexpr double kNanosPerYear = 365.0 * kDay;
// The market never closes, so today's contracts keep this much time value after their hour.
constexpr int64_t kLeastLifeNanos = 120 * kMinute;

size_t Underlying(const Root& root) {
  return std::ranges::find(Listings(), root.underlying, &Listing::symbol) - Listings().begin();
}

double NormalCdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

struct Valuation {
  double iv;
  double price;
  double delta;
  double gamma;
  double theta;  // Per day.
  double vega;   // Per point of volatility, as rho is per point of the rate.
  double rho;
};

Valuation Value(double spot, double strike, bool call, double years, double at_the_money) {
  const double root_years = std::sqrt(years);
  // Strikes below the money are dearest, and both wings turn up.
  const double distance = std::log(strike / spot) / (at_the_money * root_years);
  const double iv = at_the_money * (0.88 - 0.09 * distance + 0.12 * std::hypot(distance, 1.0));
  const double deviation = iv * root_years;
  const double d1 = (std::log(spot / strike) + kRate * years) / deviation + deviation / 2;
  const double density = std::exp(-d1 * d1 / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const double sign = call ? 1 : -1;
  const double delta = sign * NormalCdf(sign * d1);
  const double owed = sign * strike * std::exp(-kRate * years) * NormalCdf(sign * (d1 - deviation));
  return {.iv = iv,
          .price = spot * delta - owed,
          .delta = delta,
          .gamma = density / (spot * deviation),
          .theta = (-spot * density * iv / (2 * root_years) - kRate * owed) / 365,
          .vega = spot * density * root_years / 100,
          .rho = owed * years / 100};
}

}  // namespace

OptionBook::OptionBook() {
  if (!absl::LoadTimeZone("America/New_York", &new_york_)) {
    new_york_ = absl::FixedTimeZone(-5 * 3600);  // The host has no time zones.
  }
}

void OptionBook::List(int64_t time_ns, Random& random) {
  const absl::CivilDay today = absl::ToCivilDay(absl::FromUnixNanos(time_ns), new_york_);
  if (today == today_ && !contracts_.empty()) return;
  today_ = today;
  contracts_.clear();
  next_ = 0;
  const absl::CivilDay friday = absl::NextWeekday(today - 1, absl::Weekday::friday);
  for (size_t root = 0; root < kRoots.size(); ++root) {
    std::set<absl::CivilDay> days = {friday, friday + 7, friday + 28};
    if (kRoots[root].daily) days.insert({today, today + 1});
    for (const absl::CivilDay day : days) ListExpiry(root, day, random);
  }
}

void OptionBook::ListExpiry(size_t root, absl::CivilDay day, Random& random) {
  const Root& terms = kRoots[root];
  const double level = Listings()[Underlying(terms)].price * terms.multiple;
  const int64_t expires_ns =
      absl::ToUnixNanos(absl::FromCivil(absl::CivilHour(day) + 16, new_york_));
  for (int step = -terms.strikes_each_side; step <= terms.strikes_each_side; ++step) {
    const double strike = (std::round(level / terms.strike_step) + step) * terms.strike_step;
    const double popularity = std::exp(-3.0 * std::abs(step) / terms.strikes_each_side);
    for (const bool call : {true, false}) {
      const int64_t interest = std::llround(popularity * (2000 + 10'000 * random.Uniform()));
      contracts_.push_back({
          .root = root,
          .chain =
              absl::StrFormat("%-6s%02d%02d%02d%c%08d", terms.name, day.year() % 100, day.month(),
                              day.day(), call ? 'C' : 'P', std::llround(strike * 1000)),
          .expiry = absl::FormatCivilTime(day),
          .expires_ns = expires_ns,
          .strike = strike,
          .call = call,
          .popularity = popularity,
          .open_interest = interest,
          .volume = interest / 4,
      });
    }
  }
}

OptionBook::Snapshot OptionBook::Next(int64_t time_ns, std::span<const Instrument> instruments,
                                      double market, Random& random, Payload& payload) {
  Series& series = contracts_[next_];
  next_ = (next_ + 1) % contracts_.size();
  const Root& root = kRoots[series.root];
  const double spot = instruments[Underlying(root)].Price(market) * root.multiple;
  const auto life = static_cast<double>(std::max(series.expires_ns - time_ns, kLeastLifeNanos));
  // Volatility rises as the market falls.
  const Valuation value = Value(spot, series.strike, series.call, life / kNanosPerYear,
                                root.volatility * std::exp(-4 * market));
  const double half_spread = std::max(root.tick / 2, 0.006 * value.price);
  const double bid = std::max(0.0, std::floor((value.price - half_spread) / root.tick) * root.tick);
  const double ask = std::ceil((value.price + half_spread) / root.tick) * root.tick;
  if (series.last_size == 0 || random.Uniform() < 0.5 * series.popularity) {
    series.last_price = bid > 0 && random.Uniform() < 0.5 ? bid : ask;
    series.last_size = random.Between(1, 20);
    series.volume += series.last_size;
  }
  payload.Begin(root.name)
      .Text("chain", series.chain)
      .Text("expiry", series.expiry)
      .Real("strike", series.strike, 1)
      .Text("put_or_call", series.call ? "C" : "P")
      .Int("ts_event", time_ns)
      .Real("price", series.last_price)
      .Int("size", series.last_size)
      .Real("bid_px", bid)
      .Real("ask_px", ask)
      .Int("bid_sz", bid > 0 ? random.Between(1, 200) : 0)
      .Int("ask_sz", random.Between(1, 200))
      .Int("volume", series.volume)
      .Int("open_interest", series.open_interest)
      .Real("iv", value.iv, 4)
      .Real("delta", value.delta, 4)
      .Real("gamma", value.gamma, 5)
      .Real("theta", value.theta, 4)
      .Real("vega", value.vega, 4)
      .Real("rho", value.rho, 4);
  return {root.name, payload.End()};
}

}  // namespace tickgate::market::simulator
