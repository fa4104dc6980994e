#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "base/mutex.h"
#include "dispatch/streams/stream.h"
#include "gateway/access/authenticator.h"
#include "gateway/calls/writers.h"
#include "gateway/planning/backend.h"
#include "gateway/planning/subscription.h"

namespace tickgate::gateway {

// The gRPC side of a call. Write and Finish are never called while a write is in flight, and
// nothing but Cancel is called after Finish.
class Transport {
 public:
  virtual ~Transport() = default;
  // The response lives until Call::OnWriteDone.
  virtual void Write(const dispatch::Response& response) = 0;
  virtual void Finish(const absl::Status& status) = 0;
  // Fails the write that is in flight, which is the only way to end a call whose client is stalled.
  virtual void Cancel() = 0;
};

// Moves one stream's responses to its client, one write at a time: what arrives during a write
// leaves in the next. It has no thread of its own. Thread-safe.
class Call : public std::enable_shared_from_this<Call> {
 public:
  struct Hooks {
    // `check` says that a source has failed.
    std::function<void(bool check)> on_plan_wanted;
    std::function<void()> on_live;
    std::function<void()> on_first_write;
  };

  Call(Caller caller, Subscription subscription, Transport& transport, Writers& writers,
       const Backend& backend);
  // Before anything else.
  void SetHooks(Hooks hooks) { hooks_ = std::move(hooks); }

  const Caller& caller() const { return caller_; }
  const Subscription& subscription() const { return subscription_; }
  dispatch::Stream& stream() { return stream_; }

  // The stream may have something new. See dispatch::Waker.
  void Wake(bool alone = false);
  dispatch::Waker waker();
  void End(absl::Status status, std::optional<v1::Notice> notice = std::nullopt);
  void Cancel();

  // For the transport, which is not used after OnDone.
  // `within_write` says that this thread is still in Transport::Write.
  void OnWriteDone(bool ok, bool within_write);
  void OnCancel();
  void OnDone();

  int64_t updates_sent() const { return updates_sent_; }
  int64_t bytes_sent() const { return bytes_sent_; }
  bool has_written() const { return written_ns_ != 0; }
  // How long the write in flight has been, or zero.
  int64_t blocked_ns(int64_t now_ns) const { return writing_ ? now_ns - written_ns_ : 0; }
  int64_t writing_bytes() const { return writing_ ? written_bytes_.load() : 0; }
  // As v1::StreamStatus::late_seconds.
  int64_t late_ns(int64_t wall_ns) const;
  // After OnDone.
  absl::Status outcome() const;

 private:
  void Run();
  void NoteAge(const dispatch::Response& response, int64_t wall_ns);
  void Write(int64_t now_ns);
  // Returns false if it was woken meanwhile, and must look again.
  bool Rest(int64_t wake_at_ns);
  void OnTimer(int64_t due_ns);

  const Caller caller_;
  const Subscription subscription_;
  Writers& writers_;
  const Backend& backend_;
  Hooks hooks_;
  dispatch::Stream stream_;
  std::atomic<int64_t> updates_sent_ = 0;
  std::atomic<int64_t> bytes_sent_ = 0;
  std::atomic<int64_t> written_ns_ = 0;
  std::atomic<int64_t> written_bytes_ = 0;
  std::atomic<bool> writing_ = false;
  std::atomic<bool> broken_ = false;
  std::atomic<int64_t> oldest_ns_ = 0;     // When the last response's oldest update was due.
  std::atomic<bool> fell_behind_ = false;  // It was live, and its last response is not.

  // Whoever has set `busy_` owns these, until it clears it or the write is done.
  Transport& transport_;
  std::deque<dispatch::Response> responses_;  // The first is in flight.
  int64_t rest_until_ns_ = 0;                 // Zero if the stream has more.
  bool seen_live_ = false;

  mutable Mutex mutex_;
  absl::Status outcome_ ABSL_GUARDED_BY(mutex_) = absl::CancelledError();
  bool busy_ ABSL_GUARDED_BY(mutex_) = false;  // It is queued to run, running, writing or finished.
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t timer_ns_ ABSL_GUARDED_BY(mutex_) = 0;

  std::recursive_mutex cancel_mutex_;  // Cancel may lead straight to OnDone.
  bool done_ = false;
};

}  // namespace tickgate::gateway
