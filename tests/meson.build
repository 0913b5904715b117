# The directories mirror the modules of libcapture and the viewer. A test is named MODULE-NAME, and is in the suite
# MODULE. The suite `slow` runs only with `--setup all`, as do the cases that check $PV_SLOW_TESTS.
add_test_setup('default', exclude_suites: 'slow', is_default: true)
add_test_setup('all', env: {'PV_SLOW_TESTS': '1'})

# The system's comes first, because PyGObject is a package of that one.
python = find_program('/usr/bin/python3', 'python3')

test_env = environment({
  'G_DEBUG': 'fatal-warnings,gc-friendly',
  'LANGUAGE': '',
  'LC_ALL': 'C.UTF-8',
  'PV_BUILD_DIR': meson.project_build_root(),
  'PYTHONDONTWRITEBYTECODE': '1',
  'PYTHONPATH': meson.current_source_dir() / 'support',
})
if has_python_module
  test_env.set('PV_PYTHON', module_python.full_path())
endif

subdir('support')
subdir('fixtures')

# The tests to register, by path. A subdirectory adds those that need programs of their own.
# Keys of a test: `program` (C), `depends`, `is_parallel`, `is_slow`, and `is_per_python`, which repeats it for
# each of the test_pythons.
tests = {}

foreach path : [
  'base/test-json-reader.c',
  'base/test-json-writer.c',
  'base/test-text.c',
  'format/test-attribute-table.c',
  'format/test-diagnostic.c',
  'format/test-event-class.c',
  'format/test-event-name.c',
  'format/test-sequence.c',
  'index/test-zoomed-out.c',
  'trace/test-bookmarks.c',
  'trace/test-file.c',
  'trace/test-pipe-reader.c',
  'writer/test-attributes.c',
  'writer/test-batch-values.c',
  'writer/test-bulk.c',
  'writer/test-observed.c',
  'writer/test-pairing.c',
  'writer/test-signals.c',
  'query/test-span-search.c',
  'query/test-model.c',
  'query/test-span-cursor.c',
  'query/test-samples.c',
  'query/test-tree.c',
  'query/test-flows.c',
  'analysis/test-attributes.c',
  'analysis/test-causes.c',
  'analysis/test-critical-path.c',
  'analysis/test-diff.c',
  'analysis/test-explain.c',
  'sql/test-tables.c',
  'edit/test-observed.c',
  'edit/test-slice.c',
  'edit/test-stream-classes.c',
  'symbols/test-demangle.c',
  'symbols/test-signature.c',
  'record/test-backlog.c',
  'record/test-macros.c',
  'record/test-recorder.c',
  'record/test-source-group.c',
  'import/test-chrome.c',
  'probe/test-scope-scan.c',
]
  tests += {path: {'program': executable(fs.parent(path) + '-' + fs.stem(path), path,
    dependencies: [support_dep, path.startswith('record/') ? capture_dep : []],
  )}}
endforeach

command_line_programs = [
  prof_trace, get_option('viewer') ? prof_trace_draw : [], fixture_programs, translations,
  pipeline_demo, hello_example, stalls_example, process_examples, service_example, output_examples,
  self_profile_example, probes_example, timers_example,
]

foreach path : [
  'format/test_warnings.py',
  'trace/test_corruption.py',
  'analysis/test_causes_command.py',
  'analysis/test_critical_path_command.py',
  'analysis/test_diff_check.py',
  'analysis/test_diff_command.py',
  'analysis/test_explain_command.py',
  'sql/test_command.py',
  'edit/test_identity.py',
  'edit/test_merge.py',
  'edit/test_trigger.py',
  'remote/test_ssh.py',
  'record/test_any_process.py',
  'record/test_attach.py',
  'record/test_process_tree.py',
  'record/test_flight.py',
  'record/test_full_disk.py',
  'record/test_launch.py',
  'record/test_output.py',
  'record/test_output_safety.py',
  'record/test_statistics_only.py',
  'import/test_chrome_files.py',
  'import/test_other_formats.py',
  'report/test_attributes.py',
  'report/test_formats.py',
  'report/test_log.py',
  'report/test_losses.py',
  'report/test_ranks.py',
  'report/test_samples.py',
  'report/test_shapes.py',
  'report/test_tree.py',
  'export/test_command.py',
  'export/test_failures.py',
  'export/test_round_trips.py',
  'export/test_samples.py',
  'export/test_spans.py',
  'cli/test_bad_input.py',
  'cli/test_locale.py',
  'cli/test_option_values.py',
  'cli/test_output_files.py',
  'cli/test_progress.py',
  'project/test_demo.py',
  'project/test_dev.py',
  'project/test_structure.py',
  'project/test_translatable.py',
  'project/test_translations.py',
]
  tests += {path: {'depends': command_line_programs}}
endforeach

tests += {
  'report/test_html.py': {'depends': command_line_programs, 'is_slow': true},
  'export/test_readers.py': {'depends': command_line_programs, 'is_slow': true},
  'windows/test_recording.py': {'depends': prof_trace},
  'windows/test_toolchains.py': {'depends': prof_trace, 'is_slow': true},
  # Its commands attach by process name, which would also match the programs of other tests.
  'project/test_manual.py': {'is_parallel': false},
}

subdir('symbols')
subdir('observe')
subdir('bench')
tests += {'project/test_bench.py': {'depends': bench_programs, 'is_slow': true}}
subdir('probe')
subdir('hooks')
subdir('bindings')
subdir('golden')
subdir('fuzz')
subdir('install')
if get_option('viewer')
  tests += {'project/test_desktop_files.py': {'depends': [desktop_files, prof_viewer, prof_trace, hello_example]}}
  subdir('session')
  subdir('paint')
  subdir('ui')
endif

foreach path, properties : tests
  module = path.split('/')[0]
  environments = {'': test_env}
  foreach abi : properties.get('is_per_python', false) ? python_abis : []
    if abi['tag'] != python_abis[0]['tag']
      abi_env = test_env
      abi_env.set('PV_PYTHON', abi['program'])
      environments += {'-' + abi['tag'].split('-')[1]: abi_env}
    endif
  endforeach

  foreach suffix, env : environments
    test(module + '-' + fs.stem(path).substring(5).replace('_', '-') + suffix, properties.get('program', python),
      args: 'program' in properties ? '--tap' : files(path),
      depends: properties.get('depends', []),
      env: env,
      is_parallel: properties.get('is_parallel', true),
      protocol: 'tap',
      suite: properties.get('is_slow', false) ? 'slow' : module,
      timeout: properties.get('is_slow', false) ? 3600 : 900,
    )
  endforeach
endforeach
