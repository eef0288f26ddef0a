test(
  'spec',
  executable(
    'spec_test',
    'constraints_test.cpp',
    'exact_test.cpp',
    'files_test.cpp',
    'region_test.cpp',
    'vnnlib_test.cpp',
    dependencies: [test_main_dep, spec_dep, mpfr_dep, dependency('zlib')],
  ),
  timeout: 300,
)
