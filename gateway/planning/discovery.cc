#include "gateway/planning/discovery.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "dispatch/streams/notices.h"
#include "dispatch/topics/near_matches.h"
#include "gateway/planning/subscription.h"
#include "gateway/planning/symbol_search.h"

namespace tickgate::gateway {
namespace {

using dispatch::Partitions;
using internal::v1::FindSymbolsRequest;

constexpr int kDefaultPageSize = 1'000;
constexpr size_t kMaxSuggestions = 3;
constexpr int kMaxCandidates = 5'000;
constexpr std::string_view kPageTokenVersion = "1:";
// A topic that has only just been created takes a moment to restore.
constexpr int64_t kListWithinNs = 500 * kMillisecond;
constexpr int64_t kListRetryNs = 50 * kMillisecond;

void WithFreshTopology(Inquiry inquiry, const Inquiry::Then<TopologyRef>& then) {
  if (absl::Status health = inquiry.backend.cluster.health(); !health.ok()) return then(health);
  inquiry.backend.cluster.AskTopology(
      inquiry.tasks.NowNs(), On(inquiry.tasks, [then](absl::StatusOr<TopologyRef> topology) {
        then(topology.ok() ? topology : absl::UnavailableError(topology.status().message()));
      }));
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

// The query's limit is one more than the page's size.
void ListPage(Inquiry inquiry, const Partitions& partitions, const FindSymbolsRequest& query,
              int64_t deadline_ns, const Inquiry::Then<v1::ListSymbolsResponse>& then) {
  const auto answer = [=](absl::StatusOr<FoundSymbols> found) {
    if (const int64_t now_ns = inquiry.tasks.NowNs(); !found.ok() && now_ns < deadline_ns) {
      return inquiry.tasks.PostAt(now_ns + kListRetryNs,
                                  [=] { ListPage(inquiry, partitions, query, deadline_ns, then); });
    }
    if (!found.ok()) return then(found.status());
    v1::ListSymbolsResponse response;
    if (std::cmp_equal(found->size(), query.limit())) {
      found->erase(std::prev(found->end()));
      response.set_next_page_token(absl::StrCat(kPageTokenVersion, found->rbegin()->first));
    }
    AppendInfos(*found, *response.mutable_symbols());
    then(std::move(response));
  };
  FindSymbols(inquiry.backend, partitions, query, On(inquiry.tasks, answer));
}

// Those that differ only in case and punctuation, or else the other near ones.
std::vector<std::string> Suggest(const std::string& symbol, const FoundSymbols& candidates) {
  const std::vector<std::string> stems = dispatch::Stems(dispatch::FoldWanted(symbol));
  std::vector<std::string> same;
  std::vector<std::string> near;
  for (const auto& [candidate, summary] : candidates) {
    const std::string folded = dispatch::Fold(candidate);
    if (folded == stems[0]) same.push_back(candidate);
    if (near.size() == kMaxSuggestions) continue;
    const std::vector<std::string> own = dispatch::Stems(folded);
    if (std::ranges::find_first_of(own, stems) != own.end()) near.push_back(candidate);
  }
  same.resize(std::min(same.size(), kMaxSuggestions));
  return same.empty() ? near : same;
}

void SuggestFor(Inquiry inquiry, const Partitions& partitions,
                const std::vector<std::string>& unknown,
                const Inquiry::Then<std::vector<v1::Notice>>& then) {
  const size_t suggested = std::min(unknown.size(), kMaxSymbolsWithSuggestions);
  FindSymbolsRequest query = Visible(inquiry.principal, "");
  query.mutable_near()->Add(unknown.begin(), unknown.begin() + static_cast<ptrdiff_t>(suggested));
  query.set_limit(kMaxCandidates);
  const auto answer = [=](absl::StatusOr<FoundSymbols> candidates) {
    if (!candidates.ok()) return then(candidates.status());
    std::vector<v1::Notice> notices;
    for (size_t i = 0; i < unknown.size(); ++i) {
      if (candidates->contains(unknown[i])) continue;  // It has just come.
      notices.push_back(
          dispatch::UnknownSymbolNotice(unknown[i], i < suggested ? Suggest(unknown[i], *candidates)
                                                                  : std::vector<std::string>()));
    }
    then(std::move(notices));
  };
  FindSymbols(inquiry.backend, partitions, query, On(inquiry.tasks, answer));
}

}  // namespace

void ListTopics(Inquiry inquiry, Inquiry::Then<v1::ListTopicsResponse> then) {
  WithFreshTopology(inquiry, [=](absl::StatusOr<TopologyRef> topology) {
    if (!topology.ok()) return then(topology.status());
    v1::ListTopicsResponse response;
    for (const auto& [name, served] : (*topology)->topics) {
      if (!inquiry.principal.AllowsTopic(name)) continue;
      v1::TopicInfo& info = *response.add_topics();
      info.set_name(name);
      info.set_kind(static_cast<v1::Kind>(served.topic->kind()));
      info.set_partitions(static_cast<int32_t>(served.partitions.size()));
    }
    then(std::move(response));
  });
}

void ListSymbols(Inquiry inquiry, const v1::ListSymbolsRequest& request,
                 Inquiry::Then<v1::ListSymbolsResponse> then) {
  if (request.page_size() < 0) return then(absl::InvalidArgumentError("page_size is negative"));
  const std::string& token = request.page_token();
  if (!token.empty() && !token.starts_with(kPageTokenVersion)) {
    return then(
        absl::InvalidArgumentError("page_token is not a next_page_token that a gateway gave"));
  }
  FindSymbolsRequest query = Visible(inquiry.principal, request.prefix());
  if (!token.empty()) query.set_after(token.substr(kPageTokenVersion.size()));
  query.set_limit(1 + (request.page_size() == 0 ? kDefaultPageSize
                                                : std::min(request.page_size(), kMaxPageSize)));
  WithFreshTopology(inquiry, [=, &request](absl::StatusOr<TopologyRef> fresh) {
    if (!fresh.ok()) return then(fresh.status());
    const Topology& topology = **fresh;
    Partitions partitions = topology.AllPartitions();
    std::erase_if(partitions, [&](const dispatch::Partition* one) {
      return !inquiry.principal.AllowsTopic(one->topic->name());
    });
    if (!request.topic().empty()) {
      const auto name = ResolveTopic(request.topic(), topology, inquiry.principal);
      if (!name.ok()) return then(name.status());
      partitions = topology.Find(*name)->partitions;
    }
    ListPage(inquiry, partitions, query, inquiry.tasks.NowNs() + kListWithinNs, then);
  });
}

absl::StatusOr<internal::v1::ReadPastResponse> ReadOwnPast(
    const Backend& backend, const Principal& principal,
    const internal::v1::ReadPastRequest& request) {
  const auto allows_range = [&](const auto& range) {
    return principal.AllowsTopic(range.partition().substr(0, range.partition().rfind('/')));
  };
  if (std::ranges::count(principal.symbol_prefixes, "") == 0 ||
      !std::ranges::all_of(request.ranges(), allows_range)) {
    return absl::PermissionDeniedError("a member must be entitled to every topic and symbol");
  }
  return backend.archive.Answer(*backend.cluster.topology(), request);
}

void FindUnknownSymbols(Inquiry inquiry, const Partitions& partitions,
                        const std::vector<std::string>& symbols,
                        Inquiry::Then<std::vector<v1::Notice>> then) {
  if (symbols.empty()) return then(std::vector<v1::Notice>());
  FindSymbolsRequest exact;
  exact.mutable_symbols()->Add(symbols.begin(), symbols.end());
  exact.set_limit(static_cast<int32_t>(symbols.size()));
  const auto answer = [=, &symbols](absl::StatusOr<FoundSymbols> known) {
    if (!known.ok()) return then(known.status());
    std::vector<std::string> unknown = symbols;
    std::erase_if(unknown, [&](const std::string& symbol) { return known->contains(symbol); });
    if (unknown.empty()) return then(std::vector<v1::Notice>());
    SuggestFor(inquiry, partitions, unknown, then);
  };
  FindSymbols(inquiry.backend, partitions, exact, On(inquiry.tasks, answer));
}

}  // namespace tickgate::gateway
