trace_sources += files(
  'capture-baseline.c',
  'capture-call-graph.c',
  'capture-concurrent-activity.c',
  'capture-diff-confidence.c',
  'capture-diff-rank.c',
  'capture-diff.c',
  'capture-event-pairing.c',
  'capture-explain.c',
  'capture-imbalance.c',
  'capture-slow-span-analysis.c',
  'capture-wait-classifier.c',
)
