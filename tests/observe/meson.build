planted_stalls = executable('planted-stalls', 'stalls.c', dependencies: [capture_dep, threads_dep])
without_perf = executable('without-perf', 'without-perf.c')

# A sanitizer would put its interceptors into the stacks, and its own thread beside unshare().
blocked_threads = executable('blocked-threads', 'blocked-threads.c', dependencies: threads_dep,
  override_options: 'b_sanitize=none',
)
inspected_programs = [blocked_threads]
inspector_args = ['-DBLOCKED_THREADS="@0@"'.format(blocked_threads.full_path())]
if host_machine.cpu_family() == 'x86_64'
  sleep_i386 = custom_target(input: 'sleep-i386.S', output: 'sleep-i386',
    command: [cc.cmd_array(), '-m32', '-nostdlib', '-static', '@INPUT@', '-o', '@OUTPUT@'],
  )
  inspected_programs += sleep_i386
  inspector_args += '-DSLEEP_I386="@0@"'.format(sleep_i386.full_path())
endif

tests += {
  'observe/test_causes.py': {'depends': [prof_trace, planted_stalls, without_perf]},
  'observe/test_memcached.py': {'depends': [prof_trace, memcached_example, without_perf]},
  'observe/test-proc-ledger.c': {
    'program': executable('test-proc-ledger', 'test-proc-ledger.c', dependencies: support_dep),
  },
  'observe/test-stall-inspector.c': {
    'program': executable('test-stall-inspector', 'test-stall-inspector.c', c_args: inspector_args, dependencies: support_dep),
    'depends': inspected_programs,
  },
}

tests += {
  'observe/test-state-tracker.c': {
    'program': executable('test-state-tracker', 'test-state-tracker.c', dependencies: support_dep),
  },
  'observe/test-observer.c': {
    'program': executable('test-observer', 'test-observer.c',
      c_args: '-DOBSERVED_WORKLOAD="@0@"'.format(observed_workload.full_path()),
      dependencies: support_dep,
    ),
    'depends': observed_workload,
  },
}
