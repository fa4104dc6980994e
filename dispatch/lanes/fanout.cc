#include "dispatch/lanes/fanout.h"

#include <algorithm>

namespace tickgate::dispatch {
namespace {

template <typename Index, typename Key>
void Unlist(Index& index, const Key& key, Matcher& subscriber) {
  const auto found = index.find(key);
  std::erase(found->second, &subscriber);
  if (found->second.empty()) index.erase(found);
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
    for (const Topic* topic : subscriber.topics_) all_by_topic_[topic].push_back(&subscriber);
    return;
  }
  for (const std::string& symbol : set.symbols()) by_symbol_[symbol].push_back(&subscriber);
  for (const std::string& prefix : set.prefixes()) {
    by_prefix_[prefix].push_back(&subscriber);
    ++prefix_lengths_[prefix.size()];
  }
}

void Fanout::Remove(Matcher& subscriber) {
  const SymbolSet& set = subscriber.selection().symbols;
  if (set.all()) {
    for (const Topic* topic : subscriber.topics_) Unlist(all_by_topic_, topic, subscriber);
    return;
  }
  for (const std::string& symbol : set.symbols()) Unlist(by_symbol_, symbol, subscriber);
  for (const std::string& prefix : set.prefixes()) {
    Unlist(by_prefix_, prefix, subscriber);
    if (--prefix_lengths_[prefix.size()] == 0) prefix_lengths_.erase(prefix.size());
  }
}

void Fanout::Match(const Batch& batch, Entries candidates, Released released, Receiver receiver) {
  batch_ = &batch;
  released_ = released;
  topics_.clear();
  for (const Batch::Span& span : batch.spans()) {
    const Topic* topic = span.partition->topic;
    const auto found = all_by_topic_.find(topic);
    if (span.records == 0 || found == all_by_topic_.end() || std::ranges::count(topics_, topic)) {
      continue;
    }
    MatchTopic(*topic, found->second, candidates, receiver);
  }
  if (!by_symbol_.empty() || !by_prefix_.empty()) MatchSymbols(candidates);
  for (Matcher* subscriber : touched_) receiver(*subscriber, subscriber->matched_);
  for (Matcher* subscriber : touched_) subscriber->matched_.clear();
  touched_.clear();
}

// Subscribers to all symbols that take every record of the topic cost per batch, not per record.
void Fanout::MatchTopic(const Topic& topic, const List& subscribers, Entries candidates,
                        Receiver receiver) {
  if (topic_entries_.size() == topics_.size()) topic_entries_.emplace_back();
  std::vector<uint32_t>& entries = topic_entries_[topics_.size()];
  topics_.push_back(&topic);
  entries.clear();
  for (const uint32_t i : candidates) {
    if (batch_->entries()[i].partition->topic == &topic) entries.push_back(i);
  }
  if (entries.empty()) return;

  choosy_.clear();
  for (Matcher* subscriber : subscribers) {
    const Selection& selection = subscriber->selection();
    const auto takes_span = [&](const Batch::Span& span) {
      if (span.partition->topic != &topic) return true;
      const auto from = subscriber->from_->find(span.partition);
      return from != subscriber->from_->end() && from->second <= span.first_offset;
    };
    if (!(selection.options && topic.has_contracts()) && !selection.bounded() &&
        selection.start_ns <= batch_->min_time_ns() &&
        std::ranges::all_of(batch_->spans(), takes_span)) {
      receiver(*subscriber, entries);
    } else {
      choosy_.push_back(subscriber);
    }
  }
  if (choosy_.empty()) return;
  for (const uint32_t i : entries) MatchEntry(choosy_, i);
}

void Fanout::MatchSymbols(Entries candidates) {
  for (const uint32_t i : candidates) {
    const std::string_view symbol = batch_->symbol(batch_->entries()[i]);
    if (const auto found = by_symbol_.find(symbol); found != by_symbol_.end()) {
      MatchEntry(found->second, i);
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
    const bool watches = subscriber->watches_since_ <= released_.moment;
    if (watches && released_.writes[i].written_before >= subscriber->watches_since_) continue;
    const auto from = subscriber->from_->find(entry.partition);
    if (from == subscriber->from_->end() || (!watches && entry.offset < from->second)) continue;
    const Selection& selection = subscriber->selection();
    if (!selection.InWindow(entry.time_ns) || !selection.PassesOptions(contract)) continue;
    if (subscriber->matched_.empty()) touched_.push_back(subscriber);
    subscriber->matched_.push_back(i);
  }
}

}  // namespace tickgate::dispatch
