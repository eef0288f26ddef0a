// budget_survey MODEL REGION: the budget beside the largest error that sampled executions show.
// It exits 1 if an error passes its output's budget.
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "api/problem.h"
#include "onnxverify/budget.h"
#include "proof/witness.h"
#include "soundness/execution.h"
#include "soundness/networks.h"

namespace onnxverify {
namespace {

int survey(const Verifier& verifier) {
  constexpr std::uint32_t kRuns = 48;
  const Budget found = budget(verifier);
  if (!found.reason.empty()) {
    std::puts(fmt::format("no budget: {}", found.reason).c_str());
    return 0;
  }
  const graph::Graph& graph = verifier.problem().graph();
  const proof::InwardBox box(verifier.problem().query(Arithmetic::Native)->cases.front());
  const soundness::Network points(box.lower, box.upper);
  soundness::Random random(0);
  long double largest_output = 0;
  long double seen[2] = {};
  bool is_inside = true;
  for (std::uint32_t run = 0; run < kRuns; ++run) {
    const soundness::Style style = {.adversary = run % 3 == 0, .folds = run % 2 == 0};
    const reference::Tensor input = points.sample(random);
    const reference::Tensor real = reference::run(graph, input);
    const reference::Tensor executed =
        soundness::execute(graph, input, style, random)[graph.output];
    for (std::size_t j = 0; j < real.size(); ++j) {
      const long double error = std::abs(executed[j] - real[j]);
      is_inside = is_inside && error <= found.error[j];
      seen[style.adversary ? 1 : 0] = std::max(seen[style.adversary ? 1 : 0], error);
      largest_output = std::max(largest_output, std::abs(real[j]));
    }
  }
  const double most = std::ranges::max(found.error);
  std::puts(
      fmt::format("budget {:.2e} ({:.3g}% of output {:.3g}), seen {:.1e}, by an adversary {:.1e}{}",
                  most, 100 * most / largest_output, largest_output, seen[0], seen[1],
                  is_inside ? "" : ": OUTSIDE THE BUDGET")
          .c_str());
  return is_inside ? 0 : 1;
}

}  // namespace
}  // namespace onnxverify

int main(int count, char** words) try {
  if (count != 3) {
    throw onnxverify::Error("usage: budget_survey MODEL REGION");
  }
  return onnxverify::survey(
      {onnxverify::Model::from_file(words[1]), onnxverify::Region::from_file(words[2])});
} catch (const onnxverify::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
