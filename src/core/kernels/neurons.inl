// Steps of the interval pass that treat each neuron by itself: plain loops without branches, which
// the compiler turns into the vectors of the including target.

/// Magnitudes are compared by their bits, with the sign shifted out. That puts NaN above infinity.
template <class T>
ONNXVERIFY_INLINE Bits<T> magnitude_bits(T x) {
  return __builtin_bit_cast(Bits<T>, x) << 1U;
}

/// Enclose's arithmetic, on scalars or on vectors V whose operators round as scalars do.
///
/// Radius and slack are sums of products of non-negative numbers, with at most 11 roundings on any
/// path from the job's fields to an end. So the factors are rounded up for all, once.
template <class T>
struct Enclosure {
  static constexpr T kOutward = 1 + 14 * kUnit<T>;
  T sum_error;
  T inflation = (1 + sum_error) * kOutward;
  T floor;
  T on_shift;
  T on_center;
  T on_spread;
  T on_magnitude;
  T on_backward;

  ONNXVERIFY_INLINE explicit Enclosure(const Enclose<T>& job)
      : sum_error(job.sum_error),
        floor(job.underflow * kOutward + kDust<T>),
        on_shift(job.on_shift * kOutward),
        on_center(job.on_value * kOutward),
        on_spread(job.on_value * inflation),
        on_magnitude(job.on_magnitude * inflation),
        on_backward(job.backward_error * inflation) {}

  /// The radius about the shifted centre. With `KeepsSlack`, abs(W) m in `slack` becomes the slack.
  template <bool KeepsSlack, class V>
  ONNXVERIFY_INLINE V radius(V center_size, V shifted_size, V spread, V shift_magnitude,
                             V& slack) const {
    V error = floor + on_shift * shift_magnitude;
    if constexpr (KeepsSlack) {
      spread += sum_error * slack;
      error = error + on_magnitude * slack + on_spread * spread + on_center * center_size;
      slack = error + on_backward * slack;
    }
    return error + inflation * spread + 3 * kUnit<T> * shifted_size;
  }
};

template <class T, bool KeepsSlack>
T enclose_all(const Enclose<T>& job) {
  const Enclosure<T> enclosure(job);
  T* __restrict lower = job.center_to_lower;
  T* __restrict upper = job.spread_to_upper;
  T* __restrict slacks = job.magnitude_to_slack;
  const float* shift = job.shift;
  const float* shift_magnitude = job.shift_magnitude;
  auto peak = magnitude_bits(job.peak);
  const T* const end = lower + job.count;
  do {
    const T shifted = *lower + *shift++;
    T slack = KeepsSlack ? *slacks : 0;
    const T radius = enclosure.template radius<KeepsSlack, T>(abs(*lower), abs(shifted), *upper,
                                                              *shift_magnitude++, slack);
    if constexpr (KeepsSlack) {
      *slacks++ = slack;
    }
    *lower++ = shifted - radius;
    *upper++ = shifted + radius;
    peak = max(peak, magnitude_bits(abs(shifted) + radius));
  } while (lower != end);
  return from_bits<T>(peak >> 1U);
}

template <class T>
ONNXVERIFY_OWN_FRAME T enclose(const Enclose<T>& job) {
  return kGoesBackward && job.magnitude_to_slack != nullptr ? enclose_all<T, true>(job)
                                                            : enclose_all<T, false>(job);
}

template <class T>
void relu_relax(const T* __restrict lower, const T* __restrict upper, std::size_t size,
                T* __restrict lower_slope, T* __restrict lower_intercept, T* __restrict upper_slope,
                T* __restrict upper_intercept) {
  for (std::size_t j = 0; j < size; ++j) {
    const Interval<T> x = {lower[j], upper[j]};
    // Padded for a slope of 1, so that the intercept serves every lower slope in [0, 1].
    const Lines<T> lines = padded(relu_lines(x), x.magnitude());
    lower_slope[j] = lines.lower.slope;
    lower_intercept[j] = lines.lower.intercept;
    upper_slope[j] = lines.upper.slope;
    upper_intercept[j] = lines.upper.intercept;
  }
}

template <class T>
void relu_bounds(const T* __restrict lower, const T* __restrict upper, std::uint32_t size,
                 T* __restrict out_lower, T* __restrict out_upper) {
  for (std::size_t j = 0; j < size; ++j) {
    const Interval<T> y = relu_range(Interval<T>{lower[j], upper[j]});
    out_lower[j] = y.lower;
    out_upper[j] = y.upper;
  }
}

template <class T>
void relu(const T* lower, const T* upper, std::uint32_t size, T* out_lower, T* out_upper,
          const LineArrays<T>& lines) {
  if (!kOnDevice && lines.lower_slope != nullptr) {
    relu_relax(lower, upper, size, lines.lower_slope, lines.lower_intercept, lines.upper_slope,
               lines.upper_intercept);
  }
  relu_bounds(lower, upper, size, out_lower, out_upper);
}

template <class T>
T survey(const T* lower, const T* upper, std::uint32_t size, std::uint32_t* live) {
  auto largest = magnitude_bits(T(0));
  for (std::size_t base = 0; base < size; base += kWordBits) {
    const auto count = min(static_cast<std::uint32_t>(size - base), kWordBits);
    const T* low = lower + base;
    const T* high = upper + base;
    std::uint32_t word = 0;
    for (std::uint32_t i = 0; i < count; ++i) {
      const auto magnitude = max(magnitude_bits(low[i]), magnitude_bits(high[i]));
      largest = max(largest, magnitude);
      word |= static_cast<std::uint32_t>(magnitude != 0) << i;
    }
    live[base / kWordBits] = word;
  }
  return from_bits<T>(largest >> 1U);
}

template <class T>
constexpr Kernels<T> kernel_table(std::uint32_t lane_multiple) {
  constexpr bool kCouples = is_linked(Primitive::Softmax) || is_linked(Primitive::Normalize);
  Kernels<T> table = {lane_multiple,
                      apply<T, float>,
                      enclose<T>,
                      relu<T>,
                      survey<T>,
                      combine<T, float>,
                      substitute_lines<T>,
                      substitute_affine<T>,
                      nullptr,
                      scatter<T>,
                      nullptr};
  if constexpr (kTunes) {
    table.substitute_tuned = run_step<SubstituteTuned, T, Tuned<T>>;
  }
  if constexpr (kCouples) {
    table.couple = run_step<Couple, T, Coupling<T>>;
  }
  return table;
}
