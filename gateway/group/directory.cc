#include "gateway/group/directory.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "dispatch/streams/notices.h"
#include "kafka/partitioner.h"

namespace tickgate::gateway {
namespace {

// The 1 is the version of this form and of the relay protocol.
constexpr std::string_view kClientIdPrefix = "tickgate1@";

// A client id is any bytes that some consumer chose.
std::string Printable(std::string_view text) {
  const std::string quoted = dispatch::Quote(text);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace

MemberName MemberName::Of(std::string address, std::vector<std::string> topic_patterns) {
  std::ranges::sort(topic_patterns);
  const int32_t digest = kafka::Murmur2Partition(absl::StrJoin(topic_patterns, ","), 1 << 30);
  return {std::move(address), absl::StrCat(absl::Hex(digest))};
}

std::optional<MemberName> MemberName::Parse(std::string_view client_id) {
  if (!absl::ConsumePrefix(&client_id, kClientIdPrefix)) return std::nullopt;
  const size_t mark = client_id.rfind('#');
  // Nothing but a host and a port: gRPC would also dial a target such as "unix:/path".
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view(".-_:[]#").find(c) != std::string_view::npos;
  };
  if (mark == std::string_view::npos || !std::ranges::all_of(client_id, plain)) return std::nullopt;
  return MemberName{std::string(client_id.substr(0, mark)),
                    std::string(client_id.substr(mark + 1))};
}

std::string MemberName::ClientId() const {
  return absl::StrCat(kClientIdPrefix, address, "#", topics_digest);
}

void Directory::Introduce(std::string group, MemberName self) {
  const MutexLock lock(mutex_);
  group_ = std::move(group);
  self_ = std::move(self);
}

bool Directory::Update(const kafka::GroupInfo& info) {
  const MutexLock lock(mutex_);
  settled_ = info.state == "Stable";
  // During a rebalance Kafka describes no assignments, though most of them stay as they are.
  if (!settled_ && !info.members.empty()) return false;

  v1::GroupStatus status;
  std::map<std::string, std::string> owners;
  for (const kafka::MemberInfo& member : info.members) {
    const std::optional<MemberName> name = MemberName::Parse(member.client_id);
    v1::MemberStatus& out = *status.add_members();
    out.set_client_id(name ? member.client_id : Printable(member.client_id));
    out.set_host(Printable(absl::StripPrefix(member.host, "/")));
    for (const kafka::TopicPartition& partition : member.partitions) {
      out.add_partitions(absl::StrCat(partition.topic, "/", partition.partition));
      owners[*out.partitions().rbegin()] = member.client_id;
    }
    if (!name) {
      status.add_problems(absl::StrCat("consumer ", dispatch::Quote(member.client_id), " on ",
                                       out.host(), " is in group ", dispatch::Quote(group_),
                                       " but is not a gateway; give it a group of its own"));
      continue;
    }
    out.set_address(name->address);
    out.set_is_self(name->address == self_.address);
    if (name->topics_digest != self_.topics_digest) {
      status.add_problems(absl::StrCat("member ", name->address, " serves other topics than ",
                                       self_.address, "; give all members the same --topics"));
    }
  }
  std::sort(status.mutable_members()->pointer_begin(), status.mutable_members()->pointer_end(),
            [](const auto* a, const auto* b) { return a->client_id() < b->client_id(); });
  if (std::ranges::count_if(status.members(), &v1::MemberStatus::is_self) > 1) {
    status.add_problems(absl::StrCat("more than one member advertises ", self_.address,
                                     "; give each its own --advertise"));
  }
  for (const std::string& problem : status.problems()) {
    LOG_IF(WARNING, std::ranges::find(status_.problems(), problem) == status_.problems().end())
        << problem;
  }
  status_ = std::move(status);
  return std::exchange(owners_, owners) != owners;
}

absl::StatusOr<std::string> Directory::OwnerOf(const dispatch::Partition& partition) const {
  const MutexLock lock(mutex_);
  const auto owner = owners_.find(partition.key);
  if (owner == owners_.end()) {
    return absl::UnavailableError(absl::StrCat(partition.key, " has no owner yet"));
  }
  const std::optional<MemberName> name = MemberName::Parse(owner->second);
  if (!name) {
    return absl::UnavailableError(
        absl::StrCat(partition.key, " is held by consumer ", dispatch::Quote(owner->second),
                     " of group ", dispatch::Quote(group_), ", which is not a gateway"));
  }
  if (name->address == self_.address) {
    return absl::UnavailableError(absl::StrCat(partition.key, " is still being taken over"));
  }
  return name->address;
}

std::vector<std::string> Directory::addresses() const {
  const MutexLock lock(mutex_);
  std::vector<std::string> addresses;
  for (const v1::MemberStatus& member : status_.members()) addresses.push_back(member.address());
  return addresses;
}

bool Directory::settled() const {
  const MutexLock lock(mutex_);
  return settled_;
}

v1::GroupStatus Directory::status() const {
  const MutexLock lock(mutex_);
  v1::GroupStatus status = status_;
  status.set_name(group_);
  return status;
}

}  // namespace tickgate::gateway
