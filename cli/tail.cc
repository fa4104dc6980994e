#include <unistd.h>

#include <algorithm>
#include <limits>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/replay_pacer.h"
#include "cli/selection.h"
#include "cli/terminal.h"
#include "cli/update_table.h"
#include "client/subscription.h"
#include "google/protobuf/util/time_util.h"

namespace tickgate::cli {
namespace {

using google::protobuf::util::TimeUtil;
using Updates = std::span<const v1::Update* const>;

struct Flags {
  Selection selection;
  ClientFlags client;
  bool snapshot = false;
  std::string since;
  std::string until;
  std::optional<double> speed;
  absl::Duration conflate;
  std::optional<int64_t> count;
};

absl::StatusOr<v1::SubscribeRequest> MakeRequest(const Flags& flags) {
  if (flags.speed && flags.since.empty()) return UsageError("--speed needs --since");
  if (flags.speed.value_or(1) <= 0) return UsageError("--speed must be above 0");
  if (!flags.until.empty() && flags.since.empty()) return UsageError("--until needs --since");
  if (flags.count == 0) return UsageError("--count must be 1 or more");
  const absl::Time now = absl::Now();
  absl::StatusOr<v1::SubscribeRequest> request = RequestFor(flags.selection, now);
  if (!request.ok()) return request;
  request->set_client_name("tickgate tail");
  request->set_snapshot(flags.snapshot || request->depth() > 0);
  if (flags.conflate > absl::ZeroDuration()) {
    *request->mutable_conflate_interval() =
        TimeUtil::NanosecondsToDuration(absl::ToInt64Nanoseconds(flags.conflate));
  }
  const absl::TimeZone zone = flags.selection.zone;
  absl::Status status;
  if (!flags.since.empty()) {
    status = SetMoment("--since", flags.since, now, zone, *request->mutable_start_time());
  }
  if (!flags.until.empty()) {
    status.Update(SetMoment("--until", flags.until, now, zone, *request->mutable_end_time()));
  }
  return status.ok() ? request : status;
}

// Prints one request's stream, and what becomes of its connections.
class Follower {
 public:
  Follower(const Flags& flags, v1::SubscribeRequest request)
      : json_(flags.client.json),
        request_(std::move(request)),
        table_(request_.topics_size() > 1, flags.selection.zone, flags.selection.select),
        left_(flags.count.value_or(std::numeric_limits<int64_t>::max())) {
    if (flags.speed) pacer_.emplace(*flags.speed);
  }

  // A window that is not whole is an error, so that a script does not go on with part of it.
  absl::Status Run(const Client& client) {
    client::Subscription subscription(client.gateways(), request_,
                                      {.wait_for_ready = true, .time_order = pacer_.has_value()});
    for (v1::SubscribeResponse response; subscription.Next(response) && Handle(response);) {
      in_snapshot_ = subscription.in_snapshot();
    }
    absl::Status status = client.Explain(subscription.status());
    if (!status.ok() || !request_.has_end_time()) return status;
    if (StopRequested()) return absl::AbortedError("interrupted; the output is incomplete");
    if (had_gap_) return absl::DataLossError("Kafka lacks part of the window; see the gap above");
    return status;
  }

  void NoteFailure(const absl::Status& failure) {
    if (failure.message() == last_failure_) return;
    last_failure_ = failure.message();
    Note(absl::StrCat("reconnecting: ", last_failure_,
                      in_snapshot_ ? "; the snapshot will start again" : ""));
  }

 private:
  // These three return false if the output has ended, or a stop is requested while they wait.
  bool Show(Updates updates) {
    std::string text;
    if (json_) {
      const bool selected = !request_.select().empty();
      for (const v1::Update* update : updates) AppendJsonLine(*update, text, selected);
    } else {
      text = table_.Render(updates);
    }
    return text.empty() ? !StdoutIsClosed() : Print(text);
  }

  bool ShowPaced(ReplayPacer& pacer, Updates updates, absl::Time sent) {
    size_t shown = 0;
    for (size_t i = 0; i < updates.size(); ++i) {
      const absl::Time now = absl::Now();
      const absl::Time due = pacer.Due(absl::FromUnixNanos(updates[i]->kafka_time_ns()), sent, now);
      if (due < now + absl::Milliseconds(1)) continue;
      if (!Show(updates.subspan(shown, i - shown)) || !WaitUntil(due)) return false;
      shown = i;
    }
    return Show(updates.subspan(shown));
  }

  static bool WaitUntil(absl::Time due) {
    while (absl::Now() < due) {
      const absl::Duration left = std::max(due - absl::Now(), absl::ZeroDuration());
      if (WaitForStop(std::min(left, absl::Milliseconds(200))) || StdoutIsClosed()) return false;
    }
    return true;
  }

  bool Handle(const v1::SubscribeResponse& response) {
    last_failure_.clear();
    const int64_t taken = std::min<int64_t>(response.updates_size(), left_);
    left_ -= taken;
    const Updates updates(response.updates().data(), taken);
    const bool shown = pacer_ && response.phase() == v1::PHASE_REPLAY
                           ? ShowPaced(*pacer_, updates, absl::FromUnixNanos(response.time_ns()))
                           : Show(updates);
    if (!shown) return false;
    for (const v1::Notice& notice : response.notices()) {
      NoteNotice(notice);
      had_gap_ |= notice.kind() == v1::NOTICE_KIND_GAP;
      if (notice.kind() == v1::NOTICE_KIND_CAUGHT_UP) pacer_.reset();
    }
    return left_ > 0;
  }

  const bool json_;
  const v1::SubscribeRequest request_;
  UpdateTable table_;
  int64_t left_;
  std::optional<ReplayPacer> pacer_;  // Until the replay has caught up.
  bool in_snapshot_ = false;
  bool had_gap_ = false;
  std::string last_failure_;
};

absl::Status Tail(const Flags& flags) {
  absl::StatusOr<v1::SubscribeRequest> request = MakeRequest(flags);
  if (!request.ok()) return request.status();
  const bool ends = request->has_end_time();
  Follower follower(flags, *std::move(request));
  absl::StatusOr<std::unique_ptr<Client>> client;
  const auto note = [&](const absl::Status& failure) {
    follower.NoteFailure((*client)->Explain(failure));
  };
  const auto stop = [] { return StopRequested() || StdoutIsClosed(); };
  client = Client::Create(flags.client, {.on_reconnect = note, .stop = stop});
  if (!client.ok()) return client.status();
  CatchStopSignals();
  // In case a pipe that nobody reads holds a write.
  ExitAfterStop(absl::Seconds(1), ends ? +[] { _exit(1); } : nullptr);
  return follower.Run(**client);
}

}  // namespace

void AddTail(CLI::App& root) {
  auto flags = std::make_shared<Flags>();
  flags->client.timeout = absl::Seconds(5);
  CLI::App& tail = *root.add_subcommand("tail", "Follow symbols, live or from a time in the past");
  AddFlag(tail, "--snapshot", "", &flags->snapshot,
          "Start with the latest rows, or those as of --since");
  AddFlag(tail, "--since", "TIME", &flags->since,
          "Start at 10m (ago), 09:30 or 2025-10-28T09:30:00Z");
  AddFlag(tail, "--until", "TIME", &flags->until, "End there; now, or a time in the past");
  AddFlag(tail, "--speed", "X", &flags->speed, "Replay at X times the pace of the Kafka times");
  AddFlag(tail, "--conflate", "DURATION", &flags->conflate,
          "At most one update of each row in this time");
  AddFlag(tail, "-n,--count", "N", &flags->count, "End after so many updates");
  AddSelectionFlags(tail, &flags->selection);
  AddClientFlags(tail, &flags->client);
  tail.footer(
      "Examples:\n"
      "  tickgate tail equity.tbbo AAPL MSFT\n"
      "  tickgate tail equity.tbbo --all --where 'size>=10000' --select price,size\n"
      "  tickgate tail equity.tbbo,equity.bars_1m AAPL --depth 20 --since 09:30 --speed 10\n"
      "  tickgate tail equity.bars_1m AAPL --since 2h --until now --json");
  SetAction(tail, [flags] { return Tail(*flags); });
}

}  // namespace tickgate::cli
