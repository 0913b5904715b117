/* Keeps the file that a new output replaces, as FILE.old.
 *
 * The policy belongs to the process, since it follows from its command line. By default nothing is kept. Set
 * it before any output is created; the other functions are thread-safe. */
#pragma once

#include <glib.h>

typedef enum
{
  CAPTURE_BACKUP_NONE = 0,
  CAPTURE_BACKUP_TRACES = 1 << 0,
  CAPTURE_BACKUP_OTHER_FILES = 1 << 1,  /* non-empty files that are not traces */
  CAPTURE_BACKUP_KEEP_EARLIER = 1 << 2, /* never replace an earlier backup */
} CaptureBackupPolicy;

typedef enum
{
  CAPTURE_FILE_CONTENT_NONE, /* missing, empty, or not a regular file */
  CAPTURE_FILE_CONTENT_TRACE,
  CAPTURE_FILE_CONTENT_OTHER, /* includes a file that cannot be read */
} CaptureFileContent;

/* Classifies the file at @path by its signature. */
CaptureFileContent capture_backup_classify_file (const char *path);

void capture_backup_set_policy (CaptureBackupPolicy policy);

/* Renames @new_path to @path, after making the backup that the policy requires. That replaces an earlier
 * backup only if it is a writable trace, and otherwise uses FILE.old.2, FILE.old.3 and so on. On failure it
 * sets errno, and the file at @path is unchanged. */
bool capture_backup_replace_file (const char *path, const char *new_path);
