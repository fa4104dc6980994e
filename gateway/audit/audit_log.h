#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "gateway/access/principal.h"
#include "gateway/audit/line_file.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

// One line of the audit log. It has no place for a credential.
struct AuditEntry {
  enum class Event : uint8_t { kStreamStart, kStreamEnd, kSnapshot, kPublish, kRefusal };

  Event event = Event::kRefusal;
  std::string_view rpc;                        // A literal.
  std::shared_ptr<const Principal> principal;  // Null if the caller is not known.
  std::string peer;
  int64_t stream = 0;  // As in v1::StreamStatus.
  std::optional<v1::SubscribeRequest> selection;
  std::vector<std::string> topics;  // That the selection came to.
  int64_t records = 0;              // Updates that were sent, or records to publish.
  int64_t bytes = 0;
  std::string reason;  // Empty for the status's code.
  absl::Status status;
};

// Writes entries as JSON Lines, and never blocks. Thread-safe once it is open.
class AuditLog {
 public:
  // A refusal must be quick, so a larger selection is left out of its line.
  static constexpr size_t kMaxRefusedBytes = size_t{64} << 10;

  // Until then, or with an empty path, it writes nothing.
  absl::Status Open(const std::string& path);
  bool is_open() const { return file_ != nullptr; }

  void Write(AuditEntry entry);
  // Before the program ends.
  void Flush();
  void Report(v1::Totals& totals) const;

 private:
  std::unique_ptr<LineFile> file_;
};

}  // namespace tickgate::gateway
