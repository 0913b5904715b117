trace_sources += files(
  'capture-merge.c',
  'capture-process-joiner.c',
  'capture-save-range.c',
  'capture-slice-async.c',
  'capture-slice-flows.c',
  'capture-slice-link.c',
  'capture-slice-zones.c',
  'capture-slice.c',
  'capture-stored-ranges.c',
  'capture-trigger-filter.c',
)
