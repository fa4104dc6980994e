// How the runner drives a tool: `name=value` arguments, then a command per line on standard input,
// each answered by a line of JSON. A tool ends when its input does.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tickgate::bench {

// Prints one line and exits with status 1.
[[noreturn]] void Die(std::string_view message);

// The system's clock, which all tools share.
int64_t NowNs();

// Dies unless `text` is an integer.
int64_t ToInt(std::string_view text);

class Arguments {
 public:
  Arguments(int argc, char** argv);

  bool Has(const std::string& name) const { return values_.contains(name); }
  // Dies if it was not given.
  const std::string& Text(const std::string& name) const;
  int64_t Int(const std::string& name, int64_t otherwise) const;

 private:
  std::map<std::string, std::string> values_;
};

using Answer = std::map<std::string, int64_t>;

struct Command {
  std::string_view name;
  size_t operands = 0;
  std::function<Answer(const std::vector<std::string>&)> run;
};

// Answers once to say that the tool is ready, runs commands until the input ends, and exits.
[[noreturn]] void Serve(std::initializer_list<Command> commands);

// Whether another command, or the end of the input, is waiting.
bool CommandWaiting();

}  // namespace tickgate::bench
