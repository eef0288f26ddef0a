# All of the checker is linked here, with nothing of search: it cannot come to depend on it.
test(
  'checker',
  executable(
    'checker_test',
    'checker_test.cpp',
    dependencies: [executions_dep, certificate_dep.as_link_whole(), support_dep],
  ),
  timeout: 300,
)
test(
  'certificates',
  executable(
    'certificates_test',
    '../import/model_builder.cpp',
    'links_test.cpp',
    'replay_test.cpp',
    dependencies: [executions_dep, samples_dep, schema_dep, dependency('nlohmann_json')],
  ),
  depends: onnxverify_exe,
  env: {'ONNXVERIFY': onnxverify_exe.full_path()},
  timeout: 900,
)
