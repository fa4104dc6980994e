// Random records, written in random forms, give the update that they were drawn as.
// Another seed: --gtest_random_seed=N.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "market/spellings.h"
#include "tests/market/decoding.h"

namespace tickgate::market {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

std::string Quote(std::string_view text) { return absl::StrCat("\"", text, "\""); }

// Draws one record, as the update to expect and as a payload.
class RandomRecord {
 public:
  RandomRecord(Kind kind, std::mt19937_64& random) : kind_(kind), random_(random) {
    const FieldDescriptor* body = v1::Update::descriptor()->FindFieldByName(KindName(kind));
    body_ = v1::Update::GetReflection()->MutableMessage(&expected_, body);
    for (const TypedField& field : TypedFields()) {
      if (field.NumberIn(kind) == kNoSlot) continue;
      std::vector<std::string> names = {std::string(field.name)};
      for (const std::string_view other : field.others) {
        if (!other.empty()) names.emplace_back(other);
      }
      const std::string value = DrawValue(field);
      if (!value.empty()) Add(AnyCase(Pick(names)), value);
    }
    if (OneIn(2)) Add(AnyCase("symbol"), Quote(Escaped("K")));
    if (databento_) AddInteger("rtype", 1);
    AddInteger("sequence", static_cast<int64_t>(random_()) >> Below(64));
  }

  const v1::Update& expected() const { return expected_; }

  std::string Payload() {
    if (!header_.empty()) top_.push_back(R"("hd":)" + Object(header_));
    if (!level_.empty())
      top_.push_back(absl::StrCat(R"("levels":[)", Space(), Object(level_), "]"));
    return absl::StrCat(OneIn(8) ? "\xEF\xBB\xBF" : "", Space(), Object(top_), Space());
  }

 private:
  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  bool OneIn(int count) { return Below(count) == 0; }
  std::string Pick(const std::vector<std::string>& forms) {
    return forms[Below(std::ssize(forms))];
  }
  std::string Space() { return spaced_ ? Pick({"", " ", "\r\n", "\t "}) : ""; }
  std::string MaybeQuoted(const std::string& number) { return OneIn(3) ? Quote(number) : number; }

  std::string AnyCase(std::string word) {
    if (OneIn(2)) return word;
    for (char& c : word) c = OneIn(2) ? absl::ascii_toupper(c) : absl::ascii_tolower(c);
    return word;
  }

  std::string Escaped(std::string_view text) {
    std::string out;
    for (const char c : text) {
      out += escaped_ && OneIn(6) ? absl::StrFormat("\\u%04X", c) : std::string(1, c);
    }
    return out;
  }

  std::string Object(std::vector<std::string>& members) {
    std::ranges::shuffle(members, random_);
    return absl::StrCat("{", absl::StrJoin(members, ","), "}");
  }

  void Add(const std::string& name, const std::string& value) {
    const bool has_levels = kind_ == Kind::kTbbo || kind_ == Kind::kOption;
    auto& members = !databento_ || OneIn(2) ? top_ : (has_levels && OneIn(2) ? level_ : header_);
    members.push_back(
        absl::StrCat(Space(), Quote(Escaped(name)), Space(), ":", Space(), value, Space()));
  }

  void AddInteger(const std::string& name, int64_t value) {
    (*expected_.mutable_fields())[name].set_int_value(value);
    Add(name, absl::StrCat(value));
  }

  // Sets the field in the expected body, and returns JSON for it, or nothing to leave it out.
  std::string DrawValue(const TypedField& typed) {
    const FieldDescriptor* field = body_->GetDescriptor()->FindFieldByName(typed.name);
    if (typed.unit == Unit::kChain) return DrawContract();
    if (kind_ == Kind::kOption && field->number() >= kExpirySlot &&
        field->number() <= kPutOrCallSlot) {
      return OneIn(2) ? "" : RestateContract(typed.unit);
    }
    if (OneIn(5)) return NoValue(typed.unit);
    const auto* reflection = body_->GetReflection();
    if (typed.unit == Unit::kTime) return DrawTime(field);
    if (typed.unit == Unit::kText) {
      reflection->SetString(body_, field, "O");
      return Quote(Escaped("O"));
    }
    if (typed.unit == Unit::kSide) {
      const std::vector<std::vector<std::string>> words = {{"B", "BUY", "BUY_IMBALANCE"},
                                                           {"A", "S", "SELL", "SELL_IMBALANCE"},
                                                           {"N", "NO_AGGRESSOR", "NO_IMBALANCE"}};
      const auto side = static_cast<int>(Below(3));
      reflection->SetEnumValue(body_, field, side + 1);
      return Quote(Escaped(AnyCase(Pick(words[side]))));
    }
    const int64_t ten_thousandths = (Below(2'000'000'000) >> Below(28)) * (OneIn(8) ? -1 : 1);
    reflection->SetDouble(body_, field, static_cast<double>(ten_thousandths) / 1e4);
    return Number(ten_thousandths, typed.unit);
  }

  std::string NoValue(Unit unit) {
    std::vector<std::string> forms = {"", "null", R"("")", "NaN", "Infinity", "-Infinity"};
    if (unit == Unit::kPrice) forms.emplace_back(R"("9223372036854775807")");
    if (unit == Unit::kQuantity) forms.emplace_back("4294967295");
    if (unit == Unit::kTime) forms.insert(forms.end(), {R"("0")", R"("18446744073709551615")"});
    return Pick(forms);
  }

  std::string Number(int64_t ten_thousandths, Unit unit) {
    const bool fixed_point = databento_ && unit == Unit::kPrice;
    if (fixed_point && OneIn(2)) return Quote(absl::StrCat(ten_thousandths * 100'000));
    const double value = static_cast<double>(ten_thousandths) / 1e4;
    if (ten_thousandths % 10'000 == 0 && OneIn(2)) {
      const std::string whole = absl::StrCat(ten_thousandths / 10'000);
      return fixed_point ? whole : MaybeQuoted(whole);
    }
    return MaybeQuoted(
        Pick({absl::StrFormat("%.4f", value), absl::StrFormat("%.9f", value),
              absl::StrFormat("%.16E", value), absl::StrCat(ten_thousandths, "e-4")}));
  }

  std::string DrawTime(const FieldDescriptor* field) {
    constexpr std::array<int64_t, 4> kUnits = {1, 1'000, 1'000'000, 1'000'000'000};
    int64_t nanos = 1'000'000'000'000'000'000 + Below(1'000'000'000'000'000'000);
    nanos -= nanos % kUnits[Below(4)];
    body_->GetReflection()->SetInt64(body_, field, nanos);
    if (OneIn(2)) {
      const auto power = static_cast<int>(Below(4));
      std::string epoch = absl::StrCat(nanos / kUnits[power]);
      if (const int64_t rest = nanos % kUnits[power]; rest != 0 || OneIn(4)) {
        absl::StrAppendFormat(&epoch, ".%0*d", 3 * power, rest);
      }
      return MaybeQuoted(epoch);
    }
    const absl::Time time = absl::FromUnixNanos(nanos);
    const std::string format = Pick({"%Y-%m-%dT%H:%M:%E*S", "%Y-%m-%d %H:%M:%E9S"});
    if (OneIn(3)) return Quote(absl::FormatTime(format + "Z", time, absl::UTCTimeZone()));
    const absl::TimeZone new_york = NewYork();
    if (OneIn(2) && absl::ToCivilHour(time, new_york).hour() != 1) {  // That hour may repeat.
      return Quote(absl::FormatTime(format, time, new_york));
    }
    const absl::TimeZone zone = absl::FixedTimeZone(static_cast<int>(Below(49) - 24) * 1800);
    return Quote(absl::FormatTime(format + Pick({"%Ez", "%z"}), time, zone));
  }

  std::string DrawContract() {
    const std::string root = Pick({"A", "SPXW", "AAPL1", "GOOGL2"});
    const absl::CivilDay day = absl::CivilDay(2020) + Below(5000);
    const bool call = OneIn(2);
    strike_milli_ = Below(20'000) * 500;
    const std::string tail = absl::StrFormat("%02d%02d%02d%c%08d", day.year() % 100, day.month(),
                                             day.day(), call ? 'C' : 'P', strike_milli_);
    v1::Option& option = *expected_.mutable_option();
    option.set_chain(absl::StrFormat("%-6s%s", root, tail));
    option.set_expiry(absl::FormatCivilTime(day));
    option.set_strike(static_cast<double>(strike_milli_) / 1000);
    option.set_put_or_call(call ? v1::PUT_OR_CALL_CALL : v1::PUT_OR_CALL_PUT);
    return Quote(Escaped(Pick({option.chain(), root + tail, root + " " + tail})));
  }

  std::string RestateContract(Unit unit) {
    if (unit == Unit::kExpiry) return Quote(expected_.option().expiry());
    if (unit == Unit::kPrice) return Number(strike_milli_ * 10, unit);
    const bool call = expected_.option().put_or_call() == v1::PUT_OR_CALL_CALL;
    return Quote(AnyCase(call ? Pick({"C", "CALL"}) : Pick({"P", "PUT"})));
  }

  const Kind kind_;
  std::mt19937_64& random_;
  const bool databento_ = OneIn(3);
  const bool spaced_ = OneIn(2);
  const bool escaped_ = OneIn(3);
  v1::Update expected_;
  Message* body_ = nullptr;
  int64_t strike_milli_ = 0;
  std::vector<std::string> top_;
  std::vector<std::string> header_;
  std::vector<std::string> level_;
};

TEST(Property, EveryFormGivesTheSameUpdate) {
  const int seed = GTEST_FLAG_GET(random_seed);
  std::mt19937_64 random(seed);
  for (const Kind kind : {Kind::kTbbo, Kind::kBar, Kind::kImbalance, Kind::kOption}) {
    const Schema schema("topic", {.kind = kind, .time_zone = NewYork()});
    for (int i = 0; i < 2500; ++i) {
      RandomRecord record(kind, random);
      const std::string payload = record.Payload();
      const Outcome outcome = Encode(schema, {"K", payload});
      ASSERT_EQ(outcome.update.decode_error(), "") << "seed " << seed << ": " << payload;
      ASSERT_EQ(outcome.Content(), Text(record.expected())) << "seed " << seed << ": " << payload;
    }
  }
}

}  // namespace
}  // namespace tickgate::market
