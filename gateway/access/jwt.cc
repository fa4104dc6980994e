#include "gateway/access/jwt.h"

#include <jwt-cpp/jwt.h>

#include <algorithm>
#include <array>
#include <exception>
#include <optional>
#include <stdexcept>

#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace tickgate::gateway {
namespace {

using absl::UnauthenticatedError;
using Json = picojson::value;
using Keys = std::vector<KeySet::Key>;

constexpr size_t kMaxTokenBytes = size_t{16} << 10;
constexpr size_t kMaxKeys = 256;
constexpr int kMaxBrackets = 1'000;
constexpr size_t kLeastModulusBytes = 2048 / 8;
constexpr size_t kMaxQuotedBytes = 200;
// An issuer whose clock is ahead must not have its new tokens refused.
constexpr absl::Duration kClockSkew = absl::Minutes(1);
constexpr auto kAlgorithms = std::to_array<std::string_view>(
    {"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"});

// The parser recurses without a limit of its own, so this bounds the depth.
bool HasTooManyBrackets(std::string_view json) {
  return std::ranges::count_if(json, [](char c) { return c == '[' || c == '{'; }) > kMaxBrackets;
}

// Null unless it is an object.
Json ParseObject(const std::string& text) {
  if (HasTooManyBrackets(text)) return {};
  try {
    Json value;
    return picojson::parse(value, text).empty() && value.is<picojson::object>() ? value : Json();
  } catch (const std::exception&) {  // A number that is too large.
    return {};
  }
}

const Json& Member(const Json& object, const std::string& name) {
  static const Json* const absent = new Json();
  return object.is<picojson::object>() && object.contains(name) ? object.get(name) : *absent;
}

std::string Text(const Json& object, const std::string& name) {
  const Json& value = Member(object, name);
  return value.is<std::string>() ? value.get<std::string>() : "";
}

std::optional<absl::Time> TimeOf(const Json& object, const std::string& name) {
  const Json& value = Member(object, name);
  if (!value.is<double>()) return std::nullopt;
  return absl::UnixEpoch() + absl::Seconds(Json(value).get<double>());
}

std::string Quoted(std::string_view text) { return JsonString(text.substr(0, kMaxQuotedBytes)); }

void Flatten(const std::string& name, const Json& value, Claims& claims) {
  if (value.is<picojson::object>()) {
    for (const auto& [key, member] : value.get<picojson::object>()) {
      Flatten(name.empty() ? key : absl::StrCat(name, ".", key), member, claims);
    }
  } else if (value.is<picojson::array>()) {
    for (const Json& item : value.get<picojson::array>()) Flatten(name, item, claims);
  } else if (name == "scope" || name == "scp") {
    for (std::string_view word : absl::StrSplit(value.to_str(), ' ')) claims.emplace(name, word);
  } else if (!value.is<picojson::null>()) {
    AddClaim(name, value.to_str(), claims);
  }
}

std::string Bytes(const Json& jwk, const std::string& name) {
  std::string bytes;
  return absl::WebSafeBase64Unescape(Text(jwk, name), &bytes) ? bytes : "";
}

// Some issuers drop a coordinate's leading zeros, which the library needs.
std::string EllipticPem(const Json& jwk, size_t coordinate_bytes) {
  const auto padded = [&](const std::string& name) {
    std::string bytes = Bytes(jwk, name);
    if (bytes.size() < coordinate_bytes) bytes.insert(0, coordinate_bytes - bytes.size(), '\0');
    return absl::WebSafeBase64Escape(bytes);
  };
  return jwt::helper::create_public_key_from_ec_components(Text(jwk, "crv"), padded("x"),
                                                           padded("y"));
}

template <typename... Algorithms>
void AddKeys(const Json& jwk, const std::string& pem, Keys& keys) {
  const auto add = [&](const auto& algorithm) {
    const std::string only = Text(jwk, "alg");
    if (!only.empty() && only != algorithm.name()) return;
    keys.push_back({Text(jwk, "kid"), algorithm.name(),
                    [algorithm](const std::string& data, const std::string& signature) {
                      std::error_code error;
                      algorithm.verify(data, signature, error);
                      return !error;
                    }});
  };
  (add(Algorithms(pem)), ...);
}

void AddJwk(const Json& jwk, Keys& keys) try {
  namespace alg = jwt::algorithm;
  const std::string type = Text(jwk, "kty");
  const std::string curve = Text(jwk, "crv");
  if (type == "RSA") {
    if (Bytes(jwk, "n").size() < kLeastModulusBytes || Bytes(jwk, "e").empty()) {
      throw std::invalid_argument("it needs n, of 2048 bits or more, and e");
    }
    AddKeys<alg::rs256, alg::rs384, alg::rs512, alg::ps256, alg::ps384, alg::ps512>(
        jwk, jwt::helper::create_public_key_from_rsa_components(Text(jwk, "n"), Text(jwk, "e")),
        keys);
  } else if (type == "EC") {
    if (curve == "P-256") AddKeys<alg::es256>(jwk, EllipticPem(jwk, 32), keys);
    if (curve == "P-384") AddKeys<alg::es384>(jwk, EllipticPem(jwk, 48), keys);
    if (curve == "P-521") AddKeys<alg::es512>(jwk, EllipticPem(jwk, 66), keys);
  } else if (type == "OKP" && curve == "Ed25519") {
    // Every such key begins alike in PEM, with a whole number of base64 groups (RFC 8410).
    AddKeys<alg::ed25519>(
        jwk,
        absl::StrCat("-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEA",
                     absl::Base64Escape(Bytes(jwk, "x")), "\n-----END PUBLIC KEY-----\n"),
        keys);
  }
} catch (const std::exception& error) {
  LOG(WARNING) << "ignoring the JWT issuer's key " << Quoted(Text(jwk, "kid")) << ": "
               << error.what();
}

struct Parts {
  Json header;
  Json payload;
  std::string signed_text;
  std::string signature;
};

std::optional<Parts> Split(const std::string& token) try {
  const auto decoded = jwt::decode(token, [](const std::string& part) {
    std::string bytes;
    return absl::WebSafeBase64Unescape(part, &bytes) && !HasTooManyBrackets(bytes) ? bytes : "";
  });
  return Parts{Json(decoded.get_header_json()), Json(decoded.get_payload_json()),
               absl::StrCat(decoded.get_header_base64(), ".", decoded.get_payload_base64()),
               decoded.get_signature()};
} catch (const std::exception&) {
  return std::nullopt;
}

absl::Status CheckSignature(const Keys& keys, const Parts& parts) {
  const std::string id = Text(parts.header, "kid");
  const std::string algorithm = Text(parts.header, "alg");
  bool known = false;
  for (const KeySet::Key& key : keys) {
    if (!id.empty() && key.id != id) continue;
    known = true;
    if (key.algorithm == algorithm && key.has_signed(parts.signed_text, parts.signature)) {
      return absl::OkStatus();
    }
  }
  return known ? absl::DataLossError("the JWT's signature is not the issuer's")
               : absl::NotFoundError("the JWT names a key that the issuer does not have");
}

}  // namespace

void AddClaim(std::string_view name, std::string_view value, Claims& claims) {
  for (const std::string_view truth : {"true", "false"}) {
    if (absl::EqualsIgnoreCase(value, truth)) value = truth;
  }
  claims.emplace(name, value);
}

bool LooksLikeJwt(std::string_view token) { return std::ranges::count(token, '.') == 2; }

absl::StatusOr<std::string> KeysUrlOf(const std::string& document, const std::string& issuer) {
  const Json root = ParseObject(document);
  if (Text(root, "jwks_uri").empty()) {
    return absl::InvalidArgumentError("it is not an OpenID discovery document with a jwks_uri");
  }
  if (Text(root, "issuer") != issuer) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it names the issuer ", Quoted(Text(root, "issuer")), ", which --jwt-issuer must equal"));
  }
  return Text(root, "jwks_uri");
}

absl::StatusOr<KeySet> KeySet::Parse(const std::string& jwks) {
  const Json root = ParseObject(jwks);
  const Json member = Member(root, "keys");
  if (!member.is<picojson::array>()) {
    return absl::InvalidArgumentError(
        R"(expected a JSON Web Key Set: valid JSON of the form {"keys": [...]})");
  }
  const auto& list = member.get<picojson::array>();
  if (list.size() > kMaxKeys) {
    return absl::InvalidArgumentError(absl::StrCat("it has more than ", kMaxKeys, " keys"));
  }
  KeySet set;
  for (const Json& jwk : list) {
    const std::string use = Text(jwk, "use");
    if (use.empty() || use == "sig") AddJwk(jwk, set.keys_);
  }
  return set;
}

absl::StatusOr<Jwt> KeySet::Verify(const std::string& token, const std::string& issuer,
                                   const std::string& audience, absl::Time now) const {
  if (token.size() > kMaxTokenBytes) {
    return UnauthenticatedError(absl::StrCat("the JWT is longer than ", kMaxTokenBytes, " bytes"));
  }
  const std::optional<Parts> parts = Split(token);
  if (!parts) return UnauthenticatedError("the token is not a well-formed JWT");
  if (std::ranges::count(kAlgorithms, Text(parts->header, "alg")) == 0) {
    return UnauthenticatedError("the JWT must be signed with RSA, ECDSA or Ed25519");
  }
  if (parts->header.contains("crit")) {
    return UnauthenticatedError("the JWT has critical extensions, and none is supported");
  }
  // Before the signature, so that another issuer's token is no reason to fetch keys.
  if (Text(parts->payload, "iss") != issuer) {
    return UnauthenticatedError(absl::StrCat("the JWT's issuer is not ", Quoted(issuer), " but ",
                                             Quoted(Text(parts->payload, "iss"))));
  }
  if (absl::Status status = CheckSignature(keys_, *parts); !status.ok()) return status;

  const Json subject = Member(parts->payload, "sub");
  Jwt jwt{.subject = subject.is<double>() ? subject.to_str() : Text(parts->payload, "sub")};
  Flatten("", parts->payload, jwt.claims);
  if (!jwt.claims.contains({"aud", audience})) {
    return UnauthenticatedError(absl::StrCat(
        "the JWT's audience is not ", Quoted(audience), " but ",
        Printable(Member(parts->payload, "aud").serialize().substr(0, kMaxQuotedBytes))));
  }
  const std::optional<absl::Time> expires = TimeOf(parts->payload, "exp");
  if (!expires) return UnauthenticatedError("the JWT has no expiry (exp), and it needs one");
  if (TimeOf(parts->payload, "nbf").value_or(now) > now + kClockSkew) {
    return UnauthenticatedError("the JWT is not valid yet; check the clocks");
  }
  jwt.expires = *expires;
  return jwt;
}

}  // namespace tickgate::gateway
