capture_inc = include_directories('include')
# A header of another module is included by its path: "writer/capture-writer.h".
modules_inc = include_directories('.')

# The first number is in the sonames. It changes only if a program built earlier could break.
library_version = '1.0.0'
exports_map = meson.current_source_dir() / 'install' / 'exports.map'

# Programs that use the hooks are linked with this. The build id lets the collector verify the file from which it
# reads function names, and not every compiler emits one by default.
build_id_flag = '-Wl,--build-id'

# What other projects can depend on, by name.
offered = {}

# Both a self-recording program and the reader of its statistics-only file run these.
reducer_sources = files(
  'probe/capture-reducer-async.c',
  'probe/capture-reducer-checkpoint.c',
  'probe/capture-reducer-tables.c',
  'probe/capture-reducer-tasks.c',
  'probe/capture-reducer-zones.c',
  'probe/capture-reducer.c',
)

if has_probes
  # A project that has this one as a subproject may give these flags to all that it compiles.
  probe_args = ['-UCAPTURE_LEVEL', cc.get_supported_arguments('-fno-instrument-functions')]

  # Makes the one object of an installed static library. A cross compiler knows its own objcopy.
  target_args = get_option('b_lto') ? ['-flto'] : []
  foreach argument : get_option('c_args')
    if argument.startswith('-m') or argument.startswith('-flto') or argument.startswith('--target=')
      target_args += argument
    endif
  endforeach
  seal_command = [
    find_program('install/seal.sh'), '@INPUT@', '@OUTPUT@',
    find_program(run_command(cc, '-print-prog-name=objcopy', check: true).stdout().strip(), 'objcopy'),
    cc.cmd_array(), target_args, cc.get_id() == 'gcc' ? ['-flinker-output=nolto-rel'] : [],
  ]

  subdir('probe')
  offered += {'capture': {'shared': capture_dep, 'static': capture_static_dep}}
  if is_windows
    # The hooks need ELF. The name gives only the probes, so that a portable project needs no conditional.
    offered += {'capture-hooks': offered['capture']}
  elif not is_wheel
    subdir('hooks')
  endif
else
  headers_dep = declare_dependency(include_directories: capture_inc)
  foreach name : ['capture', 'capture-hooks']
    offered += {name: {'shared': headers_dep, 'static': headers_dep}}
  endforeach
endif

if has_trace
  otf2_dep = dependency('otf2', version: '>= 3.0', required: get_option('otf2'))

  # In dependency order, which .ci/check-includes.py enforces.
  trace_sources = []
  foreach module : ['base', 'format', 'index', 'trace', 'writer', 'query', 'analysis', 'sql', 'edit', 'symbols',
                    'remote', 'observe', 'record', 'import', 'load', 'report', 'export']
    subdir(module)
  endforeach

  trace_packages += otf2_dep.found() ? ['otf2'] : []

  # GCC's demangler. It is static because the libstdc++ that a user has may be older than the profiled program.
  trace_deps = [gio_dep, m_dep, cc.find_library('dl', required: false), cc.find_library('supc++', static: true)]
  foreach name : trace_packages
    trace_deps += dependency(name)
  endforeach

  gio_pch = meson.current_source_dir() / 'base/pch/capture-pch.h'

  # Our own programs and tests link this archive, and so reach the headers of every module.
  # The shared library exports only what capture-trace.h declares.
  capture_trace_archive = static_library('capture-trace-internal',
    trace_sources,
    c_pch: gio_pch,
    # Packing a struct's neighbouring fields into one vector store stalls the loops that read them back.
    c_args: ['-DG_LOG_DOMAIN="capture"', cc.get_supported_arguments('-fno-tree-slp-vectorize')],
    dependencies: trace_deps,
    gnu_symbol_visibility: 'hidden',
    include_directories: [config_inc, capture_inc, modules_inc],
    pic: true,
  )

  # So that the linters see the file that this build leaves out.
  if otf2_dep.found()
    static_library('otf2-absent', 'export/capture-export-otf2-disabled.c',
      build_by_default: get_option('werror'),
      dependencies: trace_deps,
      include_directories: [config_inc, capture_inc, modules_inc],
    )
  endif

  capture_trace_dep = declare_dependency(
    link_with: capture_trace_archive,
    dependencies: trace_deps,
    include_directories: [config_inc, capture_inc, modules_inc],
  )

  libcapture_trace = shared_library('capture-trace',
    link_whole: capture_trace_archive,
    dependencies: trace_deps,
    link_args: '-Wl,--version-script=' + exports_map,
    link_depends: exports_map,
    version: library_version,
    install: not is_wheel,
  )

  libcapture_trace_static = static_library('capture-trace',
    custom_target(input: capture_trace_archive, output: 'capture-trace.o',
      command: [seal_command, '-Wl,--undefined=__cxa_demangle', '-lsupc++'],
    ),
    build_by_default: not is_wheel,
    install: not is_wheel,
  )

  offered += {'capture-trace': {
    'shared': declare_dependency(
      link_with: libcapture_trace,
      dependencies: dependency('gio-2.0'),
      include_directories: capture_inc,
    ),
    'static': declare_dependency(
      link_with: libcapture_trace_static,
      dependencies: trace_deps,
      include_directories: capture_inc,
    ),
  }}
endif

if not is_wheel
  subdir('install')
endif

# The module's probes need only libcapture, so it can be requested without libcapture-trace.
if has_programs or get_option('python').enabled()
  subdir('python')
endif
if has_programs
  subdir('examples')
endif
