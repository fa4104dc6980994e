#include "gateway/cache/segment_builder.h"

#include <algorithm>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_join.h"
#include "gateway/cache/keys.h"
#include "market/intake.h"

namespace tickgate::gateway {
namespace {

constexpr size_t kBlockBytes = size_t{32} << 10;
// What the tables in memory spend on each, which is more than a file does.
constexpr int64_t kRunBytes = 2'048;
constexpr int64_t kSymbolBytes = 256;
constexpr int64_t kContractBytes = 48;

}  // namespace

uint32_t SymbolChecksum(std::string_view symbol) {
  return static_cast<uint32_t>(absl::ComputeCrc32c(symbol));
}

uint32_t SpellingsChecksum(const dispatch::Topic& topic) {
  return SymbolChecksum(
      absl::StrJoin(topic.schema.settings().spellings, ",", absl::PairFormatter("=")));
}

SegmentBuilder::Run& SegmentBuilder::StartRun(const dispatch::Partition& partition,
                                              const Origin& origin, int64_t from) {
  Run& run = runs_.emplace_back(&partition, origin);
  run.about.set_topic(partition.topic->name());
  run.about.set_partition(partition.number);
  run.about.set_topic_id(origin.topic_id);
  run.about.set_lineage(origin.lineage);
  run.about.set_from_offset(from);
  run.about.set_to_offset(from);
  run.about.set_min_time_ns(dispatch::kForeverNs);
  run.about.set_last_offset(-1);
  run.about.set_last_epoch(kafka::kNoEpoch);
  run.about.set_has_contracts(partition.topic->has_contracts());
  run.about.set_spellings(SpellingsChecksum(*partition.topic));
  run.about.set_intake(market::Intake::Checksum(partition.topic->schema.settings()));
  bytes_ += kRunBytes;
  return *(last_runs_[&partition] = &run);
}

void SegmentBuilder::Add(const dispatch::Batch& batch,
                         absl::FunctionRef<Intake*(const dispatch::Partition&)> intake_of) {
  const auto run_for = [this](const dispatch::Partition& partition, const Intake& intake) {
    Run* run = last_runs_[&partition];
    const bool goes_on =
        run != nullptr && run->about.to_offset() == intake.offset && run->origin == intake.origin;
    return goes_on ? run : &StartRun(partition, intake.origin, intake.offset);
  };
  const dispatch::Partition* partition = nullptr;
  Intake* intake = nullptr;
  Run* run = nullptr;
  for (uint32_t i = 0; i < batch.entries().size(); ++i) {
    const dispatch::Batch::Entry& entry = batch.entries()[i];
    if (entry.partition != partition) {
      partition = entry.partition;
      intake = intake_of(*partition);
      run = nullptr;
    }
    if (intake == nullptr || entry.offset < intake->offset) continue;
    if (run == nullptr) run = run_for(*partition, *intake);
    if (run->about.last_offset() >= 0 && run->about.last_epoch() != entry.epoch) {
      run->about.set_to_offset(entry.offset);
      run = &StartRun(*partition, intake->origin, entry.offset);
    }
    Append(*run, batch, i);
    run->about.set_to_offset(intake->offset = entry.offset + 1);
  }
  for (const dispatch::Batch::Span& span : batch.spans()) {
    intake = intake_of(*span.partition);
    if (intake == nullptr || intake->offset >= span.end.next_offset) continue;
    run_for(*span.partition, *intake)->about.set_to_offset(span.end.next_offset);
    intake->offset = span.end.next_offset;
  }
}

void SegmentBuilder::Append(Run& run, const dispatch::Batch& batch, uint32_t i) {
  const dispatch::Batch::Entry& entry = batch.entries()[i];
  Manifest::Run& about = run.about;
  about.set_min_time_ns(std::min(about.min_time_ns(), entry.time_ns));
  about.set_max_time_ns(std::max(about.max_time_ns(), entry.time_ns));
  about.set_last_offset(entry.offset);
  about.set_last_epoch(entry.epoch);
  about.set_last_time_ns(entry.time_ns);

  Symbol& symbol = run.symbols[batch.symbol(entry)];
  if (symbol.blocks.empty() || symbol.blocks.back().records.bytes().size() >= kBlockBytes) {
    if (!symbol.blocks.empty()) symbol.blocks.back().records.bytes().shrink_to_fit();
    symbol.blocks.emplace_back();
    bytes_ += kSymbolBytes + entry.symbol_bytes;
  }
  Block& block = symbol.blocks.back();
  bytes_ -= std::ssize(block.records.bytes());
  block.records.Add(batch.record(entry));
  bytes_ += std::ssize(block.records.bytes());

  const market::Contract* contract = batch.contract(i);
  if (!about.has_contracts() || (contract == nullptr && !entry.tombstone)) return;
  const auto here = static_cast<uint32_t>(symbol.blocks.size() - 1);
  const auto [last, is_new] = symbol.last_blocks.try_emplace(
      contract != nullptr ? contract->padded : market::Contract().padded, here);
  ++block.rows;
  if (is_new) {
    bytes_ += kContractBytes;
    return;
  }
  Block& former = symbol.blocks[std::exchange(last->second, here)];
  --former.rows;
  former.replaced_by = entry.offset;
}

std::string SegmentBuilder::ListContracts(const Symbol& symbol) {
  std::vector<std::string_view> contracts;
  contracts.reserve(symbol.last_blocks.size());
  for (const auto& [name, block] : symbol.last_blocks) {
    contracts.emplace_back(name.data(), name.size());
  }
  std::ranges::sort(contracts);
  return absl::StrJoin(contracts, "");
}

std::string SegmentBuilder::Summarize(const Symbol& symbol, std::string_view contracts) {
  internal::v1::RootSummary summary;
  summary.set_fingerprint(uint64_t{symbol.last_blocks.size()} << 32 | SymbolChecksum(contracts));
  for (const Block& block : symbol.blocks) {
    summary.add_last_offsets(block.records.last_offset());
    summary.add_replaced_by(block.rows > 0 ? INT64_MAX : block.replaced_by);
  }
  return summary.SerializeAsString();
}

absl::StatusOr<SegmentBuilder::Written> SegmentBuilder::Write(const std::filesystem::path& path,
                                                              int64_t wall_ns,
                                                              IsCurrent is_current) const {
  Manifest manifest;
  manifest.set_version(kSegmentVersion);
  manifest.set_written_ns(wall_ns);
  std::deque<std::string> made;
  std::vector<std::pair<std::string, std::string_view>> entries;
  for (const Run& run : runs_) {
    if (!is_current(*run.partition, run.origin)) continue;
    const auto number = static_cast<uint32_t>(manifest.runs_size());
    Manifest::Run& about = *manifest.add_runs() = run.about;
    for (const auto& [name, symbol] : run.symbols) {
      about.add_symbols(SymbolChecksum(name));
      for (const Block& block : symbol.blocks) {
        entries.emplace_back(keys::Block(number, name, block.records.last_offset()),
                             block.records.bytes());
      }
      if (!about.has_contracts()) continue;
      const std::string& contracts = made.emplace_back(ListContracts(symbol));
      entries.emplace_back(keys::Contracts(number, name), contracts);
      entries.emplace_back(keys::Summary(number, name),
                           made.emplace_back(Summarize(symbol, contracts)));
    }
  }
  entries.emplace_back(keys::kManifest, made.emplace_back(manifest.SerializeAsString()));
  std::ranges::sort(entries, {},
                    [](const auto& entry) -> const std::string& { return entry.first; });
  const absl::StatusOr<int64_t> bytes = state::SortedFile::Write(path, entries);
  if (!bytes.ok()) return bytes.status();
  return Written{std::move(manifest), *bytes};
}

}  // namespace tickgate::gateway
