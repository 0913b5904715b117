trace_sources += files(
  'capture-receiver.c',
  'capture-ssh-command.c',
  'capture-ssh-errors.c',
  'capture-ssh.c',
)
