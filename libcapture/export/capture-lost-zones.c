/* Implements capture-lost-zones-private.h. */
#include "capture-lost-zones-private.h"

#include "base/capture-math.h"
#include "trace/capture-gaps.h"

const CaptureEvent capture_lost_time_event = { G_MAXUINT - 1, CAPTURE_EVENT_ZONE, "", "[lost time]" };
static const CaptureSite lost_time_site = { &capture_lost_time_event, "", "" };

typedef struct
{
  CaptureClippedSpanFunc begin;
  CaptureClippedSpanFunc end;
  gpointer user_data;
  const GArray *losses; /* the thread's, by start */
  guint loss_index;
  CaptureSpan span;
  int64_t now_ns; /* lost time before this has been exported */
  guint depth;
  guint min_depth; /* 1 if only matching zones are exported, so that time outside them is omitted */
} Merger;

static int
compare_starts (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const CaptureLoss *) a)->from_ns, ((const CaptureLoss *) b)->from_ns);
}

static GHashTable *
group_losses_by_thread (const CaptureStats *stats)
{
  g_autoptr (GArray) losses =
      capture_trace_list_losses (capture_stats_get_trace (stats), stats->from_ns, stats->to_ns);
  GHashTable *groups = g_hash_table_new_full (nullptr, nullptr, nullptr, (GDestroyNotify) g_array_unref);

  g_array_sort (losses, compare_starts);
  for (guint i = 0; i < losses->len; i++)
    {
      const CaptureLoss *loss = &g_array_index (losses, CaptureLoss, i);
      GArray *group = g_hash_table_lookup (groups, GUINT_TO_POINTER (loss->thread));

      if (!capture_loss_has_spans (loss))
        continue;

      if (group == nullptr)
        {
          group = g_array_new (false, false, sizeof (CaptureLoss));
          g_hash_table_insert (groups, GUINT_TO_POINTER (loss->thread), group);
        }
      g_array_append_vals (group, loss, 1);
    }

  return groups;
}

static void
export_lost_time (Merger *self, int64_t until_ns)
{
  for (; self->loss_index < self->losses->len; self->loss_index++)
    {
      const CaptureLoss *loss = &g_array_index (self->losses, CaptureLoss, self->loss_index);
      CaptureClippedSpan clipped = { &self->span, &capture_lost_time_event, self->depth,
                                     MAX (loss->from_ns, self->now_ns), MIN (loss->to_ns, until_ns) };

      if (clipped.start_ns < clipped.end_ns && self->depth >= self->min_depth)
        {
          self->span.start_ns = clipped.start_ns;
          self->span.end_ns = self->now_ns = clipped.end_ns;
          self->begin (&clipped, self->user_data);
          if (self->end != nullptr)
            self->end (&clipped, self->user_data);
        }
      if (loss->to_ns > until_ns)
        break;
    }

  self->now_ns = MAX (self->now_ns, until_ns);
}

static void
begin_zone (const CaptureClippedSpan *clipped, gpointer user_data)
{
  Merger *self = user_data;

  export_lost_time (self, clipped->start_ns);
  self->depth++;
  self->begin (clipped, self->user_data);
}

static void
end_zone (const CaptureClippedSpan *clipped, gpointer user_data)
{
  Merger *self = user_data;

  export_lost_time (self, clipped->end_ns);
  self->depth--;
  if (self->end != nullptr)
    self->end (clipped, self->user_data);
}

void
capture_export_foreach_zone_with_lost_time (CaptureExportIterator *iterator,
                                            guint thread,
                                            CaptureClippedSpanFunc begin,
                                            CaptureClippedSpanFunc end,
                                            gpointer user_data)
{
  const CaptureStats *stats = iterator->stats;

  if (iterator->losses_by_thread == nullptr)
    iterator->losses_by_thread = group_losses_by_thread (stats);

  const GArray *losses = g_hash_table_lookup (iterator->losses_by_thread, GUINT_TO_POINTER (thread));
  if (losses == nullptr || !capture_export_iterator_has_thread (iterator, thread))
    {
      capture_export_iterator_foreach_zone (iterator, thread, begin, end, user_data);
      return;
    }

  g_autoptr (GArray) empty = g_array_new (false, false, 1);
  Merger self = { begin,
                  end,
                  user_data,
                  losses,
                  .span = { &lost_time_site, thread, .data = empty, .pauses = empty, .attributes = empty,
                            .flows = empty },
                  .now_ns = MAX (stats->from_ns, stats->threads[thread]->thread->start_ns),
                  .min_depth = iterator->filtered->options.match != nullptr };

  capture_export_iterator_foreach_zone (iterator, thread, begin_zone, end_zone, &self);
  if (!capture_export_iterator_is_stopped (iterator))
    export_lost_time (&self, MIN (stats->to_ns, stats->threads[thread]->thread->end_ns));
}
