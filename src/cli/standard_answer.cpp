#include "cli/standard_answer.h"

#include <fmt/format.h>

#include <iterator>

#include "api/problem.h"
#include "cli/join.h"
#include "cli/report.h"

namespace onnxverify::cli {
namespace {

// Values are printed as doubles, so that a reader who compares them as such gets the very float.

void append_tensors(std::string& text, const std::vector<spec::Variable>& variables,
                    const std::vector<float>& values) {
  auto out = std::back_inserter(text);
  for (const spec::Variable& variable : variables) {
    const graph::Port& port = variable.port;
    fmt::format_to(out, "{} {} [{}]\n", port.name, variable.type, join(port.shape, ","));
    for (const double value : std::span(values).subspan(port.offset, port.size)) {
      if (port.type == graph::ElementType::Float) {
        fmt::format_to(out, "{}\n", value);
      } else {
        fmt::format_to(out, "{:.0f}\n", value);
      }
    }
  }
}

std::string tensor_assignment(const spec::Vnnlib& file, const Counterexample& found) {
  std::string text;
  for (const spec::NetworkDeclaration& network : file.networks) {
    append_tensors(text, network.inputs, found.input);
    append_tensors(text, network.hidden, found.output);
    append_tensors(text, network.outputs, found.output);
  }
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
