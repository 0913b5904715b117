#include "config.h"

#include "pv-picker.h"

#include "trace/capture-info.h"

#include "format/capture-event-class.h"
#include "session/core/pv-job.h"
#include "session/core/pv-observed-spans.h"

#include "pv-observed-description.h"

#define TOLERANCE_PX 3

/* A nearby span that is this many times as long as the one under the pointer is picked instead, since it
 * dominates visually. */
#define DOMINANCE_FACTOR 4

/* With this many columns, the bars include little from outside the tolerance. */
#define NEARBY_COLUMNS 256

typedef struct
{
  CaptureTrace *trace;
  PvLanes *all_lanes;
  CaptureLanes *lanes; /* those that contain the row */
  CaptureRow row;      /* in their numbering */
  PvRange range;
  double fraction;
  double pixel; /* as a fraction of the view's width */

  PvPick pick;
  char *stack_details;
} PickQuery;

struct _PvPicker
{
  GObject parent_instance;

  PvSession *session;
  PvJob *job;
  PickQuery *result;
};

G_DEFINE_FINAL_TYPE (PvPicker, pv_picker, G_TYPE_OBJECT)

static guint changed_signal;

static void
query_free (gpointer data)
{
  PickQuery *query = data;

  g_clear_pointer (&query->pick.span, capture_span_free);
  g_free (query->stack_details);
  pv_lanes_unref (query->all_lanes);
  capture_trace_unref (query->trace);
  g_free (query);
}

static CaptureSpan *
pick_within (PickQuery *query, CaptureRow row, double tolerance_px, GCancellable *cancellable)
{
  /* Rounded inwards: if a nanosecond is many pixels wide, the one under the pointer belongs to a span only if
   * the span contains both of its ends. */
  int64_t from_ns =
      pv_range_fraction_to_time (&query->range, query->fraction - tolerance_px * query->pixel) + 1;
  int64_t to_ns = pv_range_fraction_to_time (&query->range, query->fraction + tolerance_px * query->pixel);
  g_autoptr (CaptureSpan) span = nullptr;

  if (from_ns <= to_ns)
    return capture_lanes_pick (query->lanes, row, from_ns, to_ns, cancellable, nullptr);

  for (int64_t at_ns = to_ns; at_ns <= from_ns; at_ns++)
    {
      g_clear_pointer (&span, capture_span_free);
      span = capture_lanes_pick (query->lanes, row, at_ns, at_ns, cancellable, nullptr);
      if (span != nullptr && span->start_ns <= to_ns && span->end_ns >= from_ns)
        return g_steal_pointer (&span);
    }

  return nullptr;
}

/* A counter's spike is rarely the longest span under the pointer, so the value range of all nearby spans is
 * reported. */
static void
aggregate_nearby (PickQuery *query, CaptureRow row, GCancellable *cancellable)
{
  PvPick *pick = &query->pick;
  g_autoptr (CaptureBars) bars = capture_lanes_query_bars (
      query->lanes, &row, 1,
      pv_range_fraction_to_time (&query->range, query->fraction - TOLERANCE_PX * query->pixel),
      pv_range_fraction_to_time (&query->range, query->fraction + TOLERANCE_PX * query->pixel),
      NEARBY_COLUMNS, CAPTURE_DETAIL_EXACT, cancellable, nullptr);

  for (guint i = 0; bars != nullptr && i < bars->rows[0]->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars->rows[0], CaptureBar, i);

      pick->min_nearby = i == 0 ? bar->min_value : MIN (pick->min_nearby, bar->min_value);
      pick->max_nearby = i == 0 ? bar->max_value : MAX (pick->max_nearby, bar->max_value);
      pick->n_nearby += bar->n_spans;
    }
}

/* The exact pixel has priority, or a long neighbour would win over the short span under the pointer. But a
 * slow span in a dense row is only a thin line, so it is picked within the tolerance. */
static CaptureSpan *
pick_span (PickQuery *query, CaptureRow row, GCancellable *cancellable)
{
  double pixel_ns = query->pixel * query->range.span_ns;
  g_autoptr (CaptureSpan) hit = pick_within (query, row, 0.5, cancellable);
  double hit_ns = hit != nullptr ? (double) (hit->end_ns - hit->start_ns) : 0;

  if (hit != nullptr && (hit_ns >= pixel_ns || capture_event_get_class (hit->site->event)->is_signal))
    return g_steal_pointer (&hit);

  g_autoptr (CaptureSpan) near = pick_within (query, row, TOLERANCE_PX, cancellable);
  double near_ns = near != nullptr ? (double) (near->end_ns - near->start_ns) : 0;

  if (hit == nullptr || (near_ns > DOMINANCE_FACTOR * hit_ns && near_ns < 2 * TOLERANCE_PX * pixel_ns))
    return g_steal_pointer (&near);

  return g_steal_pointer (&hit);
}

/* Replaces the picked span by the one that represents it in a selection. */
static void
resolve_observed_span (PickQuery *query, int64_t at_ns, GCancellable *cancellable)
{
  PvPick *pick = &query->pick;

  pv_lanes_resolve_observed_span (query->all_lanes, &pick->row, &pick->span, at_ns, cancellable);
  if (pick->span != nullptr)
    pick->stack_details = query->stack_details =
        pv_describe_observed_stack (query->trace, pick->span, cancellable);
}

static void
query_run (gpointer data, GCancellable *cancellable)
{
  PickQuery *query = data;
  PvPick *pick = &query->pick;
  CaptureRow row = query->row;
  int64_t at_ns = pv_range_fraction_to_time (&query->range, query->fraction);
  g_autoptr (GArray) losses = capture_trace_list_losses (query->trace, at_ns, at_ns);

  for (guint i = 0; i < losses->len; i++)
    pick->n_lost += g_array_index (losses, CaptureLoss, i).n_lost;

  pick->span = pick_span (query, row, cancellable);
  if (pick->span != nullptr && pv_lane_is_observed (pick->row.lane))
    resolve_observed_span (query, at_ns, cancellable);
  if (pick->span != nullptr)
    pick->event = pick->span->site->event;

  if (pick->span == nullptr)
    capture_lanes_find_idle (query->lanes, row, at_ns, &pick->idle_from_ns, &pick->idle_to_ns, cancellable,
                             nullptr);
  else if (capture_event_get_class (pick->event)->is_signal)
    aggregate_nearby (query, row, cancellable);
}

static void
set_result (gpointer owner, gpointer query)
{
  PvPicker *self = owner;

  if (self->result == query)
    return;

  g_clear_pointer (&self->result, query_free);
  self->result = query;
  g_signal_emit (self, changed_signal, 0);
}

static void
pv_picker_finalize (GObject *object)
{
  PvPicker *self = PV_PICKER (object);

  pv_job_free (self->job);
  g_clear_pointer (&self->result, query_free);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_picker_parent_class)->finalize (object);
}

static void
pv_picker_class_init (PvPickerClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_picker_finalize;

  changed_signal = pv_signal_new (klass, "changed");
}

static void
pv_picker_init (PvPicker *self)
{
  self->job = pv_job_new (query_run, set_result, query_free, self);
}

PvPicker *
pv_picker_new (PvSession *session)
{
  PvPicker *self = g_object_new (PV_TYPE_PICKER, nullptr);

  self->session = g_object_ref (session);

  return self;
}

void
pv_picker_request (PvPicker *self, CaptureRow row, const PvRange *range, double fraction, double width_px)
{
  const CaptureEventStats *lane =
      pv_lanes_get_event (pv_session_get_all_lanes (self->session), row.lane, nullptr);
  PickQuery *query = g_new0 (PickQuery, 1);

  query->trace = capture_trace_ref (pv_session_get_trace (self->session));
  query->all_lanes = pv_lanes_ref (pv_session_get_all_lanes (self->session));
  query->row = row;
  query->lanes = pv_lanes_resolve (query->all_lanes, &query->row);
  query->range = *range;
  query->fraction = fraction;
  query->pixel = 1 / width_px;
  query->pick.event = lane != nullptr ? lane->event : nullptr;
  query->pick.row = row;
  query->pick.trace = query->trace;

  pv_job_submit (self->job, query);
}

void
pv_picker_clear (PvPicker *self)
{
  pv_job_cancel (self->job);
  set_result (self, nullptr);
}

const PvPick *
pv_picker_get_pick (PvPicker *self)
{
  return self->result != nullptr ? &self->result->pick : nullptr;
}
