// Opening an image that came from outside: everything around the core Plan is checked here.
#include "device/state.h"
#include "device/validate_plan.h"

namespace onnxverify::device {
namespace {

using Term = core::RowTerm<float>;

template <class Record>
bool holds(const Image& image, std::uint32_t at, std::uint32_t count) {
  return within(at, times(count, kWordsOf<Record>), image.words);
}

bool plan_fits(const Image& image) {
  if (image.words >= kCountLimit || image.plan_at > image.words ||
      !is_safe(image.plan(), image.words - image.plan_at)) {
    return false;
  }
  const core::Plan plan = image.plan();
  const core::Layout layout =
      image.last_rung == ONNXVERIFY_INTERVALS ? core::Layout::IntervalsOnly : core::Layout::Compact;
  // Work that always grows is what lets a budget end a check.
  const auto* work = image.at<std::uint32_t>(0);
  if (!holds<std::uint32_t>(image, image.work_at, plan.layer_count()) || work[image.work_at] == 0) {
    return false;
  }
  return plan.header().layout == layout && image.reach_stride <= 1 &&
         holds<Reach>(image, image.reaches_at, image.reach_stride != 0 ? plan.layer(0).size : 1);
}

bool rows_fit(const Image& image) {
  if (!holds<Row>(image, image.rows_at, image.row_count)) {
    return false;
  }
  const core::Plan plan = image.plan();
  for (std::uint32_t index = 0; index < image.row_count; ++index) {
    const Row& row = image.at<Row>(image.rows_at)[index];
    if (!holds<Term>(image, row.terms_at, row.term_count) || row.contest > image.contest_count ||
        (row.contest != 0 && row.term_count != 1)) {
      return false;
    }
    for (std::uint32_t k = 0; k < row.term_count; ++k) {
      const Term& term = image.at<Term>(row.terms_at)[k];
      if (term.layer >= plan.layer_count() || term.neuron >= plan.layer(term.layer).size) {
        return false;
      }
    }
  }
  return true;
}

bool clauses_fit(const Image& image) {
  if (!holds<std::uint32_t>(image, image.clauses_at, image.clause_words)) {
    return false;
  }
  std::uint32_t left = 0;
  for (std::uint32_t k = 0; k < image.clause_words; ++k) {
    const std::uint32_t word = image.at<std::uint32_t>(image.clauses_at)[k];
    if (left != 0 && word >= image.row_count) {
      return false;
    }
    left = left == 0 ? word : left - 1;
  }
  return left == 0;
}

bool contests_fit(const Image& image) {
  if (image.contest_count > kMaxContests ||
      !holds<Contest>(image, image.contests_at, image.contest_count)) {
    return false;
  }
  for (std::uint32_t index = 0; index < image.contest_count; ++index) {
    const Contest& contest = image.at<Contest>(image.contests_at)[index];
    if (contest.classes == 0 || !within(contest.first_row, contest.classes, image.row_count) ||
        !within(contest.first_output, contest.classes, image.plan().output().size)) {
      return false;
    }
    for (std::uint32_t k = 0; k < contest.classes; ++k) {
      if (image.at<Row>(image.rows_at)[contest.first_row + k].contest != index + 1) {
        return false;
      }
    }
  }
  return true;
}

bool workspace_fits(const Image& image) {
  if (image.lanes == 0 || image.lanes > kMaxLanes || image.split_depth > kMaxSplitDepth) {
    return false;
  }
  const Places places = places_for(image, image.plan());
  return places.marks == image.places.marks && places.forward == image.places.forward &&
         places.backward == image.places.backward && places.end == image.places.end;
}

}  // namespace

extern "C" onnxverify_status onnxverify_load(onnxverify_checker* checker, const void* plan,
                                             size_t plan_bytes, void* workspace,
                                             size_t workspace_bytes) {
  if (const onnxverify_status status = check_image(plan, plan_bytes); status != ONNXVERIFY_OK) {
    return status;
  }
  const Image& image = image_at(plan);
  const bool fits = plan_fits(image) && rows_fit(image) && clauses_fit(image) &&
                    contests_fit(image) && workspace_fits(image);
  return fits ? attach(checker, plan, workspace, workspace_bytes) : ONNXVERIFY_BAD_PLAN;
}

}  // namespace onnxverify::device
