#include "state/sorted_file.h"

#include <system_error>

#include "absl/strings/escaping.h"
#include "rocksdb/sst_file_reader.h"
#include "rocksdb/sst_file_writer.h"
#include "rocksdb/table.h"
#include "state/memory.h"

namespace tickgate::state {
namespace {

const rocksdb::Options& Tuning() {
  static const rocksdb::Options* const tuning = [] {
    rocksdb::BlockBasedTableOptions table;
    table.block_cache = NewBlockCache(SortedFile::kCacheBytes);
    table.block_size = size_t{32} << 10;
    auto* options = new rocksdb::Options();
    options->table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
    options->compression = rocksdb::kZSTD;
    options->compression_opts.level = 1;
    options->allow_fallocate = false;
    return options;
  }();
  return *tuning;
}

absl::Status Explain(const rocksdb::Status& status) {
  return status.ok() ? absl::OkStatus()
                     : absl::DataLossError(absl::Utf8SafeCEscape(status.ToString()));
}

}  // namespace

absl::StatusOr<int64_t> SortedFile::Write(
    const std::filesystem::path& path,
    std::span<const std::pair<std::string, std::string_view>> entries) {
  const std::string draft = path.string() + ".new";
  rocksdb::SstFileWriter writer(rocksdb::EnvOptions(Tuning()), Tuning(), nullptr,
                                /*invalidate_page_cache=*/false);
  rocksdb::Status status = writer.Open(draft);
  for (const auto& [key, value] : entries) {
    if (status.ok()) status = writer.Put(key, value);
  }
  rocksdb::ExternalSstFileInfo info;
  if (status.ok()) status = writer.Finish(&info);
  if (status.ok()) status = Tuning().env->RenameFile(draft, path);
  if (status.ok()) return static_cast<int64_t>(info.file_size);
  std::error_code ignored;
  std::filesystem::remove(draft, ignored);
  return Explain(status);
}

absl::StatusOr<std::shared_ptr<SortedFile>> SortedFile::Open(const std::filesystem::path& path) {
  auto reader = std::make_unique<rocksdb::SstFileReader>(Tuning());
  if (const rocksdb::Status status = reader->Open(path); !status.ok()) return Explain(status);
  return std::make_shared<SortedFile>(std::move(reader));
}

SortedFile::SortedFile(std::unique_ptr<rocksdb::SstFileReader> reader)
    : reader_(std::move(reader)) {}
SortedFile::~SortedFile() = default;

SortedFile::Cursor SortedFile::Read() const { return Cursor(reader_->NewIterator({})); }

SortedFile::Cursor::Cursor(rocksdb::Iterator* iterator) : iterator_(iterator) {}
SortedFile::Cursor::~Cursor() = default;

bool SortedFile::Cursor::Seek(std::string_view key) {
  iterator_->Seek(key);
  return Check();
}

bool SortedFile::Cursor::Next() {
  iterator_->Next();
  return Check();
}

bool SortedFile::Cursor::Check() {
  if (!iterator_->Valid()) status_.Update(Explain(iterator_->status()));
  return iterator_->Valid() && status_.ok();
}

std::string_view SortedFile::Cursor::key() const { return iterator_->key().ToStringView(); }
std::string_view SortedFile::Cursor::value() const { return iterator_->value().ToStringView(); }

}  // namespace tickgate::state
