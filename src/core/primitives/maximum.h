// The lines of the greatest of a group.
//
// Take the member x with the highest upper bound, and let `rival` bound the others from above. Then
// max <= rival + relu(x - rival), whose chord is the upper line. The lower line is x itself, or the
// best lower bound where that is the higher in the middle of x's interval.
#pragma once

#include "core/functions/relu.h"
#include "core/padding.h"

namespace onnxverify::core {

template <class T>
Lines<T> max_lines(Interval<T> x, T rival, T floor) {
  Lines<T> lines = {{1, 0}, {1, 0}};
  if (!(rival > x.lower)) {
    return padded(lines, max(-x.lower, x.upper));
  }
  const Line<T> chord = relu_lines(x - Interval<T>::point(rival)).upper;
  lines.upper = {chord.slope, up(up(chord.intercept + rival) - down(chord.slope * rival))};
  if (floor > x.middle()) {
    lines.lower = {0, floor};
  }
  return padded(lines, x.magnitude());
}

}  // namespace onnxverify::core
