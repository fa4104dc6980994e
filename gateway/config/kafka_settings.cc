#include "gateway/config/kafka_settings.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/values.h"

namespace tickgate::gateway {
namespace {

absl::Status SetPair(std::string_view pair, kafka::ClientConfig& config) {
  const size_t equals = pair.find('=');
  if (equals == std::string_view::npos) return absl::InvalidArgumentError("expected name=value");
  return SetKafkaSetting(absl::StripAsciiWhitespace(pair.substr(0, equals)),
                         absl::StripLeadingAsciiWhitespace(pair.substr(equals + 1)), config);
}

absl::Status AddFile(const std::string& path, kafka::ClientConfig& config) {
  const absl::StatusOr<std::string> text = ReadTextFile(path);
  if (!text.ok()) return text.status();
  int number = 0;
  for (std::string_view line : absl::StrSplit(*text, '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.starts_with('#')) continue;
    if (const absl::Status status = SetPair(line, config); !status.ok()) {
      return At(absl::StrCat(path, ":", number), status);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SetKafkaSetting(std::string_view name, std::string_view value,
                             kafka::ClientConfig& config) {
  // With a mistyped separator the "name" holds a secret, so such a name is not quoted.
  if (name.empty() || !std::ranges::all_of(name, [](char letter) {
        return absl::ascii_isalnum(letter) || letter == '.' || letter == '_' || letter == '-';
      })) {
    return absl::InvalidArgumentError("expected the name of a librdkafka setting, then its value");
  }
  std::string text(value);
  // librdkafka has names of its own that end so, all in one family. A token's file is read again.
  const bool names_a_path =
      name.starts_with("sasl.oauthbearer.assertion.") || name == "sasl.oauthbearer.token.file";
  if (!names_a_path && absl::ConsumeSuffix(&name, ".file")) {
    absl::StatusOr<std::string> secret = ReadSecretFile(text);
    if (!secret.ok()) return secret.status();
    text = *std::move(secret);
  }
  std::erase_if(config.settings, [&](const auto& setting) { return setting.first == name; });
  config.settings.emplace_back(name, std::move(text));
  return absl::OkStatus();
}

absl::Status AddKafkaSettings(const KafkaSources& sources, const Environment& environment,
                              kafka::ClientConfig& config) {
  if (!sources.file.empty()) {
    if (absl::Status status = AddFile(sources.file, config); !status.ok()) return status;
  }
  for (const auto& [variable, value] : environment) {
    std::string_view suffix = variable;
    if (!absl::ConsumePrefix(&suffix, kKafkaVariablePrefix) || suffix == "CONFIG") continue;
    const std::string name =
        absl::AsciiStrToLower(absl::StrReplaceAll(suffix, {{"__", "_"}, {"_", "."}}));
    if (const absl::Status status = SetKafkaSetting(name, value, config); !status.ok()) {
      return At(variable, status);
    }
  }
  for (const std::string& flag : sources.flags) {
    if (const absl::Status status = SetPair(flag, config); !status.ok()) return At("-X", status);
  }
  return kafka::Validate(config);
}

kafka::ClientConfig ForReplays(kafka::ClientConfig config) {
  for (auto& [name, value] : config.settings) {
    if (name == "client.id") value += "-replay";
  }
  return config;
}

}  // namespace tickgate::gateway
