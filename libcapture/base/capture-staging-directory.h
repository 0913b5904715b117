/* Replaces a directory atomically. Call open, write the files under the path field, then publish and clear.
 * An existing directory is unchanged until the publish succeeds. */
#pragma once

#include <glib.h>

typedef struct
{
  char *path; /* the directory to write to */

  /*< private >*/
  char *final_path;
  char *name;
} CaptureStagingDirectory;

/* If @path exists, it must be a directory, and @is_replaceable must accept the relative path of every entry
 * in it. */
bool capture_staging_directory_open (CaptureStagingDirectory *self,
                                     const char *path,
                                     bool (*is_replaceable) (const char *entry),
                                     GError **error);
bool capture_staging_directory_publish (CaptureStagingDirectory *self, GError **error);

/* Removes the staging directory or, after a publish, the directory that it replaced. */
void capture_staging_directory_clear (CaptureStagingDirectory *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (CaptureStagingDirectory, capture_staging_directory_clear)
