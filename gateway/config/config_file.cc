#include "gateway/config/config_file.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/values.h"
#include "base/yaml.h"
#include "gateway/config/kafka_settings.h"
#include "gateway/config/settings.h"
#include "gateway/config/topic_patterns.h"
#include "market/writer_schemas.h"

namespace tickgate::gateway {
namespace {

// Keys are documented with underscores, and a flag's dashes are taken too.
std::string KeyFor(std::string_view name) { return absl::StrReplaceAll(name, {{"-", "_"}}); }

absl::Status ApplySetting(const Setting& setting, const YamlNode& node, Options& options) {
  if (setting.list && node.type == YamlNode::Type::kList) {
    const absl::StatusOr<std::vector<std::string>> items = node.Texts();
    if (!items.ok()) return items.status();
    return node.Locate(setting.parse(absl::StrJoin(*items, ","), options));
  }
  const absl::StatusOr<std::string> text = node.Text();
  return text.ok() ? node.Locate(setting.parse(*text, options)) : text.status();
}

absl::Status ApplyKafka(const YamlNode& node, kafka::ClientConfig& config) {
  if (absl::Status status = node.ExpectMap(); !status.ok()) return status;
  for (const YamlNode& child : node.children) {
    const absl::StatusOr<std::string> text = child.Text();
    if (!text.ok()) return text.status();
    kafka::ClientConfig alone{.brokers = config.brokers};
    absl::Status status = SetKafkaSetting(child.key, *text, alone);
    if (status.ok()) status = kafka::Validate(alone);
    if (status.ok())
      status = SetKafkaSetting(alone.settings[0].first, alone.settings[0].second, config);
    if (!status.ok()) return child.Locate(status);
  }
  return absl::OkStatus();
}

absl::Status ApplySpellings(const YamlNode& node, market::TopicSettings& settings) {
  if (absl::Status status = node.ExpectMap(); !status.ok()) return status;
  for (const YamlNode& child : node.children) {
    const absl::StatusOr<std::string> field = child.Text();
    if (!field.ok()) return field.status();
    settings.spellings[child.key] = *field;
    if (absl::Status status = market::Validate(settings); !status.ok()) return child.Locate(status);
  }
  return absl::OkStatus();
}

absl::Status ParseTopicSetting(std::string_view key, const std::string& text,
                               market::TopicSettings& settings) {
  if (key == "look_back") return Parse(text, settings.look_back);
  if (key == "bulk") return Parse(text, settings.bulk);
  if (key == "unwrap") return Parse(text, settings.unwrap);
  if (key == "key_member") return Parse(text, settings.key_member);
  if (key == "time_unit") {
    const auto* found = std::ranges::find(market::kTimeUnitNames, absl::AsciiStrToLower(text));
    settings.time_unit = static_cast<market::TimeUnit>(found - market::kTimeUnitNames.begin() + 1);
    if (found != market::kTimeUnitNames.end()) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(
        "expected one of ", absl::StrJoin(market::kTimeUnitNames, ", "), ", not \"", text, "\""));
  }
  if (key == "price_scale") {
    const absl::Status status = Parse(text, settings.price_scale);
    return status.ok() ? market::Validate(settings) : status;
  }
  if (key == "kind") {
    const absl::StatusOr<market::Kind> kind = market::ParseKind(text);
    if (kind.ok()) settings.kind = *kind;
    return kind.status();
  }
  if (!text.empty() && absl::LoadTimeZone(text, &settings.time_zone.emplace())) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat("this host has no time zone \"", text,
                                                 "\"; expected a name such as America/New_York"));
}

absl::Status ApplyMessage(const YamlNode& file, const YamlNode& message,
                          market::TopicSettings& settings) {
  const absl::StatusOr<std::string> descriptors = ReadBinaryFile(file.text);
  if (!descriptors.ok()) return file.Locate(descriptors.status());
  const auto schema = market::LoadProtobufMessage(*descriptors, message.text);
  if (schema.ok()) settings.message = *schema;
  return file.Locate(schema.status());
}

absl::Status ApplyTopic(const YamlNode& node, Options& options) {
  static const std::vector<std::string> kKeys = {
      "kind",      "spellings",  "time_zone", "price_scale",     "look_back", "bulk",
      "time_unit", "key_member", "unwrap",    "descriptor_file", "message"};
  if (!std::ranges::all_of(node.key, [](char letter) {
        return absl::ascii_isalnum(letter) || letter == '.' || letter == '_' || letter == '-';
      })) {
    return node.Error("expected one topic's full name, not a pattern");
  }
  if (const std::string full = FullTopicPattern(node.key); full != node.key) {
    return node.Error(absl::StrCat("expected the topic's full name, ", full));
  }
  if (absl::Status status = node.ExpectMap(); !status.ok()) return status;
  market::TopicSettings& settings = options.topic_settings[node.key];
  settings = market::DefaultSettings(node.key);
  const YamlNode* spellings = nullptr;  // They depend on the kind, which may come later.
  const YamlNode* descriptors = nullptr;
  const YamlNode* message = nullptr;
  for (const YamlNode& child : node.children) {
    const std::string key = KeyFor(child.key);
    if (std::ranges::find(kKeys, key) == kKeys.end()) return child.UnknownKey(kKeys);
    if (key == "spellings") {
      spellings = &child;
      continue;
    }
    const absl::StatusOr<std::string> text = child.Text();
    if (!text.ok()) return text.status();
    if (key == "descriptor_file" || key == "message") {
      (key == "message" ? message : descriptors) = &child;
    } else if (const absl::Status status = ParseTopicSetting(key, *text, settings); !status.ok()) {
      return child.Locate(status);
    }
  }
  if ((descriptors == nullptr) != (message == nullptr)) {
    return node.Error("descriptor_file and message go together");
  }
  if (message != nullptr) {
    if (absl::Status status = ApplyMessage(*descriptors, *message, settings); !status.ok()) {
      return status;
    }
  }
  if (settings.kind == market::Kind::kOption &&
      std::ranges::find(node.children, "bulk", &YamlNode::key) == node.children.end()) {
    settings.bulk = true;
  }
  return spellings == nullptr ? absl::OkStatus() : ApplySpellings(*spellings, settings);
}

absl::Status ApplyKey(const YamlNode& node, Options& options) {
  const std::string key = KeyFor(node.key);
  if (key == "kafka") return ApplyKafka(node, options.kafka);
  if (key == "topic_settings") {
    absl::Status status = node.ExpectMap();
    for (const YamlNode& topic : node.children) {
      if (status.ok()) status = ApplyTopic(topic, options);
    }
    return status;
  }
  std::vector<std::string> known = {"kafka", "topic_settings"};
  for (const Setting& setting : Settings()) {
    if (known.emplace_back(KeyFor(setting.name)) == key)
      return ApplySetting(setting, node, options);
  }
  return node.UnknownKey(known);
}

}  // namespace

absl::Status ApplyConfigFile(const std::string& path, Options& options) {
  const absl::StatusOr<std::string> text = ReadTextFile(path);
  if (!text.ok()) return text.status();
  const absl::StatusOr<YamlNode> root = ParseYaml(*text, path);
  if (!root.ok()) return root.status();
  if (absl::Status status = root->ExpectMap(); !status.ok()) return status;
  std::set<std::string> keys;
  for (const YamlNode& node : root->children) {
    if (!keys.insert(KeyFor(node.key)).second) return node.Error("given twice");
    if (absl::Status status = ApplyKey(node, options); !status.ok()) return status;
  }
  return absl::OkStatus();
}

}  // namespace tickgate::gateway
