pipeline_demo = executable('pipeline-demo',
  'pipeline/codec.c',
  'pipeline/device.c',
  'pipeline/input.c',
  'pipeline/queue.c',
  'pipeline/server.c',
  'pipeline/support.c',
  dependencies: [capture_dep, m_dep, threads_dep],
  install: true,
  install_dir: pkglibexecdir,
  install_rpath: run_path,
)

hello_example = executable('hello', 'hello.c', dependencies: capture_dep)
probes_example = executable('probes', 'probes.c', dependencies: capture_dep)
service_example = executable('service', 'service.c', dependencies: capture_dep)
stalls_example = executable('stalls', 'stalls.c', dependencies: [capture_dep, threads_dep])
timers_example = executable('timers', 'timers.c', dependencies: capture_dep)

functions_example = []
if have_hooks
  functions_example = executable('functions', 'functions.c', c_args: '-g', dependencies: capture_hooks_dep)
endif
self_profile_example = executable('self-profile', 'self-profile.c',
  dependencies: [capture_dep, gio_dep],
  link_with: libcapture_trace,
)
output_examples = [
  executable('own-clock', 'own-clock.c', dependencies: capture_dep),
  executable('from-inside', 'from-inside.c', dependencies: [capture_dep, gio_dep], link_with: libcapture_trace),
]

migration_examples = []
foreach name : ['call-graph', 'device-logs', 'flop-tree', 'lanes', 'stopwatch']
  migration_examples += executable(name, name + '.c', dependencies: capture_dep)
endforeach

process_examples = [
  executable('flight', 'flight.c', dependencies: capture_dep),
  executable('workers', 'workers.c', dependencies: capture_dep),
]
mpi_dep = dependency('mpi', language: 'c', required: false, include_type: 'system')
if mpi_dep.found()
  process_examples += executable('ranks', 'ranks.c', dependencies: [capture_dep, mpi_dep])
endif

subdir('memcached')
