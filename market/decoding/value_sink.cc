#include "market/decoding/value_sink.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "base/text.h"
#include "market/decoding/json_reader.h"
#include "market/input.h"

namespace tickgate::market {
namespace {

constexpr size_t kUsualBytes = size_t{16} << 10;
constexpr int64_t kMaxScale = 100;
// An earlier time in nanoseconds would be taken for one in another unit.
constexpr int64_t kLeastNanos = 100'000'000'000'000'000;

// The shortest text that gives a number back.
class Digits {
 public:
  template <typename T>
  explicit Digits(T value) {
    end_ = std::to_chars(text_.begin(), text_.end(), value).ptr;
    if (std::is_floating_point_v<T> && view().find_first_of(".e") == std::string_view::npos) {
      *end_++ = '.';
      *end_++ = '0';
    }
  }
  std::string_view view() const { return {text_.data(), end_}; }

 private:
  std::array<char, 32> text_;
  char* end_;
};

}  // namespace

bool ValueSink::Unsigned(uint64_t value) {
  return value <= INT64_MAX ? Int(static_cast<int64_t>(value)) : Number(Digits(value).view());
}

bool ValueSink::Float(float value) {
  return std::isfinite(value) ? Number(Digits(value).view()) : Null();
}

bool ValueSink::CheckedText(std::string_view bytes) {
  const bool is_short_ascii =
      bytes.size() <= 32 && std::ranges::all_of(bytes, [](uint8_t byte) { return byte < 0x80; });
  return is_short_ascii || IsUtf8(bytes) ? Text(bytes) : Fail("a string is not UTF-8");
}

bool ValueSink::Bytes(std::string_view bytes) { return Text(absl::Base64Escape(bytes)); }

bool ValueSink::Decimal(std::string_view unscaled, int64_t scale) {
  const bool negative = !unscaled.empty() && static_cast<int8_t>(unscaled.front()) < 0;
  absl::uint128 bits = negative ? absl::Uint128Max() : 0;
  for (const char byte : unscaled) {
    if ((bits >> 119) != (negative ? 0x1FF : 0)) return Fail("a decimal has over 38 digits");
    bits = bits << 8 | static_cast<uint8_t>(byte);
  }
  if (scale < -kMaxScale || scale > kMaxScale) return Fail("a decimal's scale is over 100");
  if (negative) bits = -bits;
  std::string text =
      absl::Uint128High64(bits) == 0 ? absl::StrCat(absl::Uint128Low64(bits)) : absl::StrCat(bits);
  if (scale > 0) {
    text.insert(0, std::max<int64_t>(scale + 1 - std::ssize(text), 0), '0');
    text.insert(text.size() - scale, 1, '.');
  } else if (bits != 0) {
    text.append(-scale, '0');
  }
  return Number(negative ? "-" + text : text);
}

bool ValueSink::Int(int64_t value, Logical logical, bool local) {
  if (logical == Logical::kNone) return Int(value);
  if (logical == Logical::kDate) {
    if (value < INT32_MIN || value > INT32_MAX) return Int(value);
    return Text(absl::FormatCivilTime(absl::CivilDay(1970) + value));
  }
  const int64_t unit = logical == Logical::kMillis   ? 1'000'000
                       : logical == Logical::kMicros ? 1'000
                                                     : 1;
  int64_t nanos = 0;
  const bool fits = !__builtin_mul_overflow(value, unit, &nanos);
  if (fits && !local && (nanos >= kLeastNanos || nanos == 0)) return Int(nanos);
  return Text(absl::FormatTime(local ? "%E4Y-%m-%dT%H:%M:%E*S" : "%E4Y-%m-%dT%H:%M:%E*SZ",
                               absl::UnixEpoch() + absl::Nanoseconds(value) * unit,
                               absl::UTCTimeZone()));
}

bool ValueSink::Fail(std::string_view problem) {
  if (problem_.empty()) problem_ = problem;
  return false;
}

void JsonSink::Start(int max_depth, size_t max_bytes) {
  if (json_.capacity() > kUsualBytes) std::string().swap(json_);
  json_.clear();
  problem_.clear();
  depth_left_ = max_depth;
  max_bytes_ = max_bytes;
}

std::string_view JsonSink::Finish() {
  const size_t size = json_.size();
  return {json_.append(kPayloadPadding, ' ').data(), size};
}

bool JsonSink::Separate() {
  if (json_.size() > max_bytes_) {
    return Fail(absl::StrCat("as JSON it would have over ", max_bytes_, " bytes"));
  }
  if (!json_.empty() && json_.back() != '{' && json_.back() != '[' && json_.back() != ':') {
    json_ += ',';
  }
  return true;
}

bool JsonSink::Begin(char bracket) { return --depth_left_ >= 0 && Number({&bracket, 1}); }

bool JsonSink::End(char bracket) {
  ++depth_left_;
  json_ += bracket;
  return true;
}

bool JsonSink::Name(std::string_view name) {
  if (!Text(name)) return false;
  json_ += ':';
  return true;
}

bool JsonSink::Int(int64_t value) { return Number(Digits(value).view()); }

bool JsonSink::Double(double value) {
  return std::isfinite(value) ? Number(Digits(value).view()) : Null();
}

bool JsonSink::Number(std::string_view json) {
  if (!Separate()) return false;
  json_ += json;
  return true;
}

bool JsonSink::Text(std::string_view utf8) {
  if (!Separate()) return false;
  AppendJsonString(utf8, json_);
  return true;
}

void FlatSink::Start(const Spellings& spellings, PlainWriter* plain) {
  spellings_ = &spellings;
  plain_ = plain;
  begun_ = false;
  meaning_ = {};
  named_ = 0;
  problem_.clear();
  members_.clear();
  texts_.clear();
  if (texts_.capacity() < kUsualBytes) texts_.reserve(kUsualBytes);
}

bool FlatSink::Begin(char bracket) { return bracket == '{' && !std::exchange(begun_, true); }

bool FlatSink::Name(std::string_view name) {
  std::array<char, 8> padded{};
  if (name.size() >= padded.size()) return Look(name, name);
  return Look(name, {padded.data(), name.copy(padded.data(), name.size())});
}

bool FlatSink::Add(Member::Type type, std::string_view text, int64_t integer, double real) {
  const size_t at = texts_.size();
  if (!begun_ || at + text.size() > kUsualBytes) return false;
  members_.push_back(
      {name_, {texts_.append(text).data() + at, text.size()}, integer, real, meaning_, type});
  return true;
}

// Names are distinct, so the text of a number is needed only where it may fill a slot.
bool FlatSink::Int(int64_t value) {
  const auto real = static_cast<double>(value);
  if (meaning_.slot == kNoSlot) return Add(Member::Type::kInteger, "", value, real);
  return (plain_ != nullptr && plain_->TakeInteger(meaning_, value)) ||
         Add(Member::Type::kInteger, Digits(value).view(), value, real);
}

bool FlatSink::Double(double value) {
  if (!std::isfinite(value)) return Null();
  if (meaning_.slot == kNoSlot) return Add(Member::Type::kReal, "", 0, value);
  return (plain_ != nullptr && plain_->TakeNumber(meaning_, value)) ||
         Add(Member::Type::kReal, Digits(value).view(), 0, value);
}

bool FlatSink::Number(std::string_view json) {
  const char* const end = json.data() + json.size();
  if (json.find_first_of(".e") == std::string_view::npos) {
    int64_t integer = 0;
    const bool fits = std::from_chars(json.data(), end, integer).ec == std::errc();
    return fits ? Int(integer) : Add(Member::Type::kHugeNumber, json);
  }
  double real = 0;
  std::from_chars(json.data(), end, real);
  return (plain_ != nullptr && plain_->TakeNumber(meaning_, real)) ||
         Add(Member::Type::kReal, json, 0, real);
}

bool FlatSink::Text(std::string_view utf8) {
  if (utf8.empty()) return Null();
  return (plain_ != nullptr && plain_->TakeText(meaning_, utf8)) ||
         Add(Member::Type::kString, utf8);
}

}  // namespace tickgate::market
