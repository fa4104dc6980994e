// Big-endian fields, for keys that sort by number and for stored values.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tickgate::state {

template <std::integral T>
void AppendInt(std::string& out, T value) {
  std::array<char, sizeof(T)> bytes{};
  for (size_t i = 0; i < sizeof(T); ++i) {
    bytes[i] = static_cast<char>(static_cast<uint64_t>(value) >> (8 * (sizeof(T) - 1 - i)));
  }
  out.append(bytes.data(), bytes.size());
}

// Four bytes of length, then the text.
inline void AppendText(std::string& out, std::string_view text) {
  AppendInt(out, static_cast<uint32_t>(text.size()));
  out.append(text);
}

// Reads what the functions above wrote. Reading past the end is safe and turns ok() false, so one
// check after the last field is enough.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  template <std::integral T>
  T Int() {
    uint64_t value = 0;
    for (const char byte : Take(sizeof(T))) value = (value << 8) | static_cast<uint8_t>(byte);
    return static_cast<T>(value);
  }
  std::string_view Text() { return Take(Int<uint32_t>()); }

  std::string_view rest() const { return rest_; }
  bool ok() const { return ok_; }

 private:
  std::string_view Take(size_t count) {
    ok_ = ok_ && count <= rest_.size();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace tickgate::state
