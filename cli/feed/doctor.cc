// tickgate doctor
#include <map>
#include <memory>
#include <string>

#include "cli/feed/commands.h"
#include "cli/feed/doctor/report.h"
#include "cli/terminal.h"
#include "gateway/config/config_file.h"
#include "gateway/config/settings.h"

namespace tickgate::cli {
namespace {

struct Flags {
  doctor::SurveyOptions survey;
  std::string config;
  std::map<const gateway::Setting*, std::string> registry;  // They beat the file.
  bool json = false;
};

absl::Status Examine(Flags& flags) {
  if (flags.survey.sample == 0) return UsageError("--sample must be at least 1");
  if (!flags.config.empty()) {
    const absl::Status status = gateway::ApplyConfigFile(flags.config, flags.survey.gateway);
    if (!status.ok()) return UsageError(status.message());
  }
  absl::Status status;
  for (const auto& [setting, text] : flags.registry) {
    if (!text.empty()) status.Update(setting->parse(text, flags.survey.gateway));
  }
  if (!status.ok()) return UsageError(status.message());
  const absl::StatusOr<doctor::Survey> survey = doctor::TakeSurvey(flags.survey);
  if (!survey.ok()) return survey.status();
  const doctor::Diagnosis diagnosis = doctor::Diagnose(*survey);
  Print((flags.json ? doctor::RenderJson : doctor::RenderText)(*survey, diagnosis));
  return diagnosis.findings.empty() ? absl::OkStatus() : absl::UnknownError("");
}

}  // namespace

void AddDoctorCommand(CLI::App& root) {
  auto flags = std::make_shared<Flags>();
  doctor::SurveyOptions& survey = flags->survey;
  CLI::App& command = *root.add_subcommand("doctor", "Check a live feed against the feed's rules");
  survey.topics.AddFlagTo(command);
  AddFlag(command, "--group", "NAME", &survey.group,
          "Also show this group's members, assignment and lag");
  AddFlag(command, "--sample", "N", &survey.sample, "Read the last N records of each partition");
  AddFlag(command, "--window", "TIME", &survey.window, "Measure rates for at least this long");
  AddFlag(command, "--config", "FILE", &flags->config,
          "A gateway's YAML file, for its topic settings, schema registry and time_skew only");
  for (const gateway::Setting& setting : gateway::Settings()) {
    if (!setting.name.starts_with("schema-registry")) continue;
    AddFlag(command, "--" + setting.name, setting.placeholder, &flags->registry[&setting],
            setting.help)
        ->group(setting.section);
  }
  AddFlag(command, "--json", "", &flags->json, "Print one JSON object");
  AddKafkaFlags(command, &survey.kafka);
  command.footer("It joins no group and writes nothing. It exits 1 on a finding.");
  SetAction(command, [flags] { return Examine(*flags); });
}

}  // namespace tickgate::cli
