// The most that a sum of squares of linear functions can be on the box [-1, 1]^n.
#pragma once

#include "sdp/matrix.h"

namespace onnxverify::sdp {

enum class FirstRow : std::uint8_t { IsSquared, IsLinear };

/// At least the sum over the rows v of (v . x)^2, for every x in the box, with v . x itself in the
/// place of the first term if that is linear. It holds as well for rows that are a few roundings
/// off those given. More `steps` make it tighter. Infinite if an entry is not finite.
double bound_squares(const Algebra& algebra, Matrix rows, FirstRow first, int steps);

/// About how many multiplications that takes.
double work_of_squares(std::size_t rows, std::size_t columns, int steps);

}  // namespace onnxverify::sdp
