#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dispatch/rows/row.h"
#include "gateway/config/options.h"
#include "kafka/admin.h"
#include "kafka/group_member.h"

namespace tickgate::gateway {

// Where rows outlive a gateway: its state folder, or the state topic of its group. Calls block, so
// they stay off the hot path. One thread may load while another saves.
class Checkpoints {
 public:
  // Both fail on a folder that is damaged, foreign or locked.

  // A replica's. Null without a folder.
  static absl::StatusOr<std::unique_ptr<Checkpoints>> OpenLocal(const std::string& folder);
  // A member's. It creates the group's topic; if it cannot, each Save tries again. `admin` outlives
  // the result. `member_name` is this member's alone, and stays the same across its restarts.
  static absl::StatusOr<std::unique_ptr<Checkpoints>> OpenShared(const Options& options,
                                                                 const std::string& member_name,
                                                                 kafka::Admin& admin);
  virtual ~Checkpoints() = default;

  // Waits until Load sees what any member had saved before this call. DeadlineExceeded means that
  // it is worth calling again; after any other error, Load gives what it can.
  virtual absl::Status Sync(absl::Duration timeout) = 0;
  // A whole image, or nothing if there is none that is complete and of this topic id.
  virtual std::optional<dispatch::PartitionImage> Load(const kafka::TopicPartition& partition,
                                                       const std::string& topic_id) = 0;
  // Each image is saved entirely or not at all. In a group it fails if `generation`, read before
  // the images were taken, is over. After a failure, and for a partition that was not loaded, the
  // caller passes whole images, of unchanged partitions too. The first of a run of failures is
  // logged.
  virtual absl::Status Save(std::span<const dispatch::PartitionImage> images,
                            const kafka::GroupGeneration& generation, absl::Duration timeout) = 0;
};

}  // namespace tickgate::gateway
