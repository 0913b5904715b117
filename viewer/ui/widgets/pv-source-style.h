/* The colours of syntax highlighting. */
#pragma once

#include <gtksourceview/gtksource.h>

/* Gives @buffer the style scheme of the light or dark theme, from now on. */
void pv_source_style_follow_theme (GtkSourceBuffer *buffer);
