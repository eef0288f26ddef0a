// What bounds over the whole box show of one case of a query, by each method in turn.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "search/goal.h"
#include "search/names.h"
#include "search/tighten.h"

namespace onnxverify::search {

class CaseBounds {
 public:
  /// `outcome` gets the method's name. `recorder` is null unless a certificate is wanted.
  CaseBounds(Crown<float>& crown, const spec::Query& query, const spec::Case& which,
             Outcome& outcome, CaseRecorder* recorder);

  /// The whole of a named method; of Method::Auto, intervals and CROWN.
  void run_method();
  /// If that is the method, or the case is open and its last pass lost track of a normalization's
  /// gain.
  void bound_to_second_order();
  /// Widens the Outcome's output bounds to hold this case's.
  void report_outputs();
  /// Gives the Crown this case's bounds again, after another case has used it.
  void restore();
  /// alpha-CROWN on top of the Crown's bounds, with `further` after it on each layer.
  bool tighten(const Crown<float>::Tightener& further = nullptr);
  void bound_in_double(bool intervals = false);
  /// Whether each open clause is so near to a proof that float's own rounding may be all that hides
  /// it.
  [[nodiscard]] bool is_within_own_rounding() const;

  /// Whether no part of the box can overflow or leave a function's domain.
  [[nodiscard]] bool is_free_of_faults() const { return is_free_of_faults_; }
  /// For a search that has shown it part by part.
  void note_free_of_faults() { is_free_of_faults_ = true; }
  [[nodiscard]] bool is_proved() const { return is_free_of_faults_ && ledger_.is_proved(); }
  [[nodiscard]] bool is_violated() const { return goal_ && goal_->is_violated(); }
  /// Whether nothing is left to do, or no time to do it.
  [[nodiscard]] bool is_settled() const {
    return is_proved() || is_violated() || context_.must_stop();
  }
  /// The fault, or else where the bounds are too loose.
  [[nodiscard]] std::string weakness() const;

  [[nodiscard]] Crown<float>& crown() const { return crown_; }
  [[nodiscard]] const plan::Claims<float>& claims() const { return claims_; }
  [[nodiscard]] Ledger& ledger() { return ledger_; }
  [[nodiscard]] const Ledger& ledger() const { return ledger_; }
  // Each is made at its first use, since most cases never need it.
  Tuner& tuner();
  Goal& goal();

 private:
  template <class T>
  bool note_pass(const Crown<T>& crown);
  template <class T>
  bool bound_layers(Crown<T>& crown, bool intervals);
  template <class T>
  void note_widening(const core::Forward<T>& forward);
  template <class T>
  void bound_with(Crown<T>& crown, const plan::Claims<T>& claims, bool intervals);
  template <class T>
  void note_outputs(const core::Forward<T>& forward);
  void optimise_clauses(const Ascent::Schedule& schedule);
  void optimise_everything();
  void bound_by_crown();
  void bound_as_device();
  void bound_quickly();

  const Context& context_;
  Crown<float>& crown_;
  const spec::Query& query_;
  const spec::Case& which_;
  Outcome& outcome_;
  /// It must hear of each pass over the whole box.
  CaseRecorder* recorder_;
  plan::Claims<float> claims_;
  Ledger ledger_;
  std::vector<core::Interval<double>> outputs_;
  bool is_free_of_faults_ = false;
  bool lost_a_gain_ = false;
  std::string fault_;
  std::uint32_t widening_layer_ = 0;
  std::unique_ptr<Tuner> tuner_;
  std::unique_ptr<Goal> goal_;
};

}  // namespace onnxverify::search
