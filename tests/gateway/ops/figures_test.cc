// What is worked out from a status: the metrics and the history.
#include "gateway/ops/history.h"
#include "gateway/ops/metrics.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"

namespace tickgate::gateway {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

v1::GetStatusResponse StatusOf(std::string_view text) {
  v1::GetStatusResponse status;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &status)) << text;
  return status;
}

TEST(Metrics, HaveTheNamesAndLabelsThatOthersRelyOn) {
  const std::string text = RenderMetrics(StatusOf(R"(
    topics {
      name: "t"
      partitions { partition: 3 lag_records: 41 lag_seconds: 1.5 records: 9007199254740 rows: 2 }
      partitions { partition: 4 rows: 5 restoring: true }
      bad_records { key: "not_json" value: 7 }
      violations { key: "key_split" value: 8 }
    }
    shards { records: 1 } shards { records: 12 }
    totals { streams: 2 updates_sent: 99 })"),
                                         {});
  for (const char* line : {
           R"(tickgate_consumer_lag_records{topic="t",partition="3"} 41)",
           R"(tickgate_consumer_lag_seconds{topic="t",partition="3"} 1.5)",
           R"(tickgate_records_consumed_total{topic="t",partition="3"} 9007199254740)",
           R"(tickgate_bad_records_total{topic="t",reason="not_json"} 7)",
           R"(tickgate_rule_violations_total{topic="t",rule="key_split"} 8)",
           R"(tickgate_rows{topic="t"} 7)",
           R"(tickgate_partitions_restoring{topic="t"} 1)",
           R"(tickgate_shard_records_total{shard="1"} 12)",
           "tickgate_updates_sent_total 99",
           "tickgate_streams 2",
       }) {
    EXPECT_THAT(text, HasSubstr("\n" + std::string(line) + "\n"));
  }
}

TEST(Metrics, HistogramIsCumulative) {
  const auto status =
      StatusOf("latency_seconds { upper_bounds: [0.25, 0.5] counts: [1, 2, 4] sum: 9 }");
  EXPECT_THAT(RenderMetrics(status, {}), HasSubstr(R"(
tickgate_latency_seconds_count 7
tickgate_latency_seconds_sum 9
tickgate_latency_seconds_bucket{le="0.25"} 1
tickgate_latency_seconds_bucket{le="0.5"} 3
tickgate_latency_seconds_bucket{le="+Inf"} 7
)"));
}

TEST(Metrics, HoldNothingThatAClientOrMemberChose) {
  const auto status = StatusOf(R"(
    streams { client_name: "secret" principal: "secret" peer: "secret" symbols: "secret" }
    group { name: "secret" problems: "secret" members { client_id: "secret" host: "secret" } })");
  EXPECT_THAT(RenderMetrics(status, {}), Not(HasSubstr("secret")));
}

TEST(History, RatesIgnorePartitionsThatMove) {
  History history;
  v1::GetStatusResponse status;
  for (const char* partitions : {
           "partitions { partition: 0 records: 100 } partitions { partition: 1 records: 500 }",
           "partitions { partition: 0 records: 120 } partitions { partition: 1 records: 540 }",
           "partitions { partition: 0 records: 140 lag_records: 6 }",
           "partitions { partition: 1 records: 900 } partitions { partition: 0 records: 160 }",
           "partitions { partition: 1 records: 908 } partitions { partition: 0 records: 2 }",
       }) {
    status = StatusOf("topics { name: 't' " + std::string(partitions) + "}");
    history.Add(status, {}, absl::Seconds(2));
  }
  EXPECT_THAT(history.Json(status),
              HasSubstr(R"("topics":[{"rate":[30,10,10,4],"lag_records":[0,6,0,0],)"
                        R"("partition_rates":[4,0]}])"));
}

TEST(History, ShowsOnlyTheTopicsAskedFor) {
  History history;
  const auto status = StatusOf(R"(topics { name: "a" partitions { lag_records: 1 } }
                                  topics { name: "b" partitions { lag_records: 2 } })");
  for (int i = 0; i < 2; ++i) history.Add(status, {}, History::kInterval);
  EXPECT_THAT(history.Json(StatusOf("topics { name: 'b' } topics { name: 'new' }")),
              HasSubstr(R"("topics":[{"rate":[0],"lag_records":[2],"partition_rates":[]},)"
                        R"({"rate":[],"lag_records":[],"partition_rates":[]}])"));
}

TEST(History, KeepsTheLatestSamples) {
  History history;
  v1::GetStatusResponse status;
  for (size_t i = 1; i <= History::kSamples + 10; ++i) {
    status.mutable_totals()->set_streams(i);
    history.Add(status, {}, History::kInterval);
  }
  EXPECT_THAT(history.Json(status), HasSubstr(R"("streams":[11,12,)"));
}

}  // namespace
}  // namespace tickgate::gateway
