memcached_example = [
  shared_module('plugin', 'plugin.c',
    name_prefix: '',
    c_args: '-g',
    dependencies: [capture_dep, threads_dep, dependency('zlib'), cc.find_library('dl', required: false)],
  ),
  executable('client', 'client.c'),
]
configure_file(input: 'run.sh', output: 'run.sh', copy: true)
