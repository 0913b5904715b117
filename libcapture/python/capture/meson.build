python_extensions = {'_probes': [python_probe_sources, capture_dep]}
if has_trace
  python_extensions += {
    '_trace': [python_trace_sources, declare_dependency(link_with: libcapture_trace, dependencies: gio_dep)],
  }
endif

foreach abi : python_abis
  foreach name, parts : python_extensions
    python_package += shared_module(name + '.' + abi['tag'], parts[0],
      dependencies: [abi['dependency'], parts[1]],
      gnu_symbol_visibility: 'hidden',
      include_directories: [config_inc, capture_inc],
      link_args: is_wheel ? ['-Wl,-rpath,$ORIGIN'] : [],
      name_prefix: '',
      override_options: c11_options,
      install: abi['tag'] == python_abis[0]['tag'],
      install_dir: python_package_dir,
      install_rpath: is_wheel ? '$ORIGIN' : run_path,
    )
  endforeach
endforeach

python_files = [
  '__init__.py',
  '__main__.py',
  '_attach.py',
  '_collector.py',
  '_decorate.py',
  '_error.py',
  '_probes.pyi',
  '_profiler.py',
  '_recording.py',
  '_results.py',
  '_trace.pyi',
  '_tracer.py',
  'py.typed',
]
foreach name : python_files
  python_package += custom_target('python-' + name,
    input: name,
    output: name,
    command: ['cp', '@INPUT@', '@OUTPUT@'],
    build_by_default: true,
    install: true,
    install_dir: python_package_dir,
  )
endforeach

subdir('_startup')

# A wheel's libraries keep their sonames. The dynamic linker loads one library of each soname, so the package shares a
# recording with C code that links the system's libcapture, whichever is loaded first.
if is_wheel
  foreach name, library : {'capture': libcapture} + (has_trace ? {'capture-trace': libcapture_trace} : {})
    custom_target('wheel-' + name,
      input: library,
      output: 'lib@0@.so.@1@'.format(name, library_version.split('.')[0]),
      command: ['cp', '@INPUT@', '@OUTPUT@'],
      install: true,
      install_dir: python_package_dir,
    )
  endforeach
endif

alias_target('python-module', python_package)
