/* Measures how unevenly each event's time is distributed over the ranks of a job, and finds the straggler.
 * docs/reports.md gives the method. Unless there are several ranks, each process counts as one. The
 * result is reference counted and immutable. */
#pragma once

#include "capture-trace.h"

typedef struct
{
  const CaptureProcess *process; /* the first of those that have this rank */
  int64_t busy_ns;               /* in zones other than waits, summed over its threads */
  int64_t wait_ns;
} CaptureRank;

/* The distribution of a time over all ranks. A tie goes to the first. */
typedef struct
{
  int64_t min_ns;
  int64_t max_ns;
  double mean_ns;
  const CaptureRank *least;
  const CaptureRank *most;
} CaptureRankDistribution;

typedef struct
{
  const CaptureEvent *event;
  CaptureRankDistribution time; /* a rank that never ran it counts, with 0 */
  guint n_ranks;                /* that ran it */
  bool is_wait;
  const CaptureRank *straggler; /* nullptr if no rank is an outlier */
} CaptureImbalanceRow;

typedef struct
{
  CaptureStats *stats;
  bool has_ranks;
  CaptureRank *ranks; /* by rank, or else by process id */
  guint n_ranks;
  guint n_left_out; /* the processes that have no rank, when others have */

  GArray *rows; /* CaptureImbalanceRow for zones and async spans, by descending max - mean; waits last */
  CaptureRankDistribution busy;
  const CaptureRank *straggler; /* nullptr if no rank is an outlier */
  const CaptureEvent *cause;    /* the zone in which its self time is furthest above the mean; or nullptr */
  double cause_ns;              /* and by how much */
} CaptureImbalance;

/* @selected_processes is indexed by process id; nullptr selects all. May block on disk I/O, and fails only if
 * cancelled. */
CaptureImbalance *capture_imbalance_new (CaptureStats *stats,
                                         const bool *selected_processes,
                                         GCancellable *cancellable,
                                         GError **error);
CaptureImbalance *capture_imbalance_ref (CaptureImbalance *self);
void capture_imbalance_unref (CaptureImbalance *self);

/* "rank 3", or "worker (pid 100)"; with the host if there are several. Printable. */
char *capture_imbalance_format_rank_name (const CaptureImbalance *self, const CaptureRank *rank);

/* The maximum over the mean, as "2.50×"; or "n/a". */
char *capture_imbalance_format_ratio (const CaptureRankDistribution *distribution);

/* "waiting", "ran in 3 of 8", both or nothing. */
char *capture_imbalance_describe_row (const CaptureImbalance *self, const CaptureImbalanceRow *row);

/* Sentences that name the straggler, or state that there is none. Printable. */
char *capture_imbalance_describe (const CaptureImbalance *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureImbalance, capture_imbalance_unref)
