# The man pages and the completions are made from help.txt, which `ninja update-help` rewrites.

build_python = [find_program('python3', native: true), '-B']
program_names = ['prof-trace'] + (get_option('viewer') ? ['prof-viewer'] : [])

man_pages = []
foreach line : fs.read('help.txt').split('\n')
  if line.startswith('$ ') and line.split()[1] in program_names
    man_pages += line.substring(2).replace(' --help', '.1').replace(' ', '-')
  endif
endforeach

man_target = custom_target('man-pages',
  input: ['write_man.py', 'help.txt', 'prose.man'],
  output: man_pages,
  command: [build_python, '@INPUT@', meson.project_version(), '@OUTPUT@'],
  depend_files: 'usage.py',
  install: true,
  install_dir: get_option('mandir') / 'man1',
  install_tag: 'man',
)

completion_targets = []
foreach name : program_names
  foreach shell, path : {
    'bash': 'bash-completion/completions' / name,
    'zsh': 'zsh/site-functions/_' + name,
    'fish': 'fish/vendor_completions.d' / name + '.fish',
  }
    completion_targets += custom_target(
      input: ['write_completions.py', 'help.txt', 'completion.@0@.in'.format(shell)],
      output: fs.name(path),
      command: [build_python, '@INPUT0@', '@INPUT1@', name, '@INPUT2@', '@OUTPUT@'],
      depend_files: 'usage.py',
      install: true,
      install_dir: get_option('datadir') / fs.parent(path),
      install_tag: 'runtime',
    )
  endforeach
endforeach

if get_option('viewer')
  run_target('update-help', command: [build_python, files('write_help.py', 'help.txt'), prof_trace, prof_viewer])
endif
