#include "dispatch/streams/coverage.h"

#include <utility>

namespace tickgate::dispatch {

Partitions Coverage::Select(const Partitions& partitions) {
  Partitions uncovered = partitions;
  std::erase_if(uncovered, [&](const Partition* one) { return sources_.contains(one); });
  selected_ = true;
  uncovered_ = std::ssize(uncovered);
  return uncovered;
}

void Coverage::Add(Cover cover) {
  cover.live = cover.positions.empty();
  for (const StreamPosition& position : std::exchange(cover.positions, {})) {
    cover.partitions.push_back(position.partition);
    sources_[position.partition] = cover.source.get();
    --uncovered_;
  }
  covers_.push_back(std::move(cover));
}

void Coverage::Drop(Cover& cover, bool completed) {
  std::exchange(cover.source, nullptr)->Close();
  for (const Partition* partition : cover.partitions) {
    if (completed) {
      sources_[partition] = nullptr;
    } else {
      sources_.erase(partition);
      ++uncovered_;
    }
  }
}

void Coverage::Prune() {
  std::erase_if(covers_, [](const Cover& cover) { return cover.source == nullptr; });
}

void Coverage::DropAll() {
  for (Cover& cover : covers_) {
    if (cover.source != nullptr) Drop(cover, /*completed=*/false);
  }
  covers_.clear();
}

}  // namespace tickgate::dispatch
