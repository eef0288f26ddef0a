fmt_dep = dependency('fmt')
threads_dep = dependency('threads')

subdir('core')
subdir('support')
subdir('graph')
subdir('spec')
subdir('import')
