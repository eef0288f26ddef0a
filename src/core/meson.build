core_sources = files(
  'activation.cpp',
  'backward.cpp',
  'elementary.cpp',
  'forward.cpp',
  'plan.cpp',
  'portable_kernels.cpp',
  'primitives/activation_layer.cpp',
  'primitives/affine.cpp',
  'primitives/linear.cpp',
  'primitives/maximum.cpp',
  'primitives/movement.cpp',
  'primitives/normalize.cpp',
  'primitives/product.cpp',
  'primitives/softmax.cpp',
  'primitives/softmax_errors.cpp',
  'primitives/sources.cpp',
  'refine.cpp',
)
core_dep = declare_dependency(
  link_with: static_library(
    'onnxverify_core',
    core_sources,
    include_directories: source_root,
    cpp_args: ['-fno-exceptions', '-fno-rtti'],
  ),
  include_directories: source_root,
)
