#include "config.h"

#include "pv-session.h"

#include "base/capture-text-matcher.h"
#include "trace/capture-info.h"

#include "pv-job.h"
#include "pv-processes.h"
#include "pv-span-condition.h"

#define POLL_MS 20
#define STATS_INTERVAL_US 330000

/* The delay between statistics queries, as a multiple of the last one's duration. It leaves CPU time to the
 * recorder. */
#define STATS_BACKOFF 5

/* The minimum interval between queries for a range that is being dragged or scrolled. */
#define SCOPED_INTERVAL_US 80000

struct _PvSession
{
  GObject parent_instance;

  CaptureTrace *trace;
  PvViewport *viewport;
  PvSelection *selection;
  PvLaneOrder *lane_order;

  CaptureStats *stats;
  PvLanes *lanes;
  bool live;

  PvJob *job;
  guint poll_id; /* set while the trace grows */
  uint64_t revision;
  uint64_t stats_revision;
  int64_t next_stats_us;

  PvScope scope;
  PvScope scope_without_range;
  CaptureStats *scoped_stats;
  PvJob *scoped_job;
  bool scoped_stale;
  guint scoped_cooldown_id; /* set while the last result is too recent to query again */

  char *search_text;
  CaptureTextMatcher *search;
  PvQuery *matches;
  PvQuery *query;
};

typedef struct
{
  CaptureTrace *trace;
  int64_t from_ns;
  int64_t to_ns;
  bool is_final;

  CaptureStats *stats;
  PvLanes *lanes;
  int64_t elapsed_us;
  PvLanes *previous_lanes;
} StatsWork;

enum
{
  PROP_STATS = 1,
  PROP_SCOPED_STATS,
  PROP_SCOPE,
  PROP_SEARCH,
  N_PROPS
};

G_DEFINE_FINAL_TYPE (PvSession, pv_session, G_TYPE_OBJECT)

static GParamSpec *properties[N_PROPS];
static guint grown_signal;
static guint revealed_signal;

static void request_scoped_stats (PvSession *self);

static void
stats_work_free (gpointer data)
{
  StatsWork *work = data;

  g_clear_pointer (&work->lanes, pv_lanes_unref);
  g_clear_pointer (&work->previous_lanes, pv_lanes_unref);
  g_clear_pointer (&work->stats, capture_stats_unref);
  capture_trace_unref (work->trace);
  g_free (work);
}

static void
stats_work_run (gpointer data, GCancellable *cancellable)
{
  StatsWork *work = data;
  int64_t start_us = g_get_monotonic_time ();

  work->stats = capture_trace_query_stats (work->trace, work->from_ns, work->to_ns, cancellable, nullptr);
  if (work->stats != nullptr && work->to_ns == CAPTURE_TIME_MAX)
    work->lanes = pv_lanes_new_from_previous (work->stats, work->previous_lanes);

  /* Split on the worker. Otherwise the first label that needs per-process statistics would delay its
   * frame. */
  if (work->stats != nullptr && work->stats->n_processes > 1)
    capture_stats_get_per_process (work->stats);

  work->elapsed_us = g_get_monotonic_time () - start_us;
}

static void
set_scoped_stats (PvSession *self, CaptureStats *stats)
{
  if (self->scoped_stats == stats)
    return;

  g_autoptr (CaptureStats) old = g_steal_pointer (&self->scoped_stats);
  self->scoped_stats = capture_stats_ref (stats);
  g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_SCOPED_STATS]);
}

static void
end_scoped_cooldown (gpointer data)
{
  PvSession *self = data;

  self->scoped_cooldown_id = 0;
  if (self->scoped_stale)
    request_scoped_stats (self);
}

static void
scoped_work_done (gpointer owner, gpointer data)
{
  g_autoptr (PvSession) self = g_object_ref (owner);
  StatsWork *work = data;
  int64_t start_us = g_get_monotonic_time ();

  set_scoped_stats (self, work->stats);

  work->elapsed_us += g_get_monotonic_time () - start_us;
  int64_t cooldown_us = pv_viewport_get_following (self->viewport)
                            ? MAX (STATS_INTERVAL_US, work->elapsed_us * STATS_BACKOFF)
                            : MAX (SCOPED_INTERVAL_US, work->elapsed_us);
  g_clear_handle_id (&self->scoped_cooldown_id, g_source_remove);
  self->scoped_cooldown_id = g_timeout_add_once ((guint) (cooldown_us / 1000), end_scoped_cooldown, self);

  stats_work_free (work);
}

/* At most one query runs and none is pending, however often the range changes. */
static void
request_scoped_stats (PvSession *self)
{
  int64_t from_ns, to_ns;

  pv_session_get_scope_range (self, &from_ns, &to_ns);

  if (to_ns == CAPTURE_TIME_MAX)
    {
      self->scoped_stale = false;
      pv_job_cancel (self->scoped_job);
      if (self->stats != nullptr)
        set_scoped_stats (self, self->stats);
      return;
    }

  self->scoped_stale =
      self->stats == nullptr || self->scoped_cooldown_id != 0 || pv_job_is_busy (self->scoped_job);
  if (self->scoped_stale)
    return;

  StatsWork *work = g_new0 (StatsWork, 1);
  work->trace = capture_trace_ref (self->trace);
  work->from_ns = from_ns;
  work->to_ns = to_ns;
  pv_job_submit (self->scoped_job, work);
}

static void
on_range_selected (PvSession *self)
{
  PvScope scope = self->scope_without_range;

  if (pv_selection_get_range (self->selection, nullptr, nullptr))
    scope = PV_SCOPE_SELECTION;

  if (scope != self->scope)
    pv_session_set_scope (self, scope);
  else if (scope == PV_SCOPE_SELECTION)
    request_scoped_stats (self);
}

static void
on_viewport_changed (PvSession *self)
{
  if (self->scope == PV_SCOPE_VISIBLE)
    request_scoped_stats (self);
}

/* Whether a text is a condition, and which events it names, depends on the statistics. Returns whether
 * pv_session_matches_search() has changed. */
static bool
update_search (PvSession *self)
{
  g_autoptr (PvSpanCondition) condition =
      self->stats != nullptr ? pv_span_condition_parse (self->search_text, self->stats) : nullptr;
  const char *sql = condition != nullptr ? condition->sql : nullptr;

  if (g_strcmp0 (sql, pv_query_get_sql (self->matches)) != 0 || (sql != nullptr && !self->live))
    pv_query_run (self->matches, sql);
  else
    pv_query_refresh (self->matches);

  return capture_text_matcher_set_text (self->search,
                                        condition != nullptr ? condition->name : self->search_text);
}

static void
stats_work_done (gpointer owner, gpointer data)
{
  PvSession *self = owner;
  StatsWork *work = data;
  int64_t start_us = g_get_monotonic_time ();
  CaptureStats *old_stats = self->stats;
  PvLanes *old_lanes = self->lanes;

  self->stats = work->stats;
  self->lanes = work->lanes;
  self->live = !work->is_final;
  work->stats = old_stats;
  work->lanes = old_lanes;

  g_object_ref (self);
  pv_lane_order_set_default_view (self->lane_order, pv_lanes_needs_threads_view (self->lanes));
  if (update_search (self))
    g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_SEARCH]);
  g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_STATS]);
  request_scoped_stats (self);

  /* The views' handlers count towards the backoff. There is no backoff until the first spans are shown. */
  work->elapsed_us += g_get_monotonic_time () - start_us;
  if (pv_lanes_has_any (self->lanes))
    self->next_stats_us = start_us + MAX (STATS_INTERVAL_US, work->elapsed_us * STATS_BACKOFF);

  stats_work_free (work);
  g_object_unref (self);
}

static void
request_stats (PvSession *self)
{
  StatsWork *work = g_new0 (StatsWork, 1);

  work->trace = capture_trace_ref (self->trace);
  work->from_ns = CAPTURE_TIME_MIN;
  work->to_ns = CAPTURE_TIME_MAX;
  work->is_final = self->poll_id == 0;
  work->previous_lanes = self->lanes != nullptr ? pv_lanes_ref (self->lanes) : nullptr;
  self->stats_revision = self->revision;
  pv_job_submit (self->job, work);
}

static gboolean
poll_trace (gpointer data)
{
  PvSession *self = data;
  CaptureInfo info = capture_trace_get_info (self->trace);
  int64_t now_us = g_get_monotonic_time ();

  if (info.revision != self->revision)
    {
      self->revision = info.revision;
      pv_viewport_grow (self->viewport, info.duration_ns, now_us);
      g_signal_emit (self, grown_signal, 0);
    }

  if (self->stats_revision != self->revision && now_us >= self->next_stats_us && !pv_job_is_busy (self->job))
    request_stats (self);

  return G_SOURCE_CONTINUE;
}

static void
pv_session_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  PvSession *self = PV_SESSION (object);

  if (id == PROP_SCOPE)
    g_value_set_uint (value, self->scope);
  else if (id == PROP_SEARCH)
    g_value_set_string (value, pv_session_get_search (self));
  else
    g_value_set_pointer (value, id == PROP_STATS ? self->stats : self->scoped_stats);
}

static void
pv_session_set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  if (id == PROP_SCOPE)
    pv_session_set_scope (PV_SESSION (object), g_value_get_uint (value));
  else
    pv_session_set_search (PV_SESSION (object), g_value_get_string (value));
}

static void
pv_session_finalize (GObject *object)
{
  PvSession *self = PV_SESSION (object);

  g_clear_handle_id (&self->poll_id, g_source_remove);
  g_clear_handle_id (&self->scoped_cooldown_id, g_source_remove);
  pv_job_free (self->job);
  pv_job_free (self->scoped_job);
  capture_text_matcher_free (self->search);
  g_free (self->search_text);
  g_clear_object (&self->matches);
  g_clear_object (&self->query);
  g_clear_pointer (&self->scoped_stats, capture_stats_unref);
  g_clear_object (&self->viewport);
  g_clear_object (&self->selection);
  g_clear_object (&self->lane_order);
  g_clear_pointer (&self->lanes, pv_lanes_unref);
  g_clear_pointer (&self->stats, capture_stats_unref);
  g_clear_pointer (&self->trace, capture_trace_unref);

  G_OBJECT_CLASS (pv_session_parent_class)->finalize (object);
}

static void
pv_session_class_init (PvSessionClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GParamFlags readable = G_PARAM_READABLE | G_PARAM_STATIC_STRINGS;
  GParamFlags writable = readable | G_PARAM_WRITABLE | G_PARAM_EXPLICIT_NOTIFY;

  object_class->get_property = pv_session_get_property;
  object_class->set_property = pv_session_set_property;
  object_class->finalize = pv_session_finalize;

  properties[PROP_STATS] = g_param_spec_pointer ("stats", nullptr, nullptr, readable);
  properties[PROP_SCOPED_STATS] = g_param_spec_pointer ("scoped-stats", nullptr, nullptr, readable);
  properties[PROP_SCOPE] = g_param_spec_uint ("scope", nullptr, nullptr, 0, PV_SCOPE_VISIBLE, 0, writable);
  properties[PROP_SEARCH] = g_param_spec_string ("search", nullptr, nullptr, "", writable);
  g_object_class_install_properties (object_class, N_PROPS, properties);

  revealed_signal = pv_signal_new (klass, "revealed");
  grown_signal = pv_signal_new (klass, "grown");
}

static void
pv_session_init (PvSession *self)
{
  self->job = pv_job_new (stats_work_run, stats_work_done, stats_work_free, self);
  self->scoped_job = pv_job_new (stats_work_run, scoped_work_done, stats_work_free, self);
  self->search_text = g_strdup ("");
  self->search = capture_text_matcher_new ();
  self->lane_order = pv_lane_order_new ();
  self->selection = pv_selection_new ();
  pv_signal_connect (self->selection, "notify::has-range", G_CALLBACK (on_range_selected), self);
}

static void
reveal_time (PvSession *self, int64_t time_ns)
{
  pv_viewport_center (self->viewport, time_ns);
}

static PvQuery *
create_query (PvSession *self)
{
  PvQuery *query = pv_query_new (self->trace);

  pv_signal_connect (query, "span-found", G_CALLBACK (pv_session_reveal_span), self);
  pv_signal_connect (query, "time-found", G_CALLBACK (reveal_time), self);
  return query;
}

PvSession *
pv_session_new (CaptureTrace *trace, bool growing)
{
  PvSession *self = g_object_new (PV_TYPE_SESSION, nullptr);

  self->trace = capture_trace_ref (trace);
  self->viewport = pv_viewport_new (capture_trace_get_duration_ns (trace), growing);
  self->live = growing;
  self->query = create_query (self);
  self->matches = create_query (self);
  pv_signal_connect (self->viewport, "changed", G_CALLBACK (on_viewport_changed), self);

  if (growing)
    self->poll_id = g_timeout_add (POLL_MS, poll_trace, self);

  request_stats (self);

  return self;
}

void
pv_session_finish (PvSession *self)
{
  if (self->poll_id == 0)
    return;

  g_clear_handle_id (&self->poll_id, g_source_remove);
  pv_viewport_finish (self->viewport, capture_trace_get_duration_ns (self->trace));
  g_signal_emit (self, grown_signal, 0);
  request_stats (self);
}

bool
pv_session_is_live (PvSession *self)
{
  return self->live;
}

CaptureTrace *
pv_session_get_trace (PvSession *self)
{
  return self->trace;
}

PvViewport *
pv_session_get_viewport (PvSession *self)
{
  return self->viewport;
}

PvSelection *
pv_session_get_selection (PvSession *self)
{
  return self->selection;
}

PvLaneOrder *
pv_session_get_lane_order (PvSession *self)
{
  return self->lane_order;
}

CaptureStats *
pv_session_get_stats (PvSession *self)
{
  return self->stats;
}

CaptureLanes *
pv_session_get_lanes (PvSession *self)
{
  return self->lanes != nullptr ? pv_lanes_get_by_event (self->lanes) : nullptr;
}

PvLanes *
pv_session_get_all_lanes (PvSession *self)
{
  return self->lanes;
}

PvScope
pv_session_get_scope (PvSession *self)
{
  return self->scope;
}

void
pv_session_set_scope (PvSession *self, PvScope scope)
{
  if (self->scope == scope)
    return;

  self->scope = scope;
  if (scope != PV_SCOPE_SELECTION)
    self->scope_without_range = scope;

  pv_job_cancel (self->scoped_job);
  g_clear_handle_id (&self->scoped_cooldown_id, g_source_remove);
  g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_SCOPE]);
  request_scoped_stats (self);
}

void
pv_session_get_scope_range (PvSession *self, int64_t *from_ns, int64_t *to_ns)
{
  const PvRange *visible = pv_viewport_get_range (self->viewport);

  *from_ns = CAPTURE_TIME_MIN;
  *to_ns = CAPTURE_TIME_MAX;

  if (self->scope == PV_SCOPE_SELECTION)
    {
      pv_selection_get_range (self->selection, from_ns, to_ns);
    }
  else if (self->scope == PV_SCOPE_VISIBLE)
    {
      *from_ns = visible->from_ns;
      *to_ns = pv_range_get_to_ns (visible);
    }

  /* A range excludes its start, but no earlier range would count the spans that end at time 0. */
  if (*from_ns == 0)
    *from_ns = CAPTURE_TIME_MIN;
}

CaptureStats *
pv_session_get_scoped_stats (PvSession *self)
{
  return self->scoped_stats;
}

void
pv_session_reveal_span (PvSession *self, const CaptureSpan *span)
{
  pv_viewport_reveal (self->viewport, span->start_ns, span->end_ns);
  pv_selection_set_span (self->selection, span);
  g_signal_emit (self, revealed_signal, 0);
}

const char *
pv_session_get_search (PvSession *self)
{
  return self->search_text;
}

void
pv_session_set_search (PvSession *self, const char *search)
{
  if (!pv_set_string (&self->search_text, search != nullptr ? search : ""))
    return;

  update_search (self);
  g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_SEARCH]);
}

PvQuery *
pv_session_get_query (PvSession *self)
{
  return self->query;
}

PvQuery *
pv_session_get_matches (PvSession *self)
{
  return self->matches;
}

bool
pv_session_matches_search (PvSession *self, const CaptureEvent *event)
{
  return self == nullptr || capture_text_matcher_matches_event (self->search, event);
}
