subdir('cli')

if get_option('viewer')
  # A header of another module is included by its path: "session/core/pv-session.h".
  viewer_inc = include_directories('.')
  viewer_args = ['-DG_LOG_DOMAIN="prof-viewer"']

  subdir('session')
  subdir('paint')
  subdir('ui')

  # pv-paths.c and pv-settings.c find the demo and the schema from where this is built.
  prof_viewer = executable('prof-viewer', ui_main, ui_sources, ui_resources, compiled_schemas,
    c_args: ui_args,
    c_pch: 'ui/widgets/pch/pv-pch.h',
    dependencies: ui_deps,
    install: true,
  )
endif
