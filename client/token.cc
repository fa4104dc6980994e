#include "client/token.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/values.h"
#include "client/errors.h"

namespace tickgate::client {
namespace {

// A gateway may refuse a good JWT for 3 s after its issuer has changed keys.
constexpr absl::Duration kGrace = absl::Seconds(4);
constexpr std::string_view kJwtPrefix = "eyJ";
constexpr std::string_view kStaticPrefix = "tg_";
constexpr size_t kShortestToken = 40;
constexpr std::string_view kHidden = "<token>";

// Hides what looks like a token. One may have been given as a path, or be in a function's error.
std::string Redact(std::string_view message) {
  const auto in_token = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  std::string text(message);
  for (const std::string_view prefix : {kJwtPrefix, kStaticPrefix}) {
    for (size_t at = text.find(prefix); at != std::string::npos; at = text.find(prefix, at + 1)) {
      size_t end = at;
      while (end < text.size() && in_token(text[end])) ++end;
      if (end - at >= kShortestToken) text.replace(at, end - at, kHidden);
    }
  }
  return text;
}

// gRPC would put a value that it refuses in its log.
absl::StatusOr<std::string> Checked(std::string token) {
  absl::StripAsciiWhitespace(&token);
  if (std::ranges::all_of(token, absl::ascii_isgraph)) return token;
  return absl::InvalidArgumentError("a token is printable ASCII without spaces");
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  absl::StatusOr<std::string> text = ReadTextFile(path);
  if (!text.ok()) return text;
  absl::StatusOr<std::string> token = Checked(*std::move(text));
  if (!token.ok()) return At(path, token.status());
  if (token->empty()) return absl::InvalidArgumentError(absl::StrCat(path, " is empty"));
  return token;
}

bool IsRegularFile(const std::string& path) {
  struct stat about = {};
  return stat(path.c_str(), &about) == 0 && S_ISREG(about.st_mode);
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

absl::Status ResolveToken(Options& options) {
  const int given = (options.token ? 1 : 0) + (options.token_file.empty() ? 0 : 1) +
                    (options.token_function ? 1 : 0);
  if (given > 1) {
    return absl::InvalidArgumentError("set only one of token, token_file and token_function");
  }
  if (given == 0) {
    options.token_file = Variable("TICKGATE_TOKEN_FILE");
    if (options.token_file.empty()) options.token = Variable("TICKGATE_TOKEN");
  }
  const std::string& path = options.token_file;
  absl::StatusOr<std::string> token =
      path.empty() ? Checked(options.token.value_or("")) : ReadToken(path);
  if (!token.ok()) return absl::InvalidArgumentError(Redact(token.status().message()));
  // A pipe can be read only once, so its token is fixed.
  if (!path.empty() && IsRegularFile(path)) {
    options.token_function = [path] { return ReadToken(path); };
    token->clear();
  }
  options.token = *std::move(token);
  return absl::OkStatus();
}

bool HasToken(const Options& resolved) {
  return resolved.token_function || !resolved.token.value_or("").empty();
}

absl::StatusOr<std::string> TokenSource::Fetch() {
  if (!options_.token_function) return options_.token.value_or("");
  absl::StatusOr<std::string> token = options_.token_function();
  if (token.ok()) token = Checked(*std::move(token));
  if (token.ok() && token->empty()) token = absl::InvalidArgumentError("the function gave none");
  const MutexLock lock(mutex_);
  if (token.ok()) {
    last_ = *token;
    return token;
  }
  std::string cause = Redact(token.status().message());
  if (!last_.empty()) absl::StrReplaceAll({{last_, kHidden}}, &cause);
  return absl::UnauthenticatedError(absl::StrCat("cannot get a token: ", cause));
}

void TokenSource::NoteAccepted() {
  const MutexLock lock(mutex_);
  accepted_ = true;
}

absl::Duration TokenSource::Grace() {
  const MutexLock lock(mutex_);
  // Any other source that has never worked is more likely wrong than late.
  if (!accepted_ && !last_.starts_with(kJwtPrefix)) return absl::ZeroDuration();
  return std::min(kGrace, options_.renew_for);
}

absl::Status Renewal::Await(const Options& options, const absl::Status& refusal,
                            absl::Duration patience) {
  if (!options.token_function) return refusal;
  const absl::Duration waited = backoff_.Failed();
  if (++refusals_ == 1) return absl::OkStatus();
  if (waited >= patience) return refusal;
  return backoff_.Pause(options.stop) ? absl::OkStatus() : StoppedError();
}

}  // namespace tickgate::client
