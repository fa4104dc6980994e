#include "gateway/cache/segment_reader.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "gateway/cache/keys.h"

namespace tickgate::gateway {
namespace {

constexpr size_t kSampled = 16;

using internal::v1::RootSummary;
using Cursor = state::SortedFile::Cursor;

std::optional<RootSummary> SummaryOf(Cursor& cursor, uint32_t run, std::string_view root) {
  const std::string key = keys::Summary(run, root);
  RootSummary summary;
  if (!cursor.Seek(key) || cursor.key() != key || !summary.ParseFromString(cursor.value()) ||
      summary.last_offsets_size() != summary.replaced_by_size()) {
    return std::nullopt;
  }
  return summary;
}

// Whether the second run has each of the root's contracts that the first has.
bool HasAllOf(Cursor& first, uint32_t first_run, Cursor& second, uint32_t second_run,
              std::string_view root) {
  constexpr size_t kBytes = sizeof(market::Contract::padded);
  const auto seek = [&](Cursor& cursor, uint32_t run) {
    const std::string key = keys::Contracts(run, root);
    return cursor.Seek(key) && cursor.key() == key;
  };
  if (!seek(first, first_run) || !seek(second, second_run)) return false;
  std::string_view wanted = first.value();
  const std::string_view had = second.value();
  for (size_t at = 0; at + kBytes <= had.size() && !wanted.empty(); at += kBytes) {
    if (wanted.starts_with(had.substr(at, kBytes))) wanted.remove_prefix(kBytes);
  }
  return wanted.empty();
}

// Copies records symbol by symbol, and lowers `to` whenever they are too many.
class Gatherer {
 public:
  Gatherer(const RunIn& run, const RunQuery& query)
      : run_(run), query_(query), cursor_(run.file->Read()), to_(query.to) {}

  void AddSymbol(std::string_view symbol) {
    symbol_bytes_ = 0;
    if (query_.latest_before >= 0) return AddLatest(symbol);
    const std::string first = keys::Block(run_.number, symbol, query_.from);
    const std::string_view start =
        std::string_view(first).substr(0, first.size() - sizeof(int64_t));
    // A longer symbol that has a zero byte may lie in between.
    for (bool more = cursor_.Seek(first); more && cursor_.key().starts_with(start);
         more = cursor_.Next()) {
      if (cursor_.key().size() == first.size() && !AddBlock()) break;
    }
  }

  void AddPrefix(std::string_view prefix) {
    const std::string start = keys::Blocks(run_.number, prefix);
    std::vector<std::string> roots;
    for (bool more =
             cursor_.Seek(query_.latest_before >= 0 ? keys::Summary(run_.number, prefix) : start);
         more && cursor_.key().substr(1).starts_with(std::string_view(start).substr(1));
         more = cursor_.Next()) {
      const std::string_view key = cursor_.key();
      if (query_.latest_before >= 0) {
        roots.emplace_back(key.substr(keys::kHeadBytes));
      } else if (key.size() >= start.size() + keys::kTailBytes && key[0] == start[0] &&
                 keys::LastOffsetOf(key) >= query_.from) {
        symbol_bytes_ = 0;
        AddBlock();
      }
    }
    for (const std::string& root : roots) AddLatest(root);
  }

  absl::StatusOr<int64_t> Finish(RecordPacker& out, int64_t& records) {
    if (!cursor_.status().ok()) return cursor_.status();
    if (malformed_) return absl::DataLossError("a block is malformed");
    Trim();
    for (const Copy& copy : copies_) out.Add(View(copy));
    records += std::ssize(copies_);
    return to_;
  }

 private:
  struct Copy {
    kafka::Record record;  // Only the sizes of its views count.
    size_t at = 0;
  };

  void AddLatest(std::string_view root) {
    symbol_bytes_ = 0;
    const std::optional<RootSummary> summary = SummaryOf(cursor_, run_.number, root);
    const auto replaces_all = [&](const RunIn& later) {
      Cursor cursor = later.file->Read();
      const std::optional<RootSummary> other = SummaryOf(cursor, later.number, root);
      return other && (other->fingerprint() == summary->fingerprint() ||
                       HasAllOf(cursor_, run_.number, cursor, later.number, root));
    };
    if (!summary || std::ranges::any_of(query_.later, replaces_all)) return;
    for (int i = 0; i < summary->last_offsets_size(); ++i) {
      const int64_t last = summary->last_offsets(i);
      if (last < query_.from || summary->replaced_by(i) < query_.latest_before) continue;
      const std::string key = keys::Block(run_.number, root, last);
      malformed_ |= !cursor_.Seek(key) || cursor_.key() != key;
      if (malformed_ || !AddBlock()) break;
    }
  }

  // Of the cursor. Returns false if it reaches `to_`.
  bool AddBlock() {
    bool more = true;
    malformed_ |= !Unpack(cursor_.value(), [&](const kafka::Record& record) {
      more = record.offset < to_;
      if (!more || record.offset < query_.from || !query_.selection.InWindow(record.time_ns))
        return more;
      copies_.push_back({record, bytes_.size()});
      bytes_.append(record.key).append(record.value);
      symbol_bytes_ += static_cast<int64_t>(record.key.size() + record.value.size());
      if (symbol_bytes_ >= query_.bytes) to_ = record.offset + 1;
      // Every offset counts then, so the first records tell about how many will do.
      if (copies_.size() == kSampled && query_.selection.symbols.all() &&
          query_.latest_before < 0) {
        const int64_t each = 1 + static_cast<int64_t>(bytes_.size() / kSampled);
        to_ = std::min(to_, query_.from + std::max<int64_t>(query_.bytes / each, kSampled));
      }
      return true;
    });
    if (std::ssize(bytes_) > 4 * std::max(query_.bytes, dispatch::kStreamBytes)) {
      Trim();
      std::string kept;
      for (Copy& copy : copies_) {
        const kafka::Record record = View(copy);
        copy.at = kept.size();
        kept.append(record.key).append(record.value);
      }
      bytes_.swap(kept);
    }
    return more;
  }

  void Trim() {
    const auto offset_of = [](const Copy& copy) { return copy.record.offset; };
    if (!std::ranges::is_sorted(copies_, {}, offset_of)) std::ranges::sort(copies_, {}, offset_of);
    while (!copies_.empty() && copies_.back().record.offset >= to_) copies_.pop_back();
    int64_t room = std::max<int64_t>(query_.bytes, 1);
    size_t count = 0;
    for (; count < copies_.size() && room > 0; ++count) {
      room -= static_cast<int64_t>(copies_[count].record.key.size() +
                                   copies_[count].record.value.size());
    }
    if (count < copies_.size()) to_ = copies_[count].record.offset;
    copies_.resize(count);
  }

  kafka::Record View(const Copy& copy) const {
    kafka::Record record = copy.record;
    record.key = {bytes_.data() + copy.at, record.key.size()};
    record.value = {bytes_.data() + copy.at + record.key.size(), record.value.size()};
    return record;
  }

  const RunIn& run_;
  const RunQuery& query_;
  Cursor cursor_;
  int64_t to_;
  std::vector<Copy> copies_;
  std::string bytes_;
  int64_t symbol_bytes_ = 0;
  bool malformed_ = false;
};

}  // namespace

absl::StatusOr<Manifest> ReadManifest(const state::SortedFile& file) {
  Cursor cursor = file.Read();
  Manifest manifest;
  if (cursor.Seek(keys::kManifest) && cursor.key() == keys::kManifest &&
      manifest.ParseFromString(cursor.value())) {
    if (manifest.version() == kSegmentVersion) return manifest;
    return absl::FailedPreconditionError("it has another version of the format");
  }
  return cursor.status().ok() ? absl::DataLossError("it has no manifest") : cursor.status();
}

absl::StatusOr<int64_t> ReadRun(const RunIn& run, const RunQuery& query, RecordPacker& out,
                                int64_t& records) {
  Gatherer gatherer(run, query);
  for (const std::string_view symbol : query.named) gatherer.AddSymbol(symbol);
  for (const std::string& prefix : query.selection.symbols.prefixes()) gatherer.AddPrefix(prefix);
  return gatherer.Finish(out, records);
}

}  // namespace tickgate::gateway
