// Tighter bounds for a network that ends in a Softmax.
//
// Adding one number to every score changes no weight, and the execution's error depends on gaps
// alone. So the Softmax's own interval rule holds on bounds of (score - one chosen score), from
// which CROWN has cancelled all that the scores share.
#pragma once

#include "proof/crown.h"

namespace onnxverify::proof {

/// Tightens the output's bounds in `crown`, which has relaxations. Does nothing for other networks.
template <class T>
void tighten_softmax_outputs(Crown<T>& crown);

}  // namespace onnxverify::proof
