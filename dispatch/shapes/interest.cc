#include "dispatch/shapes/interest.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {

void Interest::Change(const Selection& selection, std::span<const Topic* const> topics,
                      int32_t delta) {
  const MutexLock lock(mutex_);
  Shapes shapes = *shapes_;
  auto found = std::ranges::find(shapes, selection.shape, &InShape::shape_);
  if (found == shapes.end()) {
    found = shapes.insert(found, std::make_shared<InShape>(selection.shape));
  }
  InShape& wanted = **found;
  for (const Topic* topic : topics) {
    if (!selection.symbols.prefixes().empty()) {
      wanted.topics_[topic->index % wanted.topics_.size()] += delta;
      continue;
    }
    for (const std::string& symbol : selection.symbols.symbols()) {
      wanted.symbols_[wanted.Slot(*topic, HashSymbol(symbol))] += delta;
    }
  }
  wanted.selections_ += delta;
  if (wanted.selections_ == 0) shapes.erase(found);
  shapes_ = std::make_shared<Shapes>(std::move(shapes));
}

}  // namespace tickgate::dispatch
