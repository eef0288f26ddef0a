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

void add_form(Forms& to, std::size_t i, const Forms& from, std::size_t j, double weight) {
  to.center[i] += weight * from.center[j];
  to.error[i] += std::abs(weight) * from.error[j];
  add_scaled(to.linear[i], from.linear[j], weight);
  add_scaled(to.bilinear[i], from.bilinear[j], weight);
}

Forms select(const Forms& forms, std::span<const Choice> choices) {
  Forms made(choices.size(), forms.linear.columns(), forms.bilinear.columns());
  for (std::size_t i = 0; i < choices.size(); ++i) {
    add_form(made, i, forms, choices[i].row, choices[i].sign);
  }
  return made;
}

}  // namespace onnxverify::sdp
