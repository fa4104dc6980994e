#include "gateway/role.h"

namespace tickgate::gateway {

Role Role::For(const Options& options, const Directory& directory) {
  if (options.group.empty()) {
    // Replicas that shared a group would divide the feed between them in Kafka's tools.
    return {.share = std::make_unique<WholeFeed>(),
            .description = "a replica in group ",
            .group =
                [&](const std::string& own) {
                  return options.replica_group.empty() ? own : options.replica_group;
                },
            .open_checkpoints =
                [&](const std::string&, kafka::Admin&) {
                  return Checkpoints::OpenLocal(options.state_dir);
                },
            .settled_pause = absl::Seconds(10),
            .unsettled_pause = absl::Seconds(1)};
  }
  return {.share = std::make_unique<AssignedShare>(directory),
          .description = "a member of group ",
          .group = [&](const std::string&) { return options.group; },
          .open_checkpoints =
              [&](const std::string& address, kafka::Admin& admin) {
                return Checkpoints::OpenShared(options, address, admin);
              },
          .checkpoints_need_kafka = true,
          .settled_pause = absl::Seconds(1),
          .unsettled_pause = absl::Milliseconds(100)};
}

}  // namespace tickgate::gateway
