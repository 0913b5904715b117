if not get_option('viewer')
  subdir_done()
endif

gnome = import('gnome')
datadir = get_option('datadir')

# For the viewer when it is run from the build directory.
compiled_schemas = gnome.compile_schemas(build_by_default: true, depend_files: app_id + '.gschema.xml')

install_data(app_id + '.gschema.xml', install_dir: datadir / 'glib-2.0' / 'schemas')
install_data('icons' / app_id + '.svg', install_dir: datadir / 'icons' / 'hicolor' / 'scalable' / 'apps')
install_data('icons' / app_id + '-symbolic.svg', install_dir: datadir / 'icons' / 'hicolor' / 'symbolic' / 'apps')

po_dir = meson.project_source_root() / 'po'
desktop_files = [
  i18n.merge_file(input: app_id + '.desktop.in', output: app_id + '.desktop', type: 'desktop', po_dir: po_dir,
                  install: true, install_dir: datadir / 'applications'),
  i18n.merge_file(input: app_id + '.metainfo.xml.in', output: app_id + '.metainfo.xml', po_dir: po_dir,
                  install: true, install_dir: datadir / 'metainfo'),
  i18n.merge_file(input: app_id + '.mime.xml.in', output: app_id + '.xml', po_dir: po_dir,
                  install: true, install_dir: datadir / 'mime' / 'packages'),
]

# A package's own scripts refresh these caches, so a builder need not have the tools.
gnome.post_install(
  glib_compile_schemas: true,
  gtk_update_icon_cache: find_program('gtk4-update-icon-cache', 'gtk-update-icon-cache', required: false).found(),
  update_desktop_database: find_program('update-desktop-database', required: false).found(),
  update_mime_database: find_program('update-mime-database', required: false).found(),
)
