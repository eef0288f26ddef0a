executions_dep = declare_dependency(
  link_with: static_library(
    'executions',
    'execution.cpp',
    'layered_networks.cpp',
    'networks.cpp',
    dependencies: [reference_dep, test_main_dep],
  ),
  dependencies: [reference_dep, test_main_dep],
)

test(
  'bounds',
  executable(
    'test_bounds',
    'audit.cpp',
    'cases_test.cpp',
    'kernels_test.cpp',
    'networks_test.cpp',
    'sweep_test.cpp',
    'planes_test.cpp',
    dependencies: [executions_dep, plan_dep, simd_dep, mpfr_dep],
  ),
  suite: 'soundness',
  timeout: 900,
)
test(
  'verdicts',
  executable(
    'test_verdicts',
    'ends_test.cpp',
    'proposals_test.cpp',
    'search_test.cpp',
    dependencies: [executions_dep, search_dep],
  ),
  suite: 'soundness',
  timeout: 900,
)
