trace_sources += files(
  'capture-atomic-stdio.c',
  'capture-backup.c',
  'capture-bookmarks.c',
  'capture-journal.c',
  'capture-open.c',
  'capture-pipe-reader.c',
  'capture-recovery.c',
  'capture-save.c',
  'capture-span-counts.c',
  'capture-trace-file.c',
  'capture-trace.c',
  'capture-weight.c',
)
