samples_dep = declare_dependency(
  compile_args: '-DONNXVERIFY_SOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  dependencies: [test_main_dep, api_dep],
)

test(
  'api',
  executable('api_test', 'examples_test.cpp', 'verifier_test.cpp', dependencies: samples_dep),
  timeout: 300,
)
