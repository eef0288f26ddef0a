function_tests = static_library(
  'function_tests',
  'activation_cases_test.cpp',
  'activation_test.cpp',
  'elementary_test.cpp',
  include_directories: source_root,
  dependencies: [test_main_dep, mpfr_dep],
)
test(
  'functions',
  executable('test_functions', link_whole: function_tests, dependencies: [core_dep, test_main_dep, mpfr_dep]),
  suite: 'core',
  timeout: 300,
)

# Firmware may let its compiler fuse products with sums, so the same cases run on such a build.
fused_args = ['-ffp-contract=fast'] + (host_machine.cpu_family() == 'x86_64' ? ['-mfma'] : [])
fused_probe = 'int main() { volatile float x = 0; return x * x + x; }'
if meson.can_run_host_binaries() and meson.get_compiler('cpp').run(
  fused_probe,
  args: fused_args + ['-O2'],
  name: 'fused multiply-add',
).returncode() == 0
  test(
    'functions with FMA',
    executable(
      'test_functions_fused',
      '../../src/core/activation.cpp',
      '../../src/core/elementary.cpp',
      cpp_args: fused_args + ['-O2'],
      include_directories: source_root,
      link_whole: function_tests,
      dependencies: [test_main_dep, mpfr_dep],
    ),
    suite: 'core',
    timeout: 300,
  )
endif
