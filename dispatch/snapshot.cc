#include "dispatch/snapshot.h"

#include <algorithm>
#include <mutex>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "market/encoder.h"

namespace tickgate::dispatch {
namespace {

using Entry = SnapshotRows::Entry;

market::Route RouteOf(const Entry& entry) {
  return market::RouteByKey(entry.partition->topic->kind(), entry.row->record().key);
}

// Of a key's rows on two partitions the later wins, and a tombstone that wins leaves nothing.
std::vector<Entry> KeepLatest(const std::vector<Entry>& entries, bool keep_tombstones) {
  using Name = std::tuple<const Topic*, std::string_view, std::string_view>;
  const auto name_of = [](const Entry& entry) {
    const market::Contract* contract = entry.row->contract();
    return Name(entry.partition->topic, RouteOf(entry).symbol,
                contract != nullptr ? contract->symbol() : "");
  };
  const auto later = [](const Entry& a, const Entry& b) {
    return std::pair(a.row->time_ns(), a.partition->number) >
           std::pair(b.row->time_ns(), b.partition->number);
  };
  absl::flat_hash_map<Name, const Entry*> latest;
  latest.reserve(entries.size());
  for (const Entry& entry : entries) {
    const Entry*& best = latest[name_of(entry)];
    if (best == nullptr || later(entry, *best)) best = &entry;
  }
  std::vector<Entry> kept;
  for (const auto& [name, entry] : latest) {
    if (entry->row->tombstone() && !keep_tombstones) continue;
    if (entry->row->contract() != nullptr) {
      // A root's tombstone has already cleared its own partition.
      const auto root = latest.find(Name(std::get<0>(name), std::get<1>(name), ""));
      if (root != latest.end() && root->second->partition != entry->partition &&
          later(*root->second, *entry)) {
        continue;
      }
    }
    kept.push_back(*entry);
  }
  return kept;
}

class SnapshotSource final : public Source {
 public:
  SnapshotSource(std::vector<Entry> rows, event::SnapshotEnd end, Format format,
                 Resources& resources)
      : resources_(resources), format_(format), end_(end), rows_(std::move(rows)) {
    // Taken from the back.
    std::ranges::sort(rows_, std::greater<>(), [](const Entry& entry) {
      return std::pair(entry.partition->index, entry.row->offset());
    });
    for (const Entry& entry : rows_) bytes_ += entry.row->memory_bytes();
    resources_.snapshot_bytes.Add(bytes_);
  }
  ~SnapshotSource() override { resources_.snapshot_bytes.Add(-bytes_); }

  std::optional<Event> Take(int64_t& room, std::vector<ChunkRef>& out) override {
    const std::scoped_lock lock(mutex_);
    if (outbox_.empty()) EncodeSome(room);
    return outbox_.Take(room, out);
  }

  void Close() override {
    const std::scoped_lock lock(mutex_);
    rows_ = std::vector<Entry>();
    outbox_.Clear();
    resources_.snapshot_bytes.Add(-std::exchange(bytes_, 0));
  }

  int64_t backlog_bytes() const override {
    const std::scoped_lock lock(mutex_);
    return bytes_;
  }

 private:
  // Little enough that encoding it does not hold up the other streams of the calling thread.
  static constexpr int64_t kPieceBytes = int64_t{128} << 10;

  void EncodeSome(int64_t room) {
    thread_local market::Encoder encoder;
    ChunkPacker packer(resources_.buffered_bytes, 0, rows_.size());
    std::string update;
    int64_t freed = 0;
    for (int64_t left = std::clamp<int64_t>(room, 1, kPieceBytes); left > 0 && !rows_.empty();) {
      const Entry& entry = rows_.back();
      const kafka::Record record = entry.row->record();
      const market::Input input = {.partition = entry.partition->number,
                                   .epoch = record.epoch,
                                   .offset = record.offset,
                                   .time_ns = record.time_ns,
                                   .tombstone = record.tombstone,
                                   .key = record.key,
                                   .payload = record.value,
                                   .route = RouteOf(entry),
                                   .contract = entry.row->contract()};
      update.clear();
      if (format_ == Format::kTyped) {
        encoder.AppendTyped(entry.partition->topic->schema, input, update);
      } else {
        market::Encoder::AppendRaw(entry.partition->topic->schema, input, update);
      }
      packer.Add(update);
      left -= static_cast<int64_t>(update.size());
      freed += entry.row->memory_bytes();
      rows_.pop_back();
    }
    bytes_ -= freed;
    resources_.snapshot_bytes.Add(-freed);
    outbox_.Push(std::move(packer).Finish());
    if (rows_.empty()) outbox_.Push(end_);
  }

  Resources& resources_;
  const Format format_;
  const event::SnapshotEnd end_;

  mutable std::mutex mutex_;
  std::vector<Entry> rows_;
  int64_t bytes_ = 0;
  Outbox outbox_;
};

}  // namespace

std::shared_ptr<Source> MakeSnapshotSource(SnapshotRows rows, Format format, Resources& resources) {
  if (resources.snapshot_bytes.spent()) return nullptr;
  return std::make_shared<SnapshotSource>(KeepLatest(rows.rows, rows.is_part), rows.end, format,
                                          resources);
}

}  // namespace tickgate::dispatch
