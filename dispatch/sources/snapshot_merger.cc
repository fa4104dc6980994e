#include "dispatch/sources/snapshot_merger.h"

#include <utility>

#include "base/wire.h"
#include "dispatch/sources/update_version.h"

namespace tickgate::dispatch {

// Before Merge no step runs, so this does not wait.
void SnapshotMerger::Add(const Chunk& part) {
  const MutexLock work(work_mutex_);
  const Chunk::Contents& contents = part.contents();
  parts_.push_back(contents.bytes);
  SetSize(rows_ += contents.updates);
  charge_.Add(std::ssize(contents.bytes) + (contents.updates * LatestRows::kBytesPerRow));
}

FedSource::Made SnapshotMerger::Make(int64_t bytes) {
  for (; compared_ < parts_.size(); ++compared_) {
    if (bytes <= 0) return {};
    WireReader reader(parts_[compared_]);
    for (WireField update; reader.Next(update);) latest_.Add(VersionOf(update.bytes));
    bytes -= std::ssize(parts_[compared_]);
  }
  ChunkPacker packer(resources_.buffered_bytes, {}, rows_);
  bool blocked = false;
  while (bytes > 0 && sent_ < parts_.size()) {
    const std::string_view rest = std::string_view(parts_[sent_]).substr(sent_bytes_);
    WireReader reader(rest);
    WireField update;
    if (!reader.Next(update)) {
      ++sent_;
      sent_bytes_ = 0;
      continue;
    }
    const std::string_view element = rest.substr(0, rest.size() - reader.rest().size());
    blocked = !resources_.MayMake(std::ssize(element));
    if (blocked) break;
    const LatestRows::Version version = VersionOf(update.bytes);
    if (!version.tombstone && latest_.IsLatest(version) && !latest_.IsCleared(version)) {
      packer.Add(element);
    }
    sent_bytes_ += element.size();
    bytes -= std::ssize(element);
  }
  return {std::move(packer).Finish(),
          sent_ < parts_.size() ? std::nullopt : std::optional<Event>(event::SnapshotEnd{}),
          blocked};
}

void SnapshotMerger::Free() {
  latest_ = {};
  parts_.clear();
  charge_.Set(0);
}

}  // namespace tickgate::dispatch
