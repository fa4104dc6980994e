#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

// Who is calling, and what they may have. By default that is all there is to read.
struct Principal {
  std::string name;
  std::vector<std::string> topics = {"*"};  // Patterns of full names.
  // A symbol is allowed if it is one of `symbols` or starts with one of `symbol_prefixes`.
  std::vector<std::string> symbols;
  std::vector<std::string> symbol_prefixes = {""};
  int64_t max_streams = 0;                  // Zero for no quota of its own.
  bool is_operator = true;                  // Sees other clients in the status.
  bool is_member = true;                    // May call the relay service.
  std::vector<std::string> publish_topics;  // Patterns. This right is never given by default.
  std::string subject;                      // Of a JWT. Many subjects may share a name.
  absl::Time expires = absl::InfiniteFuture();

  bool operator==(const Principal&) const = default;
  bool AllowsTopic(std::string_view topic) const;
  bool AllowsSymbol(std::string_view symbol) const;
  // Unauthenticated once it has expired.
  absl::Status CheckExpiry(absl::Time now) const;
};

// A refusal that says whose credentials they were, for the audit log. No client is sent that.
absl::Status Naming(const Principal& principal, absl::Status refusal);
// Has only the name and the subject, which are empty unless Naming gave them.
Principal NamedIn(const absl::Status& refusal);

// Rewrites the request's symbols, prefixes and all_symbols to select only what is allowed, so that
// nothing later has to check. PermissionDenied if it names a symbol that is not allowed, or if
// nothing is left. Topics are left alone.
absl::Status NarrowSymbols(const Principal& principal, v1::SubscribeRequest& request);

// Removes from the status what the principal may not see.
void Redact(const Principal& principal, v1::GetStatusResponse& status);

}  // namespace tickgate::gateway
