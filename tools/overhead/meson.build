benchmark(
  'overhead',
  python,
  args: [files('calls.py'), executable('calls', 'calls.cpp', dependencies: api_dep)],
  depends: python_package,
  env: {'PYTHONPATH': python_path},
  verbose: true,
)
