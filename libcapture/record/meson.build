record_sources = files(
  'capture-clock.c',
  'capture-discover.c',
  'capture-drain.c',
  'capture-feed.c',
  'capture-listener.c',
  'capture-profiler.c',
  'capture-raw-file.c',
  'capture-recorder.c',
  'capture-replay.c',
  'capture-segment-view.c',
  'capture-sorter.c',
  'capture-translator.c',
)
