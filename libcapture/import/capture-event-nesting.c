/* Passes the sorted events to the writer. A zone is closed only when a later event on its thread requires it,
 * so that a flow point at its exact end time still binds to it. */
#include "config.h"

#include "capture-event-assembler-private.h"

#include <glib/gi18n-lib.h>

#include "base/capture-text.h"
#include "writer/capture-writer-flows.h"

/* The writer buffers a block for each thread, so with many threads only a flush bounds its memory. */
#define BYTES_PER_FLUSH ((size_t) 128 * 1024 * 1024)

/* The maximum duration of a trace: 36 years. */
#define MAX_DURATION_NS (INT64_C (1) << 60)

/* A timestamp of at least this value, which is in 2001, is treated as Unix time. */
#define MIN_WALL_NS INT64_C (1000000000000000000)

typedef struct
{
  int64_t end_ns; /* CAPTURE_IMPORT_NO_END until it is known */
  guint name;
  guint site;
  bool is_cut;
} Zone;

typedef struct
{
  guint id; /* the writer's */
  Zone *stack;
  guint depth;
  guint max_depth;
  bool has_unfinished;
} Thread;

typedef struct
{
  int64_t end_ns;
  uint64_t id;
  guint thread; /* the writer's id */
  guint site;
} AsyncSpan;

typedef struct
{
  CaptureEventAssembler *assembler;
  CaptureWriter *writer;
  int64_t origin_ns;
  Thread *threads;    /* by the assembler's id */
  guint n_zones;      /* that are open */
  guint n_unfinished; /* async spans */
  GArray *stops;      /* AsyncSpan: a min-heap of the open spans, by end time */
  AsyncSpan last_started;
} Nester;

static inline int64_t
to_trace_time (const Nester *self, int64_t time_ns)
{
  return time_ns > self->origin_ns ? time_ns - self->origin_ns : 0;
}

static inline guint
get_site (Nester *self, guint name, CaptureEventKind kind)
{
  guint *site = &capture_event_assembler_get_name (self->assembler, name)->sites[kind];

  if (G_UNLIKELY (*site == 0))
    *site = capture_event_assembler_define_site (self->assembler, name, kind) + 1;

  return *site - 1;
}

static inline CaptureAnnotation
get_args (const CaptureSortRecord *record)
{
  return (CaptureAnnotation){ capture_sort_record_get_text (record), record->text_size };
}

static inline bool
ends_before (const AsyncSpan *a, const AsyncSpan *b)
{
  return a->end_ns != b->end_ns ? a->end_ns < b->end_ns : a->id > b->id;
}

static void
push_stop (GArray *stops, AsyncSpan span)
{
  guint hole = stops->len;
  AsyncSpan *heap = (AsyncSpan *) (void *) g_array_append_val (stops, span)->data;

  while (hole > 0 && ends_before (&span, &heap[(hole - 1) / 2]))
    {
      heap[hole] = heap[(hole - 1) / 2];
      hole = (hole - 1) / 2;
    }
  heap[hole] = span;
}

static void
stop_async_spans (Nester *self, int64_t until_ns)
{
  AsyncSpan *heap = (AsyncSpan *) (void *) self->stops->data;

  while (self->stops->len > 0 && heap[0].end_ns <= until_ns)
    {
      guint n_left = self->stops->len - 1;
      guint hole = 0;

      capture_writer_stop_span_id (self->writer, heap[0].thread, heap[0].site,
                                   to_trace_time (self, heap[0].end_ns), heap[0].id);
      for (guint child = 1; child < n_left; hole = child, child = 2 * child + 1)
        {
          child += child + 1 < n_left && ends_before (&heap[child + 1], &heap[child]);
          if (ends_before (&heap[n_left], &heap[child]))
            break;
          heap[hole] = heap[child];
        }
      heap[hole] = heap[n_left];
      g_array_set_size (self->stops, n_left);
    }
}

static void
start_async_span (Nester *self, const CaptureSortRecord *record, int64_t end_ns, guint end_thread)
{
  Thread *thread = &self->threads[record->thread];
  AsyncSpan span = { end_ns, record->order, thread->id, get_site (self, record->name, CAPTURE_EVENT_FREE) };
  CaptureAnnotation args = get_args (record);
  int64_t start_ns = to_trace_time (self, record->major);

  stop_async_spans (self, record->major);
  if (!capture_event_assembler_check_limits (self->assembler, record->name, 0,
                                             self->n_zones + self->n_unfinished + self->stops->len))
    return;

  capture_writer_start_span_id (self->writer, span.thread, span.site, start_ns, span.id);
  if (args.args_size > 0)
    capture_writer_annotate_span_id (self->writer, span.thread, span.site, start_ns, span.id, &args);
  self->last_started = span;

  if (end_ns == CAPTURE_IMPORT_NO_END)
    {
      thread->has_unfinished = true;
      self->n_unfinished++;
      return;
    }

  span.thread = self->threads[end_thread].id;
  push_stop (self->stops, span);
}

static inline void
close_zones (Nester *self, Thread *thread, int64_t until_ns)
{
  for (; thread->depth > 0 && thread->stack[thread->depth - 1].end_ns <= until_ns; thread->depth--)
    {
      const Zone *zone = &thread->stack[thread->depth - 1];

      if (zone->is_cut)
        capture_writer_cut_zone (self->writer, thread->id, to_trace_time (self, zone->end_ns));
      else
        capture_writer_end_zone (self->writer, thread->id, zone->site, to_trace_time (self, zone->end_ns));
      self->n_zones--;
    }
}

static inline void
annotate_zone (Nester *self, const Thread *thread, const CaptureSortRecord *record)
{
  CaptureAnnotation args = get_args (record);

  if (args.args_size > 0)
    capture_writer_annotate_zone (self->writer, thread->id, &args);
}

static inline void
begin_span (Nester *self, const CaptureSortRecord *record, int64_t end_ns)
{
  Thread *thread = &self->threads[record->thread];
  Zone zone = { end_ns, record->name,
                .is_cut =
                    record->kind == CAPTURE_RECORD_CUT_SPAN || record->kind == CAPTURE_RECORD_CUT_BEGIN };

  close_zones (self, thread, record->major);
  if (thread->depth > 0 && end_ns > thread->stack[thread->depth - 1].end_ns)
    {
      capture_event_assembler_warn (self->assembler, CAPTURE_DIAGNOSTIC_IMPORT_SPAN_OVERLAP, record->name);
      start_async_span (self, record, end_ns, record->thread);
      return;
    }

  if (thread->depth == thread->max_depth)
    {
      if (!capture_event_assembler_check_limits (self->assembler, record->name, thread->depth, self->n_zones))
        return;
      thread->max_depth = MAX (2 * thread->max_depth, 4);
      thread->stack = g_renew (Zone, thread->stack, thread->max_depth);
    }

  zone.site = get_site (self, record->name, CAPTURE_EVENT_ZONE);
  thread->stack[thread->depth++] = zone;
  self->n_zones++;
  capture_writer_begin_zone (self->writer, thread->id, zone.site, to_trace_time (self, record->major));
  annotate_zone (self, thread, record);
}

/* The pairing stage has replaced every end that names an outer zone. */
static void
end_span (Nester *self, const CaptureSortRecord *end)
{
  Thread *thread = &self->threads[end->thread];

  close_zones (self, thread, end->major);
  if (thread->depth == 0 ||
      !capture_event_assembler_can_close (self->assembler, end->name, thread->stack[thread->depth - 1].name))
    {
      capture_event_assembler_warn_unmatched_end (self->assembler, end->name);
      return;
    }

  annotate_zone (self, thread, end);
  thread->stack[thread->depth - 1].end_ns = end->major;
}

static void
add_arrow (Nester *self, const CaptureSortRecord *record)
{
  Thread *thread = &self->threads[record->thread];
  CaptureSpanFlow flow = { to_trace_time (self, record->major),
                           record->kind == CAPTURE_RECORD_ARROW_OUT ? CAPTURE_FLOW_OUT : CAPTURE_FLOW_IN,
                           self->threads[record->other_thread].id, to_trace_time (self, record->value) };
  CaptureFlowEnd end = { flow.time_ns, capture_flow_compute_imported_id (thread->id, &flow),
                         .thread = thread->id, .direction = flow.direction, .is_imported = true };
  guint site = self->last_started.site;

  close_zones (self, thread, record->major - 1);
  if (record->order == self->last_started.id + 1)
    end.span_start_ns = flow.time_ns;
  else
    site = capture_writer_bind_flow_end (self->writer, &end);
  capture_writer_write_flow_end (self->writer, end, site);
}

static void
add_signal (Nester *self, const CaptureSortRecord *record)
{
  guint thread = self->threads[record->thread].id;
  int64_t time_ns = to_trace_time (self, record->major);
  CaptureAnnotation args = get_args (record);

  if (record->kind == CAPTURE_RECORD_MARK)
    capture_writer_add_annotated_mark (self->writer, thread,
                                       get_site (self, record->name, CAPTURE_EVENT_MARK), time_ns, &args);
  else if (record->kind == CAPTURE_RECORD_COUNTER)
    {
      double value;

      memcpy (&value, &record->value, sizeof value);
      capture_writer_add_counter (self->writer, thread, get_site (self, record->name, CAPTURE_EVENT_COUNTER),
                                  time_ns, value);
    }
  else
    {
      g_autoptr (GString) line = g_string_new (nullptr);

      capture_text_append_as_utf8 (line, args.args, args.args_size);
      capture_writer_add_log (self->writer, thread, get_site (self, record->name, CAPTURE_EVENT_LOG), time_ns,
                              line->str);
    }
}

static inline void
add_record (Nester *self, const CaptureSortRecord *record)
{
  switch (record->kind)
    {
    case CAPTURE_RECORD_SPAN:
    case CAPTURE_RECORD_CUT_SPAN:
      begin_span (self, record, -record->minor);
      break;
    case CAPTURE_RECORD_BEGIN:
    case CAPTURE_RECORD_PAIRED_BEGIN:
    case CAPTURE_RECORD_CUT_BEGIN:
      if (record->kind != CAPTURE_RECORD_BEGIN ||
          !capture_event_assembler_needs_pairing (self->assembler, record->thread))
        begin_span (self, record, CAPTURE_IMPORT_NO_END);
      break;
    case CAPTURE_RECORD_END:
    case CAPTURE_RECORD_PAIRED_END:
      if (record->kind != CAPTURE_RECORD_END ||
          !capture_event_assembler_needs_pairing (self->assembler, record->thread))
        end_span (self, record);
      break;
    case CAPTURE_RECORD_FREE:
      start_async_span (self, record, record->value, record->other_thread);
      break;
    case CAPTURE_RECORD_ARROW_OUT:
    case CAPTURE_RECORD_ARROW_IN:
      add_arrow (self, record);
      break;
    default:
      add_signal (self, record);
    }
}

static int
compare_tasks (const CaptureImportTask *a, const CaptureImportTask *b)
{
  if (a->sort_index != b->sort_index)
    return a->sort_index < b->sort_index ? -1 : 1;
  if (a->number != b->number)
    return a->number < b->number ? -1 : 1;

  return g_strcmp0 (a->name, b->name);
}

static int
compare_threads (gconstpointer x, gconstpointer y, gpointer assembler)
{
  const CaptureImportTask *a = capture_event_assembler_get_thread (assembler, *(const guint *) x);
  const CaptureImportTask *b = capture_event_assembler_get_thread (assembler, *(const guint *) y);
  GArray *processes = ((CaptureEventAssembler *) assembler)->processes;

  if (a->process == b->process)
    return compare_tasks (a, b);

  int order = compare_tasks (&g_array_index (processes, CaptureImportTask, a->process),
                             &g_array_index (processes, CaptureImportTask, b->process));
  return order != 0 ? order : (int) a->process - (int) b->process;
}

/* Returns the ids of the threads that have events, in display order. */
static GArray *
list_threads (CaptureEventAssembler *assembler)
{
  GArray *ids = g_array_new (false, false, sizeof (guint));

  for (guint i = 0; i < assembler->threads->len; i++)
    {
      const CaptureImportTask *thread = capture_event_assembler_get_thread (assembler, i);

      if (thread->first_ns > thread->last_ns)
        continue;
      g_array_append_val (ids, i);
      capture_event_assembler_extend_range (assembler, thread->first_ns);
      capture_event_assembler_extend_range (assembler, thread->last_ns);
    }

  g_array_sort_with_data (ids, compare_threads, assembler);
  return ids;
}

static void
choose_origin (Nester *self)
{
  CaptureEventAssembler *assembler = self->assembler;

  if (assembler->first_ns > assembler->last_ns)
    capture_event_assembler_extend_range (assembler, 0);

  self->origin_ns = MAX (assembler->first_ns, assembler->last_ns - MAX_DURATION_NS);
  if (self->origin_ns > assembler->first_ns)
    capture_import_warn_at (assembler->import, CAPTURE_DIAGNOSTIC_IMPORT_DURATION_CLAMPED, nullptr);
  else if (self->origin_ns >= MIN_WALL_NS)
    capture_writer_set_origin (self->writer, self->origin_ns, 0);
  else if (assembler->base_ns > 0)
    capture_writer_set_origin (self->writer, assembler->base_ns + self->origin_ns, 0);
}

static guint
define_process (Nester *self, const CaptureImportTask *process)
{
  const CaptureImportProcessLabel *label = &process->label;
  guint id = capture_writer_add_process (self->writer, process->number, process->name, label->host);

  if (label->rank >= 0 || label->device >= 0)
    capture_writer_label_process (self->writer, id, label->rank, label->device);
  if (label->is_pseudo)
    capture_writer_mark_process_pseudo (self->writer, id);

  return id;
}

static void
define_threads (Nester *self, const GArray *ids)
{
  guint last_process = G_MAXUINT;
  guint process_id = 0;

  for (guint i = 0; i < ids->len; i++)
    {
      guint id = g_array_index (ids, guint, i);
      const CaptureImportTask *thread = capture_event_assembler_get_thread (self->assembler, id);
      const CaptureImportTask *process =
          &g_array_index (self->assembler->processes, CaptureImportTask, thread->process);

      if (thread->process != last_process)
        process_id = define_process (self, process);
      last_process = thread->process;

      self->threads[id].id = capture_writer_add_thread (self->writer, process_id, thread->number,
                                                        thread->name, to_trace_time (self, thread->first_ns));
    }
}

/* A thread with an unfinished span is assumed to run until the end of the trace. */
static void
end_threads (Nester *self, const GArray *ids)
{
  stop_async_spans (self, CAPTURE_IMPORT_MAX_NS);

  for (guint i = 0; i < ids->len; i++)
    {
      guint id = g_array_index (ids, guint, i);
      Thread *thread = &self->threads[id];

      close_zones (self, thread, CAPTURE_IMPORT_MAX_NS);
      if (thread->depth == 0 && !thread->has_unfinished)
        capture_writer_end_thread (
            self->writer, thread->id,
            to_trace_time (self, capture_event_assembler_get_thread (self->assembler, id)->last_ns));
      g_free (thread->stack);
    }
}

void
capture_event_assembler_write_events (CaptureEventAssembler *assembler)
{
  g_autoptr (GArray) ids = list_threads (assembler);
  g_autoptr (GArray) stops = g_array_new (false, false, sizeof (AsyncSpan));
  g_autofree Thread *threads = g_new0 (Thread, assembler->threads->len);
  Nester self = { assembler, assembler->import->writer, .threads = threads, .stops = stops };
  const CaptureSortRecord *record;
  CaptureQueueMerge merge;
  size_t n_bytes = 0;

  choose_origin (&self);
  define_threads (&self, ids);

  capture_queue_merge_init (
      &merge, assembler, 1U << CAPTURE_QUEUE_EVENTS | 1U << CAPTURE_QUEUE_EDGES | 1U << CAPTURE_QUEUE_ARROWS,
      _ ("Sorting events"));
  while ((record = capture_queue_merge_next (&merge)) != nullptr)
    {
      add_record (&self, record);

      n_bytes += sizeof *record + record->text_size;
      if (G_UNLIKELY (n_bytes > BYTES_PER_FLUSH) && assembler->error == nullptr)
        {
          capture_writer_flush (self.writer, 0, &assembler->error);
          n_bytes = 0;
        }
    }

  end_threads (&self, ids);
  if (assembler->error == nullptr)
    capture_writer_flush (self.writer, to_trace_time (&self, assembler->last_ns), &assembler->error);
}
