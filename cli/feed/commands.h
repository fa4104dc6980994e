// The commands that talk to Kafka rather than to a gateway.
#pragma once

#include "cli/command.h"

namespace tickgate::cli {

void AddTopicsCommand(CLI::App& root);
void AddPublishCommand(CLI::App& root);
void AddSimulateCommand(CLI::App& root);
void AddDoctorCommand(CLI::App& root);

inline void AddFeedCommands(CLI::App& root) {
  AddTopicsCommand(root);
  AddPublishCommand(root);
  AddSimulateCommand(root);
  AddDoctorCommand(root);
}

}  // namespace tickgate::cli
