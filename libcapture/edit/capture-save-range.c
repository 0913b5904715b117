/* Implements capture-slice.h: copies one time range of a trace to a new file. */
#include "config.h"

#include "capture-slice.h"

#include <glib/gi18n-lib.h>

#include "format/capture-call-totals.h"
#include "base/capture-progress-monitor.h"
#include "capture-slice-private.h"
#include "trace/capture-gaps.h"
#include "trace/capture-weight.h"

static void
copy_gaps (CaptureSlice *slice)
{
  g_autoptr (GArray) gaps = capture_trace_list_gaps (slice->range.trace, slice->first_ns, slice->range.to_ns);

  for (guint i = 0; i < gaps->len; i++)
    {
      CaptureLoss gap = g_array_index (gaps, CaptureLoss, i);

      gap.from_ns = capture_slice_map_time (slice, gap.from_ns);
      gap.to_ns = capture_slice_map_time (slice, gap.to_ns);
      capture_writer_write_loss (slice->writer, gap);
    }
}

bool
capture_trace_save_range (CaptureTrace *self,
                          int64_t from_ns,
                          int64_t to_ns,
                          const char *path,
                          GCancellable *cancellable,
                          GError **error)
{
  if (capture_trace_get_info (self).is_statistics_only)
    return capture_trace_check_range (self, from_ns, to_ns, error) &&
           capture_trace_save (self, path, cancellable, error);

  g_autoptr (CaptureStats) stats = capture_trace_query_stats (self, from_ns, to_ns, cancellable, error);
  g_autoptr (CaptureWriter) writer = stats != nullptr ? capture_writer_new (path, error) : nullptr;
  g_autoptr (GArray) bookmarks = g_array_new (false, false, sizeof (CaptureBookmark));
  CaptureOrigin origin = capture_catalog_get_totals (self->catalog).origin;
  CaptureInfo info = capture_trace_get_info (self);

  if (writer == nullptr)
    return false;

  writer->defers_publish = true;
  if (capture_trace_has_estimated_paths (self))
    capture_catalog_encode_call_totals (capture_writer_get_definitions (writer), nullptr, 0);
  else if (info.weight != CAPTURE_WEIGHT_NONE)
    capture_writer_set_weight (writer, info.weight, info.unit_ns);

  /* A range that starts at 0 needs an origin different from its source's, or the two would share a bookmarks
   * file. */
  if (origin.wall_ns != 0)
    capture_writer_set_origin (writer,
                               (int64_t) ((uint64_t) origin.wall_ns + (uint64_t) MAX (stats->from_ns, 1)),
                               (int64_t) ((uint64_t) origin.monotonic_ns + (uint64_t) stats->from_ns));

  capture_progress_monitor_begin_stage (cancellable, _ ("Copying the range"), stats->n_spans);
  g_autoptr (CaptureSlice) slice =
      capture_slice_new (self, (CaptureTimeMap){ -stats->from_ns }, writer, cancellable);
  capture_slice_begin (slice, from_ns < 0 ? -1 : stats->from_ns);
  capture_slice_copy (slice, stats->to_ns, CAPTURE_SLICE_LAST);
  copy_gaps (slice);
  if (slice->n_clipped_starts > 0)
    capture_writer_add_warning (writer, CAPTURE_DIAGNOSTIC_BEGAN_BEFORE_RANGE, slice->n_clipped_starts);
  capture_slice_copy_warnings (slice, capture_diagnostic_new (CAPTURE_DIAGNOSTIC_SOURCE_TRACE));
  capture_slice_list_bookmarks (slice, bookmarks);

  return !g_cancellable_set_error_if_cancelled (cancellable, error) &&
         capture_slice_finish_file (writer, stats->to_ns - stats->from_ns, bookmarks, error);
}
