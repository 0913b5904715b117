trace_sources += files(
  'capture-call-tree-aggregate.c',
  'capture-cluster-builder.c',
  'capture-cluster-table.c',
  'capture-durations.c',
  'capture-index-walk.c',
  'capture-index.c',
  'capture-span-cluster.c',
  'capture-store.c',
  'capture-stream-statistics.c',
  'capture-summarise.c',
  'capture-summary.c',
  'capture-zone-digest.c',
)
