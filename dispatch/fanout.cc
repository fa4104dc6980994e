#include "dispatch/fanout.h"

#include <algorithm>
#include <array>

namespace tickgate::dispatch {
namespace {

void Unlist(absl::flat_hash_map<std::string, std::vector<Subscriber*>>& index,
            const std::string& key, Subscriber& subscriber) {
  const auto found = index.find(key);
  std::erase(found->second, &subscriber);
  if (found->second.empty()) index.erase(found);
}

}  // namespace

void Subscriber::SetFrom(const Partition& partition, int64_t offset) {
  if (partition.index >= from_.size()) from_.resize(partition.index + 1, kNever);
  if (!Has(partition) && std::ranges::find(topics_, partition.topic) == topics_.end()) {
    topics_.push_back(partition.topic);
  }
  from_[partition.index] = offset;
}

const Chunks& Delivery::Packed(Budget& budget, int64_t polled_ns) {
  if (!packed_.empty()) return packed_;
  ChunkPacker packer(budget, polled_ns, entries_.size());
  for (const uint32_t i : entries_) {
    const Batch::Entry& entry = batch_.entries()[i];
    packer.Add(Update(i));
    packer.Add(Advance{entry.partition, {entry.offset + 1, entry.epoch}});
  }
  packed_ = std::move(packer).Finish();
  return packed_;
}

void Fanout::Add(Subscriber& subscriber) {
  const SymbolSet& set = subscriber.selection().symbols;
  if (set.all()) {
    ++all_count_;
    for (const Topic* topic : subscriber.topics()) {
      if (topic->index >= all_by_topic_.size()) all_by_topic_.resize(topic->index + 1);
      all_by_topic_[topic->index].push_back(&subscriber);
    }
    return;
  }
  for (const std::string& symbol : set.symbols()) by_symbol_[symbol].push_back(&subscriber);
  for (const std::string& prefix : set.prefixes()) {
    by_prefix_[prefix].push_back(&subscriber);
    ++prefix_lengths_[prefix.size()];
  }
}

void Fanout::Remove(Subscriber& subscriber) {
  const SymbolSet& set = subscriber.selection().symbols;
  if (set.all()) {
    --all_count_;
    for (const Topic* topic : subscriber.topics()) {
      std::erase(all_by_topic_[topic->index], &subscriber);
    }
    return;
  }
  for (const std::string& symbol : set.symbols()) Unlist(by_symbol_, symbol, subscriber);
  for (const std::string& prefix : set.prefixes()) {
    Unlist(by_prefix_, prefix, subscriber);
    if (--prefix_lengths_[prefix.size()] == 0) prefix_lengths_.erase(prefix.size());
  }
}

void Fanout::Deliver(const Batch& batch, Encodings& encodings, market::Encoder& encoder,
                     Receiver receiver) {
  if (all_count_ > 0) {
    batch_topics_.clear();
    for (const Batch::Span& span : batch.spans()) {
      const Topic* topic = span.partition->topic;
      if (span.records > 0 && std::ranges::find(batch_topics_, topic) == batch_topics_.end()) {
        batch_topics_.push_back(topic);
        DeliverTopic(*topic, batch, encodings, encoder, receiver);
      }
    }
  }
  if (!by_symbol_.empty() || !by_prefix_.empty()) MatchSymbols(batch);
  for (Subscriber* subscriber : touched_) {
    Delivery delivery(batch, encodings, encoder, subscriber->matched_,
                      subscriber->selection().format);
    receiver(*subscriber, delivery);
    subscriber->matched_.clear();
  }
  touched_.clear();
}

// Subscribers to all symbols that take every record of the topic share one delivery, so that they
// cost per batch and not per record.
void Fanout::DeliverTopic(const Topic& topic, const Batch& batch, Encodings& encodings,
                          market::Encoder& encoder, Receiver receiver) {
  if (topic.index >= all_by_topic_.size() || all_by_topic_[topic.index].empty()) return;
  topic_entries_.clear();
  for (uint32_t i = 0; i < batch.entries().size(); ++i) {
    if (batch.entries()[i].partition->topic == &topic) topic_entries_.push_back(i);
  }
  std::array<Delivery, kFormatCount> whole = {
      Delivery(batch, encodings, encoder, topic_entries_, Format::kTyped),
      Delivery(batch, encodings, encoder, topic_entries_, Format::kRaw)};

  choosy_.clear();
  for (Subscriber* subscriber : all_by_topic_[topic.index]) {
    const Selection& selection = subscriber->selection();
    const bool takes_all = !(selection.options && topic.has_contracts()) && !selection.bounded() &&
                           selection.start_ns <= batch.min_time_ns() &&
                           std::ranges::all_of(batch.spans(), [&](const Batch::Span& span) {
                             return span.partition->topic != &topic ||
                                    subscriber->From(*span.partition) <= span.first_offset;
                           });
    if (takes_all) {
      receiver(*subscriber, whole[static_cast<size_t>(selection.format)]);
    } else {
      choosy_.push_back(subscriber);
    }
  }
  if (choosy_.empty()) return;
  for (const uint32_t i : topic_entries_) Match(choosy_, batch, i);
}

void Fanout::MatchSymbols(const Batch& batch) {
  for (uint32_t i = 0; i < batch.entries().size(); ++i) {
    const std::string_view symbol = batch.symbol(batch.entries()[i]);
    if (const auto found = by_symbol_.find(symbol); found != by_symbol_.end()) {
      Match(found->second, batch, i);
    }
    for (const auto& [length, count] : prefix_lengths_) {
      if (length > symbol.size()) break;
      if (const auto found = by_prefix_.find(symbol.substr(0, length)); found != by_prefix_.end()) {
        Match(found->second, batch, i);
      }
    }
  }
}

void Fanout::Match(const List& subscribers, const Batch& batch, uint32_t i) {
  const Batch::Entry& entry = batch.entries()[i];
  const market::Contract* contract = batch.contract(i);
  for (Subscriber* subscriber : subscribers) {
    const Selection& selection = subscriber->selection();
    if (entry.offset >= subscriber->From(*entry.partition) && selection.InWindow(entry.time_ns) &&
        selection.PassesOptions(contract)) {
      if (subscriber->matched_.empty()) touched_.push_back(subscriber);
      subscriber->matched_.push_back(i);
    }
  }
}

}  // namespace tickgate::dispatch
