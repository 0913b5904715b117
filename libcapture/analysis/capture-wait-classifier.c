/* Durations alone are insufficient: of two ranks, each spends longer than the other in some event. So an
 * event is a wait by its name, or because processes that enter it at different times leave it
 * simultaneously. */
#include "capture-wait-classifier.h"

#include "query/capture-span-search.h"
#include "trace/capture-info.h"
#include "query/capture-processes.h"
#include "format/capture-event-class.h"

/* Each check decodes a block of every thread, so only the most uneven events are checked. */
#define MAX_CANDIDATES 6

/* Ends are synchronised if they lie within 1 / END_MARGIN_DIVISOR of a long span's length, in this share of
 * the processes. */
#define END_MARGIN_DIVISOR 6
#define MIN_SYNCHRONIZED_SHARE 0.75

/* An event's self time, over the processes that ran it. */
typedef struct
{
  const CaptureEvent *event;
  guint n_processes;
  int64_t min_ns;
  int64_t max_ns;
} Candidate;

static bool
has_wait_keyword (const char *text)
{
  static const char *const words[] = { "barrier", "wait", "idle", "allreduce", "allgather", "alltoall" };

  for (const char *at = text; *at != '\0'; at++)
    if (at == text || !g_ascii_isalpha (at[-1]) || (g_ascii_islower (at[-1]) && g_ascii_isupper (*at)))
      for (guint i = 0; i < G_N_ELEMENTS (words); i++)
        if (g_ascii_strncasecmp (at, words[i], strlen (words[i])) == 0)
          return true;

  return false;
}

static bool
is_named_as_wait (const CaptureEvent *event)
{
  return g_str_has_prefix (event->name, "MPI_") || g_str_has_prefix (event->name, "PMPI_") ||
         has_wait_keyword (event->name) || has_wait_keyword (event->group);
}

static const CaptureFigures *
find_metrics (const CaptureStats *stats, guint process, const CaptureEvent *event)
{
  const CaptureEventStats *own =
      capture_process_stats_find_event (&capture_stats_get_per_process (stats)[process], event->id);

  return own != nullptr ? &own->figures : nullptr;
}

static Candidate
measure_candidate (const CaptureStats *stats, const CaptureEvent *event)
{
  Candidate self = { event, 0, INT64_MAX, 0 };

  for (guint i = 0; i < stats->n_processes; i++)
    {
      const CaptureFigures *own = find_metrics (stats, i, event);

      if (own != nullptr)
        {
          self.n_processes++;
          self.min_ns = MIN (self.min_ns, own->self_ns);
          self.max_ns = MAX (self.max_ns, own->self_ns);
        }
    }

  return self;
}

static int
compare_candidates (gconstpointer a, gconstpointer b)
{
  int64_t x_ns = ((const Candidate *) a)->max_ns - ((const Candidate *) a)->min_ns;
  int64_t y_ns = ((const Candidate *) b)->max_ns - ((const Candidate *) b)->min_ns;

  return (x_ns < y_ns) - (x_ns > y_ns);
}

/* A process that was itself waiting delayed no other, even if clock skew makes it appear late. With several
 * threads, the waiting thread may not be the working one. */
static bool
was_waiting (const CaptureStats *during, guint process, int64_t length_ns)
{
  const CaptureProcessStats *own = &capture_stats_get_per_process (during)[process];
  guint n_probed_threads = 0;

  for (guint i = 0; i < own->n_threads; i++)
    n_probed_threads += own->threads[i]->thread->probe_order != 0;

  for (guint i = 0; n_probed_threads == 1 && i < own->n_events; i++)
    if (is_named_as_wait (own->events[i]->event) && own->events[i]->figures.time_ns > length_ns / 2)
      return true;

  return false;
}

/* Whether a process entered the event only late in @span. One that ran it repeatedly during @span is merely
 * faster, and ends with it by coincidence. */
static bool
has_late_arrival (CaptureStats *stats,
                  const CaptureStats *around,
                  const CaptureSpan *span,
                  int64_t margin_ns,
                  GCancellable *cancellable)
{
  const CaptureEvent *event = span->site->event;
  g_autoptr (CaptureStats) during =
      capture_trace_query_stats (capture_stats_get_trace (stats), span->start_ns + margin_ns,
                                 span->end_ns - margin_ns - 1, cancellable, nullptr);

  for (guint i = 0; during != nullptr && i < stats->n_processes; i++)
    {
      const CaptureFigures *near = find_metrics (around, i, event);
      const CaptureFigures *before = find_metrics (during, i, event);

      if (near != nullptr && near->count == 1 && near->first_ns > span->start_ns + 2 * margin_ns &&
          (before == nullptr || before->count == 0) &&
          !was_waiting (during, i, span->end_ns - span->start_ns - 2 * margin_ns))
        return true;
    }

  return false;
}

/* Whether a span of the event ends with @span in most processes that run it, although some entered late. Each
 * must have begun by then: what the others start after a slow process releases them is work. */
static bool
has_synchronized_end (CaptureStats *stats,
                      const Candidate *candidate,
                      const CaptureSpan *span,
                      GCancellable *cancellable)
{
  int64_t margin_ns = (span->end_ns - span->start_ns) / END_MARGIN_DIVISOR;
  g_autoptr (CaptureStats) around = capture_trace_query_stats (
      capture_stats_get_trace (stats), span->end_ns - margin_ns - 1,
      span->end_ns + MIN (margin_ns, stats->duration_ns - span->end_ns), cancellable, nullptr);
  guint n_synchronized = 0;

  for (guint i = 0; around != nullptr && i < stats->n_processes; i++)
    {
      const CaptureFigures *near = find_metrics (around, i, candidate->event);

      if (near == nullptr || near->count == 0 || find_metrics (stats, i, candidate->event) == nullptr)
        continue;
      if (near->first_ns >= span->end_ns && near->min_ns > 0)
        return false;

      n_synchronized++;
    }

  return n_synchronized >= MIN_SYNCHRONIZED_SHARE * candidate->n_processes &&
         has_late_arrival (stats, around, span, margin_ns, cancellable);
}

/* On a busy machine the longest span is often one whose process was preempted while leaving, so the p90 and
 * the median are checked too. */
static bool
behaves_as_wait (CaptureStats *stats, const Candidate *candidate, GCancellable *cancellable)
{
  const CaptureFigures *all = &capture_stats_find_event (stats, candidate->event->id)->figures;
  const int64_t lengths_ns[] = { all->max_ns, all->p90_ns, all->p50_ns };

  for (guint i = 0;
       all->count > 0 && i < G_N_ELEMENTS (lengths_ns) && (double) lengths_ns[i] >= all->mean_ns / 2; i++)
    {
      int64_t tolerance_ns = i > 0 ? lengths_ns[i] / 50 : 0;
      g_autoptr (CaptureSpan) span = capture_stats_find_span (
          stats, candidate->event, lengths_ns[i] - tolerance_ns,
          lengths_ns[i] + MIN (tolerance_ns, all->max_ns - lengths_ns[i]), cancellable, nullptr);

      if (span != nullptr && has_synchronized_end (stats, candidate, span, cancellable))
        return true;
    }

  return false;
}

GHashTable *
capture_stats_find_wait_events (CaptureStats *stats, GCancellable *cancellable)
{
  GHashTable *waits = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GArray) candidates = g_array_new (false, false, sizeof (Candidate));

  for (guint i = 0; i < stats->n_events && !g_cancellable_is_cancelled (cancellable); i++)
    {
      const CaptureEventStats *all = stats->events[i];

      if (is_named_as_wait (all->event))
        {
          g_hash_table_add (waits, (gpointer) all->event);
        }
      else if (capture_event_get_class (all->event)->is_nested &&
               all->figures.self_ns > all->figures.time_ns / 2)
        {
          Candidate candidate = measure_candidate (stats, all->event);

          if (candidate.n_processes > 1 && candidate.max_ns - candidate.min_ns > candidate.max_ns / 4)
            g_array_append_val (candidates, candidate);
        }
    }

  g_array_sort (candidates, compare_candidates);
  for (guint i = 0; i < MIN (candidates->len, MAX_CANDIDATES); i++)
    if (behaves_as_wait (stats, &g_array_index (candidates, Candidate, i), cancellable))
      g_hash_table_add (waits, (gpointer) g_array_index (candidates, Candidate, i).event);

  return waits;
}
