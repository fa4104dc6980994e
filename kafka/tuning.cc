#include "kafka/tuning.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace tickgate::kafka {
namespace {

std::string Millis(absl::Duration duration) {
  return absl::StrCat(absl::ToInt64Milliseconds(duration));
}

Settings WithCommon(const std::string& client_id, const Settings& own) {
  Settings settings = {
      {"client.id", client_id},
      {"allow.auto.create.topics", "false"},
      {"reconnect.backoff.ms", "50"},
      {"reconnect.backoff.max.ms", "500"},
      {"socket.connection.setup.timeout.ms", "10000"},
      {"socket.keepalive.enable", "true"},
      {"socket.nagle.disable", "true"},
      // Closing would wait for a last push.
      {"enable.metrics.push", "false"},
      {"log.thread.name", "false"},
  };
  settings.insert(settings.end(), own.begin(), own.end());
  return settings;
}

}  // namespace

ReaderShares SharesOf(const Reader::Options& options) {
  const int64_t prefetch = std::clamp<int64_t>(options.prefetch_bytes, 2 << 10, 1 << 30);
  return {.queue_bytes = prefetch / 2, .fetch_bytes = prefetch / 2, .chunk_bytes = prefetch / 32};
}

Settings ReaderTuning(const Reader::Options& options) {
  const ReaderShares shares = SharesOf(options);
  // The most that a Reader's FetchSizer may choose.
  const int64_t fetch = std::max<int64_t>(shares.fetch_bytes / 4, 64 << 10);
  return WithCommon(
      options.client_id,
      {
          {"isolation.level", "read_committed"},
          {"auto.offset.reset", "error"},
          {"enable.auto.commit", "false"},
          {"enable.auto.offset.store", "false"},
          {"enable.partition.eof", "true"},
          {"queued.max.messages.kbytes", absl::StrCat(shares.queue_bytes >> 10)},
          {"queued.min.messages", absl::StrCat(shares.queue_bytes / kBookkeepingBytes)},
          // A broker exceeds these two for a first batch that is larger.
          {"fetch.max.bytes", absl::StrCat(fetch)},
          {"max.partition.fetch.bytes",
           absl::StrCat(std::min(fetch / 2, options.partition_fetch_bytes))},
          // To a consumer this is only the least that fetch.max.bytes may be.
          {"message.max.bytes", absl::StrCat(64 << 10)},
          {"fetch.wait.max.ms", Millis(options.fetch_wait)},
          // Less than it takes to read a full queue.
          {"fetch.queue.backoff.ms", "3"},
          {"fetch.error.backoff.ms", "50"},
          {"topic.metadata.refresh.interval.ms", "5000"},
          {"topic.metadata.propagation.max.ms", "3000"},
          // A connection that has died silently is replaced after this long.
          {"socket.timeout.ms", "10000"},
      });
}

Settings MemberTuning(const GroupMember::Options& options) {
  // A member learns of a rebalance from its next heartbeat.
  const absl::Duration heartbeat = std::min(absl::Milliseconds(500), options.session_timeout / 3);
  return WithCommon(options.client_id.empty() ? "tickgate" : options.client_id,
                    {
                        {"group.id", options.group},
                        {"group.protocol", "classic"},
                        {"partition.assignment.strategy", "cooperative-sticky"},
                        {"session.timeout.ms", Millis(options.session_timeout)},
                        {"heartbeat.interval.ms", Millis(heartbeat)},
                        {"enable.auto.commit", "false"},
                        {"enable.auto.offset.store", "false"},
                        {"topic.metadata.refresh.interval.ms", Millis(options.topic_refresh)},
                        {"metadata.max.age.ms", Millis(options.topic_refresh + absl::Seconds(30))},
                        {"topic.blacklist", "^__"},
                    });
}

Settings ProducerTuning(const Producer::Options& options) {
  Settings settings =
      WithCommon(options.client_id, {
                                        {"partitioner", "murmur2_random"},
                                        {"enable.idempotence", "true"},
                                        {"compression.type", "lz4"},
                                        {"linger.ms", "5"},
                                        {"queue.buffering.max.kbytes", "65536"},
                                        {"message.timeout.ms", Millis(options.delivery_timeout)},
                                        {"topic.metadata.propagation.max.ms", "5000"},
                                        {"topic.metadata.refresh.interval.ms", "10000"},
                                    });
  if (options.on_delivery) {  // Somebody waits for each record, and bounds the queue.
    settings.emplace_back("linger.ms", "1");
    settings.emplace_back("queue.buffering.max.messages", "0");
    settings.emplace_back("queue.buffering.max.kbytes", absl::StrCat(INT32_MAX));
  }
  if (!options.transactional_id.empty()) {
    settings.emplace_back("transactional.id", options.transactional_id);
    settings.emplace_back("transaction.timeout.ms", Millis(options.transaction_timeout));
    settings.emplace_back("message.timeout.ms",
                          Millis(std::min(options.delivery_timeout, options.transaction_timeout)));
  }
  return settings;
}

Settings AdminTuning() { return WithCommon("tickgate-admin", {{"socket.timeout.ms", "10000"}}); }

}  // namespace tickgate::kafka
