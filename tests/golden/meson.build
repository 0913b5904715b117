# make.py runs the first two. They are always built, so that they still work when the next release needs them.
golden_programs = [
  executable('every-entry', 'every-entry.c', dependencies: capture_trace_dep),
  executable('every-probe', 'every-probe.c', dependencies: [capture_dep, threads_dep], include_directories: modules_inc),
  executable('old-program', 'old-program.c', link_with: libcapture),
]

tests += {
  'golden/test_files.py': {'depends': [prof_trace, golden_programs]},
  'golden/test_names.py': {
    'depends': [prof_trace, golden_programs, write_trace_fixture, libcapture_trace, python_package,
                get_option('viewer') ? prof_viewer : []],
  },
  'golden/test_old_program.py': {'depends': [prof_trace, golden_programs]},
}
