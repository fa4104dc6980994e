// Checks JSON Web Tokens against an issuer's public keys. No I/O, and no error quotes a token.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tickgate::gateway {

// Names and values, as text. A list gives a pair for each item, and so does "scope" for each word.
// The members of an object are named with dots, as in "realm_access.roles".
using Claims = std::set<std::pair<std::string, std::string>>;

// "True" and "TRUE" become "true", and likewise false.
void AddClaim(std::string_view name, std::string_view value, Claims& claims);

struct Jwt {
  std::string subject;
  absl::Time expires;
  Claims claims;
};

bool LooksLikeJwt(std::string_view token);

// The jwks_uri of an OpenID discovery document, which must be this issuer's.
absl::StatusOr<std::string> KeysUrlOf(const std::string& document, const std::string& issuer);

// Immutable.
class KeySet {
 public:
  // Skips the keys that are not asymmetric or not for signatures.
  static absl::StatusOr<KeySet> Parse(const std::string& jwks);
  bool empty() const { return keys_.empty(); }

  // Checks all but the expiry. NotFound if the token names no key of this set, DataLoss if the key
  // that it names has not signed it, and otherwise Unauthenticated.
  absl::StatusOr<Jwt> Verify(const std::string& token, const std::string& issuer,
                             const std::string& audience, absl::Time now) const;

  struct Key {
    std::string id;
    std::string algorithm;
    std::function<bool(const std::string& data, const std::string& signature)> has_signed;
  };

 private:
  std::vector<Key> keys_;
};

}  // namespace tickgate::gateway
