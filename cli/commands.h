// Each adds its command, defined in the file of that name, to the root.
#pragma once

#include "cli/command.h"

namespace tickgate::cli {

void AddServe(Command& root);
void AddDemo(Command& root);
void AddTail(Command& root);
void AddSnapshot(Command& root);
void AddSymbols(Command& root);
void AddStatus(Command& root);
void AddToken(Command& root);

}  // namespace tickgate::cli
