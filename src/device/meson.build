# The device's own code, for tests and subprojects. Firmware builds it from an export folder.
device_sources = files('api.cpp', 'kernels.cpp', 'ladder.cpp', 'load.cpp', 'open.cpp', 'validate_plan.cpp')
device_dep = declare_dependency(
  link_with: static_library(
    'onnxverify_device',
    device_sources,
    cpp_args: ['-fno-exceptions', '-fno-rtti'],
    dependencies: core_dep,
  ),
  dependencies: core_dep,
)
