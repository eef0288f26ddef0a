// A whole convolution between two tiles, in either direction. Needs Ops<T> and the core's kernels.
//
// Tap t joins input i and output o where t = i + padding - o * stride. So the place of a weight is
// a part that depends on the source neuron alone plus a part that depends on the target alone. The
// source neurons that one line of targets reads are listed once, as a band, and each target's terms
// are then a run of that list.

/// Lists a term for each member i of `count` bits: `first`, plus i neurons and i * step weights. It
/// may write a vector's worth past the end that it returns.
HWY_INLINE CombineTerm* list_members(std::uint32_t members, std::uint32_t count, CombineTerm first,
                                     std::uint32_t step, CombineTerm* terms) {
  const hn::ScalableTag<std::uint32_t> tag;
  constexpr std::uint32_t kLanes = hn::MaxLanes(tag);
  for (std::uint32_t done = 0; done < count; done += kLanes) {
    const std::uint64_t bits = (members >> done) & ((1U << kLanes) - 1);
    const auto mask = hn::LoadMaskBits(tag, reinterpret_cast<const std::uint8_t*>(&bits));
    const auto places = hn::Compress(hn::Iota(tag, 0) + hn::Set(tag, done), mask);
    hn::StoreInterleaved2(places + hn::Set(tag, first.neuron),
                          places * hn::Set(tag, step) + hn::Set(tag, first.weights), tag,
                          &terms->neuron);
    terms += __builtin_popcountll(bits);
  }
  return terms;
}

/// The same as plain numbers from `first`.
HWY_INLINE std::uint32_t* list_members(std::uint32_t members, std::uint32_t count,
                                       std::uint32_t first, std::uint32_t* numbers) {
  const hn::ScalableTag<std::uint32_t> tag;
  constexpr std::uint32_t kLanes = hn::MaxLanes(tag);
  for (std::uint32_t done = 0; done < count; done += kLanes) {
    const std::uint64_t bits = (members >> done) & ((1U << kLanes) - 1);
    const auto mask = hn::LoadMaskBits(tag, reinterpret_cast<const std::uint8_t*>(&bits));
    hn::StoreU(hn::Compress(hn::Iota(tag, 0) + hn::Set(tag, first + done), mask), tag, numbers);
    numbers += __builtin_popcountll(bits);
  }
  return numbers;
}

template <class T>
class Sweeper {
 public:
  Sweeper(const Sweep<T>& job, simd::SweepPlan& plan) : job_(job), plan_(plan) {
    product_.columns = plan.columns.data();
    product_.weights = job.weights;
    product_.weight_stride = plan.column_weights;
    product_.source = job.source;
    product_.target_stride = 1;
    product_.lanes = job.lanes;
  }

  void run_image(std::uint32_t image) {
    const simd::SweepAxis& across = plan_.across;
    const simd::SweepAxis::Stop* listed = nullptr;
    for (const simd::SweepAxis::Stop& line : across.stops) {
      if (listed == nullptr || listed->first != line.first || listed->end != line.end) {
        list_band(image * plan_.source_image, line);
        listed = &line;
      }
      for (const simd::SweepAxis::Stop& stop : plan_.along.stops) {
        multiply(plan_.starts[stop.first], plan_.starts[stop.end],
                 image * plan_.target_image + line.neuron + stop.neuron, stop.columns,
                 line.weights + stop.weights);
      }
    }
  }

 private:
  void list_band(std::uint32_t image_start, const simd::SweepAxis::Stop& line) {
    const std::uint32_t channels = plan_.source_channels;
    const std::uint32_t step = plan_.term_weights;
    const std::uint32_t* const active = job_.source_active;
    const std::span across = std::span(plan_.across.sources).first(line.end).subspan(line.first);
    CombineTerm* const band = plan_.band.data();
    CombineTerm* next = band;
    std::uint32_t* start = plan_.starts.data();
    for (const CombineTerm along : plan_.along.sources) {
      *start++ = static_cast<std::uint32_t>(next - band);
      for (const CombineTerm source : across) {
        for (std::uint32_t done = 0; done < channels; done += kWordBits) {
          const std::uint32_t first = image_start + along.neuron + source.neuron + done;
          const std::uint32_t count = min(channels - done, kWordBits);
          next = list_members(bits_from(active, first, count), count,
                              {first, along.weights + source.weights + done * step}, step, next);
        }
      }
    }
    *start = static_cast<std::uint32_t>(next - band);
  }

  /// Lists the wanted targets of [first, first + count) and gives each a value. Returns whether the
  /// kernel must add to them.
  bool list_columns(std::uint32_t first, std::uint32_t count) {
    std::uint32_t* const active = job_.target_active;
    const bool adds = active == nullptr || next_bit(active, first, first + count) != first + count;
    std::uint32_t* next = plan_.columns.data();
    for (std::uint32_t done = 0; done < count; done += kWordBits) {
      const std::uint32_t at = first + done;
      const std::uint32_t size = min(count - done, kWordBits);
      const std::uint32_t wanted = bits_from(job_.wanted, at, size);
      next = list_members(wanted, size, done, next);
      if (active == nullptr) {
        continue;
      }
      for (std::uint32_t empty = adds ? wanted & ~bits_from(active, at, size) : 0; empty != 0;
           empty &= empty - 1) {
        std::fill_n(job_.target + std::size_t{at + lowest_bit(empty)} * job_.lanes, job_.lanes, 0);
      }
      set_bits_from(active, at, size, wanted);
    }
    product_.column_count = static_cast<std::uint32_t>(next - plan_.columns.data());
    return adds;
  }

  HWY_INLINE void multiply(std::uint32_t first_term, std::uint32_t end, std::uint32_t first_column,
                           std::uint32_t columns, std::uint32_t weights) {
    if (first_term == end) {
      return;
    }
    product_.accumulates = list_columns(first_column, columns);
    product_.target = job_.target + std::size_t{first_column} * job_.lanes;
    product_.weights_shift = weights;
    if (job_.goes_forwards ||
        std::size_t{end - first_term} * product_.column_count < kManyWeights) {
      run_chunks(first_term, end);
    } else {
      run_panels(first_term, end);
    }
  }

  HWY_INLINE void run_chunks(std::uint32_t first_term, std::uint32_t end) {
    for (; first_term < end; first_term += job_.chunk) {
      product_.terms = plan_.band.data() + first_term;
      product_.count = min(end - first_term, job_.chunk);
      combine(product_);
      product_.accumulates = true;
    }
  }

  /// The same chunks, in an order that suits the caches. A panel of sources stays near at hand,
  /// while a few columns at a time run along their weights.
  void run_panels(std::uint32_t first_term, std::uint32_t end) {
    constexpr std::uint32_t kPanelBytes = 1U << 17U;
    const std::uint32_t panel =
        job_.chunk * max<std::uint32_t>(1, kPanelBytes / (job_.chunk * job_.lanes * sizeof(T)));
    const std::uint32_t columns = product_.column_count;
    for (bool adds = product_.accumulates; first_term < end; first_term += panel, adds = true) {
      for (std::uint32_t done = 0; done < columns; done += kColumnGroup) {
        product_.columns = plan_.columns.data() + done;
        product_.column_count = min(columns - done, kColumnGroup);
        product_.accumulates = adds;
        run_chunks(first_term, min(end, first_term + panel));
      }
    }
    product_.columns = plan_.columns.data();
  }

  /// A whole number of the kernel's blocks, whatever the lanes.
  static constexpr std::uint32_t kColumnGroup = 24;

  const Sweep<T> job_;
  simd::SweepPlan& plan_;
  Combine<T> product_{};
};

/// With a group for each channel, a target has one term for each tap, and no list is worth making.
template <class T>
class DepthwiseSweeper {
  using O = Ops<T>;

 public:
  DepthwiseSweeper(const Sweep<T>& job, simd::SweepPlan& plan) : job_(job), plan_(plan) {}

  void run_image(std::uint32_t image) {
    for (const simd::SweepAxis::Stop& line : plan_.across.stops) {
      for (const simd::SweepAxis::Stop& stop : plan_.along.stops) {
        for (std::uint32_t done = 0; done < plan_.source_channels; done += kWordBits) {
          run_channels(line, stop, image, done);
        }
      }
    }
  }

 private:
  /// A word of channels at one position.
  void run_channels(const simd::SweepAxis::Stop& line, const simd::SweepAxis::Stop& stop,
                    std::uint32_t image, std::uint32_t channel) {
    const std::uint32_t size = min(plan_.source_channels - channel, kWordBits);
    CombineTerm* const taps = plan_.band.data();
    std::uint32_t* const members = plan_.starts.data();
    std::uint32_t count = 0;
    std::uint32_t reached = 0;
    for (std::uint32_t i = line.first; i < line.end; ++i) {
      for (std::uint32_t k = stop.first; k < stop.end; ++k) {
        const CombineTerm across = plan_.across.sources[i];
        const CombineTerm along = plan_.along.sources[k];
        taps[count] = {image * plan_.source_image + across.neuron + along.neuron + channel,
                       across.weights + along.weights + line.weights + stop.weights + channel};
        members[count] = bits_from(job_.source_active, taps[count].neuron, size);
        reached |= members[count];
        count += members[count] != 0 ? 1 : 0;
      }
    }
    const std::uint32_t first = image * plan_.target_image + line.neuron + stop.neuron + channel;
    reached &= bits_from(job_.wanted, first, size);
    std::uint32_t held = ~0U;
    if (job_.target_active != nullptr) {
      held = bits_from(job_.target_active, first, size);
      set_bits_from(job_.target_active, first, size, reached);
    }
    for (std::uint32_t done = 0; done < count; done += job_.chunk, held = ~0U) {
      const Position at = {first, reached, held, done, min(count, done + job_.chunk)};
      for_all_lanes<Sums, T>({nullptr, nullptr, 0, job_.lanes, nullptr}, std::pair(this, at), 0);
    }
  }

  struct Position {
    std::uint32_t first;
    std::uint32_t reached;
    /// The channels whose targets hold a value to add to.
    std::uint32_t held;
    std::uint32_t first_tap;
    std::uint32_t end_tap;
  };

  template <class, int Vectors>
  struct Sums {
    static void run(const Tile<T>& tile, const std::pair<DepthwiseSweeper*, Position>& both,
                    std::uint32_t lane) {
      // What a neuron that is not active holds, so that skipping it takes no branch.
      alignas(64) static constexpr T kZeros[Vectors * O::kWidth] = {};
      const Position at = both.second;
      const Sweep<T> job = both.first->job_;
      const CombineTerm* const taps = both.first->plan_.band.data();
      const std::uint32_t* const members = both.first->plan_.starts.data();
      const std::size_t lanes = tile.lanes;
      for (std::uint32_t rest = at.reached; rest != 0; rest &= rest - 1) {
        const std::uint32_t channel = lowest_bit(rest);
        typename O::Vector sums[Vectors];
        ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
          sums[v] = O::set(0);
        }
        for (std::uint32_t tap = at.first_tap; tap < at.end_tap; ++tap) {
          const T* const rows[2] = {kZeros,
                                    job.source + (taps[tap].neuron + channel) * lanes + lane};
          const T* row = rows[(members[tap] >> channel) & 1U];
          const auto weight = O::set(job.weights[taps[tap].weights + channel]);
          ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
            sums[v] = O::mul_add(O::load(row + v * O::kWidth), weight, sums[v]);
          }
        }
        T* target = job.target + (at.first + channel) * lanes + lane;
        const T* before = ((at.held >> channel) & 1U) != 0 ? target : kZeros;
        ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
          O::store(sums[v] + O::load(before + v * O::kWidth), target + v * O::kWidth);
        }
      }
    }
  };

  const Sweep<T> job_;
  simd::SweepPlan& plan_;
};

template <class Method, class T>
void sweep_by(const Sweep<T>& job) {
  Method sweeper(job, simd::plan_sweep(*job.geometry, job.window, job.goes_forwards));
  for (std::uint32_t image = job.window.images.lower; image <= job.window.images.upper; ++image) {
    sweeper.run_image(image);
  }
}

template <class T>
void sweep(const Sweep<T>& job) {
  if (job.geometry->is_depthwise()) {
    sweep_by<DepthwiseSweeper<T>>(job);
  } else {
    sweep_by<Sweeper<T>>(job);
  }
}
