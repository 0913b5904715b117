# How other projects find the libraries: as a subproject, through pkg-config, and through CMake.

install_subdir('../include',
  install_dir: get_option('includedir'),
  strip_directory: true,
  exclude_files: has_trace ? [] : ['capture-trace.h'],
  install_tag: 'devel',
)
install_man('capture.3')

# The first override of a name also resolves a dependency() without a `static` argument.
foreach kind : get_option('default_library') == 'static' ? ['static', 'shared'] : ['shared', 'static']
  foreach name, kinds : offered
    meson.override_dependency(name, kinds[kind], static: kind == 'static')
  endforeach
endforeach

search_flags = ['-L${libdir}', run_path != '' and not is_windows ? ['-Wl,-rpath,${libdir}'] : []]

pkgconfig.generate(
  name: 'capture',
  description: 'Probes that mark a program\'s work for prof-viewer',
  libraries: has_probes ? [search_flags, '-lcapture'] : [],
  libraries_private: has_probes ? static_probe_flags : [],
)

# Under --as-needed the linker would drop the library from a host whose plug-ins alone are instrumented, and
# from any program built with -flto. For the same reasons the static library needs an undefined symbol.
keep_shared_hooks = '-Wl,--push-state,--no-as-needed,-lcapture-hooks,--pop-state'
keep_static_hooks = '-Wl,--undefined=__cyg_profile_func_enter'

has_hooks = has_probes and not is_windows

if 'capture-hooks' in offered
  pkgconfig.generate(
    name: 'capture-hooks',
    description: 'A zone for every function, for prof-viewer',
    extra_cflags: has_hooks ? ['-finstrument-functions'] : [],
    requires: 'capture',
    libraries: has_hooks ? [search_flags, keep_shared_hooks, build_id_flag] : [],
    libraries_private: has_hooks ? [keep_static_hooks] : [],
  )
endif

if has_trace
  pkgconfig.generate(
    name: 'capture-trace',
    description: 'Read and query prof-viewer traces',
    libraries: [search_flags, '-lcapture-trace'],
    libraries_private: '-lm',
    requires: 'gio-2.0',
    requires_private: trace_packages,
  )
endif

# The CMake files find the headers from where they are themselves, so that the installation can be moved.
up_to_prefix = '${_capture_libdir}'
foreach part : get_option('libdir').split('/')
  up_to_prefix += '/..'
endforeach

cmake_variables = {
  'VERSION': meson.project_version(),
  'LIBRARY_VERSION': library_version,
  'SOVERSION': library_version.split('.')[0],
  'POINTER_SIZE': has_probes ? cc.sizeof('void *').to_string() : '',
  'INCLUDEDIR': (fs.is_absolute(get_option('libdir')) ? prefix : up_to_prefix) / get_option('includedir'),
  'DLLDIR': (fs.is_absolute(get_option('libdir')) ? prefix : up_to_prefix) / get_option('bindir'),
  'SYSTEM_NAME': is_windows ? 'Windows' : 'Linux',
  'HAS_PROBES': has_probes.to_string(),
  'STATIC_PROBE_FLAGS': has_probes ? ';'.join(static_probe_flags) : '',
  'HAS_HOOKS': ('capture-hooks' in offered).to_string(),
  'KEEP_SHARED_HOOKS': keep_shared_hooks.replace('-lcapture-hooks', '$<TARGET_FILE:capture::hooks>'),
  'KEEP_STATIC_HOOKS': keep_static_hooks,
  'BUILD_ID_FLAG': build_id_flag,
  'TRACE_PACKAGES': has_trace ? ' '.join(trace_packages) : '',
}

foreach name : ['capture-config', 'capture-config-version'] + (has_trace ? ['capture-trace'] : [])
  configure_file(
    input: name + '.cmake.in',
    output: name + '.cmake',
    configuration: cmake_variables,
    format: 'cmake@',
    install_dir: get_option('libdir') / 'cmake' / 'capture',
    install_tag: 'devel',
  )
endforeach

# MSVC's lib.exe makes an import library from this.
if has_probes and is_windows
  configure_file(
    input: probe_map,
    output: 'capture.def',
    command: [entry_points_script, '@INPUT@', 'imports', 'libcapture-@0@.dll'.format(cmake_variables['SOVERSION'])],
    capture: true,
    install_dir: get_option('libdir'),
    install_tag: 'devel',
  )
endif
