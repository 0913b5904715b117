ui_resources = gnome.compile_resources('pv-resources', 'prof-viewer.gresource.xml',
  source_dir: meson.project_source_root() / 'data' / 'icons',
  c_name: 'pv',
)

ui_main = files('main.c')

ui_sources = files(
  'pv-application.c',
  'pv-call-tree.c',
  'pv-canvas.c',
  'pv-cause-row.c',
  'pv-causes.c',
  'pv-chart-view.c',
  'pv-choice-row.c',
  'pv-code-settings.c',
  'pv-code-view.c',
  'pv-dialog.c',
  'pv-file-dialog.c',
  'pv-flame-tab.c',
  'pv-flame-view.c',
  'pv-lane-bar.c',
  'pv-inspector.c',
  'pv-last-places-bar.c',
  'pv-launch-form.c',
  'pv-log-filter.c',
  'pv-log-view.c',
  'pv-minimap.c',
  'pv-output-view.c',
  'pv-process-chooser.c',
  'pv-progress-row.c',
  'pv-renderer.c',
  'pv-search-entry.c',
  'pv-start-page.c',
  'pv-tabs-layout.c',
  'pv-tabs.c',
  'pv-timeline-input.c',
  'pv-timeline-lanes.c',
  'pv-timeline-range.c',
  'pv-timeline.c',
  'pv-trace-view.c',
  'pv-tree-cell.c',
  'pv-unsaved-list.c',
  'pv-view-actions.c',
  'pv-window-export.c',
  'pv-window-save.c',
  'pv-window.c',
)

ui_args = viewer_args + [
  '-DPV_RESOURCES="/@0@"'.format(app_id.replace('.', '/')),
  '-DGDK_VERSION_MIN_REQUIRED=GDK_VERSION_4_8',
  '-DGDK_VERSION_MAX_ALLOWED=GDK_VERSION_4_8',
  '-DADW_VERSION_MIN_REQUIRED=ADW_VERSION_1_2',
  '-DADW_VERSION_MAX_ALLOWED=ADW_VERSION_1_2',
]

ui_deps = [
  paint_dep,
  dependency('gtk4', version: '>= 4.8'),
  dependency('libadwaita-1', version: '>= 1.2'),
  dependency('gtksourceview-5'),
  dependency('epoxy'),
]
