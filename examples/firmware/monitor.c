/* Streams readings, and acts on the model's outputs only where its claims are proved for all that
 * the sensor could have meant. On the emulated board the sensor is standard input. */
#include "board.h"
#include "onnxverify_model.h"

/* A check gets a slice of work between two turns of the control loop, and so many slices. */
enum { kSliceWork = 10000, kSlices = 50 };

static onnxverify_model_workspace workspace;
static float reading[ONNXVERIFY_MODEL_INPUTS];
static float outputs[ONNXVERIFY_MODEL_OUTPUTS];

static void act(const float* decision) {
  (void)decision; /* Drive the actuator here. */
  board_print("act: proved\n");
}

static void fall_back(onnxverify_status status) {
  /* Hold, slow down or ask a person here. */
  board_print(status < 0                           ? "fall back: bad reading or set-up\n"
              : status == ONNXVERIFY_OUT_OF_BUDGET ? "fall back: out of time\n"
                                                   : "fall back: unknown\n");
}

static onnxverify_status check_in_slices(const onnxverify_checker* checker) {
  onnxverify_status status =
      onnxverify_check(checker, reading, NULL, ONNXVERIFY_SPLIT, kSliceWork, NULL);
  for (int slice = 1; slice < kSlices && status == ONNXVERIFY_OUT_OF_BUDGET; ++slice) {
    /* Other work can run here. */
    status = onnxverify_resume(checker, kSliceWork, NULL);
  }
  return status;
}

int main(void) {
  onnxverify_checker checker;
  if (onnxverify_model_open(&checker, &workspace) != ONNXVERIFY_OK) {
    return 1;
  }
  while (board_read(reading, sizeof reading)) {
    const onnxverify_status status = check_in_slices(&checker);
    if (status == ONNXVERIFY_PROVED &&
        onnxverify_run(&checker, reading, outputs) == ONNXVERIFY_OK) {
      act(outputs);
    } else {
      fall_back(status);
    }
  }
  return 0;
}
