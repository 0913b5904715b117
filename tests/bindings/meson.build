timer_lanes = executable('timer-lanes', 'timer-lanes.c', dependencies: capture_dep)

tests += {
  'bindings/test-timer.c': {'program': executable('test-timer', 'test-timer.c', dependencies: [capture_dep, gio_dep])},
  'bindings/test_timer_lanes.py': {'depends': [prof_trace, timers_example, timer_lanes]},
  'bindings/test_cpp.py': {'depends': [prof_trace, libcapture]},
}

if has_python_module
  call_back = shared_module('call-back', 'call-back.c', dependencies: capture_dep)
  foreach name : ['python', 'python_asyncio', 'python_causes', 'python_api', 'python_pstats', 'python_results', 'python_tracer']
    tests += {f'bindings/test_@name@.py': {'depends': [prof_trace, python_package, call_back], 'is_per_python': true}}
  endforeach
endif
