# Someone's project, with ours as its subproject. The tests put the examples beside it.
project('consumer', 'c', 'cpp', default_options: ['c_std=c11', 'cpp_std=c++17', 'werror=true'])

foreach suffix, options : {'': {}, '_static': {'static': true}}
  capture_dep = dependency('capture', version: '>= 1.0', fallback: 'prof-viewer', kwargs: options)

  foreach source : ['hello.c', 'objects.cpp', 'timers.c']
    executable(source.split('.')[0] + suffix, source, c_args: '-D_DEFAULT_SOURCE', dependencies: capture_dep)
  endforeach
  executable('functions' + suffix, 'functions.c', dependencies: dependency('capture-hooks', kwargs: options))

  trace_dep = dependency('capture-trace', required: false, kwargs: options)
  if trace_dep.found()
    executable('from-inside' + suffix, 'from-inside.c', dependencies: [capture_dep, trace_dep])
  endif
endforeach
