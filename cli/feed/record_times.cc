#include "cli/feed/record_times.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/values.h"
#include "cli/feed/cluster.h"
#include "cli/feed/payload_splitter.h"
#include "cli/terminal.h"
#include "market/spellings.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::cli {
namespace {

constexpr std::string_view kEventTime = "ts_event";
constexpr int64_t kNanosPerMilli = 1'000'000;

std::vector<std::string> EventTimeSpellings() {
  std::vector<std::string> names = {std::string(kEventTime)};
  const auto fields = market::TypedFields();
  for (const auto other :
       std::ranges::find(fields, kEventTime, &market::TypedField::name)->others) {
    if (!other.empty()) names.emplace_back(other);
  }
  return names;
}

// Those of a topic whose ts_event is `member`.
market::TopicSettings SettingsFor(const std::string& member, std::optional<absl::TimeZone> zone) {
  market::TopicSettings settings{.kind = market::Kind::kBar, .time_zone = zone};
  if (absl::EqualsIgnoreCase(member, kEventTime)) return settings;
  // The usual names must not stand in for a member that is missing.
  for (const std::string& name : EventTimeSpellings()) {
    if (!absl::EqualsIgnoreCase(name, member)) settings.spellings[name] = "ts_recv";
  }
  settings.spellings[member] = kEventTime;
  return settings;
}

}  // namespace

TimeFinder::TimeFinder(const std::string& member, std::optional<absl::TimeZone> zone)
    : member_(member),
      schema_("", SettingsFor(member, zone),
              {.max_bytes = 16 * PayloadSplitter::kMaxPayloadBytes}) {}

absl::StatusOr<int64_t> TimeFinder::Find(std::string_view key, std::string_view payload) {
  padded_.assign(payload).append(market::kPayloadPadding, ' ');
  encoded_.clear();
  const market::Input input{.key = key,
                            .payload = {padded_.data(), payload.size()},
                            .route = market::RouteByKey(schema_.settings().kind, key)};
  const int64_t time_ns = encoder_.AppendTyped(schema_, input, encoded_).ts_event;
  if (time_ns >= kNanosPerMilli) return time_ns;
  if (time_ns == 0) return WhyNone();
  return absl::InvalidArgumentError(
      absl::StrCat("member \"", member_, "\": Kafka has no times before 1970"));
}

absl::Status TimeFinder::WhyNone() const {
  v1::SubscribeResponse response;
  const bool parsed = response.ParseFromString(encoded_) && response.updates_size() == 1;
  const std::string problems = parsed ? response.updates(0).decode_error() : "";
  const std::vector<std::string> names = absl::EqualsIgnoreCase(member_, kEventTime)
                                             ? EventTimeSpellings()
                                             : std::vector<std::string>{member_};
  for (const std::string_view problem : absl::StrSplit(problems, " | ")) {
    for (const std::string& name : names) {
      if (!absl::StartsWithIgnoreCase(problem, "member \"" + absl::CHexEscape(name) + "\""))
        continue;
      return absl::InvalidArgumentError(absl::StrCat(
          problem, absl::StrContains(problem, "time_zone") ? " (here, pass --tz)" : ""));
    }
  }
  return absl::NotFoundError(absl::StrCat("no time: member \"", member_,
                                          "\" has no value (--time-from names another member)"));
}

TimeCheck::TimeCheck(kafka::Admin& admin, std::string topic) : topic_(std::move(topic)) {
  absl::Status status;
  const auto setting = [&](const std::string& name) {
    if (!status.ok()) return std::string();
    const absl::StatusOr<std::string> value = admin.TopicSetting(topic_, name, kRequestTimeout);
    status = value.status();
    return value.value_or("");
  };
  overridden_ = setting("message.timestamp.type") == "LogAppendTime";
  if (!absl::StrContains(setting("cleanup.policy"), "delete") ||
      !absl::SimpleAtoi(setting("retention.ms"), &retention_ms_)) {
    retention_ms_ = -1;
  }
  if (overridden_) {
    Note(absl::StrCat("warning: ", topic_,
                      " has message.timestamp.type=LogAppendTime, so Kafka replaces the times of "
                      "--time-from with its own clock; set it to CreateTime"));
  } else if (!status.ok()) {
    Note(absl::StrCat("warning: retention.ms and message.timestamp.type are not checked: ",
                      status.message()));
  }
}

void TimeCheck::Add(int64_t time_ns, int64_t line) {
  if (overridden_) return;
  const int64_t time_ms = time_ns / kNanosPerMilli;
  if (time_ms < latest_ms_) stepping_back_.Add(line);
  longest_step_ms_ = std::max(longest_step_ms_, latest_ms_ - time_ms);
  latest_ms_ = std::max(latest_ms_, time_ms);
  if (retention_ms_ >= 0 && now_ms_ - time_ms > retention_ms_) expired_.Add(line);
}

void TimeCheck::Warn() const {
  const auto where = [](const Tally& tally) {
    return absl::StrCat(Counted(tally.count, "record"), ", first at line ", tally.first_line);
  };
  if (stepping_back_.count > 0) {
    Note(absl::StrCat("warning: time steps back in ", where(stepping_back_), ", by up to ",
                      Format(absl::Milliseconds(longest_step_ms_)),
                      "; a replay keeps each partition's order, so sort the file by time"));
  }
  if (expired_.count > 0) {
    Note(absl::StrCat("warning: the retention.ms of ", topic_, " (",
                      Format(absl::Milliseconds(retention_ms_)), ") has already passed for ",
                      where(expired_),
                      "; Kafka may delete them within minutes unless it is raised"));
  }
}

}  // namespace tickgate::cli
