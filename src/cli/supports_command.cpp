// onnxverify supports CAPABILITY, as the VNN-LIB 2.0 standard defines it.
#include <fmt/format.h>

#include <algorithm>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/join.h"
#include "import/capacity.h"
#include "import/import.h"
#include "onnxverify/error.h"

namespace onnxverify::cli {
namespace {

struct Capability {
  std::string option;
  std::string help;
  std::vector<std::string> answer;
};

std::vector<Capability> capabilities() {
  return {
      {"--onnx-opset-versions",
       "The lowest and the highest",
       {std::to_string(import::kOldestOpset), std::to_string(import::kNewestOpset)}},
      // Integer and Boolean inputs are taken only when the query fixes them, which is not support.
      {"--onnx-element-types", "Those that the analysis is sound for", {"float32", "real"}},
      {"--onnx-operators", "One a line", import::supported_operators()},
      {"--vnnlib-versions", "The lowest and the highest", {"1.0", "2.0"}},
      {"--hidden-node-theories", "One a line", {"NH", "H"}},
      {"--multiple-input-output-theories", "One a line", {"SIO", "MIO"}},
      {"--multiple-inputs-output-theories", "The standard's other spelling", {"SIO", "MIO"}},
      {"--multiple-network-theories", "One a line", {"SNET", "MENET", "MINET", "MNET"}},
      {"--multiple-node-comparison-theories", "One a line", {"SNC", "MNC"}},
      {"--arithmetic-complexity-theories", "One a line", {"BND", "OUTC", "LIN"}},
      {"--optimised-disjunctive-reasoning", "Whether disjuncts share their work", {"true"}},
      {"--serialise-assignments", "Whether verify takes that option", {"true"}},
  };
}

Exit run_supports(const Arguments& arguments) {
  std::vector<Capability> asked = capabilities();
  std::erase_if(asked, [&](const Capability& each) { return !arguments.has(each.option); });
  if (asked.size() != 1) {
    throw Error("ask for one capability (see `onnxverify supports --help`)");
  }
  print(fmt::format("{}\n", join(asked.front().answer, "\n")));
  return Exit::Verified;
}

}  // namespace

Command supports_command() {
  Command command{
      "supports", "Say which parts of ONNX and VNN-LIB are supported", {}, run_supports};
  for (const Capability& capability : capabilities()) {
    command.parameters.push_back({capability.option, capability.help, Parameter::Kind::Flag});
  }
  return command;
}

}  // namespace onnxverify::cli
