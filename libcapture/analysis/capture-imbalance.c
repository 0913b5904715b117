/* The ranks that wait longest are the fastest ones, so waits are separated from work before the ranks are
 * compared. */
#include "capture-imbalance.h"

#include "query/capture-tree-walk.h"
#include "capture-wait-classifier.h"
#include "query/capture-processes.h"
#include "base/capture-math.h"

/* A rank is an outlier if it differs from the mean by more than this fraction. */
#define TOLERANCE 0.05

/* A zone that spends at least this fraction of its time in waits is itself a wait. */
#define MIN_WAIT_SHARE 0.9

/* Accumulates a time over the ranks that have any. */
typedef struct
{
  int64_t min_ns;
  int64_t max_ns;
  double sum_ns;
  guint least;
  guint most;
  guint n_ranks;
  guint first_absent; /* the first rank that has none */
} RankAccumulator;

typedef struct
{
  RankAccumulator time;
  RankAccumulator work; /* the time without the waits within it */
  double self_work_ns;

  /* Of the rank that is being measured. */
  bool is_seen;
  guint n_open; /* in the walk */
  int64_t time_ns;
  int64_t wait_ns;
} Sum;

typedef struct
{
  CaptureImbalance *out;
  GArray *order; /* process ids, rank by rank */
  guint *starts; /* by rank: its first index in that order */
  GHashTable *waits;
  GHashTable *sums; /* Sum, by event */
} Builder;

/* Ranks must be added in ascending order. */
static void
accumulate_rank (RankAccumulator *self, guint rank, int64_t ns)
{
  if (self->n_ranks == 0 || ns < self->min_ns)
    {
      self->min_ns = ns;
      self->least = rank;
    }
  if (self->n_ranks == 0 || ns > self->max_ns)
    {
      self->max_ns = ns;
      self->most = rank;
    }

  self->first_absent += self->first_absent == rank;
  self->sum_ns += (double) ns;
  self->n_ranks++;
}

static CaptureRankDistribution
get_distribution (const RankAccumulator *self, const CaptureImbalance *out)
{
  bool is_absent_least =
      self->n_ranks < out->n_ranks && (self->min_ns > 0 || self->first_absent < self->least);

  return (CaptureRankDistribution){ is_absent_least ? 0 : self->min_ns, self->max_ns,
                                    self->sum_ns / out->n_ranks,
                                    &out->ranks[is_absent_least ? self->first_absent : self->least],
                                    &out->ranks[self->most] };
}

static const CaptureRank *
find_busiest_rank (const RankAccumulator *work, const CaptureImbalance *out)
{
  return (double) work->max_ns > (1 + TOLERANCE) * work->sum_ns / out->n_ranks ? &out->ranks[work->most]
                                                                               : nullptr;
}

/* A rank that does not take part in a wait cannot prolong it, so only the participants are compared. */
static const CaptureRank *
find_least_waiting_rank (const RankAccumulator *wait, const CaptureImbalance *out)
{
  return (double) wait->min_ns * wait->n_ranks < (1 - TOLERANCE) * wait->sum_ns ? &out->ranks[wait->least]
                                                                                : nullptr;
}

static void
select_ranks (Builder *self, const bool *selected_processes)
{
  CaptureImbalance *out = self->out;
  const CaptureStats *stats = out->stats;
  g_autoptr (GArray) all = capture_stats_order_processes (stats);
  int64_t first_rank = -1;
  int64_t last_rank = -1;

  for (guint i = 0; i < stats->n_processes; i++)
    if ((selected_processes == nullptr || selected_processes[i]) && stats->processes[i]->rank >= 0 &&
        stats->processes[i]->probe_order != 0)
      {
        out->has_ranks |= first_rank >= 0 && stats->processes[i]->rank != first_rank;
        first_rank = stats->processes[i]->rank;
      }

  out->ranks = g_new0 (CaptureRank, stats->n_processes + 1);
  for (guint i = 0; i < all->len; i++)
    {
      const CaptureProcess *process = stats->processes[out->has_ranks ? g_array_index (all, guint, i) : i];

      /* A process without probes, such as the launcher, has no work to compare. */
      if ((selected_processes != nullptr && !selected_processes[process->id]) || process->probe_order == 0)
        continue;

      /* A device's work belongs to its rank. Other pseudo-processes do no work. */
      if (process->is_pseudo && !(out->has_ranks && process->rank >= 0 && process->device >= 0))
        continue;

      if (out->has_ranks && process->rank < 0)
        {
          out->n_left_out++;
          continue;
        }

      if (!out->has_ranks || process->rank != last_rank)
        {
          last_rank = process->rank;
          self->starts[out->n_ranks] = self->order->len;
          out->ranks[out->n_ranks++].process = process;
        }
      else if (out->ranks[out->n_ranks - 1].process->is_pseudo)
        out->ranks[out->n_ranks - 1].process = process;
      g_array_append_vals (self->order, &process->id, 1);
    }

  self->starts[out->n_ranks] = self->order->len;
}

static const CaptureProcessStats *
get_process (const Builder *self, guint index)
{
  return &capture_stats_get_per_process (self->out->stats)[g_array_index (self->order, guint, index)];
}

static Sum *
get_sum (Builder *self, const CaptureEvent *event)
{
  Sum *sum = g_hash_table_lookup (self->sums, event);

  if (sum == nullptr)
    g_hash_table_insert (self->sums, (gpointer) event, sum = g_new0 (Sum, 1));

  return sum;
}

/* The descendants of a wait are part of it. The rank's wait_ns accumulates during the walk, so its increase
 * between entering a zone and leaving it is the waiting within that zone. */
static void
measure_thread (Builder *self, CaptureRank *rank, const CaptureNode *root)
{
  g_auto (CaptureTreeWalk) walk = capture_tree_walk_start (root, nullptr);
  guint n_open_waits = 0;

  while (capture_tree_walk_next (&walk))
    {
      Sum *sum = get_sum (self, walk.node->event);
      guint is_wait = g_hash_table_contains (self->waits, walk.node->event);
      int64_t self_ns = walk.node->figures.self_ns;

      if (walk.leaving)
        {
          n_open_waits -= is_wait;
          if (--sum->n_open == 0)
            sum->wait_ns += rank->wait_ns;
          continue;
        }

      n_open_waits += is_wait;
      if (sum->n_open++ == 0)
        sum->wait_ns -= rank->wait_ns;

      if (n_open_waits > 0)
        {
          rank->wait_ns = capture_add_saturated (rank->wait_ns, self_ns);
        }
      else
        {
          rank->busy_ns = capture_add_saturated (rank->busy_ns, self_ns);
          sum->self_work_ns += (double) self_ns;
        }
    }
}

static void
measure_rank (Builder *self, guint rank)
{
  g_autoptr (GPtrArray) seen = g_ptr_array_new ();

  for (guint index = self->starts[rank]; index < self->starts[rank + 1]; index++)
    {
      const CaptureProcessStats *process = get_process (self, index);

      for (guint i = 0; i < process->n_threads; i++)
        measure_thread (self, &self->out->ranks[rank], process->threads[i]->root);

      for (guint i = 0; i < process->n_events; i++)
        {
          Sum *sum = get_sum (self, process->events[i]->event);

          if (!sum->is_seen)
            g_ptr_array_add (seen, sum);
          sum->is_seen = true;
          sum->time_ns = capture_add_saturated (sum->time_ns, process->events[i]->figures.time_ns);
        }
    }

  for (guint i = 0; i < seen->len; i++)
    {
      Sum *sum = seen->pdata[i];

      accumulate_rank (&sum->time, rank, sum->time_ns);
      accumulate_rank (&sum->work, rank, MAX (sum->time_ns - sum->wait_ns, 0));
      sum->is_seen = false;
      sum->time_ns = sum->wait_ns = 0;
    }
}

static int
compare_rows (gconstpointer a, gconstpointer b)
{
  const CaptureImbalanceRow *x = a;
  const CaptureImbalanceRow *y = b;
  double x_ns = (double) x->time.max_ns - x->time.mean_ns;
  double y_ns = (double) y->time.max_ns - y->time.mean_ns;

  return x->is_wait != y->is_wait ? x->is_wait - y->is_wait : (x_ns < y_ns) - (x_ns > y_ns);
}

static void
list_rows (Builder *self)
{
  CaptureImbalance *out = self->out;

  for (guint i = 0; i < out->stats->n_events; i++)
    {
      const CaptureEvent *event = out->stats->events[i]->event;
      const Sum *sum = g_hash_table_lookup (self->sums, event);
      CaptureImbalanceRow row = { event };

      if (sum == nullptr)
        continue;

      row.time = get_distribution (&sum->time, out);
      row.n_ranks = sum->time.n_ranks;
      row.is_wait = g_hash_table_contains (self->waits, event) ||
                    (sum->work.sum_ns < (1 - MIN_WAIT_SHARE) * sum->time.sum_ns &&
                     (double) sum->work.max_ns < (1 - MIN_WAIT_SHARE) * (double) sum->time.max_ns);
      row.straggler =
          row.is_wait ? find_least_waiting_rank (&sum->time, out) : find_busiest_rank (&sum->work, out);
      g_array_append_val (out->rows, row);
    }

  g_array_sort (out->rows, compare_rows);
}

static void
find_cause (Builder *self, guint rank)
{
  CaptureImbalance *out = self->out;
  g_autoptr (GHashTable) all = g_steal_pointer (&self->sums);
  CaptureRank scratch = { 0 };

  self->sums = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  for (guint index = self->starts[rank]; index < self->starts[rank + 1]; index++)
    for (guint i = 0; i < get_process (self, index)->n_threads; i++)
      measure_thread (self, &scratch, get_process (self, index)->threads[i]->root);

  for (guint i = 0; i < out->rows->len; i++)
    {
      const CaptureEvent *event = g_array_index (out->rows, CaptureImbalanceRow, i).event;
      const Sum *total = g_hash_table_lookup (all, event);
      double excess_ns = get_sum (self, event)->self_work_ns - total->self_work_ns / out->n_ranks;

      if (excess_ns > out->cause_ns)
        {
          out->cause = event;
          out->cause_ns = excess_ns;
        }
    }
}

static void
find_straggler (Builder *self)
{
  CaptureImbalance *out = self->out;
  RankAccumulator busy = { 0 };
  RankAccumulator wait = { 0 };

  for (guint i = 0; i < out->n_ranks; i++)
    {
      accumulate_rank (&busy, i, out->ranks[i].busy_ns);
      if (out->ranks[i].wait_ns > 0)
        accumulate_rank (&wait, i, out->ranks[i].wait_ns);
    }

  out->busy = get_distribution (&busy, out);
  out->straggler = find_busiest_rank (&busy, out);
  if (out->straggler != nullptr)
    find_cause (self, busy.most);

  /* The extra work may be outside any zone. Then it shows only as a shorter wait. */
  if (out->straggler == nullptr && wait.n_ranks > 0 &&
      wait.sum_ns / wait.n_ranks - (double) wait.min_ns > TOLERANCE * out->busy.mean_ns)
    out->straggler = find_least_waiting_rank (&wait, out);
}

CaptureImbalance *
capture_imbalance_new (CaptureStats *stats,
                       const bool *selected_processes,
                       GCancellable *cancellable,
                       GError **error)
{
  g_autoptr (CaptureImbalance) out = g_atomic_rc_box_new0 (CaptureImbalance);
  g_autoptr (GArray) order = g_array_new (false, false, sizeof (guint));
  g_autofree guint *starts = g_new (guint, stats->n_processes + 1);
  g_autoptr (GHashTable) waits = capture_stats_find_wait_events (stats, cancellable);
  Builder builder = { out, order, starts, waits, g_hash_table_new_full (nullptr, nullptr, nullptr, g_free) };

  out->stats = capture_stats_ref (stats);
  out->rows = g_array_new (false, false, sizeof (CaptureImbalanceRow));
  select_ranks (&builder, selected_processes);

  for (guint i = 0; i < out->n_ranks && !g_cancellable_is_cancelled (cancellable); i++)
    measure_rank (&builder, i);

  if (out->n_ranks > 0)
    {
      list_rows (&builder);
      find_straggler (&builder);
    }

  g_hash_table_unref (builder.sums);
  return g_cancellable_set_error_if_cancelled (cancellable, error) ? nullptr : g_steal_pointer (&out);
}

CaptureImbalance *
capture_imbalance_ref (CaptureImbalance *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_imbalance (gpointer data)
{
  CaptureImbalance *self = data;

  capture_stats_unref (self->stats);
  g_array_unref (self->rows);
  g_free (self->ranks);
}

void
capture_imbalance_unref (CaptureImbalance *self)
{
  g_atomic_rc_box_release_full (self, clear_imbalance);
}
