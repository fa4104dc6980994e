#include "dispatch/lanes/fanout.h"

#include <algorithm>
#include <utility>

namespace tickgate::dispatch {
namespace {

template <typename Index, typename Key>
void Unlist(Index& index, const Key& key, Matcher& subscriber) {
  const auto found = index.find(key);
  std::erase(found->second, &subscriber);
  if (found->second.empty()) index.erase(found);
}

template <typename Index, typename Key>
void LeaveCrowd(Index& index, const Key& key, Matcher& subscriber) {
  const auto found = index.find(key);
  std::erase(found->second.subscribers, &subscriber);
  if (found->second.subscribers.empty()) index.erase(found);
}

bool IsOneSymbol(const SymbolSet& set) {
  return set.symbols().size() == 1 && set.prefixes().empty();
}

}  // namespace

Entries AllEntries(const Batch& batch) {
  thread_local std::vector<uint32_t> all;
  while (all.size() < batch.entries().size()) all.push_back(static_cast<uint32_t>(all.size()));
  return {all.data(), batch.entries().size()};
}

void Fanout::Add(Matcher& subscriber) {
  const SymbolSet& set = subscriber.selection().symbols;
  if (set.all()) {
    for (const Topic* topic : subscriber.topics_)
      all_by_topic_[topic].subscribers.push_back(&subscriber);
    return;
  }
  if (IsOneSymbol(set)) return by_only_symbol_[set.symbols()[0]].subscribers.push_back(&subscriber);
  for (const std::string& symbol : set.symbols()) by_symbol_[symbol].push_back(&subscriber);
  for (const std::string& prefix : set.prefixes()) {
    by_prefix_[prefix].push_back(&subscriber);
    ++prefix_lengths_[prefix.size()];
  }
}

void Fanout::Remove(Matcher& subscriber) {
  const SymbolSet& set = subscriber.selection().symbols;
  if (set.all()) {
    for (const Topic* topic : subscriber.topics_) LeaveCrowd(all_by_topic_, topic, subscriber);
    return;
  }
  if (IsOneSymbol(set)) return LeaveCrowd(by_only_symbol_, set.symbols()[0], subscriber);
  for (const std::string& symbol : set.symbols()) Unlist(by_symbol_, symbol, subscriber);
  for (const std::string& prefix : set.prefixes()) {
    Unlist(by_prefix_, prefix, subscriber);
    if (--prefix_lengths_[prefix.size()] == 0) prefix_lengths_.erase(prefix.size());
  }
}

void Fanout::Match(const Batch& batch, Entries candidates, Released released, Receiver receiver) {
  batch_ = &batch;
  released_ = released;
  if (!all_by_topic_.empty()) GatherTopics(candidates);
  if (has_symbols()) MatchSymbols(candidates);
  for (const Crowd* crowd : crowds_) Offer(*crowd, receiver);
  for (Matcher* subscriber : touched_) receiver(*subscriber, subscriber->matched_);
  for (Matcher* subscriber : touched_) subscriber->matched_.clear();
  for (Crowd* crowd : crowds_) crowd->entries.clear();
  touched_.clear();
  crowds_.clear();
}

void Fanout::Gather(Crowd& crowd, uint32_t i) {
  if (crowd.entries.empty()) crowds_.push_back(&crowd);
  crowd.entries.push_back(i);
}

void Fanout::GatherTopics(Entries candidates) {
  const Partition* partition = nullptr;
  auto found = all_by_topic_.end();
  for (const uint32_t i : candidates) {
    if (std::exchange(partition, batch_->entries()[i].partition) !=
        batch_->entries()[i].partition) {
      found = all_by_topic_.find(partition->topic);
    }
    if (found != all_by_topic_.end()) Gather(found->second, i);
  }
}

// A subscriber that takes all of the crowd's entries costs per batch, not per record.
void Fanout::Offer(const Crowd& crowd, Receiver receiver) {
  runs_.clear();
  for (const uint32_t i : crowd.entries) {
    const Batch::Entry& entry = batch_->entries()[i];
    if (runs_.empty() || runs_.back()->partition != entry.partition) runs_.push_back(&entry);
  }
  choosy_.clear();
  for (Matcher* subscriber : crowd.subscribers) {
    const Selection& selection = subscriber->selection();
    const auto takes_run = [&](const Batch::Entry* first) {
      const auto from = subscriber->from_->find(first->partition);
      return from != subscriber->from_->end() && from->second <= first->offset &&
             !(selection.options && first->partition->topic->has_contracts());
    };
    if (selection.share.count == 1 && !selection.bounded() &&
        selection.start_ns <= batch_->min_time_ns() && std::ranges::all_of(runs_, takes_run)) {
      receiver(*subscriber, crowd.entries);
    } else {
      choosy_.push_back(subscriber);
    }
  }
  if (choosy_.empty()) return;
  for (const uint32_t i : crowd.entries) MatchEntry(choosy_, i);
}

void Fanout::MatchSymbols(Entries candidates) {
  for (const uint32_t i : candidates) {
    const std::string_view symbol = batch_->symbol(batch_->entries()[i]);
    if (const auto found = by_symbol_.find(symbol); found != by_symbol_.end()) {
      MatchEntry(found->second, i);
    }
    if (const auto found = by_only_symbol_.find(symbol); found != by_only_symbol_.end()) {
      Gather(found->second, i);
    }
    for (const auto& [length, count] : prefix_lengths_) {
      if (length > symbol.size()) break;
      if (const auto found = by_prefix_.find(symbol.substr(0, length)); found != by_prefix_.end()) {
        MatchEntry(found->second, i);
      }
    }
  }
}

void Fanout::MatchEntry(const List& subscribers, uint32_t i) {
  const Batch::Entry& entry = batch_->entries()[i];
  const market::Contract* contract = batch_->contract(i);
  for (Matcher* subscriber : subscribers) {
    const Selection& selection = subscriber->selection();
    const bool once = subscriber->watches_since_ <= released_.moment && !selection.shape.filters();
    if (once && released_.writes[i].written_before >= subscriber->watches_since_) continue;
    const auto from = subscriber->from_->find(entry.partition);
    if (from == subscriber->from_->end() || (!once && entry.offset < from->second)) continue;
    if (!selection.InWindow(entry.time_ns) || !selection.WantsRow(batch_->symbol(entry), contract))
      continue;
    if (subscriber->matched_.empty()) touched_.push_back(subscriber);
    subscriber->matched_.push_back(i);
  }
}

}  // namespace tickgate::dispatch
