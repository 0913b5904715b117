# The tests know the target's stacks, so its flags do not depend on the build type.
stack_target_options = {
  'c_args': ['-O2', '-g', '-fomit-frame-pointer', '-fno-optimize-sibling-calls', '-fno-sanitize=all'],
  'dependencies': cc.find_library('dl', required: false),
  'link_args': [build_id_flag, '-fno-sanitize=all'],
  'override_options': ['b_sanitize=none', 'b_lto=false', 'b_coverage=false'],
}
stack_target = executable('stack-target', 'stack-target.c', kwargs: stack_target_options)
stack_library = shared_module('stack-library', 'stack-target.c', kwargs: stack_target_options)

foreach name : ['test-symbolizer', 'test-unwinder']
  tests += {'symbols/' + name + '.c': {
    'program': executable(name, name + '.c', 'target.c',
      c_args: ['-DTARGET_PATH="@0@"'.format(stack_target.full_path()),
               '-DLIBRARY_PATH="@0@"'.format(stack_library.full_path())],
      dependencies: support_dep,
    ),
    'depends': [stack_target, stack_library],
  }}
endforeach
