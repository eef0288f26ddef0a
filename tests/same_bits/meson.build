same_bits_test = executable('test_same_bits', 'same_bits_test.cpp', dependencies: [samples_dep, executions_dep])
driver_sources = files('driver.c', 'hosted_board.c')
board_folder = '../../tools/firmware'

native_driver = executable(
  'driver',
  driver_sources,
  include_directories: board_folder,
  dependencies: device_dep,
)
test(
  'same bits from a device Plan',
  same_bits_test,
  depends: native_driver,
  env: {'DRIVER': '\'@0@\''.format(native_driver.full_path())},
  timeout: 300,
)

foreach tool : ['aarch64-linux-gnu-g++', 'arm-none-eabi-g++', 'qemu-aarch64', 'qemu-system-arm', 'qemu-x86_64']
  if not find_program(tool, required: get_option('tests')).found()
    subdir_done()
  endif
endforeach

# The core as the host has it, where the compiler could fuse a product with a sum.
aarch64 = find_program('aarch64-linux-gnu-g++')
aarch64_arguments = ['-std=c++20', '-O2', float_arguments]
foreach folder : ['../../src', '../../include', board_folder]
  aarch64_arguments += '-I' + meson.current_source_dir() / folder
endforeach
compile_for_aarch64 = generator(
  aarch64,
  arguments: ['@EXTRA_ARGS@', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  output: '@BASENAME@.o',
  depfile: '@BASENAME@.d',
)
aarch64_driver = custom_target(
  input: compile_for_aarch64.process(core_sources, device_sources, driver_sources, extra_args: aarch64_arguments),
  output: 'driver_aarch64',
  command: [aarch64, '-static', '@INPUT@', '-o', '@OUTPUT@'],
)
test(
  'same bits on AArch64',
  same_bits_test,
  depends: aarch64_driver,
  env: {'DRIVER': 'qemu-aarch64 \'@0@\''.format(aarch64_driver.full_path())},
  suite: 'device',
  timeout: 600,
)

machines = {'same bits with soft float': ['soft_float', same_bits_test]}
if host_machine.cpu_family() == 'x86_64'
  machines += {'same bits at every SIMD level': ['simd_levels']}
endif
foreach name, arguments : machines
  test(
    name,
    find_program('python3'),
    args: ['-B', files('machines.py'), onnxverify_exe] + arguments,
    suite: 'device',
    timeout: 600,
  )
endforeach
