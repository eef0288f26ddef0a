/* Runs the core on Plans and boxes from standard input, on a board or as a Linux program.
 *
 * A job is the size of a Plan, the Plan, and the two corners of a box. Its answer is the outputs at
 * the lower corner, and then their lower and upper bounds by intervals and by CROWN. */
#include "board.h"
#include "onnxverify/device.h"

enum { kDone, kNoRoom, kCutShort, kNotLoaded, kRefused };
enum { kMostValues = 1024, kPlanWords = 1 << 16, kWorkspaceWords = 1 << 18 };

static uint32_t plan[kPlanWords];
static uint32_t workspace[kWorkspaceWords];
static float lower[kMostValues], upper[kMostValues];
static float output_lower[kMostValues], output_upper[kMostValues];

static int answer(const onnxverify_checker* checker) {
  const size_t bytes = checker->outputs * sizeof(float);
  const onnxverify_rung rungs[] = {ONNXVERIFY_INTERVALS, ONNXVERIFY_CROWN};
  if (onnxverify_run(checker, lower, output_lower) != ONNXVERIFY_OK) {
    return kRefused;
  }
  board_write(output_lower, bytes);
  for (int i = 0; i < 2; ++i) {
    if (onnxverify_bound_box(checker, lower, upper, rungs[i], output_lower, output_upper) < 0) {
      return kRefused;
    }
    board_write(output_lower, bytes);
    board_write(output_upper, bytes);
  }
  return kDone;
}

static int serve(uint32_t plan_bytes) {
  onnxverify_checker checker;
  if (plan_bytes > sizeof plan) {
    return kNoRoom;
  }
  if (!board_read(plan, plan_bytes)) {
    return kCutShort;
  }
  if (onnxverify_load(&checker, plan, plan_bytes, workspace, sizeof workspace) != ONNXVERIFY_OK) {
    return kNotLoaded;
  }
  if (checker.inputs > kMostValues || checker.outputs > kMostValues) {
    return kNoRoom;
  }
  const size_t bytes = checker.inputs * sizeof(float);
  return board_read(lower, bytes) && board_read(upper, bytes) ? answer(&checker) : kCutShort;
}

int main(void) {
  int status = kDone;
  for (uint32_t plan_bytes = 0; status == kDone && board_read(&plan_bytes, sizeof plan_bytes);) {
    status = serve(plan_bytes);
  }
  return status;
}
