test(
  'analyses',
  executable(
    'test_analyses',
    'budget_test.cpp',
    'commands_test.cpp',
    'ellipsoid_test.cpp',
    'masks_test.cpp',
    'radius_test.cpp',
    dependencies: [samples_dep, executions_dep, dependency('nlohmann_json')],
  ),
  depends: onnxverify_exe,
  env: {'ONNXVERIFY': onnxverify_exe.full_path()},
  timeout: 900,
)

executable(
  'budget_survey',
  'survey.cpp',
  dependencies: [api_dep, executions_dep],
  build_by_default: false,
)
