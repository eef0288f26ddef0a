// Opening an image whose structure can be trusted. validate.cpp is for those from outside.
#include "device/state.h"

namespace onnxverify::device {
namespace {

bool is_aligned(const void* address, std::uintptr_t alignment) {
  return address != nullptr && reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

onnxverify_status check_header(const void* words, std::size_t bytes) {
  if (!is_aligned(words, alignof(Image)) || bytes < sizeof(Image) ||
      image_at(words).magic != kImageMagic) {
    return ONNXVERIFY_BAD_PLAN;
  }
  return image_at(words).version == kImageVersion ? ONNXVERIFY_OK : ONNXVERIFY_UNSUPPORTED_PLAN;
}

}  // namespace

onnxverify_status check_image(const void* words, std::size_t bytes) {
  if (const onnxverify_status status = check_header(words, bytes); status != ONNXVERIFY_OK) {
    return status;
  }
  const Image& image = image_at(words);
  if (image.words > bytes / sizeof(std::uint32_t) ||
      image.checksum != core::plan_checksum(image.at<std::uint32_t>(0), image.words)) {
    return ONNXVERIFY_BAD_PLAN;
  }
  const std::uint32_t missing =
      (image.primitives & ~(ONNXVERIFY_PRIMITIVES)) | (image.functions & ~(ONNXVERIFY_FUNCTIONS));
  return missing == 0 && image.last_rung <= kLastLinkedRung ? ONNXVERIFY_OK
                                                            : ONNXVERIFY_UNSUPPORTED_PLAN;
}

onnxverify_status attach(onnxverify_checker* checker, const void* words, void* workspace,
                         std::size_t workspace_bytes) {
  const Image& image = image_at(words);
  if (checker == nullptr) {
    return ONNXVERIFY_BAD_ARGUMENT;
  }
  if (!is_aligned(workspace, ONNXVERIFY_WORKSPACE_ALIGNMENT) ||
      workspace_bytes < image.places.end) {
    return ONNXVERIFY_BAD_WORKSPACE;
  }
  static_cast<State*>(workspace)->tag = 0;
  *checker = {image.at<std::uint32_t>(0), workspace, image.plan().layer(0).size,
              image.plan().output().size};
  return ONNXVERIFY_OK;
}

extern "C" {

onnxverify_status onnxverify_open(onnxverify_checker* checker, const uint32_t* plan,
                                  size_t plan_bytes, void* workspace, size_t workspace_bytes) {
  const onnxverify_status status = check_image(plan, plan_bytes);
  return status == ONNXVERIFY_OK ? attach(checker, plan, workspace, workspace_bytes) : status;
}

size_t onnxverify_workspace_size(const void* plan, size_t plan_bytes) {
  return check_header(plan, plan_bytes) == ONNXVERIFY_OK ? image_at(plan).places.end : 0;
}

}  // extern "C"

}  // namespace onnxverify::device
