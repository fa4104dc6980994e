#include <cstdlib>
#include <fstream>
#include <string>

#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "base/values.h"
#include "gateway/config/config_file.h"
#include "gateway/config/environment.h"
#include "gateway/config/kafka_settings.h"
#include "gateway/config/logging.h"
#include "gateway/config/settings.h"
#include "gmock/gmock.h"

namespace tickgate::gateway {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;

std::string Saved(std::string_view text, const std::string& name = "gateway.yaml") {
  std::string path = testing::TempDir() + name;
  std::ofstream(path, std::ios::binary) << text;
  return path;
}

Options Loaded(std::string_view text) {
  Options options;
  EXPECT_EQ(ApplyConfigFile(Saved(text), options), absl::OkStatus());
  return options;
}

std::string ErrorOf(std::string_view text) {
  Options options;
  return std::string(ApplyConfigFile(Saved(text), options).message());
}

template <typename T>
std::optional<T> Parsed(std::string_view text) {
  T value{};
  return Parse(text, value).ok() ? std::optional(value) : std::nullopt;
}

std::optional<int64_t> Bytes(std::string_view text) {
  int64_t value = 0;
  return ParseBytes(text, value).ok() ? std::optional(value) : std::nullopt;
}

TEST(Values, Numbers) {
  EXPECT_EQ(Parsed<int64_t>("2,000,000"), 2'000'000);
  EXPECT_EQ(Parsed<int64_t>("10_000"), 10'000);
  EXPECT_EQ(Parsed<double>("6,875.5"), 6875.5);
  for (const char* bad : {"", "1,5", "-1", "1.5", "ten", "3000000000"}) {
    EXPECT_EQ(Parsed<int>(bad), std::nullopt) << bad;
  }
  for (const char* bad : {"nan", "inf", "0,001", "1,5"}) {
    EXPECT_EQ(Parsed<double>(bad), std::nullopt) << bad;
  }
}

TEST(Values, Durations) {
  EXPECT_EQ(Parsed<absl::Duration>("1m30s"), absl::Seconds(90));
  EXPECT_EQ(Parsed<absl::Duration>("7d"), absl::Hours(168));
  EXPECT_EQ(Parsed<absl::Duration>("1d 12h"), absl::Hours(36));
  for (const char* bad : {"", "30", "-1s", "inf", "d", "1d-1h", "5 minutes"}) {
    EXPECT_EQ(Parsed<absl::Duration>(bad), std::nullopt) << bad;
  }
}

TEST(Values, Sizes) {
  EXPECT_EQ(Bytes("64KiB"), 65536);
  EXPECT_EQ(Bytes("1.5 GiB"), int64_t{3} << 29);
  EXPECT_EQ(Bytes("8MB"), 8'000'000);
  for (const char* bad : {"", "8M", "1.5", "-1", "KiB", "99999999999GiB"}) {
    EXPECT_EQ(Bytes(bad), std::nullopt) << bad;
  }
}

TEST(Values, Addresses) {
  for (const char* local : {"127.0.0.1:0", "127.9.9.9:1", "localhost:80", "[::1]:80"}) {
    EXPECT_TRUE(ParseAddress(local)->IsLoopback()) << local;
  }
  for (const char* beyond : {"0.0.0.0:0", "[::]:0", "127.0.0.1.example.com:1", "128.0.0.1:1"}) {
    EXPECT_FALSE(ParseAddress(beyond)->IsLoopback()) << beyond;
  }
  for (const char* bad : {"50051", ":50051", "host", "host:70000", "::1:80", "http://host:80"}) {
    EXPECT_FALSE(ParseAddress(bad).ok()) << bad;
  }
}

TEST(Values, OnlyOurOwnVariablesAreRead) {
  const Environment all = {{"TICKGATE_SHARDS", "2"},
                           {"TICKGATE_GROUP", ""},
                           {"TICKGATE_DEV_CACHE", "x"},
                           {"TICKGATE_KAFKA_SERVICE_HOST", "192.0.2.1"},
                           {"TICKGATE_PORT", "tcp://192.0.2.1:50051"},
                           {"TICKGATE_PORT_50051_TCP_PROTO", "tcp"}};
  for (const auto& [name, value] : all) setenv(name.c_str(), value.c_str(), 1);
  EXPECT_THAT(ProcessEnvironment(), ElementsAre(Pair("TICKGATE_SHARDS", "2")));
  for (const auto& [name, value] : all) unsetenv(name.c_str());
}

TEST(Text, StaysText) {
  EXPECT_EQ(Printable("a\x1b[2J\n\xff\xc2\x9b\xc3\xa9"), "a\\x1b[2J\\x0a\\xff\\u009b\xc3\xa9");
  EXPECT_EQ(Printable("\xc0\x9b\xed\xa0\x80"), R"(\xc0\x9b\xed\xa0\x80)");
  EXPECT_EQ(JsonString("\"\\\n\xff"), R"("\"\\\u000a\ufffd")");
}

TEST(Logging, AnEntryIsOneLine) {
  const absl::Time time = absl::FromUnixMillis(1'500);
  EXPECT_EQ(FormatLogLine(false, time, absl::LogSeverity::kWarning, "a\nb"),
            "1970-01-01T00:00:01.500Z WARNING a\\x0ab\n");
  EXPECT_EQ(FormatLogLine(true, time, absl::LogSeverity::kError, "a\n\""),
            R"({"time":"1970-01-01T00:00:01.500Z","level":"error","message":"a\u000a\""})"
            "\n");
}

TEST(Settings, EachReadsBackItsDefaultAndChangesOnlyItself) {
  const std::map<std::string, std::string> other_values = {
      {"", "true"},           {"N", "7"},
      {"SIZE", "3KiB"},       {"DURATION", "7s"},
      {"text|json", "json"},  {"debug|info|warning|error", "error"},
      {"HOST:PORT", "host:7"}};
  for (const Setting& setting : Settings()) {
    Options options;
    if (const std::string text = setting.format(options); !text.empty()) {
      EXPECT_EQ(setting.parse(text, options), absl::OkStatus()) << setting.name;
    }
    const auto other = other_values.find(setting.placeholder);
    const std::string value = other == other_values.end() ? "other" : other->second;
    ASSERT_EQ(setting.parse(value, options), absl::OkStatus()) << setting.name;
    for (const Setting& seen : Settings()) {
      EXPECT_EQ(seen.format(options), &seen == &setting ? value : seen.format(Options()))
          << setting.name << " and " << seen.name;
    }
  }
}

constexpr std::string_view kFile = R"(# Café 📈
brokers: [one:9092, two:9092]
topics:
  - market_data.equity.*

max-outbox-bytes: 64KiB
kafka:
  fetch.wait.max.ms: 20
topic_settings:
  signals.desk.marks:
    spellings: {last: close}
    kind: bar
    time_zone: America/New_York
    price_scale: 10000
    look_back: 2d
checkpoint_interval: 1s)";

void ExpectTheFile(const Options& options) {
  EXPECT_EQ(options.kafka.brokers, "one:9092,two:9092");
  EXPECT_THAT(options.topics, ElementsAre("market_data.equity.*"));
  EXPECT_EQ(options.limits.outbox_bytes, 65536);
  EXPECT_EQ(options.checkpoint_interval, absl::Seconds(1));
  EXPECT_THAT(options.kafka.settings, ElementsAre(Pair("fetch.wait.max.ms", "20")));
  const market::TopicSettings& marks = options.topic_settings.at("signals.desk.marks");
  EXPECT_EQ(marks.kind, market::Kind::kBar);
  EXPECT_THAT(marks.spellings, ElementsAre(Pair("last", "close")));
  EXPECT_EQ(marks.time_zone.value_or(absl::UTCTimeZone()).name(), "America/New_York");
  EXPECT_EQ(marks.price_scale, 10000);
  EXPECT_EQ(marks.look_back, absl::Hours(48));
}

TEST(ConfigFile, IsReadHoweverItWasSaved) {
  ExpectTheFile(Loaded(kFile));
  ExpectTheFile(Loaded("\xEF\xBB\xBF" + absl::StrReplaceAll(kFile, {{"\n", "\r\n"}})));
  ExpectTheFile(Loaded(absl::StrReplaceAll(kFile, {{"\n", "\r"}})));
  ExpectTheFile(Loaded("---\n" + std::string(kFile) + "\n\n---\n"));
  EXPECT_EQ(Loaded("# nothing\n").listen, Options().listen);

  const std::u16string wide = u"\uFEFFgroup: é€📈\r\n";
  EXPECT_EQ(Loaded({reinterpret_cast<const char*>(wide.data()), wide.size() * 2}).group, "é€📈");
  EXPECT_EQ(Loaded({"\xFE\xFF\0g\0r\0o\0u\0p\0:\0 \x20\xAC", 18}).group, "€");
}

TEST(ConfigFile, ErrorsGiveTheLineAndTheKey) {
  const std::map<std::string, std::string> errors = {
      {"shards: 1\nlistn: x\n", R"(.yaml:2: unknown setting "listn"; did you mean listen?)"},
      {"\r\n\r\nshards: many\r\n", R"(.yaml:3: shards: expected a whole number)"},
      {"max_streams: 0\n", ":1: max_streams: expected 1 to"},
      {"shards: 1\nshards: 2\n", ":2: shards: given twice"},
      {"max_rows: 1\nmax-rows: 2\n", ":2: max-rows: given twice"},
      {"tokens:\n", ":1: tokens: has no value"},
      {"shards: [1\n", "not YAML"},
      {"shards=1\n", ":1: expected lines of \"name: value\""},
      {"shards: 1\n---\nlanes: 1\n", ":3: a second YAML document"},
      {"a: &a [*a]\n", "nested too deeply"},
      {"kafka:\n  no.such.thing: 1\n", ":2: no.such.thing: "},
      {"topic_settings:\n  equity.tbbo: {}\n", "full name, market_data.equity.tbbo"},
      {"topic_settings:\n  signals.*: {}\n", "not a pattern"},
      {"topic_settings:\n  signals.a:\n    time_zone: Mars\n", ":3: time_zone: this host has no"},
      {"topic_settings:\n  signals.a:\n    kind: bar\n    spellings:\n      x: nope\n", ":5: x: "},
  };
  for (const auto& [text, error] : errors) EXPECT_THAT(ErrorOf(text), HasSubstr(error)) << text;
}

TEST(KafkaSettings, FlagBeatsVariableBeatsFile) {
  kafka::ClientConfig config{.brokers = "b:1", .settings = {{"client.rack", "yaml"}}};
  const KafkaSources sources{
      .file = Saved("# a\r\nclient.rack = file\r\nsasl.username=file\r\n", "kafka.properties"),
      .flags = {"client.id=a=b"}};
  const Environment environment = {
      {"TICKGATE_KAFKA_SASL_USERNAME", "variable"},
      {"TICKGATE_KAFKA_CLIENT_ID", "variable"},
      {"TICKGATE_KAFKA_CONFIG", sources.file},
      {"TICKGATE_KAFKA_SASL_PASSWORD_FILE", Saved(" pass word\r\n", "password")}};
  ASSERT_EQ(AddKafkaSettings(sources, environment, config), absl::OkStatus());
  EXPECT_THAT(config.settings,
              UnorderedElementsAre(Pair("client.rack", "file"), Pair("sasl.username", "variable"),
                                   Pair("client.id", "a=b"), Pair("sasl.password", " pass word")));
}

TEST(KafkaSettings, NoErrorQuotesASecret) {
  for (const char* flag :
       {"sasl.password:hunter2", "sasl.password hunter2=", "sasl.pasword=hunter2"}) {
    kafka::ClientConfig config{.brokers = "b:1"};
    const absl::Status status = AddKafkaSettings({.flags = {flag}}, {}, config);
    EXPECT_FALSE(status.ok()) << flag;
    EXPECT_THAT(status.message(), Not(HasSubstr("hunter2")));
  }
  for (const char* text :
       {"kafka:\n  sasl.password=hunter2\n", "kafka:\n  sasl.password: *hunter2\n",
        "kafka: {sasl.password=hunter2}\n", "kafka: {sasl.password:hunter2}\n",
        "kafka:\n  sasl.password: [hunter2]\n", "sasl.password: hunter2\n"}) {
    EXPECT_THAT(ErrorOf(text), HasSubstr("gateway.yaml:"));
    EXPECT_THAT(ErrorOf(text), Not(HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace tickgate::gateway
