/* Implements capture-process-joiner-private.h.
 *
 * Equal host, pid, name and rank only make two processes candidates, since containers reuse pids. They are
 * the same if the last spans of the one that ends first are found in the other. Each file converts ticks to
 * nanoseconds on its own, so those spans are recognized by their durations and intervals. The match also
 * gives the exact time after which a stream has new spans. */
#include "capture-process-joiner-private.h"

#include "format/capture-event-class.h"
#include "trace/capture-trace-warnings.h"

static constexpr guint TAIL_LENGTH = 32;

/* Two files' times for one record differ by at most this. */
static constexpr int64_t MAX_OFFSET_NS = 200'000;

/* Two files' durations for one interval differ by rounding, and by the error of their clock frequencies. */
static constexpr int64_t MAX_ROUNDING_ERROR_NS = 3;
static constexpr int64_t INVERSE_MAX_FREQUENCY_ERROR = 1000;

/* A process of the merged trace or of a source. Times are the merged trace's. */
typedef struct
{
  guint id;
  int64_t start_ns;
  int64_t end_ns;
  bool may_continue; /* it was still running at the end of its recording */
  const char *source_name;
  uint64_t run_id;
  bool has_gaps; /* a trigger stored it, so missing spans do not show that another process is different */
  bool is_pseudo;
  bool is_selected;
  int64_t first_ns; /* of a source: its start in the whole file, whatever the selection */
  GArray *threads;  /* guint ids; null in the merged trace */
} Process;

struct _CaptureProcessJoiner
{
  GHashTable *processes; /* from a key to a GArray of the merged trace's Process entries */
  GStringChunk *source_names;
};

/* One stream, in the source and in the merged trace. */
typedef struct
{
  CaptureStreamId source;
  CaptureStreamId merged;
  int64_t resume_ns; /* in the source: its spans that end after this are new */
} StreamPair;

typedef struct
{
  CaptureTrace *trace;
  CaptureTimeMap map;
  CaptureStreamId id;
  GCancellable *cancellable;
  int64_t common_start_ns; /* of the time that both traces cover */
} Stream;

/* A ring buffer of a stream's latest finished spans, in the merged trace's times. */
typedef struct
{
  CaptureDecodedSpan spans[TAIL_LENGTH];
  uint64_t n_spans;
} Tail;

static void
clear_process (gpointer data)
{
  g_clear_pointer (&((Process *) data)->threads, g_array_unref);
}

static GArray *
create_process_array (void)
{
  GArray *processes = g_array_new (false, true, sizeof (Process));

  g_array_set_clear_func (processes, clear_process);
  return processes;
}

CaptureProcessJoiner *
capture_process_joiner_new (void)
{
  CaptureProcessJoiner *self = g_new0 (CaptureProcessJoiner, 1);

  self->processes = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) g_array_unref);
  self->source_names = g_string_chunk_new (4096);

  return self;
}

void
capture_process_joiner_free (CaptureProcessJoiner *self)
{
  g_hash_table_unref (self->processes);
  g_string_chunk_free (self->source_names);
  g_free (self);
}

/* @age is 0 for the latest span. */
static const CaptureDecodedSpan *
get_tail_span (const Tail *self, guint age)
{
  return &self->spans[(self->n_spans - 1 - age) % TAIL_LENGTH];
}

/* Returns how far @a_ns and @b_ns are within the tolerance, which is negative if they are not. */
static int64_t
compute_margin (int64_t a_ns, int64_t b_ns)
{
  int64_t error_ns = ABS (a_ns - b_ns);

  return error_ns > MAX_ROUNDING_ERROR_NS + ABS (a_ns) / INVERSE_MAX_FREQUENCY_ERROR
             ? -1
             : MAX (MAX_ROUNDING_ERROR_NS - error_ns, 0) + 1;
}

/* Returns 0 if the tails are not of the same spans, and otherwise more for a longer and closer match. */
static int64_t
score_match (const Tail *a, const Tail *b)
{
  guint length = (guint) MIN (MIN (a->n_spans, b->n_spans), TAIL_LENGTH);
  int64_t score = 0;

  for (guint age = 0; age < length; age++)
    {
      const CaptureDecodedSpan *x = get_tail_span (a, age);
      const CaptureDecodedSpan *y = get_tail_span (b, age);

      /* The start of an untimed span is only that of its file. */
      int64_t duration_margin = (x->flags | y->flags) & CAPTURE_SPAN_END_LOST
                                    ? 1
                                    : compute_margin (x->end_ns - x->start_ns, y->end_ns - y->start_ns);
      int64_t interval_margin = age == 0 ? 0
                                         : compute_margin (get_tail_span (a, age - 1)->end_ns - x->end_ns,
                                                           get_tail_span (b, age - 1)->end_ns - y->end_ns);

      if (interval_margin < 0 || duration_margin < 0)
        return 0;
      score += duration_margin + interval_margin;
    }

  return score;
}

static int64_t
unmap_time (const CaptureTimeMap *map, int64_t time_ns)
{
  int64_t shifted_ns = time_ns - map->shift_ns;

  return shifted_ns - llround ((double) shifted_ns * map->drift / (1 + map->drift));
}

/* The best occurrence so far of a tail in another stream. */
typedef struct
{
  const Tail *expected;
  int64_t score;
  int64_t offset_ns;
  int64_t end_ns; /* of its last span, in that stream's own times */
} Match;

static void
update_match (Match *self, const Tail *tail, int64_t own_end_ns)
{
  int64_t offset_ns = ABS (get_tail_span (tail, 0)->end_ns - get_tail_span (self->expected, 0)->end_ns);
  int64_t score = offset_ns <= MAX_OFFSET_NS ? score_match (self->expected, tail) : 0;

  if (score > self->score || (score == self->score && offset_ns < self->offset_ns))
    *self = (Match){ self->expected, score, offset_ns, own_end_ns };
}

/* Returns the last spans that end from @from_ns to @to_ns. Updates @match, unless it is null, after each. */
static Tail
read_tail (const Stream *stream, int64_t from_ns, int64_t to_ns, Match *match)
{
  int64_t own_from_ns = unmap_time (&stream->map, from_ns);
  int64_t own_to_ns = unmap_time (&stream->map, to_ns);
  g_auto (CaptureStreamView) view = capture_index_get_view (stream->trace->index, stream->id);
  g_auto (CaptureIndexWalk) walk = capture_stream_view_walk (
      &view, capture_span_bounds_ending_in (own_from_ns, own_to_ns), stream->cancellable);
  Tail tail = {};

  walk.caches_blocks = false;
  while (capture_index_walk_next_block (&walk))
    for (uint32_t i = 0; i < walk.content.spans->n_finished; i++)
      {
        CaptureDecodedSpan span = walk.content.spans->spans[i];
        int64_t own_end_ns = span.end_ns;

        if (own_end_ns < own_from_ns || own_end_ns > own_to_ns)
          continue;

        /* A range copy does not mark the observed spans that it clips. */
        if (span.start_ns == 0 && capture_stream_get_class (stream->id.kind)->is_observed)
          span.flags |= CAPTURE_SPAN_END_LOST;

        span.start_ns = capture_time_map_apply (&stream->map, span.start_ns);
        span.end_ns = capture_time_map_apply (&stream->map, span.end_ns);

        /* Only one trace has an async span that began before the other did. */
        if (!capture_stream_get_class (stream->id.kind)->is_nested &&
            (span.start_ns < stream->common_start_ns || (span.flags & CAPTURE_SPAN_END_LOST)))
          continue;

        tail.spans[tail.n_spans++ % TAIL_LENGTH] = span;
        if (match != nullptr)
          update_match (match, &tail, own_end_ns);
      }

  return tail;
}

/* Returns a table from a tid to a GQueue of the CaptureThread entries of @merged, in the order of their
 * starts. */
static GHashTable *
index_merged_threads (CaptureWriter *writer, const Process *merged)
{
  GHashTable *threads =
      g_hash_table_new_full (g_int64_hash, g_int64_equal, nullptr, (GDestroyNotify) g_queue_free);

  for (guint id = 0; id < writer->zone_writers[CAPTURE_STREAM_ZONES]->len; id++)
    {
      CaptureThread *thread = &capture_writer_get_thread_zones (writer, id)->thread;

      if (thread->process != merged->id)
        continue;
      if (!g_hash_table_contains (threads, &thread->tid))
        g_hash_table_insert (threads, &thread->tid, g_queue_new ());
      g_queue_push_tail (g_hash_table_lookup (threads, &thread->tid), thread);
    }

  return threads;
}

static void
add_stream_pairs (GArray *pairs, CaptureOwnerKind owner_kind, guint source_owner, guint merged_owner)
{
  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    if (capture_stream_get_class (kind)->owner_kind == owner_kind)
      g_array_append_vals (pairs, &(StreamPair){ { kind, source_owner }, { kind, merged_owner }, -1 }, 1);
}

/* A thread is paired with the one of its tid that lives at the same time, or until the end of @merged. */
static GArray *
pair_streams (const CaptureSlice *slice, const Process *source, const Process *merged)
{
  GArray *pairs = g_array_new (false, false, sizeof (StreamPair));
  g_autoptr (GHashTable) merged_threads = index_merged_threads (slice->writer, merged);

  add_stream_pairs (pairs, CAPTURE_OWNER_PROCESS, source->id, merged->id);
  for (guint i = 0; i < source->threads->len; i++)
    {
      CaptureThread thread;

      capture_catalog_get_thread (slice->range.trace->catalog, g_array_index (source->threads, guint, i),
                                  &thread);
      int64_t start_ns = capture_time_map_apply (&slice->map, thread.start_ns);
      int64_t end_ns = capture_time_map_apply (&slice->map, thread.end_ns);
      GQueue *queue = g_hash_table_lookup (merged_threads, &thread.tid);

      for (GList *link = queue != nullptr ? queue->head : nullptr; link != nullptr; link = link->next)
        {
          const CaptureThread *other = link->data;

          if (other->start_ns <= end_ns + MAX_OFFSET_NS &&
              other->end_ns + MAX_OFFSET_NS >= MIN (start_ns, merged->end_ns))
            {
              add_stream_pairs (pairs, CAPTURE_OWNER_THREAD, thread.id, other->id);
              g_queue_delete_link (queue, link);
              break;
            }
        }
    }

  return pairs;
}

static bool
has_spans_in_overlap (const CaptureSlice *slice, const Process *source, const Process *merged)
{
  for (guint i = 0; i < source->threads->len; i++)
    {
      Stream stream = { slice->range.trace,
                        slice->map,
                        { CAPTURE_STREAM_ZONES, g_array_index (source->threads, guint, i) },
                        slice->range.cancellable };

      if (read_tail (&stream, source->start_ns, merged->end_ns - MAX_OFFSET_NS, nullptr).n_spans > 0)
        return true;
    }

  return false;
}

/* Sets the resume time of each of @pairs. Returns false if the spans show that the processes are different.
 */
static bool
match_streams (const CaptureSlice *slice, const Process *source, const Process *merged, GArray *pairs)
{
  bool source_ends_first = source->end_ns <= merged->end_ns;
  int64_t from_ns = source->start_ns - MAX_OFFSET_NS;
  bool has_mismatch = false;
  bool has_match = false;

  for (guint i = 0; i < pairs->len; i++)
    {
      StreamPair *pair = &g_array_index (pairs, StreamPair, i);
      Stream in_source = { slice->range.trace, slice->map, pair->source, slice->range.cancellable, from_ns };
      Stream in_merged = { slice->writer->trace, {}, pair->merged, slice->range.cancellable, from_ns };
      Tail tail = source_ends_first
                      ? read_tail (&in_source, from_ns, source->end_ns, nullptr)
                      : read_tail (&in_merged, from_ns, merged->end_ns + MAX_OFFSET_NS, nullptr);
      Match match = { &tail };

      if (tail.n_spans == 0)
        continue;

      int64_t end_ns = get_tail_span (&tail, 0)->end_ns;
      int64_t first_end_ns = get_tail_span (&tail, (guint) MIN (tail.n_spans, TAIL_LENGTH) - 1)->end_ns;

      read_tail (source_ends_first ? &in_merged : &in_source, first_end_ns - MAX_OFFSET_NS,
                 end_ns + MAX_OFFSET_NS, &match);
      pair->resume_ns = match.score > 0 ? match.end_ns : MAX (unmap_time (&slice->map, end_ns), -1);
      has_match |= match.score > 0;

      /* Two collectors that observe one process sample and poll it at different times. */
      has_mismatch |= match.score == 0 && end_ns > source->start_ns + MAX_OFFSET_NS &&
                      !capture_stream_get_class (pair->source.kind)->is_observed;
    }

  return has_match || !(has_mismatch || has_spans_in_overlap (slice, source, merged));
}

static bool
has_event (CaptureCatalog *catalog, const CaptureEvent *expected)
{
  const CaptureEvent *event;

  for (guint id = 0; (event = capture_catalog_get_event (catalog, id)) != nullptr; id++)
    if (event->kind == expected->kind && g_str_equal (event->name, expected->name) &&
        g_str_equal (event->group, expected->group))
      return true;

  return false;
}

/* The source supplies the async spans and counter values that began in it. Those that began earlier end with
 * @merged, the spans untimed, unless the source never has their event. */
static void
close_open_async_spans (CaptureSlice *slice, CaptureStreamId id, const Process *source, const Process *merged)
{
  CaptureWriter *writer = slice->writer;
  g_auto (CaptureStreamView) view = capture_index_get_view (writer->trace->index, id);
  g_autoptr (GHashTable) n_open = g_hash_table_new (nullptr, nullptr);
  CaptureAsyncEncoder encoder = {};

  for (uint32_t i = 0; view.open != nullptr && i < view.open->n_spans; i++)
    {
      const CaptureCallPath *call_path = capture_spans_get_call_path (view.open, i);
      const CaptureSpanMetrics *metrics = capture_spans_get_metrics (view.open, i);
      CaptureAsyncSpan span = { capture_writer_copy_site (writer, writer->trace->catalog, call_path->site),
                                capture_slice_assign_open_slot (n_open, call_path),
                                view.open->spans[i].thread, view.open->spans[i].start_ns };

      if (!has_event (slice->range.trace->catalog, call_path->site->event))
        continue;

      capture_async_encoder_add_closed (&encoder, &span);
      if (span.start_ns >= source->start_ns - MAX_OFFSET_NS)
        continue;

      if (metrics->has_value)
        capture_attributes_put_value (&span.attributes, metrics->value);
      else
        capture_attributes_put_partial (&span.attributes);
      capture_async_encoder_add (&encoder, &span, MAX (span.start_ns, MIN (merged->end_ns, source->start_ns)),
                                 span.thread);
      capture_buffer_clear (&span.attributes);
    }

  capture_writer_write_async_block (writer, &encoder, id);
  capture_async_encoder_clear (&encoder);
}

static void
join_process (CaptureSlice *slice, const Process *source, Process *merged, const GArray *pairs)
{
  bool is_contained = source->end_ns <= merged->end_ns;

  capture_slice_set_new_id (slice, CAPTURE_OWNER_PROCESS, source->id, merged->id);
  g_array_index (slice->covered_times, int64_t, source->id) =
      is_contained ? CAPTURE_TIME_MAX : MAX (unmap_time (&slice->map, merged->end_ns), -1);

  for (guint i = 0; i < pairs->len; i++)
    {
      const StreamPair *pair = &g_array_index (pairs, StreamPair, i);
      const CaptureStreamClass *stream_class = capture_stream_get_class (pair->source.kind);

      capture_slice_set_new_id (slice, stream_class->owner_kind, pair->source.owner, pair->merged.owner);
      if (is_contained)
        continue;

      if (stream_class->encoding == CAPTURE_ENCODING_ASYNC_BLOCK)
        close_open_async_spans (slice, pair->merged, source, merged);
      else if (stream_class->encoding == CAPTURE_ENCODING_ZONE_BLOCK && source->start_ns > merged->end_ns)
        {
          /* The ends of the open zones may be in the gap between the sources. */
          CaptureZoneWriter *zones = capture_writer_ensure_zones (slice->writer, pair->merged);

          while (zones->depth > 0)
            capture_writer_pop_zone (slice->writer, zones, CAPTURE_OPCODE_END_LOST, merged->end_ns);
        }
      capture_slice_resume_stream (slice, pair->source, pair->resume_ns);
    }

  if (!is_contained)
    {
      merged->end_ns = source->end_ns;
      merged->may_continue = source->may_continue;
      merged->has_gaps |= source->has_gaps;
    }
}

/* Joins @source to the one of @candidates that is the same process, if any. */
static void
join_candidate (CaptureSlice *slice, const Process *source, GArray *candidates)
{
  const char *overlapping_name = nullptr;

  capture_writer_flush (slice->writer, 0, nullptr);
  for (guint i = candidates->len; i-- > 0;)
    {
      Process *merged = &g_array_index (candidates, Process, i);
      bool overlaps = source->start_ns <= merged->end_ns && merged->start_ns <= source->end_ns;
      bool may_continue = merged->may_continue || source->first_ns <= merged->end_ns ||
                          (merged->run_id != 0 && merged->run_id == source->run_id);

      if (!overlaps && !(may_continue && source->start_ns > merged->end_ns))
        continue;

      /* A stream can be extended only at its end. */
      g_autoptr (GArray) pairs = pair_streams (slice, source, merged);
      if (!overlaps ||
          (source->start_ns >= merged->start_ns - CAPTURE_MERGE_MAX_START_DIFFERENCE_NS &&
           (match_streams (slice, source, merged, pairs) || source->has_gaps || merged->has_gaps)))
        {
          join_process (slice, source, merged, pairs);
          return;
        }

      overlapping_name = merged->source_name;
    }

  if (overlapping_name != nullptr && !source->is_pseudo)
    capture_writer_add_warning (slice->writer, CAPTURE_DIAGNOSTIC_PROCESS_OVERLAP, overlapping_name,
                                source->source_name);
}

static GArray *
list_source_processes (const CaptureSlice *slice,
                       const CaptureMergeSelection *selection,
                       const char *source_name)
{
  CaptureCatalog *catalog = slice->range.trace->catalog;
  CaptureOrigin origin = capture_catalog_get_totals (catalog).origin;
  GArray *processes = create_process_array ();
  bool has_gaps = capture_trace_has_warning (slice->range.trace, CAPTURE_DIAGNOSTIC_TRIGGER_SUMMARY);
  CaptureMergeRange range = selection->range;
  bool is_whole = range.from_ns < 0 && range.to_ns >= capture_trace_get_duration_ns (slice->range.trace);
  CaptureProcess definition;
  CaptureThread thread;

  /* An import has no monotonic clock, and does not record that a process has ended. */
  for (guint id = 0; capture_catalog_get_process (catalog, id, &definition); id++)
    {
      Process process = {
        .id = id,
        .start_ns = capture_time_map_apply (&slice->map, MAX (range.from_ns, 0)),
        .end_ns = capture_time_map_apply (&slice->map, MIN (definition.end_ns, range.to_ns)),
        .may_continue = definition.end_ns > range.to_ns ||
                        (origin.monotonic_ns != 0 && !capture_catalog_process_has_ended (catalog, id)),
        .source_name = source_name,
        .run_id = origin.run_id,
        .has_gaps = has_gaps,
        .first_ns = CAPTURE_TIME_MAX,
        .is_pseudo = definition.is_pseudo,
        .is_selected = is_whole && (selection->processes == nullptr || selection->processes[id]),
        .threads = g_array_new (false, false, sizeof (guint)),
      };

      g_array_append_val (processes, process);
    }

  for (guint id = 0; capture_catalog_get_thread (catalog, id, &thread) && thread.process < processes->len;
       id++)
    {
      Process *process = &g_array_index (processes, Process, thread.process);
      int64_t start_ns = capture_time_map_apply (&slice->map, MAX (thread.start_ns, range.from_ns));

      process->first_ns = MIN (process->first_ns, capture_time_map_apply (&slice->map, thread.start_ns));
      if (thread.start_ns > range.to_ns || thread.end_ns <= range.from_ns)
        continue;

      process->is_selected |= !is_whole;
      process->start_ns = process->threads->len == 0 ? start_ns : MIN (process->start_ns, start_ns);
      g_array_append_val (process->threads, id);
    }

  return processes;
}

static char *
get_process_key (const CaptureSlice *slice, guint id)
{
  CaptureProcess definition;

  capture_catalog_get_process (slice->range.trace->catalog, id, &definition);
  return capture_process_format_key (&definition);
}

static void
register_process (CaptureProcessJoiner *self, CaptureSlice *slice, const Process *source, guint merged_id)
{
  g_autofree char *key = get_process_key (slice, source->id);
  GArray *candidates = g_hash_table_lookup (self->processes, key);
  guint index = 0;

  if (candidates == nullptr)
    g_hash_table_insert (self->processes, g_steal_pointer (&key), candidates = create_process_array ());

  while (index < candidates->len && g_array_index (candidates, Process, index).id != merged_id)
    index++;
  if (index == candidates->len)
    g_array_append_vals (candidates,
                         &(Process){ merged_id, source->start_ns, source->end_ns, source->may_continue,
                                     source->source_name, source->run_id, source->has_gaps },
                         1);
}

bool
capture_process_joiner_map_processes (CaptureProcessJoiner *self,
                                      CaptureSlice *slice,
                                      const CaptureMergeSelection *selection,
                                      const char *source_name)
{
  CaptureTotals totals = capture_catalog_get_totals (slice->range.trace->catalog);
  g_autoptr (GArray) processes =
      list_source_processes (slice, selection, g_string_chunk_insert (self->source_names, source_name));
  bool has_new_data = processes->len == 0;

  /* Other tools' files without a date commonly all use pid 1, and start at time 0. */
  bool is_dated = totals.origin.wall_ns != 0;

  for (guint id = 0; id < processes->len; id++)
    g_array_append_vals (
        slice->covered_times,
        &(int64_t){ g_array_index (processes, Process, id).is_selected ? -1 : CAPTURE_TIME_MAX }, 1);

  for (guint id = 0; id < processes->len; id++)
    {
      g_autofree char *key = get_process_key (slice, id);

      if (!g_array_index (processes, Process, id).is_selected)
        continue;

      if (is_dated && g_hash_table_contains (self->processes, key))
        join_candidate (slice, &g_array_index (processes, Process, id),
                        g_hash_table_lookup (self->processes, key));
      capture_slice_map_process (slice, id);
      has_new_data |= g_array_index (slice->covered_times, int64_t, id) != CAPTURE_TIME_MAX;
    }

  /* Registered last, because a process that runs its program again by exec() is in one source twice. */
  for (guint id = 0; id < processes->len && is_dated; id++)
    if (g_array_index (processes, Process, id).is_selected)
      register_process (self, slice, &g_array_index (processes, Process, id),
                        capture_slice_map_process (slice, id));

  return has_new_data;
}
