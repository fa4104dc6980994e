// The numbers of requests in Kafka's protocol.
#pragma once

#include <cstdint>

namespace tickgate::kafka {

inline constexpr int16_t kProduceKey = 0;
inline constexpr int16_t kFetchKey = 1;
inline constexpr int16_t kApiVersionsKey = 18;

}  // namespace tickgate::kafka
