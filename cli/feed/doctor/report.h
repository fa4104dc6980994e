#pragma once

#include <string>

#include "cli/feed/doctor/diagnosis.h"
#include "cli/feed/doctor/survey.h"

namespace tickgate::cli::doctor {

// For people: each broken rule once, with its first few topics and its remedy.
std::string RenderText(const Survey& survey, const Diagnosis& diagnosis);
// One JSON object on one line, with nothing left out.
std::string RenderJson(const Survey& survey, const Diagnosis& diagnosis);

}  // namespace tickgate::cli::doctor
