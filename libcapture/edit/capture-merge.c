#include "config.h"

#include <glib/gi18n-lib.h>

#include "capture-process-joiner-private.h"
#include "capture-slice-link-private.h"
#include "format/capture-event-name.h"
#include "base/capture-io.h"
#include "writer/capture-writer-statistics.h"

#define MAX_MARK_TIMES 512

struct _CaptureMerger
{
  CaptureWriter *writer;
  CaptureProcessJoiner *joiner;
  GArray *bookmarks;
  GHashTable *process_ranges; /* for statistics: the CaptureMergeRange of each process, by its key */
  int64_t end_ns;
  bool has_file;
};

static void
add_mark_time (CaptureMarkTimes *self, int64_t time_ns)
{
  if (self->count++ % self->stride != 0)
    return;

  g_array_append_val (self->times, time_ns);
  if (self->times->len <= MAX_MARK_TIMES)
    return;

  for (guint from = 0, to = 0; from <= MAX_MARK_TIMES; from += 2, to++)
    g_array_index (self->times, int64_t, to) = g_array_index (self->times, int64_t, from);
  g_array_set_size (self->times, MAX_MARK_TIMES / 2 + 1);
  self->stride *= 2;
}

static GPtrArray *
find_marks_by_name (CaptureCatalog *catalog, const char *name)
{
  g_autoptr (GPtrArray) events = g_ptr_array_new ();
  const CaptureEvent *event;

  for (guint id = 0; (event = capture_catalog_get_event (catalog, id)) != nullptr; id++)
    if (event->kind == CAPTURE_EVENT_MARK)
      g_ptr_array_add (events, (gpointer) event);

  return capture_events_find_by_name (events, name);
}

bool
capture_trace_list_mark_times (CaptureTrace *self,
                               const char *name,
                               CaptureMarkTimes *marks,
                               GCancellable *cancellable,
                               GError **error)
{
  g_autoptr (GPtrArray) events = find_marks_by_name (self->catalog, name);
  guint n_processes = capture_catalog_get_totals (self->catalog).n_processes;

  *marks = (CaptureMarkTimes){ g_array_new (false, false, sizeof (int64_t)), 1 };
  if (!capture_events_check_unambiguous (events, name, error))
    return false;

  for (guint process = 0; process < n_processes && marks->count == 0; process++)
    {
      g_auto (CaptureStreamView) stream =
          capture_index_get_view (self->index, (CaptureStreamId){ CAPTURE_STREAM_SIGNALS, process });
      g_auto (CaptureIndexWalk) walk =
          capture_stream_view_walk (&stream, CAPTURE_SPAN_BOUNDS_ALL, cancellable);

      walk.caches_blocks = false;
      while (capture_index_walk_next_block (&walk))
        for (uint32_t i = 0; i < walk.content.spans->n_finished; i++)
          {
            const CaptureEvent *event = capture_spans_get_call_path (walk.content.spans, i)->site->event;

            if (g_ptr_array_find (events, event, nullptr))
              add_mark_time (marks, walk.content.spans->spans[i].start_ns);
          }
    }

  return true;
}

int64_t
capture_trace_get_monotonic_start (CaptureTrace *self)
{
  return capture_catalog_get_totals (self->catalog).origin.monotonic_ns;
}

bool
capture_trace_get_process (CaptureTrace *self, guint id, CaptureProcess *process)
{
  return capture_catalog_get_process (self->catalog, id, process);
}

char *
capture_process_format_key (const CaptureProcess *process)
{
  return g_strdup_printf ("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %s %s", process->pid, process->rank,
                          process->host, process->name);
}

CaptureMerger *
capture_merger_new (const char *path, int64_t wall_ns, int64_t monotonic_ns, GError **error)
{
  CaptureMerger merger = { capture_writer_new (path, error), .has_file = path != nullptr };

  if (merger.writer == nullptr)
    return nullptr;

  merger.bookmarks = g_array_new (false, false, sizeof (CaptureBookmark));
  merger.joiner = capture_process_joiner_new ();
  merger.writer->defers_publish = true;

  /* The origin must differ from that of the earliest source, or the two would share a bookmarks file. */
  if (wall_ns != 0)
    capture_writer_set_origin (merger.writer, (int64_t) ((uint64_t) wall_ns + 1), monotonic_ns);

  return g_memdup2 (&merger, sizeof merger);
}

void
capture_merger_free (CaptureMerger *self)
{
  g_array_unref (self->bookmarks);
  g_clear_pointer (&self->process_ranges, g_hash_table_unref);
  capture_process_joiner_free (self->joiner);
  capture_writer_free (self->writer);
  g_free (self);
}

/* A copy of a file has its bookmarks too. */
static void
add_bookmarks (CaptureMerger *self, CaptureSlice *slice, bool may_be_copy)
{
  guint n_earlier = self->bookmarks->len;

  capture_slice_list_bookmarks (slice, self->bookmarks);
  for (guint i = self->bookmarks->len; may_be_copy && i-- > n_earlier;)
    for (guint j = 0; j < n_earlier; j++)
      {
        const CaptureBookmark *added = &g_array_index (self->bookmarks, CaptureBookmark, i);
        const CaptureBookmark *earlier = &g_array_index (self->bookmarks, CaptureBookmark, j);

        if (added->from_ns == earlier->from_ns && added->to_ns == earlier->to_ns &&
            g_str_equal (added->text, earlier->text))
          {
            g_array_remove_index (self->bookmarks, i);
            break;
          }
      }
}

bool
capture_merger_add (CaptureMerger *self,
                    CaptureTrace *trace,
                    const CaptureMergeSelection *selection,
                    const char *name,
                    CaptureTimeMap map,
                    GCancellable *cancellable,
                    GError **error)
{
  g_autoptr (CaptureSlice) slice = capture_slice_new (trace, map, self->writer, cancellable);
  CaptureTotals totals = capture_catalog_get_totals (trace->catalog);
  int64_t duration_ns = capture_trace_get_duration_ns (trace);

  if (capture_time_map_apply (&map, duration_ns) > CAPTURE_MAX_TIME_NS)
    return capture_set_failed_error (
        error,
        _ ("“%s” is over 36 years from the other files, by its clock. Align them by a mark, with --align."),
        name);

  bool has_new_data = capture_process_joiner_map_processes (self->joiner, slice, selection, name);

  capture_slice_begin (slice, selection->range.from_ns);
  if (selection->may_link)
    capture_slice_begin_links (slice);
  capture_slice_copy (slice, MIN (selection->range.to_ns, duration_ns), CAPTURE_SLICE_LAST);
  capture_slice_copy_missing_observations (slice);
  capture_slice_end_owners (slice);
  capture_slice_finish_links (slice);

  slice->first_ns = 0;
  slice->range.to_ns = duration_ns;
  if (selection->has_metadata)
    add_bookmarks (self, slice, !has_new_data);
  if (selection->has_metadata && has_new_data)
    {
      capture_slice_copy_warnings (slice, capture_diagnostic_new_text (name));
      self->writer->progress.n_unmatched_ends += totals.progress.n_unmatched_ends;
    }

  self->end_ns = MAX (self->end_ns, capture_slice_map_time (slice, duration_ns));

  if (self->writer->error != nullptr)
    g_propagate_error (error, g_error_copy (self->writer->error));
  return self->writer->error == nullptr && !g_cancellable_set_error_if_cancelled (cancellable, error);
}

void
capture_merger_set_statistics_only (CaptureMerger *self)
{
  capture_writer_set_statistics_only (self->writer);
  self->process_ranges = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
}

/* Returns whether the process is new. Statistics of overlapping recordings cannot be joined. Its key alone
 * does not identify a process, because a container's program has the same pid in each run. */
static bool
register_process (CaptureMerger *self, const CaptureProcess *process, CaptureTimeMap map)
{
  g_autofree char *key = capture_process_format_key (process);
  const CaptureMergeRange *earlier = g_hash_table_lookup (self->process_ranges, key);
  CaptureMergeRange range = { map.shift_ns, capture_time_map_apply (&map, process->end_ns) };

  if (earlier != nullptr && earlier->from_ns < range.to_ns && range.from_ns < earlier->to_ns)
    return false;

  g_hash_table_insert (self->process_ranges, g_steal_pointer (&key), g_memdup2 (&range, sizeof range));
  return true;
}

bool
capture_merger_add_statistics (CaptureMerger *self,
                               CaptureTrace *trace,
                               const char *name,
                               CaptureTimeMap map,
                               GCancellable *cancellable,
                               GError **error)
{
  g_autoptr (CaptureSlice) slice = capture_slice_new (trace, map, self->writer, cancellable);
  g_autoptr (GPtrArray) keys = g_ptr_array_new_with_free_func (g_free);
  guint n_processes = capture_catalog_get_totals (trace->catalog).n_processes;
  g_autofree bool *is_new = g_new0 (bool, n_processes);
  bool has_new_data = false;

  for (guint id = 0; id < n_processes; id++)
    {
      CaptureProcess process;

      capture_catalog_get_process (trace->catalog, id, &process);

      /* A program that executes itself is two processes of one trace. */
      g_ptr_array_add (keys, capture_process_format_key (&process));
      is_new[id] = register_process (self, &process, map);
      guint first = id;
      if (!is_new[id] && g_ptr_array_find_with_equal_func (keys, keys->pdata[id], g_str_equal, &first))
        is_new[id] = is_new[first];

      has_new_data |= is_new[id];
      if (!is_new[id])
        capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_STATISTICS_OVERLAP, name, process.pid);
    }

  if (has_new_data)
    capture_slice_copy_statistics (slice, is_new, capture_diagnostic_new_text (name));
  self->end_ns = MAX (self->end_ns, capture_slice_map_time (slice, capture_trace_get_duration_ns (trace)));

  return !g_cancellable_set_error_if_cancelled (cancellable, error);
}

void
capture_merger_take_warning (CaptureMerger *self, CaptureDiagnostic *diagnostic)
{
  capture_writer_take_warning (self->writer, diagnostic);
}

CaptureTrace *
capture_merger_finish (CaptureMerger *self, GError **error)
{
  /* Bookmarks from two files may have the same id, and the later would replace the earlier. */
  for (guint i = 0; i < self->bookmarks->len; i++)
    g_array_index (self->bookmarks, CaptureBookmark, i).id = i + 1;

  if (!capture_slice_finish_file (self->writer, self->end_ns, self->bookmarks, error))
    return nullptr;

  /* With no file, they are kept in memory, as a recording's are. */
  for (guint i = 0; i < self->bookmarks->len && !self->has_file; i++)
    if (!capture_trace_put_bookmark (self->writer->trace,
                                     &g_array_index (self->bookmarks, CaptureBookmark, i), error))
      return nullptr;

  return capture_trace_ref (self->writer->trace);
}
