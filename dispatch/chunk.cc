#include "dispatch/chunk.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {
namespace {

constexpr size_t kPositionBytes = 64;  // On the wire, beside its key.

}  // namespace

Chunk::Chunk(Contents contents, Budget& budget) : contents_(std::move(contents)), budget_(budget) {
  size_t weight = sizeof(Chunk) + contents_.bytes.capacity();
  for (const Advance& advance : contents_.advances) {
    weight += advance.partition->key.size() + kPositionBytes;
  }
  weight_ = static_cast<int64_t>(weight);
  budget_.Add(weight_);
}

void ChunkPacker::Add(std::string_view update) {
  if (open_.bytes.size() + update.size() > kChunkBytes || open_.advances.size() >= kChunkAdvances) {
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

void ChunkPacker::Add(const Advance& advance) {
  if (!open_.advances.empty() && open_.advances.back().partition == advance.partition) {
    open_.advances.back() = advance;
    return;
  }
  // An update and its position stay together, so only a run of bare positions is split here.
  if (open_.advances.size() > kChunkAdvances) Seal();
  open_.advances.push_back(advance);
}

void ChunkPacker::Seal() {
  if (open_.updates == 0 && open_.advances.empty()) return;
  open_.polled_ns = polled_ns_;
  chunks_.push_back(std::make_shared<const Chunk>(std::move(open_), budget_));
  open_.bytes.clear();
  open_.advances.clear();
  open_.updates = 0;
}

Chunks ChunkPacker::Finish() && {
  Seal();
  return std::move(chunks_);
}

}  // namespace tickgate::dispatch
