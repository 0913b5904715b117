/* The viewer's persistent settings. The schema in data/ describes the keys. Main thread only. */
#pragma once

#include <gio/gio.h>

/* Returns the instance that all windows share, or nullptr if the schema is not found. main() checks that
 * before it opens a window. */
GSettings *pv_settings_get (void);

/* Absolute paths, most recent first. */
GStrv pv_settings_get_recent_files (void);
void pv_settings_add_recent_file (const char *path);
void pv_settings_remove_recent_file (const char *path);
