/* Expands the patterns in an output path, as the probe library does for CAPTURE_OUTPUT. */
#pragma once

#include <glib.h>

#include "probe/capture-path-buffer.h"

/* Replaces %p, %h, %r and %d by this process's pid, host, rank and device id, and %% by %. */
char *capture_path_pattern_expand (const char *pattern);

/* The same with the values of any process. */
char *capture_path_pattern_expand_fields (const char *pattern, CapturePathFields fields);
