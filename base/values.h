// The values of settings, spelled alike in flags, variables and files.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tickgate {

// An error quotes the text and says what was expected; the caller says where it stood.
absl::Status Parse(std::string_view text, std::string& value);
absl::Status Parse(std::string_view text, bool& value);
// Not negative. Digits may be grouped as 10_000 or 10,000.
absl::Status Parse(std::string_view text, int& value);
absl::Status Parse(std::string_view text, int64_t& value);
// Finite.
absl::Status Parse(std::string_view text, double& value);
// Not negative, and with a unit: 250ms, 1m30s, 7d.
absl::Status Parse(std::string_view text, absl::Duration& value);
// 65536, 64KiB, 1.5GiB, 8MB.
absl::Status ParseBytes(std::string_view text, int64_t& value);

template <typename T>
absl::Status Parse(std::string_view text, std::optional<T>& value) {
  return Parse(text, value.emplace());
}

// Appends one value.
template <typename T>
absl::Status Parse(std::string_view text, std::vector<T>& values) {
  return Parse(text, values.emplace_back());
}

template <typename T>
inline constexpr bool kIsVector = false;
template <typename T>
inline constexpr bool kIsVector<std::vector<T>> = true;

// As Parse reads it.
std::string Format(const std::string& value);
std::string Format(int value);
std::string Format(int64_t value);
std::string Format(double value);
std::string Format(absl::Duration value);
std::string FormatBytes(int64_t value);

// "a, b" as {"a", "b"}.
std::vector<std::string> SplitList(std::string_view text);

struct Address {
  // Any name but "localhost" counts as beyond loopback, whatever it resolves to today.
  bool IsLoopback() const;

  std::string host;  // Without the brackets of an IPv6 address.
  int port = 0;
};
absl::StatusOr<Address> ParseAddress(std::string_view text);

// The status with "WHERE: " before its message.
absl::Status At(std::string_view where, const absl::Status& status);

}  // namespace tickgate
