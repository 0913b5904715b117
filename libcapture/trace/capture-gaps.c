/* Separates the catalog's loss entries into gaps and losses. */
#include "capture-gaps.h"

#include "capture-trace-internal.h"

GArray *
capture_trace_list_losses (CaptureTrace *self, int64_t from_ns, int64_t to_ns)
{
  GArray *entries = capture_catalog_list_losses (self->catalog, from_ns, to_ns);
  guint n_kept = 0;

  for (guint i = 0; i < entries->len; i++)
    if (!capture_loss_is_gap (&g_array_index (entries, CaptureLoss, i)))
      g_array_index (entries, CaptureLoss, n_kept++) = g_array_index (entries, CaptureLoss, i);

  return g_array_set_size (entries, n_kept);
}

GArray *
capture_trace_list_gaps (CaptureTrace *self, int64_t from_ns, int64_t to_ns)
{
  GArray *entries = capture_catalog_list_losses (self->catalog, from_ns, to_ns);
  int64_t previous_end_ns = 0;
  guint n_kept = 0;

  for (guint i = 0; i < entries->len; i++)
    {
      CaptureLoss entry = g_array_index (entries, CaptureLoss, i);

      /* Only a corrupt file has gaps that are out of order. */
      if (!capture_loss_is_gap (&entry) || entry.from_ns < previous_end_ns || entry.to_ns <= entry.from_ns)
        continue;

      g_array_index (entries, CaptureLoss, n_kept++) = entry;
      previous_end_ns = entry.to_ns;
    }

  return g_array_set_size (entries, n_kept);
}

int64_t
capture_gaps_measure_overlap (const GArray *gaps, int64_t from_ns, int64_t to_ns)
{
  int64_t overlap_ns = 0;
  guint first = 0;

  for (guint end = gaps->len; first < end;)
    {
      guint middle = first + (end - first) / 2;

      if (g_array_index (gaps, CaptureLoss, middle).to_ns <= from_ns)
        first = middle + 1;
      else
        end = middle;
    }

  for (guint i = first; i < gaps->len && g_array_index (gaps, CaptureLoss, i).from_ns < to_ns; i++)
    {
      const CaptureLoss *gap = &g_array_index (gaps, CaptureLoss, i);

      overlap_ns += MAX (MIN (gap->to_ns, to_ns) - MAX (gap->from_ns, from_ns), 0);
    }

  return overlap_ns;
}
