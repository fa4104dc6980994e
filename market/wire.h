// Protobuf's wire format, written without message objects.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tickgate::market {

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

static_assert(std::endian::native == std::endian::little);

}  // namespace tickgate::market
