#include "gateway/planning/discovery.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gateway/planning/subscription.h"
#include "gateway/planning/symbol_search.h"

namespace tickgate::gateway {
namespace {

using dispatch::Partitions;
using internal::v1::FindSymbolsRequest;

constexpr int kDefaultPageSize = 1'000;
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

}  // namespace tickgate::gateway
