// The key that a payload should be published under.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "market/topic.h"

namespace tickgate::market {

// Reads payloads as the Encoder does, but needs no padding after them. Errors are one line:
// INVALID_ARGUMENT if the payload is not a JSON object or the member is no use as a key, and
// NOT_FOUND if the member is absent or has no value. One thread uses it.
class KeyFinder {
 public:
  KeyFinder();
  ~KeyFinder();

  // The text of a string or integer member, at the top level or else inside an envelope.
  absl::StatusOr<std::string> FindMember(std::string_view payload, std::string_view name);

  // The text of `member`. For options an OCC symbol gives its root, and the root of `chain` comes
  // before a `symbol`, which may name the underlying.
  absl::StatusOr<std::string> FindKey(Kind kind, std::string_view payload,
                                      std::string_view member = "symbol");

 private:
  struct Scratch;
  std::unique_ptr<Scratch> scratch_;
};

}  // namespace tickgate::market
