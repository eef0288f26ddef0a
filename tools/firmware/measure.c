/* The program of tools/emulate: one check of the exported sample, and then its bounds. */
#include "board.h"
#include "onnxverify_model.h"

static onnxverify_model_workspace workspace;

/* It is written out as it lies in memory. */
static struct {
  uint64_t ticks;
  onnxverify_report report;
  uint32_t ticks_per_million;
  uint32_t stack_bytes;
  int32_t status;
  uint32_t outputs;
  float lower[ONNXVERIFY_MODEL_OUTPUTS];
  float upper[ONNXVERIFY_MODEL_OUTPUTS];
} result;

static onnxverify_status bound(const onnxverify_checker* checker) {
  return onnxverify_bound(checker, onnxverify_model_sample, NULL, ONNXVERIFY_CROWN, result.lower,
                          result.upper);
}

int main(void) {
  onnxverify_checker checker;
  uint32_t budget = 0;
  if (!board_read(&budget, sizeof budget) ||
      onnxverify_model_open(&checker, &workspace) != ONNXVERIFY_OK) {
    return 1;
  }
  result.ticks_per_million = board_ticks_per_million_instructions();
  board_paint_stack();
  uint64_t start = board_ticks();
  result.status = onnxverify_check(&checker, onnxverify_model_sample, NULL, ONNXVERIFY_SPLIT,
                                   budget, &result.report);
  const int has_claims = result.status != ONNXVERIFY_NO_CLAIMS;
  if (!has_claims) {
    start = board_ticks();
    bound(&checker);
  }
  result.ticks = board_ticks() - start;
  result.stack_bytes = board_stack_used();
  if (has_claims) {
    bound(&checker);
  }
  result.outputs = ONNXVERIFY_MODEL_OUTPUTS;
  board_write(&result, sizeof result);
  return 0;
}
