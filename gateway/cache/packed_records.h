// Records of one partition in offset order, as the cache stores them and members exchange them.
// Each is a few protobuf fields, which say only what has changed since the record before it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/wire.h"
#include "kafka/record.h"

namespace tickgate::gateway {

class RecordPacker {
 public:
  enum Field : uint8_t {
    kOffsetStep = 1,
    kTimeStep,
    kTimeStepBack,
    kEpoch,
    kKey,
    kValue,
    kTombstone
  };

  void Add(const kafka::Record& record) {
    std::array<char, 4 * Wire::kMaxFieldBytes> head{};
    Wire wire(head.data());
    wire.Int(kOffsetStep, record.offset - offset_);
    if (record.time_ns > time_ns_) wire.Int(kTimeStep, record.time_ns - time_ns_);
    if (record.time_ns < time_ns_) wire.Int(kTimeStepBack, time_ns_ - record.time_ns);
    if (record.epoch != epoch_) wire.Int(kEpoch, record.epoch);
    if (record.key != std::string_view(bytes_).substr(key_at_, key_bytes_)) {
      wire.Header(kKey, key_bytes_ = record.key.size());
      key_at_ = bytes_.append(head.data(), wire.at()).size();
      bytes_.append(record.key);
      wire = Wire(head.data());
    }
    wire.Header(record.tombstone ? kTombstone : kValue, record.value.size());
    bytes_.append(head.data(), wire.at()).append(record.value);
    offset_ = record.offset;
    time_ns_ = record.time_ns;
    epoch_ = record.epoch;
  }

  std::string& bytes() { return bytes_; }
  const std::string& bytes() const { return bytes_; }
  int64_t last_offset() const { return offset_; }

 private:
  std::string bytes_;
  int64_t offset_ = 0;
  int64_t time_ns_ = 0;
  size_t key_at_ = 0;
  size_t key_bytes_ = 0;
  int32_t epoch_ = kafka::kNoEpoch;
};

// Calls `visit` with views of `packed` for as long as it returns true. Returns false if the bytes
// are malformed.
template <typename Visit>
bool Unpack(std::string_view packed, Visit visit) {
  kafka::Record record;
  const auto add = [](int64_t& value, uint64_t step) {
    value = static_cast<int64_t>(static_cast<uint64_t>(value) + step);
  };
  WireReader reader(packed);
  for (WireField field; reader.Next(field);) {
    switch (field.number) {
      case RecordPacker::kOffsetStep:
        add(record.offset, field.bits);
        break;
      case RecordPacker::kTimeStep:
        add(record.time_ns, field.bits);
        break;
      case RecordPacker::kTimeStepBack:
        add(record.time_ns, -field.bits);
        break;
      case RecordPacker::kEpoch:
        record.epoch = static_cast<int32_t>(field.bits);
        break;
      case RecordPacker::kKey:
        record.key = field.bytes;
        break;
      case RecordPacker::kValue:
      case RecordPacker::kTombstone:
        record.tombstone = field.number == RecordPacker::kTombstone;
        record.value = field.bytes;
        if (!visit(record)) return true;
        break;
      default:
        return false;
    }
  }
  return reader.rest().empty();
}

}  // namespace tickgate::gateway
