// Confluent's REST API for schemas.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/http_get.h"
#include "gateway/config/options.h"
#include "market/schema_source.h"

namespace tickgate::gateway {

struct FetchedSchema {
  market::WriterSchemaRef schema;
  size_t bytes = 0;  // Of its texts.
};

// Asks for a path below the registry's URL.
using RegistryGet = std::function<absl::StatusOr<HttpResponse>(const std::string& path)>;
// `cancelled` outlives the result.
RegistryGet ConnectToRegistry(const RegistryOptions& options, const std::atomic<bool>& cancelled);

// Blocks. Unavailable if the registry has given no verdict on the id, as when it is down or does
// not take our credentials. Any other error says why there is no schema.
absl::StatusOr<FetchedSchema> FetchSchema(const RegistryGet& get, std::string_view id);

}  // namespace tickgate::gateway
