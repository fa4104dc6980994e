#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "dispatch/topics/catalog.h"
#include "kafka/admin.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::gateway {

// What a gateway tells the other members of itself, by way of its Kafka client id.
struct MemberName {
  static MemberName Of(std::string address, std::vector<std::string> topic_patterns);
  // Nothing if the consumer is not a gateway.
  static std::optional<MemberName> Parse(std::string_view client_id);
  std::string ClientId() const;

  std::string address;
  std::string topics_digest;
};

// Who is in the group and owns what, from the group's own metadata. Thread-safe; one thread
// updates it.
class Directory {
 public:
  // Once, before the first Update.
  void Introduce(std::string group, MemberName self);

  // Returns whether any owner has changed.
  bool Update(const kafka::GroupInfo& info);

  // The address of the other gateway that owns it. Otherwise Unavailable, saying who does.
  absl::StatusOr<std::string> OwnerOf(const dispatch::Partition& partition) const;
  std::vector<std::string> addresses() const;
  bool settled() const;
  v1::GroupStatus status() const;

 private:
  mutable Mutex mutex_;
  std::string group_ ABSL_GUARDED_BY(mutex_);
  MemberName self_ ABSL_GUARDED_BY(mutex_);
  v1::GroupStatus status_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::string> owners_
      ABSL_GUARDED_BY(mutex_);  // From "topic/partition" to a client id.
  bool settled_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tickgate::gateway
