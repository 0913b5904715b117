# The hooks find a function's module without a lock, which takes glibc 2.35.
have_hooks = cc.has_function('_dl_find_object')
if not have_hooks
  subdir_done()
endif

hooks_archive = static_library('capture-hooks-internal',
  'hooks-entry.c',
  'hooks-module.c',
  'hooks-patterns.c',
  'hooks-symbols.c',
  'hooks-table.c',
  longjmp_wrappers,
  c_args: probe_args,
  gnu_symbol_visibility: 'hidden',
  include_directories: [capture_inc, modules_inc],
  override_options: c11_options,
  pic: true,
)

hooks_map = meson.current_source_dir() / 'exports.map'

libcapture_hooks = shared_library('capture-hooks', catch_wrapper,
  c_args: [probe_args, shared_wrapper_args],
  gnu_symbol_visibility: 'hidden',
  include_directories: capture_inc,
  override_options: c11_options,
  link_whole: hooks_archive,
  dependencies: capture_dep,
  link_args: ['-Wl,-z,nodelete', '-Wl,-z,now', '-Wl,--version-script=' + hooks_map],
  link_depends: hooks_map,
  version: library_version,
  install: true,
  # Preloaded, it must find libcapture with no help from the program.
  install_rpath: run_path != '' ? '$ORIGIN' : '',
)

hooks_static_archive = static_library('capture-hooks-static-internal', catch_wrapper,
  c_args: probe_args,
  gnu_symbol_visibility: 'hidden',
  include_directories: capture_inc,
  link_whole: hooks_archive,
  override_options: c11_options,
  pic: true,
)

libcapture_hooks_static = static_library('capture-hooks',
  custom_target(input: hooks_static_archive, output: 'capture-hooks.o', command: seal_command),
  install: true,
)

capture_hooks_dep = declare_dependency(
  compile_args: '-finstrument-functions',
  link_args: build_id_flag,
  link_with: libcapture_hooks,
  dependencies: capture_dep,
)
capture_hooks_static_dep = declare_dependency(
  compile_args: '-finstrument-functions',
  link_args: build_id_flag,
  link_whole: libcapture_hooks_static,
  dependencies: capture_static_dep,
)
offered += {'capture-hooks': {'shared': capture_hooks_dep, 'static': capture_hooks_static_dep}}
