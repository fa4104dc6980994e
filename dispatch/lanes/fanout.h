#pragma once

#include <cstdint>
#include <deque>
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

  bool empty() const { return all_by_topic_.empty() && by_prefix_.empty() && by_symbol_.empty(); }
  // False only if no subscriber wants the symbol.
  bool MayWant(std::string_view symbol) const {
    return !all_by_topic_.empty() || !by_prefix_.empty() || by_symbol_.contains(symbol);
  }
  // Calls `receiver`, which must not change the index, for each subscriber that wants any of the
  // candidates: once, or once for each topic.
  void Match(const Batch& batch, Entries candidates, Released released, Receiver receiver);

 private:
  using List = std::vector<Matcher*>;

  void MatchTopic(const Topic& topic, const List& subscribers, Entries candidates,
                  Receiver receiver);
  void MatchSymbols(Entries candidates);
  void MatchEntry(const List& subscribers, uint32_t i);

  absl::flat_hash_map<std::string, List> by_symbol_;
  absl::flat_hash_map<std::string, List> by_prefix_;
  std::map<size_t, int> prefix_lengths_;  // To how many subscriptions have it.
  absl::flat_hash_map<const Topic*, List> all_by_topic_;

  // During Match.
  const Batch* batch_ = nullptr;
  Released released_{};
  List touched_;
  List choosy_;
  std::vector<const Topic*> topics_;
  std::deque<std::vector<uint32_t>> topic_entries_;  // In the order of `topics_`.
};

// Every entry of the batch. Valid until the thread's next call.
Entries AllEntries(const Batch& batch);

}  // namespace tickgate::dispatch
