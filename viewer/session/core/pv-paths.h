/* Locates the viewer's files, whether it is installed or runs from its build directory. The caller frees the
 * returned paths. Thread-safe. */
#pragma once

#include <glib.h>

#define PV_TRACE_SUFFIX ".pvtrace"

/* Resolves @relative_path against the directory of the executable. Returns nullptr if the result does not
 * exist. */
char *pv_paths_find_near_executable (const char *relative_path);

/* Never returns nullptr: if the demo is not found, returns its installation path. */
char *pv_paths_find_demo (void);

/* Returns the viewer's directory in the user's cache, which may not exist yet. */
char *pv_paths_get_cache_directory (void);
void pv_paths_set_mkdir_error (const char *directory, int error_number, GError **error);

/* Returns a unique path in the cache directory, and creates that directory if necessary. The temporary
 * directory is unsuitable, because it is often in memory. */
char *pv_paths_new_cache_path (const char *suffix, GError **error);

/* Whether @path has the form CACHE/UUID/NAME.pvtrace, which is that of a PvRecordingFile. Does no I/O. */
bool pv_paths_is_unsaved_recording (const char *path);
