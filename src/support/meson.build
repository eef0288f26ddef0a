support_dep = declare_dependency(include_directories: source_root, dependencies: fmt_dep)
