paint_deps = [session_dep, dependency('pangocairo'), dependency('cairo')]

paint_archive = static_library('pv-paint',
  'pv-color.c',
  'pv-lane-bands.c',
  'pv-lane-layout.c',
  'pv-paint-bands.c',
  'pv-paint-bookmarks.c',
  'pv-paint-chart.c',
  'pv-paint-diff.c',
  'pv-paint-flame.c',
  'pv-paint-flows.c',
  'pv-paint-graph.c',
  'pv-paint-labels.c',
  'pv-paint-lanes.c',
  'pv-paint-minimap.c',
  'pv-paint-owners.c',
  'pv-paint-samples.c',
  'pv-paint-spans.c',
  'pv-paint-states.c',
  'pv-painter.c',
  'pv-palette.c',
  'pv-picture.c',
  'pv-row-painter-signals.c',
  'pv-row-painter.c',
  'pv-ruler.c',
  'pv-strip.c',
  c_args: viewer_args,
  c_pch: gio_pch,
  dependencies: paint_deps,
)

paint_dep = declare_dependency(link_with: paint_archive, dependencies: paint_deps)

# capture-report-timeline.c finds it from where prof-trace is built.
prof_trace_draw = executable('prof-trace-draw', 'draw-main.c',
  c_args: viewer_args,
  dependencies: paint_dep,
  install: true,
  install_dir: pkglibexecdir,
)
