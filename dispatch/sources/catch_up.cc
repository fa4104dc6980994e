#include "dispatch/sources/catch_up.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {
namespace {

constexpr int kReadingsWhileSmall = 4;

}  // namespace

void CatchUp::Continue() {
  Executor& feeder = ring_readings_ < kReadingsWhileSmall ? feeders_.small : feeders_.large;
  feeder.Post([self = shared_from_this()] { self->Step(); });
}

void CatchUp::Step() {
  thread_local market::Encoder encoder;
  if (source_->Park([self = shared_from_this()] { self->Continue(); })) return;
  Backlog backlog = lane_.Approach(source_, positions_, encoder);
  switch (backlog.next) {
    case Backlog::kNothing:
      if (!source_->selection().bounded()) break;
      OfferPositions();
      source_->End({.reason = event::Ended::kComplete});
      break;
    case Backlog::kRing:
      DeliverReading(backlog, *source_, positions_, encoder, resources_);
      ++ring_readings_;
      Continue();
      break;
    case Backlog::kKafka:
      holes_ = std::move(backlog.holes);
      return feeders_.kafka(shared_from_this());
    case Backlog::kLost:
      source_->End({.detail = "this gateway no longer reads " + backlog.where.partition->key});
      break;
    case Backlog::kTruncated:
      source_->End({.reason = event::Ended::kTruncated, .truncated = backlog.where});
      break;
  }
  source_->Wake(false);
}

void CatchUp::OfferPositions() {
  ChunkPacker packer(resources_.buffered_bytes, {}, 0);
  for (const StreamPosition& one : positions_) {
    packer.Add(PartitionPosition{one.partition, one.position});
  }
  source_->OnPositions(std::move(packer).Finish());
}

void CatchUp::OnScanned(int64_t records, int64_t now_ns) {
  scanned_ += records;
  if (reported_ns_ == 0) reported_ns_ = now_ns;
  if (now_ns - reported_ns_ < kSecond) return;
  int64_t left = 0;
  for (const Hole& hole : holes_) {
    left += std::max<int64_t>(hole.to - positions_[hole.index].position.next_offset, 0);
  }
  if (left == 0) return;
  reported_ns_ = now_ns;
  OfferPositions();
  source_->OnProgress({.records_done = scanned_, .records_left = left});
}

}  // namespace tickgate::dispatch
