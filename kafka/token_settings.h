// The two Kafka settings that are ours. librdkafka does not know them, and must not be given them.
#pragma once

#include <string_view>

namespace tickgate::kafka {

inline constexpr std::string_view kTokenFile = "sasl.oauthbearer.token.file";
inline constexpr std::string_view kTokenCommand = "sasl.oauthbearer.token.command";

inline bool IsTokenSetting(std::string_view name) {
  return name == kTokenFile || name == kTokenCommand;
}

}  // namespace tickgate::kafka
