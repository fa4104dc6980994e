// How a source gets from its positions to the head of a lane.
#include <algorithm>

#include "dispatch/lane.h"
#include "dispatch/replay.h"

namespace tickgate::dispatch {
namespace {

// The last stretch is delivered under the lane's lock, or a busy lane could never be caught.
constexpr int64_t kRecordsUnderLock = 1'024;
constexpr int64_t kRecordsPerReading = 50'000;

}  // namespace

bool Lane::Place(LocalSource& source, SnapshotRows* snapshot) {
  const std::scoped_lock lock(mutex_);
  for (const Track& track : source.tracks()) {
    const OwnedPartition* owned = Find(*track.partition);
    if (owned == nullptr || owned->topic_id != track.topic_id) return false;
    if (snapshot != nullptr && owned->restoring()) return false;
  }
  for (Track& track : source.tracks()) {
    if (track.placed()) continue;
    OwnedPartition& owned = *Find(*track.partition);
    // What is being restored is backlog, which is not served as live.
    track.position = owned.restoring() ? kafka::Position{owned.restore_end} : owned.head;
    if (snapshot == nullptr) continue;
    owned.rows.Collect(source.selection(), [&](RowRef row) {
      snapshot->rows.push_back({track.partition, std::move(row)});
    });
    snapshot->end.complete_since_ns =
        std::max(snapshot->end.complete_since_ns, owned.complete_since_ns);
    snapshot->end.rows_evicted |= owned.rows.evicted();
  }
  return true;
}

// Skips the offsets in which the symbols are known to be absent, and lists what is left. Returns
// nothing if it had to end the source.
std::optional<Lane::Survey> Lane::SurveyHoles(LocalSource& source) {
  const Selection& selection = source.selection();
  Survey survey;
  for (size_t i = 0; i < source.tracks().size(); ++i) {
    Track& track = source.tracks()[i];
    kafka::Position& position = track.position;
    const OwnedPartition* owned = Find(*track.partition);
    if (owned != nullptr && owned->topic_id != track.topic_id) owned = nullptr;
    if (owned == nullptr && !selection.bounded()) {
      source.End({.detail = "this gateway no longer reads " + track.partition->key});
      return std::nullopt;
    }
    int64_t to = track.stop;
    if (owned != nullptr) {
      if (const auto divergence = owned->epochs.Divergence(position)) {
        source.End(
            {.reason = event::Ended::kTruncated, .truncated = {track.partition, *divergence}});
        return std::nullopt;
      }
      const int64_t head = selection.bounded() ? std::min(owned->head.next_offset, track.stop)
                                               : owned->head.next_offset;
      const auto extent = owned->rows.MayOccur(selection.symbols, position.next_offset, head);
      if (const int64_t from = extent ? extent->from : head; from > position.next_offset) {
        position = {from, owned->epochs.Before(from)};
        if (from == owned->head.next_offset) position = owned->head;
      }
      if (extent) {
        to = std::min(extent->to, head);
        survey.in_ring &= position.next_offset >= owned->ring_from;
      } else if (!selection.bounded()) {
        continue;
      }
    }
    if (position.next_offset < to) survey.holes.push_back({i, to});
  }
  return survey;
}

std::vector<Hole> Lane::CatchUp(const std::shared_ptr<LocalSource>& source,
                                market::Encoder& encoder) {
  std::unique_lock lock(mutex_, std::defer_lock);
  while (source->WantsMore()) {
    if (!lock.owns_lock()) lock.lock();
    std::optional<Survey> survey = SurveyHoles(*source);
    if (!survey) break;
    if (survey->holes.empty()) {
      if (source->selection().bounded()) {
        source->OfferOwnPositions();
        source->End({.reason = event::Ended::kComplete});
      } else {
        Join(source);
      }
      break;
    }
    if (!survey->in_ring || source->selection().bounded()) return std::move(survey->holes);

    absl::flat_hash_map<const Partition*, int64_t> offsets;
    for (const Hole& hole : survey->holes) {
      const Track& track = source->tracks()[hole.track];
      offsets[track.partition] = track.position.next_offset;
    }
    const Ring::Reading reading = ring_.From(offsets, kRecordsPerReading);
    const bool last = reading.reaches_head && reading.records <= kRecordsUnderLock;
    if (!last) lock.unlock();
    Replay replay(resources_, encoder);
    replay.Admit(source, survey->holes);
    for (const BatchRef& batch : reading.batches) {
      if (replay.done()) break;
      replay.Deliver(*batch);
    }
    const bool held = !replay.Finish().empty();
    if (!held) break;
    if (!last) source->Wake();
  }
  if (lock.owns_lock()) lock.unlock();
  source->Wake();
  return {};
}

}  // namespace tickgate::dispatch
