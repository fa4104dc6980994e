// What every librdkafka client here shares: configuration, logging, errors and closing.
#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kafka/client_config.h"
#include "kafka/fetch_sizer.h"
#include "kafka/record.h"

namespace tickgate::kafka {

template <auto Destroy>
struct Deleter {
  template <typename T>
  void operator()(T* object) const {
    Destroy(object);
  }
};
template <typename T, auto Destroy>
using Owned = std::unique_ptr<T, Deleter<Destroy>>;

using Error = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;
using Message = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using TopicHandle = Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>;

PartitionList ToList(std::span<const PartitionPosition> positions);
std::span<const rd_kafka_topic_partition_t> Elements(const rd_kafka_topic_partition_list_t* list);
// Rounded up, and never one of the negative values that mean "for ever".
int ToMillis(absl::Duration timeout);

// Owns one client. Its messages, queues and topics must be destroyed before it. Thread-safe.
class Handle {
 public:
  // They run only on a thread that polls the client. OwnerOf gives them `owner`.
  struct Callbacks {
    void* owner = nullptr;
    void (*on_delivery)(rd_kafka_t*, const rd_kafka_message_t*, void*) = nullptr;
    void (*on_rebalance)(rd_kafka_t*, rd_kafka_resp_err_t, rd_kafka_topic_partition_list_t*,
                         void*) = nullptr;
  };

  // The settings of `config` beat `tuning`.
  static absl::StatusOr<std::unique_ptr<Handle>> Open(rd_kafka_type_t type,
                                                      const ClientConfig& config,
                                                      const Settings& tuning,
                                                      const Callbacks& callbacks);
  // Does not leave a group. Returns within a second, leaving a stuck client to close by itself.
  ~Handle();

  static void* OwnerOf(const rd_kafka_t* client);
  rd_kafka_t* get() const { return client_; }

  // One line: what could not be done, at which brokers, and why. For a time-out the reason is the
  // last failure of a connection, which says more.
  absl::Status Failure(std::string_view action, rd_kafka_resp_err_t code,
                       std::string_view detail = {}) const;
  absl::Status Failure(std::string_view action, const Error& error) const;

  // The Fetch responses since the last call. Their records may not be in a queue yet.
  Fetched TakeFetched();
  // The setting fetch.max.bytes. A change applies from the next request on.
  int64_t fetch_limit() const;
  void SetFetchLimit(int64_t bytes);
  // Likewise raises fetch.wait.max.ms, and with it a fetch's time-out.
  void ExtendFetchWait(absl::Duration wait);
  bool has_sent_fetch() const;

 private:
  class Context;

  Handle(rd_kafka_t* client, std::unique_ptr<Context> context, std::string brokers);

  int64_t Number(const char* setting) const;
  void SetNumber(const char* setting, int64_t value);

  rd_kafka_t* client_;
  std::unique_ptr<Context> context_;
  std::string brokers_;
};

}  // namespace tickgate::kafka
