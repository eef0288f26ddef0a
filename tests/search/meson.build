test(
  'search',
  executable('test_search', 'search_test.cpp', dependencies: [search_dep, test_main_dep]),
  timeout: 300,
)
