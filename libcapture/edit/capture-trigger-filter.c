/* A span counts as slow as soon as it has been open for longer than its threshold, so a hang is saved while
 * it lasts. Hence every range that begins more than lag_ns ago is known. The exceptions are a frame, which
 * may be the program's last, and a paused timer: these hold back the watermark, up to a timeout. */
#include "capture-trigger-filter.h"

#include <fcntl.h>

#include "trace/capture-info.h"
#include "capture-slice-private.h"
#include "format/capture-event-class.h"
#include "format/capture-event-name.h"

#define MAX_BOOKMARKS 1000

/* A frame that exceeds its threshold by this much is a hang. */
#define FRAME_TIMEOUT_NS INT64_C (1000000000)

/* The start of a timer that is paused for longer may be discarded. */
#define PAUSE_TIMEOUT_NS INT64_C (10000000000)

typedef struct
{
  int64_t from_ns;
  int64_t to_ns;
} TimeRange;

struct _CaptureTriggerFilter
{
  CaptureWriter *scratch_writer;
  CaptureTrace *scratch;
  CaptureWriter *writer;
  CaptureSlice *slice;
  CaptureTriggerOptions options;
  GArray *thresholds;     /* int64_t by event: the duration above which its spans are slow */
  GArray *watched_events; /* guint: the events that have a trigger */
  GArray *streams;        /* CaptureStreamId: those whose owners had not ended at the last scan */
  guint n_owners[CAPTURE_N_OWNER_KINDS]; /* whose streams have been listed */
  int64_t lag_ns;
  int64_t watermark_ns; /* every range that begins before this is known */
  int64_t discarded_ns;
  int64_t scanned_ns;        /* spans that ended by then have been scanned */
  int64_t previous_flush_ns; /* records can arrive late, but not by a whole flush interval */
  GArray *pending_ranges;    /* not yet copied; sorted and disjoint */
  bool is_copying;           /* the first pending range is partly copied */
  bool has_origin;
  GArray *bookmarks;
  uint64_t n_slow;
  int64_t kept_ns;
};

CaptureTriggerFilter *
capture_trigger_filter_new (CaptureWriter *scratch,
                            const char *path,
                            const CaptureTriggerOptions *options,
                            GError **error)
{
  CaptureWriter *writer = capture_writer_new (path, error);

  if (writer == nullptr)
    return nullptr;

  CaptureTriggerFilter *self = g_new0 (CaptureTriggerFilter, 1);
  self->scratch_writer = scratch;
  self->scratch = capture_trace_ref (scratch->trace);
  self->writer = writer;
  self->slice = capture_slice_new (self->scratch, (CaptureTimeMap){ 0 }, writer, nullptr);
  self->options = *options;
  self->options.triggers = g_memdup2 (options->triggers, options->n_triggers * sizeof (CaptureTrigger));
  self->options.keep_ns = CLAMP (options->keep_ns, 1, CAPTURE_MAX_TIME_NS);
  self->thresholds = g_array_new (false, false, sizeof (int64_t));
  self->watched_events = g_array_new (false, false, sizeof (guint));
  self->streams = g_array_new (false, false, sizeof (CaptureStreamId));
  self->scanned_ns = self->previous_flush_ns = self->discarded_ns = -1;
  self->pending_ranges = g_array_new (false, false, sizeof (TimeRange));
  self->bookmarks = g_array_new (false, false, sizeof (CaptureBookmark));

  for (guint i = 0; i < options->n_triggers; i++)
    self->lag_ns = MAX (self->lag_ns, MIN (options->triggers[i].above_ns, CAPTURE_MAX_TIME_NS));
  self->lag_ns += self->options.keep_ns;
  capture_index_discard_before (self->scratch->index, 0);

  return self;
}

void
capture_trigger_filter_free (CaptureTriggerFilter *self)
{
  capture_slice_free (self->slice);
  capture_writer_free (self->writer);
  capture_trace_unref (self->scratch);
  g_free ((gpointer) self->options.triggers);
  g_array_unref (self->thresholds);
  g_array_unref (self->watched_events);
  g_array_unref (self->streams);
  g_array_unref (self->pending_ranges);
  g_array_unref (self->bookmarks);
  g_free (self);
}

CaptureTrace *
capture_trigger_filter_get_trace (CaptureTriggerFilter *self)
{
  return self->writer->trace;
}

static GPtrArray *
list_timed_events (CaptureTriggerFilter *self)
{
  GPtrArray *events = g_ptr_array_new ();

  for (guint id = 0; id < self->thresholds->len; id++)
    {
      const CaptureEvent *event = capture_catalog_get_event (self->scratch->catalog, id);

      if (capture_event_get_class (event)->has_duration)
        g_ptr_array_add (events, (gpointer) event);
    }

  return events;
}

/* A new event can change what any name resolves to. An ambiguous name selects all of its candidates, since
 * the recording cannot be repeated. */
static void
update_events (CaptureTriggerFilter *self)
{
  guint n_events = capture_catalog_get_totals (self->scratch->catalog).n_events;

  if (n_events == self->thresholds->len)
    return;

  int64_t *thresholds = (int64_t *) (void *) g_array_set_size (self->thresholds, n_events)->data;
  for (guint id = 0; id < n_events; id++)
    thresholds[id] = CAPTURE_TIME_MAX;

  g_autoptr (GPtrArray) events = list_timed_events (self);
  for (guint i = 0; i < self->options.n_triggers; i++)
    {
      g_autoptr (GPtrArray) matches = capture_events_find_by_name (events, self->options.triggers[i].name);

      for (guint j = 0; j < matches->len; j++)
        {
          guint id = ((const CaptureEvent *) matches->pdata[j])->id;

          thresholds[id] = MIN (thresholds[id], self->options.triggers[i].above_ns);
        }
    }

  g_array_set_size (self->watched_events, 0);
  for (guint id = 0; id < n_events; id++)
    if (thresholds[id] != CAPTURE_TIME_MAX)
      g_array_append_val (self->watched_events, id);
}

static void
add_range_around (CaptureTriggerFilter *self, int64_t start_ns, int64_t end_ns)
{
  TimeRange time_range = { MAX (start_ns - self->options.keep_ns, -1), end_ns + self->options.keep_ns };
  const TimeRange *all = (const TimeRange *) (void *) self->pending_ranges->data;
  guint end = self->pending_ranges->len;
  guint first;

  /* Data before the last copied time cannot be added. A span may be found late if it was paused. */
  time_range.from_ns = MAX (time_range.from_ns, MAX (self->slice->range.to_ns, self->discarded_ns));

  while (end > 0 && all[end - 1].from_ns > time_range.to_ns)
    end--;
  for (first = end; first > 0 && all[first - 1].to_ns >= time_range.from_ns; first--)
    time_range = (TimeRange){ MIN (time_range.from_ns, all[first - 1].from_ns),
                              MAX (time_range.to_ns, all[first - 1].to_ns) };

  if (end > first)
    g_array_remove_range (self->pending_ranges, first, end - first);
  g_array_insert_val (self->pending_ranges, first, time_range);
}

static void
count_slow_span (CaptureTriggerFilter *self,
                 const CaptureEvent *event,
                 guint thread,
                 int64_t start_ns,
                 int64_t end_ns)
{
  CaptureBookmark bookmark = { 0, start_ns, end_ns, "", event, thread };

  if (self->n_slow++ < MAX_BOOKMARKS)
    g_array_append_val (self->bookmarks, bookmark);
}

/* A forked worker stays inside its inherited zones for its lifetime. They are timed in its parent. */
static bool
is_from_fork (const CaptureTriggerFilter *self, CaptureStreamId id, guint depth, int64_t start_ns)
{
  const GPtrArray *writers = self->scratch_writer->zone_writers[id.kind];
  const CaptureZoneWriter *zones = id.owner < writers->len ? g_ptr_array_index (writers, id.owner) : nullptr;

  return zones != nullptr && depth < zones->n_forked && start_ns == zones->forked_ns;
}

static void
scan_block (CaptureTriggerFilter *self, CaptureStreamId id, const CaptureSpans *spans, int64_t to_ns)
{
  for (uint32_t i = 0; i < spans->n_finished; i++)
    {
      const CaptureDecodedSpan *span = &spans->spans[i];
      const CaptureCallPath *call_path = &spans->call_paths[span->call_path];
      int64_t duration_ns = span->end_ns - span->start_ns - capture_spans_get_metrics (spans, i)->paused_ns;

      if (duration_ns <= g_array_index (self->thresholds, int64_t, call_path->event) ||
          span->end_ns <= self->scanned_ns || is_from_fork (self, id, call_path->depth, span->start_ns))
        continue;

      add_range_around (self, span->start_ns, span->end_ns);
      if (span->end_ns > to_ns)
        continue;

      count_slow_span (self, call_path->site->event, span->thread, span->start_ns, span->end_ns);
      if (self->options.on_slow != nullptr)
        self->options.on_slow (call_path->site->event, span->start_ns, duration_ns);
    }
}

/* @span is open at @end_ns. With @is_final, it will never end. */
static void
check_open_span (CaptureTriggerFilter *self,
                 guint event_id,
                 CaptureOpenSpan span,
                 int64_t end_ns,
                 bool is_final)
{
  int64_t threshold_ns = g_array_index (self->thresholds, int64_t, event_id);
  int64_t active_end_ns = MIN (end_ns, span.pause_ns);

  if (end_ns - span.start_ns <= threshold_ns)
    return;

  const CaptureEvent *event = capture_catalog_get_event (self->scratch->catalog, event_id);
  int64_t excess_ns = active_end_ns - span.start_ns - span.paused_ns - threshold_ns;
  if (excess_ns <= (capture_event_get_class (event)->has_budget ? FRAME_TIMEOUT_NS : 0))
    {
      if (!is_final && end_ns - span.start_ns - threshold_ns <= PAUSE_TIMEOUT_NS)
        self->watermark_ns = MIN (self->watermark_ns, span.start_ns - self->options.keep_ns);
      return;
    }

  if (active_end_ns > self->scanned_ns)
    add_range_around (self, span.start_ns, active_end_ns);
  if (is_final)
    count_slow_span (self, event, span.thread, span.start_ns, active_end_ns);
}

static void
check_writer_spans (CaptureTriggerFilter *self, CaptureStreamId id, int64_t end_ns, bool is_final)
{
  g_autoptr (GArray) spans = g_array_new (false, false, sizeof (CaptureOpenSpan));

  for (guint i = 0; i < self->watched_events->len; i++)
    {
      guint event = g_array_index (self->watched_events, guint, i);

      capture_writer_list_open_spans (self->scratch_writer, id, event, g_array_set_size (spans, 0));
      for (guint j = 0; j < spans->len; j++)
        check_open_span (self, event, g_array_index (spans, CaptureOpenSpan, j), end_ns, is_final);
    }
}

static void
check_open_zones (CaptureTriggerFilter *self, const CaptureStreamView *stream, int64_t end_ns, bool is_final)
{
  for (uint32_t depth = 0; stream->open != nullptr && depth < stream->open->n_spans; depth++)
    {
      const CaptureDecodedSpan *span = &stream->open->spans[depth];

      if (!is_from_fork (self, stream->id, depth, span->start_ns))
        check_open_span (self, stream->open->call_paths[span->call_path].event,
                         (CaptureOpenSpan){ span->thread, span->start_ns, 0, CAPTURE_TIME_MAX }, end_ns,
                         is_final);
    }
}

/* Returns whether the stream may still grow. */
static bool
scan_stream (CaptureTriggerFilter *self, CaptureStreamId id, int64_t to_ns)
{
  g_auto (CaptureStreamView) stream = capture_index_get_view (self->scratch->index, id);
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      &stream, capture_span_bounds_overlapping (self->scanned_ns + 1, to_ns), nullptr);
  int64_t end_ns = MIN (stream.end_ns, to_ns);
  bool is_final = stream.end_ns <= to_ns;

  walk.caches_blocks = false;
  while (capture_index_walk_next_block (&walk))
    scan_block (self, id, walk.content.spans, to_ns);

  if (capture_stream_get_class (id.kind)->is_nested)
    check_open_zones (self, &stream, end_ns, is_final);
  else
    check_writer_spans (self, id, end_ns, is_final);

  return !is_final;
}

/* The zones in an observed stream are copies, and must not count as slow again. */
static void
update_streams (CaptureTriggerFilter *self, const CaptureTotals *totals)
{
  for (CaptureOwnerKind owner_kind = 0; owner_kind < CAPTURE_N_OWNER_KINDS; owner_kind++)
    {
      guint n_owners = capture_totals_count_owners (totals, owner_kind);

      for (guint owner = self->n_owners[owner_kind]; owner < n_owners; owner++)
        for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
          if (capture_stream_get_class (kind)->owner_kind == owner_kind &&
              !capture_stream_get_class (kind)->is_observed)
            g_array_append_vals (self->streams, &(CaptureStreamId){ kind, owner }, 1);
      self->n_owners[owner_kind] = n_owners;
    }
}

static void
scan_streams (CaptureTriggerFilter *self, int64_t to_ns)
{
  CaptureTotals totals = capture_catalog_get_totals (self->scratch->catalog);
  guint n_kept = 0;

  if (!self->has_origin)
    capture_writer_set_origin (self->writer, totals.origin.wall_ns, totals.origin.monotonic_ns);
  self->has_origin = true;

  update_events (self);
  update_streams (self, &totals);
  self->watermark_ns = to_ns - self->lag_ns;

  for (guint i = 0; i < self->streams->len; i++)
    {
      CaptureStreamId id = g_array_index (self->streams, CaptureStreamId, i);

      if (scan_stream (self, id, to_ns))
        g_array_index (self->streams, CaptureStreamId, n_kept++) = id;
    }

  g_array_set_size (self->streams, n_kept);
  self->scanned_ns = to_ns;
}

/* Records that nothing is stored from the end of the last range to @until_ns. */
static void
write_gap (CaptureTriggerFilter *self, int64_t until_ns)
{
  int64_t from_ns = MAX (self->slice->range.to_ns, 0);

  if (from_ns < until_ns)
    capture_writer_write_loss (self->writer, (CaptureLoss){ CAPTURE_NO_THREAD, from_ns, until_ns });
}

static void
copy_ranges (CaptureTriggerFilter *self, int64_t now_ns, bool is_last)
{
  CaptureSlice *slice = self->slice;

  while (self->pending_ranges->len > 0)
    {
      TimeRange first = g_array_index (self->pending_ranges, TimeRange, 0);

      if (!self->is_copying && !is_last && first.from_ns > MAX (self->watermark_ns, -1))
        return;
      if (!self->is_copying)
        {
          write_gap (self, first.from_ns);
          capture_slice_begin (slice, first.from_ns);
        }

      /* Stop before the range's end, so that the step that closes it is not empty. */
      self->is_copying = !is_last && first.to_ns >= self->watermark_ns;
      if (self->is_copying)
        {
          capture_slice_copy (slice, MIN (first.to_ns - 1, now_ns), CAPTURE_SLICE_CONTINUED);
          return;
        }

      capture_slice_copy (slice, MIN (first.to_ns, now_ns),
                          first.to_ns < now_ns ? CAPTURE_SLICE_CLOSED : CAPTURE_SLICE_LAST);
      self->kept_ns += slice->range.to_ns - slice->first_ns;
      g_array_remove_index (self->pending_ranges, 0);
    }
}

static void
discard_scratch_data (CaptureTriggerFilter *self)
{
  int64_t needed_ns = self->watermark_ns;

  if (self->pending_ranges->len > 0)
    needed_ns =
        MIN (needed_ns, self->is_copying ? self->slice->range.to_ns
                                         : g_array_index (self->pending_ranges, TimeRange, 0).from_ns);

  self->discarded_ns = MAX (self->discarded_ns, needed_ns - 1);
  uint64_t offset =
      MIN (capture_index_discard_before (self->scratch->index, needed_ns), self->scratch->data_size);
  if (offset > 0 && fallocate (self->scratch->store->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                               (off_t) offset) != 0)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_HOLE_PUNCH_FAILED);
}

bool
capture_trigger_filter_advance (CaptureTriggerFilter *self, int64_t complete_ns)
{
  int64_t now_ns = self->previous_flush_ns;

  /* A program's custom clock may not advance, so more records can arrive with the time of the latest. */
  self->previous_flush_ns = MAX (self->previous_flush_ns, complete_ns - 2);
  scan_streams (self, now_ns);
  copy_ranges (self, now_ns, false);
  discard_scratch_data (self);

  /* Skip an empty flush, so that the file does not grow while nothing is slow. */
  if (capture_trace_file_get_size (self->writer->output) > 0 &&
      self->writer->progress.end_ns >= self->slice->range.to_ns &&
      self->writer->dirty_zone_writers->len == 0 && self->writer->definitions.size == 0)
    return self->writer->error == nullptr;

  return capture_writer_flush (self->writer, self->slice->range.to_ns, nullptr);
}

static void
warn_of_unresolved_names (CaptureTriggerFilter *self)
{
  g_autoptr (GPtrArray) events = list_timed_events (self);

  for (guint i = 0; i < self->options.n_triggers; i++)
    {
      const char *name = self->options.triggers[i].name;
      g_autoptr (GPtrArray) matches = capture_events_find_by_name (events, name);
      g_autofree char *candidates = capture_events_format_names (matches);

      if (matches->len == 0)
        capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_TRIGGER_NAME_UNKNOWN, name);
      else if (capture_events_differ_in_name (matches))
        capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_TRIGGER_NAME_AMBIGUOUS, name,
                                    candidates);
    }
}

bool
capture_trigger_filter_finish (CaptureTriggerFilter *self, GError **error)
{
  int64_t end_ns = capture_trace_get_duration_ns (self->scratch);

  scan_streams (self, end_ns);
  copy_ranges (self, end_ns, true);
  write_gap (self, end_ns);
  capture_slice_end_owners (self->slice);
  capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_TRIGGER_SUMMARY, self->n_slow, self->kept_ns,
                              end_ns);
  warn_of_unresolved_names (self);
  /* The output has only the losses within its ranges. */
  if (capture_trace_get_info (self->scratch).n_lost > 0)
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_TRIGGER_SPANS_LOST,
                                capture_trace_get_info (self->scratch).n_lost);
  capture_slice_copy_warnings (self->slice, nullptr);

  for (guint i = 0; i < self->bookmarks->len; i++)
    {
      CaptureBookmark *bookmark = &g_array_index (self->bookmarks, CaptureBookmark, i);

      bookmark->id = i + 1;
      bookmark->event = capture_slice_map_event (self->slice, bookmark->event);
      bookmark->thread = capture_slice_map_thread (self->slice, bookmark->thread);
    }

  return capture_slice_finish_file (self->writer, end_ns, self->bookmarks, error);
}
