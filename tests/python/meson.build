test(
  'report',
  find_program('python3'),
  args: ['-B', files('test_report.py')],
  depends: onnxverify_exe,
  env: {'ONNXVERIFY': onnxverify_exe.full_path()},
  timeout: 120,
)

if is_variable('python_package')
  test(
    'python',
    python,
    args: ['-B', files('test_package.py')],
    depends: python_package,
    env: {'PYTHONPATH': python_path},
    timeout: 120,
  )
endif
