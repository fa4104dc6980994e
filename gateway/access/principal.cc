#include "gateway/access/principal.h"

#include <algorithm>
#include <set>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "kafka/group_member.h"

namespace tickgate::gateway {
namespace {

constexpr std::string_view kNameKey = "tickgate/principal";
constexpr std::string_view kSubjectKey = "tickgate/subject";

template <typename Prefixes>
bool StartsWithAny(std::string_view text, const Prefixes& prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](const std::string& prefix) { return text.starts_with(prefix); });
}

template <typename Repeated, typename Predicate>
void KeepIf(Repeated& items, Predicate keep) {
  items.erase(std::remove_if(items.begin(), items.end(), std::not_fn(keep)), items.end());
}

absl::Status Denied(const Principal& principal, std::string_view what) {
  return absl::PermissionDeniedError(absl::StrCat("\"", principal.name, "\" is not entitled to ",
                                                  what, "; ask the gateway's operator for it"));
}

void RedactStream(const Principal& principal, v1::StreamStatus& stream) {
  KeepIf(*stream.mutable_topics(),
         [&](const std::string& topic) { return principal.AllowsTopic(topic); });
  KeepIf(*stream.mutable_symbols(),
         [&](const std::string& symbol) { return principal.AllowsSymbol(symbol); });
}

}  // namespace

bool Principal::AllowsTopic(std::string_view topic) const {
  return std::ranges::any_of(
      topics, [&](const std::string& pattern) { return kafka::MatchesPattern(pattern, topic); });
}

bool Principal::AllowsSymbol(std::string_view symbol) const {
  return StartsWithAny(symbol, symbol_prefixes) ||
         std::ranges::find(symbols, symbol) != symbols.end();
}

absl::Status Principal::CheckExpiry(absl::Time now) const {
  if (now < expires) return absl::OkStatus();
  return absl::UnauthenticatedError(absl::StrCat(
      "the token expired at ", absl::FormatTime("%FT%TZ", expires, absl::UTCTimeZone()),
      "; get a new one, and resume from the cursor"));
}

absl::Status Naming(const Principal& principal, absl::Status refusal) {
  refusal.SetPayload(kNameKey, absl::Cord(principal.name));
  refusal.SetPayload(kSubjectKey, absl::Cord(principal.subject));
  return refusal;
}

Principal NamedIn(const absl::Status& refusal) {
  return {.name = std::string(refusal.GetPayload(kNameKey).value_or(absl::Cord())),
          .subject = std::string(refusal.GetPayload(kSubjectKey).value_or(absl::Cord()))};
}

absl::Status NarrowSymbols(const Principal& principal, v1::SubscribeRequest& request) {
  if (StartsWithAny("", principal.symbol_prefixes)) return absl::OkStatus();
  std::set<std::string, std::less<>> asked(request.symbol_prefixes().begin(),
                                           request.symbol_prefixes().end());
  if (request.all_symbols()) asked.emplace();
  // A request that selects nothing is invalid rather than denied, which is for the caller to say.
  if (asked.empty() && request.symbols().empty()) return absl::OkStatus();

  // Both lists can be long, so neither is scanned for each item of the other.
  const std::set<std::string_view> allowed(principal.symbols.begin(), principal.symbols.end());
  const auto is_asked = [&](std::string_view text) {
    for (size_t size = 0; size <= text.size(); ++size) {
      if (asked.contains(text.substr(0, size))) return true;
    }
    return false;
  };
  std::set<std::string> symbols;
  for (const std::string& symbol : request.symbols()) {
    if (!allowed.contains(symbol) && !StartsWithAny(symbol, principal.symbol_prefixes)) {
      return Denied(principal, absl::StrCat("the symbol \"", symbol.substr(0, 256), "\""));
    }
    symbols.insert(symbol);
  }
  std::ranges::copy_if(principal.symbols, std::inserter(symbols, symbols.end()), is_asked);
  // Where one prefix starts with another, the longer selects what they have in common.
  std::set<std::string> prefixes;
  std::ranges::copy_if(principal.symbol_prefixes, std::inserter(prefixes, prefixes.end()),
                       is_asked);
  for (const std::string& prefix : asked) {
    if (StartsWithAny(prefix, principal.symbol_prefixes)) prefixes.insert(prefix);
  }
  if (symbols.empty() && prefixes.empty()) return Denied(principal, "any of the selected symbols");

  request.set_all_symbols(false);
  request.mutable_symbols()->Assign(symbols.begin(), symbols.end());
  request.mutable_symbol_prefixes()->Assign(prefixes.begin(), prefixes.end());
  return absl::OkStatus();
}

void Redact(const Principal& principal, v1::GetStatusResponse& status) {
  KeepIf(*status.mutable_topics(),
         [&](const v1::TopicStatus& topic) { return principal.AllowsTopic(topic.name()); });
  for (v1::TopicStatus& topic : *status.mutable_topics()) {
    KeepIf(*topic.mutable_examples(),
           [&](const v1::FaultExample& example) { return principal.AllowsSymbol(example.key()); });
  }
  KeepIf(*status.mutable_problems(),
         [&](const v1::TopicProblem& problem) { return principal.AllowsTopic(problem.topic()); });
  KeepIf(*status.mutable_streams(), [&](const v1::StreamStatus& stream) {
    return principal.is_operator ||
           (!principal.name.empty() && stream.principal() == principal.name &&
            stream.subject() == principal.subject);
  });
  for (v1::StreamStatus& stream : *status.mutable_streams()) RedactStream(principal, stream);

  v1::GroupStatus& group = *status.mutable_group();
  if (!principal.is_operator) group.clear_members();
  for (v1::MemberStatus& member : *group.mutable_members()) {
    KeepIf(*member.mutable_partitions(), [&](std::string_view partition) {
      return principal.AllowsTopic(partition.substr(0, partition.rfind('/')));
    });
  }
  // Free text may name any topic or member.
  const bool every_topic = std::ranges::find(principal.topics, "*") != principal.topics.end();
  if (!principal.is_operator || !every_topic) group.clear_problems();
  if (!principal.is_operator && !status.history().problem().empty()) {
    status.mutable_history()->set_problem("an operator can see why");
  }
  if (!every_topic && !status.not_ready_reason().empty()) {
    status.set_not_ready_reason("an operator can see why");
  }
}

}  // namespace tickgate::gateway
