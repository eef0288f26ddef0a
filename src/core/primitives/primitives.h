// The table of primitives. Each is three rules, in one source file of this folder:
//
//   evaluate    its float32 value;
//   bound       its interval from its inputs' bounds and, if wanted, its relaxation;
//   substitute  one step of the backward pass, through that relaxation.
#pragma once

#include "core/backward.h"

namespace onnxverify::core {

template <Primitive Kind>
struct Rules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer);
  template <class T>
  static Fault bound(Forward<T>& forward, const Layer& layer);
  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer);
};

/// Calls `use` with the primitive's rules. Only linked primitives are referred to.
template <unsigned Kind = 0, class Use>
void with_rule(Primitive primitive, Use use) {
  if constexpr (Kind < static_cast<unsigned>(Primitive::Count)) {
    if constexpr (is_linked(Primitive{Kind})) {
      if (primitive == Primitive{Kind}) {
        return use(Rules<Primitive{Kind}>{});
      }
    }
    with_rule<Kind + 1>(primitive, use);
  }
}

/// Makes `Rules<Primitive::KIND>` from a struct with the same three members.
#define ONNXVERIFY_DEFINE_RULES(KIND, ...)                                                     \
  template <>                                                                                  \
  void Rules<Primitive::KIND>::evaluate(const Forward<float>& workspace, const Layer& layer) { \
    __VA_ARGS__::evaluate(workspace, layer);                                                   \
  }                                                                                            \
  ONNXVERIFY_DEFINE_SCALAR_RULES(float, KIND, __VA_ARGS__)                                     \
  ONNXVERIFY_ON_HOST(ONNXVERIFY_DEFINE_SCALAR_RULES(double, KIND, __VA_ARGS__))

#define ONNXVERIFY_DEFINE_SCALAR_RULES(T, KIND, ...)                                   \
  template <>                                                                          \
  template <>                                                                          \
  Fault Rules<Primitive::KIND>::bound<T>(Forward<T> & forward, const Layer& layer) {   \
    return __VA_ARGS__::bound(forward, layer);                                         \
  }                                                                                    \
  template <>                                                                          \
  template <>                                                                          \
  void Rules<Primitive::KIND>::substitute<T>(Backward<T> & pass, const Layer& layer) { \
    __VA_ARGS__::substitute(pass, layer);                                              \
  }

#ifdef ONNXVERIFY_FLOAT_ONLY
#define ONNXVERIFY_ON_HOST(...)
#else
#define ONNXVERIFY_ON_HOST(...) __VA_ARGS__
#endif

/// The four arrays of `size` lines that begin at `first`.
template <class T>
LineArrays<T> line_arrays(T* first, std::size_t size) {
  return {first, first + size, first + 2 * size, first + 3 * size};
}

template <class T>
void set_lines(const LineArrays<T>& arrays, std::uint32_t j, const Lines<T>& lines) {
  arrays.lower_slope[j] = lines.lower.slope;
  arrays.lower_intercept[j] = lines.lower.intercept;
  arrays.upper_slope[j] = lines.upper.slope;
  arrays.upper_intercept[j] = lines.upper.intercept;
}

/// The flat lines of a value that is only known to lie in `y`.
template <class T>
Lines<T> flat_lines(Interval<T> y) {
  return {{0, y.lower}, {0, y.upper}};
}

}  // namespace onnxverify::core
