#include "gateway/registry/schema_registry.h"

#include <utility>

#include "absl/log/log.h"
#include "market/writer_schemas.h"

namespace tickgate::gateway {
namespace {

const Clock kClock;

}  // namespace

std::shared_ptr<SchemaRegistry> SchemaRegistry::ConnectFor(Options& options) {
  if (options.registry.url.empty()) return nullptr;
  auto registry = std::make_shared<SchemaRegistry>(options.registry);
  options.schemas = registry;
  return registry;
}

SchemaRegistry::SchemaRegistry(const RegistryOptions& options)
    : SchemaCache(kClock, [this] { loop_.Poke(); }), get_(ConnectToRegistry(options, stopping_)) {
  loop_.Start("tg-schemas", [this] { return Step(); });
}

void SchemaRegistry::Stop() {
  stopping_ = true;
  loop_.Stop();
}

absl::Duration SchemaRegistry::Step() {
  const std::string id = NextWanted();
  if (id.empty()) return absl::InfiniteDuration();
  const absl::StatusOr<FetchedSchema> fetched = FetchSchema(get_, id);
  if (stopping_) return absl::ZeroDuration();
  OnFetched(id, fetched);
  const bool failed = absl::IsUnavailable(fetched.status());
  if (std::exchange(failing_, failed) != failed) {
    LOG_IF(WARNING, failed) << "cannot fetch schemas, so records that need a new one wait: "
                            << fetched.status().message();
    LOG_IF(INFO, !failed) << "the schema registry answers again";
  }
  LOG_IF_EVERY_N_SEC(WARNING, !fetched.ok() && !failed, 10)
      << "records name schema id " << market::SchemaIdText(id) << ", but "
      << fetched.status().message();
  return failed ? absl::Milliseconds(500) : absl::ZeroDuration();
}

}  // namespace tickgate::gateway
