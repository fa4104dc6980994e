// From observations to broken rules. No I/O.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/feed/doctor/survey.h"

namespace tickgate::cli::doctor {

struct Rule {
  std::string_view name;  // For programs.
  std::string_view title;
  std::string_view remedy;
};

// One topic's, or the cluster's, breach of one rule.
struct Finding {
  const Rule* rule = nullptr;
  std::string topic;  // Empty if it concerns no single topic.
  std::string evidence;
};

struct HotKey {
  std::string key;
  int32_t partition = 0;
  double share = 0;  // Of the topic's records, estimated from the sample.
};

struct Load {
  std::vector<double> shares;    // By partition.
  std::vector<HotKey> hot_keys;  // The hottest few, in order.
  double skew = 0;               // The busiest partition's share over an even one.
  bool uneven = false;           // Worth drawing, though it may be no fault.
};

Load MeasureLoad(const TopicSurvey& topic);

struct Diagnosis {
  std::vector<Finding> findings;   // Those of one rule stand together.
  std::vector<std::string> notes;  // What the rules allow, but is worth knowing.
};

Diagnosis Diagnose(const Survey& survey);

// 0.314 as "31%".
std::string Percent(double share);

}  // namespace tickgate::cli::doctor
