// Steps of the backward pass that treat each neuron by itself. Needs Ops<T>, as products.inl does.

/// Adds terms to the constants of `Vectors` vectors of lanes, and takes off its own rounding.
///
/// Terms are summed in blocks, so the depth of the sum is a block's length plus the number of
/// blocks, and its error at most g(depth) times the `mass`: the total magnitude of the terms.
template <class T, int Vectors>
class Total {
  using O = Ops<T>;
  using Vector = typename O::Vector;

 public:
  ONNXVERIFY_INLINE Total() {
    ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
      block_[v] = total_[v] = mass_[v] = O::set(0);
    }
  }

  /// The least of a * y, for y in [lower, upper].
  ONNXVERIFY_INLINE void add(int v, Vector a, Vector lower, Vector upper) {
    const Vector term = a * O::if_positive(a, lower, upper);
    block_[v] = block_[v] + term;
    mass_[v] = mass_[v] + O::abs(term);
  }

  ONNXVERIFY_INLINE void end_block() {
    ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
      total_[v] = total_[v] + block_[v];
      block_[v] = O::set(0);
    }
    ++blocks_;
  }

  /// No block had more than `block_length` terms, and no term more than two roundings of its own.
  ONNXVERIFY_INLINE void add_to(T* constant, std::uint32_t block_length) {
    const T mass_error = growth<T>(blocks_ * block_length + 4);
    const auto factor = O::set(growth<T>(block_length + blocks_ + 3) * (1 + mass_error));
    ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Vector sum = O::load(constant + v * O::kWidth) + total_[v];
      const Vector error = O::mul_add(mass_[v], factor, O::abs(sum) * O::set(3 * kUnit<T>));
      O::store(sum - error, constant + v * O::kWidth);
    }
  }

 private:
  Vector block_[Vectors];
  Vector total_[Vectors];
  Vector mass_[Vectors];
  std::uint32_t blocks_ = 0;
};

/// Runs `Step<T, Vectors>::run` over all lanes, in the widest blocks that fit.
template <template <class, int> class Step, class T, class Job, int Vectors = Ops<T>::kRowVectors>
void for_all_lanes(const Tile<T>& tile, const Job& job, std::uint32_t lane) {
  constexpr std::uint32_t kLanes = Vectors * Ops<T>::kWidth;
  for (; lane + kLanes <= tile.lanes; lane += kLanes) {
    Step<T, Vectors>::run(tile, job, lane);
  }
  if constexpr (Vectors > 1) {
    for_all_lanes<Step, T, Job, Vectors / 2>(tile, job, lane);
  }
}

template <template <class, int> class Step, class T, class Job>
void run_step(const Tile<T>& tile, const Job& job) {
  for_all_lanes<Step>(tile, job, 0);
}

template <class T>
struct LineReader {
  LineArrays<T> lines;

  [[nodiscard]] ONNXVERIFY_INLINE bool scales() const { return lines.lower_slope != nullptr; }
  ONNXVERIFY_INLINE Interval<T> intercepts(std::uint32_t j) {
    return {lines.lower_intercept[j], lines.upper_intercept[j]};
  }
  [[nodiscard]] ONNXVERIFY_INLINE Interval<T> slopes(std::uint32_t j) const {
    return {lines.lower_slope[j], lines.upper_slope[j]};
  }
};

/// Neurons come in rising order, so the place in the period seldom needs a division.
template <class T>
struct AffineReader {
  AffineArrays<T> affine;
  std::uint32_t period_start = 0;

  [[nodiscard]] ONNXVERIFY_INLINE bool scales() const { return affine.scale != nullptr; }
  ONNXVERIFY_INLINE Interval<T> intercepts(std::uint32_t j) {
    if (j - period_start >= affine.period) {
      period_start = j - j % affine.period;
    }
    const T shift = affine.shift != nullptr ? affine.shift[j - period_start] : 0;
    return {shift - affine.slack[j], shift + affine.slack[j]};
  }
  [[nodiscard]] ONNXVERIFY_INLINE Interval<T> slopes(std::uint32_t j) const {
    return Interval<T>::point(affine.scale[j - period_start]);
  }
};

/// A positive coefficient takes the lower line and a negative one the upper.
template <class T, int Vectors>
struct Substitute {
  using O = Ops<T>;

  template <class Reader>
  static void run(const Tile<T>& tile, Reader reader, std::uint32_t lane) {
    Total<T, Vectors> total;
    T* const base = tile.coefficients + lane;
    const std::size_t lanes = tile.lanes;
    const std::uint32_t* const active = tile.active;
    for (std::uint32_t word = 0, words = words_for(tile.size); word < words; ++word) {
      if (active[word] == 0) {
        continue;
      }
      for (std::uint32_t rest = active[word]; rest != 0; rest &= rest - 1) {
        const std::uint32_t j = word * kWordBits + lowest_bit(rest);
        const Interval<T> intercepts = reader.intercepts(j);
        T* row = base + j * lanes;
        ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
          const auto a = O::load(row + v * O::kWidth);
          total.add(v, a, O::set(intercepts.lower), O::set(intercepts.upper));
        }
        if (reader.scales()) {
          const Interval<T> slopes = reader.slopes(j);
          ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
            const auto a = O::load(row + v * O::kWidth);
            const auto slope = O::if_positive(a, O::set(slopes.lower), O::set(slopes.upper));
            O::store(a * slope, row + v * O::kWidth);
          }
        }
      }
      total.end_block();
    }
    total.add_to(tile.constant + lane, min(tile.size, kWordBits));
  }
};

template <class T>
void substitute_lines(const Tile<T>& tile, const LineArrays<T>& lines) {
  run_step<Substitute>(tile, LineReader<T>{lines});
}

template <class T>
void substitute_affine(const Tile<T>& tile, const AffineArrays<T>& affine) {
  run_step<Substitute>(tile, AffineReader<T>{affine});
}

/// A blend of valid lines is valid. Positions are clamped here, NaN included, so any will do.
template <class T, int Vectors>
struct SubstituteTuned {
  using O = Ops<T>;
  using Vector = typename O::Vector;

  static ONNXVERIFY_INLINE Vector clamp(Vector position, T lowest) {
    const Vector floor = O::set(lowest);
    const Vector one = O::set(1);
    return O::if_positive(position - one, one, O::if_positive(position - floor, position, floor));
  }

  static ONNXVERIFY_INLINE Vector blend(const T (&three)[3], Vector position) {
    const Vector step =
        O::if_positive(position, O::set(three[2] - three[1]), O::set(three[1] - three[0]));
    return O::mul_add(position, step, O::set(three[1]));
  }

  static void run(const Tile<T>& tile, const Tuned<T>& job, std::uint32_t lane) {
    Total<T, Vectors> total;
    const std::size_t lanes = tile.lanes;
    for (std::uint32_t i = 0; i < job.count; ++i) {
      const std::size_t j = job.neuron[i];
      const std::size_t slot = job.slot[i];
      ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
        const std::size_t at = lane + v * O::kWidth;
        T* row = tile.coefficients + j * lanes + at;
        const Vector a = O::load(row);
        O::store(a, job.seen + slot * lanes + at);
        if (job.fans == nullptr) {
          const Vector slope = clamp(O::load(job.positions + slot * lanes + at), 0);
          total.add(v, a, O::set(job.lines.lower_intercept[j]),
                    O::set(job.lines.upper_intercept[j]));
          O::store(a * O::if_positive(a, slope, O::set(job.lines.upper_slope[j])), row);
        } else {
          const Fan<T>* fans = job.fans + 2 * slot;
          const Vector low = clamp(O::load(job.positions + 2 * slot * lanes + at), -1);
          const Vector high = clamp(O::load(job.positions + (2 * slot + 1) * lanes + at), -1);
          total.add(v, a, blend(fans[0].intercept, low), blend(fans[1].intercept, high));
          O::store(a * O::if_positive(a, blend(fans[0].slope, low), blend(fans[1].slope, high)),
                   row);
        }
      }
      if (i % kWordBits == kWordBits - 1) {
        total.end_block();
      }
    }
    total.end_block();
    total.add_to(tile.constant + lane, kWordBits);
  }
};

/// Whichever order a neuron's contributions are added in, the error is at most g(additions) times
/// their total magnitude, so each contribution pays for its own share.
template <class T, int Vectors>
struct ChargeMerges {
  using O = Ops<T>;

  static void run(const Tile<T>& tile, const Scatter<T>& job, std::uint32_t lane) {
    Total<T, Vectors> total;
    for (std::uint32_t word = job.first / kWordBits; word * kWordBits < job.last; ++word) {
      const std::uint32_t members = word_within(tile.active, word, job.first, job.last);
      if (members == 0) {
        continue;
      }
      for (std::uint32_t rest = members; rest != 0; rest &= rest - 1) {
        const std::size_t j = word * kWordBits + lowest_bit(rest);
        T magnitude = 0;
        for (std::uint32_t k = 0; k < job.width; ++k) {
          const std::size_t i = job.index != nullptr ? job.index[j * job.width + k] : j - job.first;
          magnitude += i == kNoElement ? 0 : max(-job.target_lower[i], job.target_upper[i]);
        }
        const T error = magnitude * job.merge_error + kDust<T>;
        ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
          const auto a = O::load(tile.coefficients + j * tile.lanes + lane + v * O::kWidth);
          total.add(v, a, O::set(-error), O::set(error));
        }
      }
      total.end_block();
    }
    total.add_to(tile.constant + lane, kWordBits);
  }
};

template <class T>
ONNXVERIFY_INLINE void move_row(const T* source, T sign, T* target, std::size_t lanes, bool adds) {
  using O = Ops<T>;
  for (std::size_t lane = 0; lane < lanes; lane += O::kWidth) {
    const auto moved = O::load(source + lane) * O::set(sign);
    O::store(adds ? moved + O::load(target + lane) : moved, target + lane);
  }
}

template <class T>
void scatter(const Tile<T>& tile, const Scatter<T>& scatter_job) {
  const Scatter<T> job = scatter_job;
  const std::size_t lanes = tile.lanes;
  if (job.merge_error != 0) {
    run_step<ChargeMerges>(tile, job);
  }
  for (std::uint32_t word = job.first / kWordBits; word * kWordBits < job.last; ++word) {
    for (std::uint32_t rest = word_within(tile.active, word, job.first, job.last); rest != 0;
         rest &= rest - 1) {
      const std::size_t j = word * kWordBits + lowest_bit(rest);
      const T* source = tile.coefficients + j * lanes;
      for (std::uint32_t k = 0; k < job.width; ++k) {
        const auto i = job.index != nullptr ? job.index[j * job.width + k]
                                            : static_cast<std::uint32_t>(j - job.first);
        if (i != kNoElement && test_bit(job.target_live, i)) {
          move_row(source, job.sign, job.target + i * lanes, lanes, test_bit(job.target_active, i));
          set_bit(job.target_active, i);
        }
      }
    }
  }
}

/// With t = sum of spread[j] * A[j], the row becomes A[i] + gather[i] * t and gains t * offset.
/// Rounding makes t wrong by g(n) times its mass, on a z of known magnitude, and each new
/// coefficient wrong by g(2) times its two parts, on an x of known magnitude.
template <class T, int Vectors>
struct Couple {
  using O = Ops<T>;
  using Vector = typename O::Vector;

  static void run(const Tile<T>& tile, const Coupling<T>& job, std::uint32_t lane) {
    const T sums = 1 + growth<T>(2 * tile.size + 4);
    const Vector on_z = O::set(growth<T>(tile.size + 1) * sums * job.z_magnitude + kDust<T>);
    const Vector on_x = O::set(growth<T>(3) * sums * job.x_magnitude + kDust<T>);
    const T* const upper_spread = job.upper_spread != nullptr ? job.upper_spread : job.spread;
    Total<T, Vectors> total;
    ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
      T* const rows = tile.coefficients + lane + v * O::kWidth;
      Vector t = O::set(0);
      Vector t_mass = O::set(0);
      for (std::size_t j = 0; j < tile.size; ++j) {
        const Vector a = O::load(rows + j * tile.lanes);
        const Vector term = a * O::if_positive(a, O::set(job.spread[j]), O::set(upper_spread[j]));
        t = t + term;
        t_mass = t_mass + O::abs(term);
      }
      Vector mass = O::set(0);
      for (std::size_t i = 0; i < tile.size; ++i) {
        const Vector a = O::load(rows + i * tile.lanes);
        const Vector shared = t * O::set(job.gather[i]);
        mass = mass + (O::abs(a) + O::abs(shared));
        O::store(a + shared, rows + i * tile.lanes);
      }
      total.add(v, t, O::set(job.offset.lower), O::set(job.offset.upper));
      total.add(v, O::mul_add(t_mass, on_z, mass * on_x), O::set(-1), O::set(-1));
    }
    total.end_block();
    total.add_to(tile.constant + lane, 2);
  }
};
