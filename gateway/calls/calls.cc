#include "gateway/calls/calls.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "dispatch/streams/notices.h"
#include "gateway/calls/stream_report.h"

namespace tickgate::gateway {
namespace {

using dispatch::Stream;
using Event = AuditEntry::Event;

// No status can follow a write that the client does not read. A slow client gets long enough to
// wake up and learn why it is being ended.
constexpr int64_t kSlowClientGraceNs = 30 * kSecond;
constexpr int64_t kEndedCallGraceNs = 2 * kSecond;
// A snapshot keeps overwritten rows alive for as long as it lasts.
constexpr int64_t kStalledSnapshotNs = 60 * kSecond;

std::string_view RpcName(CallKind kind) {
  if (kind == CallKind::kRelayed) return "Relay.Subscribe";
  return kind == CallKind::kSnapshot ? "GetSnapshot" : "Subscribe";
}

absl::Status Closing() {
  return absl::UnavailableError(
      "the gateway is shutting down; resume from the cursor, here or elsewhere");
}

std::string ReasonFor(absl::StatusCode code, bool closing) {
  switch (code) {
    case absl::StatusCode::kOk:
      return "completed";
    case absl::StatusCode::kCancelled:
      return "client_left";
    case absl::StatusCode::kResourceExhausted:
      return "too_slow";
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied:
      return "revoked";
    default:
      return closing ? "shutdown" : "unavailable";
  }
}

bool StillAllows(const Principal& principal, const v1::SubscribeRequest& request,
                 const std::vector<std::string>& topics) {
  v1::SubscribeRequest narrowed = request;
  return NarrowSymbols(principal, narrowed).ok() &&
         narrowed.all_symbols() == request.all_symbols() &&
         std::ranges::equal(narrowed.symbol_prefixes(), request.symbol_prefixes()) &&
         std::ranges::all_of(topics,
                             [&](const auto& topic) { return principal.AllowsTopic(topic); });
}

}  // namespace

absl::StatusOr<std::shared_ptr<Call>> Calls::Admit(CallKind kind, Caller caller,
                                                   std::string_view request, Transport& transport) {
  const Principal& principal = *caller.principal;
  auto ticket = admission_.Admit(principal, request.size());
  if (!ticket.ok()) return ticket.status();
  absl::StatusOr<Subscription> subscription =
      ParseSubscription(kind, request, principal, backend_.options.limits, absl::Now());
  if (!subscription.ok()) return subscription.status();
  const int64_t bytes = HeldBytes(*subscription, *backend_.cluster.topology(), principal);
  if (absl::Status status = (*ticket)->Settle(bytes, subscription->is_replay()); !status.ok()) {
    return status;
  }

  auto call = std::make_shared<Call>(std::move(caller), std::move(*subscription), transport,
                                     writers_, backend_);
  const auto planner = std::make_shared<Planner>(
      backend_,
      Planner::Client{call, call->subscription(), principal, call->stream(), call->waker()});
  call->SetHooks({.on_plan_wanted =
                      [weak = std::weak_ptr(planner)](bool check) {
                        if (const auto alive = weak.lock()) alive->Request(check);
                      },
                  .on_live = [own = ticket->get()] { own->EndReplay(); },
                  .on_first_write =
                      [this, own = call.get()] {
                        if (!audit_.is_open() || own->subscription().kind == CallKind::kSnapshot)
                          return;
                        audit_.Write(Describe(EntryOf(*own), Event::kStreamStart));
                      }});
  const MutexLock lock(mutex_);
  if (closing_) return Closing();
  entries_[call.get()] = {next_id_++, absl::GetCurrentTimeNanos(), call, planner, *ticket};
  return call;
}

void Calls::Start(const Call& call, const Authenticator& authenticator) {
  const Entry entry = EntryOf(call);
  // A reload since the caller was identified has not seen this call.
  Reauthenticate(authenticator, entry);
  entry.planner->Request();
}

Calls::Entry Calls::EntryOf(const Call& call) const {
  const MutexLock lock(mutex_);
  return entries_.at(&call);
}

AuditEntry Calls::Describe(const Entry& entry, Event event) const {
  const Call& call = *entry.call;
  AuditEntry out{.event = event,
                 .rpc = RpcName(call.subscription().kind),
                 .principal = call.caller().principal,
                 .peer = call.caller().peer,
                 .stream = entry.id,
                 .records = call.updates_sent(),
                 .bytes = call.bytes_sent(),
                 .status = call.outcome()};
  if (audit_.is_open()) {
    out.selection = call.subscription().request;
    out.topics = entry.planner->topics_ever();
  }
  return out;
}

void Calls::OnDone(Call& call) {
  call.OnDone();
  const Entry entry = EntryOf(call);  // Freed after the lock.
  const bool is_snapshot = call.subscription().kind == CallKind::kSnapshot;
  AuditEntry end = Describe(entry, is_snapshot ? Event::kSnapshot : Event::kStreamEnd);
  if (!call.has_written() && !absl::IsCancelled(end.status)) {
    OnRefused(std::move(end));
  } else {
    MutexLock lock(mutex_);
    end.reason = entry.cut_off.empty() ? ReasonFor(end.status.code(), closing_) : entry.cut_off;
    if (end.reason == "revoked" && absl::Now() >= end.principal->expires) end.reason = "expired";
    ++closed_[end.reason];
    lock.Unlock();
    if (call.has_written()) audit_.Write(std::move(end));
  }

  const MutexLock lock(mutex_);
  entries_.erase(&call);
  entry.ticket->Return();
  if (entries_.empty()) emptied_.NotifyAll();
}

void Calls::OnRefused(CallKind kind, const Caller& caller, std::string_view request,
                      absl::Status status) {
  AuditEntry entry{.rpc = RpcName(kind),
                   .principal = caller.principal,
                   .peer = caller.peer,
                   .status = std::move(status)};
  // A GetSnapshotRequest has the same field numbers.
  if (audit_.is_open() && kind != CallKind::kRelayed && !request.empty() &&
      request.size() <= AuditLog::kMaxRefusedBytes &&
      !entry.selection.emplace().ParseFromString(request)) {
    entry.selection.reset();
  }
  OnRefused(std::move(entry));
}

void Calls::OnRefused(AuditEntry entry) {
  MutexLock lock(mutex_);
  ++refused_[absl::AsciiStrToLower(absl::StatusCodeToString(entry.status.code()))];
  lock.Unlock();
  entry.event = Event::kRefusal;
  audit_.Write(std::move(entry));
}

std::vector<Calls::Entry> Calls::Entries() const {
  const MutexLock lock(mutex_);
  std::vector<Entry> entries;
  entries.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) entries.push_back(entry);
  return entries;
}

void Calls::PlanAll() {
  for (const Entry& entry : Entries()) entry.planner->Request();
}

void Calls::CutOff(Call& call, std::string reason) {
  {
    const MutexLock lock(mutex_);
    if (const auto found = entries_.find(&call); found != entries_.end()) {
      found->second.cut_off = std::move(reason);
    }
  }
  call.Cancel();
}

void Calls::Watch(const absl::Status& kafka, const Troubles& troubles) {
  const int64_t now_ns = backend_.plans.NowNs();
  const absl::Time now = absl::Now();
  const std::vector<Entry> entries = Entries();
  for (const Entry& entry : entries) {
    const absl::Status valid = entry.call->caller().principal->CheckExpiry(now);
    if (!valid.ok()) entry.call->End(valid);
    std::string trouble(kafka.message());
    if (trouble.empty() && !troubles.empty()) {
      for (const std::string& topic : entry.planner->topics()) {
        if (const auto found = troubles.find(topic); found != troubles.end())
          trouble = found->second.message;
      }
    }
    if (entry.call->stream().SetTrouble(Stream::kKafka, trouble)) entry.call->Wake();
    entry.planner->CheckRelays(now_ns);
    WatchOne(entry, now_ns);
  }
  if (backend_.resources.held_bytes.spent()) ShedHeldRows(entries, now_ns);
  if (backend_.resources.starved.exchange(false)) ShedBuffers(entries, now_ns);
}

void Calls::WatchOne(const Entry& entry, int64_t now_ns) {
  Call& call = *entry.call;
  const int64_t blocked_ns = call.blocked_ns(now_ns);
  if (blocked_ns < kEndedCallGraceNs) return;
  const Stream::State state = call.stream().state();
  if (state.too_slow) {
    if (blocked_ns > kSlowClientGraceNs) CutOff(call, "too_slow");
  } else if (state.failure != absl::StatusCode::kOk) {
    if (entry.shed_ns != 0 && now_ns - entry.shed_ns < kSlowClientGraceNs) return;
    CutOff(call, ReasonFor(state.failure, /*closing=*/false));
  } else if (state.phase == v1::PHASE_SNAPSHOT && blocked_ns > kStalledSnapshotNs &&
             !state.ending) {
    call.End(absl::UnavailableError("the client stopped reading its snapshot; ask for it again"));
  }
}

void Calls::ShedHeldRows(const std::vector<Entry>& entries, int64_t now_ns) {
  const dispatch::Budget& budget = backend_.resources.held_bytes;
  std::vector<std::pair<int64_t, Call*>> holders;
  int64_t held = 0;
  for (const Entry& entry : entries) {
    held += holders.emplace_back(entry.call->stream().held_bytes(), entry.call.get()).first;
  }
  std::ranges::sort(holders, std::greater());
  // Rows that are shared make the sum too high, and those of a checkpoint or of a stream that has
  // just ended make the budget's count too high. Neither is a reason to end a stream.
  int64_t over = std::min(held, budget.used()) - budget.limit();
  for (auto holder = holders.begin(); over > 0; over -= holder++->first) {
    {
      const MutexLock lock(mutex_);
      const auto found = entries_.find(holder->second);
      if (found != entries_.end()) found->second.shed_ns = now_ns;
    }
    holder->second->End(absl::UnavailableError(
        "rows that wait for clients hold all the memory that they may (as much as "
        "--max-row-bytes), and this stream holds the most; read faster or ask for less"));
    LOG_EVERY_N_SEC(WARNING, 10) << "ended the stream that held the most rows for its client ("
                                 << (holder->first >> 10)
                                 << " KiB), as such rows took more than --max-row-bytes";
  }
}

// No status can reach these, and only a cancellation frees a write that is in flight.
void Calls::ShedBuffers(const std::vector<Entry>& entries, int64_t now_ns) {
  std::vector<std::pair<int64_t, Call*>> stalled;
  for (const Entry& entry : entries) {
    Call& call = *entry.call;
    if (call.blocked_ns(now_ns) < kEndedCallGraceNs) continue;
    stalled.emplace_back(call.writing_bytes() + call.stream().state().backlog_bytes, &call);
  }
  std::ranges::sort(stalled, std::greater());
  int64_t over = backend_.resources.buffered_bytes.excess();
  int64_t left = 0;
  for (const auto& [bytes, call] : stalled) left += bytes;
  for (auto one = stalled.begin(); over > 0 && one != stalled.end(); over -= one++->first) {
    // Those that keep within their share go only if, together, they are the cause.
    if (one->first <= dispatch::kStreamBytes && left < over) break;
    left -= one->first;
    CutOff(*one->second, "too_slow");
  }
}

void Calls::Reauthenticate(const Authenticator& authenticator) {
  for (const Entry& entry : Entries()) Reauthenticate(authenticator, entry);
}

void Calls::Reauthenticate(const Authenticator& authenticator, const Entry& entry) {
  Call& call = *entry.call;
  const auto principal = authenticator.Authenticate(call.caller().credentials);
  if (!principal.ok()) {
    call.End(principal.status());
  } else if (*principal == call.caller().principal || **principal == *call.caller().principal) {
    return;
  } else if (StillAllows(**principal, call.subscription().request, entry.planner->topics())) {
    call.End(
        absl::UnavailableError("the caller's entitlements have changed; resume from the cursor"));
  } else {
    call.End(absl::PermissionDeniedError(
        "the caller is no longer entitled to all of this stream; ask the gateway's operator"));
  }
}

void Calls::CloseAll(absl::Duration grace) {
  MutexLock lock(mutex_);
  closing_ = true;
  lock.Unlock();
  const v1::Notice notice =
      dispatch::MakeNotice(v1::NOTICE_KIND_CLOSING, std::string(Closing().message()));
  for (const Entry& entry : Entries()) entry.call->End(Closing(), notice);
  lock.Lock();
  const int64_t deadline_ns = MonotonicNs() + absl::ToInt64Nanoseconds(grace);
  while (!entries_.empty() && emptied_.WaitUntil(mutex_, deadline_ns)) {
  }
  lock.Unlock();
  for (const Entry& entry : Entries()) CutOff(*entry.call, "shutdown");
}

void Calls::Report(v1::GetStatusResponse& status) const {
  const std::vector<Entry> entries = Entries();
  std::vector<OpenStream> streams;
  streams.reserve(entries.size());
  for (const Entry& entry : entries) {
    streams.push_back({entry.id, entry.start_time_ns, entry.call.get(), entry.planner.get()});
  }
  ReportStreams(streams, backend_, status);
  v1::Totals& totals = *status.mutable_totals();
  const MutexLock lock(mutex_);
  totals.mutable_streams_closed()->insert(closed_.begin(), closed_.end());
  totals.mutable_requests_refused()->insert(refused_.begin(), refused_.end());
}

}  // namespace tickgate::gateway
