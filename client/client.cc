#include "client/client.h"

#include <algorithm>
#include <iterator>

#include "absl/log/absl_log.h"
#include "client/backoff.h"
#include "client/cursor.h"
#include "client/errors.h"
#include "client/token.h"

namespace tickgate::client {
namespace {

// Sets `begun` if a gateway accepts the call.
absl::StatusOr<Answer> TakeSnapshot(Gateways& gateways, const v1::GetSnapshotRequest& request,
                                    bool& begun) {
  const auto call = gateways.GetSnapshot(request);
  if (!call.ok()) return call.status();
  begun = true;
  Answer answer;
  v1::SubscribeRequest sequel;
  for (v1::GetSnapshotResponse response; (*call)->Read(response);) {
    std::ranges::move(*response.mutable_updates(), std::back_inserter(answer.updates));
    std::ranges::move(*response.mutable_notices(), std::back_inserter(answer.notices));
    sequel.mutable_resume()->MergeFrom(response.cursor());
  }
  if (absl::Status status = (*call)->status(); !status.ok()) return status;
  if (!HasPlace(sequel.resume())) return absl::UnavailableError("the snapshot ended early");
  std::ranges::for_each(answer.notices, LogWarning);
  // The caller has rows that may later leave the view.
  sequel.set_snapshot(!request.where().empty());
  if (request.has_at()) *sequel.mutable_start_time() = request.at();
  answer.cursor = SaveCursor(sequel);
  return answer;
}

}  // namespace

absl::StatusOr<Client> Client::Connect(Options options) {
  auto gateways = Gateways::Create(std::move(options));
  if (!gateways.ok()) return gateways.status();
  for (const std::string& address : (*gateways)->exposed()) {
    ABSL_LOG(WARNING) << "tickgate: the token goes to " << address << " unencrypted; set tls";
  }
  return Client(*std::move(gateways));
}

absl::StatusOr<Stream> Client::Subscribe(v1::SubscribeRequest request,
                                         StreamOptions options) const {
  return Stream::Open(gateways_, std::move(request), std::move(options), {});
}

absl::StatusOr<Answer> Client::Snapshot(v1::GetSnapshotRequest request) const {
  if (request.format() == v1::FORMAT_COLUMNS) {
    return absl::InvalidArgumentError("an Answer has no columns; use Gateways::GetSnapshot");
  }
  const Options& options = gateways_->options();
  if (request.client_name().empty()) request.set_client_name(options.name);
  Renewal renewal;
  bool begun = false;
  for (Backoff backoff;;) {
    absl::StatusOr<Answer> answer = TakeSnapshot(*gateways_, request, begun);
    if (begun && absl::IsUnauthenticated(answer.status())) {
      absl::Status status = renewal.Await(options, answer.status(), options.renew_for);
      if (!status.ok()) return status;
      continue;
    }
    if (!absl::IsUnavailable(answer.status()) || backoff.Failed() >= options.timeout) return answer;
    if (!backoff.Pause(options.stop)) return StoppedError();
  }
}

absl::StatusOr<Answer> Client::History(v1::SubscribeRequest request, StreamOptions options) const {
  if (!request.has_start_time()) return absl::InvalidArgumentError("a history needs a start_time");
  const bool open_ended = !request.has_end_time();
  Answer answer;
  options.on_notice = [&answer, report = std::move(options.on_notice)](const v1::Notice& notice) {
    answer.notices.push_back(notice);
    if (report) report(notice);
  };
  absl::StatusOr<Stream> stream = Stream::Open(gateways_, std::move(request), std::move(options),
                                               {.time_order = true, .finite = true});
  if (!stream.ok()) return stream.status();
  while (const v1::Update* update = stream->Next()) answer.updates.push_back(*update);
  if (!stream->status().ok()) return stream->status();
  // With an end, the positions may be past later records that the window left out.
  if (open_ended) answer.cursor = stream->cursor();
  return answer;
}

}  // namespace tickgate::client
