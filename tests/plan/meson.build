test(
  'plan',
  executable(
    'test_plan',
    'claims_test.cpp',
    'planner_test.cpp',
    dependencies: [executions_dep, plan_dep, mpfr_dep],
  ),
  suite: 'soundness',
  timeout: 300,
)
