#include "gateway/access/authenticator.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/mutex.h"
#include "base/text.h"
#include "gateway/access/issuer.h"
#include "gateway/access/tokens_file.h"

namespace tickgate::gateway {
namespace {

using Found = absl::StatusOr<std::shared_ptr<const Principal>>;

constexpr size_t kMaxQuotedBytes = 500;

// With no tokens file: anyone, or anyone with a verified certificate, has everything. But under
// access control only an entry in the file gives the right to publish.
class OpenAuthenticator : public Authenticator {
 public:
  explicit OpenAuthenticator(bool needs_certificate) : needs_certificate_(needs_certificate) {}

  Found Authenticate(const Credentials& credentials) const override {
    if (needs_certificate_ && credentials.certificate_name.empty()) {
      return absl::UnauthenticatedError(
          "this gateway needs a client certificate that has a name; connect with one");
    }
    Principal principal{.name = credentials.certificate_name};
    if (!needs_certificate_) principal.publish_topics = {"*"};
    return std::make_shared<const Principal>(std::move(principal));
  }

  bool Reload() override { return false; }

 private:
  const bool needs_certificate_;
};

class FileAuthenticator : public Authenticator {
 public:
  // `issuer` may be null.
  FileAuthenticator(std::string path, std::unique_ptr<Issuer> issuer)
      : path_(std::move(path)), issuer_(std::move(issuer)) {}

  Found Authenticate(const Credentials& credentials) const override {
    Found found = Recognise(credentials);
    if (!found.ok()) return found;
    const absl::Status valid = (*found)->CheckExpiry(absl::Now());
    return valid.ok() ? found : Naming(**found, valid);
  }

  bool Reload() override {
    const bool keys_changed = issuer_ != nullptr && issuer_->TakeChange();
    const MutexLock lock(reload_mutex_);
    absl::StatusOr<std::string> text = ReadTextFile(path_);
    if (text == last_read_) return keys_changed;
    const absl::Status status = Load(std::move(text));
    if (status.ok()) {
      LOG(INFO) << "reloaded " << path_;
    } else {
      LOG(ERROR) << status.message() << "; the tokens read before stay in force";
    }
    return status.ok() || keys_changed;
  }

  int64_t key_failures() const override { return issuer_ != nullptr ? issuer_->failures() : 0; }

  absl::Status LoadFirst() {
    const MutexLock lock(reload_mutex_);
    return Load(ReadTextFile(path_));
  }

 private:
  using Index = std::map<std::string, std::shared_ptr<const Principal>>;

  // A token, where one is shown, decides. Tokens are looked up by their hash, so the time that the
  // look-up takes says nothing of a real one.
  Found Recognise(const Credentials& credentials) const {
    constexpr std::string_view kScheme = "Bearer ";
    const std::string_view header = credentials.authorization;
    if (!header.empty()) {
      if (!absl::StartsWithIgnoreCase(header, kScheme)) {
        return absl::UnauthenticatedError("send the token as \"authorization: Bearer TOKEN\"");
      }
      const std::string token(absl::StripAsciiWhitespace(header.substr(kScheme.size())));
      const std::string hash = HashToken(token);
      MutexLock lock(index_mutex_);
      if (auto principal = Find(by_hash_, hash)) return principal;
      lock.Unlock();
      if (LooksLikeJwt(token)) return RecogniseJwt(token, !credentials.admitted);
      return absl::UnauthenticatedError(
          "the token is not known, or was revoked; ask the gateway's operator for one");
    }
    if (credentials.certificate_name.empty()) {
      return absl::UnauthenticatedError(
          "this gateway needs a token; send it as \"authorization: Bearer TOKEN\"");
    }
    const MutexLock lock(index_mutex_);
    if (auto principal = Find(by_certificate_, credentials.certificate_name)) return principal;
    return absl::UnauthenticatedError(
        absl::StrCat("the certificate \"", credentials.certificate_name,
                     "\" has no entitlements; send a token, or ask the operator to add it"));
  }

  Found RecogniseJwt(const std::string& token, bool may_ask) const {
    if (issuer_ == nullptr) {
      return absl::UnauthenticatedError(
          "the token is not known; it looks like a JWT, and the gateway has no --jwt-issuer");
    }
    const absl::StatusOr<Jwt> jwt = issuer_->Verify(token, may_ask);
    if (!jwt.ok()) return jwt.status();
    const MutexLock lock(index_mutex_);
    const absl::Time now = absl::Now();
    for (const Grant& grant : by_claims_) {
      if (grant.principal.expires <= now || !std::ranges::includes(jwt->claims, grant.claims))
        continue;
      auto principal = std::make_shared<Principal>(grant.principal);
      principal->subject = jwt->subject;
      principal->expires = std::min(principal->expires, jwt->expires);
      return principal;
    }
    std::set<std::string> names;
    for (const auto& [name, value] : jwt->claims) names.insert(name);
    return Naming({.subject = jwt->subject},
                  absl::PermissionDeniedError(
                      absl::StrCat("the JWT is valid, but no entitlements go with its claims (",
                                   Printable(absl::StrJoin(names, ", ").substr(0, kMaxQuotedBytes)),
                                   "); ask the gateway's operator")));
  }

  absl::Status Load(absl::StatusOr<std::string> text) ABSL_EXCLUSIVE_LOCKS_REQUIRED(reload_mutex_) {
    last_read_ = std::move(text);
    if (!last_read_.ok()) return last_read_.status();
    absl::StatusOr<std::vector<Grant>> grants = ParseGrants(*last_read_, path_);
    if (!grants.ok()) return grants.status();
    Index by_hash;
    Index by_certificate;
    std::vector<Grant> by_claims;
    for (Grant& grant : *grants) {
      if (!grant.claims.empty()) {
        by_claims.push_back(std::move(grant));
        continue;
      }
      (grant.sha256.empty() ? by_certificate[grant.certificate] : by_hash[grant.sha256]) =
          std::make_shared<const Principal>(std::move(grant.principal));
    }
    const MutexLock lock(index_mutex_);
    by_hash_.swap(by_hash);
    by_certificate_.swap(by_certificate);
    by_claims_.swap(by_claims);
    return absl::OkStatus();
  }

  static std::shared_ptr<const Principal> Find(const Index& index, const std::string& key) {
    const auto found = index.find(key);
    return found == index.end() ? nullptr : found->second;
  }

  const std::string path_;
  const std::unique_ptr<Issuer> issuer_;
  Mutex reload_mutex_;
  absl::StatusOr<std::string> last_read_ ABSL_GUARDED_BY(reload_mutex_);
  mutable Mutex index_mutex_;
  Index by_hash_ ABSL_GUARDED_BY(index_mutex_);
  Index by_certificate_ ABSL_GUARDED_BY(index_mutex_);
  std::vector<Grant> by_claims_ ABSL_GUARDED_BY(index_mutex_);  // In the file's order.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Authenticator>> Authenticator::Create(const AccessOptions& options) {
  if (options.tokens.empty()) {
    return std::make_unique<OpenAuthenticator>(!options.tls_client_ca.empty());
  }
  auto issuer = options.jwt_issuer.empty() ? std::unique_ptr<Issuer>() : Issuer::Create(options);
  if (!issuer.ok()) return issuer.status();
  auto authenticator = std::make_unique<FileAuthenticator>(options.tokens, *std::move(issuer));
  if (absl::Status status = authenticator->LoadFirst(); !status.ok()) return status;
  return authenticator;
}

}  // namespace tickgate::gateway
