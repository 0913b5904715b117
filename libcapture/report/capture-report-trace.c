/* The format "pvtrace": saves the range as a new trace. */
#include "config.h"

#include "capture-report.h"
#include "trace/capture-info.h"
#include "edit/capture-slice.h"

#include <glib/gi18n-lib.h>

bool
capture_report_write_trace (const CaptureFilteredStats *filtered,
                            const char *path,
                            GCancellable *cancellable,
                            GError **error)
{
  const CaptureReportOptions *options = &filtered->options;

  /* Ignoring a filter would leak the events that the user meant to remove before sharing the trace. */
  if (capture_report_options_has_owner_filter (options) || options->match != nullptr)
    {
      g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
                   _ ("A trace can be filtered only by time, not by process, thread or name."));
      return false;
    }

  return capture_trace_save_range (capture_stats_get_trace (filtered->stats), options->from_ns,
                                   options->to_ns, path, cancellable, error);
}
