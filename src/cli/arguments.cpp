// The only file that includes CLI11, which is slow to compile.
#include "cli/arguments.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <utility>

#include "cli/join.h"
#include "onnxverify/onnxverify.h"
#include "spec/exact.h"
#include "spec/source.h"

namespace onnxverify::cli {
namespace {

using Kind = Parameter::Kind;

/// What `text` should have been, or nothing if it suits the parameter.
std::string expectation(const Parameter& parameter, const std::string& text) {
  if (parameter.kind == Kind::Choice) {
    const std::vector<std::string> choices = CLI::detail::split(parameter.value, '|');
    return std::ranges::count(choices, text) > 0 ? ""
                                                 : fmt::format("one of {}", join(choices, ", "));
  }
  if (parameter.kind == Kind::Count) {
    return spec::parse_index(text) ? "" : "a whole number";
  }
  if (parameter.kind == Kind::Positive) {
    const std::optional<spec::Exact> number = spec::Exact::parse(text);
    return number && number->sign() > 0 ? "" : "a number above 0";
  }
  return "";
}

void declare(CLI::App& app, const Parameter& parameter) {
  if (parameter.kind == Kind::Flag) {
    app.add_flag(parameter.name, parameter.help)->disable_flag_override();
    return;
  }
  CLI::Option* option = app.add_option(parameter.name, CLI::callback_t(), parameter.help);
  option->type_name(parameter.value)->required(parameter.required);
  option->multi_option_policy(parameter.kind == Kind::List ? CLI::MultiOptionPolicy::TakeAll
                                                           : CLI::MultiOptionPolicy::TakeLast);
}

std::string describe_commands(std::span<const Command> commands) {
  std::string text = "Other commands, each with its own --help:\n";
  for (const Command& command : commands.subspan(1)) {
    text += fmt::format("  {:<10} {}\n", command.name, command.summary);
  }
  return text + "\nExit status: 0 verified or nothing to prove, 1 violated, 2 error, 3 unknown.";
}

Arguments collect(const CLI::App& app, const Command& command) {
  std::map<std::string, std::vector<std::string>> values;
  for (const Parameter& parameter : command.parameters) {
    for (const std::string& text : app.get_option(parameter.name)->results()) {
      if (const std::string expected = expectation(parameter, text); !expected.empty()) {
        throw Error(
            fmt::format("{}: expected {}, found {}", parameter.name, expected, spec::quote(text)));
      }
      values[parameter.name].push_back(text);
    }
  }
  return Arguments(std::move(values));
}

}  // namespace

std::vector<std::string> Arguments::list(const std::string& name) const {
  return has(name) ? values_.at(name) : std::vector<std::string>();
}

std::string Arguments::text(const std::string& name) const {
  return has(name) ? values_.at(name).back() : "";
}

std::optional<double> Arguments::number(const std::string& name) const {
  const std::optional<spec::Exact> value = spec::Exact::parse(text(name));
  return value ? std::optional(value->enclose().upper) : std::nullopt;
}

std::optional<Arguments> parse_arguments(const Command& command, std::span<const Command> commands,
                                         std::vector<std::string> words) {
  CLI::App app(command.summary, command.name.empty() ? "onnxverify" : "onnxverify " + command.name);
  for (const Parameter& parameter : command.parameters) {
    declare(app, parameter);
  }
  if (command.name.empty()) {
    app.set_version_flag("--version", std::string(version()));
    app.add_flag_callback(
        "--name", [] { throw CLI::CallForVersion("onnxverify", 0); },
        "Print the program's name and exit");
    app.footer([commands] { return describe_commands(commands); });
  }
  try {
    std::ranges::reverse(words);  // CLI11 takes them from the back.
    app.parse(words);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw Error(fmt::format("{} (see `{} --help`)", error.what(), app.get_name()));
  }
  return collect(app, command);
}

}  // namespace onnxverify::cli
