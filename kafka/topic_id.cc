#include "kafka/topic_id.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"

namespace tickgate::kafka {
namespace {

// Not reached through the topic's opaque pointer, since a stuck client outlives its owner.
struct Checks {
  Mutex mutex;
  absl::flat_hash_map<const rd_kafka_topic_t*, FetchedIdCheck*> by_topic ABSL_GUARDED_BY(mutex);
};

Checks& AllChecks() {
  static absl::NoDestructor<Checks> checks;
  return *checks;
}

}  // namespace

std::string TopicIdText(const rd_kafka_Uuid_t* id) {
  if (rd_kafka_Uuid_most_significant_bits(id) == 0 &&
      rd_kafka_Uuid_least_significant_bits(id) == 0) {
    return "";
  }
  const char* base64 = rd_kafka_Uuid_base64str(id);
  std::string text = base64 == nullptr ? "" : base64;
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

FetchedIdCheck::FetchedIdCheck(const rd_kafka_topic_t* topic, std::string expected)
    : topic_(topic), expected_(std::move(expected)) {
  Checks& checks = AllChecks();
  const MutexLock lock(checks.mutex);
  checks.by_topic[topic_] = this;
}

FetchedIdCheck::~FetchedIdCheck() {
  Checks& checks = AllChecks();
  const MutexLock lock(checks.mutex);
  checks.by_topic.erase(topic_);
}

void FetchedIdCheck::OnFetched(const rd_kafka_topic_t* topic, const rd_kafka_Uuid_t* id) {
  const std::string text = TopicIdText(id);
  Checks& checks = AllChecks();
  const MutexLock lock(checks.mutex);
  const auto found = checks.by_topic.find(topic);
  if (found != checks.by_topic.end() && !text.empty() && text != found->second->expected_) {
    found->second->failed_ = true;
  }
}

}  // namespace tickgate::kafka

// No public call gives the id that a record was fetched under. But librdkafka looks up each topic
// of a Fetch response by its id, and the linker's --wrap sends that look-up through here. If a
// release renames the function, the link fails.
// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,cert-dcl*): librdkafka and the linker name
// these.
extern "C" {

// As in rdkafka_proto.h. It is passed by value.
struct rd_kafka_Uuid_s {
  int64_t most_significant_bits;
  int64_t least_significant_bits;
  std::array<char, 23> base64str;
};

rd_kafka_topic_t* __real_rd_kafka_topic_find_by_topic_id(rd_kafka_t* client, rd_kafka_Uuid_t id);

rd_kafka_topic_t* __wrap_rd_kafka_topic_find_by_topic_id(rd_kafka_t* client, rd_kafka_Uuid_t id) {
  rd_kafka_topic_t* topic = __real_rd_kafka_topic_find_by_topic_id(client, id);
  if (topic != nullptr) tickgate::kafka::FetchedIdCheck::OnFetched(topic, &id);
  return topic;
}
}
// NOLINTEND(*-reserved-identifier,*-identifier-naming,cert-dcl*)
