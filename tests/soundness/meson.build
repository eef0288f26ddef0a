soundness_tests = executable(
  'test_soundness',
  'audit.cpp',
  'execution.cpp',
  'networks.cpp',
  'networks_test.cpp',
  dependencies: [search_dep, reference_dep, test_main_dep, mpfr_dep],
)
test('soundness', soundness_tests, suite: 'soundness', timeout: 900)
