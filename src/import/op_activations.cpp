// Functions of one variable.
#include <cmath>

#include "import/algebra.h"
#include "import/fold.h"
#include "import/operators.h"

namespace onnxverify::import {
namespace {

using core::Function;

bool holds_infinity(const Value& x) {
  bool found = false;
  for (std::size_t j = 0, size = x.is_constant() ? x.size() : 0; j < size && !found; ++j) {
    found = std::isinf(x.real(j));
  }
  return found;
}

/// `side` is -1 for the lower limit and 1 for the upper.
float clip_limit(Call& call, std::size_t i, std::string_view name, float side) {
  const float absent = side * std::numeric_limits<float>::max();
  float limit = absent;
  if (call.opset() < 11) {
    const auto* attribute = call.find<float>(name);
    limit = attribute != nullptr ? *attribute : absent;
  } else if (call.has_input(i)) {
    limit = static_cast<float>(call.exact_scalar(i, name).real(0));
  }
  // Only an infinity, such as a mask's, passes the default. No value of a valid execution does.
  return limit == absent && !holds_infinity(call.input(0)) ? side * kInfinity : limit;
}

Value clip_integers(Call& call) {
  Value x = call.input(0);
  for (const std::size_t i : {1, 2}) {
    if (call.has_input(i)) {
      x = fold_integers(call.builder(), integer_extremum(i == 1), x, call.input(i));
    }
  }
  return x;
}

}  // namespace

Value lower_function(Call& call, Function function) {
  const Value& x = call.input(0);
  if (!is_float(x.type) && function == Function::Abs) {
    return fold_integers(call.builder(), integer_extremum(true), x, lower_neg(call));
  }
  if (!is_float(x.type) && function == Function::Sign) {
    const std::optional<Value> signs =
        fold_order(call.builder(), x, make_integers({0}, {}, x.type));
    if (signs) {
      return cast_constant(call.builder(), *signs, x.type);
    }
  }
  return activate(call.builder(), call.floats(0), function);
}

Value lower_relu(Call& call) {
  return clip(call.builder(), call.floats(0), 0, kInfinity);
}

Value lower_clip(Call& call) {
  if (!is_float(call.input(0).type) && call.opset() >= 12) {
    return clip_integers(call);
  }
  return clip(call.builder(), call.floats(0), clip_limit(call, 1, "min", -1),
              clip_limit(call, 2, "max", 1));
}

Value lower_ceil(Call& call) {
  Builder& builder = call.builder();
  return negate(builder, activate(builder, negate(builder, call.floats(0)), Function::Floor));
}

Value lower_round(Call& call) {
  return activate(call.builder(), call.floats(0), Function::Round, -kInfinity, kInfinity);
}

Value lower_leaky_relu(Call& call) {
  return activate(call.builder(), call.floats(0), Function::LeakyRelu, call.number("alpha", 0.01F));
}

Value lower_prelu(Call& call) {
  Builder& builder = call.builder();
  const Value x = call.floats(0);
  const Value slope = broadcast(builder, call.floats(1), x.shape);
  if (is_uniform(slope) && std::isfinite(slope.real(0))) {
    return activate(builder, x, Function::LeakyRelu, slope.stored(0));
  }
  // One of the two terms is always zero, so the sum rounds nothing.
  const Value negative = multiply(builder, clip(builder, x, -kInfinity, 0), slope);
  return add(builder, clip(builder, x, 0, kInfinity), negative);
}

Value lower_elu(Call& call) {
  return activate(call.builder(), call.floats(0), Function::Elu, call.number("alpha", 1), 1);
}

Value lower_celu(Call& call) {
  Builder& builder = call.builder();
  const Value alpha = make_scalar(call.number("alpha", 1));
  if (!(alpha.real(0) > 0)) {
    refuse("alpha={} is not supported", alpha.real(0));
  }
  const Value unit = activate(builder, divide(builder, call.floats(0), alpha), Function::Elu, 1, 1);
  return multiply(builder, unit, alpha);
}

Value lower_mish(Call& call) {
  Builder& builder = call.builder();
  const Value x = call.floats(0);
  return multiply(builder, x,
                  activate(builder, activate(builder, x, Function::Softplus), Function::Tanh));
}

Value lower_softsign(Call& call) {
  Builder& builder = call.builder();
  const Value x = call.floats(0);
  const Value y =
      divide(builder, x, add(builder, activate(builder, x, Function::Abs), make_scalar(1)));
  // Intervals cannot see that it stays within a few roundings of [-1, 1]. This Clip never acts.
  return clip(builder, y, -1.00001F, 1.00001F);
}

Value lower_selu(Call& call) {
  return activate(call.builder(), call.floats(0), Function::Elu,
                  call.number("alpha", 1.67326319217681884765625F),
                  call.number("gamma", 1.05070102214813232421875F));
}

Value lower_gelu(Call& call) {
  const bool tanh = call.choice("approximate", {"none", "tanh"}) == "tanh";
  return activate(call.builder(), call.floats(0), tanh ? Function::GeluTanh : Function::Gelu);
}

Value lower_swish(Call& call) {
  return activate(call.builder(), call.floats(0), Function::Swish, call.number("alpha", 1));
}

Value lower_hard_sigmoid(Call& call) {
  return activate(call.builder(), call.floats(0), Function::HardSigmoid, call.number("alpha", 0.2F),
                  call.number("beta", 0.5F));
}

Value lower_hard_swish(Call& call) {
  // The specification's text says 1/6 and its function body the nearest float32: cover both.
  return activate(call.builder(), call.floats(0), {Function::HardSwish, true, 1.0F / 6, 0.5F});
}

}  // namespace onnxverify::import
