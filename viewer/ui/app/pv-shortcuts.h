/* The Keyboard Shortcuts window. Unlike a GtkShortcutsWindow it scrolls and wraps, so it fits any screen,
 * font and language. */
#pragma once

#include <adwaita.h>

/* The caller presents the window. */
GtkWindow *pv_shortcuts_new (GtkWindow *parent);
