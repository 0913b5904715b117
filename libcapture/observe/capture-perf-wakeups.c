/* A short burst of notifications is tolerated, because an idle thread wakes and blocks again within an
 * interval. */
#include "config.h"

#include "capture-perf-wakeups-private.h"

constexpr int64_t MAX_DEBT_NS = 2 * CAPTURE_PERF_POLL_INTERVAL_NS;

bool
capture_perf_wakeups_update (CapturePerfWakeups *self, CapturePerfRings *rings, int64_t time_ns)
{
  if (self->lacks_notifications)
    self->awaits_notification = false;
  else if (!self->awaits_notification)
    self->awaits_notification = time_ns - self->last_switch_ns >= CAPTURE_PERF_POLL_INTERVAL_NS;
  else if (capture_perf_rings_has_notification (rings))
    {
      self->debt_end_ns = MAX (self->debt_end_ns, time_ns) + CAPTURE_PERF_POLL_INTERVAL_NS;
      self->awaits_notification = self->debt_end_ns - time_ns <= MAX_DEBT_NS;
    }
  else
    return false;

  if (self->awaits_notification)
    capture_perf_rings_request_notification (rings);

  return self->awaits_notification;
}
