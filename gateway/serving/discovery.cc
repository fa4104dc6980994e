#include "gateway/serving/discovery.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "dispatch/notices.h"
#include "gateway/serving/near_matches.h"
#include "gateway/serving/subscription.h"

namespace tickgate::gateway {
namespace {

using internal::v1::FindSymbolsRequest;
using Found = std::map<std::string, dispatch::SymbolSummary, std::less<>>;

constexpr int kDefaultPageSize = 1'000;
constexpr int kMaxPageSize = 10'000;
constexpr size_t kMaxSymbolsWithSuggestions = 20;
constexpr size_t kMaxSuggestions = 3;
constexpr int kMaxCandidates = 5'000;
constexpr absl::Duration kPeerTimeout = absl::Seconds(2);
constexpr std::string_view kPageTokenVersion = "1:";

void Keep(std::string_view symbol, dispatch::SymbolSummary summary, size_t limit, Found& found) {
  dispatch::SymbolSummary& total = found[std::string(symbol)];
  total.rows += summary.rows;
  total.last_time_ns = std::max(total.last_time_ns, summary.last_time_ns);
  if (found.size() > limit) found.erase(std::prev(found.end()));
}

absl::Status FindInLanes(const Backend& backend, const dispatch::Partitions& partitions,
                         const FindSymbolsRequest& query, Found& found) {
  const dispatch::SymbolSet set({query.symbols().begin(), query.symbols().end()},
                                {query.prefixes().begin(), query.prefixes().end()});
  NearMatches near;
  for (const std::string& symbol : query.near()) near.Add(symbol);
  const auto limit = static_cast<size_t>(std::max(query.limit(), 1));
  const auto wanted = [&](std::string_view symbol) {
    return symbol > query.after() && (found.size() < limit || symbol <= found.rbegin()->first) &&
           (query.near().empty() || near.IsNear(symbol));
  };
  for (const dispatch::Partition* partition : partitions) {
    bool restored = false;
    backend.lanes.With(*partition, [&](const dispatch::OwnedPartition& owned) {
      restored = !owned.restoring();
      owned.rows.ForEachSymbol(set, wanted, [&](std::string_view symbol, auto summary) {
        Keep(symbol, summary, limit, found);
      });
    });
    if (!restored) return absl::UnavailableError(partition->key + " is being restored");
  }
  return absl::OkStatus();
}

absl::StatusOr<Found> Find(const Backend& backend, const dispatch::Partitions& partitions,
                           const FindSymbolsRequest& query) {
  dispatch::Partitions own;
  std::map<std::string, FindSymbolsRequest> by_owner;
  for (const dispatch::Partition* partition : partitions) {
    if (backend.lanes.Owns(*partition)) {
      own.push_back(partition);
      continue;
    }
    const absl::StatusOr<std::string> owner = backend.OtherOwner(*partition);
    if (!owner.ok()) return owner.status();
    by_owner.try_emplace(*owner, query).first->second.add_partitions(partition->key);
  }
  Found found;
  if (absl::Status status = FindInLanes(backend, own, query, found); !status.ok()) return status;
  for (const auto& [owner, request] : by_owner) {
    const auto response = backend.peers.FindSymbols(owner, request, kPeerTimeout);
    if (!response.ok()) {
      return absl::UnavailableError(
          absl::StrCat("member ", owner, ": ", response.status().message()));
    }
    for (const v1::SymbolInfo& info : response->symbols()) {
      Keep(info.symbol(), {info.rows(), info.last_time_ns()}, query.limit(), found);
    }
  }
  return found;
}

void AppendInfos(const Found& found, google::protobuf::RepeatedPtrField<v1::SymbolInfo>& out) {
  for (const auto& [symbol, summary] : found) {
    v1::SymbolInfo& info = *out.Add();
    info.set_symbol(symbol);
    info.set_rows(summary.rows);
    info.set_last_time_ns(summary.last_time_ns);
  }
}

// A query for the symbols with this prefix that the principal may see.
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

std::vector<std::string> Suggest(const std::string& symbol, const Found& candidates) {
  NearMatches near;
  near.Add(symbol);
  std::vector<std::string> same;
  std::vector<std::string> similar;
  for (const auto& [candidate, summary] : candidates) {
    if (near.IsNear(candidate)) (near.IsSame(candidate) ? same : similar).push_back(candidate);
  }
  std::vector<std::string>& best = same.empty() ? similar : same;
  best.resize(std::min(best.size(), kMaxSuggestions));
  return std::move(best);
}

absl::StatusOr<TopologyRef> FreshTopology(const Backend& backend) {
  if (absl::Status health = backend.cluster.health(); !health.ok()) return health;
  absl::StatusOr<TopologyRef> topology = backend.cluster.FreshTopology(MonotonicNs());
  return topology.ok() ? topology : absl::UnavailableError(topology.status().message());
}

}  // namespace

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
  Found found;
  if (absl::Status status = FindInLanes(backend, partitions, request, found); !status.ok()) {
    return status;
  }
  std::erase_if(found, [&](const auto& one) { return !principal.AllowsSymbol(one.first); });
  internal::v1::FindSymbolsResponse response;
  AppendInfos(found, *response.mutable_symbols());
  return response;
}

absl::StatusOr<v1::ListTopicsResponse> ListTopics(const Backend& backend,
                                                  const Principal& principal) {
  const absl::StatusOr<TopologyRef> topology = FreshTopology(backend);
  if (!topology.ok()) return topology.status();
  v1::ListTopicsResponse response;
  for (const auto& [name, served] : (*topology)->topics) {
    if (!principal.AllowsTopic(name)) continue;
    v1::TopicInfo& info = *response.add_topics();
    info.set_name(name);
    info.set_kind(static_cast<v1::Kind>(served.topic->kind()));
    info.set_partitions(static_cast<int32_t>(served.partitions.size()));
  }
  return response;
}

absl::StatusOr<v1::ListSymbolsResponse> ListSymbols(const Backend& backend,
                                                    const Principal& principal,
                                                    const v1::ListSymbolsRequest& request) {
  if (request.page_size() < 0) return absl::InvalidArgumentError("page_size is negative");
  const std::string& token = request.page_token();
  if (!token.empty() && !token.starts_with(kPageTokenVersion)) {
    return absl::InvalidArgumentError("page_token is not a next_page_token that a gateway gave");
  }
  const absl::StatusOr<TopologyRef> fresh = FreshTopology(backend);
  if (!fresh.ok()) return fresh.status();
  const TopologyRef& topology = *fresh;
  dispatch::Partitions partitions = topology->AllPartitions();
  std::erase_if(partitions,
                [&](const auto* one) { return !principal.AllowsTopic(one->topic->name()); });
  if (!request.topic().empty()) {
    const absl::StatusOr<std::string> name = ResolveTopic(request.topic(), *topology, principal);
    if (!name.ok()) return name.status();
    partitions = topology->Find(*name)->partitions;
  }
  const int page_size =
      request.page_size() == 0 ? kDefaultPageSize : std::min(request.page_size(), kMaxPageSize);
  FindSymbolsRequest query = Visible(principal, request.prefix());
  if (!token.empty()) query.set_after(token.substr(kPageTokenVersion.size()));
  query.set_limit(page_size + 1);
  absl::StatusOr<Found> found = Find(backend, partitions, query);
  // A topic that has only just been created takes a moment to restore.
  for (int tries = 0; !found.ok() && tries < 10 && backend.options.group.empty(); ++tries) {
    absl::SleepFor(absl::Milliseconds(50));
    found = Find(backend, partitions, query);
  }
  if (!found.ok()) return found.status();

  v1::ListSymbolsResponse response;
  if (std::cmp_greater(found->size(), page_size)) {
    found->erase(std::prev(found->end()));
    response.set_next_page_token(absl::StrCat(kPageTokenVersion, found->rbegin()->first));
  }
  AppendInfos(*found, *response.mutable_symbols());
  return response;
}

absl::StatusOr<std::vector<v1::Notice>> UnknownSymbolNotices(
    const Backend& backend, const Principal& principal, const dispatch::Partitions& partitions,
    const std::vector<std::string>& symbols) {
  std::vector<v1::Notice> notices;
  if (symbols.empty()) return notices;
  FindSymbolsRequest exact;
  exact.mutable_symbols()->Add(symbols.begin(), symbols.end());
  exact.set_limit(static_cast<int32_t>(symbols.size()));
  const absl::StatusOr<Found> known = Find(backend, partitions, exact);
  if (!known.ok()) return known.status();
  std::vector<std::string> unknown = symbols;
  std::erase_if(unknown, [&](const std::string& symbol) { return known->contains(symbol); });
  if (unknown.empty()) return notices;

  FindSymbolsRequest near = Visible(principal, "");
  const size_t suggested = std::min(unknown.size(), kMaxSymbolsWithSuggestions);
  for (size_t i = 0; i < suggested; ++i) near.add_near(unknown[i]);
  near.set_limit(kMaxCandidates);
  const absl::StatusOr<Found> candidates = Find(backend, partitions, near);
  if (!candidates.ok()) return candidates.status();
  for (size_t i = 0; i < unknown.size(); ++i) {
    if (candidates->contains(unknown[i])) continue;  // It has just come.
    notices.push_back(dispatch::UnknownSymbolNotice(
        unknown[i], i < suggested ? Suggest(unknown[i], *candidates) : std::vector<std::string>()));
  }
  return notices;
}

}  // namespace tickgate::gateway
