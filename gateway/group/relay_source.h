#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/mutex.h"
#include "base/threads.h"
#include "dispatch/streams/outbox.h"
#include "dispatch/topics/position.h"
#include "gateway/group/peers.h"

namespace tickgate::gateway {

// A stream's updates from the partitions of another member, whose client this gateway is. The owner
// filters, conflates and catches up; the encoded updates pass through untouched. While the client
// does not read, neither does this, so the owner sees a slow client.
class RelaySource final : public dispatch::Source,
                          public PeerCall::Listener,
                          public std::enable_shared_from_this<RelaySource> {
 public:
  struct Setup {
    std::string address;
    v1::SubscribeRequest request;  // Its topics and cursor are replaced by the positions'.
    std::vector<dispatch::StreamPosition> positions;
    dispatch::Waker wake;
    std::vector<std::string> applied;  // The request's fields that an older member would ignore.
    bool rows_leave = false;
  };

  // gRPC is called from `tasks`, never from the stream's lock.
  static std::shared_ptr<RelaySource> Start(Setup setup, Peers& peers, Executor& tasks,
                                            dispatch::Resources& resources);
  RelaySource(const Setup& setup, Executor& tasks, dispatch::Resources& resources);

  std::optional<dispatch::Event> Take(int64_t& room, std::vector<dispatch::ChunkRef>& out) override;
  void Close() override;
  int64_t backlog_bytes() const override;

  // The owner has accepted the call.
  bool opened() const;
  bool ended() const;
  // Reports an owner that has missed its heartbeats, and in the end gives it up.
  void CheckSilence(int64_t now_ns);

 private:
  bool OnResponse(std::string response) override;
  void OnEnd(const absl::Status& status) override;

  void Translate(std::string response) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  dispatch::Times TimesOf(const v1::SubscribeResponse& tail) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void OnNotice(const v1::Notice& notice, const v1::SubscribeResponse& tail)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void End(dispatch::event::Ended ended) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsFull() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string address_;
  const std::vector<std::string> needed_;  // What the owner must say that it has applied.
  const bool starts_behind_;
  const dispatch::Waker wake_;
  Executor& tasks_;
  dispatch::Resources& resources_;
  const int64_t asked_wall_ns_ = resources_.clock.WallNs();
  absl::flat_hash_map<std::string_view, dispatch::StreamPosition> starts_;  // By "topic/partition".

  mutable Mutex mutex_;
  std::weak_ptr<PeerCall> call_ ABSL_GUARDED_BY(mutex_);
  dispatch::Outbox outbox_ ABSL_GUARDED_BY(mutex_);
  int64_t heard_ns_ ABSL_GUARDED_BY(mutex_);
  // Our wall clock less the owner's. It is taken for zero, unless a response would then have been
  // made before we asked, or after it came.
  int64_t clock_offset_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  // How late the last response came, and how long the client has kept us from reading since the
  // last one that was prompt.
  int64_t late_by_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t held_up_ns_ ABSL_GUARDED_BY(mutex_) = 0;
  std::string owners_trouble_ ABSL_GUARDED_BY(mutex_);
  bool silent_ ABSL_GUARDED_BY(mutex_) = false;
  int queued_responses_ ABSL_GUARDED_BY(mutex_) = 0;
  bool opened_ ABSL_GUARDED_BY(mutex_) = false;
  bool paused_ ABSL_GUARDED_BY(mutex_) = false;
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tickgate::gateway
