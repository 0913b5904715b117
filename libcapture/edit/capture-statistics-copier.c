/* Implements capture-statistics-copier.h. The versions have the same process and thread ids, but may number
 * their events differently. */
#include "capture-statistics-copier.h"

#include "capture-slice-private.h"
#include "writer/capture-writer-statistics.h"

struct _CaptureStatisticsCopier
{
  CaptureWriter *writer;
};

CaptureStatisticsCopier *
capture_statistics_copier_new (CaptureWriter *writer)
{
  capture_writer_set_statistics_only (writer);
  return g_memdup2 (&(CaptureStatisticsCopier){ writer }, sizeof (CaptureStatisticsCopier));
}

void
capture_statistics_copier_free (CaptureStatisticsCopier *self)
{
  g_free (self);
}

void
capture_statistics_copier_copy_trace (CaptureStatisticsCopier *self, CaptureTrace *trace, bool is_followed)
{
  CaptureWriter *writer = self->writer;
  g_autoptr (CaptureSlice) slice = capture_slice_new (trace, (CaptureTimeMap){}, writer, nullptr);
  CaptureOrigin origin = capture_catalog_get_totals (trace->catalog).origin;

  for (guint id = 0; id < writer->processes->len; id++)
    capture_slice_set_new_id (slice, CAPTURE_OWNER_PROCESS, id, id);
  for (guint id = 0; id < writer->zone_writers[CAPTURE_STREAM_ZONES]->len; id++)
    capture_slice_set_new_id (slice, CAPTURE_OWNER_THREAD, id, id);

  slice->is_followed = is_followed;
  capture_writer_set_origin (writer, origin.wall_ns, origin.monotonic_ns);
  capture_writer_reset_totals (writer);
  capture_slice_copy_statistics (slice, nullptr, nullptr);
}
