exhaust = executable('exhaust', 'exhaust.cpp', dependencies: [core_dep, fmt_dep])
test('exhaust', exhaust, suite: 'core', timeout: 300)
