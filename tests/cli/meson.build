test(
  'cli',
  executable(
    'cli_test',
    'commands_test.cpp',
    'numbers_test.cpp',
    dependencies: [samples_dep, cli_dep, mpfr_dep, dependency('nlohmann_json')],
  ),
  depends: onnxverify_exe,
  env: {'ONNXVERIFY': onnxverify_exe.full_path()},
  timeout: 300,
)
