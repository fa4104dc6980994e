// The live side of a lane. Sources reach it by way of lane_catch_up.cc.
#include "dispatch/lane.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {
namespace {

// Up to this many streams may be written to by the releasing thread, which saves them a hand-over.
constexpr size_t kFewStreams = 2;

}  // namespace

void Lane::Own(std::vector<std::unique_ptr<OwnedPartition>> partitions) {
  const std::scoped_lock lock(mutex_);
  // The ring may hold batches from when they were owned before, of a log that is no longer theirs.
  std::vector<bool> stale(once_owned_.size());
  for (const auto& owned : partitions) {
    const uint32_t index = owned->partition.index;
    if (index < stale.size()) stale[index] = once_owned_[index];
  }
  if (std::find(stale.begin(), stale.end(), true) != stale.end()) {
    ring_.DropThrough([&](const Partition& partition) -> bool { return stale[partition.index]; },
                      [&](const Batch& batch) { OnDropped(batch); });
  }
  for (auto& owned : partitions) {
    const uint32_t index = owned->partition.index;
    if (index >= owned_.size()) {
      owned_.resize(index + 1);
      once_owned_.resize(index + 1);
    }
    once_owned_[index] = true;
    owned_[index] = std::move(owned);
  }
}

std::vector<std::unique_ptr<OwnedPartition>> Lane::Disown(
    std::span<const Partition* const> partitions) {
  std::vector<std::unique_ptr<OwnedPartition>> lost;
  std::vector<std::shared_ptr<LocalSource>> ended;
  {
    const std::scoped_lock lock(mutex_);
    const Chunks positions = HeadPositions();
    absl::erase_if(joined_, [&](auto& entry) {
      const Joined& joined = entry.second;
      const auto needed = [&](const Partition* one) { return joined.subscriber->Has(*one); };
      if (std::ranges::none_of(partitions, needed)) return false;
      joined.source->OfferPositions(positions);
      joined.source->End({.detail = "this gateway no longer reads one of the partitions"});
      Unlink(*joined.subscriber);
      ended.push_back(joined.source);
      return true;
    });
    for (const Partition* partition : partitions) {
      if (Find(*partition) != nullptr) lost.push_back(std::move(owned_[partition->index]));
    }
  }
  for (const auto& source : ended) source->Wake();
  return lost;
}

void Lane::Release(const BatchRef& batch, Encodings& encodings, market::Encoder& encoder) {
  {
    const std::scoped_lock lock(mutex_);
    for (uint32_t i = 0; i < batch->entries().size(); ++i) {
      const Batch::Entry& entry = batch->entries()[i];
      OwnedPartition& owned = *owned_[entry.partition->index];
      owned.epochs.Observe(entry.offset, entry.epoch);
      owned.rows.Apply(batch->symbol(entry), batch->record(entry), batch->contract(i),
                       encodings.ts_event(i));
    }
    for (const Batch::Span& span : batch->spans()) {
      OwnedPartition& owned = *owned_[span.partition->index];
      owned.head = span.end;
      owned.records += span.records;
      if (span.records > 0) owned.last_time_ns = span.last_time_ns;
      owned.rows.Settle();
    }
    fanout_.Deliver(*batch, encodings, encoder, [&](Subscriber& subscriber, Delivery& delivery) {
      LocalSource& source = subscriber.source();
      if (source.OfferLive(delivery)) to_wake_.push_back(source.shared_from_this());
    });
    ring_.Push(batch, [&](const Batch& dropped) { OnDropped(dropped); });
  }
  for (const auto& source : to_wake_) source->Wake(to_wake_.size() <= kFewStreams);
  to_wake_.clear();
}

void Lane::OnDropped(const Batch& batch) {
  for (const Batch::Span& span : batch.spans()) {
    if (OwnedPartition* owned = Find(*span.partition)) owned->ring_from = span.end.next_offset;
  }
}

void Lane::Join(const std::shared_ptr<LocalSource>& source) {
  // Close marks the source before it takes the lane's lock, so it cannot be left behind here.
  if (source->ended()) return;
  auto subscriber = std::make_unique<Subscriber>(source->selection(), *source);
  for (const Track& track : source->tracks()) {
    subscriber->SetFrom(*track.partition, track.position.next_offset);
  }
  fanout_.Add(*subscriber);
  interest_.Change(source->selection(), subscriber->topics(), 1);
  joined_[source.get()] = {source, std::move(subscriber)};
  source->OfferOwnPositions();
  source->OnLive();
  source->tracks() = std::vector<Track>();
}

void Lane::Unlink(Subscriber& subscriber) {
  fanout_.Remove(subscriber);
  interest_.Change(subscriber.selection(), subscriber.topics(), -1);
}

void Lane::Leave(LocalSource& source) {
  const std::scoped_lock lock(mutex_);
  const auto found = joined_.find(&source);
  if (found == joined_.end()) return;
  Unlink(*found->second.subscriber);
  joined_.erase(found);
}

Chunks Lane::HeadPositions() const {
  ChunkPacker packer(resources_.buffered_bytes, 0, 0);
  for (const auto& owned : owned_) {
    if (owned != nullptr) packer.Add(Advance{&owned->partition, owned->head});
  }
  return std::move(packer).Finish();
}

void Lane::PublishPositions() {
  const std::scoped_lock lock(mutex_);
  const Chunks positions = HeadPositions();
  for (const auto& [key, joined] : joined_) joined.source->OfferPositions(positions);
}

bool Lane::With(const Partition& partition, absl::FunctionRef<void(OwnedPartition&)> visit) {
  const std::scoped_lock lock(mutex_);
  OwnedPartition* owned = Find(partition);
  if (owned != nullptr) visit(*owned);
  return owned != nullptr;
}

void Lane::ForEach(absl::FunctionRef<void(OwnedPartition&)> visit) {
  // The lock is let go between partitions, so that a slow visitor does not hold up the batches.
  for (size_t index = 0;; ++index) {
    const std::scoped_lock lock(mutex_);
    while (index < owned_.size() && owned_[index] == nullptr) ++index;
    if (index >= owned_.size()) return;
    visit(*owned_[index]);
  }
}

int64_t Lane::ring_bytes() {
  const std::scoped_lock lock(mutex_);
  return ring_.bytes();
}

}  // namespace tickgate::dispatch
