// Reads responses in place. Building their messages would cost a client more than the gateway
// spends on sending them, on cores that the two share.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "bench/tools/control.h"
#include "bench/tools/feed.h"

namespace tickgate::bench {

// Steps through the fields of a serialized protobuf message. Dies on one that is malformed.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) {}

  [[gnu::always_inline]] bool Next() {
    if (rest_.empty()) return false;
    const uint64_t tag = Varint();
    number_ = static_cast<int>(tag >> 3);
    switch (tag & 7) {
      case 0:
        integer_ = static_cast<int64_t>(Varint());
        break;
      case 1:
        Take(8);
        break;
      case 2:
        Take(Varint());
        break;
      default:
        Die("a response has a wire type that the contract lacks");
    }
    return true;
  }

  // Moves to the next field with this number.
  bool Find(int number) {
    while (Next()) {
      if (number_ == number) return true;
    }
    return false;
  }

  int number() const { return number_; }
  int64_t integer() const { return integer_; }
  std::string_view bytes() const { return bytes_; }

 private:
  [[gnu::always_inline]] uint64_t Varint() {
    // The clients share their cores with what they measure, so the usual cases are unrolled.
    if (rest_.size() >= 9) [[likely]] {
      uint64_t value = 0;
#pragma GCC unroll 9
      for (size_t i = 0; i < 9; ++i) {
        const auto byte = static_cast<uint8_t>(rest_[i]);
        value |= uint64_t{byte & 0x7fU} << (7 * i);
        if (byte >= 0x80) continue;
        rest_.remove_prefix(i + 1);
        return value;
      }
    }
    uint64_t value = 0;
    for (size_t i = 0; i < rest_.size() && i < 10; ++i) {
      const auto byte = static_cast<uint8_t>(rest_[i]);
      value |= uint64_t{byte & 0x7fU} << (7 * i);
      if (byte < 0x80) {
        rest_.remove_prefix(i + 1);
        return value;
      }
    }
    Die("a response has a malformed integer");
  }

  void Take(uint64_t size) {
    if (size > rest_.size()) Die("a response is cut short");
    bytes_ = {rest_.data(), size};
    rest_.remove_prefix(size);
  }

  std::string_view rest_;
  int number_ = 0;
  int64_t integer_ = 0;
  std::string_view bytes_;
};

struct ScannedUpdate {
  int32_t partition = 0;
  Stamp stamp;
};

// Nothing unless the serialized Update is in the format asked for and holds a stamp.
std::optional<ScannedUpdate> ScanUpdate(std::string_view update, bool raw);

}  // namespace tickgate::bench
