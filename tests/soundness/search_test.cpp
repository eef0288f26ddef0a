// Whole runs of the verifier, on properties that a known execution is known to break or nearly
// break.
#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

#include "plan/claims.h"
#include "search/verify.h"
#include "soundness/execution.h"
#include "soundness/networks.h"

namespace onnxverify::soundness {
namespace {

using reference::Tensor;
using Real = long double;

struct Witness {
  Tensor input;
  Tensor output;

  [[nodiscard]] Real value(const spec::Row& row) const {
    Real sum = 0;
    for (const spec::Term& term : row.terms) {
      sum += term.coefficient.lower *
             (term.side == spec::Term::Side::Input ? input : output)[term.element];
    }
    return sum;
  }
};

/// One network, one clause of rows, and the lowest value of its first row that is known to occur.
class Trial {
 public:
  Trial(Network network, Random& random)
      : network_(std::move(network)), plan_(network_.graph, core::Layout::Host), random_(random) {
    options_.semantics = random.one_in(4) ? Semantics::Real : Semantics::Float32;
    options_.arithmetic = random.one_in(4) ? Arithmetic::Ieee : Arithmetic::Native;
    options_.threads = random.one_in(8) ? 2 : 1;
    options_.output_bounds = random.one_in(3);
    query_.has_property = true;
    query_.cases.resize(1);
    for (std::size_t i = 0; i < network_.lower.size(); ++i) {
      query_.cases[0].lower.push_back({network_.lower[i], network_.lower[i]});
      query_.cases[0].upper.push_back({network_.upper[i], network_.upper[i]});
    }
    query_.cases[0].clauses = {{0}};
    query_.rows = {draw_row()};
    for (int sample = 0; sample < 16; ++sample) {
      consider(network_.sample(random));
    }
  }

  [[nodiscard]] bool is_finite() const { return !overflows_ && std::abs(lowest()) < 1e30L; }

  /// Asks for a value `gap` under the lowest, relatively. Any counterexample becomes the lowest.
  Outcome ask(Method method, double gap) {
    const Real known = lowest();
    set_limit(query_.rows[0], known - gap * (std::abs(known) + 1));
    Outcome outcome = run(method);
    if (outcome.counterexample) {
      check_counterexample(*outcome.counterexample);
      consider({outcome.counterexample->input.begin(), outcome.counterexample->input.end()});
    }
    if (outcome.margin && query_.rows.size() == 1) {
      CHECK(*outcome.margin <= known - query_.rows[0].limit.lower);
    }
    for (std::size_t j = 0; j < outcome.lower.size(); ++j) {
      CHECK((outcome.lower[j] <= best_.output[j] && best_.output[j] <= outcome.upper[j]));
    }
    return outcome;
  }

  /// Whether a property that every finite output keeps is verified, though an output is not finite.
  bool hides_an_overflow() {
    query_.rows[0].limit = {-1e300, -1e300};
    return overflows_ && run(Method::Auto).verdict == Verdict::Verified;
  }

  /// Makes the clause need another row, which the best witness only just meets.
  void add_row() {
    query_.cases[0].clauses[0].push_back(static_cast<std::uint32_t>(query_.rows.size()));
    query_.rows.push_back(draw_row());
    set_limit(query_.rows.back(), best_.value(query_.rows.back()));
  }

 private:
  static void set_limit(spec::Row& row, Real limit) {
    const auto nearest = static_cast<double>(limit);
    const double above = nearest >= limit ? nearest : std::nextafter(nearest, HUGE_VAL);
    row.limit = {above, above};
  }

  [[nodiscard]] Real lowest() const { return best_.value(query_.rows[0]); }

  spec::Row draw_row() {
    spec::Row row;
    const auto add = [&](spec::Term::Side side, std::uint32_t element) {
      const double coefficient = random_.sign() * random_.pick({1.0, 0.3, 2.5});
      row.terms.push_back({side, element, {coefficient, coefficient}});
    };
    const std::uint32_t first = random_.below(network_.graph.output_size());
    for (std::uint32_t j = first; j < std::min(first + 2, network_.graph.output_size()); ++j) {
      add(spec::Term::Side::Output, j);
    }
    if (random_.one_in(4)) {
      add(spec::Term::Side::Input, random_.below(network_.lower.size()));
    }
    return row;
  }

  /// The real function at the input and, if they count, some executions.
  std::vector<Witness> witnesses(const Tensor& input, bool executions) {
    std::vector<Witness> all = {{input, reference::run(network_.graph, input)}};
    for (int i = 0; executions && i < 6; ++i) {
      all.push_back({input, execute(network_.graph, input, {i > 1, i % 2 == 0}, random_).back()});
    }
    return all;
  }

  [[nodiscard]] bool meets(const Witness& witness, std::size_t first_row) const {
    return std::ranges::all_of(
        std::span(query_.rows).subspan(first_row),
        [&](const spec::Row& row) { return witness.value(row) <= row.limit.lower; });
  }

  void consider(const Tensor& input) {
    for (const Witness& witness : witnesses(input, options_.semantics == Semantics::Float32)) {
      overflows_ = overflows_ || !std::isfinite(witness.value(query_.rows[0]));
      if (best_.input.empty() || (witness.value(query_.rows[0]) < lowest() && meets(witness, 1))) {
        best_ = witness;
      }
    }
  }

  /// The work is limited by a count of subproblems, not by the clock.
  Outcome run(Method method) {
    std::atomic<bool> enough = false;
    Options options = options_;
    options.method = method;
    options.interrupt = &enough;
    options.on_progress = [&](const Progress& progress) { enough = progress.subproblems > 300; };
    return search::verify(plan_, random_.one_in(3) ? with_distractions() : query_, options);
  }

  /// The same property, over two halves of the box and among clauses that imply the first.
  spec::Query with_distractions() {
    spec::Query query = query_;
    std::vector<spec::Clause>& clauses = query.cases[0].clauses;
    for (const double further : {0.01, 0.3}) {
      clauses.push_back(clauses[0]);
      clauses.back()[0] = static_cast<std::uint32_t>(query.rows.size());
      query.rows.push_back(query.rows[0]);
      set_limit(query.rows.back(), query.rows[0].limit.lower - further);
    }
    random_.shuffle(clauses);
    const std::uint32_t i = random_.below(network_.lower.size());
    const float middle = std::midpoint(network_.lower[i], network_.upper[i]);
    query.cases.push_back(query.cases[0]);
    query.cases[0].upper[i] = query.cases[1].lower[i] = {middle, middle};
    return query;
  }

  void check_counterexample(const Counterexample& found) {
    const Tensor input(found.input.begin(), found.input.end());
    for (std::size_t i = 0; i < input.size(); ++i) {
      CHECK((network_.lower[i] <= input[i] && input[i] <= network_.upper[i]));
    }
    CHECK(meets({input, {found.output.begin(), found.output.end()}}, 0));
    if (found.every_execution || options_.semantics == Semantics::Real) {
      for (const Witness& witness : witnesses(input, found.every_execution)) {
        CHECK(meets(witness, 0));
      }
    }
  }

  Network network_;
  plan::CompiledPlan plan_;
  Random& random_;
  Options options_;
  spec::Query query_;
  Witness best_;
  bool overflows_ = false;
};

struct Counts {
  std::uint32_t verified = 0;
  std::uint32_t violated = 0;
  std::uint32_t split = 0;
};

/// Counterexamples lead down to the optimum. At it the property is false, though often only for an
/// execution that no attack can find, so that the search must run its course without a proof.
void close_in(Trial& trial, Counts& counts) {
  for (const double gap : {0.1, 1e-2, 1e-4}) {
    Outcome outcome;
    for (int round = 0; round < 4 && (round == 0 || outcome.counterexample); ++round) {
      outcome = trial.ask(Method::Auto, gap);
      counts.violated += outcome.verdict == Verdict::Violated ? 1 : 0;
    }
    counts.verified += outcome.verdict == Verdict::Verified ? 1 : 0;
    counts.split += outcome.verdict == Verdict::Verified && outcome.subproblems > 1 ? 1 : 0;
  }
  for (const Method method :
       {Method::Intervals, Method::Crown, Method::AlphaCrown, Method::SecondOrder, Method::Auto}) {
    CHECK(trial.ask(method, 0).verdict != Verdict::Verified);
  }
  CHECK(trial.ask(Method::Auto, -1e-6).verdict != Verdict::Verified);
}

template <class Draw>
Counts run_trials(std::uint64_t count, Draw draw) {
  Counts counts;
  for (std::uint64_t seed = 0; seed < seeds(count); ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    Trial trial(draw(random), random);
    for (int rows = 1; trial.is_finite() && rows <= 2; ++rows) {
      close_in(trial, counts);
      trial.add_row();
    }
    CHECK_FALSE(trial.hides_an_overflow());
  }
  return counts;
}

TEST_CASE("the bounds of a final Softmax hold when the scores share a large offset") {
  for (std::uint64_t seed = 0; seed < seeds(40); ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    const auto offset = static_cast<float>(random.sign() * random.power(0, 24));
    Network network({offset, offset});
    graph::Softmax softmax;
    softmax.width = 2;
    softmax.logarithm = random.one_in(2);
    network.then(softmax);
    Trial trial(network, random);
    for (const Method method : {Method::Crown, Method::AlphaCrown, Method::SecondOrder}) {
      CHECK(trial.ask(method, 0).verdict != Verdict::Verified);
    }
  }
}

TEST_CASE("no method proves what an execution breaks, on networks that need splitting") {
  const Counts counts = run_trials(60, layered_network);
  CHECK(counts.violated > 0);
  CHECK(counts.split > 0);
}

TEST_CASE("no method proves what an execution breaks, on networks of every primitive") {
  const Counts counts = run_trials(150, [](Random& random) {
    return random_network({Magnitudes::Ordinary, 7, false, random.pick({2U, 4U, 12U, 18U})},
                          random);
  });
  CHECK(counts.violated > 0);
  CHECK(counts.verified > 0);
}

TEST_CASE("no method proves what an execution breaks, from underflow to overflow") {
  const Counts counts = run_trials(150, [](Random& random) {
    const Magnitudes magnitudes = random.pick({Magnitudes::Uneven, Magnitudes::Extreme});
    return random_network({magnitudes, 5, false, random.pick({1U, 3U, 12U})}, random);
  });
  CHECK(counts.verified > 0);
}

}  // namespace
}  // namespace onnxverify::soundness
