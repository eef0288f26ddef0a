// Climbs through the methods for one case of a query, until it has a verdict or the method ends.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "search/attack.h"
#include "search/frontier.h"
#include "search/names.h"
#include "search/tighten.h"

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

  [[nodiscard]] bool is_proved() const { return has_bounds_ && ledger_.is_proved(); }
  [[nodiscard]] bool is_violated() const { return goal_ && goal_->is_violated(); }
  /// -infinity if there is no finite bound, or an overflow is possible.
  [[nodiscard]] double margin() const { return has_bounds_ ? ledger_.margin() : -INFINITY; }
  /// Why it is neither proved nor violated.
  [[nodiscard]] std::string reason();
  [[nodiscard]] const std::optional<Counterexample>& counterexample() const {
    return goal_->counterexample();
  }

 private:
  template <class T>
  void bound_with(Crown<T>& crown, const plan::Claims<T>& claims, bool intervals);
  template <class T>
  void note_outputs(const core::Forward<T>& forward);
  void bound_in_double(bool intervals);
  void optimise_clauses(int steps);
  void optimise_everything();
  void adjust_last_slopes();
  void bound_quickly();
  [[nodiscard]] bool is_within_own_rounding() const;

  [[nodiscard]] bool is_settled() const {
    return is_proved() || is_violated() || context_.must_stop();
  }
  void attack(std::vector<Attack::Start> starts, int steps);
  void attack_briefly();
  std::vector<Attack::Start> worst_corners();
  template <class Splitting>
  Standing split(Splitting& splitting, std::uint64_t budget);
  void split_inputs();
  void split_neurons();

  Tuner& tuner();
  Goal& goal();

  const Context& context_;
  Crown<float>& crown_;
  const spec::Query& query_;
  const spec::Case& which_;
  Outcome& outcome_;
  /// Null unless a certificate is wanted. It must hear of each pass over the whole box.
  CaseRecorder* recorder_;
  plan::Claims<float> claims_;
  Ledger ledger_;
  std::vector<core::Interval<double>> outputs_;
  bool has_bounds_ = false;
  bool stuck_ = false;
  std::string fault_;
  std::uint32_t widening_layer_ = 0;
  std::unique_ptr<Goal> goal_;
  std::unique_ptr<Tuner> tuner_;
  std::unique_ptr<Attack> attack_;
};

}  // namespace onnxverify::search
