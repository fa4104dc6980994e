#include "gateway/ingest/lane_reader.h"

#include <array>
#include <future>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/threads.h"
#include "gateway/ingest/topology.h"

namespace tickgate::gateway {
namespace {

constexpr int kBulkNice = 5;

kafka::Reader::Assignment AssignmentOf(const dispatch::Partition& partition, kafka::Position from,
                                       const std::string& topic_id) {
  return {KafkaName(partition), from, partition.index, topic_id,
          /*maybe_recreated=*/topic_id.empty()};
}

void LogFaults(const dispatch::Partition& partition, int64_t offset, market::Faults faults) {
  LOG_EVERY_N_SEC(WARNING, 5)
      << "bad record (" << market::FaultName(static_cast<market::Fault>(std::countr_zero(faults)))
      << ") in " << partition.topic->name() << ", partition " << partition.number << ", offset "
      << offset << "; it is delivered as it is, and tickgate_bad_records_total counts the others";
}

}  // namespace

LaneReader::LaneReader(dispatch::Lane& lane, Setup setup)
    : lane_(lane),
      setup_(std::move(setup)),
      shards_(lane, {.count = setup_.shards,
                     .report = LogFaults,
                     .after_release = setup_.after_release,
                     .on_thread_start = [nice = setup_.bulk ? kBulkNice : 0](uint32_t shard) {
                       SetUpThread(absl::StrCat("tg-shard-", shard), nice);
                     }}) {}

absl::StatusOr<std::unique_ptr<LaneReader>> LaneReader::Start(const ReaderFactory& make_reader,
                                                              dispatch::Lane& lane, Setup setup) {
  std::unique_ptr<LaneReader> self(new LaneReader(lane, std::move(setup)));
  std::promise<absl::Status> created;
  std::future<absl::Status> outcome = created.get_future();
  self->thread_ = std::thread([&make_reader, &own = *self, created = std::move(created)]() mutable {
    // librdkafka's threads are started from here, so that they have the lane's priority.
    SetUpThread(absl::StrCat("tg-read-", own.setup_.index), own.setup_.bulk ? kBulkNice : 0);
    auto reader = make_reader({.client_id = absl::StrCat("tickgate-lane-", own.setup_.index),
                               .prefetch_bytes = kPrefetchBytes});
    if (reader.ok()) own.reader_ = std::move(*reader);
    created.set_value(reader.status());
    if (reader.ok()) own.Run();
  });
  if (absl::Status status = outcome.get(); !status.ok()) return status;
  return self;
}

LaneReader::~LaneReader() {
  stopping_ = true;
  if (reader_ != nullptr) reader_->Interrupt();
  thread_.join();
}

void LaneReader::Run() {
  MutexLock reading(reading_mutex_);
  while (!stopping_) {
    reader_->Poll(absl::Seconds(1), *this);
    if (const int64_t linger_ns = setup_.linger_ns();
        linger_ns > 0 && !builder_.empty() && !builder_.full()) {
      std::this_thread::sleep_for(std::chrono::nanoseconds(linger_ns));
      reader_->Poll(absl::ZeroDuration(), *this);
    }
    if (!builder_.empty()) shards_.Submit(builder_.Finish(std::exchange(polled_ns_, 0)));
    if (interrupted_) {
      reading.Unlock();
      const MutexLock turn(turn_mutex_);
      reading.Lock();
    }
  }
}

absl::Status LaneReader::BetweenBatches(absl::FunctionRef<absl::Status()> change) {
  const MutexLock turn(turn_mutex_);
  interrupted_ = true;
  reader_->Interrupt();
  const MutexLock reading(reading_mutex_);
  interrupted_ = false;
  shards_.Drain();
  return change();
}

absl::Status LaneReader::Change(const dispatch::Partitions& lost,
                                std::vector<std::unique_ptr<dispatch::OwnedPartition>> gained) {
  std::vector<std::unique_ptr<dispatch::OwnedPartition>> former;  // Freed once the lane goes on.
  return BetweenBatches([&] {
    if (!lost.empty()) {
      reader_->Unassign(KafkaNames(lost));
      former = lane_.Disown(lost);
    }
    std::vector<kafka::Reader::Assignment> assignments;
    for (const auto& owned : gained) {
      const dispatch::Partition& partition = owned->partition;
      if (partition.index >= readings_.size()) readings_.resize(partition.index + 1);
      readings_[partition.index] = {&partition, owned->head};
      assignments.push_back(AssignmentOf(partition, owned->head, owned->topic_id));
    }
    lane_.Own(std::move(gained));
    return reader_->Assign(assignments);
  });
}

void LaneReader::Refetch(const dispatch::Partition& partition) {
  const absl::Status status = BetweenBatches([&] {
    const std::optional<dispatch::PartitionState> state = lane_.StateOf(partition);
    if (!state) return absl::OkStatus();
    return reader_->Assign(std::array{AssignmentOf(partition, state->head, state->topic_id)});
  });
  if (!status.ok()) setup_.on_unreadable(partition);
}

bool LaneReader::OnRecord(uint32_t tag, const kafka::Record& record) {
  if (polled_ns_ == 0) polled_ns_ = MonotonicNs();
  Reading& reading = readings_[tag];
  reading.at = {record.offset + 1, record.epoch};
  builder_.Add(*reading.partition, record);
  return !builder_.full();
}

void LaneReader::OnEnd(uint32_t tag, int64_t next_offset) {
  Reading& reading = readings_[tag];
  if (next_offset <= reading.at.next_offset) return;
  reading.at.next_offset = next_offset;
  builder_.Pass(*reading.partition, reading.at);
}

void LaneReader::OnOutOfRange(uint32_t tag) {
  LOG(WARNING) << readings_[tag].partition->key << ": offset " << readings_[tag].at.next_offset
               << " is no longer in the log; restoring the partition afresh";
  setup_.on_unreadable(*readings_[tag].partition);
}

void LaneReader::OnTruncated(uint32_t tag, int64_t end_offset) {
  LOG(WARNING) << readings_[tag].partition->key << " was truncated to offset " << end_offset
               << "; restoring the partition afresh";
  setup_.on_unreadable(*readings_[tag].partition);
}

}  // namespace tickgate::gateway
