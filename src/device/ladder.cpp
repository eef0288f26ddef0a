#include "device/ladder.h"

namespace onnxverify::device {

using core::kGoesBackward;

namespace {

/// CROWN leaves a Linear layer unrefined before an activation only if nothing before it is refined
/// either. Such a layer keeps its bounds, which a second pass would only find again.
bool depends_on_box_alone(const core::Layer& layer) {
  return layer.activation != 0 && !layer.has(core::Layer::kRefined) &&
         (layer.primitive == core::Primitive::Linear ||
          layer.primitive == core::Primitive::LinearInt8);
}

}  // namespace

Ladder::Ladder(const onnxverify_checker& checker)
    : image_(image_at(checker.plan)),
      state_(*static_cast<State*>(checker.workspace)),
      forward_(image_.plan(), core::device_kernels(), core::Semantics::Float32,
               place(image_.places.forward)) {}

void Ladder::begin(std::uint32_t last_rung, bool bounds_outputs) {
  // Volatile, or the compiler would link memset for these few bytes.
  for (volatile std::uint8_t* byte = place(image_.places.forward); byte != place(0);) {
    *--byte = 0;
  }
  state_.last_rung = static_cast<std::uint8_t>(core::min(last_rung, image_.last_rung));
  state_.bounds_outputs = bounds_outputs;
  if (bounds_outputs) {
    state_.rung = state_.last_rung = core::min<std::uint8_t>(state_.last_rung, ONNXVERIFY_CROWN);
  }
}

void Ladder::find_winners() {
  evaluate();
  state_.work += work_through(plan().output_index());
  read_winners();
}

/// The outputs' lower ends are the centre's values, or else bounds. Any class that is then proved
/// to win all over the box wins at its centre too, so a wrong choice costs only the proof.
void Ladder::read_winners() {
  for (std::uint32_t i = 0; i < image_.contest_count; ++i) {
    const Contest& contest = image_.at<Contest>(image_.contests_at)[i];
    const float* scores = outputs().lower + contest.first_output;
    std::uint32_t best = 0;
    for (std::uint32_t k = 1; k < contest.classes; ++k) {
      best = contest.sign * scores[k] > contest.sign * scores[best] ? k : best;
    }
    state_.winners[i] = contest.first_row + best;
    marks()[contest.first_row + best] = 1;
  }
}

onnxverify_status Ladder::climb(std::uint32_t budget) {
  forward_.keep_relaxations(relaxes());
  forward_.note_magnitude(state_.largest);
  const std::uint64_t start = state_.work;
  onnxverify_status status = ONNXVERIFY_OK;
  while (status == ONNXVERIFY_OK) {
    if (budget != ONNXVERIFY_UNLIMITED && state_.work - start >= budget) {
      status = ONNXVERIFY_OUT_OF_BUDGET;
    } else if (!kGoesBackward || state_.phase == Phase::Forward) {
      status = step_forward();
    } else {
      status = state_.phase == Phase::Refine ? step_refine() : step_rows();
    }
  }
  state_.largest = forward_.largest();
  const bool has_proof = status == ONNXVERIFY_PROVED && !state_.bounds_outputs;
  state_.tag = status == ONNXVERIFY_OUT_OF_BUDGET ? pause_tag(image_)
               : has_proof                        ? proof_tag(image_)
                                                  : 0;
  return status;
}

onnxverify_status Ladder::step_forward() {
  const std::uint32_t index = state_.layer;
  state_.work += work_through(index) - (index == 0 ? 0 : work_through(index - 1));
  if (kGoesBackward && state_.has_first_bounds && depends_on_box_alone(plan().layer(index))) {
    forward_.keep(index);
  } else if (forward_.step(index) != core::Fault::None) {
    return box_unproved();
  }
  const bool refines =
      (state_.rung >= ONNXVERIFY_CROWN && plan().layer(index).has(core::Layer::kRefined)) ||
      (state_.bounds_outputs && index == plan().output_index());
  if (!relaxes() || !refines) {
    return leave_layer();
  }
  state_.phase = Phase::Refine;
  state_.cursor = 0;
  return ONNXVERIFY_OK;
}

onnxverify_status Ladder::step_refine() {
  const core::Layer& layer = plan().layer(state_.layer);
  core::End ends[kMaxLanes];
  const std::uint32_t count = core::take_ends(forward_, layer, state_.cursor, ends, image_.lanes);
  for (std::uint32_t lane = 0; lane < count; ++lane) {
    state_.work += work_through(state_.layer);
  }
  if (count == 0) {
    return leave_layer();
  }
  core::Backward<float> pass = backward();
  core::refine(pass, state_.layer, ends, count);
  return ONNXVERIFY_OK;
}

onnxverify_status Ladder::leave_layer() {
  state_.phase = Phase::Forward;
  if (++state_.layer < plan().layer_count()) {
    return ONNXVERIFY_OK;
  }
  if (state_.bounds_outputs) {
    return ONNXVERIFY_PROVED;
  }
  if (!relaxes()) {
    read_winners();
  }
  for (std::uint32_t index = 0; index < image_.row_count; ++index) {
    Terms terms;
    gather(index, terms);
    judge(index, core::interval_bound(forward_, terms.first, terms.count));
  }
  if (all_clauses_excluded()) {
    return box_proved();
  }
  if (!relaxes()) {
    return ONNXVERIFY_UNKNOWN;
  }
  state_.rung = core::max<std::uint8_t>(state_.rung, ONNXVERIFY_ROWS);
  state_.phase = Phase::Rows;
  state_.cursor = 0;
  return ONNXVERIFY_OK;
}

onnxverify_status Ladder::step_rows() {
  std::uint32_t open[kMaxLanes];
  std::uint32_t count = 0;
  for (; count < image_.lanes && state_.cursor < image_.row_count; ++state_.cursor) {
    if (marks()[state_.cursor] == 0) {
      open[count++] = state_.cursor;
      state_.work += work_through(plan().output_index());
    }
  }
  if (count == 0) {
    return box_unproved();
  }
  core::Backward<float> pass = backward();
  // Only splitting, and a row with terms on the input, have a use for the input's coefficients.
  pass.begin(count, forward_.has_tuned_kernels() && state_.last_rung != ONNXVERIFY_SPLIT &&
                        image_.claims_read_input == 0);
  for (std::uint32_t index = plan().layer_count(); index-- > 0;) {
    for (std::uint32_t lane = 0; lane < count; ++lane) {
      Terms terms;
      gather(open[lane], terms);
      core::seed_terms(pass, index, terms.first, terms.count, lane);
    }
    pass.substitute(index);
  }
  for (std::uint32_t lane = 0; lane < count; ++lane) {
    judge(open[lane], pass.lower_bound(lane));
    if (state_.last_rung == ONNXVERIFY_SPLIT && marks()[open[lane]] == 0) {
      weigh_inputs(&pass, lane);
    }
  }
  return all_clauses_excluded() ? box_proved() : ONNXVERIFY_OK;
}

void Ladder::gather(std::uint32_t index, Terms& terms) const {
  const Row& own = row(index);
  terms.first = image_.at<Term>(own.terms_at);
  terms.count = own.term_count;
  if (own.contest != 0) {
    terms.pair[0] = *terms.first;
    terms.pair[1] = *image_.at<Term>(row(state_.winners[own.contest - 1]).terms_at);
    terms.pair[1].coefficient = -terms.pair[1].coefficient;
    terms.first = terms.pair;
    terms.count = 2;
  }
}

void Ladder::judge(std::uint32_t index, float lower_bound) {
  if (marks()[index] == 0 && lower_bound >= row(index).threshold) {
    marks()[index] = state_.depth + 1;
  }
}

bool Ladder::all_clauses_excluded() const {
  const auto* word = image_.at<std::uint32_t>(image_.clauses_at);
  for (const std::uint32_t* end = word + image_.clause_words; word != end;) {
    std::uint32_t marked = 0;
    for (std::uint32_t left = *word++; left > 0; --left) {
      marked |= marks()[*word++];
    }
    if (marked == 0) {
      return false;
    }
  }
  return true;
}

/// An input promises its width times its coefficient in an open row. Without one, its width.
void Ladder::weigh_inputs(const core::Backward<float>* pass, std::uint32_t lane) {
  const core::Layer& input = plan().layer(0);
  for (std::uint32_t i = 0; i < input.size; ++i) {
    float score = box().upper[i] - box().lower[i];
    if (pass != nullptr) {
      score *= core::test_bit(pass->active(input), i)
                   ? core::abs(pass->coefficients(input)[i * pass->lanes() + lane])
                   : 0;
    }
    if (score > state_.split_score) {
      state_.split_score = score;
      state_.split_input = i;
    }
  }
}

/// Goes to the next half that waits. Halves share their boundary, so together they are the box.
onnxverify_status Ladder::box_proved() {
  for (; kGoesBackward && state_.depth > 0; --state_.depth) {
    Split& split = splits()[state_.depth - 1];
    const core::Interval<float> half = box()[split.input];
    if (split.in_upper_half != 0) {
      box().lower[split.input] = split.outer_end;
      continue;
    }
    box().set(split.input, {half.upper, split.outer_end});
    split.outer_end = half.lower;
    split.in_upper_half = 1;
    return restart();
  }
  return ONNXVERIFY_PROVED;
}

onnxverify_status Ladder::box_unproved() {
  if (!kGoesBackward || state_.last_rung < ONNXVERIFY_CROWN) {
    return ONNXVERIFY_UNKNOWN;
  }
  if (state_.rung < ONNXVERIFY_CROWN) {
    state_.rung = ONNXVERIFY_CROWN;
    state_.has_first_bounds = state_.phase == Phase::Rows;
    return restart();
  }
  if (state_.last_rung != ONNXVERIFY_SPLIT || state_.depth == image_.split_depth) {
    return ONNXVERIFY_UNKNOWN;
  }
  if (state_.split_score == 0) {
    weigh_inputs(nullptr, 0);
  }
  const std::uint32_t input = state_.split_input;
  splits()[state_.depth++] = {input, 0, box().upper[input]};
  box().upper[input] = box()[input].middle();
  state_.rung = ONNXVERIFY_SPLIT;
  state_.has_first_bounds = false;
  return restart();
}

/// Rows that were excluded over a box around this one stay excluded.
onnxverify_status Ladder::restart() {
  for (std::uint32_t index = 0; state_.depth > 0 && index < image_.row_count; ++index) {
    marks()[index] = marks()[index] > state_.depth ? 0 : marks()[index];
  }
  state_.phase = Phase::Forward;
  state_.layer = 0;
  state_.split_score = 0;
  return ONNXVERIFY_OK;
}

}  // namespace onnxverify::device
