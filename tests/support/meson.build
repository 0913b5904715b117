support_dep = declare_dependency(
  link_with: static_library('support', 'model.c', 'observed.c', 'support.c', dependencies: capture_trace_dep),
  dependencies: capture_trace_dep,
  include_directories: include_directories('.'),
)
