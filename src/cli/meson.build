cli_dep = declare_dependency(
  link_with: static_library(
    'cli',
    'arguments.cpp',
    'batch_command.cpp',
    'commands.cpp',
    'compete_command.cpp',
    'console.cpp',
    'eval_command.cpp',
    'inspect_command.cpp',
    'json.cpp',
    'main_command.cpp',
    'numbers.cpp',
    'report.cpp',
    'run.cpp',
    'settings.cpp',
    'standard_answer.cpp',
    'supports_command.cpp',
    'verify_command.cpp',
    dependencies: [api_dep, dependency('CLI11'), dependency('nlohmann_json')],
  ),
  dependencies: api_dep,
)
cli_main = files('main.cpp')
