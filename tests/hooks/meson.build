if not have_hooks
  subdir_done()
endif

hooks_programs = [
  executable('first-calls', 'first-calls.c', dependencies: [capture_hooks_dep, threads_dep]),
  executable('hook-scenarios', 'hook-scenarios.c', dependencies: [capture_hooks_dep, capture_dep, threads_dep]),
  executable('replaced-libc', 'replaced-libc.c',
    c_args: '-fno-builtin',
    dependencies: capture_hooks_dep,
    export_dynamic: true,
  ),
]

tests += {'hooks/test_hooks.py': {'depends': [prof_trace, libcapture_hooks, functions_example, hooks_programs]}}
