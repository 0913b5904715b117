# What a sanitizer has to be told about GLib. This is read before the libraries are, so that they link it first.
sanitizer = get_option('b_sanitize').split(',')[0]

foreach name, source : {'address': 'glib-leaks.c', 'thread': 'glib-threads.c'}
  # Any other build only compiles it, for the linters.
  shim = build_target('glib-for-' + name, source,
    target_type: name == sanitizer ? 'shared_library' : 'static_library',
    dependencies: [gio_dep, dependency('dl')],
    build_by_default: get_option('werror'),
  )
  if name == sanitizer
    gio_dep = declare_dependency(link_with: shim, dependencies: gio_dep)
  endif
endforeach
