#include "gateway/checkpoints/format.h"

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "market/intake.h"
#include "market/occ.h"
#include "state/bytes.h"
#include "state/store.h"

namespace tickgate::gateway::checkpoint {
namespace {

using state::AppendInt;
using state::AppendText;

constexpr uint8_t kVersion = 1;
// Of a row whose value has a header in it, which a reader of version 1 would serve as payload.
constexpr uint8_t kVersionWithHeader = 2;

// The last step of SplitMix64: one to one, and every bit of the input reaches every bit.
uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace

RowName RowName::Of(const dispatch::Row& row) {
  if (row.contract() != nullptr) return {.by = By::kContract, .text = row.contract()->symbol()};
  return {.by = By::kKey, .text = row.record().key};
}

uint64_t StableHash(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return hash;
}

std::string Prefix(const kafka::TopicPartition& partition) {
  std::string prefix;
  AppendInt(prefix, StableHash(absl::StrCat(partition.topic, "/", partition.partition)));
  return prefix;
}

std::string EncodeHeader(const Header& header) {
  std::string out;
  AppendInt(out, kVersion);
  AppendText(out, header.partition.topic);
  AppendInt(out, header.partition.partition);
  AppendText(out, header.topic_id);
  AppendInt(out, header.position.next_offset);
  AppendInt(out, header.position.epoch);
  AppendInt(out, header.complete_since_ns);
  AppendInt<uint8_t>(out, header.evicted ? 1 : 0);
  AppendInt(out, header.digest.rows);
  AppendInt(out, header.digest.sum);
  return out;
}

std::optional<Header> DecodeHeader(std::string_view value) {
  state::FieldReader in(value);
  if (in.Int<uint8_t>() != kVersion) return std::nullopt;
  Header header{.partition = {.topic = std::string(in.Text()), .partition = in.Int<int32_t>()},
                .topic_id = std::string(in.Text()),
                .position = {.next_offset = in.Int<int64_t>(), .epoch = in.Int<int32_t>()},
                .complete_since_ns = in.Int<int64_t>(),
                .evicted = in.Int<uint8_t>() != 0,
                .digest = {.rows = in.Int<uint64_t>(), .sum = in.Int<uint64_t>()}};
  if (!in.ok() || !in.rest().empty()) return std::nullopt;
  return header;
}

void EncodeRowKey(std::string_view prefix, RowName name, std::string& out) {
  out.assign(prefix);
  out.push_back(static_cast<char>(name.by));
  out.append(name.text);
}

void EncodeRow(const dispatch::Row& row, std::string& out) {
  const kafka::Record record = row.record();
  out.clear();
  AppendInt(out, market::Intake::HasHeader(record.value) ? kVersionWithHeader : kVersion);
  AppendInt(out, record.offset);
  AppendInt(out, record.epoch);
  AppendInt(out, record.time_ns);
  AppendInt<uint8_t>(out, record.tombstone ? 1 : 0);
  AppendText(out, record.key);
  out.append(record.value);
}

dispatch::RowRef DecodeRow(std::string_view key, std::string_view value) {
  state::FieldReader in(value);
  const auto version = in.Int<uint8_t>();
  if (key.size() <= state::kPrefixBytes) return nullptr;
  kafka::Record record;
  record.offset = in.Int<int64_t>();
  record.epoch = in.Int<int32_t>();
  record.time_ns = in.Int<int64_t>();
  record.tombstone = in.Int<uint8_t>() != 0;
  record.key = in.Text();
  record.value = in.rest();
  if (!in.ok() ||
      version != (market::Intake::HasHeader(record.value) ? kVersionWithHeader : kVersion)) {
    return nullptr;
  }

  const auto by = static_cast<RowName::By>(key[state::kPrefixBytes]);
  const std::string_view name = key.substr(state::kPrefixBytes + 1);
  if (by == RowName::By::kKey && name == record.key) {
    return dispatch::Row::Make(record, nullptr);
  }
  if (by != RowName::By::kContract) return nullptr;
  const std::optional<market::Contract> contract = market::ParseOcc(name);
  return contract ? dispatch::Row::Make(record, &*contract) : nullptr;
}

uint64_t Fingerprint(uint64_t key_hash, int64_t offset, std::string_view value) {
  return Mix(Mix(Mix(key_hash) + static_cast<uint64_t>(offset)) +
             static_cast<uint32_t>(absl::ComputeCrc32c(value)));
}

}  // namespace tickgate::gateway::checkpoint
