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

// No two clients have the same value, even where the same records pass.
void AddCondition(const Feed& feed, int client, Selection& selection) {
  selection.terms.least_level = feed.Threshold(client);
  const double level = selection.terms.least_level - (1.0 / (client + 2));
  v1::Condition& condition = *selection.request.add_where();
  condition.set_field(feed.is_chain() ? "delta" : "size");
  condition.set_absolute(feed.is_chain());
  condition.set_op(v1::OP_GE);
  condition.add_values()->set_double_value(feed.is_chain() ? level * Feed::kDeltaUnit : level);
}

void AskAsTable(v1::SubscribeRequest& request) {
  request.set_format(v1::FORMAT_COLUMNS);
  request.set_on_slow(v1::ON_SLOW_CONFLATE);
  request.mutable_conflate_interval()->set_nanos(100'000'000);
}

}  // namespace

Selection Select(const Arguments& arguments, const Feed& feed, int client) {
  if (arguments.Int("alike", 0) != 0) client = 0;
  Selection selection;
  v1::SubscribeRequest& request = selection.request;
  if (!arguments.Text("topic").empty()) request.add_topics(arguments.Text("topic"));
  if (arguments.Int("raw", 0) != 0) request.set_format(v1::FORMAT_RAW);
  request.set_snapshot(arguments.Int("snapshot", 0) != 0);
  selection.terms.row_order = request.snapshot();
  if (arguments.Int("table", 0) != 0) AskAsTable(request);
  if (arguments.Int("where", 0) != 0) AddCondition(feed, client, selection);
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
