#include "market/decoding/json_reader.h"

#include <simdjson.h>

#include <algorithm>
#include <vector>

#include "absl/base/attributes.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "market/decoding/digits.h"
#include "market/decoding/plain_writer.h"
#include "market/input.h"

namespace tickgate::market {
namespace {

namespace json = simdjson::ondemand;

static_assert(kPayloadPadding >= simdjson::SIMDJSON_PADDING);

// Buffers that a larger payload has grown are given back at the next small one.
constexpr size_t kUsualBytes = size_t{64} << 10;

// A token runs up to the next one.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline std::string_view Trim(std::string_view token) {
  const auto is_space = [](unsigned char c) {
    return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t');
  };
  while (is_space(token.back())) token.remove_suffix(1);
  return token;
}

ABSL_ATTRIBUTE_ALWAYS_INLINE inline std::string_view Unquote(std::string_view token) {
  return {token.data() + 1, Trim(token).size() - 2};
}

// Left unconsumed, a string before a colon would be skipped as if it were a name.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool ConsumeString(json::value& value) {
  return !value.get_raw_json_string().error();
}

bool IsJsonNumber(std::string_view text) {
  const auto take_digits = [&text] {
    const size_t count = std::min(text.find_first_not_of("0123456789"), text.size());
    text.remove_prefix(count);
    return count > 0;
  };
  absl::ConsumePrefix(&text, "-");
  if (!absl::ConsumePrefix(&text, "0") && !take_digits()) return false;
  if (absl::ConsumePrefix(&text, ".") && !take_digits()) return false;
  if (absl::ConsumePrefix(&text, "e") || absl::ConsumePrefix(&text, "E")) {
    if (!absl::ConsumePrefix(&text, "-")) absl::ConsumePrefix(&text, "+");
    if (!take_digits()) return false;
  }
  return text.empty();
}

// Whether a token that starts so can be anything but a string, an object or an array.
bool StartsAtom(char c) { return c == '-' || absl::ascii_isalnum(c); }
bool IsBool(std::string_view atom) { return atom == "true" || atom == "false"; }
bool IsNoValue(std::string_view atom) {
  return atom == "null" || atom == "NaN" || atom == "Infinity" || atom == "-Infinity";
}

}  // namespace

// On Demand checks only what is visited, so this visits everything. Each step returns false on an
// error, which is kNotObject unless the step has set another.
class JsonReader::Parser {
 public:
  Parser() : members_(64) {}

  bool oversized() const { return parser_.capacity() > kUsualBytes; }

  ABSL_ATTRIBUTE_ALWAYS_INLINE Members Read(std::string_view payload, const Spellings& spellings,
                                            int max_depth, PlainWriter* plain) {
    error_ = Members::Error::kNotObject;
    if (payload.empty()) return {.error = error_};
    spellings_ = &spellings;
    max_depth_ = max_depth;
    has_escapes_ = payload.find('\\') != std::string_view::npos;

    json::document document;
    const simdjson::error_code error =
        parser_.iterate(payload.data(), payload.size(), payload.size() + kPayloadPadding)
            .get(document);
    if (error == simdjson::UTF8_ERROR) return {.error = Members::Error::kNotUtf8};
    if (error) return {.error = error_};
    if (plain == nullptr || has_escapes_ || !ReadFlat(document, *plain)) {
      if (!document.is_alive()) return {.error = error_};
      document.rewind();
      count_ = named_ = 0;
      nested_.clear();
      nested_limit_ = 2 * payload.size();
      json::object object;
      if (document.get_object().get(object) || !ReadObject<true>(object, 1)) {
        return {.error = error_};
      }
    }
    if (!document.at_end()) return {.error = error_};
    return {.list = {members_.data(), count_}, .named = named_};
  }

 private:
  bool Fail(Members::Error error) {
    error_ = error;
    return false;
  }

  // The usual payload: no escapes, no containers, and no slot named twice. Any other gives false,
  // as an error does, and leaves `plain` as it was. This is apart from ReadObject because a loop
  // that can descend keeps simdjson's iterators in memory, which costs a third of the decoding.
  ABSL_ATTRIBUTE_ALWAYS_INLINE bool ReadFlat(json::document& document, PlainWriter& plain) {
    json::object object;
    if (document.get_object().get(object)) return false;
    count_ = 0;
    PlainWriter writer = plain;
    const Spellings& spellings = *spellings_;
    uint32_t named = 0;
    for (auto result : object) {
      if (result.error()) return false;
      json::field& field = result.value_unsafe();
      const std::string_view name = Unquote(field.key_raw_json_token());
      const Meaning& meaning = spellings.Find(name);
      const uint32_t bit = uint32_t{1} << meaning.slot;
      if ((named & bit) > (uint32_t{1} << kNoSlot)) return false;
      named |= bit;
      json::value& value = field.value();
      const std::string_view token = value.raw_json_token();
      if (!writer.Take(meaning, token)) {
        if (!ReadScalar<false>(value, Start(name, meaning))) return false;
      } else if (token.front() == '"' && !ConsumeString(value)) {
        return false;
      }
    }
    plain = writer;
    named_ = named;
    return true;
  }

  // Adds the members of an object that lies `depth` deep.
  template <bool kTopLevel>
  bool ReadObject(json::object object, int depth) {
    if (depth > max_depth_) return Fail(Members::Error::kTooDeep);
    for (auto result : object) {
      if (result.error()) return false;
      json::field& field = result.value_unsafe();
      std::string_view name;
      if (!ReadName(field, name)) return false;
      const Meaning meaning = spellings_->Find(name);
      named_ |= uint32_t{1} << meaning.slot;
      if (!ReadMember<kTopLevel>(field.value(), name, meaning, depth)) return false;
    }
    return true;
  }

  bool ReadName(json::field& field, std::string_view& name) {
    if (has_escapes_) return Unescaped(field.unescaped_key(), name);
    name = Unquote(field.key_raw_json_token());
    return true;
  }

  template <bool kMayEscape = true>
  ABSL_ATTRIBUTE_ALWAYS_INLINE bool ReadString(json::value& value, std::string_view& text) {
    if (kMayEscape && has_escapes_) return Unescaped(value.get_string(), text);
    text = Unquote(value.raw_json_token());
    return ConsumeString(value);
  }

  // Half a surrogate pair is among the escapes that fail.
  bool Unescaped(simdjson::simdjson_result<std::string_view> result, std::string_view& text) {
    return !std::move(result).get(text) || Fail(Members::Error::kNotUtf8);
  }

  // The next member, which counts once count_ is raised.
  ABSL_ATTRIBUTE_ALWAYS_INLINE Member& Start(std::string_view name, Meaning meaning) {
    if (members_.begin() + count_ == members_.end()) [[unlikely]]
      members_.resize(2 * members_.size());
    Member& member = members_[count_];
    member.name = name;
    member.meaning = meaning;
    member.taken = false;
    return member;
  }

  template <bool kTopLevel>
  ABSL_ATTRIBUTE_ALWAYS_INLINE bool ReadMember(json::value& value, std::string_view name,
                                               Meaning meaning, int depth) {
    Member& member = Start(name, meaning);
    const std::string_view token = value.raw_json_token();
    if (token.front() == '{') {
      json::object object;
      if (value.get_object().get(object)) return false;
      if (kTopLevel && meaning.slot == kHeaderSlot) return ReadObject<false>(object, depth + 1);
      const size_t begin = BeginNested();
      return CopyObject(object, depth + 1) && EndNested(begin, member);
    }
    if (token.front() == '[') {
      json::array array;
      if (value.get_array().get(array)) return false;
      if (kTopLevel && meaning.slot == kLevelsSlot && *token.end() == '{') return ReadLevels(array);
      const size_t begin = BeginNested();
      return CopyArray(array, depth + 1) && EndNested(begin, member);
    }
    return ReadScalar<true>(value, member);
  }

  template <bool kMayEscape>
  ABSL_ATTRIBUTE_ALWAYS_INLINE bool ReadScalar(json::value& value, Member& member) {
    const std::string_view token = value.raw_json_token();
    if (token.front() >= '-' && token.front() <= '9') return ReadNumber(value, token, member);
    if (token.front() != '"') return ReadRareAtom(token, member);
    member.type = Member::Type::kString;
    if (!ReadString<kMayEscape>(value, member.text)) return false;
    if (!member.text.empty()) ++count_;
    return true;
  }

  ABSL_ATTRIBUTE_ALWAYS_INLINE bool ReadNumber(json::value& value, std::string_view token,
                                               Member& member) {
    const std::string_view text = Trim(token);
    member.text = text;
    if (const ShortNumber small = ReadShortNumber(text); small.digits >= 0) {
      member.type = small.decimals == 0 ? Member::Type::kInteger : Member::Type::kReal;
      member.integer = small.digits;
      member.real = small.real();
    } else if (const int64_t nanos = ReadNineteenDigits(text); nanos >= 0) {
      member.type = Member::Type::kInteger;
      member.integer = nanos;
      member.real = static_cast<double>(nanos);
    } else {
      json::number number;
      if (value.get_number().get(number) || number.is_uint64()) return ReadRareAtom(token, member);
      member.type = number.is_double() ? Member::Type::kReal : Member::Type::kInteger;
      member.integer = number.is_double() ? 0 : number.get_int64();
      member.real = number.as_double();
    }
    ++count_;
    return true;
  }

  ABSL_ATTRIBUTE_NOINLINE bool ReadRareAtom(std::string_view token, Member& member) {
    if (!StartsAtom(token.front())) return false;
    member.text = Trim(token);
    if (IsNoValue(member.text)) return true;
    member.type = IsBool(member.text) ? Member::Type::kBool : Member::Type::kHugeNumber;
    ++count_;
    return member.type == Member::Type::kBool || IsJsonNumber(member.text);
  }

  // The first level is the top of the book. Any others stay together, as "levels[1:]".
  ABSL_ATTRIBUTE_NOINLINE bool ReadLevels(json::array levels) {
    size_t count = 0;
    size_t begin = 0;
    for (auto level : levels) {
      if (level.error()) return false;
      if (count++ == 0) {
        json::object object;
        if (level.get_object().get(object) || !ReadObject<false>(object, 3)) return false;
        begin = BeginNested();
      } else {
        nested_ += count == 2 ? '[' : ',';
        if (!Copy(level.value_unsafe(), 3)) return false;
      }
    }
    if (count == 1) return true;
    nested_ += ']';
    return EndNested(begin, Start("levels[1:]", {}));
  }

  size_t BeginNested() {
    nested_.reserve(nested_limit_);
    return nested_.size();
  }

  bool EndNested(size_t begin, Member& member) {
    member.type = Member::Type::kNested;
    member.text = std::string_view(nested_).substr(begin);
    ++count_;
    return true;
  }

  // Appends a value to nested_ as compact, strict JSON. If it is a container it lies `depth` deep.
  bool Copy(json::value value, int depth) {
    const std::string_view token = value.raw_json_token();
    if (json::object object; token.front() == '{') {
      return !value.get_object().get(object) && CopyObject(object, depth);
    }
    if (json::array array; token.front() == '[') {
      return !value.get_array().get(array) && CopyArray(array, depth);
    }
    if (token.front() == '"') {
      std::string_view text;
      if (!ReadString(value, text)) return false;
      AppendJsonString(text, nested_);
      return true;
    }
    if (!StartsAtom(token.front())) return false;
    const std::string_view atom = IsNoValue(Trim(token)) ? "null" : Trim(token);
    nested_ += atom;
    return atom == "null" || IsBool(atom) || IsJsonNumber(atom);
  }

  ABSL_ATTRIBUTE_NOINLINE bool CopyObject(json::object object, int depth) {
    if (depth > max_depth_) return Fail(Members::Error::kTooDeep);
    nested_ += '{';
    for (auto result : object) {
      std::string_view name;
      if (result.error() || !ReadName(result.value_unsafe(), name)) return false;
      if (nested_.back() != '{') nested_ += ',';
      AppendJsonString(name, nested_);
      nested_ += ':';
      if (!Copy(result.value_unsafe().value(), depth + 1)) return false;
    }
    nested_ += '}';
    return true;
  }

  ABSL_ATTRIBUTE_NOINLINE bool CopyArray(json::array array, int depth) {
    if (depth > max_depth_) return Fail(Members::Error::kTooDeep);
    nested_ += '[';
    for (auto element : array) {
      if (nested_.back() != '[') nested_ += ',';
      if (element.error() || !Copy(element.value_unsafe(), depth + 1)) return false;
    }
    nested_ += ']';
    return true;
  }

  json::parser parser_;
  std::vector<Member> members_;
  uint32_t count_ = 0;
  uint32_t named_ = 0;
  // Members view it, so it must not move. Only NaN grows when copied, and by a third.
  std::string nested_;
  size_t nested_limit_ = 0;
  const Spellings* spellings_ = nullptr;
  int max_depth_ = 0;
  bool has_escapes_ = false;  // If not, strings are used where they lie.
  Members::Error error_ = Members::Error::kNone;
};

JsonReader::JsonReader() : parser_(std::make_unique<Parser>()) {}
JsonReader::~JsonReader() = default;

Members JsonReader::Read(std::string_view payload, const Spellings& spellings, int max_depth,
                         PlainWriter* plain) {
  if (parser_->oversized() && payload.size() <= kUsualBytes) parser_ = std::make_unique<Parser>();
  return parser_->Read(payload, spellings, max_depth, plain);
}

void AppendJsonString(std::string_view text, std::string& out) {
  constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  out += '"';
  for (const char c : text) {
    if (static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\') {
      out += c;
    } else if (const size_t at = kSpecial.find(c); at != std::string_view::npos) {
      out += '\\';
      out += kLetters[at];
    } else {
      absl::StrAppendFormat(&out, "\\u%04x", static_cast<int>(c));
    }
  }
  out += '"';
}

}  // namespace tickgate::market
