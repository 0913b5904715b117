/* Implements capture-slice-link-private.h. */
#include "capture-slice-link-private.h"

#include "format/capture-remap.h"

static void
define_sites (CaptureSlice *self)
{
  const CaptureSite *site;

  for (guint id = 0; (site = capture_catalog_get_site (self->range.trace->catalog, id)) != nullptr; id++)
    capture_slice_map_site (self, site);
}

/* Fills @events as in CaptureRemap. Returns false if two events become one, whose summaries would have to be
 * merged, or if a corrupt catalog has gaps between its sites. */
static bool
map_events (CaptureSlice *self, GArray *events)
{
  CaptureCatalog *catalog = self->range.trace->catalog;
  guint n_events = capture_catalog_get_totals (catalog).n_events;
  g_autoptr (GHashTable) new_ids = g_hash_table_new (nullptr, nullptr);

  for (guint id = 0; id < n_events; id++)
    {
      const CaptureSite *site = capture_catalog_get_first_site (catalog, id);
      guint new_id = G_MAXUINT;

      if (site != nullptr)
        {
          if (!g_hash_table_contains (self->sites, site))
            return false;

          new_id = capture_writer_get_site (self->writer, capture_slice_map_site (self, site))->event;
          if (!g_hash_table_add (new_ids, GUINT_TO_POINTER (new_id)))
            return false;
        }
      g_array_append_val (events, new_id);
    }

  return true;
}

void
capture_slice_begin_links (CaptureSlice *self)
{
  g_autoptr (GArray) events = g_array_new (false, false, sizeof (guint));

  /* A drift changes durations, and so every summary. */
  if (self->map.drift != 0 || self->map.shift_ns < 0)
    return;

  define_sites (self);
  if (map_events (self, events))
    self->links = g_array_new (false, false, sizeof (CaptureStreamLink));
}

bool
capture_slice_add_link (CaptureSlice *self, CaptureStreamId id)
{
  CaptureEncoding encoding = capture_stream_get_class (id.kind)->encoding;

  /* A CaptureRemap applies only to data that decodes to spans. */
  if (encoding != CAPTURE_ENCODING_ZONE_BLOCK && encoding != CAPTURE_ENCODING_ASYNC_BLOCK)
    return false;

  g_array_append_vals (self->links, &(CaptureStreamLink){ id, capture_slice_map_stream (self, id) }, 1);
  return true;
}

/* The copy has the ids of @trace, so that its bookmarks and views apply to it. */
static CaptureTrace *
copy_to_file (CaptureTrace *trace, GCancellable *cancellable, GError **error)
{
  g_autoptr (CaptureWriter) writer = capture_writer_new (nullptr, error);
  g_autoptr (GArray) no_bookmarks = g_array_new (false, false, sizeof (CaptureBookmark));
  CaptureTotals totals = capture_catalog_get_totals (trace->catalog);

  if (writer == nullptr)
    return nullptr;

  writer->defers_publish = true;
  writer->progress.n_unmatched_ends = totals.progress.n_unmatched_ends;
  if (totals.origin.wall_ns != 0)
    capture_writer_set_origin (writer, totals.origin.wall_ns, totals.origin.monotonic_ns);

  g_autoptr (CaptureSlice) slice = capture_slice_new (trace, (CaptureTimeMap){}, writer, cancellable);
  capture_slice_begin (slice, -1);
  define_sites (slice);
  for (guint id = 0; id < totals.n_processes; id++)
    capture_slice_map_process (slice, id);
  capture_slice_copy (slice, totals.progress.end_ns, CAPTURE_SLICE_LAST);
  capture_slice_end_owners (slice);
  capture_slice_copy_warnings (slice, nullptr);

  if (g_cancellable_set_error_if_cancelled (cancellable, error) ||
      !capture_slice_finish_file (writer, totals.progress.end_ns, no_bookmarks, error))
    return nullptr;

  return capture_trace_ref (writer->trace);
}

void
capture_slice_finish_links (CaptureSlice *self)
{
  CaptureTrace *source = self->range.trace;
  CaptureTrace *merged = self->writer->trace;
  guint n_threads = capture_catalog_get_totals (source->catalog).n_threads;
  GHashTableIter iter;
  gpointer site;
  gpointer number;

  if (self->links == nullptr)
    return;

  CaptureRemap *remap = capture_remap_new (self->map.shift_ns);
  map_events (self, remap->events);
  for (guint id = 0; id < n_threads; id++)
    g_array_append_vals (remap->threads, &(guint){ capture_slice_map_thread (self, id) }, 1);

  /* The catalog has only the definitions that are in the file. */
  capture_writer_flush (self->writer, 0, nullptr);
  g_hash_table_iter_init (&iter, self->sites);
  while (g_hash_table_iter_next (&iter, &site, &number))
    g_hash_table_insert (
        remap->sites, site,
        (gpointer) capture_catalog_get_site (merged->catalog, GPOINTER_TO_UINT (number) - 1));

  if (merged->sources == nullptr)
    merged->sources = g_ptr_array_new_with_free_func ((GDestroyNotify) capture_trace_unref);
  g_ptr_array_add (merged->sources, capture_trace_ref (source));
  merged->copy_to_file = copy_to_file;

  guint source_number = capture_store_add_source (merged->store, source->store, remap);
  for (guint i = 0; i < self->links->len; i++)
    {
      const CaptureStreamLink *link = &g_array_index (self->links, CaptureStreamLink, i);

      capture_index_link_stream (merged->index, link->id, source->index, link->source_id, source_number);
    }
}
