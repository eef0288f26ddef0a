#include "cli/standard_answer.h"

#include <fmt/format.h>

#include <iterator>

#include "api/problem.h"
#include "cli/join.h"
#include "cli/report.h"
#include "import/serialize.h"
#include "support/files.h"

namespace onnxverify::cli {
namespace {

/// Calls `visit(variable, is_input)` for each tensor of a 2.0 query, in the order of declaration.
template <class Visit>
void for_each_tensor(const spec::Vnnlib& file, Visit visit) {
  for (const spec::NetworkDeclaration& network : file.networks) {
    for (const auto* variables : {&network.inputs, &network.hidden, &network.outputs}) {
      for (const spec::Variable& variable : *variables) {
        visit(variable, variables == &network.inputs);
      }
    }
  }
}

std::span<const float> values_of(const graph::Port& port, bool is_input,
                                 const Counterexample& found) {
  return std::span(is_input ? found.input : found.output).subspan(port.offset, port.size);
}

/// A `real` tensor holds the float32 numbers that the model was run on.
import::Type onnx_type(const spec::Variable& variable){
    if (variable.port.type == graph::ElementType::Integer){
        return spec::is_keyword(variable.type, "int32") ? import::Type::Int32 : import::Type::Int64;
}  // namespace
return variable.port.type == graph::ElementType::Float ? import::Type::Float : import::Type::Bool;
}  // namespace onnxverify::cli

// Values are printed as doubles, so that a reader who compares them as such gets the very float.

std::string tensor_assignment(const spec::Vnnlib& file, const Counterexample& found) {
  std::string text;
  auto out = std::back_inserter(text);
  for_each_tensor(file, [&](const spec::Variable& variable, bool is_input) {
    const graph::Port& port = variable.port;
    fmt::format_to(out, "{} {} [{}]\n", port.name, variable.type, join(port.shape, ","));
    for (const double value : values_of(port, is_input, found)) {
      if (port.type == graph::ElementType::Float) {
        fmt::format_to(out, "{}\n", value);
      } else {
        fmt::format_to(out, "{:.0f}\n", value);
      }
    }
  });
  return text;
}

std::string scalar_assignment(const Counterexample& found) {
  std::vector<std::string> pairs;
  const auto add = [&](char letter, const std::vector<float>& values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      pairs.push_back(fmt::format("({}_{} {})", letter, i, static_cast<double>(values[i])));
    }
  };
  add('X', found.input);
  add('Y', found.output);
  return fmt::format("({})\n", join(pairs, "\n "));
}

}  // namespace

Outcome decide_query(const Verifier& verifier, const Options& options) {
  const api::Problem& problem = verifier.problem();
  if (problem.vnnlib() == nullptr) {
    problem.source().fail(nullptr,
                          "expected VNN-LIB; a region file goes with `onnxverify MODEL REGION`");
  }
  Options verdict_only = options;
  verdict_only.output_bounds = false;
  if (problem.vnnlib()->query.has_property) {
    return verifier.verify(verdict_only);
  }
  spec::Query query = problem.vnnlib()->query;
  query.has_property = true;
  return problem.solve(query, verdict_only);
}

void prepare_assignment_folder(const std::filesystem::path& folder, const Verifier& verifier) {
  const api::Problem& problem = verifier.problem();
  if (problem.vnnlib() == nullptr || problem.vnnlib()->networks.empty()) {
    problem.source().fail(nullptr, "serialised assignments need the tensors of VNN-LIB 2.0");
  }
  for_each_tensor(*problem.vnnlib(), [&](const spec::Variable& variable, bool /*is_input*/) {
    if (variable.port.name.find('/') != std::string::npos) {
      problem.source().fail(nullptr, spec::quote(variable.port.name) + " cannot name a file");
    }
  });
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw Error(fmt::format("cannot make the folder {}: {}", folder.string(), error.message()));
  }
}

void write_assignment(const std::filesystem::path& folder, const Verifier& verifier,
                      const Counterexample& found) {
  for_each_tensor(*verifier.problem().vnnlib(), [&](const spec::Variable& variable, bool is_input) {
    const graph::Port& port = variable.port;
    write_file(folder / (port.name + ".pb"),
               import::serialize_tensor(port.name, port.shape, onnx_type(variable),
                                        values_of(port, is_input, found)));
  });
}

std::string standard_answer(const Run& run, std::string_view timeout_word) {
  if (run.verifier && run.outcome.counterexample && run.outcome.verdict == Verdict::Violated) {
    const spec::Vnnlib& file = *run.verifier->problem().vnnlib();
    const Counterexample& found = *run.outcome.counterexample;
    return "sat\n" +
           (file.networks.empty() ? scalar_assignment(found) : tensor_assignment(file, found));
  }
  if (run.outcome.verdict == Verdict::Verified) {
    return "unsat\n";
  }
  return fmt::format("{}\n", timed_out(run.outcome) ? timeout_word : "unknown");
}

}  // namespace onnxverify::cli
