test(
  'second_order',
  executable(
    'test_second_order',
    'algebra_test.cpp',
    'forms_test.cpp',
    'networks_test.cpp',
    dependencies: [executions_dep, sdp_dep],
  ),
  suite: 'soundness',
  timeout: 900,
)
