project('prof-viewer', 'c',
  version: '1.0.0',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=gnu2x', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
fs = import('fs')
i18n = import('i18n')
pkgconfig = import('pkgconfig')

app_id = 'org.profviewer.ProfViewer'
prefix = get_option('prefix')
pkglibexecdir = get_option('libexecdir') / meson.project_name()

# What lets a program find our libraries under a prefix that the dynamic linker does not search.
run_path = prefix == '/usr' ? '' : prefix / get_option('libdir')

# The header is the one place that knows where the probes work.
has_probes = cc.get_define('CAPTURE_IMPL_ENABLED',
  prefix: '#undef CAPTURE_LEVEL\n#include <capture.h>',
  include_directories: include_directories('libcapture/include'),
) == '1'

is_windows = host_machine.system() == 'windows'
if has_probes and is_windows and cc.get_argument_syntax() != 'gcc'
  error('Build libcapture with MinGW-w64. A program that MSVC compiles can then link its DLL.')
endif

trace_feature = get_option('trace').require(has_probes and not is_windows,
  error_message: 'libcapture-trace and the programs need Linux')
has_trace = meson.is_subproject() ? trace_feature.enabled() : trace_feature.allowed()
get_option('otf2').require(has_trace, error_message: 'the OTF2 export is part of libcapture-trace: pass -Dtrace=enabled')

# The probe and hooks libraries are C11, and build with any compiler. All else is C23, which Meson 1.0 spells gnu2x.
c11_options = ['c_std=gnu11']
minimum_compiler_version = {'gcc': '16', 'clang': '22'}.get(cc.get_id(), '0')
is_compiler_supported = cc.version().version_compare('>=' + minimum_compiler_version)
trace_packages = ['libzstd', 'zlib', 'libdeflate', 'libdw', 'libelf', 'liblzma', 'sqlite3']

# Recording needs only a C compiler, so pip omits libcapture-trace where it cannot be built.
is_wheel = get_option('wheel')
if is_wheel and trace_feature.auto()
  has_trace = is_compiler_supported and dependency('gio-2.0', version: '>= 2.74', required: false).found()
  foreach name : trace_packages
    has_trace = has_trace and dependency(name, required: false).found()
  endforeach
endif
has_programs = has_trace and not meson.is_subproject() and not is_wheel

if has_trace and not is_compiler_supported
  error('libcapture-trace and the programs need GCC 16 or Clang 22, but the compiler is @0@ @1@.'.format(
          cc.get_id(), cc.version()),
        'Set CC to a newer compiler, or pass -Dtrace=disabled to build only the probe libraries.')
endif

add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
    '-Wno-missing-field-initializers',
    '-Wno-unused-parameter',
  ),
  language: 'c',
)

config = configuration_data()
config.set_quoted('APP_ID', app_id)
config.set_quoted('GETTEXT_PACKAGE', meson.project_name())
config.set_quoted('LOCALEDIR', prefix / get_option('localedir'))
config.set_quoted('PACKAGE_VERSION', meson.project_version())
config.set_quoted('PKGLIBEXECDIR', prefix / pkglibexecdir)
configure_file(output: 'config.h', configuration: config)
config_inc = include_directories('.')

threads_dep = dependency('threads')
m_dep = cc.find_library('m', required: false)
if has_trace
  gio_dep = declare_dependency(
    dependencies: dependency('gio-2.0', version: '>= 2.74'),
    compile_args: [
      '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74',
      '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74',
    ],
  )
endif

if has_programs and get_option('tests')
  subdir('tests/sanitize')
endif
subdir('libcapture')
if is_wheel and has_trace
  subdir('viewer/cli')
endif
if not has_programs
  subdir_done()
endif

subdir('data')
subdir('viewer')
subdir('data/command-line')
subdir('po')
if get_option('tests')
  subdir('tests')
endif

install_subdir('docs', install_dir: get_option('datadir') / 'doc' / meson.project_name(), install_tag: 'doc')
install_data('README.md', 'CHANGELOG.md', install_dir: get_option('datadir') / 'doc' / meson.project_name(), install_tag: 'doc')
