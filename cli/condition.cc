#include "cli/condition.h"

#include <array>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/civil_time.h"
#include "base/text.h"
#include "base/values.h"
#include "cli/moment.h"

namespace tickgate::cli {
namespace {

using absl::InvalidArgumentError;
using absl::StrCat;

constexpr std::string_view kOneCondition =
    "a condition is one field, one operator and its value; repeat --where for \"and\", use "
    "\"FIELD in A,B\" for \"or\", and quote text";

// An operator comes before those that it starts with.
constexpr auto kOperators = std::to_array<std::pair<std::string_view, v1::Op>>({
    {"==", v1::OP_EQ},
    {"!=", v1::OP_NE},
    {"<=", v1::OP_LE},
    {">=", v1::OP_GE},
    {"=", v1::OP_EQ},
    {"<", v1::OP_LT},
    {">", v1::OP_GT},
});

struct Word {
  std::string_view text;
  bool quoted = false;
};

// Takes pieces from the front of the text, and the spaces after each.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(absl::StripAsciiWhitespace(text)) {}

  bool done() const { return rest_.empty(); }

  bool Take(std::string_view piece) {
    if (!absl::StartsWithIgnoreCase(rest_, piece)) return false;
    Skip(piece.size());
    return true;
  }

  // As Take, but not from the start of a longer word.
  bool TakeKeyword(std::string_view word) {
    return (rest_.size() <= word.size() || !absl::ascii_isalnum(rest_[word.size()])) && Take(word);
  }

  // Takes all the pieces or none.
  bool TakeBoth(std::string_view first, std::string_view second) {
    Scanner ahead = *this;
    if (!ahead.Take(first) || !ahead.Take(second)) return false;
    *this = ahead;
    return true;
  }

  // Text in quotes, or else what comes before any of `stops`.
  absl::StatusOr<Word> TakeWord(std::string_view stops) {
    const bool quoted = rest_.starts_with('"') || rest_.starts_with('\'');
    const size_t end = quoted ? rest_.find(rest_[0], 1) : rest_.find_first_of(stops);
    if (quoted && end == std::string_view::npos)
      return InvalidArgumentError("a quote is not closed");
    const std::string_view text = rest_.substr(0, end);
    Skip(text.size() + (quoted ? 1 : 0));
    return Word{quoted ? text.substr(1) : absl::StripTrailingAsciiWhitespace(text), quoted};
  }

 private:
  void Skip(size_t bytes) { rest_ = absl::StripLeadingAsciiWhitespace(rest_.substr(bytes)); }

  std::string_view rest_;
};

absl::Status TakeField(Scanner& scanner, v1::Condition& condition) {
  condition.set_absolute(scanner.TakeBoth("abs", "("));
  const absl::StatusOr<Word> name = scanner.TakeWord(" \t=!<>()");
  if (!name.ok()) return name.status();
  if (name->text.empty()) return InvalidArgumentError("expected a field first, as in size>=10000");
  if (condition.absolute() && !scanner.Take(")")) {
    return InvalidArgumentError("expected one field in abs(), as in abs(delta)<=0.3");
  }
  condition.set_field(name->text == "kafka_time" && !name->quoted ? "kafka_time_ns" : name->text);
  return absl::OkStatus();
}

std::optional<v1::Op> TakeOperator(Scanner& scanner) {
  if (scanner.Take("=>") || scanner.Take("=<") || scanner.Take("<>")) return std::nullopt;
  for (const auto& [spelling, op] : kOperators) {
    if (scanner.Take(spelling)) return op;
  }
  const bool negated = scanner.TakeKeyword("not");
  if (!scanner.TakeKeyword("in")) return std::nullopt;
  return negated ? v1::OP_NOT_IN : v1::OP_IN;
}

bool LooksLikeExpression(std::string_view text) {
  for (const std::string_view word : absl::StrSplit(text, ' ')) {
    const bool joins = absl::EqualsIgnoreCase(word, "and") || absl::EqualsIgnoreCase(word, "or");
    if (joins && word != text) return true;
  }
  return text.find_first_of("=<>&|()[]") != std::string_view::npos;
}

std::optional<v1::Value> NumberOf(std::string_view text) {
  const int sign = absl::ConsumePrefix(&text, "-") ? -1 : 1;
  v1::Value value;
  if (int64_t whole = 0; Parse(text, whole).ok()) {
    value.set_int_value(sign * whole);
  } else if (double real = 0; Parse(text, real).ok() && real >= 0) {
    value.set_double_value(sign * real);
  } else {
    return std::nullopt;
  }
  return value;
}

// Whether it is a time of this century, in seconds or milliseconds.
bool LooksLikeCoarseTime(int64_t number) {
  const auto is_seconds = [](int64_t n) { return n >= 946'684'800 && n < 4'102'444'800; };
  return is_seconds(number) || is_seconds(number / 1'000);
}

absl::StatusOr<v1::Value> TimeOf(std::string_view text, absl::Time now, absl::TimeZone zone) {
  const absl::StatusOr<absl::Time> time = ParseMoment(text, now, zone);
  if (!time.ok()) return time.status();
  v1::Value value;
  value.set_int_value(absl::ToUnixNanos(*time));
  return value;
}

absl::StatusOr<v1::Value> ValueOf(Word word, const v1::Condition& condition, absl::Time now,
                                  absl::TimeZone zone) {
  const std::string_view field = condition.field();
  v1::Value value;
  value.set_string_value(word.text);
  if (word.quoted) return value;
  if (word.text.empty()) return InvalidArgumentError("a value is missing");
  if (LooksLikeExpression(word.text)) return InvalidArgumentError(kOneCondition);

  const bool is_symbol = field == "symbol";  // 7203 and TRUE are symbols too.
  const bool is_time = field == "ts_event" || field == "ts_recv" || field == "kafka_time_ns";
  const bool orders = condition.op() >= v1::OP_LT && condition.op() <= v1::OP_GE;
  // After ==, 100,200 may be one number or two.
  if (!orders && !is_time && absl::StrContains(word.text, ',')) {
    return InvalidArgumentError(StrCat("for several values write \"", field,
                                       " in A,B\"; write a number with no commas, and quote text"));
  }
  if (is_symbol) return value;
  if (const std::optional<v1::Value> number = NumberOf(word.text)) {
    if (condition.values_size() > 0 && word.text.size() == 3 && word.text[0] == '0' &&
        number->has_int_value()) {
      return InvalidArgumentError("in a list a comma parts two values; write 10000, not 10,000");
    }
    if (!is_time || !LooksLikeCoarseTime(number->int_value())) return *number;
    return InvalidArgumentError(
        StrCat("a time is in nanoseconds, or such as 2025-10-28T10:00:00Z; for a member of "
               "`fields` in another unit, write ",
               word.text, ".0"));
  }
  if (is_time) return TimeOf(word.text, now, zone);
  if (field == "expiry") {
    const absl::StatusOr<std::string> date = ExpiryDate(value.string_value(), now);
    if (!date.ok()) return date.status();
    value.set_string_value(*date);
  }
  // A mistyped number would be text, which no number passes, and the stream would be silent.
  if (absl::CivilDay day; orders && !absl::ParseCivilTime(value.string_value(), &day)) {
    return InvalidArgumentError(
        StrCat("expected a number or a date, not \"", word.text,
               "\"; quote it if it is text. One field cannot be compared with another"));
  }
  const bool is_true = absl::EqualsIgnoreCase(word.text, "true");
  if (is_true || absl::EqualsIgnoreCase(word.text, "false")) value.set_bool_value(is_true);
  return value;
}

}  // namespace

absl::StatusOr<v1::Condition> ParseCondition(std::string_view text, absl::Time now,
                                             absl::TimeZone zone) {
  if (!IsUtf8(text)) return InvalidArgumentError("it is not UTF-8");
  Scanner scanner(text);
  v1::Condition condition;
  if (absl::Status status = TakeField(scanner, condition); !status.ok()) return status;
  const std::optional<v1::Op> op = TakeOperator(scanner);
  if (!op) {
    return InvalidArgumentError(
        StrCat("expected ==, !=, <, <=, >, >=, in or not in after \"", condition.field(),
               "\"; put the condition in quotes, or the shell takes < and > for itself"));
  }
  condition.set_op(*op);

  const bool list = *op == v1::OP_IN || *op == v1::OP_NOT_IN;
  std::string closer;
  if (list) closer = scanner.Take("(") ? ")" : scanner.Take("[") ? "]" : "";
  do {
    const absl::StatusOr<Word> word = scanner.TakeWord(list ? "," + closer : "");
    if (!word.ok()) return word.status();
    absl::StatusOr<v1::Value> value = ValueOf(*word, condition, now, zone);
    if (!value.ok()) return value.status();
    *condition.add_values() = *std::move(value);
  } while (list && scanner.Take(","));
  if (!scanner.Take(closer)) return InvalidArgumentError(StrCat("expected , or ", closer));
  if (!scanner.done()) return InvalidArgumentError(kOneCondition);
  return condition;
}

}  // namespace tickgate::cli
