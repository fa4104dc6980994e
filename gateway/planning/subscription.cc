#include "gateway/planning/subscription.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "dispatch/shapes/view.h"
#include "dispatch/streams/notices.h"
#include "tickgate/internal/v1/relay.pb.h"

namespace tickgate::gateway {
namespace {

using absl::InvalidArgumentError;
using absl::StrCat;
using dispatch::Quote;

constexpr std::array<std::string_view, 3> kTopicPrefixes = {"", "market_data.", "signals."};
constexpr size_t kMaxClientNameBytes = 128;
constexpr size_t kMaxTopicIdBytes = 64;
constexpr int kMaxTopicsPerRequest = 10'000;
constexpr int kMaxDepth = 100'000;
constexpr absl::Duration kMaxDuration = absl::Hours(24);
constexpr int64_t kMaxDelayWhenConflatingNs = 5 * kSecond;
// A client's "now" is not refused as an end time because its clock is a little ahead.
constexpr absl::Duration kClockTolerance = absl::Seconds(10);

absl::Status Decode(std::string_view bytes, Subscription& out) {
  auto unreadable = InvalidArgumentError("the request is not a valid protobuf message");
  if (out.kind != CallKind::kRelayed) {
    v1::GetSnapshotRequest snapshot;
    std::string known_fields;
    if (out.kind == CallKind::kSnapshot) {
      // Its fields have the numbers of SubscribeRequest's, and `at` that of start_time.
      if (!snapshot.ParseFromString(bytes)) return unreadable;
      snapshot.DiscardUnknownFields();
      snapshot.SerializeToString(&known_fields);
      bytes = known_fields;
    }
    if (!out.request.ParseFromString(bytes)) return unreadable;
    out.rows_leave = out.request.snapshot();
    if (out.kind == CallKind::kSnapshot) out.request.set_snapshot(true);
    return absl::OkStatus();
  }
  internal::v1::SubscribeRequest relayed;
  if (!relayed.ParseFromString(bytes)) return unreadable;
  out.request = std::move(*relayed.mutable_request());
  out.rows_leave = relayed.rows_leave();
  for (const std::string& key : relayed.partitions()) {
    const auto partition = ParsePartitionKey(key);
    if (!partition) return InvalidArgumentError(StrCat(Quote(key), " is not topic/partition"));
    out.relayed_partitions.push_back(*partition);
  }
  return absl::OkStatus();
}

absl::Status CheckSizes(CallKind kind, const v1::SubscribeRequest& request, const Limits& limits) {
  if (request.symbols().empty() && request.symbol_prefixes().empty() && !request.all_symbols()) {
    return InvalidArgumentError("nothing is selected: set symbols, symbol_prefixes or all_symbols");
  }
  const int64_t count = int64_t{request.symbols_size()} + request.symbol_prefixes_size() +
                        request.options().contracts_size();
  // A relayed request may list all that its client is entitled to, in place of all_symbols.
  if (kind != CallKind::kRelayed && count > limits.symbols_per_request) {
    return absl::ResourceExhaustedError(
        StrCat("the request names ", count, " symbols and --max-symbols-per-request is ",
               limits.symbols_per_request, "; use prefixes, all_symbols or several streams"));
  }
  if (request.topics_size() > kMaxTopicsPerRequest) {
    return absl::ResourceExhaustedError(
        StrCat("a request may name ", kMaxTopicsPerRequest, " topics; name none to select all"));
  }
  for (const auto* list : {&request.symbols(), &request.symbol_prefixes()}) {
    for (const std::string& symbol : *list) {
      if (symbol.empty()) {
        return InvalidArgumentError("a symbol or prefix is empty; for everything, set all_symbols");
      }
      if (symbol.size() > market::kMaxKeyBytes) {
        return InvalidArgumentError(
            StrCat("symbol ", Quote(symbol), " is longer than ", market::kMaxKeyBytes, " bytes"));
      }
    }
  }
  if (request.client_name().size() > kMaxClientNameBytes) {
    return InvalidArgumentError(
        StrCat("client_name is longer than ", kMaxClientNameBytes, " bytes"));
  }
  if (!v1::Format_IsValid(request.format()) || !v1::OnSlow_IsValid(request.on_slow()) ||
      !v1::PutOrCall_IsValid(request.options().put_or_call())) {
    return InvalidArgumentError(
        "format, on_slow or put_or_call has a value that this gateway lacks");
  }
  return absl::OkStatus();
}

absl::Status CheckCursor(const v1::Cursor& cursor) {
  if (cursor.as_of_ns() < 0) return InvalidArgumentError("the cursor's as_of_ns is negative");
  for (const auto& [key, position] : cursor.positions()) {
    if (!ParsePartitionKey(key)) {
      return InvalidArgumentError(
          StrCat("the cursor's key ", Quote(key), " is not topic/partition"));
    }
    if (position.next_offset() < 0 || position.leader_epoch() < kafka::kNoEpoch ||
        position.topic_id().size() > kMaxTopicIdBytes) {
      return InvalidArgumentError(StrCat("the cursor's position for ", Quote(key),
                                         " has a negative offset or epoch, or no real topic id"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<dispatch::OptionFilter> ParseFilter(const v1::OptionFilter& given) {
  dispatch::OptionFilter filter;
  for (const auto& [text, bound] : {std::pair(&given.min_expiry(), &filter.min_expiry),
                                    std::pair(&given.max_expiry(), &filter.max_expiry)}) {
    if (text->empty()) continue;
    const std::optional<int32_t> expiry = market::ParseExpiry(*text);
    if (!expiry) return InvalidArgumentError(StrCat("expiry ", Quote(*text), " is not YYYY-MM-DD"));
    *bound = *expiry;
  }
  if (given.has_min_strike()) filter.min_strike = given.min_strike();
  if (given.has_max_strike()) filter.max_strike = given.max_strike();
  if (filter.min_expiry > filter.max_expiry) {
    return InvalidArgumentError("min_expiry is after max_expiry");
  }
  if (!std::islessequal(filter.min_strike, filter.max_strike)) {
    return InvalidArgumentError("min_strike is above max_strike, or one is not a number");
  }
  if (given.put_or_call() != v1::PUT_OR_CALL_UNSPECIFIED) {
    filter.call = given.put_or_call() == v1::PUT_OR_CALL_CALL;
  }
  for (const std::string& text : given.contracts()) {
    const std::optional<market::Contract> contract = market::ParseOcc(text);
    if (!contract) {
      return InvalidArgumentError(
          StrCat("contract ", Quote(text), " is not an OCC symbol, such as SPXW251028C06875000"));
    }
    filter.contracts.emplace(contract->symbol());
  }
  return filter;
}

template <typename Message>
absl::Duration DurationOf(const Message& message) {
  return absl::Seconds(message.seconds()) + absl::Nanoseconds(message.nanos());
}

absl::Status ParseTimes(CallKind kind, const v1::SubscribeRequest& request, absl::Time now,
                        dispatch::Selection& selection) {
  const absl::Time start = absl::UnixEpoch() + DurationOf(request.start_time());
  const absl::Time end = absl::UnixEpoch() + DurationOf(request.end_time());
  if (std::max(start, end) > now + kClockTolerance) {
    const char* start_name = kind == CallKind::kSnapshot ? "at" : "start_time";
    return InvalidArgumentError(
        StrCat(end > start ? "end_time" : start_name,
               " is in the future; check the client's clock, or leave it out to get live updates"));
  }
  if (request.has_start_time()) selection.start_ns = absl::ToUnixNanos(start);
  if (request.has_end_time()) selection.end_ns = absl::ToUnixNanos(end);
  if (selection.end_ns < selection.start_ns) {
    return InvalidArgumentError("end_time is before start_time");
  }
  return absl::OkStatus();
}

absl::StatusOr<dispatch::Shape> ParseShape(const v1::SubscribeRequest& request, bool rows_leave) {
  const bool raw = request.format() == v1::FORMAT_RAW;
  if (raw && !request.select().empty()) {
    return InvalidArgumentError(
        "the raw format is the producer's bytes, so it cannot select columns; ask for another");
  }
  auto view = dispatch::View::Of(request, rows_leave);
  if (!view.ok()) return view.status();
  return dispatch::Shape(raw ? dispatch::Body::kRaw : dispatch::Body::kTyped, *std::move(view));
}

absl::StatusOr<dispatch::Selection> ParseSelection(const Subscription& subscription,
                                                   absl::Time now) {
  const v1::SubscribeRequest& request = subscription.request;
  dispatch::Selection selection;
  if (const v1::Share& share = request.share(); request.has_share()) {
    if (share.index() < 0 || share.index() >= share.count()) {
      return InvalidArgumentError(StrCat("there is no share ", share.index(), " of ", share.count(),
                                         "; index runs from 0 to one less than count"));
    }
    selection.share = {static_cast<uint32_t>(share.index()), static_cast<uint32_t>(share.count())};
  }
  std::vector<std::string> symbols(request.symbols().begin(), request.symbols().end());
  std::erase_if(symbols, [&](const std::string& symbol) { return !selection.share.Has(symbol); });
  std::vector<std::string> prefixes(request.symbol_prefixes().begin(),
                                    request.symbol_prefixes().end());
  if (request.all_symbols()) prefixes = {""};
  selection.symbols = {std::move(symbols), std::move(prefixes)};
  absl::StatusOr<dispatch::Shape> shape = ParseShape(request, subscription.rows_leave);
  if (!shape.ok()) return shape.status();
  selection.shape = *std::move(shape);
  if (request.options().ByteSizeLong() > 0) {
    absl::StatusOr<dispatch::OptionFilter> filter = ParseFilter(request.options());
    if (!filter.ok()) return filter.status();
    selection.options = std::move(*filter);
  }
  if (absl::Status status = ParseTimes(subscription.kind, request, now, selection); !status.ok())
    return status;
  return selection;
}

}  // namespace

bool Subscription::resumes() const {
  const v1::Cursor& cursor = request.resume();
  return !cursor.positions().empty() || cursor.as_of_ns() != 0 || cursor.all_topics();
}

absl::StatusOr<Subscription> ParseSubscription(CallKind kind, std::string_view bytes,
                                               const Principal& principal, const Limits& limits,
                                               absl::Time now) {
  Subscription out{.kind = kind};
  const v1::SubscribeRequest& request = out.request;
  absl::Status status = Decode(bytes, out);
  if (status.ok()) status = CheckSizes(kind, request, limits);
  if (status.ok()) status = CheckCursor(request.resume());
  if (status.ok() && kind != CallKind::kRelayed) {
    out.named_symbols =
        dispatch::SymbolSet({request.symbols().begin(), request.symbols().end()}, {}).symbols();
  }
  if (status.ok()) status = NarrowSymbols(principal, out.request);
  if (!status.ok()) return status;
  // Only a released member passes it on. A refusal would reach its client as an outage, while an
  // answer tells it that depth was not applied.
  if (kind == CallKind::kRelayed) out.request.clear_depth();

  absl::StatusOr<dispatch::Selection> selection = ParseSelection(out, now);
  if (!selection.ok()) return selection.status();
  std::erase_if(out.named_symbols, [&](const auto& one) { return !selection->share.Has(one); });
  if (kind == CallKind::kRelayed && request.snapshot() && request.has_start_time()) {
    return InvalidArgumentError("a member reads the past for itself");
  }
  if (request.has_end_time() &&
      (kind == CallKind::kRelayed || !(request.has_start_time() || out.resumes()))) {
    return InvalidArgumentError("end_time needs a start_time or a cursor to resume from");
  }
  const absl::Duration interval = DurationOf(request.conflate_interval());
  if (interval < absl::ZeroDuration() || interval > kMaxDuration) {
    return InvalidArgumentError("conflate_interval must be between zero and 24 hours");
  }
  const absl::Duration max_delay = DurationOf(request.max_delay());
  if (max_delay < absl::ZeroDuration() || max_delay > kMaxDuration) {
    return InvalidArgumentError("max_delay must be between zero and 24 hours");
  }
  if (request.depth() < 0 || request.depth() > kMaxDepth) {
    return InvalidArgumentError(StrCat("depth must be between 0 and ", kMaxDepth));
  }
  if (request.depth() > 0 && !request.snapshot()) {
    return InvalidArgumentError(
        "depth needs snapshot; for the records since a time, set start_time");
  }
  const bool snapshot = request.snapshot() && !out.resumes();
  const bool in_time_order = kind == CallKind::kSubscribe && selection->has_window();
  std::vector<std::string> applied = ViewFields(request);
  if (request.has_max_delay()) applied.emplace_back("max_delay");
  if (request.depth() > 0) applied.emplace_back("depth");
  if (kind == CallKind::kSnapshot && request.has_start_time()) applied.emplace_back("at");
  if (request.columns_by_topic()) applied.emplace_back("columns_by_topic");
  if (in_time_order) applied.emplace_back("time_order");
  if (max_delay > absl::ZeroDuration()) {
    out.max_delay_ns = absl::ToInt64Nanoseconds(max_delay);
  } else if (request.on_slow() == v1::ON_SLOW_CONFLATE) {
    out.max_delay_ns = kMaxDelayWhenConflatingNs;
  }
  out.stream = {.snapshot = snapshot,
                .snapshot_only = kind == CallKind::kSnapshot,
                .recalled = snapshot && (request.has_start_time() || request.depth() > 0),
                .starts_behind = out.resumes() || request.has_start_time(),
                .in_time_order = in_time_order,
                .bounded = selection->bounded(),
                .disconnect_when_slow = request.on_slow() == v1::ON_SLOW_DISCONNECT,
                .all_topics = request.topics().empty(),
                .relayed = kind == CallKind::kRelayed,
                .conflate_ns = absl::ToInt64Nanoseconds(interval),
                .as_of_ns = out.resumes() ? request.resume().as_of_ns()
                                          : std::max<int64_t>(selection->start_ns, 0),
                .response_bytes = limits.response_bytes,
                .applied = std::move(applied)};
  for (const v1::Condition& condition : request.where())
    out.stream.tested.push_back(condition.field());
  out.start_ns = selection->start_ns;
  if (request.snapshot() && request.has_start_time()) selection->start_ns = 0;
  out.selection = std::make_shared<const dispatch::Selection>(std::move(*selection));
  return out;
}

std::vector<std::string> ViewFields(const v1::SubscribeRequest& request) {
  std::vector<std::string> names;
  if (!request.where().empty()) names.emplace_back("where");
  if (!request.select().empty()) names.emplace_back("select");
  if (request.has_share()) names.emplace_back("share");
  return names;
}

absl::Status CheckConditions(const Subscription& subscription,
                             const dispatch::Partitions& partitions) {
  const dispatch::View* view = subscription.selection->shape.view();
  if (view == nullptr) return absl::OkStatus();
  std::set<market::Kind> kinds;
  for (const dispatch::Partition* partition : partitions) kinds.insert(partition->topic->kind());
  const bool lenient =
      !subscription.request.topics().empty() && kinds.contains(market::Kind::kFields);
  absl::Status status;
  for (const dispatch::Condition& condition : view->conditions()) {
    if (lenient && !condition.field().IsTyped(market::Kind::kFields)) continue;
    for (const market::Kind kind : kinds) status.Update(condition.Check(kind));
  }
  return status;
}

int64_t HeldBytes(const Subscription& subscription, const Topology& topology,
                  const Principal& principal) {
  // Each is what the tables that hold such a thing spend on it, beside its text.
  constexpr int64_t kSymbolBytes = 352;
  constexpr int64_t kPositionBytes = 256;
  constexpr int64_t kPartitionBytes = 100;
  constexpr int64_t kValueBytes = 192;
  constexpr int64_t kCallBytes = int64_t{8} << 10;

  const v1::SubscribeRequest& request = subscription.request;
  int64_t partitions = std::ssize(subscription.relayed_partitions);
  for (const auto& [name, served] : topology.topics) {
    const bool takes_all = request.topics().empty() && subscription.kind != CallKind::kRelayed;
    if (takes_all && principal.AllowsTopic(name)) partitions += std::ssize(served.partitions);
  }
  for (const std::string& name : request.topics()) {
    for (const std::string_view prefix : kTopicPrefixes) {
      const ServedTopic* served = topology.Find(StrCat(prefix, name));
      if (served != nullptr) partitions += std::ssize(served->partitions);
    }
  }
  const int64_t symbols = int64_t{request.symbols_size()} + request.symbol_prefixes_size() +
                          request.options().contracts_size() + request.topics_size();
  int64_t view_bytes = request.select_size() * kSymbolBytes;
  for (const v1::Condition& condition : request.where()) {
    view_bytes += (2 * kSymbolBytes) + (condition.values_size() * kValueBytes) +
                  (2 * static_cast<int64_t>(condition.ByteSizeLong()));
  }
  return kCallBytes + (3 * static_cast<int64_t>(request.ByteSizeLong())) + view_bytes +
         (symbols * kSymbolBytes) + (request.resume().positions_size() * kPositionBytes) +
         (partitions * kPartitionBytes);
}

absl::StatusOr<std::string> ResolveTopic(std::string_view name, const Topology& topology,
                                         const Principal& principal) {
  // The refusal is the same whether or not a topic that the caller may not see exists.
  bool allowed = false;
  for (const std::string_view prefix : kTopicPrefixes) {
    std::string full = StrCat(prefix, name);
    if (!principal.AllowsTopic(full)) continue;
    if (topology.Find(full) != nullptr) return full;
    if (const WithheldTopic* withheld = topology.FindWithheld(full)) {
      const Trouble& trouble = withheld->trouble;
      // A client that is told to try again keeps its cursor until the right is back.
      return trouble.reason == Trouble::kDenied ? absl::UnavailableError(trouble.message)
                                                : absl::ResourceExhaustedError(trouble.message);
    }
    allowed = true;
  }
  if (!allowed) {
    return absl::PermissionDeniedError(StrCat(Quote(principal.name), " is not entitled to topic ",
                                              Quote(name), "; ask the gateway's operator"));
  }
  // A status travels in a header, which clients limit to a few kilobytes.
  constexpr size_t kMaxListBytes = 3'000;
  std::string list;
  for (const auto& [full, served] : topology.topics) {
    if (!principal.AllowsTopic(full)) continue;
    if (list.size() > kMaxListBytes) {
      list += " and more";
      break;
    }
    absl::StrAppend(&list, list.empty() ? "" : ", ", full);
  }
  return absl::NotFoundError(
      StrCat("no topic ", Quote(name), " that the gateway has access to in Kafka; ",
             list.empty() ? "it serves none yet" : "the topics are: ", list));
}

}  // namespace tickgate::gateway
