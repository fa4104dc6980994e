// The commands that talk to Kafka rather than to a gateway.
#pragma once

#include "cli/command.h"

namespace tickgate::cli {

void AddTopicsCommand(Command& root);
void AddPublishCommand(Command& root);
void AddSimulateCommand(Command& root);
void AddDoctorCommand(Command& root);

inline void AddFeedCommands(Command& root) {
  AddTopicsCommand(root);
  AddPublishCommand(root);
  AddSimulateCommand(root);
  AddDoctorCommand(root);
}

}  // namespace tickgate::cli
