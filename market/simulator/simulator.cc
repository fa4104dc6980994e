#include "market/simulator/simulator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "market/simulator/instrument.h"
#include "market/simulator/option_book.h"
#include "market/simulator/payload.h"
#include "market/simulator/random.h"

namespace tickgate::market {
namespace {

using simulator::Bar;
using simulator::Instrument;
using simulator::kBarLengths;
using simulator::kDailyBar;
using simulator::kMinute;
using simulator::kMinuteBar;
using simulator::kSecond;
using simulator::kSecondBar;

struct VenueTopics {
  std::string_view tbbo;
  std::array<std::string_view, kBarLengths.size()> bars;
};
constexpr VenueTopics kEquityTopics = {
    "market_data.equity.tbbo",
    {"market_data.equity.bars_1s", "market_data.equity.bars_1m", "market_data.equity.bars_1d"}};
constexpr VenueTopics kFuturesTopics = {
    "market_data.futures.tbbo",
    {"market_data.futures.bars_1s", "market_data.futures.bars_1m", "market_data.futures.bars_1d"}};
constexpr std::string_view kImbalanceTopic = "market_data.equity.imbalance";
constexpr std::string_view kOptionsTopic = "market_data.options.snaps_1s";
constexpr std::string_view kSignalsTopic = "signals.khawk.quant_features";

constexpr double kMarketVolatility = 0.13;
// The most of the rate that each may take. None quotes a row more than once a second.
constexpr double kOptionsShare = 0.4;
constexpr double kSignalsShare = 0.05;
constexpr double kImbalanceShare = 0.02;
// In the back-fill, one trade stands for this many a second.
constexpr int64_t kLotsPerSecond = 8;

const VenueTopics& Topics(const Instrument& instrument) {
  return instrument.listing().future ? kFuturesTopics : kEquityTopics;
}

// Hands out a share of the rate in whole records, and carries the fraction over.
class Allowance {
 public:
  size_t Take(double per_second, size_t most) {
    saved_ = std::min(saved_ + per_second, static_cast<double>(most));
    const auto count = static_cast<size_t>(saved_);
    saved_ -= static_cast<double>(count);
    return count;
  }

 private:
  double saved_ = 0;
};

}  // namespace

// At each whole second it closes bars and emits the periodic records. Trades take what is left of
// the rate, at random times within the second.
class Simulator::Feed {
 public:
  Feed(const SimulatorOptions& options, int64_t start_ns)
      : options_(options),
        rate_(options.records_per_second > 0 ? std::min(options.records_per_second, 1e8) : 0),
        random_(options.seed),
        start_ns_(start_ns),
        next_second_ns_(start_ns - start_ns % kSecond + kSecond) {
    for (const simulator::Listing& listing : simulator::Listings()) {
      by_weight_.insert(by_weight_.end(), listing.weight, instruments_.size());
      if (!listing.future) ++equities_;
      instruments_.emplace_back(listing);
    }
    PlanTrades(start_ns, rate_ * (1 - kOptionsShare) *
                             static_cast<double>(next_second_ns_ - start_ns) / kSecond);
  }

  void Backfill(Emit emit) {
    if (started_) return;
    started_ = true;
    const auto since = [this](absl::Duration history, size_t length) {
      const int64_t span = absl::ToInt64Nanoseconds(std::max(history, absl::ZeroDuration()));
      const int64_t time_ns = start_ns_ - std::min(span, start_ns_);
      return time_ns - time_ns % kBarLengths[length];
    };
    first_bar_ns_ = {since(options_.second_history, kSecondBar),
                     since(options_.minute_history, kMinuteBar),
                     since(options_.daily_history, kDailyBar)};
    // A few trades make each of the shortest bars that are wanted at the time.
    for (int64_t time_ns = std::ranges::min(first_bar_ns_); time_ns < start_ns_;) {
      const int64_t step = time_ns >= first_bar_ns_[kSecondBar]   ? kSecond / 4
                           : time_ns >= first_bar_ns_[kMinuteBar] ? 10 * kSecond
                                                                  : 30 * kMinute;
      CloseBars(time_ns, emit);
      const double market = market_.At(time_ns, random_);
      for (Instrument& instrument : instruments_) {
        const int64_t lots = instrument.listing().weight * kLotsPerSecond * step / kSecond;
        instrument.TradeAt(time_ns, market, lots, random_);
      }
      int64_t next = time_ns - time_ns % step + step;
      for (const int64_t first : first_bar_ns_) {
        if (first > time_ns) next = std::min(next, first);
      }
      time_ns = next;
    }
    CloseBars(start_ns_, emit);
    for (Instrument& instrument : instruments_) EmitTrade(instrument, start_ns_, emit);
    for (Instrument& instrument : instruments_) EmitBar(instrument, kDailyBar, start_ns_, emit);
    options_book_.List(start_ns_, random_);
    EmitOptions(options_book_.size(), start_ns_, emit);
    EmitSignals(equities_, start_ns_, emit);
    EmitImbalances(equities_, start_ns_, emit);
    debt_ = 0;
  }

  void Advance(int64_t now_ns, Emit emit) {
    started_ = true;
    while (true) {
      if (trades_left_ > 0) {
        if (next_trade_ns_ > now_ns) return;
        const size_t index = by_weight_[random_.Between(0, std::ssize(by_weight_) - 1)];
        EmitTrade(instruments_[index], next_trade_ns_, emit);
        --trades_left_;
        ScheduleTrade();
      } else {
        if (next_second_ns_ > now_ns) return;
        StartSecond(emit);
      }
    }
  }

 private:
  void StartSecond(Emit emit) {
    const int64_t time_ns = next_second_ns_;
    next_second_ns_ += kSecond;
    CloseBars(time_ns, emit);
    if (time_ns % kMinute == 0) {  // The day so far.
      for (Instrument& instrument : instruments_) EmitBar(instrument, kDailyBar, time_ns, emit);
    }
    options_book_.List(time_ns, random_);
    EmitOptions(options_due_.Take(rate_ * kOptionsShare, options_book_.size()), time_ns, emit);
    EmitSignals(signals_due_.Take(rate_ * kSignalsShare, equities_), time_ns, emit);
    EmitImbalances(imbalances_due_.Take(rate_ * kImbalanceShare, equities_), time_ns, emit);
    PlanTrades(time_ns, rate_);
  }

  // Spends `budget` on the records emitted since the last plan, and the rest on trades.
  void PlanTrades(int64_t from_ns, double budget) {
    debt_ -= budget;
    trades_left_ = debt_ < 0 ? static_cast<int64_t>(-debt_) : 0;
    debt_ += static_cast<double>(trades_left_);
    next_trade_ns_ = from_ns;
    ScheduleTrade();
  }

  // Draws the earliest of the trades that are left, each of which is anywhere in the second's rest.
  void ScheduleTrade() {
    if (trades_left_ == 0) return;
    const double share = 1 - std::pow(random_.Uniform(), 1.0 / static_cast<double>(trades_left_));
    const auto rest = static_cast<double>(next_second_ns_ - 1 - next_trade_ns_);
    next_trade_ns_ += static_cast<int64_t>(share * rest);
  }

  void CloseBars(int64_t time_ns, Emit emit) {
    for (size_t length = 0; length < kBarLengths.size(); ++length) {
      for (Instrument& instrument : instruments_) {
        Bar& bar = instrument.bar(length);
        const int64_t end_ns = bar.start_ns + kBarLengths[length];
        if (bar.volume == 0 || end_ns > time_ns) continue;
        if (bar.start_ns >= first_bar_ns_[length]) EmitBar(instrument, length, end_ns, emit);
        bar = {};
      }
    }
  }

  void EmitBar(const Instrument& instrument, size_t length, int64_t time_ns, Emit emit) {
    const Bar& bar = instrument.bar(length);
    if (bar.volume == 0) return;
    const std::string_view symbol = instrument.listing().symbol;
    payload_.Begin(symbol)
        .Int("ts_event", bar.start_ns)
        .Real("open", bar.open)
        .Real("high", bar.high)
        .Real("low", bar.low)
        .Real("close", bar.close)
        .Int("volume", bar.volume);
    emit(Topics(instrument).bars[length], symbol, payload_.End(), time_ns);
    ++debt_;
  }

  void EmitTrade(Instrument& instrument, int64_t time_ns, Emit emit) {
    const simulator::Trade trade =
        instrument.TradeAt(time_ns, market_.At(time_ns, random_), 1, random_);
    const simulator::Listing& listing = instrument.listing();
    const int64_t lot = listing.future ? 5 : 100;
    payload_.Begin(listing.symbol)
        .Int("ts_event", time_ns)
        .Int("ts_recv", time_ns + random_.Between(20'000, 90'000))
        .Real("price", trade.price)
        .Int("size", trade.size)
        .Text("side", {&trade.side, 1})
        .Real("bid_px", trade.bid)
        .Real("ask_px", trade.ask)
        .Int("bid_sz", lot * random_.Between(1, 12))
        .Int("ask_sz", lot * random_.Between(1, 12));
    emit(Topics(instrument).tbbo, listing.symbol, payload_.End(), time_ns);
  }

  void EmitOptions(size_t count, int64_t time_ns, Emit emit) {
    for (; count > 0; --count, ++debt_) {
      const auto [root, payload] =
          options_book_.Next(time_ns, instruments_, market_.value(), random_, payload_);
      emit(kOptionsTopic, root, payload, time_ns);
    }
  }

  void EmitSignals(size_t count, int64_t time_ns, Emit emit) {
    for (; count > 0; --count, ++debt_) {
      const Instrument& instrument = instruments_[signals_sent_++ % equities_];
      const Bar& day = instrument.bar(kDailyBar);
      const double momentum_bps = 1e4 * instrument.momentum();
      const std::string_view symbol = instrument.listing().symbol;
      payload_.Begin(symbol)
          .Int("ts_event", time_ns)
          .Real("momentum_bps", momentum_bps)
          .Real("order_flow", instrument.order_flow(), 4)
          .Real("score", std::tanh(momentum_bps / 4 + instrument.order_flow()), 4)
          .Text("regime", std::abs(momentum_bps) > 2 ? "trending" : "ranging");
      if (day.volume > 0) payload_.Real("vwap", day.turnover / static_cast<double>(day.volume), 4);
      emit(kSignalsTopic, symbol, payload_.End(), time_ns);
    }
  }

  void EmitImbalances(size_t count, int64_t time_ns, Emit emit) {
    for (; count > 0; --count, ++debt_) {
      const Instrument& instrument = instruments_[imbalances_sent_++ % equities_];
      const simulator::Listing& listing = instrument.listing();
      const double price = instrument.Price(market_.value());
      const double lean = instrument.order_flow();
      const int64_t paired = 100 * (listing.weight * random_.Between(900, 1000));
      const int64_t excess = 100 * std::llround(lean * static_cast<double>(paired) / 100);
      payload_.Begin(listing.symbol)
          .Int("ts_event", time_ns)
          .Text("side", excess == 0 ? "N" : (lean > 0 ? "B" : "A"))
          .Int("total_imbalance_qty", std::abs(excess))
          .Int("paired_qty", paired)
          .Real("ref_price", price)
          .Real("near_price", price * (1 + 0.001 * lean))
          .Real("far_price", price * (1 + 0.003 * lean))
          .Text("auction_type", "C");
      emit(kImbalanceTopic, listing.symbol, payload_.End(), time_ns);
    }
  }

  const SimulatorOptions options_;
  const double rate_;
  simulator::Random random_;
  simulator::Payload payload_;
  simulator::Walk market_{kMarketVolatility};
  std::vector<Instrument> instruments_;  // The equities come first.
  size_t equities_ = 0;
  std::vector<size_t> by_weight_;  // Each instrument's index, as many times as its weight.
  simulator::OptionBook options_book_;

  const int64_t start_ns_;
  bool started_ = false;
  std::array<int64_t, kBarLengths.size()> first_bar_ns_{};  // Earlier bars are not emitted.
  int64_t next_second_ns_;
  int64_t next_trade_ns_ = 0;
  int64_t trades_left_ = 0;  // In this second.
  double debt_ = 0;          // Records emitted or planned beyond the rate.
  Allowance options_due_;
  Allowance signals_due_;
  Allowance imbalances_due_;
  size_t signals_sent_ = 0;
  size_t imbalances_sent_ = 0;
};

Simulator::Simulator(const SimulatorOptions& options, int64_t start_ns)
    : feed_(std::make_unique<Feed>(options, start_ns)) {}
Simulator::~Simulator() = default;

void Simulator::Backfill(Emit emit) { feed_->Backfill(emit); }
void Simulator::Advance(int64_t now_ns, Emit emit) { feed_->Advance(now_ns, emit); }

}  // namespace tickgate::market
