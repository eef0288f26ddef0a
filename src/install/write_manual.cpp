// Prints the man page or the Bash completion from the table of commands, so that neither can fall
// behind it. Usage: write_manual man|bash
#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/console.h"
#include "onnxverify/onnxverify.h"

namespace onnxverify::cli {
namespace {

using Kind = Parameter::Kind;

bool is_option(const Parameter& parameter) {
  return parameter.name.starts_with("--");
}

std::string replaced(std::string_view text, char old, std::string_view with) {
  std::string result;
  for (const char& each : text) {
    result += each == old ? with : std::string_view(&each, 1);
  }
  return result;
}

/// One line that roff prints as it is.
std::string roff(std::string_view text) {
  return "\\&" + replaced(replaced(replaced(text, '\\', "\\e"), '-', "\\-"), '\n', " ");
}

std::string spelling(const Parameter& parameter) {
  return parameter.value.empty() ? parameter.name : parameter.name + " " + parameter.value;
}

std::string synopsis(const Command& command) {
  std::string text = command.name.empty() ? "onnxverify" : "onnxverify " + command.name;
  for (const Parameter& parameter : command.parameters) {
    if (parameter.required) {
      text += fmt::format(" {}", spelling(parameter));
    } else if (!is_option(parameter)) {
      text += fmt::format(" [{}]", parameter.name);
    }
  }
  return roff(text + " [OPTIONS]");
}

std::string man_page(const std::vector<Command>& commands) {
  std::string text = fmt::format(
      ".TH ONNXVERIFY 1 \"\" \"onnxverify {}\"\n"
      ".SH NAME\nonnxverify \\- prove properties of ONNX models\n.SH SYNOPSIS\n.nf\n",
      version());
  for (const Command& command : commands) {
    text += synopsis(command) + "\n";
  }
  text += ".fi\n.SH COMMANDS\n";
  for (const Command& command : commands) {
    text += fmt::format(".SS {}\n{}\n", synopsis(command), roff(command.summary));
    for (const Parameter& parameter : command.parameters) {
      text += fmt::format(".TP\n.B {}\n{}\n", roff(spelling(parameter)), roff(parameter.help));
    }
  }
  return text + R"(.SH EXIT STATUS
0 verified or nothing to prove, 1 violated, 2 error, 3 unknown or out of time.
.SH EXAMPLE
A region file with a reading, its noise, and what must hold:
.PP
.EX
center 0.5 0.8
radius 0.1
prove y[0] <= 2.3
.EE
.SH SEE ALSO
The manual and the example models, in share/doc/onnxverify under the installation's prefix.
)";
}

/// The command's arm of a `case`. It sets `options`, and `choices` behind an option that has some.
std::string completion_arm(const Command& command) {
  std::string options = command.name.empty() ? "--help --version" : "--help";
  std::string choices;
  for (const Parameter& parameter : command.parameters) {
    if (is_option(parameter)) {
      options += " " + parameter.name;
    }
    if (parameter.kind == Kind::Choice) {
      choices += fmt::format("      [[ $previous == {} ]] && choices='{}'\n", parameter.name,
                             replaced(parameter.value, '|', " "));
    }
  }
  return fmt::format("    {})\n      options='{}'\n{}      ;;\n",
                     command.name.empty() ? "*" : command.name, options, choices);
}

std::string bash_completion(const std::vector<Command>& commands) {
  std::string names;
  std::string arms;
  for (const Command& command : std::span(commands).subspan(1)) {
    names += command.name + " ";
    arms += completion_arm(command);
  }
  return fmt::format(R"sh(# Bash completion for onnxverify.
_onnxverify() {{
  local current=$2 previous=$3 options choices=
  COMPREPLY=()
  case ${{COMP_WORDS[1]}} in
{}{}  esac
  if [[ -n $choices ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
  elif [[ $current == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$options" -- "$current")
  elif ((COMP_CWORD == 1)); then
    mapfile -t COMPREPLY < <(compgen -W '{}' -f -- "$current")
  fi
}}
complete -o default -o filenames -F _onnxverify onnxverify
)sh",
                     arms, completion_arm(commands.front()), names);
}

}  // namespace
}  // namespace onnxverify::cli

int main(int argc, char** argv) {
  using namespace onnxverify::cli;
  const std::string_view kind = argc == 2 ? argv[1] : "";
  if (kind != "man" && kind != "bash") {
    print_error("usage: write_manual man|bash");
    return 2;
  }
  print(kind == "man" ? man_page(all_commands()) : bash_completion(all_commands()));
}
