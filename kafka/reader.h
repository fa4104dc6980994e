#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "kafka/client_config.h"
#include "kafka/record.h"

namespace tickgate::kafka {

// Reads committed records of chosen partitions from chosen positions, outside any group. It never
// moves a position by itself. One thread uses it, but for Interrupt.
class Reader {
 public:
  struct Options {
    std::string client_id = "tickgate-reader";
    // About the most memory that undelivered records take, decompressed. A broker sends a whole
    // producer batch regardless, and a sharp rise in compression is seen only after one fetch.
    int64_t prefetch_bytes = int64_t{16} << 20;
    // The broker's long poll. A newly assigned partition may wait this long for its first fetch.
    absl::Duration fetch_wait = absl::Milliseconds(100);
    // The most that one fetch asks of a partition, compressed.
    int64_t partition_fetch_bytes = int64_t{1} << 20;
  };

  struct Assignment {
    TopicPartition partition;
    Position from;     // With an epoch, it is checked against the log for truncation.
    uint32_t tag = 0;  // The caller's name for the partition, handed back to the Sink.
    // TopicInfo::id, if known. A client that has read a topic may stall for good on a recreated
    // one, so a new id makes the Reader reconnect. Other partitions go on from where they are.
    std::string topic_id;
    // Has it reconnect likewise, for a topic that has no id to go by.
    bool maybe_recreated = false;
  };

  // Called from Poll. It must not call the Reader.
  class Sink {
   public:
    virtual ~Sink() = default;
    // The record's bytes live until this returns. Returns false to end this Poll.
    virtual bool OnRecord(uint32_t tag, const Record& record) = 0;
    // All below `next_offset` has been delivered, and there is no more for now. Unlike "last record
    // + 1", it is past transaction markers and aborted records. A position that this moves keeps
    // its epoch. It may trail the last record by fetch_wait.
    virtual void OnEnd(uint32_t tag, int64_t next_offset) = 0;
    // The position is not in the log, or the topic no longer has the id that it was assigned with.
    // The partition is silent until it is assigned again.
    virtual void OnOutOfRange(uint32_t tag) = 0;
    // The log diverges from what was read, from `end_offset` on. Silent likewise. It is zero if
    // the log has never had the position's epoch. Offsets that are there and hold no committed
    // record do not count as diverging.
    virtual void OnTruncated(uint32_t tag, int64_t end_offset) = 0;
    // The brokers deny the right to read the topic. The Reader goes on trying.
    virtual void OnDenied(uint32_t /*tag*/) {}
  };

  static absl::StatusOr<std::unique_ptr<Reader>> Create(const ClientConfig& config,
                                                        const Options& options);
  // Returns promptly even with the brokers gone.
  virtual ~Reader() = default;

  // Adds partitions, or moves those already assigned. Nothing fetched before a move is delivered.
  virtual absl::Status Assign(std::span<const Assignment> assignments) = 0;
  // Nothing more is delivered for these. Unknown ones are ignored.
  virtual void Unassign(std::span<const TopicPartition> partitions) = 0;
  // Waits up to `timeout` for one event, then delivers what else is there without waiting.
  virtual void Poll(absl::Duration timeout, Sink& sink) = 0;
  // Raises Options::fetch_wait to `wait`, from the next fetch on.
  virtual void ExtendFetchWait(absl::Duration /*wait*/) {}
  // False while it is still logging in and finding the leaders.
  virtual bool has_sent_fetch() const { return true; }
  // Makes the current or the next Poll return. Thread-safe.
  virtual void Interrupt() = 0;
};

}  // namespace tickgate::kafka
