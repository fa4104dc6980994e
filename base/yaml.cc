#include "base/yaml.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "yaml-cpp/yaml.h"

namespace tickgate {
namespace {

// Aliases can make a small file describe an endless tree.
constexpr int kMaxDepth = 16;
constexpr int kMaxValues = 1'000'000;

// A mistyped separator, or a token pasted in the wrong place, puts a secret into a key.
std::string Shown(const std::string& key) {
  const size_t end = key.starts_with("tg_") ? 3 : key.find_first_of("=: ");
  return end == std::string::npos ? key : key.substr(0, end) + "...";
}

absl::Status Convert(const YAML::Node& from, int depth, int& values, YamlNode& to) {
  if (depth > kMaxDepth || ++values > kMaxValues) return to.Error("nested too deeply, or too long");
  if (from.IsScalar()) {
    to.type = YamlNode::Type::kText;
    to.text = from.Scalar();
    return absl::OkStatus();
  }
  if (!from.IsMap() && !from.IsSequence()) return absl::OkStatus();
  to.type = from.IsMap() ? YamlNode::Type::kMap : YamlNode::Type::kList;
  std::set<std::string> keys;
  for (const auto& item : from) {
    YamlNode& child = to.children.emplace_back(YamlNode{.path = to.path});
    child.line = (from.IsMap() ? item.first.Mark() : item.Mark()).line + 1;
    if (from.IsMap()) {
      if (!item.first.IsScalar()) return child.Error("expected a name before the colon");
      child.key = item.first.Scalar();
      if (!keys.insert(child.key).second) return child.Error("given twice");
    }
    const YAML::Node& value = from.IsMap() ? item.second : static_cast<const YAML::Node&>(item);
    if (absl::Status status = Convert(value, depth + 1, values, child); !status.ok()) return status;
  }
  return absl::OkStatus();
}

// Text that is pasted from a web page has no-break spaces, which to YAML are letters. They become
// plain ones, unless they lie in quotes or between two words of a value.
std::string WithPlainSpaces(std::string_view text) {
  constexpr std::string_view kNoBreak = "\xC2\xA0";
  constexpr std::string_view kBefore = "\n :-,[{";
  constexpr std::string_view kAfter = "\n :,]}#\xC2";
  std::string plain;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char last = plain.empty() ? '\n' : plain.back();
    const bool follows_a_sign = kBefore.find(last) != std::string_view::npos;
    if (text[at] == '\n' || text[at] == quote) {
      quote = 0;
    } else if (quote == 0 && follows_a_sign && (text[at] == '"' || text[at] == '\'')) {
      quote = text[at];
    } else if (quote == 0 && text.substr(at).starts_with(kNoBreak) &&
               (follows_a_sign || at + 2 == text.size() ||
                kAfter.find(text[at + 2]) != std::string_view::npos)) {
      plain += ' ';
      ++at;
      continue;
    }
    plain += text[at];
  }
  return plain;
}

}  // namespace

absl::StatusOr<std::string> YamlNode::Text() const {
  if (type == Type::kText) return text;
  return Error(type == Type::kNull ? "has no value" : "expected one value");
}

absl::Status YamlNode::ExpectList() const {
  return type == Type::kList || type == Type::kNull ? absl::OkStatus() : Error("expected a list");
}

absl::Status YamlNode::ExpectMap() const {
  return type == Type::kMap || type == Type::kNull ? absl::OkStatus()
                                                   : Error("expected lines of \"name: value\"");
}

absl::StatusOr<std::vector<std::string>> YamlNode::Texts() const {
  if (type == Type::kText) return std::vector{text};
  if (type != Type::kList) return Error("expected a list, such as [a, b]");
  std::vector<std::string> texts;
  for (const YamlNode& child : children) {
    if (child.type != Type::kText) return Error("expected a list of plain or quoted values");
    texts.push_back(child.text);
  }
  return texts;
}

absl::Status YamlNode::Error(std::string_view message) const {
  return absl::InvalidArgumentError(
      absl::StrCat(path, ":", line, ": ", Shown(key), key.empty() ? "" : ": ", message));
}

absl::Status YamlNode::Locate(const absl::Status& status) const {
  return status.ok() ? status : Error(status.message());
}

absl::Status YamlNode::UnknownKey(const std::vector<std::string>& known) const {
  return YamlNode{.path = path, .line = line}.Error(
      absl::StrCat("unknown setting \"", Shown(key), "\"", DidYouMean(key, known)));
}

absl::StatusOr<YamlNode> ParseYaml(const std::string& text, const std::string& path) {
  YamlNode root{.path = path, .line = 1};
  try {
    std::vector<YAML::Node> documents;
    std::ranges::copy_if(YAML::LoadAll(WithPlainSpaces(text)), std::back_inserter(documents),
                         [](const YAML::Node& document) { return !document.IsNull(); });
    if (documents.empty()) return root;
    root.line = documents.back().Mark().line + 1;
    if (documents.size() > 1) return root.Error("a second YAML document; only one is read");
    int values = 0;
    if (absl::Status status = Convert(documents[0], 0, values, root); !status.ok()) return status;
  } catch (const YAML::Exception& error) {
    root.line = error.mark.line + 1;
    // What follows a colon in the library's message is text from the file.
    return root.Error(absl::StrCat("not YAML (", error.msg.substr(0, error.msg.find(':')),
                                   "); indent with spaces, and quote a value that starts with *"));
  }
  return root;
}

}  // namespace tickgate
