#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "bench/tools/audience.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::bench {

// What a stream's responses have said of it.
struct StreamState {
  bool subscribed = false;
  bool live = false;
};

// Gives a serialized SubscribeResponse to the audience, whose mutex is held. Merges its positions
// into `cursor`, unless that is null.
void ReadResponse(std::string_view response, size_t client, bool raw, int64_t now_ns,
                  Audience& audience, StreamState& state, v1::Cursor* cursor);

}  // namespace tickgate::bench
