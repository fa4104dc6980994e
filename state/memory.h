#pragma once

#include <cstdint>
#include <memory>

namespace rocksdb {
class Cache;
class WriteBufferManager;
}  // namespace rocksdb

namespace tickgate::state {

// What all stores and sorted files of the process hold in write buffers and block caches. Each is
// bounded, but may take hours to fill, which would otherwise look like a leak. Thread-safe.
int64_t BufferBytes();

// These count towards it.
std::shared_ptr<rocksdb::Cache> NewBlockCache(int64_t bytes);
std::shared_ptr<rocksdb::WriteBufferManager> WriteBuffers();

}  // namespace tickgate::state
