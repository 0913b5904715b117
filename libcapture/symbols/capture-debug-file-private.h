/* Finds separate debug files, in the same directories as GDB. */
#pragma once

#include "capture-elf-private.h"

typedef struct
{
  const char *root;  /* a prefix that is searched before the collector's own root; may be empty */
  bool may_download; /* from the debuginfod servers in DEBUGINFOD_URLS, if that is set */
} CaptureDebugSearch;

/* Returns the debug file of @file, verified by its build id or else by its checksum, or nullptr. */
CaptureElf *capture_debug_file_find (CaptureElf *file, const CaptureDebugSearch *search);

/* Returns the file with @build_id and @name to which dwz moved part of the DWARF of @file, or nullptr. */
CaptureElf *capture_debug_file_find_supplement (CaptureElf *file,
                                                const char *name,
                                                const char *build_id,
                                                const CaptureDebugSearch *search);
