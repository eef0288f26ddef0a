// A tensor while it is being imported: storage, a shape, and a lazy map from one to the other.
#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "onnxverify/error.h"

namespace onnxverify::import {

using graph::kNoElement;
using graph::NodeId;
using graph::Shape;
using Integers = std::vector<std::int64_t>;
using Index = std::vector<std::uint32_t>;

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw Error(fmt::format(message, std::forward<Arguments>(arguments)...));
}

/// The element types that can be read, numbered as in TensorProto.
enum class Type : std::uint8_t {
  Float = 1,
  Uint8 = 2,
  Int8 = 3,
  Uint16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  /// Only a list of class labels. Each stands for the position of its first occurrence there.
  String = 8,
  Bool = 9,
  Double = 11,
  Uint32 = 12,
  Uint64 = 13,
  Uint4 = 21,
  Int4 = 22,
};

struct TypeTraits {
  Type type;
  const char* name;
  unsigned bits;
  /// The range of an integer or boolean type.
  std::int64_t lowest;
  std::int64_t highest;
};

const TypeTraits& traits(Type type);
/// Refuses a TensorProto data type that is not a Type of numbers.
Type type_from_onnx(std::int64_t number);
graph::ElementType element_type(Type type);
inline bool is_float(Type type) {
  return type == Type::Float || type == Type::Double;
}

/// The storage of a constant: `integers` or `floats`, by its type.
///
/// A float constant that takes rounding to compute keeps its real value, floats[i] times a factor,
/// beside the number of roundings. Dequantized weights so stay whole numbers times a scale. With
/// one rounding, which is that of the product, the factors are float32 numbers.
struct Numbers {
  std::vector<float> floats;
  Integers integers;
  /// Empty, or element i has factors[i / factor_run % factors.size()].
  std::vector<double> factors;
  std::size_t factor_run = 1;
  std::uint32_t roundings = 0;
  /// Those of the roundings that only an execution makes, and that left no error in `factors`.
  std::uint32_t executed_only = 0;
};

/// Element j of a tensor is element index[j] of its storage, or 0 for kNoElement.
struct Map {
  Index index;
  /// Each element of the storage appears once, and nothing else does.
  bool permutation = false;
  bool padded = false;
};

struct Value {
  Shape shape;
  Type type = Type::Float;
  /// The storage of a constant. That of a variable is `node`.
  std::shared_ptr<const Numbers> numbers;
  NodeId node = 0;
  /// Null if the storage is the tensor in row-major order.
  std::shared_ptr<const Map> map;

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::size_t rank() const { return shape.size(); }
  [[nodiscard]] bool is_constant() const { return numbers != nullptr; }
  /// A constant that every execution agrees on.
  [[nodiscard]] bool is_exact() const { return is_constant() && numbers->roundings == 0; }
  [[nodiscard]] bool is_padded() const { return map && map->padded; }
  /// The storage holds this tensor, in some order, and nothing else.
  [[nodiscard]] bool fills_storage() const { return !map || map->permutation; }
  [[nodiscard]] std::uint32_t source(std::size_t j) const {
    return map ? map->index[j] : static_cast<std::uint32_t>(j);
  }

  /// Element j of an integer or boolean constant.
  [[nodiscard]] std::int64_t integer(std::size_t j) const {
    return source(j) == kNoElement ? 0 : numbers->integers[source(j)];
  }
  /// Element j of a float constant is stored(j) * factor(j).
  [[nodiscard]] float stored(std::size_t j) const {
    return source(j) == kNoElement ? 0 : numbers->floats[source(j)];
  }
  [[nodiscard]] double factor(std::size_t j) const;
  /// Element j of any constant, in real arithmetic.
  [[nodiscard]] double real(std::size_t j) const {
    return is_float(type) ? stored(j) * factor(j) : static_cast<double>(integer(j));
  }
};

/// The number of elements. Refuses a negative extent, and a tensor or a rank past the limits.
std::size_t size_of(const Shape& shape);
/// The product of the extents of axes [begin, end).
std::int64_t extent_of(const Shape& shape, std::size_t begin, std::size_t end);
std::string to_text(const Integers& list);
/// An axis counted from either end, as one counted from the front.
std::size_t resolve_axis(std::int64_t axis, std::size_t rank);
/// An index counted from either end, as one counted from the front.
std::int64_t resolve_index(std::int64_t index, std::int64_t extent);
/// resolve_axis for each of several, which must differ.
std::vector<std::size_t> resolve_axes(const Integers& axes, std::size_t rank);

Value make_variable(NodeId node, Shape shape, Type type = Type::Float);
Value make_constant(Numbers numbers, Shape shape, Type type);
Value make_floats(std::vector<float> floats, Shape shape);
Value make_integers(Integers integers, Shape shape, Type type = Type::Int64);
/// Strings, each as the position at which it first occurs.
Value make_labels(const std::vector<std::string>& strings, Shape shape);
Value make_scalar(float number);
/// A constant that each execution computes within `roundings`, at least 2, of these real values.
Value make_rounded(std::vector<double> reals, Shape shape, std::uint32_t roundings);

/// Whether the value is an exact constant, not empty, whose elements are all the same.
bool is_uniform(const Value& value);
/// Whether it is also that number.
bool is_all(const Value& value, double number);
/// Whether a variable of that integer type can hold the number.
bool is_number_of(Type type, float number);
/// Whether relative error bounds hold for this number in float32: it is 0 or well inside the
/// normal range.
bool is_ordinary(double number);

}  // namespace onnxverify::import
