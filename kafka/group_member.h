#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kafka/client_config.h"
#include "kafka/record.h"

namespace tickgate::kafka {

// A member's identity in one generation of its group. A transaction that commits offsets with it
// fails once the group has moved on.
struct GroupGeneration {
  std::string group;
  std::string member_id;
  int32_t id = -1;
};

// Membership of a consumer group: it learns which partitions are ours and commits for them. It
// fetches nothing; a Reader does, so that a rebalance never stalls the partitions that stay.
// Thread-safe.
class GroupMember {
 public:
  struct Options {
    std::string group;
    std::string client_id;
    // Topic names, in which "*" stands for any text. Later topics are noticed too.
    std::vector<std::string> topics;
    absl::Duration session_timeout = absl::Seconds(10);
    // How often it lists the cluster's topics, which costs as much as the cluster is large.
    absl::Duration topic_refresh = absl::Seconds(1);
    // Called on the member's own thread with all that it owns, after every rebalance. By default,
    // partitions that are missing from it go to another member only once it has returned; with
    // the roundrobin assignor, at the same time. The set is empty once the session is lost. There
    // is no first call while no topic matches.
    std::function<void(const std::vector<TopicPartition>& owned)> on_assignment;
  };

  static absl::StatusOr<std::unique_ptr<GroupMember>> Join(const ClientConfig& config,
                                                           Options options);
  // Finishes the commits and leaves, within 3 s even with the brokers gone. Calls nothing back.
  virtual ~GroupMember() = default;

  // Does not wait. A failure is logged, and the next commit supersedes it.
  virtual void Commit(std::span<const PartitionPosition> positions) = 0;
  virtual GroupGeneration generation() const = 0;
  // Lists the topics now, if it is connected. Does not wait.
  virtual void RefreshTopics() {}
};

// Whether `name` is `pattern`, in which "*" stands for any text.
bool MatchesPattern(std::string_view pattern, std::string_view name);

}  // namespace tickgate::kafka
