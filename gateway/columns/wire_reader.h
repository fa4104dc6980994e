// Walks the fields of a serialized protobuf message without building it.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tickgate::gateway {

static_assert(std::endian::native == std::endian::little, "as are protobuf and Column.data");

struct WireField {
  uint64_t number = 0;
  // The value of a numeric field; the bits of a double.
  uint64_t bits = 0;
  // The value of a length-delimited field. Points into the message.
  std::string_view bytes;
};

class WireReader {
 public:
  explicit WireReader(std::string_view message) : rest_(message) {}

  // False at the end of the message, or at a malformed field, which stays in rest().
  bool Next(WireField& field) {
    const std::string_view before = rest_;
    if (Read(field)) return true;
    rest_ = before;
    return false;
  }

  std::string_view rest() const { return rest_; }

 private:
  enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

  bool Read(WireField& field) {
    uint64_t tag = 0;
    if (!ReadVarint(tag)) return false;
    field = {.number = tag >> 3};
    switch (tag & 7) {
      case kVarint:
        return ReadVarint(field.bits);
      case kFixed64:
        return ReadFixed(sizeof(uint64_t), field.bits);
      case kFixed32:
        return ReadFixed(sizeof(uint32_t), field.bits);
      case kDelimited:
        return ReadDelimited(field.bytes);
      default:
        return false;
    }
  }

  bool ReadVarint(uint64_t& value) {
    value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }

  bool ReadFixed(size_t size, uint64_t& value) {
    if (rest_.size() < size) return false;
    std::memcpy(&value, rest_.data(), size);
    rest_.remove_prefix(size);
    return true;
  }

  bool ReadDelimited(std::string_view& bytes) {
    uint64_t size = 0;
    if (!ReadVarint(size) || size > rest_.size()) return false;
    bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return true;
  }

  std::string_view rest_;
};

}  // namespace tickgate::gateway
