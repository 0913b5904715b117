/* Implements capture-critical-path-description.h. */
#include "config.h"

#include "capture-critical-path-description.h"

#include "trace/capture-trace-internal.h"

#include <glib/gi18n-lib.h>

constexpr int64_t MIN_SEGMENT_DIVISOR = 1000;

char *
capture_describe_location (CaptureTrace *trace, const CaptureEvent *event, guint thread_id)
{
  CaptureThread thread = { .name = "" };

  if (event != nullptr)
    return g_strdup (event->name);

  capture_catalog_get_thread (trace->catalog, thread_id, &thread);
  return *thread.name != '\0' ? g_strdup (thread.name)
                              : g_strdup_printf (_ ("tid %lld"), (long long) thread.tid);
}

static char *
describe_step (CaptureTrace *trace, const CapturePathStep *step)
{
  g_autofree char *zone = capture_describe_location (trace, step->zone, step->thread);

  switch (step->kind)
    {
    case CAPTURE_SEGMENT_ACTIVE:
      /* Translators: this and the next phrases say what a request was doing. The name is a zone's or a
       * thread's. */
      return g_strdup_printf (C_ ("critical path", "active in %s"), zone);
    case CAPTURE_SEGMENT_RUNNING:
      return g_strdup_printf (C_ ("critical path", "running in %s"), zone);
    case CAPTURE_SEGMENT_PREEMPTED:
      return g_strdup_printf (C_ ("critical path", "waiting for a CPU in %s"), zone);
    case CAPTURE_SEGMENT_LOCK:
      return g_strdup_printf (C_ ("critical path", "waiting for a lock in %s"), zone);
    case CAPTURE_SEGMENT_WAIT:
      return g_strdup_printf (C_ ("critical path", "waiting in %s"), zone);
    case CAPTURE_SEGMENT_IO:
      return g_strdup_printf (C_ ("critical path", "waiting for I/O in %s"), zone);
    case CAPTURE_SEGMENT_SLEEP:
      return g_strdup_printf (C_ ("critical path", "sleeping in %s"), zone);
    case CAPTURE_SEGMENT_SUSPENDED:
      return g_strdup_printf (C_ ("critical path", "suspended in %s"), zone);
    default:
      return step->thread != CAPTURE_NO_THREAD ? g_strdup_printf (C_ ("critical path", "blocked in %s"), zone)
                                               : g_strdup (C_ ("critical path", "unknown"));
    }
}

char *
capture_describe_segment (CaptureTrace *trace, const CapturePathSegment *segment)
{
  const CapturePathStep *source = &segment->source;

  if (source->thread == CAPTURE_NO_THREAD)
    return describe_step (trace, &segment->step);

  if (segment->step.kind == CAPTURE_SEGMENT_QUEUEING)
    {
      g_autofree char *from = capture_describe_location (trace, source->zone, source->thread);
      g_autofree char *to = capture_describe_location (trace, segment->step.zone, segment->step.thread);

      return g_strdup_printf (C_ ("critical path", "queueing between %s and %s"), from, to);
    }

  g_autofree char *wait = describe_step (trace, &segment->step);
  g_autofree char *thread = capture_describe_location (trace, nullptr, source->thread);
  g_autofree char *work = describe_step (trace, source);

  /* Translators: “waiting for a lock in store”, a thread, and “running in flush”. */
  return g_strdup_printf (C_ ("critical path", "%s, while %s was %s"), wait, thread, work);
}

char *
capture_describe_segment_owner (CaptureTrace *trace, const CapturePathSegment *segment)
{
  const CapturePathStep *step = &segment->step;
  bool has_thread = step->thread != CAPTURE_NO_THREAD && step->kind != CAPTURE_SEGMENT_SUSPENDED &&
                    step->kind != CAPTURE_SEGMENT_QUEUEING;
  g_autofree char *thread =
      has_thread ? capture_describe_location (trace, nullptr, step->thread) : g_strdup ("");
  unsigned long long task_id = segment->task_id;

  if (!segment->is_in_task)
    return g_steal_pointer (&thread);

  return has_thread ? g_strdup_printf (C_ ("critical path", "task %llu on %s"), task_id, thread)
                    : g_strdup_printf (C_ ("critical path", "task %llu"), task_id);
}

int64_t
capture_critical_path_get_length_ns (const GArray *path)
{
  return g_array_index (path, CapturePathSegment, path->len - 1).to_ns -
         g_array_index (path, CapturePathSegment, 0).from_ns;
}

char *
capture_describe_critical_path (CaptureTrace *trace, const GArray *path)
{
  int64_t time_ns;
  g_autofree char *activity =
      capture_describe_segment (trace, capture_critical_path_find_main (path, &time_ns));

  return g_strdup_printf (C_ ("critical path", "%.0f %% %s"),
                          100.0 * (double) time_ns / (double) capture_critical_path_get_length_ns (path),
                          activity);
}

static int
compare_lengths (gconstpointer a, gconstpointer b)
{
  const CapturePathSegment *x = *(CapturePathSegment *const *) a;
  const CapturePathSegment *y = *(CapturePathSegment *const *) b;

  return CAPTURE_COMPARE (y->to_ns - y->from_ns, x->to_ns - x->from_ns);
}

static int
compare_starts (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE ((*(CapturePathSegment *const *) a)->from_ns,
                          (*(CapturePathSegment *const *) b)->from_ns);
}

static bool
is_significant (const GArray *path, const CapturePathSegment *segment, int64_t time_ns)
{
  return segment->step.kind == CAPTURE_SEGMENT_QUEUEING ||
         time_ns >= capture_critical_path_get_length_ns (path) / MIN_SEGMENT_DIVISOR;
}

GPtrArray *
capture_critical_path_select_segments (const GArray *path, guint max_count)
{
  GPtrArray *selected = g_ptr_array_new ();

  for (guint i = 0; i < path->len; i++)
    {
      CapturePathSegment *segment = &g_array_index (path, CapturePathSegment, i);

      if (is_significant (path, segment, segment->to_ns - segment->from_ns))
        g_ptr_array_add (selected, segment);
    }

  g_ptr_array_sort (selected, compare_lengths);
  g_ptr_array_set_size (selected, (int) MIN (selected->len, max_count));
  g_ptr_array_sort (selected, compare_starts);

  return selected;
}

static int
compare_row_times (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const CapturePathRow *) b)->time_ns, ((const CapturePathRow *) a)->time_ns);
}

static int
compare_row_starts (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const CapturePathRow *) a)->first_ns, ((const CapturePathRow *) b)->first_ns);
}

static GArray *
list_significant_rows (const GArray *path, bool splits_at_flows)
{
  GArray *rows = capture_critical_path_group_segments (path, splits_at_flows);

  for (guint i = rows->len; i-- > 0;)
    {
      const CapturePathRow *row = &g_array_index (rows, CapturePathRow, i);

      if (!is_significant (path, row->longest, row->time_ns))
        g_array_remove_index_fast (rows, i);
    }

  return rows;
}

static int64_t
sum_row_times (const GArray *rows)
{
  int64_t total_ns = 0;

  for (guint i = 0; i < rows->len; i++)
    total_ns += g_array_index (rows, CapturePathRow, i).time_ns;

  return total_ns;
}

GArray *
capture_critical_path_select_rows (const GArray *path, guint max_count, int64_t *remainder_ns)
{
  GArray *rows = list_significant_rows (path, true);

  if (rows->len > max_count)
    {
      g_array_unref (rows);
      rows = list_significant_rows (path, false);
    }

  g_array_sort (rows, compare_row_times);
  g_array_set_size (rows, MIN (rows->len, max_count));
  g_array_sort (rows, compare_row_starts);
  *remainder_ns = capture_critical_path_get_length_ns (path) - sum_row_times (rows);

  return rows;
}
