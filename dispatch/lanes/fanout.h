#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "dispatch/lanes/subscriber.h"

namespace tickgate::dispatch {

// An index of subscribers, which matches records to those who want them. Not thread-safe.
class Fanout {
 public:
  // The entries stay valid until Match returns.
  using Receiver = absl::FunctionRef<void(Matcher&, Entries)>;
  // What a live batch has done to the rows.
  struct Released {
    Moment moment;
    std::span<const Write> writes;  // By entry.
  };

  void Add(Matcher& subscriber);
  void Remove(Matcher& subscriber);

  bool empty() const { return all_by_topic_.empty() && !has_symbols(); }
  // False only if no subscriber wants the symbol.
  bool MayWant(std::string_view symbol) const {
    return !all_by_topic_.empty() || !by_prefix_.empty() || by_symbol_.contains(symbol) ||
           by_only_symbol_.contains(symbol);
  }
  // Calls `receiver`, which must not change the index, for each subscriber that wants any of the
  // candidates: once, or once for each topic.
  void Match(const Batch& batch, Entries candidates, Released released, Receiver receiver);

 private:
  using List = std::vector<Matcher*>;

  // Subscribers who are offered the same entries: those of a topic, or those of one symbol.
  struct Crowd {
    List subscribers;
    std::vector<uint32_t> entries;  // During Match.
  };

  bool has_symbols() const {
    return !by_prefix_.empty() || !by_symbol_.empty() || !by_only_symbol_.empty();
  }
  void Gather(Crowd& crowd, uint32_t i);
  void GatherTopics(Entries candidates);
  void MatchSymbols(Entries candidates);
  void Offer(const Crowd& crowd, Receiver receiver);
  void MatchEntry(const List& subscribers, uint32_t i);

  absl::flat_hash_map<std::string, List> by_symbol_;
  absl::flat_hash_map<std::string, List> by_prefix_;
  std::map<size_t, int> prefix_lengths_;  // To how many subscriptions have it.
  absl::flat_hash_map<const Topic*, Crowd> all_by_topic_;
  absl::flat_hash_map<std::string, Crowd> by_only_symbol_;

  // During Match.
  const Batch* batch_ = nullptr;
  Released released_{};
  List touched_;
  List choosy_;
  std::vector<Crowd*> crowds_;
  std::vector<const Batch::Entry*> runs_;  // Where a crowd's entries turn to another partition.
};

// Every entry of the batch. Valid until the thread's next call.
Entries AllEntries(const Batch& batch);

}  // namespace tickgate::dispatch
