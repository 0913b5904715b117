#include "capture-span-filter.h"

#include "capture-stats.h"

CaptureEventSet *
capture_event_set_new_empty (CaptureTrace *trace, guint n_event_ids)
{
  CaptureEventSet *self = g_atomic_rc_box_new0 (CaptureEventSet);

  self->trace = capture_trace_ref (trace);
  self->streams = g_array_new (false, false, sizeof (CaptureEventSetStream));
  self->n_event_ids = n_event_ids;
  self->is_member = g_new0 (bool, self->n_event_ids);

  return self;
}

static CaptureEventSet *
new_empty_set (const CaptureStats *stats)
{
  return capture_event_set_new_empty (capture_stats_get_trace (stats),
                                      ((const CaptureStatsPrivate *) stats)->event_stats->len);
}

/* The uses of one stream must be added consecutively. */
static void
add_use (CaptureEventSet *self, const CaptureEventUse *use)
{
  GArray *streams = self->streams;
  CaptureEventSetStream *last =
      streams->len > 0 ? &g_array_index (streams, CaptureEventSetStream, streams->len - 1) : nullptr;
  CaptureEventSetStream stream = { use->stream, capture_get_event_row_key (use->event, 0),
                                   capture_get_event_row_key (use->event, use->n_levels - 1) };

  self->is_member[use->event] = true;
  if (last == nullptr || last->id.kind != stream.id.kind || last->id.owner != stream.id.owner)
    {
      g_array_append_val (streams, stream);
      return;
    }

  last->first_row_key = MIN (last->first_row_key, stream.first_row_key);
  last->last_row_key = MAX (last->last_row_key, stream.last_row_key);
}

void
capture_event_set_add (CaptureEventSet *self, guint event, CaptureStreamId stream, bool has_cluster_row)
{
  add_use (self, &(CaptureEventUse){ event, stream, has_cluster_row ? 1 : CAPTURE_LANE_MAX_ROWS + 1 });
}

CaptureEventSet *
capture_event_set_new (CaptureStats *stats, CaptureEventFunc predicate, gpointer user_data)
{
  const GArray *uses = ((const CaptureStatsPrivate *) stats)->uses;
  CaptureEventSet *self = new_empty_set (stats);

  for (guint id = 0; id < self->n_event_ids; id++)
    {
      const CaptureEventStats *event = capture_stats_find_event (stats, id);

      self->is_member[id] = event != nullptr && predicate (event->event, user_data);
    }

  for (guint i = 0; i < uses->len; i++)
    if (self->is_member[g_array_index (uses, CaptureEventUse, i).event])
      add_use (self, &g_array_index (uses, CaptureEventUse, i));

  return self;
}

CaptureEventSet *
capture_event_set_new_for_thread (CaptureStats *stats, guint thread)
{
  const GArray *uses = ((const CaptureStatsPrivate *) stats)->uses;
  CaptureEventSet *self = new_empty_set (stats);

  for (guint i = 0; i < uses->len; i++)
    {
      const CaptureEventUse *use = &g_array_index (uses, CaptureEventUse, i);

      if (use->stream.kind == CAPTURE_STREAM_ZONES && use->stream.owner == thread)
        add_use (self, use);
    }

  return self;
}

CaptureEventSet *
capture_event_set_new_for_event (CaptureStats *stats, guint event, const CaptureProcess *process)
{
  const GArray *uses = ((const CaptureStatsPrivate *) stats)->uses;
  CaptureEventSet *self = new_empty_set (stats);

  for (guint i = 0; i < uses->len; i++)
    {
      const CaptureEventUse *use = &g_array_index (uses, CaptureEventUse, i);

      if (use->event == event &&
          (process == nullptr || capture_stats_get_stream_process (stats, use->stream) == process->id))
        add_use (self, use);
    }

  return self;
}

CaptureEventSet *
capture_event_set_new_for_stream (CaptureTrace *trace, CaptureStreamId stream, const GArray *events)
{
  CaptureEventSet *self =
      capture_event_set_new_empty (trace, capture_catalog_get_totals (trace->catalog).n_events);

  for (guint i = 0; i < events->len; i++)
    add_use (self, &(CaptureEventUse){ g_array_index (events, guint, i), stream, 1 });

  return self;
}

CaptureEventSet *
capture_event_set_ref (CaptureEventSet *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_event_set (gpointer data)
{
  CaptureEventSet *self = data;

  g_free (self->is_member);
  g_array_unref (self->streams);
  capture_trace_unref (self->trace);
}

void
capture_event_set_unref (CaptureEventSet *self)
{
  g_atomic_rc_box_release_full (self, clear_event_set);
}

GArray *
capture_event_set_load_clusters (const CaptureEventSet *self,
                                 const CaptureEventSetStream *stream,
                                 const CaptureSummary *summary)
{
  g_autoptr (GArray) clusters = g_array_new (false, false, sizeof (CaptureSpanCluster));
  g_autoptr (CaptureClusterTable) table =
      summary != nullptr && stream->last_row_key != CAPTURE_NO_ROW_KEY
          ? capture_store_load_cluster_table (self->trace->store, summary, true)
          : nullptr;

  if (table == nullptr)
    return nullptr;

  for (uint32_t row = capture_cluster_table_seek (table, stream->first_row_key);
       row < table->n_rows && capture_cluster_table_get_key (table, row) <= stream->last_row_key; row++)
    if (capture_event_set_contains (self,
                                    capture_cluster_table_get_key (table, row) / CAPTURE_LANE_MAX_ROWS) &&
        !capture_cluster_table_read (table, row, clusters))
      return nullptr;

  return g_steal_pointer (&clusters);
}

guint
capture_event_kinds_find (size_t flag_offset)
{
  guint kinds = 0;

  for (guint kind = 0; kind < CAPTURE_N_EVENT_KINDS; kind++)
    if (G_STRUCT_MEMBER (const bool, capture_event_kind_get_class (kind), flag_offset))
      kinds |= CAPTURE_KIND_BIT (kind);

  return kinds;
}

CaptureSpanFilter
capture_span_filter_for_stats (const CaptureStats *stats, const CaptureEventSet *events)
{
  CaptureSpanFilter self = {
    capture_span_bounds_ending_in (stats->from_ns > 0 ? stats->from_ns + 1 : 0, stats->to_ns),
    .events = events,
    .excluded_flags = CAPTURE_SPAN_OPEN | CAPTURE_SPAN_END_LOST,
  };

  self.bounds.duration.min_ns = 0;
  return self;
}

/* Returns the fraction of [@start_ns, @end_ns] that lies in [@from_ns, @to_ns]. */
static double
get_overlap (int64_t start_ns, int64_t end_ns, int64_t from_ns, int64_t to_ns)
{
  return (double) (MIN (end_ns, to_ns) - MAX (start_ns, from_ns) + 1) / (double) (end_ns - start_ns + 1);
}

CaptureNodeBounds
capture_span_filter_estimate_bounds (const CaptureSpanFilter *self,
                                     const GArray *clusters,
                                     const CaptureExtent *extent)
{
  int64_t from_ns = MAX (extent->from_ns, self->bounds.end.min_ns);
  int64_t to_ns = MIN (extent->to_ns, self->bounds.end.max_ns);
  CaptureNodeBounds bounds = { .longest_ns = -1 };

  if (from_ns > to_ns || extent->n_spans == 0)
    return bounds;
  if (clusters == nullptr)
    return (CaptureNodeBounds){ to_ns - extent->first_ns,
                                (double) extent->n_spans *
                                    get_overlap (extent->from_ns, extent->to_ns, from_ns, to_ns) };

  for (guint i = 0; i < clusters->len; i++)
    {
      const CaptureBar *bar = &g_array_index (clusters, CaptureSpanCluster, i).bar;
      int64_t first_end_ns = bar->n_spans == 1 ? bar->end_ns : bar->start_ns;

      if (first_end_ns > to_ns || bar->end_ns < from_ns)
        continue;

      bounds.longest_ns = MAX (bounds.longest_ns, MIN (bar->longest_ns, to_ns - extent->first_ns));
      bounds.n_spans += (double) bar->n_spans * get_overlap (first_end_ns, bar->end_ns, from_ns, to_ns);
    }

  return bounds;
}

GPtrArray *
capture_span_array_new (void)
{
  return g_ptr_array_new_with_free_func ((GDestroyNotify) capture_span_free);
}
