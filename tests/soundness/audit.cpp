// The oracle is long double, whose roundings are 2^11 times finer than those of the finest bounds.
#include "soundness/audit.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "core/activation_oracle.h"
#include "core/refine.h"
#include "plan/planner.h"
#include "plan/workspace.h"
#include "simd/simd_kernels.h"
#include "soundness/execution.h"

namespace onnxverify::soundness {
namespace {

using core::Layer;
using reference::Tensor;
using Real = long double;

static_assert(std::numeric_limits<Real>::digits >= 64, "the oracle must be finer than double");

constexpr std::uint32_t kMaxLanes = 112;

/// What every node was in one run.
struct Run {
  std::string kind;
  std::vector<Tensor> nodes;
  /// Whether each node was computed from the values of those before it.
  bool stepwise = true;
};

std::vector<Run> draw_runs(const Network& network, Random& random, std::uint32_t executions) {
  std::vector<Run> runs;
  for (std::uint32_t i = 0; i < executions; ++i) {
    const Tensor input = network.sample(random);
    const Style style = {.adversary = i % 3 != 0, .folds = i % 2 != 0};
    if (i % 3 == 0) {
      runs.push_back({"real", reference::run_nodes(network.graph, input)});
    }
    runs.push_back({fmt::format("{}{}", style.folds ? "folded " : "",
                                style.adversary ? "adversary" : "float32"),
                    execute(network.graph, input, style, random), !style.folds});
  }
  return runs;
}

Run evaluated(const plan::CompiledPlan& compiled, const Network& network, const Setup& setup,
              Random& random) {
  const core::Plan plan = compiled.view();
  const plan::OwnedForward<float> workspace(plan, *kernel_tables<float>()[setup.kernels],
                                            setup.semantics);
  std::ranges::copy(network.sample(random), workspace.bounds(plan.layer(0)).lower);
  Run run = {"evaluator", std::vector<Tensor>(network.graph.nodes.size())};
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    core::evaluate_layer(workspace, index);
    const float* values = workspace.bounds(plan.layer(index)).lower;
    run.nodes[compiled.node(index)].assign(values, values + plan.layer(index).size);
  }
  return run;
}

template <class T>
class Auditor {
 public:
  Auditor(const Network& network, const Setup& setup, const std::vector<Run>& runs, Random& random)
      : compiled_(network.graph, setup.layout),
        plan_(compiled_.view()),
        forward_(plan_, *kernel_tables<T>()[setup.kernels], setup.semantics),
        pass_(forward_, kMaxLanes),
        evaluated_(evaluated(compiled_, network, setup, random)),
        output_row_(network.row),
        random_(random) {
    for (const Run& run : runs) {
      if (setup.semantics == core::Semantics::Float32 || run.kind == "real") {
        runs_.push_back(&run);
      }
    }
    if (setup.semantics == core::Semantics::Float32) {
      runs_.push_back(&evaluated_);
    }
    forward_.keep_relaxations(setup.relaxes);
    for (std::uint32_t i = 0; i < network.lower.size(); ++i) {
      forward_.bounds(plan_.layer(0)).set(i, {widen(network.lower[i]), widen(network.upper[i])});
    }
  }

  void run(Coverage& coverage) {
    for (std::uint32_t index = 0; index < plan_.layer_count(); ++index) {
      if (forward_.step(index) != core::Fault::None) {
        return;
      }
      ++coverage[static_cast<std::size_t>(plan_.layer(index).primitive)];
      check_bounds(index, "interval");
      if (!forward_.relaxes()) {
        continue;
      }
      check_rows(index);
      if (plan_.layer(index).has(Layer::kRefined) || index == plan_.output_index()) {
        refine(index);
        check_bounds(index, "CROWN bound");
      }
    }
  }

 private:
  using Row = std::vector<core::RowTerm<T>>;

  /// By way of long double, which flush-to-zero leaves alone.
  static T widen(float x) {
    const volatile Real exact = x;
    return static_cast<T>(exact);
  }

  [[nodiscard]] const Tensor& values(const Run& run, std::uint32_t index) const {
    return run.nodes[compiled_.node(index)];
  }

  void check_bounds(std::uint32_t index, const char* what) const {
    const core::BoundArrays<T> bounds = forward_.bounds(plan_.layer(index));
    for (const Run* run : runs_) {
      for (std::uint32_t j = 0; j < plan_.layer(index).size; ++j) {
        const Real value = values(*run, index)[j];
        if (!(bounds.lower[j] <= value && value <= bounds.upper[j])) {
          throw std::runtime_error(fmt::format(
              "node {}[{}]: the {} value {:.20g} is outside its {} [{:.17g}, {:.17g}]",
              compiled_.node(index), j, run->kind, value, what, bounds.lower[j], bounds.upper[j]));
        }
      }
    }
  }

  void refine(std::uint32_t index) {
    std::vector<core::End> ends;
    for (std::uint32_t j = 0; j < plan_.layer(index).size; ++j) {
      ends.push_back({j, 0});
      ends.push_back({j, 1});
    }
    const std::size_t tile = random_.from(1, kMaxLanes);
    for (std::size_t first = 0; first < ends.size(); first += tile) {
      core::refine(pass_, index, &ends[first],
                   static_cast<std::uint32_t>(std::min(tile, ends.size() - first)));
    }
  }

  /// On one neuron or on many, which may repeat, and sometimes on an input too.
  Row draw_row(std::uint32_t index) {
    const std::uint32_t size = plan_.layer(index).size;
    const double scale = random_.one_in(8) ? random_.power(-124, 120) : 1;
    const bool signs = random_.one_in(2);
    const double sign = random_.sign();
    Row row(random_.pick({1U, 2U, size}));
    for (core::RowTerm<T>& term : row) {
      term.layer = random_.one_in(16) ? 0 : index;
      term.neuron = random_.below(plan_.layer(term.layer).size);
      const double size_of_term = random_.one_in(4) ? 1 : scale * random_.between(0.5, 1);
      term.coefficient = static_cast<T>((signs ? random_.sign() : sign) * size_of_term);
      term.uncertainty = random_.one_in(32) ? core::abs(term.coefficient) / 1024 : 0;
    }
    return row;
  }

  /// The least that the row is in a run, and the total magnitude of its terms.
  [[nodiscard]] std::pair<Real, Real> row_value(const Row& row, const Run& run,
                                                bool careful = false) const {
    Real sum = 0;
    Real lost = 0;
    Real mass = 0;
    for (const core::RowTerm<T>& term : row) {
      const Real value = values(run, term.layer)[term.neuron];
      const Real part = term.coefficient * value;
      lost -= term.uncertainty * std::abs(value);
      // Terms may cancel, so what each product and each addition loses is kept.
      lost += careful ? std::fma(Real{term.coefficient}, value, -part) : 0;
      lost +=
          std::abs(sum) > std::abs(part) ? sum - (sum + part) + part : part - (sum + part) + sum;
      sum += part;
      mass += std::abs(part);
    }
    return {sum + lost, mass};
  }

  /// The same for what a lane still holds on the layers below `next`.
  [[nodiscard]] std::pair<Real, Real> held_value(const Row& row, std::uint32_t lane,
                                                 std::uint32_t next, const Run& run) const {
    Row held;
    std::ranges::copy_if(row, std::back_inserter(held),
                         [next](const auto& term) { return term.layer < next; });
    for (std::uint32_t index = 0; index < next; ++index) {
      const Layer& layer = plan_.layer(index);
      core::for_each_bit(pass_.active(layer), 0, layer.size, [&](std::uint32_t j) {
        held.push_back({index, j, pass_.coefficients(layer)[j * pass_.lanes() + lane], 0});
      });
    }
    return row_value(held, run);
  }

  /// After one step the pass states "row >= constant + what it holds", and no later slack hides a
  /// mistake. Where a step is exact, only a gap beyond the oracle's own rounding shows one.
  void check_step(const Row& row, std::uint32_t lane, std::uint32_t next) const {
    for (const Run* run : runs_) {
      if (run->stepwise) {
        const auto [value, mass] = row_value(row, *run);
        const auto [held, held_mass] = held_value(row, lane, next, *run);
        if (pass_.lower_bound(lane) + held - value > 0x1p-59L * (mass + held_mass) &&
            std::isfinite(held)) {
          throw std::runtime_error(fmt::format(
              "after node {}, a row with the {} value {:.20g} is said to be at least {:.20g}",
              compiled_.node(next), run->kind, value, pass_.lower_bound(lane) + held));
        }
      }
    }
  }

  void check_row(const Row& row, T bound, std::uint32_t index, const char* what) const {
    for (const Run* run : runs_) {
      if (const Real value = row_value(row, *run).first;
          !(bound <= value) && !(bound <= row_value(row, *run, true).first)) {
        throw std::runtime_error(
            fmt::format("a row on node {} has the {} value {:.20g}, below its {} {:.17g}",
                        compiled_.node(index), run->kind, value, what, bound));
      }
    }
  }

  void check_rows(std::uint32_t index) {
    std::vector<Row> rows(random_.from(2, 5));
    std::ranges::generate(rows, [&] { return draw_row(index); });
    for (std::uint32_t lane = 0; index == plan_.output_index() && !output_row_.empty() && lane < 2;
         ++lane) {
      rows[lane].clear();
      for (std::uint32_t j = 0; j < output_row_.size(); ++j) {
        rows[lane].push_back({index, j, lane == 0 ? output_row_[j] : -output_row_[j], 0});
      }
    }
    const auto count = [&](std::size_t lane) {
      return static_cast<std::uint32_t>(rows[lane].size());
    };
    pass_.begin(static_cast<std::uint32_t>(rows.size()), random_.one_in(2));
    for (std::uint32_t next = index + 1; next-- > 0;) {
      for (std::uint32_t lane = 0; lane < rows.size(); ++lane) {
        core::seed_terms(pass_, next, rows[lane].data(), count(lane), lane);
      }
      pass_.substitute(next);
      for (std::uint32_t lane = 0; next == index && lane < rows.size(); ++lane) {
        check_step(rows[lane], lane, next);
      }
    }
    for (std::uint32_t lane = 0; lane < rows.size(); ++lane) {
      check_row(rows[lane], pass_.lower_bound(lane), index, "CROWN bound");
      check_row(rows[lane], core::interval_bound(forward_, rows[lane].data(), count(lane)), index,
                "interval bound");
    }
  }

  plan::CompiledPlan compiled_;
  core::Plan plan_;
  plan::OwnedForward<T> forward_;
  plan::OwnedBackward<T> pass_;
  Run evaluated_;
  const std::vector<float>& output_row_;
  Random& random_;
  std::vector<const Run*> runs_;
};

}  // namespace

template <class T>
const std::vector<const core::Kernels<T>*>& kernel_tables() {
  static const auto kTables = [] {
    std::vector<const core::Kernels<T>*> tables = {&core::portable_kernels<T>()};
    for (const core::Kernels<T>* table : simd::supported_kernels<T>()) {
      if (std::ranges::count(tables, table) == 0) {
        tables.push_back(table);
      }
    }
    return tables;
  }();
  return kTables;
}
template const std::vector<const core::Kernels<float>*>& kernel_tables();
template const std::vector<const core::Kernels<double>*>& kernel_tables();

Setup Setup::draw(Random& random) {
  Setup setup;
  setup.in_double = random.one_in(2);
  setup.semantics = random.one_in(3) ? core::Semantics::Real : core::Semantics::Float32;
  setup.layout = random.pick({core::Layout::Host, core::Layout::Host, core::Layout::Compact,
                              core::Layout::Compact, core::Layout::IntervalsOnly});
  setup.kernels = random.below(kernel_tables<float>().size());
  setup.relaxes = setup.layout != core::Layout::IntervalsOnly && !random.one_in(6);
  setup.flushes = random.one_in(3);
  return setup;
}

std::string Setup::describe() const {
  return fmt::format(
      "{}, {} semantics, layout {}, kernels {}, {}{}", in_double ? "double" : "float",
      semantics == core::Semantics::Real ? "real" : "float32", static_cast<int>(layout), kernels,
      relaxes ? "CROWN" : "intervals", flushes ? ", flush-to-zero" : "");
}

std::string audit(const Network& network, Random& random, std::uint32_t executions,
                  std::uint32_t setups, Coverage& coverage) {
  const std::vector<Run> runs = draw_runs(network, random, executions);
  for (std::uint32_t i = 0; i < setups; ++i) {
    const Setup setup = Setup::draw(random);
    const std::string failure = oracle::maybe_flushing(setup.flushes, [&]() -> std::string {
      try {
        setup.in_double ? Auditor<double>(network, setup, runs, random).run(coverage)
                        : Auditor<float>(network, setup, runs, random).run(coverage);
        return {};
      } catch (const std::runtime_error& error) {
        return error.what();
      }
    });
    if (!failure.empty()) {
      return fmt::format("{}\n({})\n{}", failure, setup.describe(), network.describe());
    }
  }
  return {};
}

}  // namespace onnxverify::soundness
