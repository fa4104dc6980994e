// The little of protobuf's wire format that it takes to join encoded parts into a response.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tickgate::dispatch::wire {

inline size_t VarintSize(uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

inline char* WriteVarint(uint64_t value, char* out) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

inline void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

constexpr uint32_t VarintTag(int field) { return static_cast<uint32_t>(field) << 3; }
constexpr uint32_t BytesTag(int field) { return VarintTag(field) | 2; }

inline void AppendVarintField(int field, uint64_t value, std::string& out) {
  AppendVarint(VarintTag(field), out);
  AppendVarint(value, out);
}

inline void AppendBytesField(int field, std::string_view bytes, std::string& out) {
  AppendVarint(BytesTag(field), out);
  AppendVarint(bytes.size(), out);
  out.append(bytes);
}

inline std::optional<uint64_t> ConsumeVarint(std::string_view& in) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !in.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(in.front());
    in.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

// If `in` starts with a whole element of the field, removes it and returns its contents.
inline std::optional<std::string_view> ConsumeBytesField(int field, std::string_view& in) {
  std::string_view rest = in;
  if (ConsumeVarint(rest) != BytesTag(field)) return std::nullopt;
  const std::optional<uint64_t> size = ConsumeVarint(rest);
  if (!size || *size > rest.size()) return std::nullopt;
  in = rest.substr(*size);
  return rest.substr(0, *size);
}

// Field numbers, for files that should not pay for the generated header. stream.cc checks them.
inline constexpr int kUpdatesField = 1;
inline constexpr int kSkippedField = 16;

}  // namespace tickgate::dispatch::wire
