#include "gateway/planning/unknown_names.h"

#include <algorithm>
#include <set>
#include <utility>

#include "dispatch/shapes/field.h"
#include "dispatch/streams/notices.h"
#include "dispatch/topics/near_matches.h"
#include "gateway/planning/symbol_search.h"

namespace tickgate::gateway {
namespace {

using dispatch::Partitions;
using internal::v1::FindSymbolsRequest;

constexpr size_t kMaxSuggestions = 3;
constexpr int kMaxCandidates = 5'000;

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
                const std::vector<std::string>& unknown, const FoundSymbols& remarks,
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
      const auto remarked = remarks.find(unknown[i]);
      notices.push_back(dispatch::UnknownSymbolNotice(
          unknown[i], i < suggested ? Suggest(unknown[i], *candidates) : std::vector<std::string>(),
          remarked != remarks.end() ? remarked->second.remark : ""));
    }
    then(std::move(notices));
  };
  FindSymbols(inquiry.backend, partitions, query, On(inquiry.tasks, answer));
}

void FindUnknownSymbols(Inquiry inquiry, const Partitions& partitions,
                        const std::vector<std::string>& symbols,
                        Inquiry::Then<std::vector<v1::Notice>> then) {
  if (symbols.empty()) return then(std::vector<v1::Notice>());
  FindSymbolsRequest exact;
  exact.mutable_symbols()->Add(symbols.begin(), symbols.end());
  exact.set_limit(static_cast<int32_t>(symbols.size()));
  exact.set_explain(true);
  const auto answer = [=, &symbols](absl::StatusOr<FoundSymbols> known) {
    if (!known.ok()) return then(known.status());
    std::vector<std::string> unknown = symbols;
    std::erase_if(unknown, [&](const std::string& symbol) {
      const auto found = known->find(symbol);
      return found != known->end() && found->second.rows > 0;
    });
    if (unknown.empty()) return then(std::vector<v1::Notice>());
    std::erase_if(*known, [](const auto& one) { return one.second.rows > 0; });
    SuggestFor(inquiry, partitions, unknown, *known, then);
  };
  FindSymbols(inquiry.backend, partitions, exact, On(inquiry.tasks, answer));
}

// Or else those that begin with it, as bid_px does with bid.
std::vector<std::string> SuggestFields(const std::string& field, const FoundSymbols& known) {
  std::vector<std::string> near = Suggest(field, known);
  if (!near.empty()) return near;
  for (auto at = known.lower_bound(field);
       at != known.end() && at->first.starts_with(field) && near.size() < kMaxSuggestions; ++at) {
    near.push_back(at->first);
  }
  return near;
}

void FindUnknownFields(Inquiry inquiry, const Partitions& partitions,
                       std::vector<std::string> fields,
                       const Inquiry::Then<std::vector<v1::Notice>>& then) {
  if (fields.empty()) return then(std::vector<v1::Notice>());
  std::set<market::Kind> kinds;
  for (const dispatch::Partition* partition : partitions) kinds.insert(partition->topic->kind());
  FoundSymbols typed;
  for (const market::Kind kind : kinds) {
    for (const std::string& name : dispatch::TypedNames(kind)) typed[name];
  }
  std::erase_if(fields, [&](const std::string& field) { return typed.contains(field); });
  if (fields.empty()) return then(std::vector<v1::Notice>());

  FindSymbolsRequest query;
  query.set_member_names(true);
  query.set_limit(dispatch::MemberNames::kMaxNames);
  const bool sees_all = std::ranges::count(inquiry.principal.symbol_prefixes, "") > 0;
  const auto answer = [=](absl::StatusOr<FoundSymbols> known) {
    if (!known.ok()) return then(known.status());
    std::vector<v1::Notice> notices;
    // With so many, there are others too.
    if (known->size() == dispatch::MemberNames::kMaxNames) return then(std::move(notices));
    known->insert(typed.begin(), typed.end());
    // Members' names may come from symbols that the principal is not allowed.
    const FoundSymbols& visible = sees_all ? *known : typed;
    for (const std::string& field : fields) {
      if (known->contains(field)) continue;
      const bool suggests = notices.size() < kMaxSymbolsWithSuggestions;
      notices.push_back(dispatch::UnknownFieldNotice(
          field, suggests ? SuggestFields(field, visible) : std::vector<std::string>()));
    }
    then(std::move(notices));
  };
  FindSymbols(inquiry.backend, partitions, query, On(inquiry.tasks, answer));
}

using Notices = absl::StatusOr<std::vector<v1::Notice>>;

void FindBadlyTimedTopics(Inquiry inquiry, const Partitions& partitions,
                          const Inquiry::Then<std::vector<v1::Notice>>& then) {
  if (partitions.empty()) return then(std::vector<v1::Notice>());
  FindSymbolsRequest query;
  query.set_badly_timed_topics(true);
  query.set_limit(kMaxSymbolsWithSuggestions);
  const auto answer = [then](absl::StatusOr<FoundSymbols> topics) {
    if (!topics.ok()) return then(topics.status());
    std::vector<v1::Notice> notices;
    for (const auto& [topic, found] : *topics)
      notices.push_back(dispatch::BadKafkaTimeNotice(topic));
    then(std::move(notices));
  };
  FindSymbols(inquiry.backend, partitions, query, On(inquiry.tasks, answer));
}

Notices Join(Notices first, const Notices& second) {
  if (first.ok()) first->insert(first->end(), second->begin(), second->end());
  return first;
}

}  // namespace

void FindUnknownNames(Inquiry inquiry, const Partitions& partitions,
                      const std::vector<std::string>& symbols, std::vector<std::string> fields,
                      bool goes_by_time, Inquiry::Then<std::vector<v1::Notice>> then) {
  const auto of_symbols = [=, &symbols](const Notices& others) {
    if (!others.ok()) return then(others);
    FindUnknownSymbols(inquiry, partitions, symbols,
                       [=](Notices own) { then(Join(std::move(own), others)); });
  };
  FindUnknownFields(inquiry, partitions, std::move(fields), [=](const Notices& first) {
    if (!first.ok() || !goes_by_time) return of_symbols(first);
    FindBadlyTimedTopics(inquiry, partitions,
                         [=](Notices own) { of_symbols(Join(std::move(own), first)); });
  });
}

}  // namespace tickgate::gateway
