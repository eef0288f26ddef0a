# Firmware around an export folder, which goes in subprojects/onnxverify. firmware.py drives it.
project(
  'firmware',
  'c',
  'cpp',
  default_options: [
    'c_std=c99',
    'cpp_std=c++20',
    'optimization=s',
    'debug=true',
    'warning_level=2',
    'b_staticpic=false',
  ],
)

onnxverify_dep = subproject('onnxverify').get_variable('onnxverify_dep')
bare = ['-nostartfiles', '-Wl,--gc-sections', '-Wl,--no-warn-rwx-segments']
has_board = host_machine.cpu_family() == 'arm'
libraries = has_board ? [] : ['-lgcc']

# Not programs: what these calls alone bring into an image, for its size and its stack.
roots = {
  'check': ['open', 'check'],
  'everything': [
    'open', 'load', 'workspace_size', 'run', 'check', 'check_box', 'check_next', 'resume', 'bound',
    'bound_box', 'largest_radius',
  ],
}
foreach name, calls : roots
  kept = ['-Wl,--entry=onnxverify_check']
  foreach call : calls
    kept += '-Wl,--require-defined=onnxverify_' + call
  endforeach
  executable(
    name + '.elf',
    'memory.c',  # Even empty it helps: with archives alone, ld finds no memset after LTO.
    dependencies: onnxverify_dep,
    link_language: 'c',
    link_args: bare + kept + libraries,
  )
endforeach

foreach program : get_option('programs')
  executable(
    import('fs').stem(program) + '.elf',
    program,
    'board.c',
    # So that a program pays for whole calls, with a Plan that the compiler cannot see.
    c_args: '-fno-lto',
    cpp_args: ['-fno-exceptions', '-I' + meson.current_source_dir() / 'subprojects/onnxverify/src'],
    dependencies: onnxverify_dep,
    link_language: 'c',
    link_args: bare + [meson.get_external_property('memory'), '-T', meson.current_source_dir() / 'cortex_m.ld'],
  )
endforeach
