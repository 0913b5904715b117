/* Chooses how the reader of the rings learns of a stall. Each context switch sends it a notification, until
 * they are more frequent than polls would be. It then polls, until an interval has no context switch. */
#pragma once

#include "capture-perf-rings-private.h"

/* Finds every stall of 2 ms in time. */
constexpr int64_t CAPTURE_PERF_POLL_INTERVAL_NS = 1'500'000;

/* Starts zeroed. */
typedef struct
{
  /* The caller sets these. */
  bool lacks_notifications; /* some threads send none */
  int64_t last_switch_ns;

  bool awaits_notification; /* otherwise, poll */
  int64_t debt_end_ns;      /* each notification adds a poll interval to it */
} CapturePerfWakeups;

/* Call this after each read. Returns whether it requested a notification. */
bool capture_perf_wakeups_update (CapturePerfWakeups *self, CapturePerfRings *rings, int64_t time_ns);
