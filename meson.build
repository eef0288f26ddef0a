project(
  'onnxverify',
  'c',
  'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'c_std=c99', 'buildtype=release', 'warning_level=2'],
)

# Reference arithmetic gives the same bits everywhere only if the compiler fuses nothing by itself.
add_project_arguments('-ffp-contract=off', '-fno-math-errno', language: 'cpp')

source_root = include_directories('src', 'include')

subdir('src')
onnxverify_exe = executable('onnxverify', cli_main, dependencies: cli_dep)
if get_option('tests').allowed()
  subdir('tests')
  subdir('tools/exhaust')
endif
