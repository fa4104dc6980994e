#include "gateway/serving/calls.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "dispatch/notices.h"

namespace tickgate::gateway {
namespace {

using dispatch::Stream;

// No status can follow a write that the client does not read. A slow client gets long enough to
// wake up and learn why it is being ended.
constexpr int64_t kSlowClientGraceNs = 30 * kSecond;
constexpr int64_t kEndedCallGraceNs = 2 * kSecond;
// A snapshot keeps old rows alive for as long as it lasts.
constexpr int64_t kStalledSnapshotNs = 60 * kSecond;
constexpr size_t kMaxReportedStreams = 1'000;
constexpr int kMaxReportedNames = 8;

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

absl::Status Calls::CheckLimits(const Subscription& subscription,
                                const Principal& principal) const {
  const Limits& limits = parts_.backend.options.limits;
  if (closing_) return Closing();
  if (std::ssize(entries_) >= limits.streams) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the gateway has its limit of ", limits.streams, " streams (--max-streams); try another"));
  }
  const auto own = by_principal_.find(principal.name);
  if (principal.max_streams > 0 && own != by_principal_.end() &&
      own->second >= principal.max_streams) {
    return absl::ResourceExhaustedError(absl::StrCat(dispatch::Quote(principal.name),
                                                     " has its quota of ", principal.max_streams,
                                                     " streams; close one first"));
  }
  if (subscription.is_replay() && replays_ >= limits.replays) {
    return absl::ResourceExhaustedError(absl::StrCat("the gateway has its limit of ",
                                                     limits.replays,
                                                     " replays (--max-replays); try again later"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Call>> Calls::Admit(CallKind kind, Caller caller,
                                                   std::string_view request, Transport& transport) {
  const Backend& backend = parts_.backend;
  absl::StatusOr<Subscription> subscription =
      ParseSubscription(kind, request, *caller.principal, backend.options.limits, absl::Now());
  if (!subscription.ok()) return subscription.status();
  subscription->stream.merges_snapshot =
      !backend.options.group.empty() && kind != CallKind::kRelayed;
  auto call = std::make_shared<Call>(std::move(caller), std::move(*subscription), transport,
                                     writers_, backend.resources);
  const auto planner = std::make_shared<Planner>(parts_, call);
  call->SetHooks({.on_plan_wanted =
                      [weak = std::weak_ptr(planner)](bool check) {
                        if (const auto alive = weak.lock()) alive->Request(check);
                      },
                  .on_live = [this, key = call.get()] { ReleaseReplay(key); }});

  const std::scoped_lock lock(mutex_);
  const Principal& principal = *call->caller().principal;
  if (absl::Status status = CheckLimits(call->subscription(), principal); !status.ok())
    return status;
  const bool replay = call->subscription().is_replay();
  replays_ += replay ? 1 : 0;
  ++by_principal_[principal.name];
  entries_[call.get()] = {next_id_++, absl::GetCurrentTimeNanos(), call, planner, replay};
  return call;
}

void Calls::Start(const Call& call, const Authenticator& authenticator) {
  std::unique_lock lock(mutex_);
  const Entry entry = entries_.at(&call);
  lock.unlock();
  // A reload since the caller was identified has not seen this call.
  Reauthenticate(authenticator, entry);
  entry.planner->Request();
}

void Calls::ReleaseReplay(const Call* call) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(entries_.at(call).holds_replay, false)) --replays_;
}

void Calls::OnDone(Call& call) {
  call.OnDone();
  ReleaseReplay(&call);
  const absl::StatusCode code = call.outcome();
  const bool refused = !call.has_written() && code != absl::StatusCode::kCancelled;
  if (refused) OnRefused(code);

  decltype(entries_)::node_type entry;  // Freed after the lock.
  const std::scoped_lock lock(mutex_);
  entry = entries_.extract(&call);
  const std::string& cut_off = entry.mapped().cut_off;
  if (!refused) ++closed_[cut_off.empty() ? ReasonFor(code, closing_) : cut_off];
  const std::string& name = call.caller().principal->name;
  if (--by_principal_[name] == 0) by_principal_.erase(name);
  if (entries_.empty()) emptied_.notify_all();
}

void Calls::OnRefused(absl::StatusCode code) {
  const std::scoped_lock lock(mutex_);
  ++refused_[absl::AsciiStrToLower(absl::StatusCodeToString(code))];
}

std::vector<Calls::Entry> Calls::Entries() const {
  const std::scoped_lock lock(mutex_);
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
    const std::scoped_lock lock(mutex_);
    if (const auto found = entries_.find(&call); found != entries_.end()) {
      found->second.cut_off = std::move(reason);
    }
  }
  call.Cancel();
}

void Calls::Watch(const absl::Status& kafka, const Troubles& troubles) {
  const int64_t now_ns = MonotonicNs();
  for (const Entry& entry : Entries()) {
    Call& call = *entry.call;
    std::string trouble(kafka.message());
    if (trouble.empty() && !troubles.empty()) {
      const std::vector<std::string> topics = entry.planner->topics();
      for (const auto& [topic, reason] : troubles) {
        if (std::ranges::binary_search(topics, topic->name())) trouble = reason;
      }
    }
    if (call.stream().SetTrouble(Stream::kKafka, trouble)) call.Wake();
    entry.planner->CheckRelays(now_ns);

    const int64_t blocked_ns = call.blocked_ns(now_ns);
    if (blocked_ns < kEndedCallGraceNs) continue;
    const Stream::State state = call.stream().state();
    if (state.too_slow) {
      if (blocked_ns > kSlowClientGraceNs) CutOff(call, "too_slow");
    } else if (state.failure != absl::StatusCode::kOk) {
      CutOff(call, ReasonFor(state.failure, /*closing=*/false));
    } else if (state.phase == v1::PHASE_SNAPSHOT && blocked_ns > kStalledSnapshotNs &&
               !state.ending) {
      call.End(absl::UnavailableError("the client stopped reading its snapshot; ask for it again"));
    }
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
  std::unique_lock lock(mutex_);
  closing_ = true;
  lock.unlock();
  const v1::Notice notice =
      dispatch::MakeNotice(v1::NOTICE_KIND_CLOSING, std::string(Closing().message()));
  for (const Entry& entry : Entries()) entry.call->End(Closing(), notice);
  lock.lock();
  emptied_.wait_for(lock, absl::ToChronoMilliseconds(grace), [&] { return entries_.empty(); });
  lock.unlock();
  for (const Entry& entry : Entries()) CutOff(*entry.call, "shutdown");
}

void Calls::Report(v1::GetStatusResponse& status) const {
  const std::vector<Entry> entries = Entries();
  std::vector<std::pair<const Entry*, Stream::State>> states;
  states.reserve(entries.size());
  v1::Totals& totals = *status.mutable_totals();
  for (const Entry& entry : entries) {
    states.emplace_back(&entry, entry.call->stream().state());
    totals.set_streams_behind(totals.streams_behind() + (states.back().second.behind ? 1 : 0));
  }
  totals.set_streams(std::ssize(entries));
  std::ranges::sort(states, {}, [](const auto& one) {
    return std::tuple(!one.second.behind, -one.second.backlog_bytes, one.first->id);
  });
  states.resize(std::min(states.size(), kMaxReportedStreams));

  for (const auto& [entry, state] : states) {
    const Call& call = *entry->call;
    const v1::SubscribeRequest& request = call.subscription().request;
    v1::StreamStatus& out = *status.add_streams();
    out.set_id(entry->id);
    out.set_client_name(request.client_name());
    out.set_principal(call.caller().principal->name);
    out.set_peer(call.caller().peer);
    if (!request.topics().empty()) {
      for (std::string& topic : entry->planner->topics()) {
        if (out.topics_size() < 2 * kMaxReportedNames) out.add_topics(std::move(topic));
      }
    }
    for (int i = 0; i < request.symbols_size() && i < kMaxReportedNames; ++i) {
      out.add_symbols(request.symbols(i));
    }
    for (int i = 0; i < request.symbol_prefixes_size() && out.symbols_size() < kMaxReportedNames;
         ++i) {
      out.add_symbols(request.symbol_prefixes(i) + "*");
    }
    out.set_symbol_count(request.symbols_size() + request.symbol_prefixes_size());
    out.set_all_symbols(request.all_symbols());
    out.set_phase(state.behind && state.phase == v1::PHASE_LIVE ? v1::PHASE_REPLAY : state.phase);
    out.set_backlog_bytes(state.backlog_bytes);
    out.set_updates_sent(call.updates_sent());
    out.set_start_time_ns(entry->start_time_ns);
    out.set_relayed(call.subscription().kind == CallKind::kRelayed);
  }
  const std::scoped_lock lock(mutex_);
  totals.mutable_streams_closed()->insert(closed_.begin(), closed_.end());
  totals.mutable_requests_refused()->insert(refused_.begin(), refused_.end());
}

}  // namespace tickgate::gateway
