// What planners and others tell a stream. stream_responses.cc has what it makes of that.
#include "dispatch/stream.h"

#include <algorithm>
#include <utility>

#include "dispatch/wire.h"

namespace tickgate::dispatch {
namespace {

static_assert(wire::kUpdatesField == v1::SubscribeResponse::kUpdatesFieldNumber);
static_assert(wire::kSkippedField == v1::Update::kSkippedFieldNumber);

constexpr size_t kMaxControls = 30'000;  // A few gaps on every partition that there can be.
constexpr size_t kNoticeBytesPerResponse = size_t{256} << 10;

void AppendNotice(const v1::Notice& notice, std::string& out) {
  wire::AppendBytesField(v1::SubscribeResponse::kNoticesFieldNumber, notice.SerializeAsString(),
                         out);
}

}  // namespace

Stream::Stream(const Options& options, Resources& resources)
    : options_(options),
      resources_(resources),
      as_of_ns_(options.as_of_ns),
      merger_(options.snapshot && options.merges_snapshot
                  ? std::make_shared<SnapshotMerger>(resources)
                  : nullptr),
      behind_(options.starts_behind),
      replaying_(options.starts_behind) {}

Stream::~Stream() {
  for (const Slot& slot : slots_) slot.source->Close();
}

std::vector<Track> Stream::Select(const Partitions& partitions, std::vector<std::string> topics) {
  const std::scoped_lock lock(mutex_);
  if (stage_ == Stage::kEnding) return {};
  selected_ = true;
  topics_ = std::move(topics);
  std::ranges::replace(cover_, kUncovered, kUnselected);
  std::vector<Track> tracks;
  for (const Partition* partition : partitions) {
    if (partition->index >= cover_.size()) cover_.resize(partition->index + 1, kUnselected);
    if (cover_[partition->index] != kUnselected) continue;
    cover_[partition->index] = kUncovered;
    tracks.push_back(cursor_.Get(*partition));
  }
  uncovered_ = static_cast<int64_t>(tracks.size());
  for (const Control& control : controls_) {
    if (!control.gap) continue;
    const auto track = std::ranges::find(tracks, control.gap->partition, &Track::partition);
    if (track != tracks.end()) *track = *control.gap;
  }
  return tracks;
}

void Stream::Place(const Track& track) {
  const std::scoped_lock lock(mutex_);
  if (!cursor_.Get(*track.partition).placed()) cursor_.Set(track);
}

Track Stream::PlaceOf(const Partition& partition) const {
  const std::scoped_lock lock(mutex_);
  return cursor_.Get(partition);
}

void Stream::Gap(const Track& track, v1::Notice notice) {
  const std::scoped_lock lock(mutex_);
  if (stage_ == Stage::kEnding) return;
  if (controls_.size() >= kMaxControls) {
    EndLocked(
        absl::UnavailableError("too many gaps are waiting to be read; resume from the cursor"));
    return;
  }
  Tell(notice, track);
}

void Stream::Add(std::vector<Cover> covers) {
  const std::scoped_lock lock(mutex_);
  for (Cover& cover : covers) {
    if (stage_ == Stage::kEnding) {
      cover.source->Close();
      continue;
    }
    Slot& slot = slots_.emplace_back(Slot{.id = next_id_++,
                                          .source = std::move(cover.source),
                                          .owner = std::move(cover.owner),
                                          .opened = cover.opened,
                                          .snapshot = cover.snapshot,
                                          .live = cover.tracks.empty()});
    for (const Track& track : cover.tracks) {
      slot.partitions.push_back(track.partition);
      cover_[track.partition->index] = slot.id;
      --uncovered_;
      if (!cursor_.Get(*track.partition).placed()) cursor_.Set(track);
    }
  }
}

void Stream::Retire(absl::FunctionRef<bool(const std::string&, const Partition&)> stale) {
  const std::scoped_lock lock(mutex_);
  bool cuts_snapshot = false;
  for (Slot& slot : slots_) {
    const auto is_stale = [&](const Partition* partition) { return stale(slot.owner, *partition); };
    if (std::ranges::none_of(slot.partitions, is_stale)) continue;
    cuts_snapshot |= slot.snapshot && stage_ == Stage::kSnapshot;
    Drop(slot, kUncovered);
  }
  std::erase_if(slots_, [](const Slot& slot) { return slot.source == nullptr; });
  if (cuts_snapshot) {
    EndLocked(absl::UnavailableError("partitions moved during the snapshot; ask for it again"));
  }
}

// The caller erases the slot.
void Stream::Drop(Slot& slot, uint32_t cover) {
  std::exchange(slot.source, nullptr)->Close();
  for (const Partition* partition : slot.partitions) cover_[partition->index] = cover;
  if (cover == kUncovered) uncovered_ += static_cast<int64_t>(slot.partitions.size());
}

bool Stream::SetTrouble(Trouble trouble, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(troubles_[trouble], reason).empty() != reason.empty();
}

void Stream::Notify(const std::vector<v1::Notice>& notices) {
  const std::scoped_lock lock(mutex_);
  if (stage_ == Stage::kEnding) return;
  for (size_t i = 0; i < notices.size(); ++i) {
    if (i == 0 || controls_.back().notices.size() > kNoticeBytesPerResponse) {
      controls_.emplace_back();
    }
    AppendNotice(notices[i], controls_.back().notices);
  }
}

void Stream::Tell(const v1::Notice& notice, std::optional<Track> gap) {
  if (gap) ++resources_.gaps;
  AppendNotice(notice, controls_.emplace_back(Control{.gap = std::move(gap)}).notices);
}

void Stream::End(absl::Status status, std::optional<v1::Notice> notice) {
  const std::scoped_lock lock(mutex_);
  if (stage_ == Stage::kEnding) return;
  const bool opened = stage_ != Stage::kOpening;
  EndLocked(std::move(status));
  if (notice && opened) Tell(*notice);
}

void Stream::EndLocked(absl::Status status) {
  if (stage_ == Stage::kEnding) return;
  if (!status.ok()) controls_.clear();
  stage_ = Stage::kEnding;
  final_status_ = std::move(status);
  for (Slot& slot : slots_) {
    if (slot.source != nullptr) Drop(slot, kUncovered);
  }
  slots_.clear();
  merger_ = nullptr;
}

Stream::State Stream::state() const {
  const std::scoped_lock lock(mutex_);
  State state{.phase = stage_ == Stage::kOpening ? v1::PHASE_UNSPECIFIED : phase(),
              .behind = behind_,
              .ending = stage_ == Stage::kEnding,
              .too_slow = absl::IsResourceExhausted(final_status_),
              .failure = final_status_.code(),
              .last_failure = last_failure_};
  for (const Slot& slot : slots_) {
    state.backlog_bytes += slot.source->backlog_bytes();
    if (!slot.source->overflowed()) continue;
    state.behind = true;
    state.too_slow = options_.disconnect_when_slow;
  }
  state.ending |= state.too_slow;
  return state;
}

}  // namespace tickgate::dispatch
