#include "market/topic.h"

#include <array>
#include <cmath>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "market/spellings.h"

namespace tickgate::market {
namespace {

constexpr auto kKindNames =
    std::to_array<std::string_view>({"tbbo", "bar", "imbalance", "option", "fields"});

constexpr auto kStandardTopics = std::to_array<std::string_view>({
    "market_data.equity.tbbo",
    "market_data.equity.bars_1s",
    "market_data.equity.bars_1m",
    "market_data.equity.bars_1d",
    "market_data.equity.imbalance",
    "market_data.futures.tbbo",
    "market_data.futures.bars_1s",
    "market_data.futures.bars_1m",
    "market_data.futures.bars_1d",
    "market_data.options.snaps_1s",
    "signals.khawk.quant_features",
});

constexpr size_t kMaxSpellings = 256;

// By the last letter of a name such as "bars_5m".
absl::Duration BarLookBack(std::string_view name, absl::Duration otherwise) {
  if (name.ends_with('w')) return absl::Hours(15 * 24);
  // Friday's bar may be stamped at its start, and the market be shut until Wednesday.
  if (name.ends_with('d')) return absl::Hours(7 * 24);
  if (name.ends_with('h')) return absl::Hours(24);
  if (name.ends_with('m') || name.ends_with("min")) return absl::Hours(4);
  return otherwise;
}

// Of a text such as "5m", or else zero.
absl::Duration BarInterval(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  int count = 0;
  if (!absl::SimpleAtoi(text.substr(0, digits), &count)) return {};
  const std::string_view unit = text.substr(digits);
  if (unit == "w") return count * absl::Hours(7 * 24);
  if (unit == "d") return count * absl::Hours(24);
  if (unit == "h") return count * absl::Hours(1);
  if (unit == "m" || unit == "min") return count * absl::Minutes(1);
  return unit == "s" ? absl::Seconds(count) : absl::ZeroDuration();
}

absl::Status ValidateSpelling(Kind kind, std::string_view name, std::string_view field) {
  const std::string prefix = absl::StrCat("spelling \"", absl::Utf8SafeCHexEscape(name), "\": ");
  for (const std::string_view reserved : {"", "symbol", "rtype", "hd", "levels"}) {
    if (absl::EqualsIgnoreCase(name, reserved)) {
      return absl::InvalidArgumentError(absl::StrCat(prefix, "that name is reserved"));
    }
  }
  if (FindSlot(kind, field) != kNoSlot) return absl::OkStatus();
  std::vector<std::string_view> fields;
  for (const TypedField& typed : TypedFields()) {
    if (typed.NumberIn(kind) != kNoSlot) fields.push_back(typed.name);
  }
  return absl::InvalidArgumentError(absl::StrCat(
      prefix, "kind ", KindName(kind), " has no field \"", absl::Utf8SafeCHexEscape(field), "\"; ",
      fields.empty() ? "set the topic's kind" : "it has ", absl::StrJoin(fields, ", ")));
}

}  // namespace

std::string_view KindName(Kind kind) { return kKindNames[static_cast<size_t>(kind) - 1]; }

absl::StatusOr<Kind> ParseKind(std::string_view name) {
  for (size_t i = 0; i < kKindNames.size(); ++i) {
    if (absl::EqualsIgnoreCase(name, kKindNames[i])) return static_cast<Kind>(i + 1);
  }
  return absl::InvalidArgumentError(absl::StrCat("unknown kind \"", absl::Utf8SafeCHexEscape(name),
                                                 "\"; use one of ",
                                                 absl::StrJoin(kKindNames, ", ")));
}

TopicSettings DefaultSettings(std::string_view topic) {
  TopicSettings settings;
  if (topic.starts_with("signals.")) return settings;
  const std::string_view leaf = topic.substr(topic.rfind('.') + 1);
  settings.bulk = absl::StrContains(topic, ".options.");
  if (absl::StrContains(topic, ".options.snaps")) {
    settings.kind = Kind::kOption;
  } else if (leaf == "tbbo") {
    settings.kind = Kind::kTbbo;
  } else if (leaf == "imbalance") {
    settings.kind = Kind::kImbalance;
  } else if (leaf.starts_with("bars_")) {
    settings.kind = Kind::kBar;
    settings.look_back = BarLookBack(leaf, settings.look_back);
    settings.bar_interval = BarInterval(leaf.substr(leaf.find('_') + 1));
  }
  return settings;
}

absl::Status Validate(const TopicSettings& settings) {
  if (!std::isfinite(settings.price_scale) || settings.price_scale <= 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("price_scale must be a positive number, not ", settings.price_scale));
  }
  if (settings.look_back < absl::ZeroDuration()) {
    return absl::InvalidArgumentError("look_back must not be negative");
  }
  if (settings.spellings.size() > kMaxSpellings) {
    return absl::InvalidArgumentError(
        absl::StrCat("a topic may have at most ", kMaxSpellings, " spellings"));
  }
  for (const auto& [name, field] : settings.spellings) {
    if (absl::Status status = ValidateSpelling(settings.kind, name, field); !status.ok()) {
      return status;
    }
  }
  return absl::OkStatus();
}

std::span<const std::string_view> StandardTopics() { return kStandardTopics; }

}  // namespace tickgate::market
