#include "sdp/symbols.h"

namespace onnxverify::sdp {

double Symbols::magnitude(const Forms& forms, std::size_t i) const {
  // With this floor, kSlop times it also covers any underflow.
  double total = 0x1p-60 + std::abs(forms.center[i]) + forms.error[i];
  total += sum_of_magnitudes(forms.linear[i]);
  for (std::size_t j = 0; j < forms.bilinear.columns(); ++j) {
    total += std::abs(forms.bilinear[i][j]) * product_magnitudes[j];
  }
  return total;
}

Forms combine(const Algebra& algebra, const Symbols& symbols, const Forms& forms, std::size_t first,
              const Matrix& weights) {
  Forms made(weights.rows(), forms.linear.columns(), forms.bilinear.columns());
  algebra.add_product(weights.view(), forms.linear.view().with_rows(first, weights.columns()),
                      made.linear.view());
  algebra.add_product(weights.view(), forms.bilinear.view().with_rows(first, weights.columns()),
                      made.bilinear.view());
  for (std::size_t i = 0; i < made.size(); ++i) {
    for (std::size_t k = 0; k < weights.columns(); ++k) {
      made.center[i] += weights[i][k] * forms.center[first + k];
      made.error[i] += std::abs(weights[i][k]) * forms.error[first + k];
    }
    symbols.pad(made, i);
  }
  return made;
}

Forms select(const Forms& forms, std::span<const Choice> choices) {
  Forms made(choices.size(), forms.linear.columns(), forms.bilinear.columns());
  for (std::size_t i = 0; i < choices.size(); ++i) {
    const auto [row, sign] = choices[i];
    made.center[i] = sign * forms.center[row];
    made.error[i] = forms.error[row];
    assign_scaled(made.linear[i], forms.linear[row], sign);
    assign_scaled(made.bilinear[i], forms.bilinear[row], sign);
  }
  return made;
}

}  // namespace onnxverify::sdp
