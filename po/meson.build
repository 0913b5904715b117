# `./dev translations` makes the template, and not the targets that this adds.
translations = []
if find_program('msgfmt', required: false).found()
  translations = i18n.gettext(meson.project_name(), preset: 'glib')[0]
endif
