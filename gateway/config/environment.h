// The environment variables that stand for flags.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tickgate::gateway {

// The TICKGATE_* variables that are not empty, without those of the project's own tooling and those
// that Kubernetes makes for a Service whose name starts with "tickgate".
using Environment = std::map<std::string, std::string, std::less<>>;
Environment ProcessEnvironment();

// "--max-rows" or "max-rows" as "TICKGATE_MAX_ROWS".
std::string VariableFor(std::string_view flag);

}  // namespace tickgate::gateway
