core_sources = files('activation.cpp', 'elementary.cpp')
core_dep = declare_dependency(
  link_with: static_library(
    'onnxverify_core',
    core_sources,
    include_directories: source_root,
    cpp_args: ['-fno-exceptions', '-fno-rtti'],
  ),
  include_directories: source_root,
)
