/* Gives a span that moves between threads the causes of its critical path. */
#include "capture-critical-path-private.h"

#include <math.h>

/* Receives the time of a path on one thread. */
typedef void (*IntervalsFunc) (guint thread, const GArray *intervals, gpointer user_data);

typedef struct
{
  CaptureTrace *trace;
  GCancellable *cancellable;
  const CaptureTypicalCauses *typical;
  GArray *causes;
} SpanCauses;

typedef struct
{
  CaptureTrace *trace;
  GCancellable *cancellable;
  CaptureTypicalCauses *typical;
} TypicalCauses;

/* The parts that no thread was running, and their causes. */
static const struct
{
  CaptureSegmentKind part_kind;
  CaptureCauseKind cause_kind;
} threadless_kinds[] = {
  { CAPTURE_SEGMENT_QUEUEING, CAPTURE_CAUSE_QUEUEING },
  { CAPTURE_SEGMENT_SUSPENDED, CAPTURE_CAUSE_SUSPENDED },
  { CAPTURE_SEGMENT_UNKNOWN, CAPTURE_CAUSE_UNKNOWN },
};

static int
compare_threads (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const CapturePathPart *) a)->owner.thread,
                          ((const CapturePathPart *) b)->owner.thread);
}

/* Sorts @parts. */
static void
foreach_thread (GArray *parts, IntervalsFunc func, gpointer user_data)
{
  g_autoptr (GArray) intervals = g_array_new (false, false, sizeof (CaptureInterval));

  g_array_sort (parts, compare_threads);
  for (guint i = 0; i < parts->len; i++)
    {
      const CapturePathPart *part = &g_array_index (parts, CapturePathPart, i);

      if (part->kind == CAPTURE_SEGMENT_ACTIVE)
        g_array_append_vals (intervals, &(CaptureInterval){ part->from_ns, part->to_ns }, 1);
      if (intervals->len == 0 || (i + 1 < parts->len && part[1].owner.thread == part->owner.thread))
        continue;

      func (part->owner.thread, intervals, user_data);
      g_array_set_size (intervals, 0);
    }
}

/* Returns the cause, without stacks, of the entry at @index of threadless_kinds. */
static CaptureCause
sum_threadless_parts (const GArray *parts, guint index)
{
  CaptureCause cause = { threadless_kinds[index].cause_kind, .owner_thread = CAPTURE_NO_THREAD };

  for (guint i = 0; i < parts->len; i++)
    {
      const CapturePathPart *part = &g_array_index (parts, CapturePathPart, i);

      if (part->kind != threadless_kinds[index].part_kind)
        continue;

      cause.time_ns += part->to_ns - part->from_ns;
      cause.count++;
    }

  return cause;
}

static int64_t
compute_typical_ns (const CaptureTypicalCauses *typical, CaptureCauseKind kind)
{
  double typical_ns = 0;

  for (guint i = 0; typical != nullptr && i < typical->causes->len; i++)
    {
      const CaptureCause *cause = &g_array_index (typical->causes, CaptureCause, i);

      if (cause->kind == kind && cause->state == CAPTURE_THREAD_UNKNOWN)
        typical_ns += (double) cause->time_ns / typical->n_spans;
    }

  return llround (typical_ns);
}

static void
add_thread_causes (guint thread, const GArray *intervals, gpointer user_data)
{
  const SpanCauses *self = user_data;
  g_autoptr (GArray) causes =
      capture_trace_list_interval_causes (self->trace, thread, &g_array_index (intervals, CaptureInterval, 0),
                                          intervals->len, self->typical, self->cancellable);

  for (guint i = 0; i < causes->len; i++)
    {
      CaptureCause *cause = &g_array_index (causes, CaptureCause, i);

      cause->has_own_thread = true;
      cause->thread = thread;
      capture_causes_take_cause (self->causes, cause);
    }
}

GArray *
capture_trace_list_path_causes (CaptureTrace *self,
                                const CaptureSpan *span,
                                const CaptureTypicalCauses *typical,
                                GCancellable *cancellable)
{
  g_autoptr (GArray) parts = capture_trace_list_path_parts (self, span, cancellable);

  if (parts == nullptr)
    return nullptr;

  GArray *causes = capture_causes_new ();
  foreach_thread (parts, add_thread_causes, &(SpanCauses){ self, cancellable, typical, causes });
  for (guint i = 0; i < G_N_ELEMENTS (threadless_kinds); i++)
    {
      CaptureCause cause = sum_threadless_parts (parts, i);

      if (cause.time_ns == 0)
        continue;

      cause.typical_ns = compute_typical_ns (typical, cause.kind);
      capture_causes_take_cause (causes, &cause);
    }

  return causes;
}

static void
add_typical_intervals (guint thread, const GArray *intervals, gpointer user_data)
{
  const TypicalCauses *self = user_data;

  capture_typical_causes_add_intervals (self->typical, self->trace, thread,
                                        &g_array_index (intervals, CaptureInterval, 0), intervals->len, 0,
                                        self->cancellable);
}

void
capture_typical_causes_add_path (CaptureTypicalCauses *self,
                                 CaptureTrace *trace,
                                 const CaptureSpan *span,
                                 GCancellable *cancellable)
{
  g_autoptr (GArray) parts = capture_trace_list_path_parts (trace, span, cancellable);

  if (parts == nullptr)
    return;

  foreach_thread (parts, add_typical_intervals, &(TypicalCauses){ trace, cancellable, self });
  for (guint i = 0; i < G_N_ELEMENTS (threadless_kinds); i++)
    {
      CaptureCause cause = sum_threadless_parts (parts, i);

      g_array_append_val (self->causes, cause);
    }
  self->n_spans++;
}
