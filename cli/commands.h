// Each adds its command, defined in the file of that name, to the root.
#pragma once

#include "cli/command.h"

namespace tickgate::cli {

void AddServe(CLI::App& root);
void AddDemo(CLI::App& root);
void AddTail(CLI::App& root);
void AddSnapshot(CLI::App& root);
void AddSymbols(CLI::App& root);
void AddStatus(CLI::App& root);
void AddToken(CLI::App& root);

}  // namespace tickgate::cli
