#include "gateway/history/archive.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "dispatch/streams/notices.h"
#include "market/intake.h"

namespace tickgate::gateway {
namespace {

using dispatch::Errand;
using dispatch::Hole;
using dispatch::Selection;
using dispatch::StreamPosition;
using internal::v1::ReadPastRequest;
using internal::v1::ReadPastResponse;

// About the most that one hole is given at once, and all holes in one turn or one answer.
constexpr int64_t kStretchBytes = int64_t{1} << 20;
constexpr int64_t kTurnBytes = int64_t{4} << 20;
constexpr int kStepsPerStretch = 16;
constexpr int64_t kShunNs = 5 * kSecond;
constexpr int64_t kSchemaPauseNs = 50 * kMillisecond;

kafka::Position FromProto(const v1::Position& position) {
  return {position.next_offset(),
          position.has_leader_epoch() ? position.leader_epoch() : kafka::kNoEpoch};
}

void ToProto(kafka::Position position, v1::Position& out) {
  out.set_next_offset(position.next_offset);
  if (position.epoch >= 0) out.set_leader_epoch(position.epoch);
}

// Moves `at` towards `to`, until `out` has `bytes`.
void PackRing(const dispatch::Ring::Reading& reading, const Selection& selection,
              StreamPosition& at, int64_t to, int64_t bytes, RecordPacker& out) {
  for (const auto& [batch, partitions] : reading.pieces) {
    for (const dispatch::Batch::Entry& entry : batch->entries()) {
      if (entry.partition != at.partition || entry.offset < at.position.next_offset) continue;
      if (entry.offset >= to) break;
      at.position = {entry.offset + 1, entry.epoch};
      if (!selection.InWindow(entry.time_ns) || !selection.symbols.Contains(batch->symbol(entry)))
        continue;
      out.Add(batch->record(entry));
      if (std::ssize(out.bytes()) >= bytes) return;
    }
    const auto span =
        std::ranges::find(batch->spans(), at.partition, &dispatch::Batch::Span::partition);
    at.position = span->end.next_offset <= to ? span->end : kafka::Position{to, at.position.epoch};
    if (at.position.next_offset == to) return;
  }
}

// Asks for the schemas that are missing. The cache and other members have records that this gateway
// has not read from Kafka since it started.
bool HasSchemas(std::string_view packed, const market::Schema& schema) {
  if (schema.settings().schemas == nullptr) return true;
  market::Intake intake(schema.topic(), schema.settings(), schema.limits());
  bool all = true;
  Unpack(packed, [&](const kafka::Record& record) { return all = intake.CanDecode(record.value); });
  return all;
}

}  // namespace

struct Archive::Turn {
  std::shared_ptr<Errand> errand;
  std::map<std::string, std::vector<Hole*>> by_owner;  // Those that are yet to be asked for.
  int64_t bytes = 0;
  std::vector<size_t> for_kafka;  // By their index.
};

void Archive::Add(std::shared_ptr<Errand> errand) {
  parts_.tasks.Post(
      [this, turn = std::make_shared<Turn>(std::move(errand))] { ReadOwnHoles(turn); });
}

Archive::Stretch Archive::ReadOwn(const Selection& selection, bool latest_only, StreamPosition at,
                                  int64_t to, int64_t bytes) const {
  Stretch stretch;
  stretch.set_lacks_until(to);
  RecordPacker records;
  for (int step = 0; step < kStepsPerStretch && at.position.next_offset < to &&
                     std::ssize(records.bytes()) < bytes;
       ++step) {
    const auto sight = parts_.lanes.Of(*at.partition).Look(selection.symbols, at, to);
    if (!sight || (step > 0 && (sight->diverges || sight->tenure != stretch.tenure()))) break;
    if (step == 0) {
      const int64_t cached_ns =
          parts_.cache == nullptr
              ? 0
              : parts_.cache->LatestAt(*at.partition, sight->tenure, at.position.next_offset);
      stretch.set_began_by_ns(cached_ns != 0 ? cached_ns : sight->began_by_ns);
    }
    stretch.set_tenure(sight->tenure);
    stretch.set_head_offset(sight->head);
    stretch.set_diverges(sight->diverges);
    at.position = sight->from;
    if (sight->diverges || at.position.next_offset >= sight->to) break;
    if (!sight->ring.pieces.empty()) {
      PackRing(sight->ring, selection, at, sight->to, bytes, records);
      continue;
    }
    const std::optional<int64_t> lacks_until =
        parts_.cache == nullptr
            ? sight->to
            : parts_.cache->Read({selection, latest_only, to, sight->tenure}, *at.partition,
                                 at.position, sight->to, bytes, records);
    if (!lacks_until) continue;
    stretch.set_lacks_until(*lacks_until);
    break;
  }
  stretch.set_records(std::move(records.bytes()));
  ToProto(at.position, *stretch.mutable_reached());
  return stretch;
}

absl::StatusOr<ReadPastResponse> Archive::Answer(const Topology& topology,
                                                 const ReadPastRequest& request) {
  const Selection selection{.symbols = {{request.symbols().begin(), request.symbols().end()},
                                        {request.prefixes().begin(), request.prefixes().end()}},
                            .start_ns = request.start_ns(),
                            .end_ns = request.end_ns()};
  ReadPastResponse response;
  int64_t room = kTurnBytes;
  for (const ReadPastRequest::Range& range : request.ranges()) {
    const auto name = ParsePartitionKey(range.partition());
    const StreamPosition at{name ? topology.Find(*name) : nullptr, range.from().topic_id(),
                            FromProto(range.from())};
    if (at.partition == nullptr || at.position.next_offset < 0) {
      return absl::UnavailableError(
          absl::StrCat("this member has no ", dispatch::Quote(range.partition())));
    }
    const Stretch& stretch = *response.add_ranges() =
        ReadOwn(selection, request.latest_only(), at, range.to_offset(),
                std::clamp<int64_t>(range.bytes(), 1, kStretchBytes));
    room -= std::ssize(stretch.records());
    if (room <= 0) break;
  }
  return response;
}

std::optional<dispatch::Lane::Seen> Archive::FindWindow(const StreamPosition& position,
                                                        const Selection& selection) const {
  auto seen = parts_.lanes.Of(*position.partition).FindWindow(position, selection);
  if (seen && parts_.cache != nullptr) parts_.cache->Extend(*position.partition, selection, *seen);
  return seen;
}

void Archive::ReadOwnHoles(const std::shared_ptr<Turn>& turn) {
  Errand& errand = *turn->errand;
  if (errand.ended()) return;
  for (Hole& hole : errand.holes()) {
    if (turn->bytes >= kTurnBytes) return errand.Continue();
    const StreamPosition& at = errand.at(hole);
    const Stretch stretch = ReadOwn(errand.selection(), errand.latest_only(), at, hole.to,
                                    std::min(errand.Appetite(hole), kStretchBytes));
    const absl::StatusOr<std::string> owner =
        stretch.tenure() == 0 ? parts_.share.OwnerOf(*at.partition) : "";
    if (owner.ok() && !owner->empty() && !IsShunned(*owner)) {
      turn->by_owner[*owner].push_back(&hole);
    } else if (!Apply(stretch, hole, *turn)) {
      return;
    }
  }
  AskNextOwner(turn);
}

void Archive::AskNextOwner(const std::shared_ptr<Turn>& turn) {
  if (turn->by_owner.empty()) return Finish(turn);
  auto next = turn->by_owner.extract(turn->by_owner.begin());
  const Errand& errand = *turn->errand;
  const Selection& selection = errand.selection();
  ReadPastRequest request;
  request.mutable_symbols()->Assign(selection.symbols.symbols().begin(),
                                    selection.symbols.symbols().end());
  request.mutable_prefixes()->Assign(selection.symbols.prefixes().begin(),
                                     selection.symbols.prefixes().end());
  request.set_start_ns(selection.start_ns);
  request.set_end_ns(selection.end_ns);
  request.set_latest_only(errand.latest_only());
  const int64_t most_bytes = parts_.resources.buffered_bytes.tight()
                                 ? dispatch::kStreamBytes / std::ssize(next.mapped())
                                 : kStretchBytes;
  for (const Hole* hole : next.mapped()) {
    ReadPastRequest::Range& range = *request.add_ranges();
    range.set_partition(errand.at(*hole).partition->key);
    ToProto(errand.at(*hole).position, *range.mutable_from());
    range.mutable_from()->set_topic_id(errand.at(*hole).topic_id);
    range.set_to_offset(hole->to);
    range.set_bytes(std::min(errand.Appetite(*hole), most_bytes));
  }
  const auto step = [this, turn, owner = next.key(),
                     holes = next.mapped()](const absl::StatusOr<ReadPastResponse>& response) {
    if (!response.ok()) {
      // As from a member that is too old for this. The next turn goes to Kafka.
      MutexLock lock(mutex_);
      shunned_until_ns_[owner] = parts_.tasks.NowNs() + kShunNs;
      lock.Unlock();
      return turn->errand->Continue();
    }
    for (int i = 0; i < std::min<int>(response->ranges_size(), static_cast<int>(holes.size()));
         ++i) {
      if (!Apply(response->ranges(i), *holes[i], *turn)) return;
    }
    AskNextOwner(turn);
  };
  parts_.peers.ReadPast(
      next.key(), std::move(request), [this, step](absl::StatusOr<ReadPastResponse> response) {
        auto charge = std::make_unique<dispatch::Charge>(parts_.resources.buffered_bytes);
        if (response.ok()) charge->Set(static_cast<int64_t>(response->ByteSizeLong()));
        parts_.tasks.Post(
            [step, response = std::move(response), charge = std::move(charge)] { step(response); });
      });
}

bool Archive::Apply(const Stretch& stretch, Hole& hole, Turn& turn) const {
  thread_local market::Encoder encoder;
  thread_local dispatch::Encodings encodings;
  thread_local dispatch::BatchBuilder builder;
  Errand& errand = *turn.errand;
  const StreamPosition& at = errand.at(hole);
  const dispatch::Partition& partition = *at.partition;
  const kafka::Position reached = FromProto(stretch.reached());
  parts_.sightings.Vouch(partition, stretch.tenure(), stretch.head_offset());
  if (stretch.diverges()) {
    errand.Fail({.reason = dispatch::event::Ended::kTruncated, .truncated = {&partition, reached}});
    return false;
  }
  if (reached.next_offset <= at.position.next_offset) {
    const auto unknown = parts_.sightings.Find(errand.selection().symbols, at,
                                               std::min(hole.to, stretch.lacks_until()));
    if (unknown.from == at.position.next_offset) turn.for_kafka.push_back(hole.index);
    hole.to = unknown.to;
    errand.OnPassed(hole, {unknown.from, at.position.epoch}, stretch.began_by_ns());
    return true;
  }

  if (!HasSchemas(stretch.records(), partition.topic->schema)) {
    const int64_t pause_ns = partition.topic->waits_for_schema() ? kSecond / 2 : kSchemaPauseNs;
    parts_.tasks.PostAt(parts_.tasks.NowNs() + pause_ns,
                        [waiting = turn.errand] { waiting->Continue(); });
    return false;
  }
  turn.bytes += std::ssize(stretch.records());
  bool has_room = true;
  const auto deliver = [&](kafka::Position position) {
    const std::shared_ptr<dispatch::Batch> batch = builder.Finish(0);
    std::vector<uint32_t> entries;
    for (uint32_t i = 0; i < batch->entries().size(); ++i) {
      batch->FindContract(i, encoder);
      const std::string_view symbol = batch->symbol(batch->entries()[i]);
      if (errand.selection().WantsRow(symbol, batch->contract(i))) entries.push_back(i);
    }
    if (!entries.empty()) {
      encodings.Reset(*batch);
      dispatch::Delivery delivery(*batch, encodings, encoder, parts_.resources.buffered_bytes,
                                  {.ready_ns = parts_.resources.clock.WallNs()});
      errand.OnRecords(delivery, entries);
    }
    errand.OnPassed(hole, position, stretch.began_by_ns());
    has_room = errand.OnScanned(std::ssize(entries), parts_.tasks.NowNs());
    return has_room && errand.IsOpen(hole);
  };
  const int64_t batch_bytes =
      parts_.resources.buffered_bytes.tight() ? dispatch::kStreamBytes / 4 : INT64_MAX;
  int64_t bytes = 0;
  bool more = true;
  const bool sound = Unpack(stretch.records(), [&](const kafka::Record& record) {
    builder.Add(partition, record);
    bytes += std::ssize(record.value);
    if (!builder.full() && bytes < batch_bytes) return true;
    bytes = 0;
    return more = deliver({record.offset + 1, record.epoch});
  });
  if (!sound) {
    builder.Finish(0);
    errand.Fail({.detail = "a member sent records that cannot be read"});
    return false;
  }
  if (more) deliver(reached);
  if (!has_room) errand.Continue();
  return has_room;
}

void Archive::Finish(const std::shared_ptr<Turn>& turn) {
  Errand& errand = *turn->errand;
  // The others wait, or a hole that keeps growing would never let these have their turn.
  std::ranges::sort(turn->for_kafka);
  for (Hole& hole : errand.holes()) {
    if (!std::ranges::binary_search(turn->for_kafka, hole.index)) hole.to = 0;
  }
  errand.Prune();
  errand.holes().empty() ? errand.Continue() : parts_.kafka(turn->errand);
}

bool Archive::IsShunned(const std::string& address) {
  const MutexLock lock(mutex_);
  std::erase_if(shunned_until_ns_,
                [now_ns = parts_.tasks.NowNs()](const auto& one) { return one.second <= now_ns; });
  return shunned_until_ns_.contains(address);
}

}  // namespace tickgate::gateway
