/* The part of process discovery that only the recorder uses. */
#pragma once

#include "capture-discovery.h"

/* As capture_segment_fd_try_open_all(), but on failure sets @error to the cause and its remedy. */
GArray *capture_discovery_open_segments (int pid, GError **error);

/* Whether the process has loaded libcapture, even if it has no segment that can be opened. */
bool capture_discovery_has_loaded_probes (int pid);
