#include "bench/tools/feed.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace tickgate::bench {
namespace {

constexpr std::string_view kBeforeTime = R"({"ts_event":)";
constexpr std::string_view kBeforeSequence = R"(,"sequence":)";
constexpr int kTickTails = 4093;

bool ConsumeInt(std::string_view& text, int64_t& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  text.remove_prefix(end - text.data());
  return error == std::errc();
}

}  // namespace

std::optional<Stamp> ReadStamp(std::string_view payload) {
  Stamp stamp;
  if (absl::ConsumePrefix(&payload, kBeforeTime) && ConsumeInt(payload, stamp.scheduled_ns) &&
      absl::ConsumePrefix(&payload, kBeforeSequence) && ConsumeInt(payload, stamp.sequence)) {
    return stamp;
  }
  return std::nullopt;
}

Feed Feed::Ticks(int32_t symbols) {
  Feed feed(symbols);
  std::mt19937_64 random(symbols);  // Every tool must draw the same.
  std::vector<double> weights(symbols);
  for (int32_t rank = 0; rank < symbols; ++rank) weights[rank] = 1.0 / (rank + 1);
  std::discrete_distribution<int32_t> zipf(weights.begin(), weights.end());
  feed.draws_.resize(kDraws);
  std::ranges::generate(feed.draws_, [&] { return zipf(random); });

  std::uniform_int_distribution<int> cents(10'000, 99'000);
  std::uniform_int_distribution<int> size(100, 5'000);
  for (int i = 0; i < kTickTails; ++i) {
    const double price = cents(random) / 100.0;
    // Drawn in this order, so that the records are the same with any compiler.
    const int ask_sz = size(random);
    const int bid_sz = size(random);
    const int traded = feed.levels_.emplace_back(size(random));
    feed.tails_.push_back(absl::StrFormat(
        R"(,"price":%.2f,"size":%d,"side":"%c","bid_px":%.2f,"ask_px":%.2f,"bid_sz":%d,)"
        R"("ask_sz":%d})",
        price, traded, i % 2 == 0 ? 'A' : 'B', price - 0.01, price + 0.01, bid_sz, ask_sz));
  }
  return feed;
}

Feed Feed::Chain(int32_t contracts) {
  Feed feed(contracts);
  for (int row = 0; row < contracts; ++row) {
    const int expiry = row / (2 * kStrikes);
    const int strike = Strike(row / 2 % kStrikes);
    const char side = row % 2 == 0 ? 'C' : 'P';
    const double price = 5 + (row % 997 * 0.35);
    const int delta = feed.levels_.emplace_back(row % 9973);
    feed.tails_.push_back(absl::StrFormat(
        R"(,"chain":"%-6s5001%02d%c%05d000","strike":%d.0,"put_or_call":"%c","price":%.2f,)"
        R"("bid_px":%.2f,"ask_px":%.2f,"volume":%d,"iv":0.%04d,"delta":0.%04d,"gamma":0.00%02d,)"
        R"("open_interest":%d})",
        kRoot, expiry + 1, side, strike, strike, side, price, price - 0.1, price + 0.1, row % 811,
        1000 + (row % 3001), delta, row % 97, row % 4999));
  }
  return feed;
}

std::string Feed::Symbol(int32_t row) {
  std::string name;
  for (; row > 0 || name.size() < 4; row /= 26) name.push_back(static_cast<char>('A' + (row % 26)));
  return name;
}

std::string Feed::Expiry(int index) { return absl::StrFormat("2050-01-%02d", index + 1); }

int32_t Feed::Threshold(int variant) const {
  const int64_t usual = std::max<int64_t>((std::ssize(levels_) + 250) / 500, 1);
  const int64_t half = usual / 2;
  const int64_t passing = usual - half + ((variant + half) % ((2 * half) + 1));
  std::vector<int32_t> levels = levels_;
  std::ranges::nth_element(levels, levels.begin() + passing - 1, std::greater<>());
  return levels[passing - 1];
}

void Feed::Write(Stamp stamp, std::string& key, std::string& payload) const {
  key = is_chain() ? std::string(kRoot) : Symbol(RowOf(stamp.sequence));
  payload.clear();
  absl::StrAppend(&payload, kBeforeTime, stamp.scheduled_ns, kBeforeSequence, stamp.sequence,
                  R"(,"symbol":")", key, R"(","ts_recv":)", stamp.scheduled_ns,
                  tails_[stamp.sequence % std::ssize(tails_)]);
}

}  // namespace tickgate::bench
