#include "dispatch/sources/catch_up.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {

void CatchUp::Step() {
  thread_local market::Encoder encoder;
  if (source_->Park([self = shared_from_this()] { self->Continue(); })) return;
  Backlog backlog = lane_.Approach(source_, positions_, encoder);
  switch (backlog.next) {
    case Backlog::kNothing:
      break;
    case Backlog::kRing:
      DeliverReading(backlog, *source_, positions_, encoder, resources_);
      Continue();
      break;
    case Backlog::kElsewhere:
      holes_ = std::move(backlog.holes);
      for (const Hole& hole : holes_) {
        int64_t& stop = positions_[hole.index].stop;
        stop = std::max(stop, hole.to);
      }
      return ReadHoles();
    case Backlog::kLost:
      return Fail({.detail = "this gateway no longer reads " + backlog.where.partition->key});
    case Backlog::kTruncated:
      return Fail({.reason = event::Ended::kTruncated, .truncated = backlog.where});
  }
  source_->Wake(false);
}

// OnRecords queues records past the hole as well, so the position must follow them.
void CatchUp::OnPassed(const Hole& hole, kafka::Position position, int64_t /*began_by_ns*/) {
  kafka::Position& own = positions_[hole.index].position;
  if (position.next_offset > own.next_offset) own = position;
}

bool CatchUp::OnScanned(int64_t records, int64_t now_ns) {
  if (const auto progress = Progress(records, now_ns)) {
    ChunkPacker packer(resources_.buffered_bytes, {}, 0);
    for (const StreamPosition& one : positions_) {
      packer.Add(PartitionPosition{one.partition, one.position});
    }
    source_->OnPositions(std::move(packer).Finish());
    source_->OnProgress(*progress);
  }
  source_->Wake(false);
  return source_->has_room();
}

void CatchUp::Fail(event::Ended ended) {
  source_->End(std::move(ended));
  source_->Wake(false);
}

}  // namespace tickgate::dispatch
