#include "market/intake.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "market/decoding/contract.h"
#include "market/decoding/key_member.h"
#include "market/decoding/payload_reader.h"

namespace tickgate::market {
namespace {

// By the name of its first member, which costs a plain record next to nothing.
bool MayBeEnvelope(std::string_view json) {
  constexpr auto kStarts = std::to_array<std::string_view>(
      {"befo", "afte", "sche", "payl", "sour", "op\":", "op\" ", "ts_m", "tran"});
  size_t at = 0;
  while (at < json.size() && json[at] != '"') ++at;
  if (at + 5 > json.size()) return false;
  const std::string_view start(json.data() + at + 1, 4);
  return std::ranges::find(kStarts, start) != kStarts.end() &&
         json.find("\"d\"") != std::string_view::npos;
}

}  // namespace

class Intake::Readers {
 public:
  Readers(const std::string& topic, const TopicSettings& settings, PayloadLimits limits)
      : values_(topic, settings, limits),
        keys_(topic, {.unwrap = true, .schemas = settings.schemas}, limits),
        settings_(settings) {}

  // Nothing while its schema is being fetched; otherwise whether it must be read to know if it is a
  // deletion.
  std::optional<bool> Examine(const Frame& frame) {
    const auto decoder = reader_.DecoderOf(frame, values_, /*waits=*/true);
    if (absl::IsUnavailable(decoder.status())) return std::nullopt;
    if (!decoder.ok()) return false;
    return (*decoder)->schema != nullptr ? (*decoder)->schema->has_op() : MayBeEnvelope(frame.body);
  }

  // One that names no contract must not pass for the tombstone of a whole root.
  bool IsDeletion(const Record& record, bool needs_contract) {
    if (record.value.size() > values_.limits.max_bytes) return false;
    const Members members = reader_.Read(Pad(record.value), values_);
    if (!members.deleted || !needs_contract) return members.deleted;
    return ParseOcc(record.key) || FindContract(settings_, record.key, members.list);
  }

  // False while its schema is being fetched. A key that cannot be read stays as it is.
  bool UnwrapKey(std::string_view& key, std::string_view header) {
    constexpr size_t kMaxWrappedBytes = size_t{64} << 10;
    if (key.size() > kMaxWrappedBytes || header.size() > kMaxHeaderBytes) return true;
    if (!header.empty()) FoldHeader(header, key, folded_);
    std::string_view json = key;
    if (const std::optional<Frame> frame = FindFrame(header.empty() ? key : folded_)) {
      const auto decoder = reader_.DecoderOf(*frame, keys_, /*waits=*/true);
      if (!decoder.ok()) return !absl::IsUnavailable(decoder.status());
      json = reader_.ToJson(*frame, **decoder, keys_);
    } else if (std::string_view fields = key; !key_member_.empty() &&
                                              absl::ConsumePrefix(&fields, "Struct{") &&
                                              absl::ConsumeSuffix(&fields, "}")) {
      // As Connect's StringConverter writes a record.
      for (std::string_view field : absl::StrSplit(fields, ',')) {
        if (absl::ConsumePrefix(&field, key_member_) && absl::ConsumePrefix(&field, "="))
          key = field;
      }
      return true;
    } else if (key_member_.empty() || !(key.starts_with('{') || key.starts_with('"'))) {
      return true;
    }
    if (const Member* symbol = FindSymbol(json)) key = key_ = symbol->text;
    return true;
  }

 private:
  std::string_view Pad(std::string_view text, std::string_view before = "",
                       std::string_view after = "") {
    padded_.assign(before).append(text).append(after).append(kPayloadPadding, ' ');
    return {padded_.data(), padded_.size() - kPayloadPadding};
  }

  const Member* FindSymbol(std::string_view json) {
    const bool is_object = json.starts_with('{');
    std::span<Member> members =
        reader_.Read(is_object ? Pad(json) : Pad(json, R"({"payload":)", "}"), keys_).list;
    // What is left of Connect's envelope around a plain string.
    if (members.size() == 2 && members[0].name == "schema") members = members.subspan(1);
    const bool has_empty = absl::StrContains(json, ":null") || absl::StrContains(json, R"(:"")");
    const bool is_alone = members.size() == 1 &&
                          (members[0].name == "payload" || (key_member_.empty() && !has_empty));
    const auto found =
        FindKeyMember(members, is_alone              ? members[0].name
                               : key_member_.empty() ? "symbol"
                                                     : std::string_view(key_member_));
    return found.value_or(nullptr);
  }

  const Dialect values_;
  const Dialect keys_;
  const TopicSettings& settings_;
  const std::string& key_member_ = settings_.key_member;
  PayloadReader reader_;
  std::string padded_;
  std::string folded_;
  std::string key_;
};

Intake::Intake(std::string topic, TopicSettings settings, PayloadLimits limits)
    : topic_(std::move(topic)), settings_(std::move(settings)), limits_(limits) {}

Intake::~Intake() = default;

Intake::Readers& Intake::readers() {
  if (readers_ == nullptr) readers_ = std::make_unique<Readers>(topic_, settings_, limits_);
  return *readers_;
}

bool Intake::Admit(Record& record, FindHeader find_header) {
  const bool has_registry = settings_.schemas != nullptr;
  if (has_registry || !settings_.key_member.empty()) {
    const std::string_view header = has_registry ? find_header("__key_schema_id") : "";
    if (!record.key.empty() && !readers().UnwrapKey(record.key, header)) return false;
  }
  const bool has_contracts = settings_.kind == Kind::kOption;
  // A record is routed by the start of its key, which a vendor's prefix is in the way of.
  if (has_contracts && !record.key.empty() &&
      (record.key[0] == '.' || record.key[0] == '-' || record.key.starts_with("O:"))) {
    if (const auto contract = ParseOcc(record.key)) record.key = key_ = contract->symbol();
  }
  if (record.tombstone) return true;

  // Without a registry a header serves only to name the schema in an error, which JSON will not
  // get.
  const bool is_object = record.value.starts_with('{');
  std::string_view header = has_registry || !is_object ? find_header("__value_schema_id") : "";
  if (header.size() > kMaxHeaderBytes) header = "";
  bool may_delete = false;
  if (is_object && header.empty()) {
    may_delete = MayBeEnvelope(record.value);
  } else {
    if (!header.empty() || HasFoldedHeader(record.value)) {
      FoldHeader(header, record.value, value_);
      record.value = value_;
    }
    const std::optional<bool> examined =
        readers().Examine(FindFrame(record.value).value_or(Frame{.body = record.value}));
    if (!examined) return false;
    may_delete = *examined;
  }
  record.tombstone =
      may_delete && settings_.unwraps() && readers().IsDeletion(record, has_contracts);
  return true;
}

bool Intake::CanDecode(std::string_view value) {
  if (settings_.schemas == nullptr) return true;
  const std::optional<Frame> frame = FindFrame(value);
  return !frame || readers().Examine(*frame).has_value();
}

uint32_t Intake::Checksum(const TopicSettings& settings) {
  return static_cast<uint32_t>(absl::ComputeCrc32c(
      absl::StrCat(settings.key_member, settings.schemas != nullptr ? "\nregistry" : "",
                   settings.message != nullptr ? "\nmessage" : "",
                   settings.unwrap ? absl::StrCat("\nunwrap ", *settings.unwrap) : "")));
}

bool Intake::HasHeader(std::string_view value) { return HasFoldedHeader(value); }

}  // namespace tickgate::market
