#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "gateway/access/tokens_file.h"

namespace tickgate::cli {
namespace {

struct Flags {
  std::string path;
  bool revoke = false;
  std::vector<std::string> topics;
  std::vector<std::string> prefixes;
  gateway::Grant grant;
};

absl::Status Revoke(const Flags& flags) {
  const std::string& name = flags.grant.principal.name;
  absl::Status status = gateway::RemoveGrant(flags.path, name);
  if (status.ok()) Note(absl::StrCat("Removed \"", name, "\" from ", flags.path, "."));
  return status;
}

absl::Status Issue(const Flags& flags) {
  gateway::Grant grant = flags.grant;
  gateway::Principal& principal = grant.principal;
  if (!flags.topics.empty()) principal.topics.clear();
  for (const std::string& list : flags.topics) {
    std::ranges::move(SplitList(list), std::back_inserter(principal.topics));
  }
  if (principal.topics.empty()) return UsageError("--topics is empty");
  if (!principal.symbols.empty() || !flags.prefixes.empty()) {
    principal.symbol_prefixes = flags.prefixes;
  }
  if (std::ranges::find(flags.prefixes, "") != flags.prefixes.end()) {
    return UsageError("--prefix is empty; leave it out to allow every symbol");
  }

  absl::StatusOr<std::string> token = std::string();
  if (grant.certificate.empty() && grant.claims.empty()) {
    token = gateway::NewToken();
    if (!token.ok()) return token.status();
    grant.sha256 = gateway::HashToken(*token);
  }
  if (const absl::Status status = gateway::AddGrant(flags.path, grant); !status.ok()) {
    return absl::IsInvalidArgument(status) ? UsageError(status.message()) : status;
  }
  if (!token->empty() && !Print(*token + "\n")) {
    gateway::RemoveGrant(flags.path, principal.name).IgnoreError();
    return absl::DataLossError("cannot print the token, so it was not kept");
  }
  Note(absl::StrCat("Added \"", principal.name, "\" to ", flags.path, ".",
                    token->empty() ? "" : " The token is shown only this once."));
  return absl::OkStatus();
}

}  // namespace

void AddToken(CLI::App& root) {
  auto flags = std::make_shared<Flags>();
  gateway::Principal& principal = flags->grant.principal;
  CLI::App& token = *root.add_subcommand("token", "Make or revoke a token");
  AddFlag(token, "--tokens", "FILE", &flags->path, "The tokens file, made if absent")->required();
  // No variables: TICKGATE_TOPICS is the gateway's, and nothing should be granted by accident.
  const auto flag = [&token](const char* name, const char* placeholder, auto target,
                             const char* help) {
    return AddFlag(token, name, placeholder, target, help)->envname("");
  };
  flag("--name", "NAME", &principal.name, "Whose it is; shown to operators")->required();
  flag("--certificate", "NAME", &flags->grant.certificate,
       "Make no token, and entitle the client certificate of this name");
  const auto claim = [&claims = flags->grant.claims](std::string_view pair) {
    const size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      return absl::InvalidArgumentError("expected NAME=VALUE, as in groups=research");
    }
    gateway::AddClaim(pair.substr(0, equals), pair.substr(equals + 1), claims);
    return absl::OkStatus();
  };
  flag("--claim", "NAME=VALUE", claim,
       "Make no token, and entitle the JWTs that have this claim; may be repeated");
  const auto expires = [&principal](std::string_view text) {
    absl::Duration life;
    if (Parse(text, life).ok()) {
      principal.expires = absl::FromUnixSeconds(absl::ToUnixSeconds(absl::Now() + life));
    } else if (!gateway::ParseExpiry(text, principal.expires).ok()) {
      return absl::InvalidArgumentError("expected 30d, 2027-01-31 or 2027-01-31T17:00:00Z");
    }
    return principal.expires > absl::Now() ? absl::OkStatus()
                                           : absl::InvalidArgumentError("is in the past");
  };
  flag("--expires", "TIME", expires,
       "When it stops working: a time in UTC, or a duration from now");
  flag("--revoke", "", &flags->revoke, "Remove the entry of that name, which ends its streams");
  const std::string section = "Entitlements";
  flag("--topics", "PATTERN,...", &flags->topics, "Only these topics")->group(section);
  const auto symbols = [&principal](std::string_view list) {
    std::ranges::move(SplitList(list), std::back_inserter(principal.symbols));
    return principal.symbols.empty() ? absl::InvalidArgumentError("is empty") : absl::OkStatus();
  };
  flag("--symbols", "SYMBOL,...", symbols, "Only these symbols, and those of --prefix")
      ->group(section);
  flag("--symbol", "SYMBOL", &principal.symbols, "One more symbol, which may hold a comma")
      ->group(section);
  flag("--prefix", "TEXT", &flags->prefixes, "Symbols that start so; may be repeated")
      ->group(section);
  const auto publish_topics = [&principal](std::string_view list) {
    std::ranges::move(SplitList(list), std::back_inserter(principal.publish_topics));
    return principal.publish_topics.empty() ? absl::InvalidArgumentError("is empty")
                                            : absl::OkStatus();
  };
  flag("--publish-topics", "PATTERN,...", publish_topics, "May publish its symbols to these topics")
      ->group(section);
  flag("--max-streams", "N", &principal.max_streams, "Streams at once on each gateway")
      ->group(section);
  flag("--operator", "", &principal.is_operator, "Sees other clients in the status")
      ->group(section);
  flag("--member", "", &principal.is_member, "Is a gateway, and may relay")->group(section);
  token.footer(
      "Example:\n"
      "  tickgate token --tokens tokens.yaml --name desk --topics 'equity.*' --symbols AAPL,MSFT");
  SetAction(token, [flags] { return flags->revoke ? Revoke(*flags) : Issue(*flags); });
}

}  // namespace tickgate::cli
