// RNN, GRU and LSTM, unrolled. Every step shares each gate's weights.
//
// A gate is one Linear on the input joined with the state, so its sum may be taken in any order.
#include <algorithm>
#include <array>
#include <cmath>

#include "import/algebra.h"
#include "import/matrices.h"
#include "import/operators.h"

namespace onnxverify::import {
namespace {

using core::Function;

/// The inputs that the three operators share, and LSTM's own.
enum : std::uint8_t { kX, kW, kR, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };

struct Gate {
  Value input_weights;
  Value state_weights;
  Value joined_weights;
  Value input_bias;
  Value state_bias;
};

/// [batch, hidden] each.
struct State {
  Value hidden;
  Value cell;
};

/// What a node's two directions have in common.
struct Layer {
  std::int64_t gates = 1;
  std::int64_t hidden = 0;
  std::int64_t directions = 1;
  bool batch_first = false;
  /// [steps, batch, features].
  Value x;
};

Function function_named(const std::string& name) {
  if (name == "Sigmoid" || name == "Tanh") {
    return name == "Tanh" ? Function::Tanh : Function::Sigmoid;
  }
  if (name != "Relu") {
    refuse("activations={} is not supported", name);
  }
  return Function::Relu;
}

std::vector<Function> read_functions(Call& call, const Layer& layer, std::int64_t direction) {
  std::vector<Function> functions{Function::Sigmoid, Function::Tanh, Function::Tanh};
  if (!call.is("LSTM")) {
    functions = call.is("GRU") ? std::vector{Function::Sigmoid, Function::Tanh}
                               : std::vector{Function::Tanh};
  }
  if (const auto* names = call.find<std::vector<std::string>>("activations")) {
    // RNN's default lists two whatever the direction.
    const std::size_t count = functions.size() * static_cast<std::size_t>(layer.directions);
    if (names->size() != count && !(call.is("RNN") && names->size() == 2)) {
      refuse("it has {} activations, not {}", names->size(), count);
    }
    std::transform(names->begin() + direction * std::ssize(functions),
                   names->begin() + (direction + 1) * std::ssize(functions), functions.begin(),
                   function_named);
  }
  return functions;
}

/// An optional input of that shape, or zeros.
Value input_or_zeros(Call& call, std::size_t i, const Shape& shape) {
  if (!call.has_input(i)) {
    return broadcast(call.builder(), make_scalar(0), shape);
  }
  if (call.input(i).shape != shape) {
    refuse("input {} has shape {}, not {}", i, to_text(call.input(i).shape), to_text(shape));
  }
  return call.floats(i);
}

/// One direction of a layer.
class Cell {
 public:
  Cell(Call& call, const Layer& layer, std::int64_t direction)
      : builder_(call.builder()),
        layer_(layer),
        direction_(direction),
        functions_(read_functions(call, layer, direction)),
        linear_before_reset_(call.is("GRU") && call.flag("linear_before_reset", false)) {
    const std::int64_t rows = layer.gates * layer.hidden;
    const Value w = input_or_zeros(call, kW, {layer.directions, rows, layer.x.shape[2]});
    const Value r = input_or_zeros(call, kR, {layer.directions, rows, layer.hidden});
    const Value bias = input_or_zeros(call, kBias, {layer.directions, 2 * rows});
    for (std::int64_t g = 0; g < layer.gates; ++g) {
      gates_.push_back({part(w, g), part(r, g), concatenate(builder_, {part(w, g), part(r, g)}, 1),
                        part(bias, g), part(bias, layer.gates + g)});
    }
    if (call.is("LSTM")) {
      const Value all = input_or_zeros(call, kPeepholes, {layer.directions, 3 * layer.hidden});
      peepholes_ = {part(all, 0), part(all, 1), part(all, 2)};
    }
  }

  State step(const Value& x, const State& state) {
    const Value joined = concatenate(builder_, {x, state.hidden}, 1);
    if (gates_.size() == 1) {
      return {activate(builder_, affine(0, joined), functions_[0]), {}};
    }
    return gates_.size() == 3 ? State{gru(x, joined, state.hidden), {}} : lstm(joined, state.cell);
  }

 private:
  /// One gate's rows of a tensor whose axes are [direction, gate and row, ...].
  Value part(const Value& value, std::int64_t gate) {
    const Value rows = take(builder_, value, 1, sequence(layer_.hidden, gate * layer_.hidden));
    return reshape(take(builder_, rows, 0, {direction_}),
                   {rows.shape.begin() + 1, rows.shape.end()});
  }

  Value affine(std::size_t g, const Value& joined) {
    const Value product = matmul(builder_, joined, gates_[g].joined_weights, true);
    return add(builder_, add(builder_, product, gates_[g].input_bias), gates_[g].state_bias);
  }

  Value gru(const Value& x, const Value& joined, const Value& hidden) {
    const Value update = activate(builder_, affine(0, joined), functions_[0]);
    const Value reset = activate(builder_, affine(1, joined), functions_[0]);
    Value sum;
    if (linear_before_reset_) {
      const Gate& gate = gates_[2];
      const Value recurrent =
          add(builder_, matmul(builder_, hidden, gate.state_weights, true), gate.state_bias);
      const Value gated = multiply(builder_, reset, recurrent);
      sum = add(builder_, matmul(builder_, x, gate.input_weights, true), gate.input_bias);
      sum = add(builder_, sum, gated);
    } else {
      sum = affine(2, concatenate(builder_, {x, multiply(builder_, reset, hidden)}, 1));
    }
    const Value candidate = activate(builder_, sum, functions_[1]);
    const Value fresh = multiply(builder_, complement(builder_, update), candidate);
    const Value next = add(builder_, fresh, multiply(builder_, update, hidden));
    // A blend of a Tanh and the last state stays in [-1, 1], give or take 4e-6 a step for the
    // errors of Sigmoid, Tanh and the blend. Intervals cannot see that, so a Clip that never acts
    // says it.
    const bool blends = functions_[0] == Function::Sigmoid && functions_[1] == Function::Tanh;
    state_limit_ = (blends && is_all(hidden, 0) ? 1 : state_limit_) * 1.00001F;
    return std::isfinite(state_limit_)
               ? activate(builder_, next, Function::Clip, -state_limit_, state_limit_)
               : next;
  }

  /// The gates are in the order input, output, forget, cell, and so are the three peepholes.
  State lstm(const Value& joined, const Value& cell) {
    const auto gate = [&](std::size_t g, const Value& seen) {
      Value sum = affine(g, joined);
      if (!is_all(peepholes_[g], 0)) {
        sum = add(builder_, sum, multiply(builder_, seen, peepholes_[g]));
      }
      return activate(builder_, sum, functions_[0]);
    };
    const Value input = gate(0, cell);
    const Value candidate = activate(builder_, affine(3, joined), functions_[1]);
    const Value fresh = multiply(builder_, input, candidate);
    const Value next = add(builder_, fresh, multiply(builder_, gate(2, cell), cell));
    const Value output = gate(1, next);
    return {multiply(builder_, output, activate(builder_, next, functions_[2])), next};
  }

  Builder& builder_;
  const Layer& layer_;
  std::int64_t direction_;
  std::vector<Function> functions_;
  bool linear_before_reset_;
  /// For a GRU that starts from zeros: at least the magnitude of its state.
  float state_limit_ = INFINITY;
  std::vector<Gate> gates_;
  std::array<Value, 3> peepholes_;
};

Layer read_layer(Call& call) {
  Layer layer;
  layer.gates = call.is("LSTM") ? 4 : (call.is("GRU") ? 3 : 1);
  layer.batch_first = call.opset() >= 14 && call.flag("layout", false);
  layer.x = call.floats(kX);
  if (layer.x.rank() != 3 || layer.x.size() == 0 || call.input(kW).rank() != 3 ||
      call.input(kR).rank() != 3 || call.input(kR).size() == 0) {
    refuse("its input and its weights must have three axes, none of them empty");
  }
  layer.x = layer.batch_first ? transpose(call.builder(), layer.x, {1, 0, 2}) : layer.x;
  layer.hidden = call.input(kR).shape[2];
  call.only("hidden_size", layer.hidden);
  if (call.is("LSTM")) {
    call.only("input_forget", 0);
  }
  if (call.has_input(kLengths) &&
      !is_all(call.constant(kLengths, "sequence_lens"), static_cast<double>(layer.x.shape[0]))) {
    refuse("sequence_lens shorter than the input are not supported");
  }
  return layer;
}

Value initial_state(Call& call, const Layer& layer, std::size_t i, std::int64_t direction) {
  const std::int64_t batch = layer.x.shape[1];
  const Shape shape = layer.batch_first ? Shape{batch, layer.directions, layer.hidden}
                                        : Shape{layer.directions, batch, layer.hidden};
  const Value all = input_or_zeros(call, i, shape);
  return reshape(take(call.builder(), all, layer.batch_first ? 1 : 0, {direction}),
                 {batch, layer.hidden});
}

/// One [batch, hidden] for each direction, as the output of the last step.
Value stack_directions(Builder& builder, const Layer& layer, const std::vector<Value>& states) {
  const Value all =
      reshape(join(builder, states), {layer.directions, layer.x.shape[1], layer.hidden});
  return layer.batch_first ? transpose(builder, all, {1, 0, 2}) : all;
}

}  // namespace

Value lower_recurrent(Call& call) {
  Builder& builder = call.builder();
  const std::string_view mode = call.choice("direction", {"forward", "reverse", "bidirectional"});
  Layer layer = read_layer(call);
  layer.directions = mode == "bidirectional" ? 2 : 1;
  const std::int64_t steps = layer.x.shape[0];
  const Shape shape{steps, layer.directions, layer.x.shape[1], layer.hidden};
  builder.charge(size_of(shape) + size_of({steps}) * sizeof(Value));
  std::vector<Value> sequence_of_states(size_of({steps, layer.directions}));
  std::vector<Value> last_hidden;
  std::vector<Value> last_cell;
  for (std::int64_t direction = 0; direction < layer.directions; ++direction) {
    Cell cell(call, layer, direction);
    State state{initial_state(call, layer, kInitialHidden, direction),
                call.is("LSTM") ? initial_state(call, layer, kInitialCell, direction) : Value()};
    for (std::int64_t done = 0; done < steps; ++done) {
      const std::int64_t t = mode == "reverse" || direction == 1 ? steps - 1 - done : done;
      const Value x = reshape(take(builder, layer.x, 0, {t}), {layer.x.shape[1], layer.x.shape[2]});
      state = cell.step(x, state);
      sequence_of_states[static_cast<std::size_t>(t * layer.directions + direction)] = state.hidden;
    }
    last_hidden.push_back(state.hidden);
    last_cell.push_back(state.cell);
  }
  call.set_output(1, stack_directions(builder, layer, last_hidden));
  if (call.is("LSTM")) {
    call.set_output(2, stack_directions(builder, layer, last_cell));
  }
  const Value y = reshape(join(builder, sequence_of_states), shape);
  return layer.batch_first ? transpose(builder, y, {2, 0, 1, 3}) : y;
}

}  // namespace onnxverify::import
