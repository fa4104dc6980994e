// What a caller may learn of topics and symbols. Nothing here blocks: each function calls `then`
// once, and what it is given must last until then.
#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "gateway/access/principal.h"
#include "gateway/planning/backend.h"

namespace tickgate::gateway {

struct Inquiry {
  template <typename T>
  using Then = std::function<void(absl::StatusOr<T>)>;

  const Backend& backend;
  const Principal& principal;
  Executor& tasks;  // Where the work goes on after Kafka or a member has answered.
};

void ListTopics(Inquiry inquiry, Inquiry::Then<v1::ListTopicsResponse> then);

void ListSymbols(Inquiry inquiry, const v1::ListSymbolsRequest& request,
                 Inquiry::Then<v1::ListSymbolsResponse> then);

// For another member: Archive::Answer, if it is entitled to all that it asks for. This may wait for
// the disk.
absl::StatusOr<internal::v1::ReadPastResponse> ReadOwnPast(
    const Backend& backend, const Principal& principal,
    const internal::v1::ReadPastRequest& request);

}  // namespace tickgate::gateway
