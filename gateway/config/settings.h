// The one table of settings, from which come flags, variables, YAML keys and their documentation.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "gateway/config/options.h"

namespace tickgate::gateway {

struct Setting {
  std::string name;         // "max-rows" is --max-rows, TICKGATE_MAX_ROWS and the key max_rows.
  std::string placeholder;  // Empty for a switch.
  std::string help;
  std::string section;
  bool list = false;  // Its value is items with commas between them.
  std::function<absl::Status(std::string_view, Options&)> parse;
  std::function<std::string(Options)> format;
};

const std::vector<Setting>& Settings();

// A Markdown table of all settings.
std::string SettingsTable();

// Fails on settings that are each valid but contradict one another.
absl::Status CheckConsistency(const Options& options);

}  // namespace tickgate::gateway
