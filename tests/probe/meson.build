scenario_sources = files(
  'scenarios.c',
  'scenarios-death.c',
  'scenarios-host.c',
  'scenarios-limits.c',
  'scenarios-pool.c',
  'scenarios-process.c',
  'scenarios-sandbox.c',
)

probe_programs = [
  probes_example,
  executable('scenarios', scenario_sources,
    dependencies: [capture_dep, threads_dep, dependency('dl')],
    include_directories: modules_inc,
  ),
  executable('scenarios-static', scenario_sources,
    dependencies: [capture_static_dep, threads_dep, dependency('dl')],
    include_directories: modules_inc,
  ),
  executable('plug-in-host', 'plug-in-host.c', dependencies: [threads_dep, dependency('dl')]),
  executable('sandbox-host', 'sandbox-host.c', dependencies: dependency('dl')),
  executable('filter-launcher', 'filter-launcher.c'),
  # test_header.py compiles this itself. Here it is for the linters.
  executable('every-macro', 'every-macro.c', dependencies: capture_dep),
  executable('scorep-zones', 'scorep-zones.c', c_args: '-DCAPTURE_SCOREP', dependencies: capture_dep),
  executable('task-scenarios', 'task-scenarios.c', dependencies: [capture_dep, threads_dep]),
  # Likewise for test_values.py and test_interleaving.py.
  executable('typed-values', 'typed-values.c', dependencies: [capture_dep, cc.find_library('m', required: false)]),
  executable('interleaved-scopes', 'interleaved-scopes.c', dependencies: [capture_dep, threads_dep]),
]

foreach group : ['a', 'b']
  probe_programs += shared_module('plug-in-' + group, 'plug-in.c',
    c_args: '-DCAPTURE_GROUP="@0@"'.format(group),
    dependencies: capture_dep,
  )
  probe_programs += shared_module('plug-in-static-' + group, 'plug-in.c',
    c_args: '-DCAPTURE_GROUP="@0@"'.format(group),
    dependencies: capture_static_dep,
  )
endforeach

# A sanitizer's runtime has its own malloc() and clock_gettime(), and must start first.
if get_option('b_sanitize') == 'none'
  probe_programs += executable('replaced-malloc', 'replaced-malloc.c',
    c_args: '-fno-builtin',
    dependencies: [capture_dep, threads_dep],
  )
  if host_machine.cpu_family() == 'x86_64'
    probe_programs += executable('fake-counter', 'fake-counter.c', dependencies: capture_dep)
  endif
endif

if have_hooks
  probe_programs += executable('sandbox-hooks', 'sandbox-hooks.c',
    c_args: '-finstrument-functions',
    link_args: build_id_flag,
    link_with: libcapture_hooks,
  )
endif

probe_depends = [prof_trace, libcapture_static, fixture_programs, probe_programs,
                 have_hooks ? [libcapture_hooks, libcapture_hooks_static] : []]
foreach name : ['death', 'header', 'interleaving', 'limits', 'process', 'sandbox', 'scenarios', 'scorep', 'settings',
                'targets', 'tasks', 'values', 'wrappers']
  tests += {f'probe/test_@name@.py': {'depends': probe_depends, 'is_slow': name == 'targets'}}
endforeach

exit_programs = [
  executable('exit-scenarios', 'exit-scenarios.c', dependencies: [capture_dep, threads_dep]),
  executable('exit-scenarios-static', 'exit-scenarios.c', dependencies: capture_static_dep),
]
tests += {'probe/test_exit_reports.py': {'depends': [prof_trace, exit_programs, migration_examples]}}
