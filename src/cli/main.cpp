#include <algorithm>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/report.h"

namespace onnxverify::cli {
namespace {

Exit dispatch(std::vector<std::string> words) {
  const std::vector<Command> commands = all_commands();
  auto command = std::ranges::find(commands, words.empty() ? "" : words.front(), &Command::name);
  if (command == commands.end() || command->name.empty()) {
    command = commands.begin();
  } else {
    words.erase(words.begin());
  }
  const std::optional<Arguments> arguments = parse_arguments(*command, commands, std::move(words));
  return arguments ? command->run(*arguments) : Exit::Verified;
}

Exit run(const std::vector<std::string>& words) {
  try {
    return dispatch(words);
  } catch (const std::exception& error) {
    const std::string reason = describe(error);
    print_error(reason);
    if (std::ranges::count(words, "--json") > 0) {
      std::puts(error_json(reason).dump().c_str());
    }
    return Exit::Error;
  }
}

}  // namespace
}  // namespace onnxverify::cli

int main(int argc, char** argv) {
  return static_cast<int>(onnxverify::cli::run({argv + 1, argv + argc}));
}
