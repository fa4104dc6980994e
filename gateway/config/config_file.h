// The gateway's YAML file.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "gateway/config/options.h"

namespace tickgate::gateway {

// Sets what the file sets and leaves the rest. An error gives the file, the line and the key.
absl::Status ApplyConfigFile(const std::string& path, Options& options);

}  // namespace tickgate::gateway
