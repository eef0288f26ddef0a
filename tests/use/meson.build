python3 = find_program('python3')

# The tutorial ends on an emulated board.
foreach page, suites : {'README.md': [], 'docs/tutorial.md': ['device']}
  test(
    import('fs').name(page),
    python3,
    args: [files('test_manual.py'), onnxverify_exe, meson.project_source_root() / page],
    suite: suites,
    timeout: 600,
  )
endforeach

# A plain program cannot link to a sanitized library.
if get_option('b_sanitize') == 'none' and meson.can_run_host_binaries()
  test(
    'install',
    python3,
    args: files('test_install.py'),
    depends: [onnxverify_exe, onnxverify_lib, manual_files, get_variable('python_package', [])],
    env: {'BUILD': meson.project_build_root(), 'PYTHONPATH_OF_BUILD': get_variable('python_path', '')},
    timeout: 600,
  )
endif
