/* Implements capture-task-analysis-private.h. */
#include "capture-task-analysis-private.h"

#include "trace/capture-info.h"

#include <math.h>

/* Each run costs a range query, so the time of further, shorter ones is unknown. */
constexpr guint MAX_OBSERVED_RUNS = 256;

typedef struct
{
  CaptureProfile *profile;
  const CaptureSite *root_site;
  GHashTable *nodes; /* by site */
  double children_ns;
} ProfileBuilder;

/* The recursion is bounded by CAPTURE_MAX_TASK_DEPTH. */
static uint32_t
ensure_node (ProfileBuilder *self, const CaptureSite *site)
{
  uint32_t node = GPOINTER_TO_UINT (g_hash_table_lookup (self->nodes, site));

  if (node != 0 || site == self->root_site)
    return node;

  node = capture_profile_get_child (self->profile, ensure_node (self, site->parent), site->event);
  g_hash_table_insert (self->nodes, (gpointer) site, GUINT_TO_POINTER (node));
  return node;
}

static void
add_to_profile (const CaptureSite *site, int64_t length_ns, int64_t suspended_ns, gpointer user_data)
{
  ProfileBuilder *self = user_data;
  CaptureProfileNode *node = capture_profile_get_node (self->profile, ensure_node (self, site));

  node->count++;
  node->time_ns += (double) length_ns;
  node->self_ns += (double) length_ns;
  if (node->parent == 0)
    self->children_ns += (double) length_ns;
  else
    capture_profile_get_node (self->profile, node->parent)->self_ns -= (double) length_ns;
}

double
capture_profile_add_task_spans (CaptureProfile *self,
                                CaptureTrace *trace,
                                const CaptureSpan *span,
                                GCancellable *cancellable)
{
  g_autoptr (GHashTable) nodes = g_hash_table_new (nullptr, nullptr);
  ProfileBuilder builder = { self, span->site, nodes };

  capture_trace_foreach_task_span (trace, span, add_to_profile, &builder, cancellable);
  return builder.children_ns;
}

/* Sums the suspended time of each site outside its children. */
static void
add_suspended_time (const CaptureSite *site, int64_t length_ns, int64_t suspended_ns, gpointer times)
{
  const CaptureSite *sites[] = { site, site->parent };

  for (guint i = 0; i < G_N_ELEMENTS (sites) && suspended_ns > 0; i++)
    {
      if (!g_hash_table_contains (times, sites[i]))
        g_hash_table_insert (times, (gpointer) sites[i], g_new0 (int64_t, 1));
      *(int64_t *) g_hash_table_lookup (times, sites[i]) += i == 0 ? suspended_ns : -suspended_ns;
    }
}

/* Returns the zone that was innermost for the most suspended time, or nullptr if that is @span. */
static const CaptureEvent *
find_suspended_zone (CaptureTrace *trace, const CaptureSpan *span, GCancellable *cancellable)
{
  g_autoptr (GHashTable) times = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  const CaptureSite *best_site = span->site;
  int64_t best_ns = 0;
  GHashTableIter iter;
  gpointer site, time_ns;

  g_hash_table_insert (times, (gpointer) span->site, g_memdup2 (&span->suspended_ns, sizeof (int64_t)));
  capture_trace_foreach_task_span (trace, span, add_suspended_time, times, cancellable);

  g_hash_table_iter_init (&iter, times);
  while (g_hash_table_iter_next (&iter, &site, &time_ns))
    if (*(int64_t *) time_ns > best_ns)
      {
        best_site = site;
        best_ns = *(int64_t *) time_ns;
      }

  return best_site != span->site ? best_site->event : nullptr;
}

static CaptureCause
make_suspended_cause (const CaptureSpan *span)
{
  CaptureCause cause = { CAPTURE_CAUSE_SUSPENDED, CAPTURE_THREAD_BLOCKED, span->suspended_ns,
                         .owner_thread = CAPTURE_NO_THREAD };

  for (guint i = 0; span->suspensions != nullptr && i < span->suspensions->len; i++)
    {
      const CaptureSuspension *suspension = &g_array_index (span->suspensions, CaptureSuspension, i);

      cause.count += suspension->to_ns > suspension->from_ns;
    }

  return cause;
}

static int
compare_run_lengths (gconstpointer a, gconstpointer b)
{
  const CaptureRun *x = a;
  const CaptureRun *y = b;

  return CAPTURE_COMPARE (y->to_ns - y->from_ns, x->to_ns - x->from_ns);
}

static int
compare_run_threads (gconstpointer a, gconstpointer b)
{
  const CaptureRun *x = a;
  const CaptureRun *y = b;

  return x->thread != y->thread ? CAPTURE_COMPARE (x->thread, y->thread)
                                : CAPTURE_COMPARE (x->from_ns, y->from_ns);
}

/* Returns the runs whose causes are looked up, by thread and then by time. */
static GArray *
select_runs (CaptureTrace *trace, const CaptureSpan *span)
{
  CaptureInfo info = capture_trace_get_info (trace);
  GArray *runs = capture_span_list_runs (span);

  g_array_sort (runs, compare_run_lengths);
  g_array_set_size (runs, info.has_causes ? MIN (runs->len, MAX_OBSERVED_RUNS) : 0);
  g_array_sort (runs, compare_run_threads);
  return runs;
}

/* Fills @intervals with the runs of one thread from index @next on, and advances that. Returns the thread. */
static guint
take_thread_runs (const GArray *runs, guint *next, CaptureInterval *intervals, guint *n_intervals)
{
  guint thread = g_array_index (runs, CaptureRun, *next).thread;

  for (*n_intervals = 0; *next < runs->len && g_array_index (runs, CaptureRun, *next).thread == thread;
       (*next)++)
    intervals[(*n_intervals)++] = (CaptureInterval){ g_array_index (runs, CaptureRun, *next).from_ns,
                                                     g_array_index (runs, CaptureRun, *next).to_ns };

  return thread;
}

/* The thread's own zones are those around the task, so a stall's zone is looked up in the task. */
static void
set_task_zone (CaptureCause *cause,
               CaptureTrace *trace,
               const CaptureSpan *span,
               guint thread,
               GCancellable *cancellable)
{
  int64_t length_ns = cause->longest.max_ns - cause->longest.min_ns;
  g_autoptr (CaptureSpan) innermost =
      length_ns > 0
          ? capture_trace_find_task_span (trace, thread, cause->longest.min_ns + length_ns / 2, cancellable)
          : nullptr;

  cause->zone =
      innermost != nullptr && innermost->site->depth > span->site->depth ? innermost->site->event : nullptr;
}

GArray *
capture_trace_list_task_causes (CaptureTrace *self,
                                const CaptureSpan *span,
                                const CaptureTypicalCauses *typical,
                                GCancellable *cancellable)
{
  g_autoptr (GArray) runs = select_runs (self, span);
  CaptureCause unknown = { .time_ns = capture_span_get_running_ns (span), .owner_thread = CAPTURE_NO_THREAD };
  CaptureCause suspended = make_suspended_cause (span);
  GArray *causes = capture_causes_new ();
  CaptureInterval intervals[MAX_OBSERVED_RUNS];
  guint n_intervals;

  for (guint next = 0; next < runs->len;)
    {
      guint thread = take_thread_runs (runs, &next, intervals, &n_intervals);
      g_autoptr (GArray) part =
          capture_trace_list_interval_causes (self, thread, intervals, n_intervals, typical, cancellable);

      for (guint i = 0; i < part->len; i++)
        {
          CaptureCause *cause = &g_array_index (part, CaptureCause, i);

          unknown.time_ns -= cause->time_ns;
          set_task_zone (cause, self, span, thread, cancellable);
          capture_causes_take_cause (causes, cause);
        }
    }

  for (guint i = 0; typical != nullptr && i < typical->causes->len; i++)
    {
      const CaptureCause *other = &g_array_index (typical->causes, CaptureCause, i);

      if (other->kind == CAPTURE_CAUSE_SUSPENDED)
        suspended.typical_ns += llround ((double) other->time_ns / typical->n_spans);
    }

  suspended.zone = suspended.time_ns > 0 ? find_suspended_zone (self, span, cancellable) : nullptr;
  capture_causes_take_cause (causes, &suspended);
  capture_causes_take_cause (causes, &unknown);
  return causes;
}

void
capture_typical_causes_add_task_span (CaptureTypicalCauses *self,
                                      CaptureTrace *trace,
                                      const CaptureSpan *span,
                                      GCancellable *cancellable)
{
  g_autoptr (GArray) runs = select_runs (trace, span);
  CaptureCause suspended = make_suspended_cause (span);
  CaptureInterval intervals[MAX_OBSERVED_RUNS];
  guint n_intervals;

  for (guint next = 0; next < runs->len;)
    {
      guint thread = take_thread_runs (runs, &next, intervals, &n_intervals);

      capture_typical_causes_add_intervals (self, trace, thread, intervals, n_intervals, 0, cancellable);
    }

  g_array_append_val (self->causes, suspended);
  self->n_spans++;
}
