#include "cli/command_line.h"
#include "cli/condition.h"
#include "cli/json.h"
#include "cli/replay_pacer.h"
#include "cli/selection.h"
#include "cli/status_report.h"
#include "cli/terminal.h"
#include "cli/update_table.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"

namespace tickgate::cli {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

template <typename Message>
Message From(std::string_view text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

class CommandLine : public testing::Test {
 protected:
  CommandLine() {
    CLI::App& run = *root_->add_subcommand("run");
    AddArgument(run, "TOPIC", &topic_, "")->required();
    AddArgument(run, "SYMBOL", &symbols_, "");
    AddFlag(run, "--max-rows", "N", &rows_, "");
    AddFlag(run, "--since", "TIME", &since_, "");
    AddFlag(run, "--prefix", "TEXT", &prefixes_, "");
    AddFlag(run, "--json", "", &json_, "");
    SetAction(run, [] { return absl::OkStatus(); });
    SetAction(*root_->add_subcommand("status"),
              [] { return absl::InternalError("the wrong command"); });
  }

  std::string UsageErrorOf(std::vector<std::string> arguments,
                           const gateway::Environment& environment = {}) {
    for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
    const absl::Status status = RunCommandLine(*root_, std::move(arguments));
    for (const auto& [name, value] : environment) unsetenv(name.c_str());
    EXPECT_EQ(IsUsageError(status), !status.ok()) << status;
    return std::string(status.message());
  }

  const std::unique_ptr<CLI::App> root_ = MakeRoot("tickgate", "");
  std::string topic_;
  std::vector<std::string> symbols_;
  int rows_ = 0;
  std::string since_;
  std::vector<std::string> prefixes_;
  bool json_ = false;
};

TEST_F(CommandLine, FlagsAndArgumentsMayBeMixed) {
  EXPECT_EQ(UsageErrorOf({"run", "--prefix", "A", "t", "BRK B", "--json", "--since", "-2h",
                          "status", "--prefix=B,C", "-"}),
            "");
  EXPECT_EQ(topic_, "t");
  EXPECT_THAT(symbols_, ElementsAre("BRK B", "status", "-"));
  EXPECT_THAT(prefixes_, ElementsAre("A", "B,C"));
  EXPECT_EQ(since_, "-2h");
  EXPECT_TRUE(json_);
}

TEST_F(CommandLine, AFlagBeatsItsVariable) {
  EXPECT_EQ(UsageErrorOf(
                {"run", "t", "--max-rows", "1", "--json=false"},
                {{"TICKGATE_MAX_ROWS", "bad"}, {"TICKGATE_SINCE", "1m"}, {"TICKGATE_JSON", "1"}}),
            "");
  EXPECT_EQ(rows_, 1);
  EXPECT_EQ(since_, "1m");
  EXPECT_FALSE(json_);
}

TEST_F(CommandLine, AVariableListsWhatARepeatedFlagWould) {
  EXPECT_EQ(UsageErrorOf({"run", "t"}, {{"TICKGATE_PREFIX", "A, B"}, {"TICKGATE_SYMBOL", "C"}}),
            "");
  EXPECT_THAT(prefixes_, ElementsAre("A", "B"));
  EXPECT_THAT(symbols_, ElementsAre());
}

TEST_F(CommandLine, ErrorsNameTheirCause) {
  EXPECT_EQ(UsageErrorOf({"run"}), "TOPIC is required");
  EXPECT_EQ(UsageErrorOf({"run", "t", "--since"}), "--since needs a value");
  EXPECT_EQ(UsageErrorOf({"run", "--max-row=secret"}),
            "unknown flag --max-row; did you mean --max-rows?");
  EXPECT_EQ(UsageErrorOf({"statu"}), "unknown command \"statu\"; did you mean status?");
  EXPECT_THAT(UsageErrorOf({}), HasSubstr("expected a command: run, status"));
  EXPECT_THAT(UsageErrorOf({"run", "t"}, {{"TICKGATE_MAX_ROWS", "x"}}),
              HasSubstr("TICKGATE_MAX_ROWS: expected"));
}

TEST_F(CommandLine, AMisspeltVariableIsAnError) {
  EXPECT_THAT(UnusedVariables(*root_, {{"TICKGATE_MAXROWS", "1"}}).status().message(),
              HasSubstr("did you mean TICKGATE_MAX_ROWS?"));
  EXPECT_THAT(
      UnusedVariables(*root_, {{"TICKGATE_JSON", "1"}, {"TICKGATE_HOME_FOLDER", "x"}}).value(),
      ElementsAre("TICKGATE_HOME_FOLDER"));
}

TEST(Selection, Moments) {
  const absl::TimeZone zone = absl::FixedTimeZone(-4 * 3600);
  const absl::Time now = absl::FromCivil(absl::CivilHour(2025, 10, 28, 22), zone);
  const auto utc = [&](std::string_view text) {
    const absl::StatusOr<absl::Time> time = ParseMoment(text, now, zone);
    return time.ok() ? absl::FormatTime("%d %H:%M:%E*S", *time, absl::UTCTimeZone()) : "bad";
  };
  const std::map<std::string, std::string> cases = {{"now", "29 02:00:00"},
                                                    {"90m", "29 00:30:00"},
                                                    {"-1d", "28 02:00:00"},
                                                    {"09:30", "28 13:30:00"},
                                                    {"9:30:15", "28 13:30:15"},
                                                    {"2025-10-27", "27 04:00:00"},
                                                    {"2025-10-27 16:00", "27 20:00:00"},
                                                    {"2025-10-27T16:00:00.25Z", "27 16:00:00.25"},
                                                    {"2025-10-27T16:00+01:00", "27 15:00:00"},
                                                    {"30", "bad"},
                                                    {"25:00", "bad"},
                                                    {"2025-02-30", "bad"},
                                                    {"01/02/2025", "bad"},
                                                    {"infinite-past", "bad"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(utc(text), expected) << text;
}

TEST(Selection, TodaysExpiryIsNewYorks) {
  const absl::Time evening = absl::FromCivil(absl::CivilHour(2025, 10, 29, 2), absl::UTCTimeZone());
  Selection selection{.topics = "t", .all = true, .expiry = "0DTE", .min_strike = 0};
  const v1::OptionFilter filter = RequestFor(selection, evening).value().options();
  EXPECT_EQ(filter.min_expiry(), "2025-10-28");
  EXPECT_EQ(filter.max_expiry(), "2025-10-28");
  EXPECT_TRUE(filter.has_min_strike());
  selection.put_or_call = "both";
  EXPECT_TRUE(IsUsageError(RequestFor(selection, evening).status()));
}

// As "abs(delta) LE 0.3", with text in quotes; or the error.
std::string Parsed(std::string_view text) {
  const absl::StatusOr<v1::Condition> condition =
      ParseCondition(text, absl::FromUnixSeconds(100'000), absl::FixedTimeZone(3600));
  if (!condition.ok()) return std::string(condition.status().message());
  std::string out = condition->absolute() ? "abs(" + condition->field() + ")" : condition->field();
  out += " " + v1::Op_Name(condition->op()).substr(3);
  for (const v1::Value& value : condition->values()) {
    AppendJsonLine(value, out += " ");
    out.pop_back();
  }
  return out;
}

TEST(Condition, IsAFieldAnOperatorAndValues) {
  const std::map<std::string, std::string> cases = {
      {"size>=10000", "size GE 10000"},
      {" size > 10,000 ", "size GT 10000"},
      {"ABS( delta ) <= .3", "abs(delta) LE 0.3"},
      {"abs<-1e-3", "abs LT -0.001"},
      {"id!=-9007199254740993", "id NE -9007199254740993"},
      {"side==buy", R"(side EQ "buy")"},
      {"side=buy", R"(side EQ "buy")"},
      {"halted == True", "halted EQ true"},
      {"halted=='false'", R"(halted EQ "false")"},
      {R"('a <b' = "it's 1, and 2")", R"(a <b EQ "it's 1, and 2")"},
      {"note==''", R"(note EQ "")"},
      {"symbol==BRK B", R"(symbol EQ "BRK B")"},
      {"symbol in 7203,TRUE,OR", R"(symbol IN "7203" "TRUE" "OR")"},
      {"size in 100,200", "size IN 100 200"},
      {"venue NOT IN (XNYS, 'A,B', 2.5)", R"(venue NOT_IN "XNYS" "A,B" 2.5)"},
      {"index in [1]", "index IN 1"},
      {"expiry<2025-10-28", R"(expiry LT "2025-10-28")"},
      {"expiry<=2dte", R"(expiry LE "1970-01-03")"},
      {"kafka_time>=-10s", "kafka_time_ns GE 99990000000000"},
      {"ts_event>=-10s", "ts_event GE 99990000000000"},
      {"ts_recv < 1970-01-01 01:00:05", "ts_recv LT 5000000000"},
      {"kafka_time_ns>01:00", "kafka_time_ns GT 86400000000000"},
      {"ts_event>1761658200000000001", "ts_event GT 1761658200000000001"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(Parsed(text), expected) << text;
}

TEST(Condition, ErrorsSayWhatToWrite) {
  const std::map<std::string, std::string> cases = {{"", "expected a field"},
                                                    {"size", "or the shell takes"},
                                                    {"size inside 1", "expected ==, !="},
                                                    {"size>=", "a value is missing"},
                                                    {"size in 1,", "a value is missing"},
                                                    {"size in (1", "expected , or )"},
                                                    {"abs(a b)>1", "one field in abs()"},
                                                    {"size>1 and price<2", "repeat --where"},
                                                    {"side==buy OR sell", "repeat --where"},
                                                    {"side=='buy' && size>1", "repeat --where"},
                                                    {"size=>1", "expected ==, !="},
                                                    {"size!=100,200", "size in A,B"},
                                                    {"size in 10,000", "not 10,000"},
                                                    {"ts_event<1893456000", "in nanoseconds"},
                                                    {"ts_event<1893456000000", "in nanoseconds"},
                                                    {"side==buy,sell", "side in A,B"},
                                                    {"score>10k", "expected a number"},
                                                    {"price>bid_px", "expected a number"},
                                                    {"note=='a", "not closed"},
                                                    {"ts_event>noon", "expected a time"},
                                                    {"note==\xff", "not UTF-8"}};
  for (const auto& [text, part] : cases) EXPECT_THAT(Parsed(text), HasSubstr(part)) << text;
}

std::string Json(std::string_view update, bool selected = false) {
  std::string line;
  AppendJsonLine(From<v1::Update>(update), line, selected);
  return line;
}

TEST(Json, GivesPlainValues) {
  EXPECT_EQ(Json(R"(symbol: "A\033" kafka_time_ns: 1761658200000000001
                    tbbo { price: 0.1 size: 100000 bid_px: 0 ask_px: nan side: SIDE_BUY }
                    fields { key: "b" value { bool_value: false } }
                    fields { key: "a" value { string_value: "" } })"),
            R"({"symbol":"A\u001b","partition":0,"offset":0,"kafka_time_ns":1761658200000000001,)"
            R"("deleted":false,"tbbo":{"price":0.1,"size":100000,"side":"SIDE_BUY","bid_px":0,)"
            R"("ask_px":null},"fields":{"a":"","b":false},"skipped":0})"
            "\n");
  EXPECT_THAT(Json(R"(raw: "{\"a\":1}")"), HasSubstr(R"("raw":"{\"a\":1}")"));
  EXPECT_THAT(Json(R"(raw: "\377")"), HasSubstr(R"("raw_base64":"/w==")"));
}

TEST(UpdateTable, HasTitlesOnceAndNeverRoundsAPrice) {
  const auto first = From<v1::Update>(R"(symbol: "6E" bar { open: 1.16485 close: 2 volume: 5 })");
  const auto second = From<v1::Update>(R"(symbol: "\033[2J" decode_error: "not JSON")");
  UpdateTable table(/*mixed_topics=*/false, absl::UTCTimeZone());
  EXPECT_EQ(table.Render(std::array{&first}),
            "TIME (UTC)               SYMBOL     OPEN     HIGH      LOW    CLOSE  VOLUME\n"
            "1970-01-01 00:00:00.000  6E      1.16485                       2.00       5\n");
  EXPECT_THAT(table.Render(std::array{&second}),
              ContainsRegex(R"(^1970.*\\x1b\[2J +\(not JSON\))"));
}

TEST(Json, LeavesOutWhatAViewDoes) {
  EXPECT_THAT(Json("left_view: true"), HasSubstr(R"("left_view":true)"));
  EXPECT_THAT(Json("tbbo { price: 1 }", /*selected=*/true), HasSubstr(R"("tbbo":{"price":1})"));
}

TEST(UpdateTable, ShowsWhatIsSelectedAndRowsThatLeave) {
  const auto row = From<v1::Update>(R"(
      symbol: "X" contract: "X1" option { price: 2 theta: -0.123456 expiry: "2025-10-28" }
      fields { key: "note" value { string_value: "\033" } })");
  const auto left = From<v1::Update>(R"(symbol: "X" contract: "X1" left_view: true)");
  UpdateTable table(/*mixed_topics=*/false, absl::UTCTimeZone(),
                    {"theta", "contract", "note", "price", "expiry"});
  EXPECT_EQ(table.Render(std::array{&row}),
            "TIME (UTC)               CONTRACT    THETA     NOTE    PRICE      EXPIRY\n"
            "1970-01-01 00:00:00.000  X1        -0.1235     \\x1b     2.00  2025-10-28\n");
  EXPECT_THAT(table.Render(std::array{&left}), ContainsRegex(R"(^1970.*X1 +\(left the view\))"));
}

TEST(StatusReport, AStreamWithNoPhaseIsOpening) {
  EXPECT_THAT(StatusReport({}, From<v1::GetStatusResponse>("streams {}")), HasSubstr("opening"));
}

TEST(StatusReport, ShowsRatesLagAndClientsAsText) {
  const auto before =
      From<v1::GetStatusResponse>(R"(topics { name: "a" partitions { records: 1000 } })");
  const auto now = From<v1::GetStatusResponse>(R"(
      time_ns: 2000000000 not_ready_reason: "restoring"
      topics { name: "a" partition_count: 4
               partitions { records: 5000 lag_records: 7 lag_seconds: 12 }
               partitions { partition: 1 } partitions { partition: 3 restoring: true }
               bad_records { key: "not_json" value: 3 } }
      streams { client_name: "x\033[2J" phase: PHASE_REPLAY backlog_bytes: 2048 })");
  const std::string report = StatusReport(before, now);
  EXPECT_THAT(report, HasSubstr("NOT READY: restoring; KAFKA IS DOWN"));
  EXPECT_THAT(report, ContainsRegex(R"(a +2,000 +7 +12\.0 +0 +O\.-R)"));
  EXPECT_THAT(report, ContainsRegex("bad record: not_json +3"));
  EXPECT_THAT(report, ContainsRegex("replay .* 2 KiB"));
  EXPECT_THAT(report, Not(HasSubstr("\033")));
}

TEST(StatusReport, ShowsTheHistoryCacheIfThereIsOne) {
  EXPECT_THAT(StatusReport({}, {}), Not(HasSubstr("history")));
  const std::string report = StatusReport({}, From<v1::GetStatusResponse>(R"(
      history { bytes: 2048 bytes_limit: 2147483648 records_served: 1200 problem: "no room" }
      topics { name: "a" history_start_ns: 1761658200000000000 }
      topics { name: "b" history_problem: "it is compacted" })"));
  EXPECT_THAT(report, HasSubstr("history cache 2 KiB of 2.0 GiB; records served 1,200"));
  EXPECT_THAT(report, HasSubstr("problem: no room"));
  EXPECT_THAT(report, ContainsRegex("a +2025-10-28T13:30:00Z"));
  EXPECT_THAT(report, ContainsRegex("b +not cached: it is compacted"));
}

TEST(ReplayPacer, KeepsToItsScheduleThroughStrayTimes) {
  const auto at = absl::FromUnixSeconds;
  ReplayPacer pacer(10);
  const auto due = [&](int64_t time) { return pacer.Due(at(time), at(5000), at(9000)); };
  EXPECT_EQ(due(0), at(9000));     // It has no time.
  EXPECT_EQ(due(6000), at(9000));  // It was stamped in the future.
  EXPECT_EQ(due(1000), at(9000));
  EXPECT_EQ(due(1020), at(9002));
  EXPECT_LE(due(500), at(9000));
  EXPECT_EQ(due(6000), at(9000));
  EXPECT_EQ(due(1030), at(9003));
}

TEST(Terminal, GroupsDigits) {
  EXPECT_EQ(WithCommas(999), "999");
  EXPECT_EQ(WithCommas(-100000), "-100,000");
  EXPECT_EQ(WithCommas(1234567), "1,234,567");
}

}  // namespace
}  // namespace tickgate::cli
