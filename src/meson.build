subdir('core')
subdir('device')
meson.override_dependency('onnxverify-core', device_dep)
if not has_host
  subdir_done()
endif

fmt_dep = dependency('fmt')
threads_dep = dependency('threads')

subdir('support')
subdir('graph')
subdir('spec')
subdir('import')
subdir('simd')
subdir('plan')
subdir('proof')
subdir('sdp')
subdir('certificate')
subdir('search')
subdir('analysis')
subdir('export')
subdir('api')
subdir('cli')
