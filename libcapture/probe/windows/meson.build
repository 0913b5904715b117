probe_sources += files(
  'probe-windows-errors.c',
  'probe-windows-files.c',
  'probe-windows-threads.c',
  'probe-windows.c',
)

# The definitions are not imported, and printf() is MinGW's, which follows the C standard.
probe_args += ['-DCAPTURE_IMPL_IS_LIBRARY', '-D__USE_MINGW_ANSI_STDIO=1', '-D_WIN32_WINNT=0x0A00']
ntdll_dep = cc.find_library('ntdll')

entry_points_script = find_program('entry-points.sh')
entry_points = {}
foreach kind, output : {'static': 'static-entry-points.s', 'shared': 'shared-entry-points.s', 'exports': 'capture.def'}
  entry_points += {kind: custom_target(
    input: probe_map,
    output: output,
    command: [entry_points_script, '@INPUT@', kind],
    capture: true,
  )}
endforeach

probe_archive = static_library('capture-internal', probe_sources,
  c_args: probe_args,
  include_directories: capture_inc,
  override_options: c11_options,
)

libcapture = shared_library('capture', 'probe-windows-module.c', entry_points['shared'],
  c_args: [probe_args, '-DCAPTURE_IS_SHARED'],
  dependencies: ntdll_dep,
  include_directories: capture_inc,
  link_args: '-static-libgcc',
  link_whole: probe_archive,
  override_options: c11_options,
  vs_module_defs: entry_points['exports'],
  version: library_version,
  install: true,
)

libcapture_static = static_library('capture', 'probe-windows-module.c', entry_points['static'],
  c_args: probe_args,
  include_directories: capture_inc,
  link_whole: probe_archive,
  override_options: c11_options,
  install: true,
)

# MinGW would otherwise export the library's functions from a DLL that marks none of its own.
static_probe_flags = ['-lntdll', '-Wl,--exclude-libs,libcapture.a']

capture_dep = declare_dependency(link_with: libcapture, include_directories: capture_inc)
capture_static_dep = declare_dependency(
  link_with: libcapture_static,
  link_args: static_probe_flags,
  include_directories: capture_inc,
)
