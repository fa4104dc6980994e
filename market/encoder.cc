#include "market/encoder.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "base/wire.h"
#include "market/decoding/body_writer.h"
#include "market/decoding/contract.h"
#include "market/decoding/open_fields.h"
#include "market/decoding/payload_reader.h"
#include "market/decoding/plain_writer.h"
#include "market/decoding/problems.h"
#include "market/spellings.h"

namespace tickgate::market {

struct Schema::Tables {
  Dialect dialect;
  std::string topic_field;  // Update.topic, encoded.
};

struct Encoder::Scratch {
  PayloadReader reader;
  OpenFieldWriter open_fields;
  std::vector<char> buffer;
};

namespace {

constexpr int kUpdatesField = 1;  // Of SubscribeResponse.
// Of Update.
constexpr int kTopicField = 1;
constexpr int kSymbolField = 2;
constexpr int kPartitionField = 3;
constexpr int kOffsetField = 4;
constexpr int kEpochField = 5;
constexpr int kTimeField = 6;
constexpr int kContractField = 7;
constexpr int kDeletedField = 8;
constexpr int kFirstBodyField = 9;  // The bodies follow in the order of the kinds.
constexpr int kRawField = 13;
constexpr int kErrorField = 15;

constexpr size_t kMaxEnvelopeBytes = kMaxKeyBytes + sizeof(Contract) + 10 * Wire::kMaxFieldBytes;
// Scratch space that a larger record has grown is given back after it.
constexpr size_t kUsualBufferBytes = size_t{1} << 20;

constexpr int64_t kFarNs = int64_t{2} * 366 * 86'400 * 1'000'000'000;

struct FaultText {
  std::string_view name;
  std::string_view advice;
};
constexpr std::array<FaultText, kFaultCount> kFaultTexts = {{
    {"no_key", "the record has no key; key it by its symbol"},
    {"key_not_utf8", "the key is not UTF-8; write the symbol as plain text"},
    {"key_too_long",
     "the key is too long; key the record by its symbol, or set the topic's key_member"},
    {"key_mismatch", "the payload's symbol is not the key; key the record by its symbol"},
    {"not_json", "the payload is not a JSON object; write one object per record"},
    {"too_deep", "the payload is nested too deeply; flatten it"},
    {"too_large", "the payload is too large; split it into smaller records"},
    {"bad_member", "a member cannot be read"},
    {"no_contract",
     "the record names no contract that can be read; write its OCC symbol in chain, or give "
     "expiry, "
     "strike and put_or_call"},
    {"wrapped_key",
     "the key is JSON or has a schema's frame, and is served under that text; set the topic's "
     "key_member, and for a frame --schema-registry"},
    {"no_match", "no member matched a field; set the topic's spellings"},
    {"no_schema", "the payload's schema is not to be had"},
    {"bad_encoding", "the payload does not fit its schema"},
    {"event_time_far",
     "the event time lies years from the record's Kafka time; write a whole epoch time, or load "
     "old records with publish --time-from"},
    {"kafka_time_bad",
     "the record's Kafka time is unset or not in milliseconds, so reads by time miss it; mend the "
     "producer, or give the topic message.timestamp.type=LogAppendTime"},
}};

std::string EncodeTopic(std::string_view topic) {
  std::string field(topic.size() + Wire::kMaxFieldBytes, '\0');
  Wire wire(field.data());
  wire.Bytes(kTopicField, topic);
  field.resize(wire.at() - field.data());
  return field;
}

// What an update says of its record in every format, but for the topic.
Wire WriteEnvelope(Wire wire, const Input& input) {
  if (!input.route.symbol.empty()) wire.Bytes(kSymbolField, input.route.symbol);
  if (input.partition != 0) wire.Int(kPartitionField, input.partition);
  if (input.offset != 0) wire.Int(kOffsetField, input.offset);
  if (input.epoch >= 0) wire.Int(kEpochField, input.epoch);
  if (input.time_ns != 0) wire.Time(kTimeField, input.time_ns);
  if (input.contract != nullptr) wire.Bytes(kContractField, input.contract->symbol());
  if (input.tombstone) wire.Int(kDeletedField, 1);
  return wire;
}

void DescribeKey(const Input& input, Problems& problems) {
  const Faults faults = input.route.faults;
  if ((faults & Bit(Fault::kNoKey)) != 0) {
    problems.Add(Fault::kNoKey, FaultAdvice(Fault::kNoKey));
  } else if ((faults & Bit(Fault::kKeyTooLong)) != 0) {
    problems.Add(Fault::kKeyTooLong,
                 absl::StrCat("the key ", Excerpt(input.key), " has ", input.key.size(),
                              " bytes; key the record by a symbol of at most ", kMaxKeyBytes));
  } else if ((faults & Bit(Fault::kKeyNotUtf8)) != 0) {
    problems.Add(Fault::kKeyNotUtf8, absl::StrCat("the key ", Excerpt(input.key),
                                                  " is not UTF-8; write the symbol as plain text"));
  }
}

void DescribePayload(Members::Error error, const PayloadReader& reader, const PayloadLimits& limits,
                     Problems& problems) {
  if (error == Members::Error::kNoSchema) {
    problems.Add(Fault::kNoSchema, reader.problem());
  } else if (error == Members::Error::kBadEncoding) {
    problems.Add(Fault::kBadEncoding, reader.problem());
  } else if (error == Members::Error::kSerializedTwice) {
    problems.Add(Fault::kNotJson,
                 "the payload is not a JSON object but a string that holds one, so it was "
                 "serialized twice; write the object itself, not its JSON");
  } else if (error == Members::Error::kTooDeep) {
    problems.Add(Fault::kTooDeep, absl::StrCat("the payload is nested more than ", limits.max_depth,
                                               " deep; flatten it"));
  } else if (error == Members::Error::kNotUtf8) {
    problems.Add(Fault::kNotJson,
                 "the payload has invalid UTF-8 or a broken escape; write JSON in UTF-8");
  } else {
    problems.Add(Fault::kNotJson, FaultAdvice(Fault::kNotJson));
  }
}

bool LooksBinary(std::string_view payload) {
  return std::ranges::any_of(payload.substr(0, 64), [](uint8_t byte) {
    return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
  });
}

void CheckForAMatch(std::span<const Member> members, Problems& problems) {
  const auto other = std::ranges::find_if(
      members, [](const Member& member) { return member.meaning.slot != kSymbolSlot; });
  if (other == members.end()) return;
  problems.Add(Fault::kNoMatch, absl::StrCat(FaultAdvice(Fault::kNoMatch), " for names such as ",
                                             Excerpt(other->name)));
}

Faults PayloadFaults(const Problems& problems, const Input& input) {
  return problems.faults() & ~input.route.faults;
}

// An update whose body, if it has one, is the payload's own bytes.
Decoded AppendUntyped(const Schema& schema, const Input& input, bool with_payload,
                      const Problems& problems, std::string& out) {
  std::array<char, kMaxEnvelopeBytes> envelope;  // NOLINT(*-member-init): written before read.
  Wire wire = WriteEnvelope(Wire(envelope.data()), input);
  std::string_view payload = with_payload ? input.payload : std::string_view();
  if (HasFoldedHeader(payload)) payload = WithoutHeader(payload);
  if (with_payload) wire.Header(kRawField, payload.size());
  const std::string_view head(envelope.data(), wire.at());
  const std::string& error = problems.text();
  const std::string& topic = schema.tables().topic_field;

  const auto append_header = [&out](int field, size_t size) {
    std::array<char, Wire::kMaxFieldBytes> bytes{};
    Wire header(bytes.data());
    header.Header(field, size);
    out.append(bytes.data(), header.at() - bytes.data());
  };
  const size_t error_bytes = error.empty() ? 0 : 1 + Wire::VarintBytes(error.size()) + error.size();
  append_header(kUpdatesField, topic.size() + head.size() + payload.size() + error_bytes);
  out.append(topic).append(head).append(payload);
  if (!error.empty()) {
    append_header(kErrorField, error.size());
    out.append(error);
  }
  return {.faults = PayloadFaults(problems, input)};
}

// `typed_bytes` is zero if the payload itself is over the limit.
Decoded AppendTooLarge(const Schema& schema, const Input& input, size_t typed_bytes,
                       std::string& out) {
  Problems problems;
  DescribeKey(input, problems);
  problems.Add(Fault::kTooLarge,
               absl::StrCat("the payload is too large: ", input.payload.size(), " bytes",
                            typed_bytes != 0 ? absl::StrCat(", and ", typed_bytes, " typed") : "",
                            ", where the limit is ", schema.limits().max_bytes,
                            "; split it into smaller records"));
  return AppendUntyped(schema, input, false, problems, out);
}

// Finds `chain` without parsing, where it can only be what parsing would find: the payload has no
// escapes, the name occurs once in any letter case, and no object opens before it.
std::optional<Contract> FindPlainChain(std::string_view payload) {
  constexpr std::string_view kName = "\"chain\"";
  constexpr size_t kNone = std::string_view::npos;
  if (!payload.starts_with('{') || payload.find('\\') != kNone) return std::nullopt;
  size_t name = kNone;
  for (const char rare : {'h', 'H'}) {
    for (size_t at = payload.find(rare, 2); at != kNone; at = payload.find(rare, at + 1)) {
      if (payload[at - 2] != '"') continue;
      const std::string_view word = payload.substr(at - 2, kName.size());
      if (word != kName && !absl::EqualsIgnoreCase(word, kName)) continue;
      if (name != kNone) return std::nullopt;
      name = at - 2;
    }
  }
  if (name == kNone || payload.substr(0, name).find('{', 1) != kNone) return std::nullopt;
  std::string_view rest = payload.substr(name + kName.size());
  if (!absl::ConsumePrefix(&rest, ":\"") && !absl::ConsumePrefix(&rest, ": \"")) {
    return std::nullopt;
  }
  return ParseOcc(rest.substr(0, rest.find('"')));
}

}  // namespace

std::string_view FaultName(Fault fault) { return kFaultTexts[static_cast<size_t>(fault)].name; }
std::string_view FaultAdvice(Fault fault) { return kFaultTexts[static_cast<size_t>(fault)].advice; }

Route RouteByKey(Kind kind, std::string_view key) {
  if (key.empty()) return {.faults = Bit(Fault::kNoKey)};
  if (key.size() > kMaxKeyBytes) return {.faults = Bit(Fault::kKeyTooLong)};
  if (!IsUtf8(key)) return {.faults = Bit(Fault::kKeyNotUtf8)};
  if (const auto first = static_cast<uint8_t>(key.front());
      first == '{' || first == '"' || first < '\t' ||
      (key.back() == '}' && key.starts_with("Struct{"))) {
    return {.symbol = key, .faults = Bit(Fault::kWrappedKey)};
  }
  if (kind == Kind::kOption) {
    if (const auto contract = ParseOcc(key); contract && key.starts_with(contract->root())) {
      return {.symbol = key.substr(0, contract->root().size())};
    }
  }
  return {.symbol = key};
}

Schema::Schema(std::string topic, TopicSettings settings, PayloadLimits limits)
    : topic_(std::move(topic)),
      settings_(std::move(settings)),
      limits_(limits),
      tables_(std::make_unique<Tables>(Tables{{topic_, settings_, limits}, EncodeTopic(topic_)})) {}

Schema::~Schema() = default;

Encoder::Encoder() : scratch_(std::make_unique<Scratch>()) {}
Encoder::~Encoder() = default;

std::optional<Contract> Encoder::FindContract(const Schema& schema, std::string_view key,
                                              std::string_view payload) {
  if (schema.settings().kind != Kind::kOption) return std::nullopt;
  if (std::optional<Contract> contract = ParseOcc(key)) return contract;
  const Dialect& dialect = schema.tables().dialect;
  if (dialect.spellings.Find({"chain\0\0", 5}).slot == kChainSlot) {
    if (std::optional<Contract> contract = FindPlainChain(payload)) return contract;
  }
  if (payload.size() > schema.limits().max_bytes) return std::nullopt;
  if (payload.empty()) return std::nullopt;
  return market::FindContract(schema.settings(), key, scratch_->reader.Read(payload, dialect).list);
}

Decoded Encoder::AppendTyped(const Schema& schema, const Input& input, std::string& out) {
  const PayloadLimits& limits = schema.limits();
  if (input.payload.size() > limits.max_bytes) return AppendRaw(schema, input, out);
  const Schema::Tables& tables = schema.tables();
  Problems problems;
  if (input.route.faults != 0) DescribeKey(input, problems);
  if (input.tombstone) return AppendUntyped(schema, input, false, problems, out);

  // The update's own tag and length go in front, once the length is known.
  std::vector<char>& buffer = scratch_->buffer;
  const size_t fixed_room = 3 * Wire::kMaxFieldBytes + tables.topic_field.size() +
                            kMaxEnvelopeBytes + BodyWriter::kMaxBytes + Problems::kMaxBytes;
  if (buffer.size() < fixed_room) buffer.resize(fixed_room);
  char* begin = buffer.data() + Wire::kMaxFieldBytes;
  Wire wire =
      WriteEnvelope(Wire(begin + tables.topic_field.copy(begin, tables.topic_field.size())), input);
  const Kind kind = schema.settings().kind;
  if (kind != Kind::kFields) wire.Begin(kFirstBodyField + static_cast<int>(kind) - 1);
  const ptrdiff_t body_at = wire.at() - begin;

  PlainWriter plain(wire, input.route.symbol);
  const Members members = scratch_->reader.Read(input.payload, tables.dialect, &plain);
  if (members.error != Members::Error::kNone) {
    DescribePayload(members.error, scratch_->reader, limits, problems);
    if ((problems.faults() & Bit(Fault::kNotJson)) != 0 && LooksBinary(input.payload)) {
      problems.Add(Fault::kNotJson,
                   "if it is Protobuf, set the topic's descriptor_file and message");
    }
    return AppendUntyped(schema, input, true, problems, out);
  }
  if (members.deleted) {  // Intake has not made it a tombstone, and its members are outdated.
    problems.Add(kind == Kind::kOption ? Fault::kNoContract : Fault::kNoMatch,
                 "the payload is a Debezium deletion that could not be applied; keep its usual "
                 "order of members, and for options have the contract in its before");
    return AppendUntyped(schema, input, true, problems, out);
  }
  if ((members.named & kTypedSlots) == 0 && kind != Kind::kFields) {
    CheckForAMatch(members.list, problems);
  }

  // No name or text is written twice. The values of a repeated name may be escaped again.
  size_t room = fixed_room;
  for (const Member& member : members.list) {
    room += OpenFieldWriter::kMaxEntryBytes + member.name.size() +
            member.text.size() * (member.type == Member::Type::kString ? 6 : 1);
  }
  const ptrdiff_t written = plain.wire().at() - begin;
  if (buffer.size() < room) buffer.resize(room);
  begin = buffer.data() + Wire::kMaxFieldBytes;

  wire = Wire(begin + written);
  int64_t ts_event = plain.ts_event();
  const auto has_slot = [](const Member& member) { return member.meaning.slot != kNoSlot; };
  if (kind == Kind::kOption || std::ranges::any_of(members.list, has_slot)) {
    BodyWriter body(schema.settings(), tables.dialect.spellings, input, members.list, plain,
                    problems);
    wire = body.Write(wire);
    ts_event = body.ts_event();
  }
  if (kind != Kind::kFields) wire.End(begin + body_at);
  wire = scratch_->open_fields.Write(wire, members.list, problems);
  if (!problems.text().empty()) wire.Bytes(kErrorField, problems.text());

  // A Kafka time in the 1970s is itself a mistake, and proves nothing.
  if (ts_event != 0 && (ts_event < input.time_ns - kFarNs || ts_event - kFarNs > input.time_ns) &&
      input.time_ns > 5 * kFarNs && !IsBadKafkaTime(input.time_ns)) {
    problems.Count(Fault::kFarEventTime);
  }

  const auto size = static_cast<size_t>(wire.at() - begin);
  Decoded decoded{.faults = PayloadFaults(problems, input), .ts_event = ts_event};
  if (size > limits.max_bytes) {
    decoded = AppendTooLarge(schema, input, size, out);
  } else {
    char* const front = begin - 1 - Wire::VarintBytes(size);
    Wire(front).Header(kUpdatesField, size);
    out.append(front, wire.at() - front);
  }
  if (room > kUsualBufferBytes) scratch_ = std::make_unique<Scratch>();
  return decoded;
}

Decoded Encoder::AppendRaw(const Schema& schema, const Input& input, std::string& out) {
  if (input.payload.size() > schema.limits().max_bytes) {
    return AppendTooLarge(schema, input, 0, out);
  }
  Problems problems;
  if (input.route.faults != 0) DescribeKey(input, problems);
  // A deletion that came in an envelope has bytes.
  return AppendUntyped(schema, input, !input.tombstone || !input.payload.empty(), problems, out);
}

}  // namespace tickgate::market
