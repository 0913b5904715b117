trace_sources += files(
  'capture-align.c',
  'capture-detect.c',
  'capture-foreign-format.c',
  'capture-merge-plan.c',
  'capture-open-all.c',
  'capture-overlap-detector.c',
  'capture-run-detector.c',
)
