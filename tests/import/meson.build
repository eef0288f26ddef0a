test(
  'import',
  executable(
    'import_test',
    'constants_test.cpp',
    'control_test.cpp',
    'images_test.cpp',
    'indices_test.cpp',
    'machine_learning_test.cpp',
    'model_builder.cpp',
    'model_test.cpp',
    'operators_test.cpp',
    'patterns_test.cpp',
    'quantization_test.cpp',
    cpp_args: '-DONNXVERIFY_OPERATORS_PAGE="@0@"'.format(
      meson.project_source_root() / 'docs/operators.md',
    ),
    dependencies: [test_main_dep, import_dep, schema_dep, reference_dep],
  ),
  timeout: 300,
)
