/* Checks the region's own centre. Exits with 0 if the claims are proved. */
#include <stdio.h>

#include "onnxverify_model.h"

static onnxverify_model_workspace workspace;

int main(void) {
  onnxverify_checker checker;
  onnxverify_status status = onnxverify_model_open(&checker, &workspace);
  if (status == ONNXVERIFY_OK) {
    status = onnxverify_check(&checker, onnxverify_model_sample, NULL, ONNXVERIFY_SPLIT,
                              ONNXVERIFY_UNLIMITED, NULL);
  }
  if (status == ONNXVERIFY_PROVED) {
    puts("proved");
    return 0;
  }
  printf("not proved: status %d\n", (int)status);
  return 1;
}
