#include "state/store.h"

#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/mutex.h"
#include "rocksdb/convenience.h"
#include "rocksdb/db.h"
#include "rocksdb/filter_policy.h"
#include "rocksdb/slice_transform.h"
#include "rocksdb/table.h"
#include "rocksdb/write_batch.h"
#include "state/folder.h"
#include "state/memory.h"

namespace tickgate::state {
namespace {

namespace fs = std::filesystem;

// Shorter than a prefix, so it is no caller's key and no scan meets it.
constexpr std::string_view kBookmarkKey = "mark";
// Opening reads the whole log, so attempts that fail are this many times their length apart.
constexpr int64_t kReopenSpacing = 20;

rocksdb::Options Tuning(const Store::Options& wanted) {
  const int64_t memory_bytes = wanted.memory_bytes;
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = NewBlockCache(memory_bytes / 2);
  table.cache_index_and_filter_blocks = true;
  table.pin_l0_filter_and_index_blocks_in_cache = true;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(/*bits_per_key=*/10));
  table.block_size = size_t{16} << 10;

  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.prefix_extractor.reset(rocksdb::NewFixedPrefixTransform(kPrefixBytes));
  options.memtable_prefix_bloom_size_ratio = 0.02;
  // A scan seeks in every sorted run, and steps over each old version that the write buffer holds.
  options.write_buffer_size = memory_bytes / (wanted.favour_reads ? 32 : 4);
  if (wanted.favour_reads) options.level0_file_num_compaction_trigger = 1;
  options.max_write_buffer_number = 2;
  options.write_buffer_manager = WriteBuffers();
  options.compression = rocksdb::kLZ4Compression;
  options.max_open_files = 128;
  options.allow_fallocate = false;
  // A crash may cut the log's last write short. Damage anywhere else is reported, not skipped.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.max_log_file_size = size_t{1} << 20;
  options.keep_log_file_num = 2;
  options.stats_dump_period_sec = 0;
  return options;
}

absl::Status Explain(const Folder& folder, const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const std::string cause = absl::Utf8SafeCEscape(status.ToString());
  if (status.IsNoSpace()) {
    return absl::ResourceExhaustedError(folder.Describe("is on a full disk: " + cause));
  }
  if (status.IsIOError() && !status.IsPathNotFound()) {
    return absl::InternalError(folder.Describe("cannot be read or written: " + cause));
  }
  return absl::DataLossError(
      folder.Describe(absl::StrCat("is damaged (", cause, "); remove it to start afresh")));
}

// The database gets its name only once it is complete. From then on a missing file is damage, and
// never a reason to start empty.
absl::Status CreateIfAbsent(const Folder& folder, const fs::path& path, rocksdb::Options options) {
  std::error_code error;
  if (fs::exists(path, error)) return absl::OkStatus();
  const fs::path draft = path.string() + ".new";
  fs::remove_all(draft, error);
  options.create_if_missing = true;
  std::unique_ptr<rocksdb::DB> db;
  const rocksdb::Status status = rocksdb::DB::Open(options, draft, &db);
  if (!status.ok()) return Explain(folder, status);
  db.reset();
  fs::rename(draft, path, error);
  return error ? Explain(folder, rocksdb::Status::IOError(error.message())) : absl::OkStatus();
}

absl::Status ShortKeyError() {
  return absl::InvalidArgumentError(
      absl::StrCat("a key is shorter than its prefix of ", kPrefixBytes, " bytes"));
}

// The last write of each key in a batch. No value stands for a deletion.
struct PendingWrites : rocksdb::WriteBatch::Handler {
  void Put(const rocksdb::Slice& key, const rocksdb::Slice& value) override {
    values[key.ToStringView()] = value.ToString();
  }
  void Delete(const rocksdb::Slice& key) override { values[key.ToStringView()].reset(); }

  absl::flat_hash_map<std::string, std::optional<std::string>> values;
};

}  // namespace

// After a failed write RocksDB may refuse all others, even once DB::Resume has succeeded
// (facebook/rocksdb#12998). So the database is opened again, and meanwhile read through a read-only
// instance, which needs no room on the disk.
struct Store::Impl {
  using Database = absl::StatusOr<std::shared_ptr<rocksdb::DB>>;

  Database Open(bool read_only) const {
    std::unique_ptr<rocksdb::DB> db;
    rocksdb::Options options = tuning;
    // Its views may outlast the files, which the next writer merges.
    if (read_only) options.max_open_files = -1;
    const rocksdb::Status status = read_only ? rocksdb::DB::OpenForReadOnly(options, path, &db)
                                             : rocksdb::DB::Open(options, path, &db);
    if (!status.ok()) return Explain(*folder, status);
    return std::move(db);
  }

  Database Readable() const {
    const MutexLock lock(mutex);
    return readable;
  }
  void SetReadable(Database db) {
    const MutexLock lock(mutex);
    std::swap(readable, db);  // The former one closes after the lock is released.
  }

  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const {
    const Database db = Readable();
    if (!db.ok()) return db.status();
    std::string value;
    const rocksdb::Status status = (*db)->Get({}, key, &value);
    if (status.IsNotFound()) return std::nullopt;
    if (!status.ok()) return Explain(*folder, status);
    return value;
  }

  absl::Status Change(absl::FunctionRef<rocksdb::Status(rocksdb::DB&)> change) {
    if (writable == nullptr) Reopen();
    if (writable == nullptr) return failure;
    failure = Explain(*folder, change(*writable));
    if (failure.ok()) return failure;
    rocksdb::CancelAllBackgroundWork(writable.get(), /*wait=*/true);
    failed = std::exchange(writable, nullptr);
    SetReadable(Open(/*read_only=*/true));
    return failure;
  }

  void Reopen() {
    const int64_t start_ns = MonotonicNs();
    if (!failed.expired() || start_ns < reopen_ns) return;
    const Database db = Open(/*read_only=*/false);
    if (db.ok()) {
      writable = *db;
      SetReadable(db);
    } else {
      failure = db.status();
      reopen_ns = start_ns + (kReopenSpacing * (MonotonicNs() - start_ns));
    }
  }

  std::unique_ptr<Folder> folder;
  fs::path path;
  rocksdb::Options tuning;
  mutable Mutex mutex;
  Database readable ABSL_GUARDED_BY(mutex);

  // The writing thread's.
  std::shared_ptr<rocksdb::DB> writable;  // Null after a failure.
  std::weak_ptr<rocksdb::DB> failed;      // While a view has it, it holds RocksDB's lock.
  absl::Status failure;
  int64_t reopen_ns = 0;
};

struct Store::Batch::Impl {
  bool Accept(std::string_view key) {
    if (key.size() < kPrefixBytes) status.Update(ShortKeyError());
    return status.ok();
  }
  void Note(const rocksdb::Status& result) {
    if (!result.ok()) status.Update(absl::InvalidArgumentError(result.ToString()));
  }

  const Store* store = nullptr;
  rocksdb::WriteBatch writes;
  std::optional<PendingWrites> pending;  // Kept from the first Get on: most batches never read.
  absl::Status status;
};

struct Store::View::Impl {
  const Folder* folder = nullptr;
  Store::Impl::Database db;
  std::unique_ptr<rocksdb::Iterator> iterator;  // It holds the snapshot. Null without a database.
};

Store::Store(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Store::~Store() = default;

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const Options& options) {
  absl::StatusOr<std::unique_ptr<Folder>> folder = Folder::Claim(options.path, options.label);
  if (!folder.ok()) return folder.status();
  auto impl = std::make_unique<Impl>();
  impl->folder = *std::move(folder);
  impl->path = impl->folder->path() / "db";
  impl->tuning = Tuning(options);
  absl::Status status = CreateIfAbsent(*impl->folder, impl->path, impl->tuning);
  if (status.ok()) status = impl->Change([](rocksdb::DB& db) { return db.VerifyChecksum(); });
  if (!status.ok()) return status;
  return std::unique_ptr<Store>(new Store(std::move(impl)));
}

absl::StatusOr<std::optional<std::string>> Store::Get(std::string_view key) const {
  if (key.size() < kPrefixBytes) return ShortKeyError();
  return impl_->Get(key);
}

absl::StatusOr<std::optional<std::string>> Store::GetBookmark() const {
  return impl_->Get(kBookmarkKey);
}

Store::View Store::Read(bool fill_cache) const {
  rocksdb::ReadOptions options;
  options.fill_cache = fill_cache;
  options.prefix_same_as_start = true;
  auto view = std::make_unique<View::Impl>();
  view->folder = impl_->folder.get();
  view->db = impl_->Readable();
  if (view->db.ok()) view->iterator.reset((*view->db)->NewIterator(options));
  return View(std::move(view));
}

absl::Status Store::Write(Batch& batch) {
  absl::Status status = batch.impl_->status;
  if (status.ok()) {
    status = impl_->Change([&](rocksdb::DB& db) { return db.Write({}, &batch.impl_->writes); });
  }
  batch.Clear();
  return status;
}

absl::Status Store::Sync() {
  return impl_->Change([](rocksdb::DB& db) { return db.SyncWAL(); });
}

absl::Status Store::Clear() {
  return impl_->Change([](rocksdb::DB& db) {
    rocksdb::ReadOptions options;
    options.total_order_seek = true;
    const std::unique_ptr<rocksdb::Iterator> last(db.NewIterator(options));
    last->SeekToLast();
    if (!last->Valid()) return last->status();
    return db.DeleteRange({}, db.DefaultColumnFamily(), "", last->key().ToString() + '\0');
  });
}

Store::Batch::Batch(const Store& store) : impl_(std::make_unique<Impl>()) { impl_->store = &store; }
Store::Batch::~Batch() = default;

void Store::Batch::Put(std::string_view key, std::string_view value) {
  if (!impl_->Accept(key)) return;
  impl_->Note(impl_->writes.Put(key, value));
  if (impl_->pending) impl_->pending->Put(key, value);
}

void Store::Batch::Delete(std::string_view key) {
  if (!impl_->Accept(key)) return;
  impl_->Note(impl_->writes.Delete(key));
  if (impl_->pending) impl_->pending->Delete(key);
}

void Store::Batch::SetBookmark(std::string_view value) {
  impl_->Note(impl_->writes.Put(kBookmarkKey, value));
}

absl::StatusOr<std::optional<std::string>> Store::Batch::Get(std::string_view key) {
  if (!impl_->pending) impl_->Note(impl_->writes.Iterate(&impl_->pending.emplace()));
  const auto found = impl_->pending->values.find(key);
  if (found != impl_->pending->values.end()) return found->second;
  return impl_->store->Get(key);
}

void Store::Batch::Clear() {
  impl_->writes.Clear();
  impl_->pending.reset();
  impl_->status = absl::OkStatus();
}

size_t Store::Batch::bytes() const { return impl_->writes.GetDataSize(); }

Store::View::View(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Store::View::View(View&&) noexcept = default;
Store::View& Store::View::operator=(View&&) noexcept = default;
Store::View::~View() = default;

absl::Status Store::View::Scan(
    std::string_view start,
    absl::FunctionRef<void(std::string_view key, std::string_view value)> visit) {
  if (start.size() < kPrefixBytes) return ShortKeyError();
  if (!impl_->db.ok()) return impl_->db.status();
  rocksdb::Iterator& it = *impl_->iterator;
  for (it.Seek(start); it.Valid() && it.key().starts_with(start); it.Next()) {
    visit(it.key().ToStringView(), it.value().ToStringView());
  }
  return Explain(*impl_->folder, it.status());
}

}  // namespace tickgate::state
