#include "tests/simulation/model_client.h"

#include <zlib.h>

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace tickgate::simulation {
namespace {

// Applies a record to rows as the documentation describes it.
template <typename Table>
void ApplyTo(Table& rows, const ModelRecord& record, int depth = 1) {
  if (!record.tombstone) {
    std::vector<int64_t>& offsets = rows[{record.symbol, record.contract}];
    offsets.push_back(record.offset);
    if (std::ssize(offsets) > std::max(depth, 1)) offsets.erase(offsets.begin());
    return;
  }
  std::erase_if(rows, [&](const auto& row) {
    return row.first.first == record.symbol &&
           (record.contract.empty() || row.first.second == record.contract);
  });
}

}  // namespace

ModelClient::ModelClient(const ModelLog& log, Random& random) : log_(log) {
  if (random.OneIn(2)) request_.add_topics(random.Pick(log.partitions()).name.topic);
  for (const ModelPartition& partition : log.partitions()) {
    if (request_.topics().empty() || request_.topics(0) == partition.name.topic) {
      partitions_.push_back(&partition);
    }
  }
  request_.set_all_symbols(random.OneIn(3));
  if (random.OneIn(4)) request_.add_symbol_prefixes(random.OneIn(2) ? "AA" : "S");
  for (int i = random.Below(3); i >= 0; --i) request_.add_symbols(random.Pick(kSymbols));
  if (random.OneIn(4)) request_.mutable_options()->set_put_or_call(v1::PUT_OR_CALL_CALL);
  request_.set_snapshot(random.OneIn(3));
  from_beginning_ = !request_.snapshot() && random.OneIn(2);
  const auto now_ns = static_cast<int32_t>(log.now_ns());
  if (request_.snapshot() && random.OneIn(3)) request_.set_depth(1 + random.Below(4));
  if (from_beginning_ ? random.OneIn(2) : request_.snapshot() && random.OneIn(3)) {
    request_.mutable_start_time()->set_nanos(std::max(now_ns - 30 - random.Below(1'500), 1));
  } else if (from_beginning_) {
    for (const ModelPartition* partition : partitions_) {
      (*cursor_.mutable_positions())[partition->key].set_next_offset(0);
    }
  }
  if ((from_beginning_ || request_.has_start_time()) && random.OneIn(4))
    request_.mutable_end_time()->set_nanos(now_ns - 30);
  for (const ModelPartition* partition : partitions_) ends_[partition->key] = partition->end;
  if (random.OneIn(3)) request_.set_format(v1::FORMAT_RAW);
  if (random.OneIn(3)) request_.mutable_conflate_interval()->set_nanos(kConflateNs);
  if (random.OneIn(4)) {
    request_.set_on_slow(v1::ON_SLOW_CONFLATE);
  } else if (random.OneIn(5)) {
    request_.set_on_slow(v1::ON_SLOW_DISCONNECT);
  }
  if (random.OneIn(2)) {
    v1::Condition& condition = *request_.add_where();
    condition.set_field("size");
    condition.set_op(v1::OP_GE);
    condition.add_values()->set_int_value(random.OneIn(2) ? 3 : 7);
  }
  if (request_.format() != v1::FORMAT_RAW && random.OneIn(4)) request_.add_select("size");
  if (random.OneIn(6)) {
    request_.mutable_share()->set_count(2);
    request_.mutable_share()->set_index(random.Below(2));
  }
}

std::string ModelClient::Connect(int64_t shift) {
  const bool resumes = !cursor_.positions().empty();
  if (resumes || (request_.depth() > 0 && !request_.has_start_time())) Disturb();
  if (!resumes) snapshot_.clear();
  subscribed_ = false;
  behind_ = resumes || from_beginning_ || request_.has_start_time();
  v1::SubscribeRequest request = request_;
  if (resumes) *request.mutable_resume() = cursor_;
  for (const auto& [key, position] : cursor_.positions()) {
    request.mutable_resume()->mutable_positions()->at(key).set_next_offset(
        std::max<int64_t>(position.next_offset() + shift, 0));
  }
  return request.SerializeAsString();
}

void ModelClient::Fail(const std::string& what) {
  if (failure_.empty()) failure_ = what;
}

void ModelClient::Read(const std::string& bytes) {
  v1::SubscribeResponse response;
  if (!response.ParseFromString(bytes)) return Fail("a response does not parse");
  bool whole = false;
  for (const v1::Notice& notice : response.notices()) {
    subscribed_ |= notice.kind() == v1::NOTICE_KIND_SUBSCRIBED;
    whole |= notice.kind() ==
             (request_.snapshot() ? v1::NOTICE_KIND_SNAPSHOT_END : v1::NOTICE_KIND_SUBSCRIBED);
    rows_evicted_ |= notice.rows_evicted();
    if (notice.kind() == v1::NOTICE_KIND_BEHIND) fell_behind_ = behind_ = true;
    if (notice.kind() == v1::NOTICE_KIND_GAP) Fail("a gap, though nothing was deleted");
    if (notice.kind() == v1::NOTICE_KIND_CAUGHT_UP && !std::exchange(behind_, false)) {
      Fail("CAUGHT_UP, though it was not behind");
    }
  }
  if (!subscribed_) Fail("a response before SUBSCRIBED");
  if (starts_.empty() && whole) {
    if (std::cmp_not_equal(response.cursor().positions_size(), partitions_.size())) {
      Fail("the first cursor is not whole");
    }
    for (const auto& [key, position] : response.cursor().positions()) {
      starts_[key] = from_beginning_ ? 0 : position.next_offset();
    }
  }
  if (starts_.empty() && response.has_cursor()) Fail("a cursor before SNAPSHOT_END");
  cursor_.MergeFrom(response.cursor());
  for (const v1::Update& update : response.updates()) OnUpdate(update, response.phase());
}

void ModelClient::CheckAge(const std::string& bytes, int64_t oldest_ns) {
  if (conflates()) return;
  v1::SubscribeResponse response;
  if (!response.ParseFromString(bytes) || response.phase() != v1::PHASE_LIVE) return;
  for (const v1::Update& update : response.updates()) {
    const ModelPartition& partition = log_.Find({update.topic(), update.partition()});
    const int64_t excess_ns = oldest_ns - partition.From(update.offset())->appended_ns;
    if (excess_ns > 0) Fail(absl::StrCat("a live update is ", excess_ns, " ns too late"));
  }
}

void ModelClient::OnUpdate(const v1::Update& update, v1::Phase phase) {
  const std::string key = absl::StrCat(update.topic(), "/", update.partition());
  if ((phase == v1::PHASE_SNAPSHOT) != starts_.empty()) Fail("an update in the wrong phase");
  if (phase == v1::PHASE_REPLAY && !behind_) Fail("a replay that nobody was told of");
  const bool raw = request_.format() == v1::FORMAT_RAW;
  const ModelRecord& record =
      *log_.Find({update.topic(), update.partition()}).From(update.offset());
  const bool has_body = !update.deleted() && !update.left_view();
  if (update.has_raw() != (has_body && raw)) Fail("an update in the wrong format");
  const bool has_price =
      update.tbbo().has_price() || update.option().has_price() || update.fields().contains("price");
  if (has_price != (has_body && !raw && request_.select().empty())) Fail("the wrong columns");
  if (update.left_view() == Passes(record) || (update.left_view() && !rows_leave())) {
    Fail("an update that does not pass, or a left_view that does");
  }
  if (phase != v1::PHASE_SNAPSHOT && cursor_.positions().at(key).next_offset() <= update.offset()) {
    Fail("an update without the position that it advances");
  }
  if (phase != v1::PHASE_SNAPSHOT && update.offset() < ends_.at(key) && !update.left_view()) {
    replayed_.push_back(&record);
  }
  (phase == v1::PHASE_SNAPSHOT ? snapshot_ : updates_)[key].push_back(
      {update.offset(), update.skipped(), update.left_view()});
}

bool ModelClient::at_end() const {
  return std::ranges::all_of(partitions_, [&](const ModelPartition* partition) {
    const auto found = cursor_.positions().find(partition->key);
    return found != cursor_.positions().end() && found->second.next_offset() == partition->end;
  });
}

bool ModelClient::Selects(const ModelRecord& record) const {
  const auto is_prefix = [&](const std::string& prefix) {
    return record.symbol.starts_with(prefix);
  };
  const uLong hash =
      crc32_z(0, reinterpret_cast<const Bytef*>(record.symbol.data()), record.symbol.size());
  if (request_.has_share() && std::cmp_not_equal(hash % 2, request_.share().index())) return false;
  return (request_.all_symbols() || std::ranges::count(request_.symbols(), record.symbol) > 0 ||
          std::ranges::any_of(request_.symbol_prefixes(), is_prefix)) &&
         (!request_.has_options() || record.contract.empty() || record.call);
}

bool ModelClient::Wants(const ModelRecord& record) const {
  return Selects(record) &&
         (request_.snapshot() || record.time_ns >= request_.start_time().nanos()) &&
         (!request_.has_end_time() || record.time_ns < request_.end_time().nanos());
}

bool ModelClient::Passes(const ModelRecord& record) const {
  return request_.where().empty() || record.tombstone ||
         record.size >= request_.where(0).values(0).int_value();
}

bool ModelClient::HasSeen(const std::vector<int64_t>& ends) const {
  if (starts_.empty()) return false;
  return std::ranges::all_of(partitions_, [&](const ModelPartition* partition) {
    const auto got = updates_.find(partition->key);
    const int64_t from =
        got == updates_.end() ? starts_.at(partition->key) : got->second.back().offset + 1;
    const int64_t end = ends[partition - log_.partitions().data()];
    return std::ranges::none_of(partition->records, [&](const ModelRecord& record) {
      // Conflation says nothing of a row that has entered a view and left it again.
      const auto replaces = [&](const ModelRecord& later) {
        return later.offset > record.offset && later.symbol == record.symbol &&
               later.contract == record.contract;
      };
      return record.offset >= from && record.offset < end && Wants(record) && Passes(record) &&
             !(rows_leave() && conflates() && std::ranges::any_of(partition->records, replaces));
    });
  });
}

std::string ModelClient::Check(const std::set<std::string>& evicted) const {
  if (!failure_.empty()) return failure_;
  if (starts_.empty()) return "it never got a cursor";
  for (const ModelPartition* partition : partitions_) {
    std::string failure = CheckPartition(*partition);
    if (failure.empty() && rows_leave() && !evicted.contains(partition->key))
      failure = CheckView(*partition);
    if (!failure.empty()) return absl::StrCat(partition->key, ": ", failure);
  }
  return CheckOrder();
}

std::string ModelClient::CheckOrder() const {
  if (!(request_.has_start_time() || request_.has_end_time()) || request_.has_conflate_interval())
    return "";
  std::map<std::string, int64_t> next = starts_;
  std::vector<const ModelRecord*> want;
  while (true) {
    const ModelRecord* earliest = nullptr;
    const ModelPartition* from = nullptr;
    for (const ModelPartition* partition : partitions_) {  // By topic name and partition.
      const ModelRecord* record = partition->From(next[partition->key]);
      while (record != nullptr && !Wants(*record)) record = partition->From(record->offset + 1);
      if (record == nullptr || record->offset >= ends_.at(partition->key)) continue;
      if (earliest != nullptr && earliest->time_ns <= record->time_ns) continue;
      earliest = record;
      from = partition;
    }
    if (earliest == nullptr) break;
    if (Passes(*earliest)) want.push_back(earliest);
    next[from->key] = earliest->offset + 1;
  }
  return want == replayed_ ? "" : "the replay is not in time order";
}

std::vector<ModelClient::Got> ModelClient::Of(const std::map<std::string, std::vector<Got>>& all,
                                              const ModelPartition& partition,
                                              bool with_left_view) {
  std::vector<Got> got = all.contains(partition.key) ? all.at(partition.key) : std::vector<Got>();
  if (!with_left_view) std::erase_if(got, [](const Got& one) { return one.left_view; });
  return got;
}

std::string ModelClient::CheckView(const ModelPartition& partition) const {
  Table want_rows;
  for (const ModelRecord& record : partition.records) {
    if (record.offset < starts_.at(partition.key) ? Selects(record) : Wants(record))
      ApplyTo(want_rows, record);
  }
  std::erase_if(want_rows,
                [&](const auto& row) { return !Passes(*partition.From(row.second[0])); });
  Table got_rows;
  for (const auto* all : {&snapshot_, &updates_}) {
    for (const Got& one : Of(*all, partition, /*with_left_view=*/true)) {
      const ModelRecord& record = *partition.From(one.offset);
      // A root's tombstone may have gone before it in the same tick.
      const bool may_be_spare =
          !counts_exactly_ || fell_behind_ || (conflates() && !record.contract.empty()) ||
          (request_.has_start_time() && one.offset >= ends_.at(partition.key));
      if (!one.left_view) {
        ApplyTo(got_rows, record);
      } else if (got_rows.erase({record.symbol, record.contract}) == 0 && !may_be_spare) {
        return "a spare left_view, with no catch-up before it";
      }
    }
  }
  return got_rows == want_rows ? "" : "the view did not end on the rows that pass";
}

std::string ModelClient::CheckPartition(const ModelPartition& partition) const {
  const int64_t start = starts_.at(partition.key);
  Table want_rows;
  std::vector<int64_t> want;
  for (const ModelRecord& record : partition.records) {
    if (record.offset >= start && Wants(record) && Passes(record)) want.push_back(record.offset);
    if (record.offset >= start || !request_.snapshot()) continue;
    if (request_.has_start_time() && record.time_ns >= request_.start_time().nanos())
      return "the snapshot is cut too late";
    if (Selects(record)) ApplyTo(want_rows, record, request_.depth());
  }
  const std::vector<Got> snapshot = Of(snapshot_, partition, /*with_left_view=*/false);
  std::erase_if(want_rows, [&](const auto& row) {
    return rows_evicted_ && std::ranges::count(snapshot, row.second.back(), &Got::offset) == 0;
  });
  std::vector<int64_t> want_snapshot;
  for (const auto& [row, offsets] : want_rows)
    want_snapshot.insert(want_snapshot.end(), offsets.begin(), offsets.end());
  std::erase_if(want_snapshot, [&](int64_t offset) { return !Passes(*partition.From(offset)); });
  std::ranges::sort(want_snapshot);
  if (!std::ranges::equal(snapshot, want_snapshot, {}, &Got::offset)) {
    return "the snapshot is not the rows as of its cursor";
  }

  const std::vector<Got> got = Of(updates_, partition, /*with_left_view=*/false);
  if (!conflates()) {
    if (std::ranges::equal(got, want, {}, &Got::offset)) return "";
    return absl::StrCat("got ", got.size(), " updates that are not the ", want.size(), " wanted");
  }
  for (auto& [row, offsets] : want_rows) offsets = {offsets.back()};
  Table got_rows = want_rows;
  int64_t last = -1;
  int64_t accounted = 0;
  for (const Got& one : got) {
    if (one.offset <= last || !std::ranges::binary_search(want, one.offset)) {
      return "a conflated update is repeated, out of order or not wanted";
    }
    last = one.offset;
    accounted += 1 + one.skipped;
    ApplyTo(got_rows, *partition.From(one.offset));
  }
  if (rows_leave()) return "";  // `skipped` also counts records that fail. CheckView has the rows.
  if (accounted > std::ssize(want)) return "more updates were skipped than there were";
  if (accounted < std::ssize(want) && counts_exactly_) return "skipped does not add up";
  for (const int64_t offset : want) ApplyTo(want_rows, *partition.From(offset));
  return got_rows == want_rows ? "" : "conflation did not end on the latest rows";
}

}  // namespace tickgate::simulation
