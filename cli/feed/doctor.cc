// tickgate doctor
#include <memory>
#include <string>

#include "cli/feed/commands.h"
#include "cli/feed/doctor/report.h"
#include "cli/terminal.h"
#include "gateway/config/config_file.h"

namespace tickgate::cli {
namespace {

struct Flags {
  doctor::SurveyOptions survey;
  std::string config;
  bool json = false;
};

absl::Status Prepare(Flags& flags) {
  if (flags.survey.sample == 0) return UsageError("--sample must be at least 1");
  if (flags.config.empty()) return absl::OkStatus();
  return gateway::ApplyConfigFile(flags.config, flags.survey.gateway);
}

absl::Status Examine(const Flags& flags) {
  const absl::StatusOr<doctor::Survey> survey = doctor::TakeSurvey(flags.survey);
  if (!survey.ok()) return survey.status();
  const doctor::Diagnosis diagnosis = doctor::Diagnose(*survey);
  Print((flags.json ? doctor::RenderJson : doctor::RenderText)(*survey, diagnosis));
  return diagnosis.findings.empty() ? absl::OkStatus() : absl::UnknownError("");
}

}  // namespace

void AddDoctorCommand(Command& root) {
  auto flags = std::make_shared<Flags>();
  doctor::SurveyOptions& survey = flags->survey;
  Command& command = root.Subcommand("doctor", "Check a live feed against the feed's rules");
  survey.topics.AddFlag(command);
  command.Flag("--group", &survey.group, "Also show this group's members, assignment and lag")
      .Placeholder("NAME");
  command.Flag("--sample", &survey.sample, "Read the last N records of each partition")
      .Placeholder("N");
  command.Flag("--window", &survey.window, "Measure rates for at least this long")
      .Placeholder("TIME");
  command.Flag("--config", &flags->config, "A gateway's YAML file, for its topic settings only")
      .Placeholder("FILE");
  command.Flag("--json", &flags->json, "Print one JSON object");
  AddKafkaFlags(command, &survey.kafka);
  command.Footer("It joins no group and writes nothing. It exits 1 on a finding.");
  command.Check([flags] { return Prepare(*flags); });
  command.Action([flags] { return Examine(*flags); });
}

}  // namespace tickgate::cli
