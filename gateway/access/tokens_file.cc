#include "gateway/access/tokens_file.h"

#include <fcntl.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <functional>
#include <map>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/text.h"
#include "base/values.h"
#include "base/yaml.h"
#include "gateway/config/topic_patterns.h"

namespace tickgate::gateway {
namespace {

constexpr std::string_view kNewFile =
    "# Who may use the gateway. `tickgate token` adds and revokes entries.\n"
    "version: 1\n"
    "principals:\n";

struct Document {
  std::vector<Grant> grants;
  std::vector<int> lines;  // Where each grant starts, from 1.
};

absl::Status ParseList(const YamlNode& node, std::vector<std::string>& list) {
  absl::StatusOr<std::vector<std::string>> texts = node.Texts();
  if (!texts.ok()) return texts.status();
  // An empty prefix would grant everything, and is more likely an unset shell variable.
  if (std::ranges::find(*texts, "") != texts->end()) return node.Error("has an empty item");
  list = *std::move(texts);
  return absl::OkStatus();
}

absl::Status ParseClaims(const YamlNode& node, Claims& claims) {
  if (absl::Status status = node.ExpectMap(); !status.ok()) return status;
  if (node.children.empty()) return node.Error("is empty; name a claim, as in {groups: research}");
  for (const YamlNode& claim : node.children) {
    std::vector<std::string> values;
    if (absl::Status status = ParseList(claim, values); !status.ok()) return status;
    if (values.empty()) return claim.Error("is empty");
    for (const std::string& value : values) AddClaim(claim.key, value, claims);
  }
  return absl::OkStatus();
}

absl::Status ParseMember(const YamlNode& node, Grant& grant) {
  Principal& principal = grant.principal;
  const auto parse = [&](auto& value) {
    const absl::StatusOr<std::string> text = node.Text();
    return text.ok() ? node.Locate(Parse(*text, value)) : text.status();
  };
  if (node.key == "name") return parse(principal.name);
  if (node.key == "sha256") return parse(grant.sha256);
  if (node.key == "certificate") return parse(grant.certificate);
  if (node.key == "claims") return ParseClaims(node, grant.claims);
  if (node.key == "expires") {
    const absl::StatusOr<std::string> text = node.Text();
    return text.ok() ? node.Locate(ParseExpiry(*text, principal.expires)) : text.status();
  }
  if (node.key == "topics") return ParseList(node, principal.topics);
  if (node.key == "symbols") return ParseList(node, principal.symbols);
  if (node.key == "symbol_prefixes") return ParseList(node, principal.symbol_prefixes);
  if (node.key == "publish_topics") return ParseList(node, principal.publish_topics);
  if (node.key == "max_streams") return parse(principal.max_streams);
  if (node.key == "operator") return parse(principal.is_operator);
  if (node.key == "member") return parse(principal.is_member);
  return node.UnknownKey({"name", "sha256", "certificate", "claims", "expires", "topics", "symbols",
                          "symbol_prefixes", "publish_topics", "max_streams", "operator",
                          "member"});
}

absl::StatusOr<Grant> ParseGrant(const YamlNode& node) {
  if (absl::Status status = node.ExpectMap(); !status.ok()) return status;
  Grant grant;
  Principal& principal = grant.principal;
  const Principal everything;
  if (std::ranges::find(node.children, "symbols", &YamlNode::key) != node.children.end()) {
    principal.symbol_prefixes.clear();
  }
  for (const YamlNode& child : node.children) {
    if (absl::Status status = ParseMember(child, grant); !status.ok()) return status;
  }
  for (std::string& pattern : principal.topics) pattern = FullTopicPattern(pattern);
  for (std::string& pattern : principal.publish_topics) pattern = FullTopicPattern(pattern);
  absl::AsciiStrToLower(&grant.sha256);

  if (principal.name.empty()) return node.Error("the entry has no name");
  const std::array absent = {grant.sha256.empty(), grant.certificate.empty(), grant.claims.empty()};
  if (std::ranges::count(absent, false) != 1) {
    return node.Error("the entry needs either sha256 or certificate or claims, and only one");
  }
  if (!grant.sha256.empty() && (grant.sha256.size() != size_t{2} * SHA256_DIGEST_LENGTH ||
                                !std::ranges::all_of(grant.sha256, absl::ascii_isxdigit))) {
    return node.Error("sha256 must be the token's hash in 64 hexadecimal digits, never the token");
  }
  if (principal.is_member &&
      (principal.topics != everything.topics || principal.expires != everything.expires ||
       principal.symbol_prefixes != everything.symbol_prefixes || principal.max_streams != 0)) {
    return node.Error("a member relays for every client, so it cannot be limited or expire");
  }
  return grant;
}

std::string Quoted(const std::vector<std::string>& items) {
  const auto quote = [](std::string* out, const std::string& item) { *out += JsonString(item); };
  return absl::StrCat("[", absl::StrJoin(items, ", ", quote), "]");
}

std::string Quoted(const Claims& claims) {
  std::map<std::string, std::vector<std::string>> lists;
  for (const auto& [name, value] : claims) lists[name].push_back(value);
  const auto quote = [](std::string* out, const auto& list) {
    absl::StrAppend(out, JsonString(list.first), ": ", Quoted(list.second));
  };
  return absl::StrCat("{", absl::StrJoin(lists, ", ", quote), "}");
}

absl::StatusOr<Document> ParseDocument(const std::string& text, const std::string& path) {
  const absl::StatusOr<YamlNode> root = ParseYaml(text, path);
  if (!root.ok()) return root.status();
  const auto version = std::ranges::find(root->children, "version", &YamlNode::key);
  if (version == root->children.end()) {
    return root->Error("not a tokens file, as it has no version; make one with `tickgate token`");
  }
  if (version->text != "1") return version->Error("this tickgate reads only version 1");

  Document document;
  std::set<std::string> seen;
  for (const YamlNode& section : root->children) {
    if (section.key == "version") continue;
    if (section.key != "principals") return section.UnknownKey({"version", "principals"});
    if (absl::Status status = section.ExpectList(); !status.ok()) return status;
    for (const YamlNode& node : section.children) {
      absl::StatusOr<Grant> grant = ParseGrant(node);
      if (!grant.ok()) return grant.status();
      if (!seen.insert("name " + grant->principal.name).second ||
          !seen.insert(absl::StrCat("proof ", grant->sha256, " ", grant->certificate, " ",
                                    Quoted(grant->claims)))
               .second) {
        return node.Error(
            "another entry has the same name, token or certificate, or the same claims");
      }
      document.grants.push_back(*std::move(grant));
      document.lines.push_back(node.line);
    }
  }
  return document;
}

// `indent` comes before the dash of the entry.
std::string FormatGrant(const Grant& grant, std::string_view indent) {
  const Principal& principal = grant.principal;
  const Principal everything;
  std::string text = absl::StrCat(indent, "- name: ", JsonString(principal.name), "\n");
  const auto add = [&](std::string_view key, std::string_view value) {
    absl::StrAppend(&text, indent, "  ", key, ": ", value, "\n");
  };
  if (!grant.sha256.empty()) add("sha256", JsonString(grant.sha256));
  if (!grant.certificate.empty()) add("certificate", JsonString(grant.certificate));
  if (!grant.claims.empty()) add("claims", Quoted(grant.claims));
  if (principal.expires != everything.expires) {
    add("expires",
        absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", principal.expires, absl::UTCTimeZone()));
  }
  if (principal.topics != everything.topics) add("topics", Quoted(principal.topics));
  if (principal.symbol_prefixes != everything.symbol_prefixes) {
    add("symbols", Quoted(principal.symbols));
    if (!principal.symbol_prefixes.empty())
      add("symbol_prefixes", Quoted(principal.symbol_prefixes));
  }
  if (!principal.publish_topics.empty()) add("publish_topics", Quoted(principal.publish_topics));
  if (principal.max_streams != 0) add("max_streams", absl::StrCat(principal.max_streams));
  if (principal.is_operator) add("operator", "true");
  if (principal.is_member) add("member", "true");
  return text;
}

// Keeps the file's mode and owner, so that a gateway that could read it still can.
absl::Status Replace(const std::string& path, std::string_view text) {
  std::string temporary = path + ".XXXXXX";
  const int file = mkostemp(temporary.data(), O_CLOEXEC);
  if (file < 0) return absl::ErrnoToStatus(errno, absl::StrCat("cannot write beside ", path));
  struct stat old = {};
  const bool done = (stat(path.c_str(), &old) != 0 || (fchown(file, old.st_uid, old.st_gid) == 0 &&
                                                       fchmod(file, old.st_mode & 0777) == 0)) &&
                    write(file, text.data(), text.size()) == std::ssize(text) && fsync(file) == 0 &&
                    rename(temporary.c_str(), path.c_str()) == 0;
  const int error = errno == 0 ? ENOSPC : errno;  // A short write sets none.
  close(file);
  if (done) return absl::OkStatus();
  unlink(temporary.c_str());
  return absl::ErrnoToStatus(error, absl::StrCat("cannot write ", path));
}

// `change` edits the lines, and the grants to what those lines should then say.
absl::Status Edit(const std::string& path,
                  const std::function<absl::Status(std::vector<std::string>&, Document&)>& change) {
  std::error_code error;
  const std::filesystem::path target =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  const int folder = open(target.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", path));
  const absl::Cleanup unlock = [folder] { close(folder); };
  flock(folder, LOCK_EX);

  absl::StatusOr<std::string> text = ReadTextFile(path);
  if (text.ok() ? absl::StripAsciiWhitespace(*text).empty() : absl::IsNotFound(text.status())) {
    text = std::string(kNewFile);
  }
  if (!text.ok()) return text.status();
  absl::StatusOr<Document> document = ParseDocument(*text, path);
  if (!document.ok()) return document.status();
  if (!text->ends_with('\n')) *text += '\n';
  std::vector<std::string> lines = absl::StrSplit(*text, '\n');
  if (absl::Status status = change(lines, *document); !status.ok()) return status;

  const std::string edited = absl::StrJoin(lines, "\n");
  const absl::StatusOr<std::vector<Grant>> written = ParseGrants(edited, path);
  if (!written.ok() || *written != document->grants) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot edit ", path, " as it is laid out; end it with `principals:` and a \"- \" list"));
  }
  return Replace(target, edited);
}

}  // namespace

absl::StatusOr<std::string> NewToken() {
  std::array<unsigned char, 32> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) {
    return absl::InternalError("the system has no source of random numbers");
  }
  return "tg_" + absl::WebSafeBase64Escape(std::string(bytes.begin(), bytes.end()));
}

std::string HashToken(std::string_view token) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return absl::BytesToHexString(std::string(digest.begin(), digest.end()));
}

absl::Status ParseExpiry(std::string_view text, absl::Time& time) {
  for (const char* day : {"%E4Y-%m-%d%ET", "%E4Y-%m-%d "}) {
    for (const char* hour : {"%H:%M:%E*S %Ez", "%H:%M %Ez", "%H:%M:%E*S", "%H:%M", ""}) {
      if (absl::ParseTime(absl::StrCat(day, hour), text, &time, nullptr)) return absl::OkStatus();
    }
  }
  return absl::InvalidArgumentError("expected a time such as 2027-01-31 or 2027-01-31T17:00:00Z");
}

absl::StatusOr<std::vector<Grant>> ParseGrants(const std::string& text, const std::string& path) {
  absl::StatusOr<Document> document = ParseDocument(text, path);
  if (!document.ok()) return document.status();
  return std::move(document->grants);
}

absl::Status AddGrant(const std::string& path, const Grant& grant) {
  const absl::StatusOr<std::vector<Grant>> alone =
      ParseGrants(absl::StrCat(kNewFile, FormatGrant(grant, "")), "");
  if (!alone.ok()) {
    const std::string_view located = alone.status().message();
    return absl::InvalidArgumentError(located.substr(located.find(' ') + 1));
  }
  return Edit(path, [&](std::vector<std::string>& lines, Document& document) {
    for (const Grant& other : document.grants) {
      if (!grant.claims.empty() && other.claims == grant.claims) {
        return absl::AlreadyExistsError(
            absl::StrCat("\"", other.principal.name, "\" in ", path,
                         " has the same claims, and a JWT gets only one entry; edit that one"));
      }
      if (other.principal.name == grant.principal.name ||
          (!grant.certificate.empty() && other.certificate == grant.certificate)) {
        return absl::AlreadyExistsError(absl::StrCat(path, " already has \"", other.principal.name,
                                                     "\"; choose another or --revoke it"));
      }
    }
    std::string indent = "  ";
    if (!document.lines.empty()) {
      const std::string& first = lines[document.lines[0] - 1];
      indent = first.substr(0, first.find_first_not_of(' '));
    }
    lines.back() = FormatGrant(grant, indent);
    document.grants.push_back(alone->front());
    return absl::OkStatus();
  });
}

absl::Status RemoveGrant(const std::string& path, std::string_view name) {
  return Edit(path, [&](std::vector<std::string>& lines, Document& document) {
    const auto found = std::ranges::find_if(
        document.grants, [&](const Grant& grant) { return grant.principal.name == name; });
    if (found == document.grants.end()) {
      return absl::NotFoundError(absl::StrCat(path, " has no entry named \"", name, "\""));
    }
    const size_t index = found - document.grants.begin();
    const auto first = lines.begin() + document.lines[index] - 1;
    auto end = index + 1 < document.lines.size() ? lines.begin() + document.lines[index + 1] - 1
                                                 : lines.end();
    // Comments and blank lines before the next entry are that entry's.
    for (; end > first + 1; --end) {
      const std::string_view line = absl::StripAsciiWhitespace(end[-1]);
      if (!line.empty() && !line.starts_with('#')) break;
    }
    lines.erase(first, end);
    document.grants.erase(found);
    return absl::OkStatus();
  });
}

}  // namespace tickgate::gateway
