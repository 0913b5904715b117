#include "config.h"

#include "pv-search.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"

#include "format/capture-event-class.h"
#include "session/core/pv-job.h"

struct _PvSearch
{
  GObject parent_instance;

  PvSession *session;
  CaptureEventSet *events;    /* nullptr if there is no search, as is the next */
  CaptureEventSet *functions; /* sampled ones. A separate set, because sample lanes also repeat the zones */
  guint n_functions;
  guint n_events;
  uint64_t n_spans;

  PvJob *job;
  int n_steps;        /* pending, excluding the running one; negative for backward */
  CaptureSpan *match; /* the last that was revealed, or nullptr */
  CaptureSpanKey match_key;
};

typedef struct
{
  CaptureEventSet *events;
  CaptureEventSet *functions;
  CaptureSeekDirection direction;
  CaptureSpanKey key;
  CaptureSpan *skipped; /* a span that starts at the key and is selected already, or nullptr */
  CaptureSpan *span;
} Step;

G_DEFINE_FINAL_TYPE (PvSearch, pv_search, G_TYPE_OBJECT)

static guint changed_signal;

static void
step_free (gpointer data)
{
  Step *step = data;

  capture_event_set_unref (step->events);
  capture_event_set_unref (step->functions);
  g_clear_pointer (&step->skipped, capture_span_free);
  g_clear_pointer (&step->span, capture_span_free);
  g_free (step);
}

static void
find_from (Step *step, CaptureSpanKey key, GCancellable *cancellable)
{
  g_clear_pointer (&step->span, capture_span_free);
  step->key = key;
  step->span = capture_event_set_find (step->events, &step->key, step->direction, cancellable);

  g_autoptr (CaptureSpan) frame =
      capture_event_set_find (step->functions, &key, step->direction, cancellable);
  if (frame == nullptr ||
      (step->span != nullptr && step->direction * capture_span_key_compare (&step->key, &key) < 0))
    return;

  g_clear_pointer (&step->span, capture_span_free);
  step->span = g_steal_pointer (&frame);
  step->key = key;
}

static void
step_run (gpointer data, GCancellable *cancellable)
{
  Step *step = data;
  int64_t edge_ns = step->direction == CAPTURE_SEEK_FORWARD ? CAPTURE_TIME_MIN : CAPTURE_TIME_MAX;

  find_from (step, step->key, cancellable);
  while (pv_span_is_same (step->span, step->skipped))
    find_from (step, capture_span_key_past (&step->key, step->direction), cancellable);
  if (step->span == nullptr)
    find_from (step, capture_span_key_at (edge_ns, step->direction), cancellable);
}

static void
take_next_step (PvSearch *self)
{
  const PvRange *view = pv_viewport_get_range (pv_session_get_viewport (self->session));
  const CaptureSpan *selected = pv_selection_get_span (pv_session_get_selection (self->session));
  CaptureSeekDirection direction = self->n_steps > 0 ? CAPTURE_SEEK_FORWARD : CAPTURE_SEEK_BACKWARD;
  int64_t to_ns = pv_range_get_to_ns (view);

  if (self->n_steps == 0 || self->events == nullptr || pv_job_is_busy (self->job))
    return;

  self->n_steps -= direction;
  Step *step = g_new (Step, 1);
  *step = (Step){ capture_event_set_ref (self->events), capture_event_set_ref (self->functions), direction };

  if (selected == nullptr || selected->start_ns > to_ns || selected->end_ns < view->from_ns)
    {
      step->key = capture_span_key_at (direction == CAPTURE_SEEK_FORWARD ? view->from_ns : to_ns, direction);
    }
  else if (pv_span_is_same (selected, self->match))
    {
      step->key = capture_span_key_past (&self->match_key, direction);

      /* Recursive frames often have the same start and end. */
      if (pv_event_is_observed (selected->site->event))
        step->skipped = pv_span_copy (selected);
    }
  else
    {
      step->key = capture_span_key_at (selected->start_ns, direction);
      step->skipped = pv_span_copy (selected);
    }

  pv_job_submit (self->job, step);
}

static void
step_done (gpointer owner, gpointer data)
{
  PvSearch *self = owner;
  Step *step = data;

  g_clear_pointer (&self->match, capture_span_free);
  self->match = g_steal_pointer (&step->span);
  self->match_key = step->key;
  step_free (step);

  if (self->match != nullptr)
    pv_session_reveal_span (self->session, self->match);

  take_next_step (self);
}

/* Returns nullptr unless the search is for a condition, whose matches a query lists. */
static PvQuery *
get_condition_query (PvSearch *self)
{
  PvQuery *matches = pv_session_get_matches (self->session);

  return pv_query_get_sql (matches) != nullptr ? matches : nullptr;
}

static void
emit_changed (PvSearch *self)
{
  g_signal_emit (self, changed_signal, 0);
}

static bool
count_if_matching (const CaptureEvent *event, gpointer data)
{
  PvSearch *self = data;
  const CaptureFigures *metrics =
      &capture_stats_find_event (pv_session_get_stats (self->session), event->id)->figures;

  if (!pv_session_matches_search (self->session, event))
    return false;

  /* A counter's count already includes its current value. */
  self->n_events++;
  self->n_spans += metrics->count + (!capture_event_get_class (event)->has_value ? metrics->n_unfinished : 0);

  return true;
}

static bool
count_function_if_matching (const CaptureEvent *event, gpointer data)
{
  PvSearch *self = data;
  bool is_match = pv_session_matches_search (self->session, event);

  self->n_functions += is_match;
  return is_match;
}

static void
collect_events (PvSearch *self)
{
  CaptureStats *stats = pv_session_get_stats (self->session);

  g_clear_pointer (&self->events, capture_event_set_unref);
  g_clear_pointer (&self->functions, capture_event_set_unref);
  self->n_functions = 0;
  self->n_events = 0;
  self->n_spans = 0;

  if (stats != nullptr && *pv_session_get_search (self->session) != '\0' &&
      get_condition_query (self) == nullptr)
    {
      self->events = capture_event_set_new (stats, count_if_matching, self);
      self->functions =
          capture_lanes_collect_events (pv_lanes_get_samples (pv_session_get_all_lanes (self->session)),
                                        CAPTURE_NO_THREAD, count_function_if_matching, self);
    }

  emit_changed (self);
  take_next_step (self);
}

static void
on_search_changed (PvSearch *self)
{
  pv_job_cancel (self->job);
  self->n_steps = 0;
  collect_events (self);
}

static void
pv_search_finalize (GObject *object)
{
  PvSearch *self = PV_SEARCH (object);

  pv_job_free (self->job);
  g_clear_pointer (&self->match, capture_span_free);
  g_clear_pointer (&self->events, capture_event_set_unref);
  g_clear_pointer (&self->functions, capture_event_set_unref);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_search_parent_class)->finalize (object);
}

static void
pv_search_class_init (PvSearchClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_search_finalize;

  changed_signal = pv_signal_new (klass, "changed");
}

static void
pv_search_init (PvSearch *self)
{
  self->job = pv_job_new (step_run, step_done, step_free, self);
}

PvSearch *
pv_search_new (PvSession *session)
{
  PvSearch *self = g_object_new (PV_TYPE_SEARCH, nullptr);

  self->session = g_object_ref (session);
  pv_signal_connect (session, "notify::search", G_CALLBACK (on_search_changed), self);
  pv_signal_connect (session, "notify::stats", G_CALLBACK (collect_events), self);
  pv_signal_connect (pv_session_get_matches (session), "changed", G_CALLBACK (emit_changed), self);
  collect_events (self);

  return self;
}

guint
pv_search_get_n_events (PvSearch *self)
{
  return self->n_events + self->n_functions;
}

uint64_t
pv_search_get_n_spans (PvSearch *self)
{
  return self->n_spans;
}

bool
pv_search_has_failed (PvSearch *self)
{
  PvQuery *query = get_condition_query (self);

  if (query == nullptr)
    return pv_search_get_n_events (self) == 0;

  return pv_query_get_result (query) != nullptr && pv_query_get_result (query)->row_count == 0;
}

static char *
describe_matches (const PvQueryResult *result)
{
  if (result == nullptr || result->row_count == 0)
    return g_strdup (result == nullptr ? _ ("Searching…") : _ ("No match"));

  g_autofree char *count = capture_text_format_count (result->row_count);
  return g_strdup_printf (result->is_truncated ? ngettext ("Over %s span", "Over %s spans", result->row_count)
                                               : ngettext ("%s span", "%s spans", result->row_count),
                          count);
}

char *
pv_search_describe (PvSearch *self)
{
  if (get_condition_query (self) != nullptr)
    return describe_matches (pv_query_get_result (get_condition_query (self)));

  g_autofree char *n_events = capture_text_format_count (self->n_events);
  g_autofree char *n_spans = capture_text_format_count (self->n_spans);
  g_autofree char *events = g_strdup_printf (ngettext ("%s event", "%s events", self->n_events), n_events);
  g_autofree char *spans =
      g_strdup_printf (ngettext ("%s span", "%s spans", (gulong) self->n_spans), n_spans);

  g_autofree char *n_functions = capture_text_format_count (self->n_functions);
  g_autofree char *functions = g_strdup_printf (
      ngettext ("%s sampled function", "%s sampled functions", self->n_functions), n_functions);

  if (self->n_functions > 0)
    return self->n_events == 0 ? g_steal_pointer (&functions)
                               : g_strdup_printf (_ ("%s, %s"), events, functions);
  if (self->n_events == 0)
    return g_strdup (self->events != nullptr ? _ ("No match") : "");

  /* Translators: how many events match a search, and how many spans. */
  return g_strdup_printf (_ ("%s, %s"), events, spans);
}

void
pv_search_step (PvSearch *self, CaptureSeekDirection direction)
{
  if (*pv_session_get_search (self->session) == '\0')
    return;

  if (get_condition_query (self) != nullptr)
    {
      pv_query_step (get_condition_query (self), direction);
      return;
    }

  self->n_steps += direction;
  take_next_step (self);
}

bool
pv_search_is_stepping (PvSearch *self)
{
  return self->n_steps != 0 || pv_job_is_busy (self->job) ||
         pv_query_is_busy (pv_session_get_matches (self->session));
}
