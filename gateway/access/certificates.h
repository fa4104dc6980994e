// Checks PEM files before gRPC gets them, which would only log, and then fail every handshake.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace tickgate::gateway {

struct Identity {
  std::string name;            // As a server sees it: the common name, or else the first DNS name.
  bool may_be_client = false;  // Its key usage allows that.
};

// Fails on a file that cannot be read, a key that is encrypted or is another certificate's, and a
// certificate that has expired.
absl::StatusOr<Identity> ReadIdentity(const std::string& cert_path, const std::string& key_path);

// Fails unless the file holds a certificate.
absl::Status CheckAuthority(const std::string& path);

}  // namespace tickgate::gateway
