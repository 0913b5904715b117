trace_sources += files(
  'capture-observed-sites.c',
  'capture-writer-async.c',
  'capture-writer-bulk.c',
  'capture-writer-forks.c',
  'capture-writer-lock.c',
  'capture-writer-functions.c',
  'capture-writer-observed.c',
  'capture-writer-scopes.c',
  'capture-writer-signals.c',
  'capture-writer-zones.c',
  'capture-writer.c',
  'capture-zone-replay.c',
)
