// One file of the history cache. It holds runs: ranges of a partition's offsets, each of one leader
// epoch, with their records in blocks by symbol. docs/history.md has the format.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "dispatch/batches/batch.h"
#include "dispatch/resources.h"
#include "gateway/cache/packed_records.h"
#include "state/sorted_file.h"
#include "tickgate/internal/v1/history.pb.h"

namespace tickgate::gateway {

using Manifest = internal::v1::SegmentManifest;

inline constexpr int kSegmentVersion = 1;

// These two are the same in every process.
uint32_t SymbolChecksum(std::string_view symbol);
uint32_t SpellingsChecksum(const dispatch::Topic& topic);

// The log that a partition's records are from, and the tenure in which the cache has checked that.
struct Origin {
  std::string topic_id;
  uint64_t lineage = 0;
  uint64_t tenure = 0;

  bool operator==(const Origin&) const = default;
};

struct Intake {
  Origin origin;
  int64_t offset = 0;
};

// Collects runs in memory. One thread uses it.
class SegmentBuilder {
 public:
  // Takes the records of each partition that has an intake, from its offset on, and moves that. The
  // batch must follow on from there.
  void Add(const dispatch::Batch& batch,
           absl::FunctionRef<Intake*(const dispatch::Partition&)> intake_of);
  bool empty() const { return runs_.empty(); }
  // Of memory, and no less than a file of it takes.
  int64_t bytes() const { return bytes_; }

  // The runs for which this says no are left out.
  using IsCurrent = absl::FunctionRef<bool(const dispatch::Partition&, const Origin&)>;
  struct Written {
    Manifest manifest;
    int64_t bytes = 0;
  };
  // More may be added afterwards, and all of it written again.
  absl::StatusOr<Written> Write(const std::filesystem::path& path, int64_t wall_ns,
                                IsCurrent is_current) const;

 private:
  struct Block {
    RecordPacker records;
    int64_t rows = 0;  // Contracts whose last record so far is here.
    int64_t replaced_by = 0;
  };
  struct Symbol {
    std::vector<Block> blocks;
    absl::flat_hash_map<std::array<char, 21>, uint32_t> last_blocks;  // By contract.
  };
  struct Run {
    const dispatch::Partition* partition = nullptr;
    Origin origin;
    Manifest::Run about;
    absl::flat_hash_map<std::string, Symbol> symbols;
  };

  Run& StartRun(const dispatch::Partition& partition, const Origin& origin, int64_t from);
  void Append(Run& run, const dispatch::Batch& batch, uint32_t i);
  static std::string ListContracts(const Symbol& symbol);
  static std::string Summarize(const Symbol& symbol, std::string_view contracts);

  std::deque<Run> runs_;
  absl::flat_hash_map<const dispatch::Partition*, Run*> last_runs_;
  int64_t bytes_ = 0;
};

}  // namespace tickgate::gateway
