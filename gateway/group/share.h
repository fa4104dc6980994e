#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "gateway/group/directory.h"

namespace tickgate::gateway {

// Which partitions this gateway is to read, and who has the others. Thread-safe.
class Share {
 public:
  virtual ~Share() = default;

  virtual bool is_everything() const = 0;
  // False until the group has said what it is.
  virtual bool known() const = 0;
  virtual bool Has(const dispatch::Partition& partition) const = 0;
  // For a partition that the lanes lack: the address of the member that has it. Otherwise
  // Unavailable, saying why.
  virtual absl::StatusOr<std::string> OwnerOf(const dispatch::Partition& partition) const = 0;
  virtual void OnAssignment(const std::vector<kafka::TopicPartition>& assigned) = 0;
};

// A replica's: every partition, whoever else has joined its group.
class WholeFeed final : public Share {
 public:
  bool is_everything() const override { return true; }
  bool known() const override { return true; }
  bool Has(const dispatch::Partition& /*partition*/) const override { return true; }
  absl::StatusOr<std::string> OwnerOf(const dispatch::Partition& partition) const override {
    return absl::UnavailableError(partition.key + " is being restored");
  }
  void OnAssignment(const std::vector<kafka::TopicPartition>& /*assigned*/) override {}
};

// A member's: what its group has assigned to it.
class AssignedShare final : public Share {
 public:
  explicit AssignedShare(const Directory& directory) : directory_(directory) {}

  bool is_everything() const override { return false; }
  bool known() const override {
    const MutexLock lock(mutex_);
    return assigned_.has_value();
  }
  bool Has(const dispatch::Partition& partition) const override {
    const MutexLock lock(mutex_);
    return assigned_ && assigned_->contains({partition.topic->name(), partition.number});
  }
  absl::StatusOr<std::string> OwnerOf(const dispatch::Partition& partition) const override {
    return directory_.OwnerOf(partition);
  }
  void OnAssignment(const std::vector<kafka::TopicPartition>& assigned) override {
    const MutexLock lock(mutex_);
    assigned_.emplace(assigned.begin(), assigned.end());
  }

 private:
  const Directory& directory_;
  mutable Mutex mutex_;
  std::optional<std::set<kafka::TopicPartition>> assigned_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tickgate::gateway
