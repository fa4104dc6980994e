#pragma once

#include <atomic>
#include <memory>

#include "base/threads.h"
#include "gateway/config/options.h"
#include "gateway/registry/schema_cache.h"

namespace tickgate::gateway {

// A SchemaCache, and the thread that fills it from a registry.
class SchemaRegistry final : public SchemaCache {
 public:
  // Sets Options::schemas. Null if the options name no registry.
  static std::shared_ptr<SchemaRegistry> ConnectFor(Options& options);

  explicit SchemaRegistry(const RegistryOptions& options);
  ~SchemaRegistry() override { Stop(); }
  // Takes a second at most.
  void Stop();

 private:
  absl::Duration Step();

  std::atomic<bool> stopping_ = false;
  const RegistryGet get_;
  bool failing_ = false;
  Loop loop_;
};

}  // namespace tickgate::gateway
