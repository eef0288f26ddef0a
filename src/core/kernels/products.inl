// The two matrix kernels. The including namespace supplies Ops<T>: a vector type, its width, its
// operations, and how many vectors and columns to keep in registers.

/// `Sums` of Apply's three sums for `Vectors` vectors of outputs. The last holds `tail` of them.
template <class T, class Weight, int Sums, int Vectors>
void apply_block(const Apply<T, Weight>& job, std::uint32_t first, std::uint32_t tail) {
  using O = Ops<T>;
  typename O::Vector sums[Sums][Vectors];
  ONNXVERIFY_UNROLL for (int s = 0; s < Sums; ++s) {
    ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
      sums[s][v] = O::set(0);
    }
  }
  for (const ApplyTerm<T>*term = job.terms, *end = term + job.count; term != end; ++term) {
    const Weight* row = job.weights + first + term->weights;
    const T factors[3] = {term->center, term->radius, term->magnitude};
    ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
      const auto weight = O::load_weights(row + v * O::kWidth, v == Vectors - 1 ? tail : O::kWidth);
      ONNXVERIFY_UNROLL for (int s = 0; s < Sums; ++s) {
        sums[s][v] = O::mul_add(s == 0 ? weight : O::abs(weight), O::set(factors[s]), sums[s][v]);
      }
    }
  }
  T* const targets[3] = {job.center, job.spread, job.magnitude};
  ONNXVERIFY_UNROLL for (int s = 0; s < Sums; ++s) {
    ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
      T* target = targets[s] + first + v * O::kWidth;
      const std::uint32_t count = v == Vectors - 1 ? tail : O::kWidth;
      O::store_some(job.accumulates ? sums[s][v] + O::load_some(target, count) : sums[s][v], target,
                    count);
    }
  }
}

template <class T, class Weight, int Sums>
void apply_sums(const Apply<T, Weight>& job) {
  constexpr std::uint32_t kWidth = Ops<T>::kWidth;
  constexpr int kVectors = Ops<T>::kApplyVectors;
  std::uint32_t first = 0;
  for (; job.outputs - first > (kVectors - 1) * kWidth; first += kVectors * kWidth) {
    const std::uint32_t rest = job.outputs - first - (kVectors - 1) * kWidth;
    apply_block<T, Weight, Sums, kVectors>(job, first, min(rest, kWidth));
    if (rest <= kWidth) {
      return;
    }
  }
  for (; first < job.outputs; first += kWidth) {
    apply_block<T, Weight, Sums, 1>(job, first, min(job.outputs - first, kWidth));
  }
}

template <class T, class Weight>
void apply(const Apply<T, Weight>& job) {
  if (job.magnitude != nullptr) {
    apply_sums<T, Weight, 3>(job);
  } else if (job.spread != nullptr) {
    apply_sums<T, Weight, 2>(job);
  } else {
    apply_sums<T, Weight, 1>(job);
  }
}

template <class T, class Weight, int Vectors, int Columns>
ONNXVERIFY_INLINE void combine_term(CombineTerm term, std::uint32_t shift, const T* source,
                                    std::size_t lanes, const Weight* (&weights)[Columns],
                                    typename Ops<T>::Vector (&sums)[Columns][Vectors]) {
  using O = Ops<T>;
  typename O::Vector rows[Vectors];
  ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
    rows[v] = O::load(source + term.neuron * lanes + v * O::kWidth);
  }
  ONNXVERIFY_UNROLL for (int c = 0; c < Columns; ++c) {
    const auto weight = O::set(static_cast<T>(weights[c][term.weights + shift]));
    ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
      sums[c][v] = O::mul_add(rows[v], weight, sums[c][v]);
    }
  }
}

template <class T, class Weight, int Vectors, int Columns>
void combine_block(const Combine<T, Weight>& job, const std::uint32_t* columns,
                   std::uint32_t lane) {
  using O = Ops<T>;
  typename O::Vector sums[Columns][Vectors];
  const Weight* weights[Columns];
  ONNXVERIFY_UNROLL for (int c = 0; c < Columns; ++c) {
    weights[c] = job.weights + std::size_t{columns[c]} * job.weight_stride;
    ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
      sums[c][v] = O::set(0);
    }
  }
  const T* source = job.source + lane;
  const std::size_t lanes = job.lanes;
  const std::uint32_t shift = kOnDevice ? 0 : job.weights_shift;
  const CombineTerm* term = job.terms;
  const CombineTerm* const end = term + job.count;
  // With few sums each would wait for its own last result, so every other term goes to a second
  // set.
  if constexpr (O::kWidth > 1 && Columns * Vectors <= 4) {
    typename O::Vector others[Columns][Vectors];
    ONNXVERIFY_UNROLL for (int i = 0; i < Columns * Vectors; ++i) {
      others[i / Vectors][i % Vectors] = O::set(0);
    }
    for (; end - term >= 2; term += 2) {
      combine_term(term[0], shift, source, lanes, weights, sums);
      combine_term(term[1], shift, source, lanes, weights, others);
    }
    ONNXVERIFY_UNROLL for (int i = 0; i < Columns * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] =
          sums[i / Vectors][i % Vectors] + others[i / Vectors][i % Vectors];
    }
  }
  for (; term != end; ++term) {
    combine_term(*term, shift, source, lanes, weights, sums);
  }
  T* const base = job.target + lane;
  const std::size_t stride = job.target_stride * lanes;
  const bool accumulates = job.accumulates;
  ONNXVERIFY_UNROLL for (int c = 0; c < Columns; ++c) {
    ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
      T* target = base + columns[c] * stride + v * O::kWidth;
      O::store(accumulates ? sums[c][v] + O::load(target) : sums[c][v], target);
    }
  }
}

/// As many columns as fill blocks of `Columns`, then the rest in narrower blocks.
template <class T, class Weight, int Vectors, int Columns>
void combine_columns(const Combine<T, Weight>& job, std::uint32_t first, std::uint32_t lane) {
  for (; first + Columns <= job.column_count; first += Columns) {
    combine_block<T, Weight, Vectors, Columns>(job, job.columns + first, lane);
  }
  if constexpr (Columns > 1) {
    if (first < job.column_count) {
      combine_columns<T, Weight, Vectors, Ops<T>::narrower(Columns)>(job, first, lane);
    }
  }
}

template <class T, class Weight, int Vectors = Ops<T>::kCombineVectors>
void combine_lanes(const Combine<T, Weight>& job, std::uint32_t lane) {
  constexpr std::uint32_t kLanes = Vectors * Ops<T>::kWidth;
  for (; lane + kLanes <= job.lanes; lane += kLanes) {
    combine_columns<T, Weight, Vectors, Ops<T>::columns_for(Vectors)>(job, 0, lane);
  }
  if constexpr (Vectors > 1) {
    combine_lanes<T, Weight, Vectors - 1>(job, lane);
  }
}

template <class T, class Weight>
void combine(const Combine<T, Weight>& job) {
  combine_lanes<T, Weight>(job, 0);
}
