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
float_arguments = ['-ffp-contract=off', '-fno-math-errno']
add_project_arguments(float_arguments, language: 'cpp')

source_root = include_directories('src', 'include')

if get_option('fuzzers')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'cpp')
endif

has_host = get_option('host').disable_auto_if(meson.is_subproject()).allowed()
subdir('src')
if not has_host
  subdir_done()
endif

onnxverify_exe = executable('onnxverify', cli_main, dependencies: cli_dep, install: true, install_tag: 'bin')
subdir('src/install')
subdir('src/python')
if get_option('tests').disable_auto_if(meson.is_subproject()).allowed()
  subdir('tests')
  subdir('tools/exhaust')
endif
if is_variable('python_package')
  subdir('tools/overhead')
endif
