tests += {
  'install/test_completions.py': {'depends': [prof_trace, fixture_programs, completion_targets]},
  'install/test_manuals.py': {'depends': [prof_trace, get_option('viewer') ? prof_viewer : [], man_target]},
  'install/test_subproject.py': {'depends': prof_trace},
  'install/test_symbols.py': {
    'depends': [prof_trace, libcapture, libcapture_static, libcapture_trace, libcapture_trace_static,
                have_hooks ? [libcapture_hooks, libcapture_hooks_static] : []],
  },
  'install/test_elsewhere.py': {'is_slow': true},
}

# Each of these builds the whole project again.
foreach name : ['without_gtk'] + (get_option('viewer') ? ['clone', 'debian'] : [])
  tests += {f'install/test_@name@.py': {'depends': prof_trace, 'is_parallel': false, 'is_slow': true}}
endforeach

if has_python_module
  tests += {'install/test_pip.py': {'depends': [prof_trace, call_back], 'is_per_python': true}}
endif
