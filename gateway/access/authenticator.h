#pragma once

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
};

// Thread-safe.
class Authenticator {
 public:
  // Fails on a tokens file that cannot be read.
  static absl::StatusOr<std::unique_ptr<Authenticator>> Create(const AccessOptions& options);
  virtual ~Authenticator() = default;

  // Unauthenticated, with the cause and the remedy, if the caller is not known.
  virtual absl::StatusOr<std::shared_ptr<const Principal>> Authenticate(
      const Credentials& credentials) const = 0;
  // Reads the tokens file again if it has changed, and returns whether principals may have. A bad
  // file is logged, and the last good one stays in force.
  virtual bool Reload() = 0;
};

}  // namespace tickgate::gateway
