#include "state/memory.h"

#include <vector>

#include "base/mutex.h"
#include "rocksdb/advanced_cache.h"
#include "rocksdb/cache.h"
#include "rocksdb/write_buffer_manager.h"

namespace tickgate::state {
namespace {

struct Buffers {
  static Buffers& Get() {
    static auto* const buffers = new Buffers;
    return *buffers;
  }

  // It only counts: each store has a limit of its own.
  const std::shared_ptr<rocksdb::WriteBufferManager> writes =
      std::make_shared<rocksdb::WriteBufferManager>(size_t{1} << 50);
  Mutex mutex;
  std::vector<std::weak_ptr<rocksdb::Cache>> caches ABSL_GUARDED_BY(mutex);
};

}  // namespace

int64_t BufferBytes() {
  Buffers& buffers = Buffers::Get();
  size_t bytes = buffers.writes->memory_usage();
  const MutexLock lock(buffers.mutex);
  for (const auto& weak : buffers.caches) {
    if (const auto cache = weak.lock()) bytes += cache->GetUsage();
  }
  return static_cast<int64_t>(bytes);
}

std::shared_ptr<rocksdb::Cache> NewBlockCache(int64_t bytes) {
  auto cache = rocksdb::NewLRUCache(bytes, /*num_shard_bits=*/1);
  Buffers& buffers = Buffers::Get();
  const MutexLock lock(buffers.mutex);
  std::erase_if(buffers.caches, [](const auto& weak) { return weak.expired(); });
  buffers.caches.push_back(cache);
  return cache;
}

std::shared_ptr<rocksdb::WriteBufferManager> WriteBuffers() { return Buffers::Get().writes; }

}  // namespace tickgate::state
