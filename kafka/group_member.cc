#include "kafka/group_member.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <thread>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "kafka/handle.h"
#include "kafka/tuning.h"

namespace tickgate::kafka {
namespace {

// With the Handle's own wait, these make up the 3 s that the destructor promises.
constexpr absl::Duration kProbeTimeout = absl::Milliseconds(1200);
constexpr absl::Duration kLeaveTimeout = absl::Seconds(1);

// One expression for all patterns, so that a topic which matches two is subscribed to once.
absl::StatusOr<std::string> ToRegex(const std::vector<std::string>& patterns) {
  if (patterns.empty()) return absl::InvalidArgumentError("no topics are named");
  const auto legal = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-' || c == '*';
  };
  for (const std::string& pattern : patterns) {
    if (pattern.empty() || !std::ranges::all_of(pattern, legal)) {
      return absl::InvalidArgumentError(
          absl::StrCat("\"", absl::CHexEscape(pattern),
                       "\" can match no topic: use letters, digits, '.', '_', '-' and '*'"));
    }
  }
  return absl::StrCat(
      "^(", absl::StrReplaceAll(absl::StrJoin(patterns, "|"), {{".", "\\."}, {"*", ".*"}}), ")$");
}

void OnCommit(rd_kafka_t* /*client*/, rd_kafka_resp_err_t code,
              rd_kafka_topic_partition_list_t* /*offsets*/, void* /*opaque*/) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
    case RD_KAFKA_RESP_ERR__NO_OFFSET:
      break;
    case RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION:
    case RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS:
      VLOG(1) << "a commit met a rebalance";
      break;
    default:
      LOG_EVERY_N_SEC(WARNING, 30) << "cannot commit offsets: " << rd_kafka_err2str(code);
  }
}

class RdGroupMember final : public GroupMember {
 public:
  explicit RdGroupMember(Options options) : options_(std::move(options)) {}

  ~RdGroupMember() override {
    if (!thread_.joinable()) return;
    closing_ = true;
    rd_kafka_queue_yield(queue_.get());
    thread_.join();
    if (CoordinatorAnswers()) Leave();
  }

  absl::Status Start(ClientConfig config) {
    const absl::StatusOr<std::string> regex = ToRegex(options_.topics);
    if (!regex.ok()) return regex.status();
    // Members know one another by it.
    if (!options_.client_id.empty()) config.settings.emplace_back("client.id", options_.client_id);
    auto handle = Handle::Open(RD_KAFKA_CONSUMER, config, MemberTuning(options_),
                               {.owner = this, .on_rebalance = &OnRebalance});
    if (!handle.ok()) return handle.status();
    handle_ = *std::move(handle);
    rd_kafka_poll_set_consumer(handle_->get());
    queue_.reset(rd_kafka_queue_get_consumer(handle_->get()));

    const PartitionList topics(rd_kafka_topic_partition_list_new(1));
    rd_kafka_topic_partition_list_add(topics.get(), regex->c_str(), RD_KAFKA_PARTITION_UA);
    if (const auto code = rd_kafka_subscribe(handle_->get(), topics.get())) {
      return handle_->Failure(absl::StrCat("join group ", options_.group), code);
    }
    thread_ = std::thread([this] {
      while (!closing_) Serve(absl::Seconds(1));
    });
    return absl::OkStatus();
  }

  void Commit(std::span<const PartitionPosition> positions) override {
    if (positions.empty()) return;
    rd_kafka_commit_queue(handle_->get(), ToList(positions).get(), queue_.get(), &OnCommit,
                          nullptr);
  }

  void RefreshTopics() override {
    // The client acts on the answer even though nobody waits for it.
    const rd_kafka_metadata_t* metadata = nullptr;
    if (rd_kafka_metadata(handle_->get(), /*all_topics=*/1, nullptr, &metadata, 1) ==
        RD_KAFKA_RESP_ERR_NO_ERROR) {
      rd_kafka_metadata_destroy(metadata);
    }
  }

  GroupGeneration generation() const override {
    const Owned<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy>
        metadata(rd_kafka_consumer_group_metadata(handle_->get()));
    // In this order: a newer generation must never be paired with the older one's partitions.
    if (metadata == nullptr || between_assignments_) return {.group = options_.group};
    return {.group = options_.group,
            .member_id = rd_kafka_consumer_group_metadata_member_id(metadata.get()),
            .id = rd_kafka_consumer_group_metadata_generation_id(metadata.get())};
  }

 private:
  static void OnRebalance(rd_kafka_t* client, rd_kafka_resp_err_t event,
                          rd_kafka_topic_partition_list_t* changed, void* /*opaque*/) {
    auto& self = *static_cast<RdGroupMember*>(Handle::OwnerOf(client));
    const bool gained = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    for (const auto& element : Elements(changed)) {
      if (gained) {
        self.owned_.insert({element.topic, element.partition});
      } else {
        self.owned_.erase({element.topic, element.partition});
      }
    }
    // An eager assignor takes everything before it deals again. Reading goes on meanwhile.
    const bool eager = std::string_view(rd_kafka_rebalance_protocol(client)) != "COOPERATIVE";
    const bool redealing = eager && !gained && rd_kafka_assignment_lost(client) == 0;
    if (!self.closing_ && !redealing && self.options_.on_assignment) {
      self.options_.on_assignment({self.owned_.begin(), self.owned_.end()});
    }
    self.between_assignments_ = redealing;
    // librdkafka keeps what the group gave us apart from what it fetches. Acknowledging with an
    // empty list leaves the first as it is and the second empty.
    const PartitionList none = ToList({});
    if (eager) {
      const auto code = rd_kafka_assign(client, gained ? none.get() : nullptr);
      if (code) LOG(WARNING) << self.handle_->Failure("finish a rebalance", code).message();
      return;
    }
    const Error error(gained ? rd_kafka_incremental_assign(client, none.get())
                             : rd_kafka_incremental_unassign(client, none.get()));
    if (error) LOG(WARNING) << self.handle_->Failure("finish a rebalance", error).message();
  }

  void Serve(absl::Duration timeout) {
    const Message message(rd_kafka_consumer_poll(handle_->get(), ToMillis(timeout)));
    // A pattern that matches nothing yet is no fault.
    if (message == nullptr || message->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return;
    LOG_EVERY_N_SEC(WARNING, 10) << "group " << options_.group << ": "
                                 << rd_kafka_message_errstr(message.get());
  }

  // The answer comes after those to our commits, which share its connection. Without a
  // coordinator there is nobody to take leave of, and librdkafka 2.14 may crash in trying.
  bool CoordinatorAnswers() {
    const PartitionPosition any{.partition = owned_.empty() ? TopicPartition{"tickgate", 0}
                                                            : *owned_.begin()};
    return rd_kafka_committed(handle_->get(), ToList({&any, 1}).get(), ToMillis(kProbeTimeout)) ==
           RD_KAFKA_RESP_ERR_NO_ERROR;
  }

  void Leave() {
    const absl::Time deadline = absl::Now() + kLeaveTimeout;
    const Queue queue(rd_kafka_queue_new(handle_->get()));
    if (Error(rd_kafka_consumer_close_queue(handle_->get(), queue.get()))) return;
    while (rd_kafka_consumer_closed(handle_->get()) == 0 && absl::Now() < deadline) {
      Serve(absl::Milliseconds(10));
    }
  }

  const Options options_;
  std::unique_ptr<Handle> handle_;
  Queue queue_;
  std::set<TopicPartition> owned_;  // Belongs to whichever thread is serving.
  std::atomic<bool> closing_ = false;
  std::atomic<bool> between_assignments_ = false;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GroupMember>> GroupMember::Join(const ClientConfig& config,
                                                               Options options) {
  if (absl::Status status = Validate(config); !status.ok()) return status;
  if (options.group.empty()) return absl::InvalidArgumentError("the group's name is empty");
  auto member = std::make_unique<RdGroupMember>(std::move(options));
  if (absl::Status status = member->Start(config); !status.ok()) return status;
  return member;
}

bool MatchesPattern(std::string_view pattern, std::string_view name) {
  size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  name.remove_prefix(star);
  pattern.remove_prefix(star + 1);
  // The earliest match of each middle piece leaves the most for the rest.
  while ((star = pattern.find('*')) != std::string_view::npos) {
    const size_t at = name.find(pattern.substr(0, star));
    if (at == std::string_view::npos) return false;
    name.remove_prefix(at + star);
    pattern.remove_prefix(star + 1);
  }
  return name.ends_with(pattern);
}

}  // namespace tickgate::kafka
