#include "tests/dispatch/model.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace tickgate::dispatch {
namespace {

constexpr std::array<const char*, 7> kSymbols = {"A", "AA", "AAPL", "AMD", "MSFT", "SPX", "SPXW"};

// Applies a record to rows as the documentation describes it.
template <typename Table>
void ApplyTo(Table& rows, const ModelRecord& record) {
  if (!record.tombstone) {
    rows[{record.symbol, record.contract}] = record.offset;
    return;
  }
  std::erase_if(rows, [&](const auto& row) {
    return row.first.first == record.symbol &&
           (record.contract.empty() || row.first.second == record.contract);
  });
}

}  // namespace

std::unique_ptr<Resources> MakeResources(int64_t buffered_bytes) {
  constexpr int64_t kPlenty = int64_t{1} << 40;
  return std::unique_ptr<Resources>(
      new Resources{Budget(buffered_bytes), Budget(kPlenty), Budget(kPlenty), Budget(kPlenty)});
}

ModelLanes::ModelLanes(const ModelLog& log, Resources& resources, int64_t ring_bytes)
    : resources(resources) {
  for (uint32_t i = 0; i < ModelLog::kLanes; ++i) {
    all.push_back(owned.emplace_back(std::make_unique<Lane>(resources, ring_bytes)).get());
  }
  for (const Partition* partition : log.partitions()) Own(*partition, 0);
}

void ModelLanes::Own(const Partition& partition, int64_t restore_end) {
  std::vector<std::unique_ptr<OwnedPartition>> gained;
  gained.push_back(std::make_unique<OwnedPartition>(partition, PartitionImage{.topic_id = "id"},
                                                    restore_end, resources));
  all[partition.lane]->Own(std::move(gained));
}

ModelLog::ModelLog() {
  for (const auto& [name, count] :
       {std::pair("market_data.equity.tbbo", 3), std::pair("signals.model.features", 1),
        std::pair("market_data.options.snaps_1s", 2)}) {
    const Partitions added = catalog_.Intern(name, count, market::DefaultSettings(name), {});
    partitions_.insert(partitions_.end(), added.begin(), added.end());
  }
  records_.resize(partitions_.size());
  ends_.resize(partitions_.size());
}

void ModelLog::AppendRandom(Random& random) {
  const Topic* topic = random.Pick(partitions_)->topic;
  Partitions choices = partitions_;
  std::erase_if(choices, [&](const Partition* one) { return one->topic != topic; });
  // Skewed, so that some symbols are absent for long stretches.
  const int symbol = std::min(random.Below(kSymbols.size()), random.Below(kSymbols.size()));
  const Partition& partition = *choices[symbol % choices.size()];
  int64_t& end = ends_[partition.index];
  if (random.OneIn(12)) {
    ++end;  // A transaction marker.
    return;
  }
  now_ns_ += 10;
  ModelRecord record{.offset = end++,
                     .time_ns = now_ns_ - random.Below(30),
                     .tombstone = random.OneIn(15),
                     .key = kSymbols[symbol],
                     .symbol = kSymbols[symbol]};
  if (topic->has_contracts() && !(record.tombstone && random.OneIn(3))) {
    record.call = random.OneIn(2);
    record.contract = absl::StrFormat("%-6s251028%c0%d000000", record.symbol,
                                      record.call ? 'C' : 'P', 1 + random.Below(3));
    if (record.tombstone) record.key = record.contract;
  }
  if (!record.tombstone) {
    record.value =
        absl::StrFormat(R"({"price":%d%s})", record.offset,
                        record.contract.empty() ? "" : R"(,"chain":")" + record.contract + "\"");
  }
  records_[partition.index].push_back(std::move(record));
}

const ModelRecord* ModelLog::From(const Partition& partition, int64_t offset) const {
  const auto found = std::ranges::lower_bound(records(partition), offset, {}, &ModelRecord::offset);
  return found == records(partition).end() ? nullptr : &*found;
}

ModelRequest ModelRequest::MakeRandom(const ModelLog& log, Random& random) {
  ModelRequest request{.partitions = log.partitions()};
  if (random.OneIn(2)) {
    const Topic* topic = random.Pick(log.partitions())->topic;
    std::erase_if(request.partitions, [&](const Partition* one) { return one->topic != topic; });
  }
  if (random.OneIn(3)) request.prefixes = {""};
  if (random.OneIn(4)) request.prefixes.emplace_back(random.OneIn(2) ? "AA" : "S");
  for (int i = random.Below(3); i >= 0; --i) request.symbols.emplace_back(random.Pick(kSymbols));
  request.calls_only = random.OneIn(4);
  request.snapshot = random.OneIn(3);
  request.snapshot_in_parts = random.OneIn(2);
  request.from_beginning = !request.snapshot && random.OneIn(2);
  if (request.from_beginning && random.OneIn(2))
    request.start_ns = log.now_ns() - random.Below(500);
  if (request.from_beginning && random.OneIn(4)) request.end_ns = log.now_ns() - 30;
  request.raw = random.OneIn(3);
  request.conflate_ns = random.OneIn(4) ? 20 * kMillisecond : 0;
  request.conflate_when_slow = random.OneIn(5);
  request.disconnect_when_slow = !request.conflate_when_slow && random.OneIn(5);
  request.outbox_bytes = 600 << random.Below(6);
  request.response_bytes = 300 << random.Below(8);
  return request;
}

ModelClient::ModelClient(const ModelLog& log, ModelRequest request, Resources& resources)
    : log_(log), request_(std::move(request)), resources_(resources) {
  Selection selection{.symbols = {request_.symbols, request_.prefixes},
                      .start_ns = request_.start_ns,
                      .end_ns = request_.end_ns,
                      .format = request_.raw ? Format::kRaw : Format::kTyped};
  if (request_.calls_only) selection.options = OptionFilter{.call = true};
  selection_ = std::make_shared<Selection>(std::move(selection));
  for (const Partition* partition : request_.partitions) stops_[partition] = log.end(*partition);
  Connect();
}

void ModelClient::Connect() {
  const bool resumes = !cursor_.positions().empty();
  if (!resumes) snapshot_.clear();
  covered_ = subscribed_ = false;
  snapshot_due_ = request_.snapshot && !resumes;
  behind_ = resumes || request_.from_beginning;
  stream_ = std::make_unique<Stream>(
      Stream::Options{.snapshot = snapshot_due_,
                      .merges_snapshot = request_.snapshot_in_parts,
                      .starts_behind = behind_,
                      .bounded = selection_->bounded(),
                      .disconnect_when_slow = request_.disconnect_when_slow,
                      .conflate_ns = request_.conflate_ns,
                      .response_bytes = request_.response_bytes},
      resources_);
}

std::vector<std::shared_ptr<LocalSource>> ModelClient::Plan(std::span<Lane* const> lanes,
                                                            LocalSource::Options options,
                                                            int64_t shift) {
  std::vector<Track> tracks = stream_->Select(request_.partitions, {});
  for (Track& track : tracks) {
    if (const auto saved = cursor_.positions().find(track.partition->key);
        !track.placed() && saved != cursor_.positions().end()) {
      track.position = {saved->second.next_offset()};
    }
    if (track.placed()) {
      track.position.next_offset = std::max<int64_t>(track.position.next_offset + shift, 0);
    } else if (request_.from_beginning) {
      track.position = {0};
    }
    track.topic_id = "id";
    track.stop = stops_.at(track.partition);
  }
  options.selection = selection_;
  options.outbox_bytes = request_.outbox_bytes;
  options.conflate = request_.conflate_ns > 0;
  options.conflate_when_slow = request_.conflate_when_slow;
  const Rows rows = request_.snapshot_in_parts ? Rows::kPart : Rows::kAll;
  auto local = CoverLocally(std::move(tracks), snapshot_due_ ? rows : Rows::kNone, options, lanes,
                            resources_);
  covered_ = local.ok();
  if (!covered_) return {};
  snapshot_due_ = false;
  stream_->Add(std::move(local->covers));
  return std::move(local->sources);
}

void ModelClient::Fail(const std::string& what) {
  if (failure_.empty()) failure_ = what;
}

void ModelClient::Read(const Response& encoded) {
  std::string bytes;
  for (const ChunkRef& chunk : encoded.chunks) bytes += chunk->contents().bytes;
  v1::SubscribeResponse response;
  if (!response.ParseFromString(bytes + encoded.tail)) return Fail("a response does not parse");
  bool whole = false;
  for (const v1::Notice& notice : response.notices()) {
    subscribed_ |= notice.kind() == v1::NOTICE_KIND_SUBSCRIBED;
    whole |= notice.kind() ==
             (request_.snapshot ? v1::NOTICE_KIND_SNAPSHOT_END : v1::NOTICE_KIND_SUBSCRIBED);
    if (notice.kind() == v1::NOTICE_KIND_BEHIND) behind_ = true;
    if (notice.kind() == v1::NOTICE_KIND_GAP) Fail("a gap, though nothing was deleted");
    if (notice.kind() == v1::NOTICE_KIND_CAUGHT_UP && !std::exchange(behind_, false)) {
      Fail("CAUGHT_UP, though it was not behind");
    }
  }
  if (!subscribed_) Fail("a response before SUBSCRIBED");
  if (starts_.empty() && whole) {
    if (std::cmp_not_equal(response.cursor().positions_size(), request_.partitions.size())) {
      Fail("the first cursor is not whole");
    }
    for (const auto& [key, position] : response.cursor().positions())
      starts_[key] = position.next_offset();
  }
  if (starts_.empty() && response.has_cursor()) Fail("a cursor before SNAPSHOT_END");
  cursor_.MergeFrom(response.cursor());
  for (const v1::Update& update : response.updates()) OnUpdate(update, response.phase());
}

void ModelClient::OnUpdate(const v1::Update& update, v1::Phase phase) {
  const std::string key = absl::StrCat(update.topic(), "/", update.partition());
  if ((phase == v1::PHASE_SNAPSHOT) != starts_.empty()) Fail("an update in the wrong phase");
  if (phase == v1::PHASE_REPLAY && !behind_) Fail("a replay that nobody was told of");
  if (!update.deleted() && update.has_raw() != request_.raw) Fail("an update in the wrong format");
  if (phase != v1::PHASE_SNAPSHOT && cursor_.positions().at(key).next_offset() <= update.offset()) {
    Fail("an update without the position that it advances");
  }
  (phase == v1::PHASE_SNAPSHOT ? snapshot_ : updates_)[key].push_back(
      {update.offset(), update.skipped()});
}

bool ModelClient::at_end() const {
  return std::ranges::all_of(request_.partitions, [&](const Partition* partition) {
    const auto found = cursor_.positions().find(partition->key);
    return found != cursor_.positions().end() &&
           found->second.next_offset() == log_.end(*partition);
  });
}

bool ModelClient::Wants(const ModelRecord& record) const {
  const auto is_prefix = [&](const std::string& prefix) {
    return record.symbol.starts_with(prefix);
  };
  return (std::ranges::count(request_.symbols, record.symbol) > 0 ||
          std::ranges::any_of(request_.prefixes, is_prefix)) &&
         (!request_.calls_only || record.contract.empty() || record.call) &&
         record.time_ns >= request_.start_ns && record.time_ns < request_.end_ns;
}

std::string ModelClient::Check() const {
  if (!failure_.empty()) return failure_;
  if (starts_.empty()) return "it never got a cursor";
  for (const Partition* partition : request_.partitions) {
    const std::string failure = CheckPartition(*partition);
    if (!failure.empty()) return absl::StrCat(partition->key, ": ", failure);
  }
  return "";
}

std::string ModelClient::CheckPartition(const Partition& partition) const {
  const auto got_of = [&](const auto& all) {
    return all.contains(partition.key) ? all.at(partition.key) : std::vector<Got>();
  };
  const int64_t start = starts_.at(partition.key);
  Table want_rows;
  std::vector<int64_t> want;
  for (const ModelRecord& record : log_.records(partition)) {
    if (!Wants(record)) continue;
    if (record.offset >= start) want.push_back(record.offset);
    if (record.offset < start && request_.snapshot) ApplyTo(want_rows, record);
  }
  std::vector<int64_t> want_snapshot;
  for (const auto& [row, offset] : want_rows) want_snapshot.push_back(offset);
  std::ranges::sort(want_snapshot);
  if (!std::ranges::equal(got_of(snapshot_), want_snapshot, {}, &Got::offset)) {
    return "the snapshot is not the rows as of its cursor";
  }

  const std::vector<Got> got = got_of(updates_);
  if (request_.conflate_ns == 0 && !request_.conflate_when_slow) {
    if (std::ranges::equal(got, want, {}, &Got::offset)) return "";
    return absl::StrCat("got ", got.size(), " updates that are not the ", want.size(), " wanted");
  }
  Table got_rows = want_rows;
  int64_t last = -1;
  int64_t accounted = 0;
  for (const Got& one : got) {
    if (one.offset <= last || !std::ranges::binary_search(want, one.offset)) {
      return "a conflated update is repeated, out of order or not wanted";
    }
    last = one.offset;
    accounted += 1 + one.skipped;
    ApplyTo(got_rows, *log_.From(partition, one.offset));
  }
  if (accounted > std::ssize(want)) return "more updates were skipped than there were";
  for (const int64_t offset : want) ApplyTo(want_rows, *log_.From(partition, offset));
  return got_rows == want_rows ? "" : "conflation did not end on the latest rows";
}

}  // namespace tickgate::dispatch
