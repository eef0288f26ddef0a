// What a command is. To add one: write `NAME_command.cpp` with a function that returns its Command,
// then declare that function here and list it in commands.cpp.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnxverify/options.h"

namespace onnxverify::cli {

enum class Exit : std::uint8_t {
  Verified = 0,  ///< Or nothing was to be proved.
  Violated = 1,
  Error = 2,
  Unknown = 3,
};

struct Parameter {
  enum class Kind : std::uint8_t {
    Flag,
    Text,
    List,      ///< Text that may be given many times.
    Choice,    ///< One of the words between the bars of `value`.
    Count,     ///< A whole number from 0.
    Positive,  ///< A finite number above 0.
  };

  /// "--option", or "NAME" for a positional one.
  std::string name;
  std::string help;
  Kind kind = Kind::Text;
  /// What help shows behind the name, such as "SECONDS".
  std::string value = {};
  bool required = false;

  static Parameter positional(std::string name, std::string help) {
    return {std::move(name), std::move(help), Kind::Text, "", true};
  }
};

/// What was given, by Parameter::name. Each value has been checked against its kind.
class Arguments {
 public:
  explicit Arguments(std::map<std::string, std::vector<std::string>> values)
      : values_(std::move(values)) {}

  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  [[nodiscard]] std::vector<std::string> list(const std::string& name) const;
  /// Empty if it was not given.
  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] std::optional<double> number(const std::string& name) const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

struct Command {
  /// Empty for the main command.
  std::string name;
  std::string summary;
  std::vector<Parameter> parameters;
  /// May throw: `main` reports the error, as JSON too under --json.
  Exit (*run)(const Arguments& arguments);
};

/// Every command, the main one first.
std::vector<Command> all_commands();

Command main_command();
Command eval_command();
Command inspect_command();
Command batch_command();
Command radius_command();
Command masks_command();
Command budget_command();
Command check_command();
Command export_command();
Command verify_command();
Command supports_command();
Command compete_command();

}  // namespace onnxverify::cli
