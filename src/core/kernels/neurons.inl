// Steps of the interval pass that treat each neuron by itself: plain loops without branches, which
// the compiler turns into the vectors of the including target.

template <class T, bool KeepsSlack>
void enclose_all(const Enclose<T>& enclose_job) {
  const Enclose<T> job = enclose_job;
  T* __restrict lower = job.center_to_lower;
  T* __restrict upper = job.spread_to_upper;
  T* __restrict slack = job.magnitude_to_slack;
  const T inflation = up(1 + job.sum_error);
  for (std::size_t j = 0; j < job.count; ++j) {
    const T center = lower[j];
    T radius = upper[j] * inflation;
    T error = job.on_shift * job.shift_magnitude[j] + job.underflow;
    if constexpr (KeepsSlack) {
      const T magnitude = slack[j] * inflation;
      radius += job.sum_error * magnitude;
      error += job.on_magnitude * magnitude + job.on_value * (abs(center) + radius);
      slack[j] = up<12>(error + job.backward_error * magnitude);
    }
    const T shifted = center + job.shift[j];
    radius = up<14>(radius + error + 3 * kUnit<T> * abs(shifted));
    lower[j] = shifted - radius;
    upper[j] = shifted + radius;
  }
}

template <class T>
void enclose(const Enclose<T>& job) {
  if (kGoesBackward && job.magnitude_to_slack != nullptr) {
    enclose_all<T, true>(job);
  } else {
    enclose_all<T, false>(job);
  }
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

/// Magnitudes are compared by their bits, which puts NaN above infinity.
template <class T>
T survey(const T* lower, const T* upper, std::uint32_t size, std::uint32_t* live) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  Bits largest = 0;
  for (std::size_t base = 0; base < size; base += kWordBits) {
    const auto count = min(static_cast<std::uint32_t>(size - base), kWordBits);
    const T* low = lower + base;
    const T* high = upper + base;
    std::uint32_t word = 0;
    for (std::uint32_t i = 0; i < count; ++i) {
      const Bits magnitude =
          max(__builtin_bit_cast(Bits, abs(low[i])), __builtin_bit_cast(Bits, abs(high[i])));
      largest = max(largest, magnitude);
      word |= static_cast<std::uint32_t>(magnitude != 0) << i;
    }
    live[base / kWordBits] = word;
  }
  return __builtin_bit_cast(T, largest);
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
