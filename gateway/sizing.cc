#include "gateway/sizing.h"

#include <sched.h>

#include "absl/strings/str_cat.h"
#include "dispatch/resources.h"
#include "gateway/history/cache_service.h"
#include "gateway/history/replay_pool.h"
#include "gateway/ingest/lane_reader.h"

namespace tickgate::gateway {
namespace {

int Cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace

Sizing Sizing::For(const Options& options) {
  const int cores = Cores();
  const int lanes = options.lanes > 0 ? options.lanes : std::clamp(cores / 6, 1, 4);
  const int shards = options.shards > 0 ? options.shards : std::clamp(cores / 2 / lanes, 2, 8);
  return {.tick_lanes = static_cast<uint32_t>(lanes),
          .shards = static_cast<uint32_t>(shards),
          .writers = std::clamp(cores / 2, 1, 8)};
}

std::string DescribeMemoryBudget(const Options& options, const Sizing& sizing) {
  const Limits& limits = options.limits;
  const auto mib = [](int64_t bytes) { return (bytes + (1 << 20) - 1) >> 20; };
  const int64_t rows = mib(limits.row_bytes);
  const int64_t buffered = mib(limits.buffered_bytes);
  const int64_t ring = mib(limits.ring_bytes);
  const int64_t prefetch = mib(((sizing.tick_lanes + 1) * LaneReader::kPrefetchBytes) +
                               (limits.replay_readers * ReplayPool::kPrefetchBytes));
  const int64_t streams = mib(limits.streams * dispatch::kStreamBytes);
  const int64_t cache =
      options.history_bytes > 0 ? mib(CacheService::MemoryBytes(options.history_bytes)) : 0;
  const int64_t published = options.publish_topics.empty() ? 0 : mib(limits.publish_bytes);
  return absl::StrCat(
      "memory budget: ", (2 * rows) + buffered + ring + prefetch + streams + cache + published,
      " MiB (rows ", rows, ", rows that wait for clients ", rows, ", buffered updates ", buffered,
      ", ring ", ring, ", Kafka prefetch ", prefetch, ", ", limits.streams, " streams ", streams,
      cache > 0 ? absl::StrCat(", history cache ", cache) : "",
      published > 0 ? absl::StrCat(", published records ", published) : "", ")");
}

}  // namespace tickgate::gateway
