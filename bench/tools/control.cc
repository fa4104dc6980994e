#include "bench/tools/control.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace tickgate::bench {
namespace {

// Unbuffered, so that CommandWaiting sees all that has not been run.
std::optional<std::string> ReadLine() {
  std::string line;
  for (char next = 0; read(STDIN_FILENO, &next, 1) == 1; line.push_back(next)) {
    if (next == '\n') return line;
  }
  return std::nullopt;
}

void Print(const Answer& answer) {
  const auto member = [](std::string* out, const Answer::value_type& entry) {
    absl::StrAppend(out, "\"", entry.first, "\":", entry.second);
  };
  std::cout << '{' << absl::StrJoin(answer, ",", member) << "}\n" << std::flush;
}

}  // namespace

void Die(std::string_view message) {
  std::cerr << message << '\n';
  std::_Exit(1);
}

int64_t NowNs() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

int64_t ToInt(std::string_view text) {
  int64_t value = 0;
  if (!absl::SimpleAtoi(text, &value)) Die(absl::StrCat("not an integer: ", text));
  return value;
}

Arguments::Arguments(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const std::pair<std::string, std::string> entry =
        absl::StrSplit(argv[i], absl::MaxSplits('=', 1));
    values_.insert(entry);
  }
}

const std::string& Arguments::Text(const std::string& name) const {
  if (!Has(name)) Die(absl::StrCat("missing argument ", name, "=..."));
  return values_.at(name);
}

int64_t Arguments::Int(const std::string& name, int64_t otherwise) const {
  return Has(name) ? ToInt(Text(name)) : otherwise;
}

void Serve(std::initializer_list<Command> commands) {
  Print({});
  while (const std::optional<std::string> line = ReadLine()) {
    const std::vector<std::string> words = absl::StrSplit(*line, ' ');
    const auto* command = std::ranges::find(commands, words.front(), &Command::name);
    if (command == commands.end() || command->operands != words.size() - 1) {
      Die(absl::StrCat("bad command: ", *line));
    }
    Print(command->run({words.begin() + 1, words.end()}));
  }
  std::_Exit(0);  // Receiving threads are still running, and hold nothing worth saving.
}

bool CommandWaiting() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, 0) > 0;
}

}  // namespace tickgate::bench
