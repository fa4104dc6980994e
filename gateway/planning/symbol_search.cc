#include "gateway/planning/symbol_search.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "dispatch/streams/notices.h"

namespace tickgate::gateway {
namespace {

using dispatch::SymbolIndex;
using internal::v1::FindSymbolsRequest;

constexpr int kSymbolsAtOnce = 512;

using PartitionSet = absl::flat_hash_set<const dispatch::Partition*>;

void Add(dispatch::SymbolSummary summary, dispatch::SymbolSummary& total) {
  total.rows += summary.rows;
  total.last_time_ns = std::max(total.last_time_ns, summary.last_time_ns);
}

void Keep(std::string_view symbol, dispatch::SymbolSummary summary, size_t limit,
          FoundSymbols& found, std::string_view remark = "") {
  FoundSymbol& total = found.try_emplace(found.end(), std::string(symbol))->second;
  Add(summary, total);
  if (!remark.empty()) total.remark = remark;
  if (found.size() > limit) found.erase(std::prev(found.end()));
}

// Each entry's rows in the asked partitions.
std::vector<dispatch::SymbolSummary> Summarize(dispatch::Lanes& lanes, const PartitionSet& asked,
                                               std::span<const SymbolIndex::Entry> entries) {
  struct Question {
    std::vector<std::string_view> symbols;
    std::vector<size_t> entries;
  };
  absl::flat_hash_map<const dispatch::Partition*, Question> questions;
  for (size_t i = 0; i < entries.size(); ++i) {
    for (const dispatch::Partition* home : entries[i].partitions) {
      if (!asked.contains(home)) continue;
      Question& question = questions[home];
      question.symbols.push_back(entries[i].symbol);
      question.entries.push_back(i);
    }
  }
  std::vector<dispatch::SymbolSummary> totals(entries.size());
  for (const auto& [home, question] : questions) {
    const auto answers = lanes.Of(*home).Summarize(*home, question.symbols);
    for (size_t i = 0; i < answers.size(); ++i) Add(answers[i], totals[question.entries[i]]);
  }
  return totals;
}

void Explain(const dispatch::Topic& topic, const FindSymbolsRequest& query, FoundSymbols& found) {
  for (const std::string& symbol : query.symbols()) {
    if (found.contains(symbol)) continue;
    if (const std::optional<market::Fault> fault = topic.rules.WhyNoRow(symbol)) {
      Keep(symbol, {}, query.symbols_size(), found,
           absl::StrCat("its records on ", topic.name(), " make none, as ", FaultAdvice(*fault)));
    }
  }
}

absl::StatusOr<FoundSymbols> FindInLanes(dispatch::Lanes& lanes,
                                         const dispatch::Partitions& partitions,
                                         const FindSymbolsRequest& query) {
  const dispatch::SymbolSet set({query.symbols().begin(), query.symbols().end()},
                                {query.prefixes().begin(), query.prefixes().end()});
  const PartitionSet asked(partitions.begin(), partitions.end());
  absl::flat_hash_set<const dispatch::Topic*> topics;
  for (const dispatch::Partition* partition : partitions) topics.insert(partition->topic);

  FoundSymbols found;
  const auto limit = static_cast<size_t>(std::max(query.limit(), 1));
  const auto fits = [&](const std::string& symbol) {
    return found.size() < limit || symbol <= found.rbegin()->first;
  };
  std::vector<std::string> emptied;
  const auto add = [&](std::span<const SymbolIndex::Entry> entries) {
    const std::vector<dispatch::SymbolSummary> summaries = Summarize(lanes, asked, entries);
    for (size_t i = 0; i < entries.size(); ++i) {
      const std::string& symbol = entries[i].symbol;
      if (summaries[i].rows > 0 && symbol > query.after() && fits(symbol)) {
        Keep(symbol, summaries[i], limit, found);
      } else if (query.explain() && summaries[i].rows == 0) {
        emptied.push_back(symbol);
      }
    }
  };
  std::vector<SymbolIndex::Entry> entries;
  for (const dispatch::Topic* topic : topics) {
    if (query.badly_timed_topics()) {
      if (topic->rules.Count(market::Fault::kBadKafkaTime) > 0)
        Keep(topic->name(), {}, limit, found);
      continue;
    }
    if (query.member_names()) {
      for (const std::string& name : topic->member_names.All()) Keep(name, {}, limit, found);
      continue;
    }
    entries.clear();
    for (const std::string& wanted : query.near()) topic->symbols.FindNear(wanted, entries);
    std::ranges::sort(entries, {}, &SymbolIndex::Entry::symbol);
    entries.erase(std::ranges::unique(entries, {}, &SymbolIndex::Entry::symbol).begin(),
                  entries.end());
    for (const SymbolIndex::Entry& entry : entries) {
      if (set.Contains(entry.symbol)) add({&entry, 1});
    }
    if (!query.near().empty()) continue;
    for (std::optional from = query.after(); from && fits(*from); entries.clear()) {
      from = topic->symbols.Find(set, *from, kSymbolsAtOnce, entries);
      add(entries);
    }
  }
  for (const dispatch::Topic* topic : topics) {
    if (query.explain()) Explain(*topic, query, found);
  }
  for (const std::string& symbol : emptied) {
    if (!found.contains(symbol)) Keep(symbol, {}, limit, found, "a tombstone has deleted it");
  }
  // Afterwards, so that a partition which was lost meanwhile does not pass for an empty one.
  for (const dispatch::Partition* partition : partitions) {
    const std::optional<dispatch::PartitionState> state = lanes.StateOf(*partition);
    if (!state || state->restoring()) {
      return absl::UnavailableError(partition->key + " is being restored");
    }
  }
  return found;
}

// Adds up the members' answers, and passes the sum on when the last has come.
class Sum {
 public:
  using Then = std::function<void(absl::StatusOr<FoundSymbols>)>;

  Sum(FoundSymbols own, size_t limit, size_t members, Then then)
      : limit_(limit), then_(std::move(then)), found_(std::move(own)), members_(members) {}

  void Add(const std::string& member,
           const absl::StatusOr<internal::v1::FindSymbolsResponse>& response) {
    const MutexLock lock(mutex_);
    if (!response.ok()) {
      found_ = absl::UnavailableError(
          absl::StrCat("member ", member, ": ", response.status().message()));
    } else if (found_.ok()) {
      for (const v1::SymbolInfo& info : response->symbols()) {
        const auto remark = response->remarks().find(info.symbol());
        Keep(info.symbol(), {info.rows(), info.last_time_ns()}, limit_, *found_,
             remark != response->remarks().end() ? remark->second : "");
      }
    }
    if (--members_ == 0) then_(std::move(found_));
  }

 private:
  const size_t limit_;
  const Then then_;
  Mutex mutex_;
  absl::StatusOr<FoundSymbols> found_ ABSL_GUARDED_BY(mutex_);
  size_t members_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

FindSymbolsRequest Visible(const Principal& principal, const std::string& prefix) {
  FindSymbolsRequest query;
  for (const std::string& symbol : principal.symbols) {
    if (symbol.starts_with(prefix)) query.add_symbols(symbol);
  }
  for (const std::string& allowed : principal.symbol_prefixes) {
    if (allowed.starts_with(prefix)) query.add_prefixes(allowed);
    if (prefix.starts_with(allowed)) query.add_prefixes(prefix);
  }
  return query;
}

void FindSymbols(const Backend& backend, const dispatch::Partitions& partitions,
                 const FindSymbolsRequest& query,
                 std::function<void(absl::StatusOr<FoundSymbols>)> then) {
  dispatch::Partitions own;
  std::map<std::string, FindSymbolsRequest> by_owner;
  for (const dispatch::Partition* partition : partitions) {
    if (const auto state = backend.lanes.StateOf(*partition)) {
      if (state->restoring()) {
        return then(absl::UnavailableError(partition->key + " is being restored"));
      }
      own.push_back(partition);
      continue;
    }
    const absl::StatusOr<std::string> owner = backend.share.OwnerOf(*partition);
    if (!owner.ok()) return then(owner.status());
    by_owner.try_emplace(*owner, query).first->second.add_partitions(partition->key);
  }
  absl::StatusOr<FoundSymbols> found = FindInLanes(backend.lanes, own, query);
  if (!found.ok() || by_owner.empty()) return then(std::move(found));
  const auto sum =
      std::make_shared<Sum>(*std::move(found), query.limit(), by_owner.size(), std::move(then));
  for (auto& [owner, request] : by_owner) {
    backend.peers.FindSymbols(owner, std::move(request),
                              [sum, owner](const auto& response) { sum->Add(owner, response); });
  }
}

absl::StatusOr<internal::v1::FindSymbolsResponse> FindOwnSymbols(
    const Backend& backend, const Principal& principal, const FindSymbolsRequest& request) {
  if (request.limit() >
          std::max<int64_t>(backend.options.limits.symbols_per_request, kMaxPageSize + 1) ||
      static_cast<size_t>(request.near_size()) > kMaxSymbolsWithSuggestions) {
    return absl::ResourceExhaustedError("the request asks for too many symbols");
  }
  const TopologyRef topology = backend.cluster.topology();
  dispatch::Partitions partitions;
  for (const std::string& key : request.partitions()) {
    const auto name = ParsePartitionKey(key);
    partitions.push_back(name ? topology->Find(*name) : nullptr);
    if (partitions.back() == nullptr || !principal.AllowsTopic(name->topic)) {
      return absl::UnavailableError(absl::StrCat("this member has no ", dispatch::Quote(key)));
    }
  }
  absl::StatusOr<FoundSymbols> found = FindInLanes(backend.lanes, partitions, request);
  if (!found.ok()) return found.status();
  if (!request.member_names() && !request.badly_timed_topics()) {
    std::erase_if(*found, [&](const auto& one) { return !principal.AllowsSymbol(one.first); });
  }
  internal::v1::FindSymbolsResponse response;
  AppendInfos(*found, *response.mutable_symbols());
  for (const auto& [symbol, one] : *found) {
    if (!one.remark.empty()) (*response.mutable_remarks())[symbol] = one.remark;
  }
  return response;
}

void AppendInfos(const FoundSymbols& found,
                 google::protobuf::RepeatedPtrField<v1::SymbolInfo>& out) {
  for (const auto& [symbol, summary] : found) {
    v1::SymbolInfo& info = *out.Add();
    info.set_symbol(symbol);
    info.set_rows(summary.rows);
    info.set_last_time_ns(summary.last_time_ns);
  }
}

}  // namespace tickgate::gateway
