#include "dispatch/sources/recall.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

namespace tickgate::dispatch {
namespace {

constexpr int64_t kLeastWindow = 1'024;
constexpr int64_t kWindowPerRecord = 64;
constexpr int64_t kWindowGrowth = 4;
constexpr int64_t kLargeBytes = int64_t{2} << 20;
constexpr int64_t kBlockedNs = 50 * kMillisecond;
constexpr market::Contract kNoContract{};

void SetName(const Topic& topic, std::string_view symbol, const market::Contract* contract,
             std::string& name) {
  name.assign(reinterpret_cast<const char*>(&topic.index), sizeof(topic.index));
  name.append((contract != nullptr ? *contract : kNoContract).symbol()).append(symbol);
}

// Among one partition's records the offset decides, and between two the time.
bool IsBefore(const Pick& a, const Pick& b) {
  if (a.partition == b.partition) return a.row->offset() < b.row->offset();
  return std::pair(a.row->time_ns(), a.partition->number) <
         std::pair(b.row->time_ns(), b.partition->number);
}

}  // namespace

Recall::Recall(std::shared_ptr<RowSource> source, std::shared_ptr<const Selection> selection,
               int depth, std::vector<StreamPosition> positions, const Feeders& feeders,
               Resources& resources)
    : Errand(std::move(selection), std::move(positions), feeders, resources),
      source_(std::move(source)),
      depth_(depth),
      charge_(resources.held_bytes) {
  for (StreamPosition& one : positions_) {
    indexes_[one.partition] = tracks_.size();
    tracks_.push_back({.floor = one.position.next_offset, .read_from = one.stop});
    one.position = {one.stop};
  }
}

void Recall::Step() {
  if (ended()) return;
  if (charge_.amount() > resources_.held_bytes.limit() / 2) {
    return Fail(
        {event::Ended::kTooLarge,
         "the rows would take over half of --max-row-bytes; ask for fewer symbols or less depth"});
  }
  // Whoever holds the most is about to be ended, and this may be the one.
  if (resources_.held_bytes.spent() && charge_.amount() > kStreamBytes) return Continue(kBlockedNs);
  const auto list_holes = [this] {
    holes_.clear();
    for (size_t i = 0; i < positions_.size(); ++i) holes_.push_back({i, positions_[i].stop});
    Prune();
    return !holes_.empty();
  };
  if (list_holes() || (OpenWindows() && list_holes())) return ReadHoles();
  source_->Supply(Choose());
}

bool Recall::OpenWindows() {
  const SymbolSet& symbols = selection().symbols;
  const auto enough_since = EnoughSince();
  const int64_t first_window =
      std::max(kLeastWindow, static_cast<int64_t>(depth_) * kWindowPerRecord);
  bool any = false;
  for (size_t i = 0; i < tracks_.size(); ++i) {
    Track& track = tracks_[i];
    const Topic* topic = positions_[i].partition->topic;
    const bool can_stop = symbols.prefixes().empty() && !topic->has_contracts();
    const auto since = enough_since.find(topic);
    const bool enough =
        can_stop && (track.full_rows == symbols.symbols().size() ||
                     (since != enough_since.end() && track.earliest_ns < since->second));
    if (enough || track.read_from <= track.floor) continue;
    track.window = std::max(track.confirming ? 0 : first_window, track.window * kWindowGrowth);
    // What is left then is only to rule out a later record here, which takes little more.
    if (since != enough_since.end() && !std::exchange(track.confirming, true))
      track.window = kLeastWindow;
    positions_[i].stop = track.read_from;
    track.read_from =
        can_stop ? std::max(track.read_from - track.window, track.floor) : track.floor;
    positions_[i].position = {track.read_from};
    any = true;
  }
  return any;
}

absl::flat_hash_map<const Topic*, int64_t> Recall::EnoughSince() const {
  if (!selection().symbols.prefixes().empty()) return {};
  absl::flat_hash_map<const Topic*, int64_t> since;
  absl::flat_hash_map<const Topic*, size_t> counts;
  for (const auto& [name, parts] : rows_) {
    const Kept& best = *std::ranges::max_element(parts, {}, &Kept::enough_since_ns);
    if (!best.enough_since_ns) continue;
    const Topic* topic = positions_[best.index].partition->topic;
    int64_t& earliest_ns = since.try_emplace(topic, kForeverNs).first->second;
    earliest_ns = std::min(earliest_ns, *best.enough_since_ns);
    ++counts[topic];
  }
  absl::erase_if(since, [&](const auto& one) {
    return counts[one.first] < selection().symbols.symbols().size();
  });
  return since;
}

void Recall::OnRecords(Delivery& delivery, Entries entries) {
  const Batch& batch = delivery.batch();
  std::string name;
  for (const uint32_t n : entries) {
    const Batch::Entry& entry = batch.entries()[n];
    const size_t i = indexes_.at(entry.partition);
    if (entry.offset >= positions_[i].stop) continue;
    positions_[i].position = {entry.offset + 1, entry.epoch};
    tracks_[i].earliest_ns = std::min(tracks_[i].earliest_ns, entry.time_ns);
    const Topic& topic = *entry.partition->topic;
    const market::Contract* contract = batch.contract(n);
    const bool clears_root = entry.tombstone && entry.symbol_bytes > 0;
    if (!topic.IsRow(batch.symbol(entry), contract) && !clears_root) continue;
    SetName(topic, batch.symbol(entry), contract, name);
    auto& parts = rows_[name];
    const auto found = std::ranges::find(parts, i, &Kept::index);
    Keep(found != parts.end() ? *found : parts.emplace_back(Kept{i}), batch.record(entry),
         contract);
  }
}

void Recall::Keep(Kept& kept, const kafka::Record& record, const market::Contract* contract) {
  auto& records = kept.records;
  if (records.size() < depth_) {
    records.push_back(Row::Make(record, contract));
  } else if (record.offset > records.front()->offset()) {
    std::ranges::pop_heap(records, std::greater(), &Row::offset);
    charge_.Add(-records.back()->memory_bytes());
    if (!records.back()->Overwrite(record, contract)) records.back() = Row::Make(record, contract);
  } else {
    return;
  }
  charge_.Add(records.back()->memory_bytes());
  std::ranges::push_heap(records, std::greater(), &Row::offset);
  if (records.size() < depth_ && !record.tombstone) return;
  if (!kept.enough_since_ns) ++tracks_[kept.index].full_rows;
  kept.enough_since_ns = records.front()->time_ns();
}

void Recall::OnPassed(const Hole& hole, kafka::Position position, int64_t began_by_ns) {
  Errand::OnPassed(hole, position, began_by_ns);
  Track& track = tracks_[hole.index];
  if (began_by_ns != 0) track.earliest_ns = std::min(track.earliest_ns, began_by_ns);
}

bool Recall::OnScanned(int64_t /*records*/, int64_t /*now_ns*/) {
  if (charge_.amount() > kLargeBytes) BeLarge();
  source_->SetCollecting(charge_.amount());
  return !ended() && !resources_.held_bytes.spent() &&
         charge_.amount() <= resources_.held_bytes.limit() / 2;
}

Picks Recall::Visible(const std::string& name, const Rows::mapped_type& parts) const {
  const auto picks_of = [this](const Rows::mapped_type& kepts) {
    Picks picks;
    for (const Kept& kept : kepts) {
      for (const auto& row : kept.records) picks.push_back({positions_[kept.index].partition, row});
    }
    if (picks.size() > 1) PutInOrder(picks);
    if (kepts.size() > 1) MergeByTime(picks);
    return picks;
  };
  Picks picks = picks_of(parts);
  const auto tombstone = std::ranges::find_if(
      picks.rbegin(), picks.rend(), [](const Pick& pick) { return pick.row->tombstone(); });
  picks.erase(picks.begin(), tombstone.base());
  if (picks.empty() || picks[0].row->contract() == nullptr) return picks;
  std::string root;
  SetName(*picks[0].partition->topic, "", nullptr, root);
  root.append(name, root.size());
  if (const auto found = rows_.find(root); found != rows_.end()) {
    for (const Pick& cleared : picks_of(found->second)) {
      std::erase_if(picks, [&](const Pick& pick) { return IsBefore(pick, cleared); });
    }
  }
  return picks;
}

Picks Recall::Choose() {
  Picks chosen;
  for (const auto& [name, parts] : rows_) {
    const Picks picks = Visible(name, parts);
    chosen.insert(chosen.end(),
                  picks.end() - static_cast<ptrdiff_t>(std::min(picks.size(), depth_)),
                  picks.end());
  }
  for (const auto& [name, parts] : std::exchange(rows_, {})) {
    for (const Kept& kept : parts) {
      for (const auto& row : kept.records) {
        row->Share();
        row->Retire(resources_.held_bytes);
      }
    }
  }
  charge_.Set(0);
  PutInOrder(chosen);
  MergeByTime(chosen);
  return chosen;
}

}  // namespace tickgate::dispatch
