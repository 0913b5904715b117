# What the benchmark runs. The peers' workloads are built when it runs, by peers/profilers.py.
bench_subjects = [
  executable('bench-workload', 'bench-workload.c', 'bench-zones.c', dependencies: [capture_dep, threads_dep]),
  executable('bench-flat-out', 'bench-flat-out.c', 'bench-zones.c', dependencies: capture_dep),
  executable('bench-stream', 'bench-stream.c', dependencies: capture_dep),
  executable('bench-tail', 'bench-tail.c', dependencies: capture_dep),
  executable('bench-start', 'bench-start.c', dependencies: capture_dep),
  executable('bench-start-bare', 'bench-start.c', c_args: '-DCAPTURE_LEVEL=0', include_directories: capture_inc),
  executable('bench-chrome-file', 'bench-chrome-file.c', dependencies: gio_dep),
  observed_workload,
  planted_stalls,
  prof_trace,
  without_perf,
] + (have_hooks ? [libcapture_hooks] : [])

if has_python_module
  bench_subjects += shared_module('empty_context', 'empty-context.c',
    dependencies: python_dep,
    name_prefix: '',
    override_options: c11_options,
  )
endif

# probe-kinds.py compiles this itself. Here it is for the linters.
static_library('probe-kinds', 'probe-kinds.c', dependencies: capture_dep)

# diff-accuracy.py compiles this itself. Here it is for the linters.
sqlite_dep = dependency('sqlite3', required: false)
if sqlite_dep.found()
  executable('diff-workload', 'diff-workload.c', dependencies: [capture_dep, sqlite_dep, dependency('libzstd')])
endif

yajl_dep = dependency('yajl', required: false)
if yajl_dep.found()
  bench_subjects += executable('bench-yajl', 'bench-yajl.c', dependencies: yajl_dep)
endif

if get_option('viewer')
  bench_subjects += [
    compiled_schemas,
    executable('bench-viewer', 'viewer-main.c', 'viewer-paint.c', 'viewer-window.c', ui_resources,
      objects: prof_viewer.extract_objects(ui_sources),
      c_args: ui_args + ['-DBENCH_DIRECTORY="@0@"'.format(meson.current_build_dir())],
      dependencies: ui_deps,
    ),
  ]
endif

bench_programs = bench_subjects + [
  executable('bench',
    'bench.c',
    'bench-convert.c',
    'bench-idle.c',
    'bench-import.c',
    'bench-kinds.c', 'bench-statistics.c',
    'bench-peers.c',
    'bench-find.c',
    'bench-probes.c',
    'bench-queries.c',
    'bench-merge.c',
    'bench-rebuild.c',
    'bench-run.c',
    'bench-soak.c',
    'bench-sql.c',
    'bench-observe.c',
    'bench-trace.c',
    'bench-tracer.c',
    'bench-viewer-launcher.c',
    'bench-views.c',
    'bench-windows.c',
    c_args: [
      '-DBENCH_BUILD="@0@"'.format(meson.project_build_root()),
      '-DBENCH_CONVERT="@0@"'.format(meson.current_source_dir() / 'bench-convert.py'),
      '-DBENCH_DIRECTORY="@0@"'.format(meson.current_build_dir()),
      '-DBENCH_HAS_VIEWER=@0@'.format(get_option('viewer').to_int()),
      '-DBENCH_IMPORT="@0@"'.format(meson.current_source_dir() / 'bench-import.py'),
      '-DBENCH_KINDS="@0@"'.format(meson.current_source_dir() / 'probe-kinds.py'),
      '-DBENCH_PEERS="@0@"'.format(meson.current_source_dir() / 'peers'),
      '-DBENCH_PYTHON="@0@"'.format(has_python_module ? module_python.full_path() : ''),
      '-DBENCH_PYTHON_PATH="@0@"'.format(python_build_dir),
      '-DBENCH_PYTHON_PROBES="@0@"'.format(meson.current_source_dir() / 'python-probes.py'),
      '-DBENCH_PYTHON_WORKLOAD="@0@"'.format(meson.current_source_dir() / 'bench-python.py'),
      '-DBENCH_OBSERVE="@0@"'.format(meson.current_source_dir() / 'observe.py'),
      '-DBENCH_SQL="@0@"'.format(meson.current_source_dir() / 'bench-sql.py'),
      '-DBENCH_STALLS="@0@"'.format(meson.current_source_dir() / 'stalls.py'),
      '-DBENCH_TRACER="@0@"'.format(meson.current_source_dir() / 'python-tracer.py'),
      '-DBENCH_WINDOWS="@0@"'.format(meson.current_source_dir() / 'bench-windows.py'),
    ],
    link_depends: python_package,
    dependencies: capture_trace_dep,
  ),
]

alias_target('bench-programs', bench_programs)
