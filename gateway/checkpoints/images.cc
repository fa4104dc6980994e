#include "gateway/checkpoints/images.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace tickgate::gateway::checkpoint {
namespace {

// What a header may make us reserve before its rows have borne it out.
constexpr uint64_t kMaxReservedRows = 4'000'000;

bool Fits(const dispatch::Row& row) { return row.record().value.size() <= kMaxRowBytes; }

// Encodes rows one at a time, in the order of their keys: RocksDB takes them several times faster
// so, and they can be compared with the stored ones in one pass.
class SortedRows {
 public:
  SortedRows(std::string_view prefix, const std::vector<dispatch::RowRef>& rows) : prefix_(prefix) {
    rows_.reserve(rows.size());
    for (const dispatch::RowRef& row : rows) rows_.push_back({RowName::Of(*row), row.get()});
    std::ranges::sort(rows_, {}, &Entry::name);
    Encode();
  }

  bool done() const { return index_ == rows_.size(); }
  const dispatch::Row& row() const { return *rows_[index_].row; }
  std::string_view key() const { return key_; }
  std::string_view value() const { return value_; }
  void Next() {
    ++index_;
    Encode();
  }

 private:
  struct Entry {
    RowName name;
    const dispatch::Row* row;
  };

  void Encode() {
    if (done()) return;
    EncodeRowKey(prefix_, rows_[index_].name, key_);
    EncodeRow(row(), value_);
  }

  std::string_view prefix_;
  std::vector<Entry> rows_;
  size_t index_ = 0;
  std::string key_;
  std::string value_;
};

// Brings the current row's key up to date and moves on. `stored` is what the key holds, if known.
// Returns whether the row was kept.
bool WriteRow(SortedRows& rows, std::optional<std::string_view> stored, Ledger& ledger, Emit emit) {
  const bool fits = Fits(rows.row());
  if (fits) {
    ledger.Put(rows.key(), rows.row().offset(), rows.value());
    if (stored != rows.value()) emit(rows.key(), rows.value());
  } else {
    ledger.Remove(rows.key());
    emit(rows.key(), std::nullopt);
  }
  rows.Next();
  return fits;
}

}  // namespace

void Ledger::Put(std::string_view key, int64_t offset, std::string_view value) {
  const uint64_t key_hash = StableHash(key);
  const uint64_t fingerprint = Fingerprint(key_hash, offset, value);
  sum_ += fingerprint - std::exchange(fingerprints_[key_hash], fingerprint);
}

void Ledger::Remove(std::string_view key) {
  if (const auto removed = fingerprints_.extract(StableHash(key))) sum_ -= removed.mapped();
}

absl::StatusOr<std::optional<Header>> ReadHeader(const state::Store& store,
                                                 const kafka::TopicPartition& partition) {
  const absl::StatusOr<std::optional<std::string>> value = store.Get(Prefix(partition));
  if (!value.ok()) return value.status();
  return value->has_value() ? DecodeHeader(**value) : std::nullopt;
}

absl::StatusOr<dispatch::PartitionImage> ReadImage(const state::Store& store,
                                                   const kafka::TopicPartition& partition,
                                                   const std::string& topic_id, Ledger& ledger) {
  const std::string prefix = Prefix(partition);
  ledger = {};
  std::optional<Header> header;
  std::vector<dispatch::RowRef> rows;
  bool readable = true;
  const auto is_wanted = [&] {
    return header && header->partition == partition && header->topic_id == topic_id;
  };
  // One scan, so that header and rows are of one moment even while a follower writes.
  absl::Status scanned = store.Read(/*fill_cache=*/false)
                             .Scan(prefix, [&](std::string_view key, std::string_view value) {
                               if (key == prefix) {
                                 header = DecodeHeader(value);
                                 readable = header.has_value();
                                 if (!is_wanted()) return;
                                 rows.reserve(std::min(header->digest.rows, kMaxReservedRows));
                                 ledger.Reserve(rows.capacity());
                               } else if (is_wanted()) {
                                 dispatch::RowRef row = DecodeRow(key, value);
                                 if (row == nullptr) {
                                   readable = false;
                                   return;
                                 }
                                 ledger.Put(key, row->offset(), value);
                                 rows.push_back(std::move(row));
                               }
                             });
  if (!scanned.ok()) return scanned;
  if (!readable) return absl::DataLossError("it is malformed, or of another version");
  if (!is_wanted()) return absl::NotFoundError("there is none");
  if (ledger.digest() != header->digest) {
    return absl::DataLossError(absl::StrCat("its ", rows.size(), " rows are not the ",
                                            header->digest.rows, " that it was saved with"));
  }
  return dispatch::PartitionImage{.partition = partition,
                                  .topic_id = topic_id,
                                  .position = header->position,
                                  .complete_since_ns = header->complete_since_ns,
                                  .evicted = header->evicted,
                                  .whole = true,
                                  .rows = std::move(rows)};
}

absl::Status WriteImage(const state::Store& store, const dispatch::PartitionImage& image,
                        Ledger& ledger, Emit emit) {
  const std::string prefix = Prefix(image.partition);
  SortedRows rows(prefix, image.rows);
  bool complete = !image.evicted;
  if (image.whole) {
    ledger = {};
    ledger.Reserve(image.rows.size());
    absl::Status scanned = store.Read(/*fill_cache=*/false)
                               .Scan(prefix, [&](std::string_view key, std::string_view value) {
                                 if (key == prefix) return;
                                 while (!rows.done() && rows.key() < key) {
                                   complete &= WriteRow(rows, std::nullopt, ledger, emit);
                                 }
                                 if (!rows.done() && rows.key() == key) {
                                   complete &= WriteRow(rows, value, ledger, emit);
                                 } else {
                                   emit(key, std::nullopt);
                                 }
                               });
    if (!scanned.ok()) return scanned;
  } else {
    const absl::StatusOr<std::optional<Header>> base = ReadHeader(store, image.partition);
    if (!base.ok()) return base.status();
    if (!base->has_value() || (*base)->topic_id != image.topic_id ||
        (*base)->digest != ledger.digest()) {
      return absl::AbortedError(absl::StrCat("the checkpoint of ", image.partition.topic, "/",
                                             image.partition.partition,
                                             " has changed since this gateway last used it"));
    }
    complete &= !(*base)->evicted;
  }
  while (!rows.done()) complete &= WriteRow(rows, std::nullopt, ledger, emit);

  emit(prefix, EncodeHeader({.partition = image.partition,
                             .topic_id = image.topic_id,
                             .position = image.position,
                             .complete_since_ns = image.complete_since_ns,
                             .evicted = !complete,
                             .digest = ledger.digest()}));
  return absl::OkStatus();
}

}  // namespace tickgate::gateway::checkpoint
