#include "import/value.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string_view>
#include <unordered_map>

#include "import/capacity.h"

namespace onnxverify::import {
namespace {

template <class T>
constexpr TypeTraits integer_traits(Type type, const char* name) {
  return {type, name, 8 * sizeof(T), std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
}

constexpr std::array kTypes = {
    TypeTraits{Type::Float, "float32", 32, 0, 0},
    TypeTraits{Type::Double, "float64", 64, 0, 0},
    TypeTraits{Type::Bool, "bool", 8, 0, 1},
    TypeTraits{Type::String, "string", 64, 0, kMaxTensorElements},
    TypeTraits{Type::Uint4, "uint4", 4, 0, 15},
    TypeTraits{Type::Int4, "int4", 4, -8, 7},
    integer_traits<std::uint8_t>(Type::Uint8, "uint8"),
    integer_traits<std::int8_t>(Type::Int8, "int8"),
    integer_traits<std::uint16_t>(Type::Uint16, "uint16"),
    integer_traits<std::int16_t>(Type::Int16, "int16"),
    integer_traits<std::uint32_t>(Type::Uint32, "uint32"),
    integer_traits<std::int32_t>(Type::Int32, "int32"),
    integer_traits<std::int64_t>(Type::Int64, "int64"),
    TypeTraits{Type::Uint64, "uint64", 64, 0, std::numeric_limits<std::int64_t>::max()},
};

}  // namespace

const TypeTraits& traits(Type type) {
  return *std::ranges::find(kTypes, type, &TypeTraits::type);
}

Type type_from_onnx(std::int64_t number) {
  for (const TypeTraits& known : kTypes) {
    if (static_cast<std::int64_t>(known.type) == number && known.type != Type::String) {
      return known.type;
    }
  }
  switch (number) {
    case 8:
      refuse("element type string is not supported");
    case 10:
      refuse("element type float16 is not supported");
    case 16:
      refuse("element type bfloat16 is not supported");
    default:
      refuse("element type {} is not supported", number);
  }
}

graph::ElementType element_type(Type type) {
  if (is_float(type)) {
    return graph::ElementType::Float;
  }
  return type == Type::Bool ? graph::ElementType::Boolean : graph::ElementType::Integer;
}

std::size_t Value::size() const {
  return static_cast<std::size_t>(extent_of(shape, 0, shape.size()));
}

double Value::factor(std::size_t j) const {
  const std::vector<double>& factors = numbers->factors;
  if (factors.empty() || source(j) == kNoElement) {
    return 1;
  }
  return factors[source(j) / numbers->factor_run % factors.size()];
}

std::size_t size_of(const Shape& shape) {
  if (shape.size() > kMaxRank) {
    refuse("a tensor of rank {} is past the limit of {}", shape.size(), kMaxRank);
  }
  // An empty axis does not excuse the others, whose products are formed too.
  std::int64_t product = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) {
      refuse("shape {} has a negative extent", to_text(shape));
    }
    if (extent > kMaxTensorElements / product) {
      refuse("a tensor of shape {} is past the limit of {} elements", to_text(shape),
             kMaxTensorElements);
    }
    product *= std::max<std::int64_t>(extent, 1);
  }
  return static_cast<std::size_t>(extent_of(shape, 0, shape.size()));
}

std::int64_t extent_of(const Shape& shape, std::size_t begin, std::size_t end) {
  std::int64_t product = 1;
  for (std::size_t axis = begin; axis < end; ++axis) {
    product *= shape[axis];
  }
  return product;
}

std::string to_text(const Integers& list) {
  std::string text = "[";
  for (std::size_t i = 0; i < std::min(list.size(), 2 * kMaxRank); ++i) {
    text += fmt::format("{}{}", i == 0 ? "" : ", ", list[i]);
  }
  return text + (list.size() > 2 * kMaxRank ? ", ...]" : "]");
}

std::size_t resolve_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) {
    refuse("axis {} is outside a tensor of rank {}", axis, rank);
  }
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

std::int64_t resolve_index(std::int64_t index, std::int64_t extent) {
  if (index < -extent || index >= extent) {
    refuse("index {} is outside an axis of {} elements", index, extent);
  }
  return index < 0 ? index + extent : index;
}

std::vector<std::size_t> resolve_axes(const Integers& axes, std::size_t rank) {
  std::vector<std::size_t> resolved;
  std::vector<bool> seen(rank);
  for (const std::int64_t axis : axes) {
    resolved.push_back(resolve_axis(axis, rank));
    if (seen[resolved.back()]) {
      refuse("axes {} name one axis twice", to_text(axes));
    }
    seen[resolved.back()] = true;
  }
  return resolved;
}

Value make_variable(NodeId node, Shape shape, Type type) {
  size_of(shape);
  return {std::move(shape), type, nullptr, node, nullptr};
}

Value make_constant(Numbers numbers, Shape shape, Type type) {
  size_of(shape);
  return {std::move(shape), type, std::make_shared<const Numbers>(std::move(numbers)), 0, nullptr};
}

Value make_floats(std::vector<float> floats, Shape shape) {
  Numbers numbers;
  numbers.floats = std::move(floats);
  return make_constant(std::move(numbers), std::move(shape), Type::Float);
}

Value make_integers(Integers integers, Shape shape, Type type) {
  Numbers numbers;
  numbers.integers = std::move(integers);
  return make_constant(std::move(numbers), std::move(shape), type);
}

Value make_labels(const std::vector<std::string>& strings, Shape shape) {
  std::unordered_map<std::string_view, std::int64_t> first;
  Integers positions;
  for (const std::string& text : strings) {
    positions.push_back(first.emplace(text, std::ssize(positions)).first->second);
  }
  return make_integers(std::move(positions), std::move(shape), Type::String);
}

Value make_scalar(float number) {
  return make_floats({number}, {});
}

Value make_rounded(std::vector<double> reals, Shape shape, std::uint32_t roundings) {
  Numbers numbers;
  numbers.floats.assign(reals.size(), 1);
  numbers.factors = std::move(reals);
  numbers.roundings = roundings;
  return make_constant(std::move(numbers), std::move(shape), Type::Float);
}

bool is_uniform(const Value& value) {
  return value.is_exact() && value.size() > 0 && is_all(value, value.real(0));
}

bool is_all(const Value& value, double number) {
  const std::size_t size = value.size();
  bool all = value.is_exact() && size > 0;
  for (std::size_t j = 0; all && j < size; ++j) {
    all = value.real(j) == number;
  }
  return all;
}

bool is_number_of(Type type, float number) {
  return std::abs(number) <= 0x1p24F && number == std::trunc(number) &&
         static_cast<std::int64_t>(number) >= traits(type).lowest &&
         static_cast<std::int64_t>(number) <= traits(type).highest;
}

bool is_ordinary(double number) {
  return number == 0 || (std::abs(number) >= 0x1p-125 && std::abs(number) <= 0x1p127);
}

}  // namespace onnxverify::import
