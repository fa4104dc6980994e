#include "gateway/config/environment.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace tickgate::gateway {
namespace {

bool IsForeign(std::string_view name, std::string_view value) {
  return name.starts_with("TICKGATE_DEV_") || name.starts_with("TICKGATE_TEST_") ||
         name.ends_with("_SERVICE_HOST") || absl::StrContains(name, "_SERVICE_PORT") ||
         absl::StrContains(name, "_PORT_") ||
         (name.ends_with("_PORT") && absl::StrContains(value, "://"));
}

}  // namespace

Environment ProcessEnvironment() {
  Environment environment;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::pair<std::string_view, std::string_view> variable =
        absl::StrSplit(*entry, absl::MaxSplits('=', 1));
    const auto& [name, value] = variable;
    if (name.starts_with("TICKGATE_") && !value.empty() && !IsForeign(name, value)) {
      environment.emplace(name, value);
    }
  }
  return environment;
}

std::string VariableFor(std::string_view flag) {
  flag.remove_prefix(std::min(flag.find_first_not_of('-'), flag.size()));
  return "TICKGATE_" + absl::AsciiStrToUpper(absl::StrReplaceAll(flag, {{"-", "_"}}));
}

}  // namespace tickgate::gateway
