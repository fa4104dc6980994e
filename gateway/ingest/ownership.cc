#include "gateway/ingest/ownership.h"

#include <malloc.h>

#include <algorithm>
#include <map>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "market/intake.h"

namespace tickgate::gateway {

using dispatch::Partition;
using dispatch::Partitions;

namespace {

// How long a restore waits for the registry before it leaves a partition for later.
constexpr int64_t kSchemaWaitNs = kSecond;

struct Verdict {
  dispatch::RowRef undecodable;  // One whose schema is still being fetched at the deadline.
  bool stale = false;            // Today's settings would unwrap a key or a deletion that is there.
};

Verdict Examine(std::span<const dispatch::RowRef> rows, const market::Schema& schema,
                int64_t deadline_ns) {
  market::Intake intake(schema.topic(), schema.settings(), schema.limits());
  const auto no_header = [](const char* /*name*/) { return std::string_view(); };
  for (const dispatch::RowRef& row : rows) {
    const kafka::Record saved = row->record();
    const bool is_admitted = saved.tombstone || market::Intake::HasHeader(saved.value);
    market::Intake::Record record{saved.key, saved.value, is_admitted};
    while (!intake.CanDecode(saved.value) || !intake.Admit(record, no_header)) {
      if (MonotonicNs() >= deadline_ns) return {.undecodable = row};
      absl::SleepFor(absl::Milliseconds(2));
    }
    if (record.key != saved.key || record.tombstone != is_admitted) return {.stale = true};
  }
  return {};
}

}  // namespace

absl::Status Ownership::Start(const ReaderFactory& make_reader, uint32_t shards) {
  auto& lanes = parts_.lanes.all();
  for (uint32_t i = 0; i < lanes.size(); ++i) {
    auto reader = LaneReader::Start(
        make_reader, lanes[i],
        {.index = i,
         .shards = shards,
         .bulk = i + 1 == lanes.size(),
         .linger_ns = parts_.linger_ns,
         .after_release = [this] { EnforceRowLimits(); },
         .on_unreadable = [this](const Partition& partition) { OnUnreadable(partition); }});
    if (!reader.ok()) return reader.status();
    readers_.push_back(std::move(*reader));
  }
  return absl::OkStatus();
}

void Ownership::EnforceRowLimits() {
  const char* flag = parts_.resources.rows.spent() ? "--max-rows" : "--max-row-bytes";
  const dispatch::Topic* evicted = parts_.lanes.EnforceRowLimits();
  LOG_IF_EVERY_N_SEC(WARNING, evicted != nullptr, 60)
      << "evicting the oldest rows of " << evicted->name() << ", which has the most: " << flag
      << " is reached";
}

void Ownership::OnUnreadable(const Partition& partition) {
  {
    const MutexLock lock(mutex_);
    unreadable_.insert(&partition);
  }
  parts_.reconcile_soon();
}

absl::Status Ownership::restored() const {
  const MutexLock lock(mutex_);
  return restored_;
}

std::vector<dispatch::Shards::Stats> Ownership::stats() const {
  std::vector<dispatch::Shards::Stats> stats;
  stats.reserve(readers_.size());
  for (const auto& reader : readers_) stats.push_back(reader->stats());
  return stats;
}

absl::Duration Ownership::Reconcile() {
  const TopologyRef topology = parts_.cluster.topology();
  absl::flat_hash_set<const Partition*> unreadable;
  const bool knows_its_share = parts_.share.known() || topology->topics.empty();
  {
    const MutexLock lock(mutex_);
    unreadable.swap(unreadable_);
  }
  Partitions lost;
  for (const auto& [partition, seen_ns] : owned_) {
    const ServedTopic* served = topology->Find(partition->topic->name());
    if (unreadable.contains(partition)) distrusted_.insert(partition);
    if (served == nullptr || served->seen_ns != seen_ns || !parts_.share.Has(*partition) ||
        unreadable.contains(partition)) {
      lost.push_back(partition);
    }
  }
  Lose(lost);

  Partitions wanted = topology->AllPartitions();
  std::erase_if(wanted, [&](const Partition* one) {
    return owned_.contains(one) || !parts_.share.Has(*one);
  });
  // Those that wait for the registry neither load their rows again nor keep the gateway unready.
  absl::erase_if(undecodable_, [&](const auto& one) {
    return std::ranges::count(wanted, one.first) == 0 ||
           Examine({&one.second, 1}, one.first->topic->schema, 0).undecodable == nullptr;
  });
  std::erase_if(wanted, [&](const Partition* one) { return undecodable_.contains(one); });
  const absl::Status failure = wanted.empty() ? absl::OkStatus() : Restore(wanted);
  const size_t missing =
      std::erase_if(wanted, [&](const Partition* one) { return !owned_.contains(one); });
  if (!lost.empty() || !wanted.empty()) {
    LOG_IF(INFO, !parts_.share.is_everything())
        << "reading " << owned_.size() << " partitions: gained " << wanted.size() << ", lost "
        << lost.size();
    parts_.on_change();
  }

  if (restored().ok()) {
    return missing > 0 || !undecodable_.empty() ? absl::Milliseconds(200) : absl::Seconds(10);
  }
  if (knows_its_share) {
    CheckRestored(missing, failure);
  } else {
    const MutexLock lock(mutex_);
    restored_ = absl::UnavailableError("the gateway is joining its group");
  }
  return missing > 0 ? absl::Milliseconds(200) : absl::Milliseconds(20);
}

void Ownership::CheckRestored(size_t missing, const absl::Status& why) {
  int64_t left = 0;
  for (const dispatch::PartitionState& state : parts_.lanes.States()) {
    if (state.restoring() && !state.partition->topic->waits_for_schema())
      left += state.restore_end - state.head.next_offset;
  }
  absl::Status status;
  if (missing > 0) {
    status = absl::UnavailableError(
        absl::StrCat("the gateway is waiting to restore ", missing,
                     " partitions: ", why.ok() ? "they have no leader" : why.message()));
  } else if (left > 0) {
    status = absl::UnavailableError(
        absl::StrCat("the gateway is restoring its rows, with ", left, " records to go"));
  }
  {
    const MutexLock lock(mutex_);
    restored_ = status;
  }
  if (!status.ok()) return;
  malloc_trim(0);  // Restoring leaves free pages between the rows.
  parts_.on_change();
}

void Ownership::Lose(const Partitions& partitions) {
  std::map<uint32_t, Partitions> by_lane;
  for (const Partition* partition : partitions) {
    by_lane[partition->lane].push_back(partition);
    owned_.erase(partition);
  }
  for (const auto& [lane, lost] : by_lane) readers_[lane]->Change(lost, {}).IgnoreError();
}

void Ownership::Gain(Gained gained, const Topology& topology) {
  std::map<uint32_t, Gained> by_lane;
  for (auto& owned : gained) by_lane[owned->partition.lane].push_back(std::move(owned));
  for (auto& [lane, lane_gained] : by_lane) {
    Partitions partitions;
    for (const auto& owned : lane_gained) {
      partitions.push_back(&owned->partition);
      owned_[&owned->partition] = topology.Find(owned->partition.topic->name())->seen_ns;
      distrusted_.erase(&owned->partition);
    }
    if (const absl::Status status = readers_[lane]->Change({}, std::move(lane_gained));
        !status.ok()) {
      LOG_EVERY_N_SEC(ERROR, 10) << "cannot start reading, and will try again: "
                                 << status.message();
      Lose(partitions);
    }
  }
  EnforceRowLimits();
}

absl::Status Ownership::Restore(const Partitions& partitions) {
  if (parts_.checkpoints != nullptr) {
    if (absl::IsDeadlineExceeded(parts_.checkpoints->Sync(sync_timeout_))) {
      sync_timeout_ = std::min(sync_timeout_ * 2, absl::Seconds(4));
      return absl::UnavailableError("the group's checkpoints are still being read");
    }
  }
  const auto bounds = parts_.cluster.FreshBounds(parts_.clock.NowNs());
  if (!bounds.ok()) return bounds.status();

  Gained gained;
  const auto gain = [&](const Partition& partition, const dispatch::PartitionImage& image) {
    return gained
        .emplace_back(std::make_unique<dispatch::OwnedPartition>(
            partition, image, (*bounds)->ranges.at(&partition).end, parts_.resources))
        .get();
  };
  const absl::Time now = absl::Now();
  const int64_t schemas_by_ns = MonotonicNs() + kSchemaWaitNs;
  std::map<absl::Time, Partitions> by_start;
  Partitions quiet;  // They have records, but none that will be read.
  for (const Partition* partition : partitions) {
    const auto range = (*bounds)->ranges.find(partition);
    if (range == (*bounds)->ranges.end()) continue;
    const auto [begin, end, written] = range->second;
    const ServedTopic& served = *(*bounds)->topology->Find(partition->topic->name());
    std::optional<dispatch::PartitionImage> image;
    // With no id, a checkpoint does not say which topic of that name it is from.
    const bool ambiguous = served.id.empty() && served.recreated;
    if (parts_.checkpoints != nullptr && !distrusted_.contains(partition) && !ambiguous) {
      image = parts_.checkpoints->Load(KafkaName(*partition), served.id);
    }
    if (image) {
      Verdict verdict = Examine(image->rows, partition->topic->schema, schemas_by_ns);
      if (verdict.undecodable != nullptr) {
        undecodable_[partition] = std::move(verdict.undecodable);
        continue;
      }
      LOG_IF(WARNING, verdict.stale)
          << partition->key << ": its checkpoint has keys or deletions that are now unwrapped; "
          << "restoring from the look-back";
      if (verdict.stale) image.reset();
    }
    if (image && image->position.next_offset >= begin && image->position.next_offset <= end) {
      gain(*partition, *image)->imaged_offset = image->position.next_offset;
      if (image->rows.empty() && image->position.next_offset == end && begin < end)
        quiet.push_back(partition);
      continue;
    }
    LOG_IF(WARNING, image) << partition->key << ": its checkpoint, at offset "
                           << image->position.next_offset << ", is outside the log; not using it";
    const absl::Time start = now - partition->topic->schema.settings().look_back;
    if (begin == end || served.changed > start) {
      gain(*partition, {.topic_id = served.id, .position = {begin}});
    } else {
      by_start[start].push_back(partition);
    }
  }
  absl::Status failure;
  bool answered = true;
  for (const auto& [start, asked] : by_start) {
    const auto offsets = parts_.cluster.OffsetsAt(asked, start, /*otherwise=*/0, look_up_timeout_);
    failure.Update(offsets.status());
    answered &= offsets.ok() && std::ranges::count(*offsets, kafka::Admin::kUnknown) == 0;
    for (size_t i = 0; offsets.ok() && i < asked.size(); ++i) {
      if ((*offsets)[i] == kafka::Admin::kUnknown) continue;
      const auto [begin, end, written] = (*bounds)->ranges.at(asked[i]);
      if ((*offsets)[i] == kafka::Admin::kNone) quiet.push_back(asked[i]);
      const int64_t from =
          (*offsets)[i] == kafka::Admin::kNone ? end : std::clamp((*offsets)[i], begin, end);
      gain(*asked[i], {.topic_id = (*bounds)->topology->Find(asked[i]->topic->name())->id,
                       .position = {from},
                       .complete_since_ns = from == begin ? 0 : absl::ToUnixNanos(start)});
    }
  }
  look_up_timeout_ = answered ? kKafkaTimeout : std::min(look_up_timeout_ * 2, kLookUpTimeout);
  // The feed may have stopped long ago, or its records may lack usable times.
  const auto latest = parts_.cluster.LatestTimes(quiet);
  for (const auto& owned : gained) {
    const Partition* partition = &owned->partition;
    const auto time_ns = latest.find(partition);
    if (time_ns == latest.end()) continue;
    if (!market::IsBadKafkaTime(time_ns->second)) {
      owned->arrived_ns = std::min(time_ns->second, absl::ToUnixNanos(now));
      continue;
    }
    const market::Faults faults = market::Bit(market::Fault::kBadKafkaTime);
    partition->topic->rules.OnFaults(faults);
    partition->topic->rules.Describe(
        {.partition = partition->number, .offset = (*bounds)->ranges.at(partition).end - 1}, faults,
        "");
  }
  Gain(std::move(gained), *(*bounds)->topology);
  return failure;
}

}  // namespace tickgate::gateway
