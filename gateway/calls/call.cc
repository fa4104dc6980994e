#include "gateway/calls/call.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "dispatch/streams/column_responses.h"
#include "google/protobuf/io/coded_stream.h"

namespace tickgate::gateway {
namespace {

// After a response this large, waiting would save no work and only slow a backlog down.
constexpr int64_t kMuchBytes = int64_t{128} << 10;

// The Kafka time of a chunk's first update, or zero.
int64_t FirstTimeNs(const std::string& bytes) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  input.ReadTag();
  input.ReadLengthAndPushLimit();
  v1::Update update;
  return update.ParseFromCodedStream(&input) ? update.kafka_time_ns() : 0;
}

}  // namespace

Call::Call(Caller caller, Subscription subscription, Transport& transport, Writers& writers,
           const Backend& backend)
    : caller_(std::move(caller)),
      subscription_(std::move(subscription)),
      writers_(writers),
      backend_(backend),
      stream_(subscription_.stream, backend.resources),
      transport_(transport) {}

dispatch::Waker Call::waker() {
  return [weak = weak_from_this()](bool alone) {
    if (const auto call = weak.lock()) call->Wake(alone);
  };
}

void Call::Wake(bool alone) {
  {
    const MutexLock lock(mutex_);
    woken_ = true;
    if (std::exchange(busy_, true)) return;
  }
  const int64_t now_ns = writers_.tasks().NowNs();
  int64_t due_ns = now_ns;  // Not zero, which would pass the streams whose turn has come.
  if (const int64_t spacing_ns = written_bytes_ >= kMuchBytes ? 0 : writers_.spacing_ns();
      spacing_ns > 0) {
    // On a grid, so that the writer wakes once for many streams.
    const auto grid_ns =
        static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(spacing_ns / 8)));
    due_ns = std::max(due_ns, (written_ns_ + spacing_ns) / grid_ns * grid_ns);
  }
  if (alone && due_ns == now_ns) {
    Run();
  } else {
    writers_.tasks().PostAt(due_ns, [self = shared_from_this()] { self->Run(); });
  }
}

void Call::Run() {
  // Once a write has started, the call may end and be let go of on another thread.
  const std::shared_ptr<Call> self = shared_from_this();
  while (true) {
    if (broken_) return transport_.Finish(absl::CancelledError());
    const int64_t now_ns = writers_.tasks().NowNs();
    if (!responses_.empty()) return Write(now_ns);
    {
      const MutexLock lock(mutex_);
      woken_ = false;
    }
    const int64_t wall_ns = backend_.resources.clock.WallNs();
    dispatch::Stream::Step step = stream_.Next(now_ns, wall_ns);
    if (step.wants_plan) hooks_.on_plan_wanted(step.wants_check);
    if (step.finish) {
      MutexLock lock(mutex_);
      outcome_ = *step.finish;
      lock.Unlock();
      return transport_.Finish(*step.finish);
    }
    rest_until_ns_ = step.wake_at_ns;
    if (step.response) NoteAge(*step.response, wall_ns);
    if (!step.response) {
      if (Rest(step.wake_at_ns)) return;
    } else if (subscription_.request.format() == v1::FORMAT_COLUMNS) {
      const bool in_order = (subscription_.stream.in_time_order || subscription_.stream.recalled) &&
                            step.response->phase != v1::PHASE_LIVE &&
                            !subscription_.request.columns_by_topic();
      AppendAsColumns(std::move(*step.response), backend_.options.limits.payload.max_bytes,
                      backend_.resources.buffered_bytes, responses_, in_order);
    } else {
      responses_.push_back(std::move(*step.response));
      return Write(now_ns);
    }
  }
}

void Call::NoteAge(const dispatch::Response& response, int64_t wall_ns) {
  fell_behind_ = seen_live_ && response.phase != v1::PHASE_LIVE;
  const auto first = std::ranges::find_if(
      response.chunks, [](const auto& chunk) { return chunk->contents().updates > 0; });
  if (first == response.chunks.end()) {
    if (!fell_behind_) oldest_ns_ = wall_ns;
    return;
  }
  const dispatch::Chunk::Contents& contents = (*first)->contents();
  int64_t due_ns = contents.times.ready_ns != 0 ? contents.times.ready_ns : wall_ns;
  // What is read again from Kafka is ready only now. A back-dated record is no later than the last.
  if (fell_behind_) {
    due_ns = std::min(due_ns, std::max(FirstTimeNs(contents.bytes), oldest_ns_.load()));
  }
  oldest_ns_ = due_ns;
}

int64_t Call::late_ns(int64_t wall_ns) const {
  return writing_ || fell_behind_ ? std::max<int64_t>(wall_ns - oldest_ns_, 0) : 0;
}

absl::Status Call::outcome() const {
  const MutexLock lock(mutex_);
  return outcome_;
}

void Call::Write(int64_t now_ns) {
  const dispatch::Response& response = responses_.front();
  int64_t bytes = 0;
  int64_t updates = 0;
  for (const dispatch::ChunkRef& chunk : response.chunks) {
    bytes += static_cast<int64_t>(chunk->contents().bytes.size());
    updates += chunk->contents().updates;
  }
  if (response.phase == v1::PHASE_LIVE && !std::exchange(seen_live_, true)) hooks_.on_live();
  if (!has_written()) hooks_.on_first_write();
  updates_sent_ += updates;
  bytes_sent_ += bytes;
  written_bytes_ = bytes;
  written_ns_ = now_ns;
  writing_ = true;
  writers_.OnWrite(response, now_ns);
  transport_.Write(response);
  const int64_t end_ns = writers_.tasks().NowNs();
  writers_.OnSpent(updates > 0 && bytes < kMuchBytes ? end_ns - now_ns : 0, end_ns);
}

bool Call::Rest(int64_t wake_at_ns) {
  MutexLock lock(mutex_);
  if (woken_) return false;
  busy_ = false;
  // One timer at a time is enough: if it is early, it sets the next.
  if (timer_ns_ != 0 && timer_ns_ <= wake_at_ns) return true;
  timer_ns_ = wake_at_ns;
  lock.Unlock();
  writers_.tasks().PostAt(wake_at_ns, [weak = weak_from_this(), wake_at_ns] {
    if (const auto call = weak.lock()) call->OnTimer(wake_at_ns);
  });
  return true;
}

void Call::OnTimer(int64_t due_ns) {
  {
    const MutexLock lock(mutex_);
    if (timer_ns_ != due_ns) return;
    timer_ns_ = 0;
  }
  Wake(/*alone=*/true);
}

void Call::OnWriteDone(bool ok, bool within_write) {
  if (!ok) broken_ = true;
  writing_ = false;
  responses_.pop_front();
  // Usually the response took all there was, and looking again would find nothing.
  if (ok && responses_.empty() && rest_until_ns_ != 0 && Rest(rest_until_ns_)) return;
  {
    const MutexLock lock(mutex_);
    busy_ = false;
  }
  // A stream with a backlog must not keep the thread that wrote to it.
  Wake(/*alone=*/!within_write);
}

void Call::OnCancel() {
  broken_ = true;
  End(absl::CancelledError());
}

void Call::End(absl::Status status, std::optional<v1::Notice> notice) {
  stream_.End(std::move(status), std::move(notice));
  Wake();
}

void Call::Cancel() {
  const std::scoped_lock lock(cancel_mutex_);
  if (!done_) transport_.Cancel();
}

void Call::OnDone() {
  stream_.End(absl::CancelledError());
  const std::scoped_lock lock(cancel_mutex_);
  done_ = true;
}

}  // namespace tickgate::gateway
