#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "gateway/config/options.h"
#include "kafka/reader.h"

namespace tickgate::gateway {

// A reader that hands records over as market::Intake admits them. At a record whose schema is being
// fetched it stops reading that partition, and goes on from there once the schema has come. Kafka
// holds the records meanwhile, and the other partitions go on. `options` outlives the result.
absl::StatusOr<std::unique_ptr<kafka::Reader>> WithIntake(
    absl::StatusOr<std::unique_ptr<kafka::Reader>> reader, const Options& options);

}  // namespace tickgate::gateway
