#pragma once

#include <string_view>

namespace tickgate::gateway {

// The text of a file in page/, which is compiled in. Empty if there is no such file.
std::string_view FindAsset(std::string_view name);

}  // namespace tickgate::gateway
