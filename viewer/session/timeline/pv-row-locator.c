#include "config.h"

#include "pv-row-locator.h"

#include "format/capture-event-class.h"
#include "format/capture-task-attributes.h"
#include "query/capture-flow.h"
#include "report/capture-critical-path-description.h"
#include "session/core/pv-job.h"
#include "session/core/pv-processes.h"
#include "trace/capture-info.h"

/* Each costs a search for its zone. */
constexpr guint MAX_PATH_MARKS = 128;

typedef struct
{
  CaptureRow rows[PV_N_LANE_KINDS];
  guint n_rows;
} RowSet;

typedef struct
{
  PvLanes *lanes;
  CaptureSpan *span;
  CaptureStats *stats;

  RowSet found;
  GArray *flow_ends;
  GArray *path_marks;
} Search;

struct _PvRowLocator
{
  GObject parent_instance;

  PvSession *session;
  PvJob *job;
  PvJob *flow_job; /* separate, because it may take much longer */
  RowSet found;
  GArray *flow_ends;
  GArray *path_marks;
  RowSet known_rows; /* during pv_row_locator_select() */
};

G_DEFINE_FINAL_TYPE (PvRowLocator, pv_row_locator, G_TYPE_OBJECT)

static guint changed_signal;

static void
search_free (gpointer data)
{
  Search *search = data;

  capture_span_free (search->span);
  pv_lanes_unref (search->lanes);
  capture_stats_unref (search->stats);
  g_clear_pointer (&search->flow_ends, g_array_unref);
  g_clear_pointer (&search->path_marks, g_array_unref);
  g_free (search);
}

static void
search_lane (Search *search, guint lane, GCancellable *cancellable)
{
  RowSet *found = &search->found;
  CaptureRow row = { lane };

  if (lane != PV_NO_LANE && found->n_rows < G_N_ELEMENTS (found->rows) &&
      (found->n_rows == 0 || found->rows[0].lane != lane) &&
      pv_lanes_locate (search->lanes, lane, search->span, &row.row, cancellable))
    found->rows[found->n_rows++] = row;
}

static void
search_lanes (Search *search, GCancellable *cancellable)
{
  const CaptureEvent *event = search->span->site->event;

  if (pv_event_is_observed (event))
    {
      search_lane (search, pv_lane_for_nested_event (event, search->span->thread), cancellable);
      return;
    }

  search_lane (search, event->id, cancellable);
  if (capture_span_is_nested (search->span))
    search_lane (search, PV_THREAD_LANE | search->span->thread, cancellable);
  if (search->span->site->parent != nullptr)
    {
      const CaptureEvent *task = capture_site_get_task_site (search->span->site)->event;

      search_lane (search, task->id, cancellable);
      search_lane (search,
                   pv_lanes_find_process_lane (
                       search->lanes, pv_process_get_for_thread (search->stats, search->span->thread), task),
                   cancellable);
    }
  search_lane (search,
               pv_lanes_find_process_lane (
                   search->lanes, pv_process_get_for_thread (search->stats, search->span->thread), event),
               cancellable);
}

static void
find_flow_ends (Search *search, GCancellable *cancellable)
{
  CaptureTrace *trace = capture_stats_get_trace (search->stats);

  search->flow_ends = g_array_new (false, false, sizeof (PvFlowEnd));

  g_autoptr (GArray) links =
      capture_trace_list_flow_links (trace, search->span, PV_MAX_FLOWS, nullptr, cancellable);
  for (guint i = 0; i < links->len; i++)
    {
      const CaptureFlowLink *link = &g_array_index (links, CaptureFlowLink, i);
      Search other = { search->lanes, link->other_span, search->stats };
      PvFlowEnd end = { link->own.direction, link->own.time_ns, link->other.time_ns };

      if (link->other_span != nullptr)
        search_lanes (&other, cancellable);
      else
        other.found = (RowSet){ { { PV_THREAD_LANE | link->other.thread } }, 1 };
      memcpy (end.rows, other.found.rows, sizeof end.rows);
      end.n_rows = other.found.n_rows;
      g_array_append_val (search->flow_ends, end);
    }
}

/* Sets @rows, and returns their number. A step without a zone is in the first row of its thread or, if that
 * is not shown, on a selected async span. */
static guint
locate_step (const Search *search,
             const CapturePathSegment *segment,
             const CapturePathStep *step,
             CaptureRow rows[PV_N_LANE_KINDS],
             GCancellable *cancellable)
{
  g_autoptr (CaptureSpan) span =
      capture_trace_find_step_span (capture_stats_get_trace (search->stats), segment, step, cancellable);
  Search other = { search->lanes, span, search->stats };

  if (span != nullptr)
    search_lanes (&other, cancellable);
  else if (step->thread != CAPTURE_NO_THREAD)
    other.found = (RowSet){ { { PV_THREAD_LANE | step->thread } }, 1 };

  if (span == nullptr && step->thread != CAPTURE_NO_THREAD && !capture_span_is_nested (search->span))
    {
      other.span = search->span;
      search_lanes (&other, cancellable);
    }

  memcpy (rows, other.found.rows, sizeof other.found.rows);
  return other.found.n_rows;
}

static void
find_path_marks (Search *search, GCancellable *cancellable)
{
  CaptureTrace *trace = capture_stats_get_trace (search->stats);
  const CaptureSpan *span = search->span;

  if (!capture_event_get_class (span->site->event)->has_duration)
    return;

  g_autoptr (GArray) causes =
      capture_trace_get_info (trace).has_thread_states && span->thread != CAPTURE_NO_THREAD
          ? capture_trace_list_causes (trace, span->thread, span->start_ns, span->end_ns, cancellable,
                                       nullptr)
          : nullptr;
  g_autoptr (GArray) path = capture_trace_find_critical_path (trace, span, causes, cancellable);
  if (path == nullptr)
    return;

  g_autoptr (GPtrArray) segments = capture_critical_path_select_segments (path, MAX_PATH_MARKS);
  search->path_marks = g_array_new (false, false, sizeof (PvPathMark));
  for (guint i = 0; i < segments->len; i++)
    {
      const CapturePathSegment *segment = segments->pdata[i];
      PvPathMark mark = { segment->from_ns, segment->to_ns, segment->step.kind == CAPTURE_SEGMENT_QUEUEING };

      mark.n_rows = locate_step (search, segment, &segment->step, mark.rows, cancellable);
      mark.n_source_rows = locate_step (search, segment, &segment->source, mark.source_rows, cancellable);
      g_array_append_val (search->path_marks, mark);
    }
}

static void
flow_search_run (gpointer data, GCancellable *cancellable)
{
  find_flow_ends (data, cancellable);
  find_path_marks (data, cancellable);
}

static void
flow_search_done (gpointer owner, gpointer data)
{
  PvRowLocator *self = owner;

  self->flow_ends = g_steal_pointer (&((Search *) data)->flow_ends);
  self->path_marks = g_steal_pointer (&((Search *) data)->path_marks);
  search_free (data);
  g_signal_emit (self, changed_signal, 0);
}

static void
search_run (gpointer data, GCancellable *cancellable)
{
  search_lanes (data, cancellable);
}

static void
search_done (gpointer owner, gpointer data)
{
  PvRowLocator *self = owner;

  self->found = ((Search *) data)->found;
  search_free (data);
  g_signal_emit (self, changed_signal, 0);
}

static void
on_span_changed (PvRowLocator *self)
{
  const CaptureSpan *span = pv_selection_get_span (pv_session_get_selection (self->session));
  PvLanes *lanes = pv_session_get_all_lanes (self->session);

  pv_job_cancel (self->job);
  pv_job_cancel (self->flow_job);
  self->found = self->known_rows;
  g_clear_pointer (&self->flow_ends, g_array_unref);
  g_clear_pointer (&self->path_marks, g_array_unref);

  PvJob *jobs[] = { self->job, self->flow_job };
  for (guint i = 0; i < G_N_ELEMENTS (jobs) && span != nullptr && lanes != nullptr; i++)
    {
      Search *search = g_new (Search, 1);

      *search = (Search){ pv_lanes_ref (lanes), pv_span_copy (span),
                          capture_stats_ref (pv_session_get_stats (self->session)), self->found };
      pv_job_submit (jobs[i], search);
    }

  g_signal_emit (self, changed_signal, 0);
}

/* A span of a growing trace can be newer than the lanes. */
static void
on_new_lanes (PvRowLocator *self)
{
  if (self->found.n_rows == 0 && pv_selection_get_span (pv_session_get_selection (self->session)) != nullptr)
    on_span_changed (self);
}

static void
pv_row_locator_finalize (GObject *object)
{
  PvRowLocator *self = PV_ROW_LOCATOR (object);

  pv_job_free (self->job);
  pv_job_free (self->flow_job);
  g_clear_pointer (&self->flow_ends, g_array_unref);
  g_clear_pointer (&self->path_marks, g_array_unref);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_row_locator_parent_class)->finalize (object);
}

static void
pv_row_locator_class_init (PvRowLocatorClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_row_locator_finalize;

  changed_signal = pv_signal_new (klass, "changed");
}

static void
pv_row_locator_init (PvRowLocator *self)
{
  self->job = pv_job_new (search_run, search_done, search_free, self);
  self->flow_job = pv_job_new (flow_search_run, flow_search_done, search_free, self);
}

PvRowLocator *
pv_row_locator_new (PvSession *session)
{
  PvRowLocator *self = g_object_new (PV_TYPE_ROW_LOCATOR, nullptr);

  self->session = g_object_ref (session);
  pv_signal_connect (pv_session_get_selection (session), "notify::span", G_CALLBACK (on_span_changed), self);
  pv_signal_connect (session, "notify::stats", G_CALLBACK (on_new_lanes), self);

  return self;
}

void
pv_row_locator_select (PvRowLocator *self, const CaptureSpan *span, CaptureRow row)
{
  self->known_rows = (RowSet){ { row }, 1 };
  pv_selection_set_span (pv_session_get_selection (self->session), span);
  self->known_rows.n_rows = 0;
}

const CaptureRow *
pv_row_locator_get_rows (PvRowLocator *self, guint *n_rows)
{
  *n_rows = self->found.n_rows;

  return self->found.rows;
}

const GArray *
pv_row_locator_get_flow_ends (PvRowLocator *self)
{
  return self->flow_ends;
}

const GArray *
pv_row_locator_get_path_marks (PvRowLocator *self)
{
  return self->path_marks;
}

bool
pv_row_locator_is_busy (PvRowLocator *self)
{
  return pv_job_is_busy (self->job) || pv_job_is_busy (self->flow_job);
}
