python_feature = get_option('python').require(has_probes, error_message: 'the Python module needs Linux')
has_python_module = false
python_package = []

# With this directory on PYTHONPATH, the package can be imported straight from the build.
python_build_dir = meson.current_build_dir()

# The system's comes first, because it is the one that the distribution's headers are for.
python_programs = get_option('python_program') != '' ? [get_option('python_program')] : ['/usr/bin/python3', 'python3']
if is_wheel
  wheel_python = import('python').find_installation(pure: false)
  python_programs = [wheel_python.full_path()]
endif

module_python = find_program(python_programs, required: python_feature)
if not module_python.found()
  subdir_done()
endif

python_facts = run_command(module_python, '-I', files('describe.py'), prefix, check: true).stdout().split('\n')
has_python_module = python_feature.require(
  python_facts[0].version_compare('>= 3.9') and fs.is_file(python_facts[1] / 'Python.h'),
  error_message: 'the Python module needs Python 3.9 or later, with its headers (python3-dev)',
).allowed()
if not has_python_module
  message('Leaving out the Python module, which needs Python 3.9 or later, with its headers (python3-dev)')
  subdir_done()
endif

python_dep = declare_dependency(compile_args: ['-isystem', python_facts[1]])

# Each interpreter's extension modules have their own suffix, so all share the package's directory.
python_abis = [{'program': module_python.full_path(), 'dependency': python_dep, 'tag': python_facts[2]}]
foreach program : get_option('test_pythons')
  facts = run_command(program, '-I', files('describe.py'), prefix, check: true).stdout().split('\n')
  python_abis += {
    'program': program,
    'dependency': declare_dependency(compile_args: ['-isystem', facts[1]]),
    'tag': facts[2],
  }
endforeach

if is_wheel
  python_package_dir = wheel_python.get_install_dir() / 'capture'
else
  python_package_dir = (get_option('python_dir') != '' ? get_option('python_dir') : python_facts[3]) / 'capture'
endif

python_probe_sources = files(
  'python-asyncio.c',
  'python-attribute.c',
  'python-awaitable.c',
  'python-bind.c',
  'python-callee.c',
  'python-gc.c',
  'python-monitoring.c',
  'python-probes.c',
  'python-profile-hook.c',
  'python-scope.c',
  'python-signals.c',
  'python-site.c',
  'python-span.c',
  'python-task-stack.c',
  'python-task.c',
  'python-thread.c',
  'python-timer.c',
  'python-tracer.c',
  'python-value.c',
  'python-wrapper.c',
  'python-zone.c',
)
python_trace_sources = files('python-query.c', 'python-results.c', 'python-trace.c', 'python-worker.c')

subdir('capture')
