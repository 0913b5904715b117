/* The marker that the descendants of a self-recording process inherit: this constant plus the id of the run.
 * On Linux it takes the place of a session's marker; see capture-session.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CAPTURE_RUN_MARKER (UINT64_C (0x52) << 56)
#define CAPTURE_RUN_ID_MASK ((UINT64_C (1) << 56) - 1)

static inline bool
capture_is_run_marker (uint64_t limit)
{
  return (limit & ~CAPTURE_RUN_ID_MASK) == CAPTURE_RUN_MARKER;
}
