#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "gateway/access/principal.h"
#include "gateway/config/options.h"

namespace tickgate::gateway {

// What a caller presented.
struct Credentials {
  std::string authorization;     // The header's value: "Bearer ...".
  std::string certificate_name;  // The common name of a verified client certificate.
  bool admitted = false;         // They have been before, so checking them again never waits.
};

struct Caller {
  Credentials credentials;
  std::shared_ptr<const Principal> principal;  // Null if it was not admitted.
  std::string peer;
};

// Thread-safe.
class Authenticator {
 public:
  // Fails on a tokens file or keys file that cannot be read.
  static absl::StatusOr<std::unique_ptr<Authenticator>> Create(const AccessOptions& options);
  virtual ~Authenticator() = default;

  // Unauthenticated, with the cause and the remedy, if the caller is not known or has expired.
  // It may wait, or be Unavailable, as Issuer::Verify.
  virtual absl::StatusOr<std::shared_ptr<const Principal>> Authenticate(
      const Credentials& credentials) const = 0;
  // Reads the tokens file again if it has changed, and returns whether principals may have, by
  // that or by the issuer's keys. A bad file is logged, and the last good one stays in force.
  virtual bool Reload() = 0;
  virtual int64_t key_failures() const { return 0; }
};

}  // namespace tickgate::gateway
