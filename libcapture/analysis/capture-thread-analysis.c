/* Implements the query of capture-thread-analysis.h. */
#include "capture-thread-analysis.h"
#include "query/capture-filtered-stats.h"

constexpr int64_t MIN_STALL_NS = 1'000'000;

/* A thread is not listed as busy if the busiest one ran this many times as long. */
constexpr int64_t MAX_RUNNING_RATIO = 100;

/* Whether the thread may have been waiting for work: sleeping, waiting, or reading from other than a file. */
static bool
may_be_idle (const CaptureCause *cause)
{
  const char *syscall = cause->stall.syscall != nullptr ? cause->stall.syscall : "";
  const char *path = cause->stall.path != nullptr ? cause->stall.path : "";

  if (cause->kind == CAPTURE_CAUSE_IO)
    return (g_str_has_prefix (syscall, "read") || g_str_has_prefix (syscall, "recv") ||
            g_str_has_prefix (syscall, "accept")) &&
           (*path != '/' || g_str_has_prefix (path, "/dev/pts/") || g_str_has_prefix (path, "/dev/tty"));

  return (cause->kind == CAPTURE_CAUSE_WAIT && !g_str_equal (path, "[stopped]")) ||
         cause->kind == CAPTURE_CAUSE_SLEEP;
}

/* A thread waits for work in one way, which is @first_idle, the largest cause that may_be_idle(). Another
 * sleep or read delays its work. Polling and waiting for a child or a signal never count as such a delay. */
static bool
is_idle (const CaptureCause *cause, const CaptureCause *first_idle)
{
  const char *syscall = cause->stall.syscall != nullptr ? cause->stall.syscall : "";

  return may_be_idle (cause) && (g_strcmp0 (cause->stall.syscall, first_idle->stall.syscall) == 0 ||
                                 g_str_has_prefix (syscall, "accept") ||
                                 (cause->kind == CAPTURE_CAUSE_WAIT && !g_str_has_prefix (syscall, "futex")));
}

static void
add_stalls (GArray *stalls, const CaptureThreadRange *whole)
{
  const CaptureCause *first_idle = nullptr;

  for (guint i = 0; i < whole->causes->len; i++)
    {
      const CaptureCause *cause = &g_array_index (whole->causes, CaptureCause, i);
      CaptureThreadRange stall = { whole->thread, cause->longest, nullptr, cause->time_ns, cause->count };

      if (first_idle == nullptr && may_be_idle (cause))
        first_idle = cause;
      if (cause->longest.max_ns - cause->longest.min_ns >= MIN_STALL_NS &&
          (first_idle == nullptr || !is_idle (cause, first_idle)))
        g_array_append_val (stalls, stall);
    }
}

static int
compare_lengths (gconstpointer a, gconstpointer b)
{
  const CaptureInterval *x = &((const CaptureThreadRange *) a)->range;
  const CaptureInterval *y = &((const CaptureThreadRange *) b)->range;

  return CAPTURE_COMPARE (y->max_ns - y->min_ns, x->max_ns - x->min_ns);
}

static uint64_t
count_samples (const CaptureThreadRange *self)
{
  uint64_t n_samples = 0;

  for (guint i = 0; i < self->causes->len; i++)
    n_samples += g_array_index (self->causes, CaptureCause, i).n_samples;

  return n_samples;
}

static int
compare_running_times (gconstpointer a, gconstpointer b)
{
  const CaptureThreadRange *x = a;
  const CaptureThreadRange *y = b;

  if (x->thread->root->figures.running_ns != y->thread->root->figures.running_ns)
    return CAPTURE_COMPARE (y->thread->root->figures.running_ns, x->thread->root->figures.running_ns);

  return CAPTURE_COMPARE (count_samples (y), count_samples (x));
}

static void
clear_range (gpointer data)
{
  g_clear_pointer (&((CaptureThreadRange *) data)->causes, g_array_unref);
}

static GArray *
new_ranges (void)
{
  GArray *ranges = g_array_new (false, false, sizeof (CaptureThreadRange));

  g_array_set_clear_func (ranges, clear_range);
  return ranges;
}

static void
keep_first (GArray *ranges, GCompareFunc compare, guint max_count)
{
  g_array_sort (ranges, compare);
  g_array_set_size (ranges, MIN (ranges->len, max_count));
}

/* @busiest is sorted by descending running time. */
static void
remove_idle_threads (GArray *busiest)
{
  const CaptureThreadRange *threads = (const CaptureThreadRange *) (void *) busiest->data;
  guint n_busy = 0;

  while (n_busy < busiest->len && threads[n_busy].thread->root->figures.running_ns >=
                                      threads->thread->root->figures.running_ns / MAX_RUNNING_RATIO)
    n_busy++;

  g_array_set_size (busiest, n_busy);
}

static bool
list_causes (CaptureThreadRange *self, CaptureTrace *trace, GCancellable *cancellable, GError **error)
{
  self->causes = capture_trace_list_causes (trace, self->thread->thread->id, self->range.min_ns,
                                            self->range.max_ns, cancellable, error);
  return self->causes != nullptr;
}

CaptureThreadAnalysis *
capture_thread_analysis_query (CaptureTrace *trace,
                               const CaptureReportOptions *options,
                               guint max_count,
                               GCancellable *cancellable,
                               GError **error)
{
  g_autoptr (CaptureFilteredStats) filtered =
      capture_filtered_stats_query (trace, options, cancellable, error);
  if (filtered == nullptr)
    return nullptr;

  const CaptureStats *stats = filtered->stats;
  g_autoptr (CaptureThreadAnalysis) self = g_new (CaptureThreadAnalysis, 1);
  *self = (CaptureThreadAnalysis){ capture_stats_ref (filtered->stats), new_ranges (), new_ranges () };
  for (guint i = 0; i < stats->n_threads; i++)
    {
      const CaptureThread *thread = stats->threads[i]->thread;
      CaptureThreadRange whole = {
        stats->threads[i], { MAX (stats->from_ns, thread->start_ns), MIN (stats->to_ns, thread->end_ns) }
      };

      if (whole.range.min_ns >= whole.range.max_ns || !capture_filtered_stats_has_thread (filtered, i))
        continue;
      if (!list_causes (&whole, trace, cancellable, error))
        return nullptr;

      add_stalls (self->stalls, &whole);
      if (whole.thread->root->figures.running_ns > 0 || count_samples (&whole) > 0)
        g_array_append_val (self->busiest, whole);
      else
        clear_range (&whole);
    }

  keep_first (self->busiest, compare_running_times, max_count);
  remove_idle_threads (self->busiest);
  keep_first (self->stalls, compare_lengths, max_count);
  for (guint i = 0; i < self->stalls->len; i++)
    if (!list_causes (&g_array_index (self->stalls, CaptureThreadRange, i), trace, cancellable, error))
      return nullptr;

  return g_steal_pointer (&self);
}

void
capture_thread_analysis_free (CaptureThreadAnalysis *self)
{
  g_array_unref (self->busiest);
  g_array_unref (self->stalls);
  capture_stats_unref (self->stats);
  g_free (self);
}
