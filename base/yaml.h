// Reads YAML strictly, with errors that give the file and the line. No error here quotes a value.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tickgate {

// A value in a document. Numbers and booleans stay text, so the symbols NO and 0700 stay
// themselves.
struct YamlNode {
  enum class Type : uint8_t { kNull, kText, kList, kMap };

  // Each fails if the value is of another type. An absent value is an empty list or map.
  absl::StatusOr<std::string> Text() const;
  absl::Status ExpectList() const;
  absl::Status ExpectMap() const;
  // A list of texts, or one text. Fails if the value is absent.
  absl::StatusOr<std::vector<std::string>> Texts() const;

  // "FILE:LINE: KEY: MESSAGE".
  absl::Status Error(std::string_view message) const;
  // Likewise, unless `status` is OK.
  absl::Status Locate(const absl::Status& status) const;
  absl::Status UnknownKey(const std::vector<std::string>& known) const;

  Type type = Type::kNull;
  std::string key;  // In its parent, if that is a map.
  std::string text;
  std::vector<YamlNode> children;
  std::string path;
  int line = 0;  // From 1.
};

// Fails on bad syntax, a key given twice, or more than one document.
absl::StatusOr<YamlNode> ParseYaml(const std::string& text, const std::string& path);

}  // namespace tickgate
