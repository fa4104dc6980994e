#include "dispatch/shapes/interest.h"

namespace tickgate::dispatch {

void Interest::Change(const Selection& selection, std::span<const Topic* const> topics,
                      int32_t delta) {
  Counters& counters = by_body_[static_cast<size_t>(selection.shape.first_body())];
  counters.selections += delta;
  for (const Topic* topic : topics) {
    if (!selection.symbols.prefixes().empty()) {
      counters.topics[topic->index % kTopics] += delta;
      continue;
    }
    for (const std::string& symbol : selection.symbols.symbols()) {
      counters.symbols[Slot(*topic, HashSymbol(symbol))] += delta;
    }
  }
}

}  // namespace tickgate::dispatch
