/* Copies the statistics of a whole trace to a statistics-only writer. */
#include "capture-slice-private.h"

#include "query/capture-stream-accumulator.h"
#include "writer/capture-writer-statistics.h"

/* Extends the table of the copy's event ids to all events so far. */
static const guint *
map_events (CaptureSlice *self)
{
  CaptureCatalog *catalog = self->range.trace->catalog;
  const CaptureEvent *event;

  while ((event = capture_catalog_get_event (catalog, self->events->len)) != nullptr)
    {
      const CaptureSite *first_site = capture_catalog_get_first_site (catalog, event->id);
      guint site = capture_writer_copy_site (
          self->writer, catalog, first_site != nullptr ? first_site : &(CaptureSite){ event, "", "" });

      g_array_append_val (self->events, capture_writer_get_site (self->writer, site)->event);
    }

  return (const guint *) (void *) self->events->data;
}

void
capture_slice_write_statistics (CaptureSlice *self,
                                CaptureStreamId new_id,
                                const CaptureStreamStatistics *statistics)
{
  const guint *events = map_events (self);
  g_auto (CaptureStreamStatistics) copy = {};

  if (statistics->aggregate.n_nodes == 1 && new_id.kind != CAPTURE_STREAM_ZONES)
    return;

  capture_stream_statistics_init (&copy);
  copy.lifetime_ns = statistics->lifetime_ns;
  capture_aggregate_add_aggregate (&copy.aggregate, &statistics->aggregate, events, self->map.shift_ns);
  for (guint i = 0; i < statistics->open_events->len; i++)
    g_array_append_vals (copy.open_events, &events[g_array_index (statistics->open_events, guint, i)], 1);

  capture_writer_set_statistics (self->writer, new_id, &copy);
}

static void
copy_stream (CaptureSlice *self, CaptureStreamId id)
{
  g_auto (CaptureStreamStatistics) statistics = {};

  capture_stream_statistics_init (&statistics);
  capture_trace_query_stream_statistics (self->range.trace, id, self->range.cancellable, &statistics);
  capture_slice_write_statistics (self, capture_slice_map_stream (self, id), &statistics);
}

void
capture_slice_copy_statistics (CaptureSlice *self, const bool *processes, CaptureDiagnostic *source)
{
  CaptureCatalog *catalog = self->range.trace->catalog;
  CaptureTotals totals = capture_catalog_get_totals (catalog);
  CaptureProcess process;
  CaptureThread thread;

  self->range.to_ns = totals.progress.end_ns;
  for (guint id = 0; capture_catalog_get_process (catalog, id, &process); id++)
    {
      if (processes != nullptr && !processes[id])
        continue;

      guint new_id = capture_slice_map_process (self, id);
      capture_writer_rename_process (self->writer, new_id, process.name);
      copy_stream (self, (CaptureStreamId){ CAPTURE_STREAM_ASYNC_SPANS, id });
      copy_stream (self, (CaptureStreamId){ CAPTURE_STREAM_SIGNALS, id });
      capture_writer_end_process (self->writer, new_id, capture_slice_map_time (self, process.end_ns));
    }

  for (guint id = 0; capture_catalog_get_thread (catalog, id, &thread); id++)
    {
      if (processes != nullptr && !processes[thread.process])
        continue;

      guint new_id = capture_slice_map_thread (self, id);
      capture_writer_rename_thread (self->writer, new_id, thread.name);
      copy_stream (self, (CaptureStreamId){ CAPTURE_STREAM_ZONES, id });
      capture_writer_end_thread (self->writer, new_id, capture_slice_map_time (self, thread.end_ns));
    }

  capture_slice_copy_totals (self, source);
}

void
capture_slice_copy_totals (CaptureSlice *self, CaptureDiagnostic *source)
{
  CaptureCatalog *catalog = self->range.trace->catalog;
  CaptureTotals totals = capture_catalog_get_totals (catalog);
  g_autoptr (GPtrArray) diagnostics = capture_catalog_list_diagnostics (catalog);
  g_autoptr (GArray) warnings = capture_catalog_list_warnings (catalog);

  capture_writer_add_lost_totals (self->writer, totals.n_lost, &totals.lost_records);
  self->writer->progress.n_unmatched_ends += totals.progress.n_unmatched_ends;

  /* The list starts with the diagnostics of the losses, which the copy derives from its own counts. */
  for (guint i = diagnostics->len - MIN (warnings->len, diagnostics->len); i < diagnostics->len; i++)
    if (self->is_followed &&
        capture_diagnostic_get_code (diagnostics->pdata[i]) == CAPTURE_DIAGNOSTIC_STATISTICS_UNFINISHED)
      continue;
    else if (source != nullptr)
      capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_FROM_SOURCE, source,
                                  diagnostics->pdata[i]);
    else
      capture_writer_take_warning (self->writer, capture_diagnostic_ref (diagnostics->pdata[i]));

  g_clear_pointer (&source, capture_diagnostic_unref);
}
