// Protobuf's wire format, written without message objects.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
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

static_assert(std::endian::native == std::endian::little);

}  // namespace tickgate
