doctest_dep = dependency('doctest', required: get_option('tests'))
mpfr_dep = dependency('mpfr', required: get_option('tests'))
if not doctest_dep.found() or not mpfr_dep.found()
  subdir_done()
endif

test_main_dep = declare_dependency(
  link_with: static_library('test_main', 'main.cpp', dependencies: doctest_dep),
  # Tests spend more time compiling than running.
  compile_args: ['-O1', '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS'],
  dependencies: doctest_dep,
  include_directories: include_directories('.'),
)

subdir('support')
subdir('core')
subdir('spec')
subdir('import')
subdir('soundness')
subdir('sdp')
subdir('plan')
subdir('search')
subdir('api')
subdir('cli')
subdir('certificate')
subdir('analysis')
subdir('device')
subdir('same_bits')
subdir('python')
subdir('use')
if get_option('fuzzers')
  subdir('fuzz')
endif
test('layers', find_program('python3'), args: files('layers.py'))
