trace_sources += files(
  'capture-export-chrome.c',
  'capture-export-flows.c',
  'capture-export-folded.c',
  'capture-export-iterator.c',
  'capture-export-perfetto-observed.c',
  'capture-export-perfetto-writer.c',
  'capture-export-perfetto.c',
  'capture-export-perfetto-flows.c',
  'capture-export-pprof.c',
  'capture-export-spans-csv.c',
  'capture-export-speedscope.c',
  'capture-export.c',
  'capture-exporter-options.c',
  'capture-exporter-registry.c',
  'capture-frame-names.c',
  'capture-lost-zones.c',
  'capture-pid-tid-map.c',
  'capture-report-all.c',
  'capture-row-allocator.c',
  'capture-weighted-stacks.c',
)

trace_sources += files(otf2_dep.found() ? ['capture-export-otf2.c', 'capture-otf2-attributes.c'] : 'capture-export-otf2-disabled.c')
