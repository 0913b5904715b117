probe_sources = reducer_sources + files(
  'probe-backup.c',
  'probe-chunk.c',
  'probe-clock.c',
  'probe-dead-threads.c',
  'probe-delay.c',
  'probe-emit.c',
  'probe-flight.c',
  'probe-log.c',
  'probe-memory.c',
  'probe-name.c',
  'probe-output.c',
  'probe-overflow.c',
  'probe-owner.c',
  'probe-path.c',
  'probe-payload.c',
  'probe-pool.c',
  'probe-process.c',
  'probe-raw.c',
  'probe-region.c',
  'probe-reports.c',
  'probe-sandbox.c',
  'probe-scope.c',
  'probe-segment.c',
  'probe-settings.c',
  'probe-sidecar.c',
  'probe-site.c',
  'probe-snapshot.c',
  'probe-statistics.c',
  'probe-task.c',
  'probe-thread.c',
  'probe-unwind.c',
  'probe-warning.c',
)

probe_map = meson.current_source_dir() / 'exports.map'

if is_windows
  subdir('windows')
  subdir_done()
endif

probe_sources += files(
  'probe-linux-ancestors.c',
  'probe-linux-exit.c',
  'probe-linux-files.c',
  'probe-linux-inherited.c',
  'probe-linux-mlock.c',
  'probe-linux-redirect.c',
  'probe-linux-seccomp.c',
  'probe-linux-session.c',
  'probe-linux-threads.c',
  'probe-linux-spawn.c',
  'probe-linux-wrappers.c',
  'probe-linux.c',
)

# In a static program only glibc has a longjmp() for the wrappers to call, and the catch wrapper's dlopen() is
# unusable.
longjmp_wrappers = files('capture-longjmp-wrappers.c')
catch_wrapper = files('capture-catch-wrapper.c')
# Link-time optimization loses the version that the catch wrapper has in a shared library.
shared_wrapper_args = ['-DCAPTURE_IS_SHARED', '-fno-lto']
is_glibc = cc.has_header_symbol('features.h', '__GLIBC__')

probe_archive = static_library('capture-internal', probe_sources, is_glibc ? longjmp_wrappers : [],
  c_args: probe_args,
  dependencies: threads_dep,
  gnu_symbol_visibility: 'hidden',
  include_directories: capture_inc,
  override_options: c11_options,
  pic: true,
)

libcapture = shared_library('capture', catch_wrapper, is_glibc ? [] : longjmp_wrappers,
  c_args: [probe_args, shared_wrapper_args],
  gnu_symbol_visibility: 'hidden',
  include_directories: capture_inc,
  override_options: c11_options,
  link_whole: probe_archive,
  dependencies: [threads_dep, dependency('dl')],
  # Threads keep a destructor in this library, so unloading the plug-in that brought it in must not unload it.
  # Binding now keeps the dynamic linker out of probes that run in signal handlers.
  link_args: ['-Wl,-z,nodelete', '-Wl,-z,now', '-Wl,--version-script=' + probe_map],
  link_depends: probe_map,
  version: library_version,
  install: not is_wheel,
)

probe_static_archive = static_library('capture-static-internal', 'probe-linux-static-exit.c',
  c_args: probe_args,
  gnu_symbol_visibility: 'hidden',
  include_directories: capture_inc,
  link_whole: probe_archive,
  override_options: c11_options,
  pic: true,
)

libcapture_static = static_library('capture',
  custom_target(input: probe_static_archive, output: 'capture.o', command: seal_command),
  install: not is_wheel,
)

static_probe_flags = ['-pthread']

capture_dep = declare_dependency(link_with: libcapture, include_directories: capture_inc)
capture_static_dep = declare_dependency(
  link_with: libcapture_static,
  dependencies: [threads_dep, dependency('dl')],
  include_directories: capture_inc,
)
