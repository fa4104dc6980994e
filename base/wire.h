// Protobuf's wire format, written and read without message objects.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace tickgate {

// Writes at a pointer, with no bounds checks: whoever makes it has reserved the room. Pass it by
// value where speed matters, since a byte stored through it might otherwise alias the pointer.
class Wire {
 public:
  // No field takes more than this, besides the contents of a string or message.
  static constexpr size_t kMaxFieldBytes = 12;

  explicit Wire(char* at) : at_(at) {}

  char* at() const { return at_; }

  void Int(int field, int64_t value) {
    Tag(field, 0);
    Varint(static_cast<uint64_t>(value));
  }

  // As Int, but without a loop for the nine bytes that a time in nanoseconds takes.
  void Time(int field, int64_t nanos) {
    if (nanos < int64_t{1} << 56) return Int(field, nanos);
    Tag(field, 0);
    auto word = static_cast<uint64_t>(nanos);
    word = (word & 0x0FFF'FFFF) | (word << 4 & 0x0FFF'FFFF'0000'0000);
    word = (word & 0x0000'3FFF'0000'3FFF) | (word << 2 & 0x3FFF'0000'3FFF'0000);
    word = (word & 0x007F'007F'007F'007F) | (word << 1 & 0x7F00'7F00'7F00'7F00);
    word |= 0x8080'8080'8080'8080;
    std::memcpy(at_, &word, sizeof(word));
    at_[sizeof(word)] = static_cast<char>(nanos >> 56);
    at_ += sizeof(word) + 1;
  }

  void Double(int field, double value) {
    Tag(field, 1);
    std::memcpy(at_, &value, sizeof(value));
    at_ += sizeof(value);
  }

  void Bytes(int field, std::string_view bytes) {
    Header(field, bytes.size());
    at_ += bytes.copy(at_, bytes.size());
  }

  // The start of a string or message whose size is known.
  void Header(int field, size_t size) {
    Tag(field, 2);
    Varint(size);
  }

  // Starts a message whose size is not known. Pass the result to End.
  char* Begin(int field) {
    Header(field, 0);
    return at_;
  }

  void End(char* begin) {
    const auto size = static_cast<size_t>(at_ - begin);
    if (size >= 0x80) {
      const size_t extra = VarintBytes(size) - 1;
      std::memmove(begin + extra, begin, size);
      at_ += extra;
    }
    Wire(begin - 1).Varint(size);
  }

  static size_t VarintBytes(uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

 private:
  void Tag(int field, int type) { Varint(static_cast<uint64_t>(field) << 3 | type); }

  void Varint(uint64_t value) {
    char* at = at_;
    for (; value >= 0x80; value >>= 7) *at++ = static_cast<char>(value | 0x80);
    *at++ = static_cast<char>(value);
    at_ = at;
  }

  char* at_;
};

inline void AppendIntField(int field, int64_t value, std::string& out) {
  std::array<char, Wire::kMaxFieldBytes> bytes{};
  Wire wire(bytes.data());
  wire.Int(field, value);
  out.append(bytes.data(), wire.at());
}

inline void AppendBytesField(int field, std::string_view value, std::string& out) {
  std::array<char, Wire::kMaxFieldBytes> bytes{};
  Wire wire(bytes.data());
  wire.Header(field, value.size());
  out.append(bytes.data(), wire.at()).append(value);
}

struct WireField {
  uint64_t number = 0;
  // The value of a numeric field; the bits of a double.
  uint64_t bits = 0;
  // The value of a length-delimited field. Points into the message.
  std::string_view bytes;
};

// Walks the fields of a serialized message.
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

// The contents of a message's first field, such as the Update in an element of a repeated field.
inline std::string_view FirstContents(std::string_view message) {
  WireField field;
  return WireReader(message).Next(field) ? field.bytes : std::string_view();
}

// Of a map from strings to messages.
struct MapEntry {
  std::string_view key;
  std::string_view value;
};

inline MapEntry ReadMapEntry(std::string_view bytes) {
  MapEntry entry;
  WireReader reader(bytes);
  for (WireField field; reader.Next(field);) {
    (field.number == 1 ? entry.key : entry.value) = field.bytes;
  }
  return entry;
}

static_assert(std::endian::native == std::endian::little);

}  // namespace tickgate
