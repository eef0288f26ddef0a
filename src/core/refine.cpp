#include "core/refine.h"

namespace onnxverify::core {

template <class T>
void seed_ends(Backward<T>& pass, const Layer& layer, const End* ends, std::uint32_t count) {
  for (std::uint32_t lane = 0; lane < count; ++lane) {
    pass.add_term(layer, ends[lane].neuron, lane, ends[lane].upper != 0 ? T(-1) : T(1));
  }
}

template <class T>
void refine(Backward<T>& pass, std::uint32_t index, const End* ends, std::uint32_t count) {
  const Layer& layer = pass.plan().layer(index);
  pass.begin(count, true);
  seed_ends(pass, layer, ends, count);
  pass.substitute_from(index);
  const BoundArrays<T> bounds = pass.forward().bounds(layer);
  for (std::uint32_t lane = 0; lane < count; ++lane) {
    tighten_end(bounds, ends[lane], pass.lower_bound(lane));
  }
}

template <class T>
void seed_terms(Backward<T>& pass, std::uint32_t index, const RowTerm<T>* terms,
                std::uint32_t count, std::uint32_t lane) {
  const Layer& layer = pass.plan().layer(index);
  for (const RowTerm<T>* term = terms; term != terms + count; ++term) {
    if (term->layer != index) {
      continue;
    }
    pass.add_term(layer, term->neuron, lane, term->coefficient);
    if (term->uncertainty != 0) {
      const T magnitude = pass.forward().bounds(layer)[term->neuron].magnitude();
      pass.add_constant(lane, -up(term->uncertainty * magnitude));
    }
  }
}

template <class T>
T interval_bound(const Forward<T>& forward, const RowTerm<T>* terms, std::uint32_t count) {
  T bound = 0;
  for (const RowTerm<T>* term = terms; term != terms + count; ++term) {
    const Interval<T> y = forward.bounds(forward.plan().layer(term->layer))[term->neuron];
    T least = term->coefficient * (term->coefficient > 0 ? y.lower : y.upper);
    if (abs(term->coefficient) != 1 || term->uncertainty != 0) {
      least = down(down(least) - up(term->uncertainty * y.magnitude()));
    }
    bound = bound == 0 || least == 0 || bound == -least ? bound + least : down(bound + least);
  }
  return is_finite(bound) ? bound : -kInfinity<T>;
}

#define ONNXVERIFY_INSTANTIATE(T)                                                         \
  template void seed_ends(Backward<T>&, const Layer&, const End*, std::uint32_t);         \
  template void refine(Backward<T>&, std::uint32_t, const End*, std::uint32_t);           \
  template void seed_terms(Backward<T>&, std::uint32_t, const RowTerm<T>*, std::uint32_t, \
                           std::uint32_t);                                                \
  template T interval_bound(const Forward<T>&, const RowTerm<T>*, std::uint32_t);
ONNXVERIFY_FOR_EACH_SCALAR(ONNXVERIFY_INSTANTIATE)

}  // namespace onnxverify::core
