/* Implements capture-statistics-filter.h. */
#include "capture-statistics-filter.h"

#include "capture-slice-private.h"
#include "query/capture-stream-accumulator.h"
#include "writer/capture-writer-statistics.h"

/* Updates take at most about one part in this many of the collector's time. */
static constexpr int64_t UPDATE_INTERVAL_FACTOR = 20;

/* A thread of the output that stands for all the later threads of one name. */
typedef struct
{
  guint id;
  CaptureStreamStatistics removed; /* of the merged threads that the source has removed */
  CaptureStreamStatistics update;  /* used during an update */
} OutputThread;

typedef struct
{
  CaptureStreamAccumulator *zones; /* nullptr while the source's id is unused */
  guint output_id;                 /* CAPTURE_NO_THREAD if it is merged */
} Thread;

typedef struct
{
  CaptureStreamAccumulator *async_spans;
  CaptureStreamAccumulator *signals;
  guint n_separate_threads;
  GHashTable *merged_threads; /* OutputThread, by interned name */
  bool is_complete;           /* it has ended, and an update has written that */
} Process;

struct _CaptureStatisticsFilter
{
  CaptureWriterSink sink;
  CaptureWriter *source;
  CaptureWriter *writer;
  CaptureSlice *slice;
  GArray *threads; /* Thread, by the source's id */
  GPtrArray *processes;
  int64_t next_update_us;
};

static void
clear_thread (gpointer thread)
{
  g_clear_pointer (&((Thread *) thread)->zones, capture_stream_accumulator_free);
}

static void
free_output_thread (gpointer data)
{
  capture_stream_statistics_clear (&((OutputThread *) data)->removed);
  g_free (data);
}

static void
free_process (gpointer data)
{
  Process *process = data;

  capture_stream_accumulator_free (process->async_spans);
  capture_stream_accumulator_free (process->signals);
  g_hash_table_unref (process->merged_threads);
  g_free (process);
}

static const CaptureProcess *
get_process_definition (CaptureStatisticsFilter *self, guint id)
{
  return &((const CaptureWriterProcess *) g_ptr_array_index (self->source->processes, id))->definition;
}

/* The output has the source's process ids. */
static Process *
ensure_process (CaptureStatisticsFilter *self, guint id)
{
  while (self->processes->len <= id)
    {
      const CaptureProcess *definition = get_process_definition (self, self->processes->len);
      Process process = { capture_stream_accumulator_new (self->source->trace, CAPTURE_STREAM_ASYNC_SPANS),
                          capture_stream_accumulator_new (self->source->trace, CAPTURE_STREAM_SIGNALS), 0,
                          g_hash_table_new_full (nullptr, nullptr, nullptr, free_output_thread) };

      capture_writer_add_process (self->writer, definition->pid, definition->name, definition->host);
      g_ptr_array_add (self->processes, g_memdup2 (&process, sizeof process));
    }

  return g_ptr_array_index (self->processes, id);
}

static Thread *
find_thread (CaptureStatisticsFilter *self, guint id)
{
  Thread *thread = id < self->threads->len ? &g_array_index (self->threads, Thread, id) : nullptr;

  return thread != nullptr && thread->zones != nullptr ? thread : nullptr;
}

static void
take_losses (CaptureStatisticsFilter *self)
{
  g_autoptr (GArray) losses = capture_catalog_steal_losses (self->source->trace->catalog);

  for (guint i = 0; losses != nullptr && i < losses->len; i++)
    {
      const CaptureLoss *loss = &g_array_index (losses, CaptureLoss, i);
      const Thread *thread = find_thread (self, loss->thread);

      if (thread != nullptr)
        {
          guint process = capture_writer_get_thread_zones (self->source, loss->thread)->thread.process;

          capture_stream_accumulator_add_loss (thread->zones, loss);
          capture_stream_accumulator_add_loss (ensure_process (self, process)->signals, loss);
        }
      for (guint id = 0; thread == nullptr && id < self->processes->len; id++)
        capture_stream_accumulator_add_loss (ensure_process (self, id)->signals, loss);
    }
}

static void
add_block (CaptureWriterSink *sink, CaptureStreamId id, const CaptureBuffer *block)
{
  CaptureStatisticsFilter *self = (CaptureStatisticsFilter *) sink;

  take_losses (self);
  if (id.kind == CAPTURE_STREAM_ZONES)
    capture_stream_accumulator_add_block (g_array_index (self->threads, Thread, id.owner).zones, block);
  else if (id.kind == CAPTURE_STREAM_ASYNC_SPANS)
    capture_stream_accumulator_add_block (ensure_process (self, id.owner)->async_spans, block);
  else if (id.kind == CAPTURE_STREAM_SIGNALS)
    capture_stream_accumulator_add_block (ensure_process (self, id.owner)->signals, block);
}

static void
add_thread (CaptureWriterSink *sink, const CaptureThread *definition)
{
  CaptureStatisticsFilter *self = (CaptureStatisticsFilter *) sink;
  Process *process = ensure_process (self, definition->process);
  Thread thread = { capture_stream_accumulator_new (self->source->trace, CAPTURE_STREAM_ZONES),
                    CAPTURE_NO_THREAD };

  if (process->n_separate_threads < CAPTURE_MAX_SEPARATE_THREADS)
    {
      process->n_separate_threads++;
      thread.output_id = capture_writer_add_thread (self->writer, definition->process, definition->tid,
                                                    definition->name, definition->start_ns);
    }

  g_array_set_size (self->threads, MAX (self->threads->len, definition->id + 1));
  g_array_index (self->threads, Thread, definition->id) = thread;
}

static OutputThread *
ensure_merged_thread (CaptureStatisticsFilter *self, const CaptureThread *definition)
{
  GHashTable *threads = ensure_process (self, definition->process)->merged_threads;
  const char *name = definition->name;

  if (!g_hash_table_contains (threads, name) && g_hash_table_size (threads) >= CAPTURE_MAX_MERGED_NAMES)
    name = capture_writer_intern_text (self->source, CAPTURE_OTHER_THREADS_NAME);

  OutputThread *thread = g_hash_table_lookup (threads, name);
  if (thread == nullptr)
    {
      g_autofree char *label = g_strconcat (name, CAPTURE_MERGED_THREAD_SUFFIX, nullptr);

      thread = g_new0 (OutputThread, 1);
      thread->id =
          capture_writer_add_thread (self->writer, definition->process, 0, label, definition->start_ns);
      capture_stream_statistics_init (&thread->removed);
      g_hash_table_insert (threads, (gpointer) name, thread);
    }

  capture_writer_extend_thread (self->writer, thread->id, definition->start_ns);
  return thread;
}

static int64_t
clamp_end (int64_t end_ns, int64_t outer_end_ns)
{
  return end_ns == CAPTURE_NO_END ? outer_end_ns : MIN (end_ns, outer_end_ns);
}

static int64_t
get_process_end_ns (CaptureStatisticsFilter *self, guint id)
{
  return clamp_end (get_process_definition (self, id)->end_ns, self->source->progress.end_ns);
}

static void
add_thread_statistics (CaptureStatisticsFilter *self,
                       const CaptureThread *definition,
                       CaptureStreamStatistics *statistics)
{
  int64_t end_ns = clamp_end (definition->end_ns, get_process_end_ns (self, definition->process));

  end_ns = MAX (end_ns, definition->start_ns);
  capture_stream_accumulator_add_to_statistics (g_array_index (self->threads, Thread, definition->id).zones,
                                                end_ns, statistics);
  statistics->lifetime_ns = capture_add_saturated (statistics->lifetime_ns, end_ns - definition->start_ns);
}

static void
write_separate_thread (CaptureStatisticsFilter *self, const CaptureThread *definition, guint output_id)
{
  g_auto (CaptureStreamStatistics) statistics = {};

  capture_writer_rename_thread (self->writer, output_id, definition->name);
  capture_writer_extend_thread (self->writer, output_id, definition->start_ns);
  if (definition->end_ns != CAPTURE_NO_END)
    capture_writer_end_thread (self->writer, output_id, definition->end_ns);

  capture_stream_statistics_init (&statistics);
  add_thread_statistics (self, definition, &statistics);
  capture_slice_write_statistics (self->slice, (CaptureStreamId){ CAPTURE_STREAM_ZONES, output_id },
                                  &statistics);
}

static void
remove_thread (CaptureWriterSink *sink, const CaptureThread *definition)
{
  CaptureStatisticsFilter *self = (CaptureStatisticsFilter *) sink;
  Thread *thread = &g_array_index (self->threads, Thread, definition->id);

  take_losses (self);
  if (thread->output_id != CAPTURE_NO_THREAD)
    {
      write_separate_thread (self, definition, thread->output_id);
    }
  else
    {
      CaptureStreamStatistics *removed = &ensure_merged_thread (self, definition)->removed;

      add_thread_statistics (self, definition, removed);
      g_array_set_size (removed->open_events, 0);
    }

  clear_thread (thread);
}

CaptureStatisticsFilter *
capture_statistics_filter_new (CaptureWriter *source, const char *path, GError **error)
{
  CaptureWriter *writer = capture_writer_new (path, error);

  if (writer == nullptr)
    return nullptr;

  CaptureStatisticsFilter *self = g_new (CaptureStatisticsFilter, 1);
  *self = (CaptureStatisticsFilter){ { add_block, add_thread, remove_thread },
                                     source,
                                     writer,
                                     capture_slice_new (source->trace, (CaptureTimeMap){}, writer, nullptr),
                                     g_array_new (false, true, sizeof (Thread)),
                                     g_ptr_array_new_with_free_func (free_process) };
  g_array_set_clear_func (self->threads, clear_thread);
  capture_writer_set_sink (source, &self->sink);
  capture_writer_set_statistics_only (writer);

  return self;
}

void
capture_statistics_filter_free (CaptureStatisticsFilter *self)
{
  g_array_unref (self->threads);
  g_ptr_array_unref (self->processes);
  capture_slice_free (self->slice);
  capture_writer_free (self->writer);
  g_free (self);
}

CaptureTrace *
capture_statistics_filter_get_trace (CaptureStatisticsFilter *self)
{
  return self->writer->trace;
}

static CaptureStreamStatistics *
ensure_update (OutputThread *thread)
{
  if (thread->update.open_events == nullptr)
    {
      capture_stream_statistics_init (&thread->update);
      capture_aggregate_add_aggregate (&thread->update.aggregate, &thread->removed.aggregate, nullptr, 0);
      thread->update.lifetime_ns = thread->removed.lifetime_ns;
    }

  return &thread->update;
}

static void
write_process_stream (CaptureStatisticsFilter *self, CaptureStreamId id, CaptureStreamAccumulator *stream)
{
  g_auto (CaptureStreamStatistics) statistics = {};

  capture_stream_statistics_init (&statistics);
  capture_stream_accumulator_add_to_statistics (stream, get_process_end_ns (self, id.owner), &statistics);
  capture_slice_write_statistics (self->slice, id, &statistics);
}

static void
write_process (CaptureStatisticsFilter *self, guint id)
{
  const CaptureProcess *definition = get_process_definition (self, id);
  Process *process = ensure_process (self, id);
  OutputThread *thread;
  GHashTableIter iter;

  capture_writer_rename_process (self->writer, id, definition->name);
  capture_writer_label_process (self->writer, id, definition->rank, definition->device);
  if (definition->end_ns != CAPTURE_NO_END)
    capture_writer_end_process (self->writer, id, definition->end_ns);

  write_process_stream (self, (CaptureStreamId){ CAPTURE_STREAM_ASYNC_SPANS, id }, process->async_spans);
  write_process_stream (self, (CaptureStreamId){ CAPTURE_STREAM_SIGNALS, id }, process->signals);

  g_hash_table_iter_init (&iter, process->merged_threads);
  while (g_hash_table_iter_next (&iter, nullptr, (gpointer *) &thread))
    {
      g_array_set_size (ensure_update (thread)->open_events, 0);
      capture_slice_write_statistics (self->slice, (CaptureStreamId){ CAPTURE_STREAM_ZONES, thread->id },
                                      &thread->update);
      capture_stream_statistics_clear (&thread->update);
    }

  process->is_complete = definition->end_ns != CAPTURE_NO_END;
}

static void
update_statistics (CaptureStatisticsFilter *self, bool is_last)
{
  CaptureOrigin origin = self->source->origin;

  take_losses (self);
  capture_writer_set_origin (self->writer, origin.wall_ns, origin.monotonic_ns);

  for (guint id = 0; id < self->threads->len; id++)
    {
      const CaptureThread *definition = &capture_writer_get_thread_zones (self->source, id)->thread;
      const Thread *thread = find_thread (self, id);

      if (thread == nullptr || (ensure_process (self, definition->process)->is_complete && !is_last))
        continue;

      if (thread->output_id != CAPTURE_NO_THREAD)
        write_separate_thread (self, definition, thread->output_id);
      else
        add_thread_statistics (self, definition, ensure_update (ensure_merged_thread (self, definition)));
    }

  for (guint id = 0; id < self->source->processes->len; id++)
    if (!ensure_process (self, id)->is_complete || is_last)
      write_process (self, id);

  capture_writer_reset_totals (self->writer);
  capture_slice_copy_totals (self->slice, nullptr);
}

bool
capture_statistics_filter_advance (CaptureStatisticsFilter *self)
{
  int64_t start_us = g_get_monotonic_time ();

  if (start_us < self->next_update_us)
    return true;

  update_statistics (self, false);
  bool is_written = capture_writer_flush (self->writer, self->source->progress.end_ns, nullptr);
  self->next_update_us = start_us + (g_get_monotonic_time () - start_us) * UPDATE_INTERVAL_FACTOR;

  return is_written;
}

bool
capture_statistics_filter_finish (CaptureStatisticsFilter *self, GError **error)
{
  update_statistics (self, true);
  return capture_writer_finish (self->writer, self->source->progress.end_ns, error);
}
