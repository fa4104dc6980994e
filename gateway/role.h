#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/time/time.h"
#include "gateway/checkpoints/checkpoints.h"
#include "gateway/config/options.h"
#include "gateway/group/share.h"

namespace tickgate::gateway {

// All that differs between a replica and a member of a group.
struct Role {
  // The options and the directory outlive it.
  static Role For(const Options& options, const Directory& directory);

  std::unique_ptr<Share> share;
  std::string description;  // Which the group's name follows.
  // `own` is a name that no other gateway has.
  std::function<std::string(const std::string& own)> group;
  std::function<absl::StatusOr<std::unique_ptr<Checkpoints>>(const std::string& address,
                                                             kafka::Admin& admin)>
      open_checkpoints;
  bool checkpoints_need_kafka = false;
  // How often to ask who is in the group.
  absl::Duration settled_pause;
  absl::Duration unsettled_pause;
};

}  // namespace tickgate::gateway
