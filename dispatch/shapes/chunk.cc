#include "dispatch/shapes/chunk.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/mutex.h"

namespace tickgate::dispatch {
namespace {

constexpr size_t kPositionBytes = 64;  // On the wire, beside its key.

constexpr int kRecentPositions = 32;

Mutex products_mutex;

}  // namespace

Chunk::Chunk(Contents contents, Budget& budget) : contents_(std::move(contents)), budget_(budget) {
  size_t weight = sizeof(Chunk) + contents_.bytes.capacity();
  for (const PartitionPosition& position : contents_.positions) {
    weight += position.partition->key.size() + kPositionBytes;
  }
  weight_ = static_cast<int64_t>(weight);
  budget_.Add(weight_);
}

std::shared_ptr<const Chunk::Product> Chunk::product() const {
  const MutexLock lock(products_mutex);
  return product_;
}

void Chunk::set_product(std::shared_ptr<const Product> product) const {
  const MutexLock lock(products_mutex);
  product_.swap(product);
}

int64_t WeightOf(const Chunks& chunks) {
  int64_t weight = 0;
  for (const ChunkRef& chunk : chunks) weight += chunk->weight();
  return weight;
}

void ChunkPacker::Add(std::string_view update) {
  if (open_.bytes.size() + update.size() > kChunkBytes ||
      open_.positions.size() >= kChunkPositions) {
    Seal();
  }
  if (open_.bytes.empty()) {
    const size_t guess = expected_ <= 1 ? 0 : expected_ * (update.size() + 8);
    open_.bytes.reserve(std::max(update.size(), std::min(guess, kChunkBytes)));
  } else if (open_.bytes.size() + update.size() > open_.bytes.capacity() &&
             open_.bytes.capacity() > kChunkBytes / 2) {
    Seal();  // Rather than double past the size of a chunk.
    open_.bytes.reserve(update.size());
  }
  open_.bytes.append(update);
  ++open_.updates;
  expected_ -= std::min<size_t>(expected_, 1);
}

void ChunkPacker::Add(const PartitionPosition& position) {
  // A replay in time order goes round its partitions.
  for (PartitionPosition& earlier :
       open_.positions | std::views::reverse | std::views::take(kRecentPositions)) {
    if (earlier.partition != position.partition) continue;
    earlier = position;
    return;
  }
  // An update and its position stay together, so only a run of bare positions is split here.
  if (open_.positions.size() > kChunkPositions) Seal();
  open_.positions.push_back(position);
}

void ChunkPacker::Add(ChunkRef chunk) {
  Seal();
  expected_ = 0;  // Where there is one such update, the rest is likely to be a little at a time.
  chunks_.push_back(std::move(chunk));
}

void ChunkPacker::Seal() {
  if (open_.updates == 0 && open_.positions.empty()) return;
  open_.times = times_;
  chunks_.push_back(std::make_shared<const Chunk>(std::move(open_), budget_));
  open_.bytes.clear();
  open_.positions.clear();
  open_.updates = 0;
}

Chunks ChunkPacker::Finish() && {
  Seal();
  return std::move(chunks_);
}

}  // namespace tickgate::dispatch
