/* Finds, loads and opens the source file of a site. The file name comes from a trace and is untrusted: only a
 * regular file of bounded size is read, and only the user's own editor is run.
 *
 * Path mappings come from the setting "source-folders". Each pairs a path prefix in traces with a local
 * directory. An empty prefix applies to every relative path. */
#pragma once

#include <gio/gio.h>
#include <stdint.h>

#define PV_SOURCE_FILE_MAX_BYTES (INT64_C (4) * 1024 * 1024)

typedef struct
{
  char *path;          /* absolute */
  char *text;          /* valid UTF-8; very long lines are truncated */
  int64_t modified_ns; /* since the Unix epoch */
} PvSourceFile;

/* Returns the candidate absolute paths of @file, most likely first. @path_mappings is an "a(ss)". A relative
 * @file is also resolved against @trace_directory and the working directory, with and without its leading
 * "../", and finally against the ancestors of @trace_directory. */
GStrv pv_source_file_list_paths (const char *file, GVariant *path_mappings, const char *trace_directory);

/* Loads the first of @paths that exists. Thread-safe. @error names @file, or the path and the cause. */
PvSourceFile *pv_source_file_load (const char *file, const char *const *paths, GError **error);
void pv_source_file_free (PvSourceFile *self);

/* Returns a floating copy of @path_mappings with an added mapping from @file to @path, which also applies to
 * the files around it. */
GVariant *pv_source_file_add_path_mapping (GVariant *path_mappings, const char *file, const char *path);

/* Splits @command and substitutes %f and %l. Appends @path if there is no %f. */
GStrv pv_source_file_build_editor_argv (const char *command, const char *path, guint line, GError **error);

/* An empty @command selects the desktop's default application for text/plain, regardless of the file's
 * type. */
bool pv_source_file_open_editor (const char *command, const char *path, guint line, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvSourceFile, pv_source_file_free)
