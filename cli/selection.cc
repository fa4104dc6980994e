#include "cli/selection.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/civil_time.h"
#include "base/text.h"
#include "cli/condition.h"
#include "cli/moment.h"
#include "google/protobuf/util/time_util.h"

namespace tickgate::cli {
namespace {

absl::Status FillFilter(const Selection& selection, absl::Time now, v1::OptionFilter& filter) {
  const bool one_day = !selection.expiry.empty();
  if (one_day && !(selection.min_expiry.empty() && selection.max_expiry.empty())) {
    return UsageError("--expiry excludes --min-expiry and --max-expiry");
  }
  const auto first = ExpiryDate(one_day ? selection.expiry : selection.min_expiry, now);
  const auto last = ExpiryDate(one_day ? selection.expiry : selection.max_expiry, now);
  if (!first.ok() || !last.ok()) return first.ok() ? last.status() : first.status();
  filter.set_min_expiry(*first);
  filter.set_max_expiry(*last);
  if (selection.min_strike) filter.set_min_strike(*selection.min_strike);
  if (selection.max_strike) filter.set_max_strike(*selection.max_strike);
  filter.mutable_contracts()->Assign(selection.contracts.begin(), selection.contracts.end());

  const std::string side = absl::AsciiStrToLower(selection.put_or_call);
  if (side == "put" || side == "p") {
    filter.set_put_or_call(v1::PUT_OR_CALL_PUT);
  } else if (side == "call" || side == "c") {
    filter.set_put_or_call(v1::PUT_OR_CALL_CALL);
  } else if (!side.empty()) {
    return UsageError(absl::StrCat("--put-or-call: expected put or call, not \"", side, "\""));
  }
  return absl::OkStatus();
}

absl::Status FillView(const Selection& selection, absl::Time now, v1::SubscribeRequest& request) {
  for (const std::string& text : selection.where) {
    absl::StatusOr<v1::Condition> condition = ParseCondition(text, now, selection.zone);
    if (!condition.ok()) {
      return UsageError(At(absl::StrCat("--where '", text, "'"), condition.status()).message());
    }
    *request.add_where() = *std::move(condition);
  }
  if (selection.raw && !selection.select.empty()) return UsageError("--select excludes --raw");
  request.mutable_select()->Assign(selection.select.begin(), selection.select.end());
  if (selection.share) *request.mutable_share() = *selection.share;
  return absl::OkStatus();
}

// Appends those that are new.
absl::Status ParseNames(std::string_view text, std::vector<std::string>& names) {
  const std::vector<std::string> given = SplitList(text);
  if (given.empty() || !IsUtf8(text)) {
    return absl::InvalidArgumentError("expected names of fields, such as price,size");
  }
  for (const std::string& name : given) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return absl::OkStatus();
}

absl::Status ParseShare(std::string_view text, v1::Share& share) {
  const size_t slash = text.find('/');
  int index = 0;
  int count = 0;
  if (slash == std::string_view::npos || !Parse(text.substr(0, slash), index).ok() ||
      !Parse(text.substr(slash + 1), count).ok() || index >= count) {
    return absl::InvalidArgumentError(
        absl::StrCat("expected INDEX/COUNT, where four shares are 0/4 to 3/4, not \"", text, "\""));
  }
  share.set_index(index);
  share.set_count(count);
  return absl::OkStatus();
}

}  // namespace

void AddSelectionFlags(CLI::App& command, Selection* selection) {
  AddArgument(command, "TOPIC", &selection->topics, "Such as equity.tbbo; or several, with commas")
      ->required();
  AddArgument(command, "SYMBOL", &selection->symbols,
              "Exact and case-sensitive; roots for options");
  AddFlag(command, "--prefix", "TEXT", &selection->prefixes,
          "Symbols that start so; may be repeated");
  AddFlag(command, "--all", "", &selection->all, "Every symbol");
  AddFlag(
      command, "--share", "INDEX/COUNT",
      [selection](std::string_view text) { return ParseShare(text, selection->share.emplace()); },
      "One share of the symbols: 0/2 and 1/2 divide them");
  // Not a list, so that its variable is one condition, whose commas are its own.
  AddFlag(
      command, "--where", "CONDITION",
      [selection](std::string_view text) { return Parse(text, selection->where); },
      "Such as 'size>=10000', 'abs(delta)<=0.3' or 'side in buy,sell'; may be repeated");
  AddFlag(
      command, "--select", "A,B",
      [selection](std::string_view text) { return ParseNames(text, selection->select); },
      "Only these fields");
  AddFlag(command, "--raw", "", &selection->raw, "The producer's bytes in place of typed fields");
  AddFlag(command, "--depth", "N", &selection->depth,
          "A snapshot of the newest N records of each row, oldest first");
  const auto zone = [selection](std::string_view name) { return ParseZone(name, selection->zone); };
  AddFlag(command, "--tz", "ZONE", zone, "The zone of times typed and shown; unset, this host's");

  const auto filter = [&command](const char* name, const char* placeholder, auto* target,
                                 const char* help) {
    AddFlag(command, name, placeholder, target, help)->group("Option contracts");
  };
  filter("--expiry", "DATE", &selection->expiry, "YYYY-MM-DD, or 0dte for today in New York");
  filter("--min-expiry", "DATE", &selection->min_expiry, "The first expiry");
  filter("--max-expiry", "DATE", &selection->max_expiry, "The last expiry");
  filter("--min-strike", "PRICE", &selection->min_strike, "The lowest strike");
  filter("--max-strike", "PRICE", &selection->max_strike, "The highest strike");
  filter("--put-or-call", "put|call", &selection->put_or_call, "One side only");
  filter("--contract", "OCC", &selection->contracts, "One contract; may be repeated");
}

absl::StatusOr<v1::SubscribeRequest> RequestFor(const Selection& selection, absl::Time now) {
  v1::SubscribeRequest request;
  for (const std::string& topic : SplitList(selection.topics)) request.add_topics(topic);
  if (request.topics().empty()) return UsageError("TOPIC is empty");
  if (selection.symbols.empty() && selection.prefixes.empty() && !selection.all) {
    return UsageError("name a SYMBOL after the topic, or pass --prefix or --all");
  }
  if (selection.depth.value_or(1) < 1) return UsageError("--depth must be 1 or more");
  request.set_depth(selection.depth.value_or(0));
  request.mutable_symbols()->Assign(selection.symbols.begin(), selection.symbols.end());
  request.mutable_symbol_prefixes()->Assign(selection.prefixes.begin(), selection.prefixes.end());
  request.set_all_symbols(selection.all);
  request.set_format(selection.raw ? v1::FORMAT_RAW : v1::FORMAT_TYPED);
  if (absl::Status status = FillFilter(selection, now, *request.mutable_options()); !status.ok()) {
    return status;
  }
  if (request.options().ByteSizeLong() == 0) request.clear_options();
  if (absl::Status status = FillView(selection, now, request); !status.ok()) return status;
  return request;
}

absl::Status SetMoment(std::string_view flag, std::string_view text, absl::Time now,
                       absl::TimeZone zone, google::protobuf::Timestamp& field) {
  const absl::StatusOr<absl::Time> time = ParseMoment(text, now, zone);
  if (!time.ok()) return UsageError(At(flag, time.status()).message());
  field = google::protobuf::util::TimeUtil::NanosecondsToTimestamp(absl::ToUnixNanos(*time));
  return absl::OkStatus();
}

absl::Status ParseZone(std::string_view name, absl::TimeZone& zone) {
  if (absl::LoadTimeZone(name, &zone)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("expected a zone such as America/New_York, not \"", name, "\""));
}

}  // namespace tickgate::cli
