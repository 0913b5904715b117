#include "config.h"

#include "capture-weight.h"

#include <glib/gi18n-lib.h>
#include <math.h>

#include "base/capture-text.h"
#include "base/capture-io.h"
#include "capture-trace-internal.h"
#include "format/capture-call-totals.h"

bool
capture_trace_has_timeline (CaptureTrace *self)
{
  return capture_trace_has_counts (self) && !capture_trace_get_info (self).is_statistics_only;
}

bool
capture_trace_has_counts (CaptureTrace *self)
{
  return capture_trace_get_info (self).weight == CAPTURE_WEIGHT_NONE;
}

bool
capture_trace_has_estimated_paths (CaptureTrace *self)
{
  g_autoptr (GBytes) totals = capture_catalog_get_call_totals (self->catalog);

  return totals != nullptr;
}

bool
capture_trace_weight_is_time (CaptureTrace *self)
{
  CaptureWeight weight = capture_trace_get_info (self).weight;

  return weight == CAPTURE_WEIGHT_NONE || weight == CAPTURE_WEIGHT_TIME;
}

char *
capture_trace_format_weight (CaptureTrace *self, double ns)
{
  CaptureInfo info = capture_trace_get_info (self);
  double amount = ns / (double) info.unit_ns;

  if (info.weight == CAPTURE_WEIGHT_BYTES)
    return capture_text_format_si (amount, "B");
  if (info.weight != CAPTURE_WEIGHT_COUNT)
    return capture_text_format_duration (ns);
  if (amount != round (amount) && fabs (amount) < 1e5)
    return g_strdup_printf ("%.6g", amount);

  return fabs (amount) < 1e9 ? capture_text_format_integer (llround (amount))
                             : g_strchomp (capture_text_format_si (amount, ""));
}

const char *
capture_trace_describe_weight (CaptureTrace *self)
{
  CaptureWeight weight = capture_trace_get_info (self).weight;

  if (capture_trace_has_estimated_paths (self))
    return _ (
        "This file has no timeline. Each function's totals were measured, but the call tree is an estimate.");
  if (capture_trace_get_info (self).is_statistics_only)
    return _ ("This recording has only statistics. It has no timeline, log lines, attributes, DATA values, "
              "flows, thread states or samples.");
  if (weight == CAPTURE_WEIGHT_TIME)
    return _ ("This file has no timeline. It gives the total time of each call stack, but no timestamps "
              "or call counts.");
  if (weight == CAPTURE_WEIGHT_BYTES)
    return _ ("This file has no timeline. It gives a number of bytes for each call stack.");

  return _ ("This file has no timeline. It gives each call stack a weight, usually a number of samples.");
}

bool
capture_trace_require_timeline (CaptureTrace *self, const char *what, GError **error)
{
  if (capture_trace_has_timeline (self))
    return true;
  if (capture_trace_get_info (self).is_statistics_only)
    return capture_set_failed_error (
        error,
        _ ("This recording has only statistics, and “%s” needs its spans. Record it again without "
           "--statistics-only or CAPTURE_STATISTICS_ONLY."),
        what);

  return capture_set_failed_error (
      error,
      _ ("This file has no timeline, which “%s” needs. The formats “tree”, “table”, “json”, "
         "“folded”, “pprof” and “speedscope” have its weights."),
      what);
}

bool
capture_trace_check_range (CaptureTrace *self, int64_t from_ns, int64_t to_ns, GError **error)
{
  CaptureInfo info = capture_trace_get_info (self);

  return !info.is_statistics_only || (from_ns <= 0 && to_ns >= info.duration_ns) ||
         capture_set_failed_error (error, _ ("This recording has only statistics of the whole run, so a time "
                                             "range cannot be selected."));
}
