#include "bench/tools/selection.h"

#include <numeric>
#include <random>
#include <set>

namespace tickgate::bench {
namespace {

std::vector<int32_t> Run(int32_t first, int32_t count) {
  std::vector<int32_t> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

std::vector<int32_t> Pick(int32_t count, int32_t among, std::mt19937& random) {
  if (count > among) Die("cannot pick more symbols than the feed has");
  std::uniform_int_distribution<int32_t> row(0, among - 1);
  std::set<int32_t> rows;
  while (std::ssize(rows) < count) rows.insert(row(random));
  return {rows.begin(), rows.end()};
}

}  // namespace

Selection Select(const Arguments& arguments, const Feed& feed, int client) {
  Selection selection;
  v1::SubscribeRequest& request = selection.request;
  if (!arguments.Text("topic").empty()) request.add_topics(arguments.Text("topic"));
  if (arguments.Int("raw", 0) != 0) request.set_format(v1::FORMAT_RAW);
  const auto pick = static_cast<int32_t>(arguments.Int("pick", 0));
  std::mt19937 random(client);

  if (feed.is_chain() && pick > 0) {
    const int expiry = client % Feed::kExpiries;
    const int strike = std::uniform_int_distribution(0, Feed::kStrikes - pick)(random);
    request.add_symbols(Feed::kRoot);
    v1::OptionFilter& filter = *request.mutable_options();
    filter.set_min_expiry(Feed::Expiry(expiry));
    filter.set_max_expiry(Feed::Expiry(expiry));
    filter.set_min_strike(Feed::Strike(strike));
    filter.set_max_strike(Feed::Strike(strike + pick - 1));
    selection.rows = Run(2 * ((expiry * Feed::kStrikes) + strike), 2 * pick);
    return selection;
  }

  if (arguments.Has("row")) {
    selection.rows = {static_cast<int32_t>(arguments.Int("row", 0))};
  } else if (arguments.Int("quiet", 0) != 0) {
    selection.rows = Run(feed.rows() + (client * pick), pick);
  } else {
    selection.rows = Pick(pick, feed.rows(), random);
  }
  for (const int32_t row : selection.rows) request.add_symbols(Feed::Symbol(row));
  request.set_all_symbols(selection.rows.empty());
  return selection;
}

}  // namespace tickgate::bench
