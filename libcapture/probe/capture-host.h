/* Services of libcapture for libcapture-hooks, which must respect the same sandbox. Async-signal-safe. */
#pragma once

#include <stddef.h>

#include "capture.h"

/* Returns zeroed memory that is never freed and that a forked child inherits, or NULL. Preserves errno. */
CAPTURE_IMPL_API void *capture_impl_v1_allocate (size_t size);

/* Whether the program's sandbox permits opening, reading and mapping files. */
CAPTURE_IMPL_API int capture_impl_v1_may_read_files (void);
