// What must be settled about a record before it is routed.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "market/input.h"
#include "market/topic.h"

namespace tickgate::market {

// Gives one topic's records the form in which the gateway routes and keeps them: a wrapped key
// becomes its symbol, a header that names the schema is folded into the value, and a record that
// says it is a deletion becomes a tombstone. Most records stay as they are. One thread uses it.
class Intake {
 public:
  struct Record {
    std::string_view key;
    std::string_view value;
    bool tombstone = false;
  };
  using FindHeader = absl::FunctionRef<std::string_view(const char* name)>;

  Intake(std::string topic, TopicSettings settings, PayloadLimits limits = {});
  ~Intake();

  // Returns false while a schema is being fetched. The new bytes last until the next call.
  bool Admit(Record& record, FindHeader find_header);
  // Likewise, for a value that was admitted earlier, perhaps by another process.
  bool CanDecode(std::string_view value);

  // Differs between settings that admit a record differently, and is zero for the default ones.
  static uint32_t Checksum(const TopicSettings& settings);
  // Whether the value has a header in it, and so differs from the producer's bytes.
  static bool HasHeader(std::string_view value);

 private:
  class Readers;

  Readers& readers();

  const std::string topic_;
  const TopicSettings settings_;
  const PayloadLimits limits_;
  std::unique_ptr<Readers> readers_;  // Made when a record needs them.
  std::string key_;
  std::string value_;
};

}  // namespace tickgate::market
