#include "capture-export-iterator.h"

#include "base/capture-json-reader.h"
#include "base/capture-json.h"
#include "base/capture-progress-monitor.h"
#include "query/capture-span-iterator.h"
#include "query/capture-tasks.h"

#define SPANS_PER_CHECK 1024

static int
compare_threads (gconstpointer a, gconstpointer b)
{
  return capture_compare_probe_orders ((*(const CaptureThread *const *) a)->probe_order,
                                       (*(const CaptureThread *const *) b)->probe_order);
}

static void
order_threads (CaptureExportIterator *self)
{
  for (guint i = 0; i < self->stats->n_threads; i++)
    {
      g_ptr_array_add (self->threads, (gpointer) self->stats->threads[i]->thread);
      self->n_probed_threads += self->stats->threads[i]->thread->probe_order != 0;
    }
  for (guint i = 0; i < self->stats->n_processes; i++)
    self->n_probed_processes += self->stats->processes[i]->probe_order != 0;

  g_ptr_array_sort (self->threads, compare_threads);
}

CaptureExportIterator
capture_export_iterator_start (const CaptureFilteredStats *filtered, FILE *out, GCancellable *cancellable)
{
  uint64_t total = filtered->n_spans + filtered->n_unfinished;

  for (guint i = 0; i < filtered->signals->len; i++)
    total += g_array_index (filtered->signals, CaptureEventStats, i).figures.count;

  CaptureExportIterator self = {
    filtered, filtered->stats, out, cancellable, total, g_ptr_array_new (), .args = g_string_new (nullptr)
  };

  order_threads (&self);
  capture_progress_monitor_begin_stage (cancellable, nullptr, total);
  return self;
}

void
capture_export_iterator_clear (CaptureExportIterator *self)
{
  g_string_free (self->args, true);
  g_ptr_array_unref (self->threads);
  g_clear_pointer (&self->losses_by_thread, g_hash_table_unref);
}

bool
capture_export_iterator_is_stopped (const CaptureExportIterator *self)
{
  return self->has_failed || g_cancellable_is_cancelled (self->cancellable) ||
         (self->out != nullptr && ferror (self->out));
}

bool
capture_export_iterator_has_thread (const CaptureExportIterator *self, guint thread)
{
  return thread < self->stats->n_threads && capture_filtered_stats_has_thread (self->filtered, thread) &&
         self->stats->threads[thread]->thread->start_ns <= self->stats->to_ns &&
         self->stats->threads[thread]->thread->end_ns >= self->stats->from_ns;
}

/* @begin is null for a stream whose spans do not nest. */
static void
export_stream (CaptureExportIterator *self,
               CaptureStreamId stream,
               CaptureClippedSpanFunc begin,
               CaptureClippedSpanFunc end,
               gpointer user_data)
{
  const CaptureStats *stats = self->stats;
  int64_t min_end_ns = self->filtered->options.from_ns < 0 ? 0 : stats->from_ns + 1;
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (min_end_ns, stats->to_ns), .stream = &stream,
                               .is_max_start_exclusive = true };
  g_auto (CaptureSpanIterator) iterator = capture_span_iterator_start (
      capture_stats_get_trace (stats), &filter, CAPTURE_ORDER_NESTED, self->cancellable);
  bool is_observed = stream.kind == CAPTURE_STREAM_THREAD_STATES;
  const CaptureEvent *selected_events[256] = {}; /* a direct-mapped cache of those that pass the filter */
  int64_t now_ns = 0;

  if (min_end_ns > stats->to_ns || capture_export_iterator_is_stopped (self))
    return;

  for (guint n_steps = 1; capture_span_iterator_next (&iterator); n_steps++)
    {
      const CaptureSpan *span = iterator.span;
      CaptureClippedSpanFunc func = iterator.is_end ? end : begin;
      CaptureClippedSpan clipped = { span, span->site->event, iterator.depth };

      if (n_steps % SPANS_PER_CHECK == 0)
        {
          capture_progress_monitor_set_done (self->cancellable, self->n_done);
          if (capture_export_iterator_is_stopped (self))
            break;
        }

      /* A growing trace may have threads that the statistics lack. */
      if (span->thread >= stats->n_threads || (span->flags & CAPTURE_SPAN_PLACEHOLDER))
        continue;

      const CaptureEvent **selected = &selected_events[clipped.event->id % G_N_ELEMENTS (selected_events)];
      if (*selected != clipped.event && !is_observed &&
          !capture_filtered_stats_has_event (self->filtered, clipped.event))
        continue;
      *selected = clipped.event;

      clipped.start_ns = CLAMP (span->start_ns, stats->from_ns, stats->to_ns);
      clipped.end_ns = CLAMP (span->end_ns, clipped.start_ns, stats->to_ns);
      clipped.is_open_ended = (span->flags & CAPTURE_SPAN_OPEN) && span->end_ns <= stats->to_ns;

      /* Keeps a thread's time monotonic, which it might not be around a corrupt block. */
      if (begin != nullptr)
        {
          clipped.start_ns = iterator.is_end ? clipped.start_ns : MAX (clipped.start_ns, now_ns);
          clipped.end_ns = MAX (clipped.end_ns, now_ns);
          now_ns = iterator.is_end ? clipped.end_ns : clipped.start_ns;
        }

      self->n_done += iterator.is_end && !is_observed;
      if (func != nullptr)
        func (&clipped, user_data);
    }

  capture_progress_monitor_set_done (self->cancellable, self->n_done);
}

void
capture_export_iterator_foreach_zone (CaptureExportIterator *self,
                                      guint thread,
                                      CaptureClippedSpanFunc begin,
                                      CaptureClippedSpanFunc end,
                                      gpointer user_data)
{
  if (capture_export_iterator_has_thread (self, thread))
    export_stream (self, (CaptureStreamId){ CAPTURE_STREAM_ZONES, thread }, begin, end, user_data);
}

void
capture_export_iterator_foreach_state (CaptureExportIterator *self,
                                       guint thread,
                                       CaptureClippedSpanFunc begin,
                                       CaptureClippedSpanFunc end,
                                       gpointer user_data)
{
  if (capture_export_iterator_has_thread (self, thread))
    export_stream (self, (CaptureStreamId){ CAPTURE_STREAM_THREAD_STATES, thread }, begin, end, user_data);
}

void
capture_export_iterator_foreach_sample (CaptureExportIterator *self,
                                        guint thread,
                                        CaptureExportedSampleFunc func,
                                        gpointer user_data)
{
  int64_t min_end_ns = self->filtered->options.from_ns < 0 ? 0 : self->stats->from_ns + 1;

  if (min_end_ns > self->stats->to_ns || !capture_filtered_stats_has_thread (self->filtered, thread))
    return;

  CaptureStreamId stream = { CAPTURE_STREAM_SAMPLES, thread };
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (min_end_ns, self->stats->to_ns),
                               .stream = &stream };
  g_auto (CaptureSpanIterator) iterator = capture_span_iterator_start (
      capture_stats_get_trace (self->stats), &filter, CAPTURE_ORDER_NESTED, self->cancellable);
  g_autoptr (GPtrArray) sites = g_ptr_array_new ();

  for (guint n_steps = 1; capture_span_iterator_next (&iterator); n_steps++)
    {
      const CaptureSpan *span = iterator.span;

      if (n_steps % SPANS_PER_CHECK == 0 && capture_export_iterator_is_stopped (self))
        break;
      if (span->flags & CAPTURE_SPAN_PLACEHOLDER)
        continue;

      if (!iterator.is_end)
        {
          g_ptr_array_add (sites, (gpointer) span->site);
          continue;
        }

      if (span->site->event->kind == CAPTURE_EVENT_SAMPLE && !(span->flags & CAPTURE_SPAN_OPEN) &&
          span->end_ns >= min_end_ns && span->end_ns <= self->stats->to_ns)
        func (&(CaptureExportedSample){ (const CaptureSite *const *) sites->pdata, sites->len, span->end_ns,
                                        span->end_ns - span->start_ns },
              user_data);
      g_ptr_array_set_size (sites, (int) MAX (sites->len, 1) - 1);
    }
}

void
capture_export_iterator_foreach_process_span (CaptureExportIterator *self,
                                              guint process,
                                              CaptureClippedSpanFunc func,
                                              gpointer user_data)
{
  if (self->filtered->options.thread != nullptr ||
      !capture_filtered_stats_has_process (self->filtered, process))
    return;

  for (CaptureStreamKind kind = 0; kind < CAPTURE_N_STREAM_KINDS; kind++)
    if (capture_stream_get_class (kind)->owner_kind == CAPTURE_OWNER_PROCESS)
      export_stream (self, (CaptureStreamId){ kind, process }, nullptr, func, user_data);
}

GArray *
capture_export_iterator_list_losses (const CaptureExportIterator *self)
{
  const CaptureStats *stats = self->stats;
  GArray *losses = capture_trace_list_losses (capture_stats_get_trace (stats), stats->from_ns, stats->to_ns);
  guint n_kept = 0;

  for (guint i = 0; i < losses->len; i++)
    {
      CaptureLoss loss = g_array_index (losses, CaptureLoss, i);

      loss.from_ns = MAX (loss.from_ns, stats->from_ns);
      loss.to_ns = MIN (loss.to_ns, stats->to_ns);
      if (loss.n_lost > 0 &&
          (loss.thread == CAPTURE_NO_THREAD || capture_export_iterator_has_thread (self, loss.thread)))
        g_array_index (losses, CaptureLoss, n_kept++) = loss;
    }

  return g_array_set_size (losses, n_kept);
}

/* Returns @name, with a prefix if an attribute of @span has that key. */
#define GET_ARG_NAME(span, name)                                                                             \
  (capture_attributes_find ((span)->attributes, name) == nullptr ? (name) : "capture." name)

static void
add_data (CaptureJsonWriter *json, const char *key, const GArray *data, bool as_times)
{
  capture_json_begin_array (json, key);
  json->flags = CAPTURE_JSON_COMPACT;
  for (guint i = 0; i < data->len; i++)
    {
      const CaptureDatum *datum = &g_array_index (data, CaptureDatum, i);

      if (as_times)
        capture_json_add_int (json, nullptr, datum->time_ns);
      else
        capture_json_add_value (json, nullptr, &datum->value);
    }
  json->flags = CAPTURE_JSON_DEFAULT;
  capture_json_end_array (json);
}

/* @attributes are those of the span, or nullptr to omit them. */
static const char *
format_args (CaptureExportIterator *self, const CaptureClippedSpan *clipped, const GArray *attributes)
{
  const CaptureSpan *span = clipped->span;
  bool is_clipped = clipped->start_ns != span->start_ns || clipped->end_ns != span->end_ns;
  bool has_task = capture_span_is_in_task (span) || clipped->event->kind == CAPTURE_EVENT_TASK_RUN;

  if (span->attributes->len == 0 && span->text == nullptr && span->data->len == 0 && span->flops == 0 &&
      span->bytes == 0 && span->value == 0 && span->flags == 0 && span->paused_ns == 0 && !is_clipped &&
      !has_task)
    return nullptr;

  CaptureJsonWriter json =
      capture_json_writer_for_string (g_string_truncate (self->args, 0), CAPTURE_JSON_DEFAULT);
  capture_json_begin_object (&json, nullptr);
  json.flags = CAPTURE_JSON_COMPACT;
  capture_json_add_attributes (&json, attributes);
  json.flags = CAPTURE_JSON_DEFAULT;
  if (span->text != nullptr)
    capture_json_add_string (&json, GET_ARG_NAME (span, "message"), span->text);
  if (span->data->len > 0)
    {
      add_data (&json, GET_ARG_NAME (span, "data"), span->data, false);
      add_data (&json, GET_ARG_NAME (span, "data_ns"), span->data, true);
    }
  if (span->flops > 0)
    capture_json_add_uint (&json, GET_ARG_NAME (span, "flops"), span->flops);
  if (span->bytes > 0)
    capture_json_add_uint (&json, GET_ARG_NAME (span, "bytes"), span->bytes);
  if (span->paused_ns > 0)
    capture_json_add_int (&json, GET_ARG_NAME (span, "paused_ns"), span->paused_ns);
  if (has_task)
    capture_json_add_uint (&json, GET_ARG_NAME (span, "task_id"), span->task_id);
  if (capture_span_is_in_task (span))
    capture_json_add_int (&json, GET_ARG_NAME (span, "running_ns"), capture_span_get_running_ns (span));
  if (span->value > 0 && span->value < 0x1p62)
    capture_json_add_int (&json, GET_ARG_NAME (span, "budget_ns"), (int64_t) span->value);
  if (span->flags & CAPTURE_SPAN_CUT)
    capture_json_add_bool (&json, GET_ARG_NAME (span, "cut"), true);
  if (span->flags & CAPTURE_SPAN_END_LOST)
    capture_json_add_bool (&json, GET_ARG_NAME (span, "untimed"), true);
  if (is_clipped)
    capture_json_add_bool (&json, GET_ARG_NAME (span, "clipped"), true);
  capture_json_end_object (&json);

  return g_str_equal (self->args->str, "{}") ? nullptr : self->args->str;
}

const char *
capture_export_iterator_get_args (CaptureExportIterator *self, const CaptureClippedSpan *clipped)
{
  return format_args (self, clipped, clipped->span->attributes);
}

const char *
capture_export_iterator_get_builtin_args (CaptureExportIterator *self, const CaptureClippedSpan *clipped)
{
  return format_args (self, clipped, nullptr);
}

int64_t
capture_clipped_span_get_track_start (const CaptureClippedSpan *self)
{
  bool is_clipped = self->start_ns != self->span->start_ns || (self->span->flags & CAPTURE_SPAN_END_LOST);

  return MIN (self->start_ns + (is_clipped ? self->span->site->depth : 0), self->end_ns);
}
