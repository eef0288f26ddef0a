// Forms of rows, by the core's backward pass.
//
// The pass runs on a copy of CROWN's relaxations in which every symbol and product is 0. What it
// would have multiplied them by is noted on the way. So a lane states that its row is at least its
// constant plus those terms, with all the core's allowances for rounding.
#pragma once

#include <memory>

#include "plan/claims.h"
#include "plan/workspace.h"
#include "proof/context.h"
#include "sdp/symbols.h"

namespace onnxverify::sdp {

using Row = plan::ClaimRow<double>;

class Expansion {
 public:
  /// Gives a symbol to each input that varies over `crown`'s box, which must have been stepped.
  /// `crown` and `symbols` must outlive this.
  Expansion(const proof::Context& context, const core::Forward<double>& crown, Symbols& symbols);

  /// Copies a layer that `crown` has stepped. Its relaxation then stands, unless it gets symbols.
  void adopt(std::uint32_t index);
  /// For the layer of the last ActivationSymbols, or of the last Normalization, once it has been
  /// adopted.
  void use_activations();
  void use_normalization();

  /// All the layers that the rows reach must have been adopted.
  [[nodiscard]] Forms expand(std::span<const Row> rows);

 private:
  void expand_tile(std::span<const Row> rows, std::size_t first, core::Backward<double>& pass,
                   Forms& forms) const;
  /// A form with no terms, for a row whose pass has overflowed or had no time.
  void enclose(const Row& row, std::size_t i, Forms& forms) const;
  /// Notes the lanes' coefficients on a layer's symbols and products.
  void note(const core::Backward<double>& pass, std::uint32_t index, Forms& lanes) const;

  const proof::Context& context_;
  const core::Forward<double>& crown_;
  Symbols& symbols_;
  plan::OwnedForward<double> skeleton_;
  std::vector<std::unique_ptr<plan::OwnedBackward<double>>> passes_;
  /// The inputs that have symbols, and their radii.
  std::vector<std::pair<std::uint32_t, double>> inputs_;
  /// The box, with each of those at its middle.
  std::vector<double> lower_;
  std::vector<double> upper_;
};

/// Whether an input is wider than what rounding a fixed number outward gives.
bool varies(Interval input);

}  // namespace onnxverify::sdp
