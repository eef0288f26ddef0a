// Goes beyond bounds for one case of a query: the attack, and branch and bound.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "search/attack.h"
#include "search/case_bounds.h"
#include "search/frontier.h"

namespace onnxverify::search {

class CaseSolver {
 public:
  /// Results go to `outcome`: output bounds are widened to hold this case's, and the rest is set.
  CaseSolver(Crown<float>& crown, const spec::Query& query, const spec::Case& which,
             Outcome& outcome, CaseRecorder* recorder);

  /// The whole of a named method; of Method::Auto, intervals, CROWN and a brief attack.
  void bound();
  /// The rest of Method::Auto. `crown_is_fresh` if the Crown still has this case's bounds.
  void search(bool crown_is_fresh);

  /// Between the two, while other cases have their turn.
  void release_memory() { attack_.reset(); }

  [[nodiscard]] bool is_proved() const { return bounds_.is_proved(); }
  [[nodiscard]] bool is_violated() const { return bounds_.is_violated(); }
  /// -infinity if there is no finite bound, or an overflow is possible.
  [[nodiscard]] double margin() const {
    return bounds_.is_free_of_faults() ? bounds_.ledger().margin() : -INFINITY;
  }
  /// Why it is neither proved nor violated.
  [[nodiscard]] std::string reason() const;
  [[nodiscard]] const std::optional<Counterexample>& counterexample() {
    return bounds_.goal().counterexample();
  }

 private:
  /// Says after each round of splitting whether to go on.
  using Patience = std::function<bool(const Standing&)>;

  [[nodiscard]] bool is_settled() const { return bounds_.is_settled(); }
  void attack(std::vector<Attack::Start> starts, int steps);
  std::vector<Attack::Start> worst_corners();
  void report_progress(std::size_t open, double margin) const;
  template <class Splitting>
  Standing split(Splitting& splitting, const Patience& goes_on);
  void split_inputs();
  void split_for_claims(const Patience& goes_on);
  bool split_for_ends(std::uint64_t effort);
  void split_neurons();

  const Context& context_;
  Outcome& outcome_;
  CaseBounds bounds_;
  bool stuck_ = false;
  std::unique_ptr<Attack> attack_;
};

}  // namespace onnxverify::search
