#include "config.h"

#include "pv-bar-cache.h"

#include "session/core/pv-job.h"

/* How far a query extends beyond each side of the view, in view widths. */
#define MARGIN 0.5

/* After a zoom or a jump, the visible range is queried first, and the margins once that is exact. */
#define FIRST_MARGIN 0.03

typedef struct
{
  CaptureTrace *trace;
  PvLanes *lanes;
  GArray *rows;
  PvRange view;
  int64_t column_ns;
  int64_t from_ns;
  int64_t to_ns;
  int64_t duration_ns; /* of the trace, when the query was submitted */
  CaptureDetail detail;
  double margin;

  PvBars *bars;
} Query;

struct _PvBarCache
{
  GObject parent_instance;

  PvSession *session;
  PvJob *job;
  CaptureDetail requested_detail; /* of the running query */

  GArray *rows;
  PvRange view;
  int64_t column_ns;

  Query *result;
  bool stale; /* the trace has changed since the last query */
};

G_DEFINE_FINAL_TYPE (PvBarCache, pv_bar_cache, G_TYPE_OBJECT)

static guint changed_signal;

static void
query_free (gpointer data)
{
  Query *query = data;

  g_clear_pointer (&query->bars, pv_bars_free);
  g_array_unref (query->rows);
  pv_lanes_unref (query->lanes);
  capture_trace_unref (query->trace);
  g_free (query);
}

static void
query_run (gpointer data, GCancellable *cancellable)
{
  Query *query = data;
  guint width_px = (guint) ((query->to_ns - query->from_ns) / query->column_ns);

  query->bars = pv_lanes_query_bars (query->lanes, query->rows, query->from_ns, query->to_ns, width_px,
                                     query->detail, cancellable);
}

static void
submit_query (PvBarCache *self, CaptureDetail detail, double margin)
{
  Query *query = g_new0 (Query, 1);
  int64_t column_ns = self->column_ns;

  query->trace = capture_trace_ref (pv_session_get_trace (self->session));
  query->lanes = pv_lanes_ref (pv_session_get_all_lanes (self->session));
  query->rows = g_array_ref (self->rows);
  query->view = self->view;
  query->duration_ns = capture_trace_get_duration_ns (query->trace);
  query->detail = detail;
  query->margin = margin;

  /* Columns on a fixed grid merge the same spans each time, so dense ranges do not flicker while panning. */
  query->column_ns = column_ns;
  query->from_ns = MAX (pv_range_fraction_to_time (&self->view, -margin), 0) / column_ns * column_ns;
  query->to_ns = (pv_range_fraction_to_time (&self->view, 1 + margin) / column_ns + 1) * column_ns;

  self->requested_detail = detail;
  self->stale = false;
  pv_job_submit (self->job, query);
}

static bool
covers_range (const Query *query, const PvRange *view, double margin)
{
  return query->from_ns <= MAX (pv_range_fraction_to_time (view, -margin), 0) &&
         query->to_ns >= pv_range_fraction_to_time (view, 1 + margin);
}

static bool
covers_view (PvBarCache *self)
{
  const Query *result = self->result;
  int64_t duration_ns = capture_trace_get_duration_ns (pv_session_get_trace (self->session));

  if (result == nullptr || result->column_ns != self->column_ns || !covers_range (result, &self->view, 0) ||
      result->duration_ns < MIN (pv_range_get_to_ns (&self->view), duration_ns))
    return false;

  for (guint i = 0; i < self->rows->len; i++)
    if (pv_bar_cache_lookup (self, g_array_index (self->rows, CaptureRow, i)) == nullptr)
      return false;

  return true;
}

/* Whether the view has only panned since the last result, and so is likely to continue. */
static bool
is_panning (PvBarCache *self)
{
  const Query *result = self->result;

  return result != nullptr && result->column_ns == self->column_ns &&
         !covers_range (result, &self->view, 0) &&
         result->from_ns < pv_range_fraction_to_time (&self->view, 0.75) &&
         result->to_ns > pv_range_fraction_to_time (&self->view, 0.25);
}

/* A quick query runs only if the view would otherwise be wrong or blank. Running one at every refresh would
 * make a live view flicker between the two levels of detail. */
static void
update_query (PvBarCache *self)
{
  bool busy = pv_job_is_busy (self->job);

  if (self->rows == nullptr || self->rows->len == 0 ||
      (busy && self->requested_detail == CAPTURE_DETAIL_QUICK))
    return;

  if (!covers_view (self))
    {
      pv_job_cancel (self->job);
      submit_query (self, CAPTURE_DETAIL_QUICK, is_panning (self) ? MARGIN : FIRST_MARGIN);
    }
  else if (!busy && self->result->detail == CAPTURE_DETAIL_QUICK && !pv_bars_are_exact (self->result->bars))
    {
      submit_query (self, CAPTURE_DETAIL_EXACT, self->result->margin);
    }
  else if (!busy && (self->stale || !covers_range (self->result, &self->view, MARGIN / 2)))
    {
      submit_query (self, CAPTURE_DETAIL_EXACT, MARGIN);
    }
}

static void
query_done (gpointer owner, gpointer data)
{
  PvBarCache *self = owner;

  g_clear_pointer (&self->result, query_free);
  self->result = data;

  update_query (self);
  g_signal_emit (self, changed_signal, 0);
}

static void
on_new_stats (PvBarCache *self)
{
  self->stale = true;
  update_query (self);
}

static void
on_grown (PvBarCache *self)
{
  /* Earlier bars also change, as open spans end, but refreshing those with the statistics is sufficient. */
  if (self->result == nullptr || self->result->to_ns >= self->result->duration_ns)
    on_new_stats (self);
}

static void
pv_bar_cache_finalize (GObject *object)
{
  PvBarCache *self = PV_BAR_CACHE (object);

  pv_job_free (self->job);
  g_clear_pointer (&self->result, query_free);
  g_clear_pointer (&self->rows, g_array_unref);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_bar_cache_parent_class)->finalize (object);
}

static void
pv_bar_cache_class_init (PvBarCacheClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_bar_cache_finalize;

  changed_signal = pv_signal_new (klass, "changed");
}

static void
pv_bar_cache_init (PvBarCache *self)
{
  self->job = pv_job_new (query_run, query_done, query_free, self);
}

PvBarCache *
pv_bar_cache_new (PvSession *session)
{
  PvBarCache *self = g_object_new (PV_TYPE_BAR_CACHE, nullptr);

  self->session = g_object_ref (session);
  pv_signal_connect (session, "grown", G_CALLBACK (on_grown), self);
  pv_signal_connect (session, "notify::stats", G_CALLBACK (on_new_stats), self);

  return self;
}

void
pv_bar_cache_request (PvBarCache *self, GArray *rows, const PvRange *range, guint width_px)
{
  double pixel_ns = range->span_ns / MAX (width_px, 1);

  g_return_if_fail (pv_session_get_lanes (self->session) != nullptr);

  g_array_ref (rows);
  g_clear_pointer (&self->rows, g_array_unref);
  self->rows = rows;
  self->view = *range;

  /* Quantise to four widths per octave, none wider than a pixel, so that a slowly zooming view reuses its
   * bars. */
  self->column_ns = MAX ((int64_t) exp2 (floor (log2 (pixel_ns) * 4) / 4), 1);

  update_query (self);
}

const GArray *
pv_bar_cache_lookup (PvBarCache *self, CaptureRow row)
{
  return self->result != nullptr ? pv_bars_lookup (self->result->bars, row) : nullptr;
}

const PvBars *
pv_bar_cache_get_bars (PvBarCache *self)
{
  return self->result != nullptr ? self->result->bars : nullptr;
}

int64_t
pv_bar_cache_snap (PvBarCache *self, CaptureRow row, int64_t time_ns, int64_t tolerance_ns)
{
  const GArray *bars = pv_bar_cache_lookup (self, row);
  int64_t best_ns = time_ns;

  for (guint i = 0; bars != nullptr && i < 2 * bars->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars, CaptureBar, i / 2);
      int64_t edge_ns = i % 2 == 0 ? bar->start_ns : bar->end_ns;

      if (ABS (edge_ns - time_ns) <= tolerance_ns)
        {
          tolerance_ns = ABS (edge_ns - time_ns);
          best_ns = edge_ns;
        }
    }

  return best_ns;
}

const PvRange *
pv_bar_cache_get_ready_range (PvBarCache *self, const PvRange *requested)
{
  return self->result == nullptr || covers_range (self->result, requested, 0) ? requested
                                                                              : &self->result->view;
}

bool
pv_bar_cache_is_ready (PvBarCache *self, CaptureDetail detail)
{
  return covers_view (self) && (detail == CAPTURE_DETAIL_QUICK || pv_bars_are_exact (self->result->bars));
}

int64_t
pv_bar_cache_get_end_ns (PvBarCache *self)
{
  return self->result != nullptr ? self->result->duration_ns : 0;
}
