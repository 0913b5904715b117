/* Encodes and decodes the list of call totals. */
#include "capture-call-totals.h"

void
capture_call_totals_put (CaptureBuffer *totals, guint site, CaptureCallTotal total)
{
  capture_put_uint (totals, site);
  capture_put_uint (totals, total.count);
  capture_put_uint (totals, (uint64_t) total.time_ns);
}

GArray *
capture_catalog_list_call_totals (CaptureCatalog *self)
{
  g_autoptr (GBytes) bytes = capture_catalog_get_call_totals (self);

  if (bytes == nullptr)
    return nullptr;

  GArray *totals = g_array_new (false, true, sizeof (CaptureCallTotal));
  if (g_bytes_get_size (bytes) == 0)
    return totals;

  CaptureCursor cursor = capture_cursor (g_bytes_get_data (bytes, nullptr), g_bytes_get_size (bytes));
  while (capture_cursor_get_remaining (&cursor) > 0)
    {
      const CaptureSite *site =
          capture_catalog_get_site (self, (guint) capture_get_at_most (&cursor, G_MAXINT));
      uint64_t count = capture_get_uint (&cursor);
      int64_t time_ns = capture_get_time (&cursor);

      if (site == nullptr || count > INT64_MAX || cursor.bad)
        break;

      g_array_set_size (totals, MAX (totals->len, site->event->id + 1));
      g_array_index (totals, CaptureCallTotal, site->event->id) = (CaptureCallTotal){ count, time_ns };
    }

  return totals;
}
