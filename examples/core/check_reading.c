/* Checks a reading against the plan.bin that `onnxverify export` wrote.
 * Usage: check_reading PLAN VALUE... */
#include <onnxverify/device.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostInputs = 1024 };

static uint32_t plan[1 << 18];
static uint64_t workspace[1 << 17];
static float reading[kMostInputs];

int main(int argc, char** argv) {
  FILE* file = argc > 1 ? fopen(argv[1], "rb") : NULL;
  if (file == NULL) {
    fputs("usage: check_reading PLAN VALUE...\n", stderr);
    return 2;
  }
  const size_t plan_bytes = fread(plan, 1, sizeof plan, file);
  fclose(file);

  onnxverify_checker checker;
  onnxverify_status status =
      onnxverify_load(&checker, plan, plan_bytes, workspace, sizeof workspace);
  if (status != ONNXVERIFY_OK) {
    fprintf(stderr, "cannot load the Plan: status %d\n", (int)status);
    return 2;
  }
  if (checker.inputs > kMostInputs || checker.inputs != (uint32_t)argc - 2) {
    fprintf(stderr, "the Plan takes %lu values\n", (unsigned long)checker.inputs);
    return 2;
  }
  for (uint32_t i = 0; i < checker.inputs; ++i) {
    char* end = NULL;
    reading[i] = strtof(argv[i + 2], &end);
    if (end == argv[i + 2] || *end != '\0') {
      fprintf(stderr, "not a number: %s\n", argv[i + 2]);
      return 2;
    }
  }
  status = onnxverify_check(&checker, reading, NULL, ONNXVERIFY_SPLIT, ONNXVERIFY_UNLIMITED, NULL);
  puts(status == ONNXVERIFY_PROVED ? "proved" : "not proved");
  return status == ONNXVERIFY_PROVED ? 0 : 1;
}
