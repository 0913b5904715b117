#include "config.h"

#include "pv-overview.h"

#include "session/core/pv-job.h"

/* A spike exceeds this multiple of its event's typical duration, and this multiple of the median column's
 * excess time. */
#define MIN_SPIKE 1.5

/* At most one in this many columns is a spike. */
#define COLUMNS_PER_SPIKE 25

/* A spike reaches the full height only at this multiple of the median excess time. */
#define FULL_SPIKE 4

/* A column with less than this fraction of the highest excess time is not a spike. */
#define MIN_SHARE_OF_HIGHEST 0.01

typedef struct
{
  CaptureStats *stats;
  guint n_columns;
  PvLanes *lanes;

  GArray *columns;
} ColumnQuery;

struct _PvOverview
{
  GObject parent_instance;

  PvSession *session;
  guint n_columns;
  PvJob *query_job;
  PvJob *lookup_job;
  GArray *columns;
  int64_t duration_ns;
};

G_DEFINE_FINAL_TYPE (PvOverview, pv_overview, G_TYPE_OBJECT)

static guint changed_signal;

static int
compare_descending (gconstpointer a, gconstpointer b)
{
  double x = *(const double *) a;
  double y = *(const double *) b;

  return x > y ? -1 : x < y;
}

/* If a column contains a million spans, every column has an outlier. So columns are ranked against each
 * other, and by excess time instead of ratio: any interrupt makes a short span many times slower. */
static GArray *
score_columns (const GArray *found, bool is_cpu_use)
{
  GArray *columns = g_array_sized_new (false, false, sizeof (PvOverviewColumn), found->len);
  g_autoptr (GArray) ranking = g_array_new (false, false, sizeof (double));
  guint max_spikes = found->len / COLUMNS_PER_SPIKE + 1;
  double max_spans = 1;
  double threshold_ns = 0;
  double full_ns = 0;

  for (guint i = 0; i < found->len; i++)
    {
      const CaptureColumn *column = &g_array_index (found, CaptureColumn, i);
      double excess_ns = column->slowness > MIN_SPIKE ? column->excess_ns : 0;

      max_spans = MAX (max_spans, column->n_spans + column->n_passing);
      full_ns = MAX (full_ns, excess_ns);
      if (column->slowness > 0)
        g_array_append_val (ranking, excess_ns);
    }

  g_array_sort (ranking, compare_descending);

  if (ranking->len > max_spikes)
    {
      double median_ns = g_array_index (ranking, double, ranking->len / 2);

      threshold_ns = MAX (MIN_SPIKE * median_ns, g_array_index (ranking, double, max_spikes));
      full_ns = MAX (full_ns, FULL_SPIKE * median_ns);
    }

  threshold_ns = MAX (threshold_ns, MIN_SHARE_OF_HIGHEST * full_ns);

  for (guint i = 0; i < found->len; i++)
    {
      PvOverviewColumn scored = { g_array_index (found, CaptureColumn, i) };

      scored.activity =
          pow ((scored.column.n_spans + scored.column.n_passing) / max_spans, is_cpu_use ? 1 : 0.5);
      if (scored.column.slowness > MIN_SPIKE && scored.column.excess_ns > threshold_ns)
        scored.spike = sqrt (scored.column.excess_ns / full_ns);

      g_array_append_val (columns, scored);
    }

  return columns;
}

static void
query_free (gpointer data)
{
  ColumnQuery *query = data;

  g_clear_pointer (&query->columns, g_array_unref);
  capture_stats_unref (query->stats);
  pv_lanes_unref (query->lanes);
  g_free (query);
}

/* Distributes the busy time of @bar uniformly over the columns that it covers. */
static void
add_busy_time (GArray *columns, double column_ns, const CaptureBar *bar)
{
  double from = (double) bar->start_ns / column_ns;
  double to = (double) bar->end_ns / column_ns;

  for (guint i = (guint) CLAMP (from, 0, columns->len); i < columns->len && i < to && from < to; i++)
    g_array_index (columns, CaptureColumn, i).n_spans +=
        (double) bar->busy_ns * (MIN (to, i + 1) - MAX (from, i)) / (to - from);
}

/* Without spans, a column's activity is the time for which its threads were running. */
static void
add_running_time (const ColumnQuery *query, GArray *columns, GCancellable *cancellable)
{
  g_autoptr (GArray) rows = g_array_new (false, false, sizeof (CaptureRow));
  int64_t duration_ns = MAX (query->stats->duration_ns, 1);

  for (guint thread = 0; thread < query->stats->n_threads; thread++)
    {
      CaptureRow row = pv_lanes_get_n_rows (query->lanes, PV_STATE_LANE | thread) > 0
                           ? (CaptureRow){ PV_STATE_LANE | thread, CAPTURE_STATE_ROW_RUNNING }
                           : (CaptureRow){ PV_SAMPLE_LANE | thread, 0 };

      g_array_append_val (rows, row);
    }

  g_autoptr (PvBars) bars = pv_lanes_query_bars (query->lanes, rows, 0, duration_ns, columns->len,
                                                 CAPTURE_DETAIL_QUICK, cancellable);
  for (guint i = 0; bars != nullptr && i < rows->len; i++)
    {
      const GArray *row_bars = pv_bars_lookup (bars, g_array_index (rows, CaptureRow, i));

      for (guint j = 0; j < row_bars->len; j++)
        add_busy_time (columns, (double) duration_ns / columns->len,
                       &g_array_index (row_bars, CaptureBar, j));
    }
}

static void
query_run (gpointer data, GCancellable *cancellable)
{
  ColumnQuery *query = data;
  g_autoptr (GArray) found =
      capture_stats_query_overview (query->stats, query->n_columns, cancellable, nullptr);

  if (found != nullptr && pv_lanes_needs_threads_view (query->lanes))
    add_running_time (query, found, cancellable);
  if (found != nullptr)
    query->columns = score_columns (found, pv_lanes_needs_threads_view (query->lanes));
}

static void
query_done (gpointer owner, gpointer data)
{
  PvOverview *self = owner;
  ColumnQuery *query = data;

  g_clear_pointer (&self->columns, g_array_unref);
  self->columns = g_steal_pointer (&query->columns);
  self->duration_ns = query->stats->duration_ns;
  query_free (query);

  g_signal_emit (self, changed_signal, 0);
}

static void
request_columns (PvOverview *self)
{
  CaptureStats *stats = pv_session_get_stats (self->session);

  if (stats == nullptr || self->n_columns == 0)
    return;

  ColumnQuery *query = g_new (ColumnQuery, 1);
  *query = (ColumnQuery){ capture_stats_ref (stats), self->n_columns,
                          pv_lanes_ref (pv_session_get_all_lanes (self->session)) };
  pv_job_submit (self->query_job, query);
}

static void
lookup_done (gpointer owner, gpointer data)
{
  PvSession *session = PV_OVERVIEW (owner)->session;
  PvSpanLookup *lookup = data;

  if (lookup->span != nullptr)
    pv_session_reveal_span (session, lookup->span);
  else
    pv_viewport_reveal (pv_session_get_viewport (session), lookup->start_ns, lookup->end_ns);

  pv_span_lookup_free (lookup);
}

static void
pv_overview_finalize (GObject *object)
{
  PvOverview *self = PV_OVERVIEW (object);

  pv_job_free (self->query_job);
  pv_job_free (self->lookup_job);
  g_clear_pointer (&self->columns, g_array_unref);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_overview_parent_class)->finalize (object);
}

static void
pv_overview_class_init (PvOverviewClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_overview_finalize;

  changed_signal = pv_signal_new (klass, "changed");
}

static void
pv_overview_init (PvOverview *self)
{
  self->query_job = pv_job_new (query_run, query_done, query_free, self);
  self->lookup_job = pv_job_new (pv_span_lookup_run, lookup_done, pv_span_lookup_free, self);
}

PvOverview *
pv_overview_new (PvSession *session)
{
  PvOverview *self = g_object_new (PV_TYPE_OVERVIEW, nullptr);

  self->session = g_object_ref (session);
  pv_signal_connect (session, "notify::stats", G_CALLBACK (request_columns), self);

  return self;
}

void
pv_overview_set_n_columns (PvOverview *self, guint n_columns)
{
  if (self->n_columns == n_columns)
    return;

  self->n_columns = n_columns;
  request_columns (self);
}

const GArray *
pv_overview_get_columns (PvOverview *self, int64_t *duration_ns)
{
  *duration_ns = self->duration_ns;

  return self->columns;
}

const CaptureColumn *
pv_overview_find_spike (PvOverview *self, int64_t from_ns, int64_t to_ns)
{
  const CaptureColumn *best = nullptr;

  for (guint i = 0; self->columns != nullptr && i < self->columns->len; i++)
    {
      const PvOverviewColumn *scored = &g_array_index (self->columns, PvOverviewColumn, i);

      if (scored->spike > 0 && scored->column.end_ns >= from_ns && scored->column.end_ns <= to_ns &&
          (best == nullptr || scored->column.excess_ns > best->excess_ns))
        best = &scored->column;
    }

  return best;
}

const CaptureColumn *
pv_overview_step_spike (PvOverview *self, int64_t at_ns, int direction)
{
  guint n_columns = self->columns != nullptr ? self->columns->len : 0;

  for (guint i = 0; i < n_columns; i++)
    {
      const PvOverviewColumn *scored =
          &g_array_index (self->columns, PvOverviewColumn, direction < 0 ? n_columns - 1 - i : i);

      if (scored->spike > 0 &&
          (direction < 0 ? scored->column.end_ns < at_ns : scored->column.end_ns > at_ns))
        return &scored->column;
    }

  return nullptr;
}

void
pv_overview_reveal (PvOverview *self, const CaptureColumn *spike)
{
  PvSpanLookup *lookup = g_new (PvSpanLookup, 1);

  *lookup = (PvSpanLookup){ pv_lanes_ref (pv_session_get_all_lanes (self->session)), spike->event,
                            spike->start_ns, spike->end_ns };
  pv_job_submit (self->lookup_job, lookup);
}
