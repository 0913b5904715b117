#include "config.h"

#include "pv-observed-spans.h"

#include "format/capture-observed-event.h"
#include "query/capture-thread-states.h"
#include "trace/capture-info.h"
#include "trace/capture-trace-internal.h"

/* Returns the longest span of @row in the interior of the range, since adjacent spans touch its ends. */
static CaptureSpan *
pick_interior (PvLanes *self, CaptureRow row, int64_t from_ns, int64_t to_ns, GCancellable *cancellable)
{
  CaptureLanes *lanes = pv_lanes_resolve (self, &row);
  int64_t margin_ns = to_ns - from_ns >= 2;

  return capture_lanes_pick (lanes, row, from_ns + margin_ns, to_ns - margin_ns, cancellable, nullptr);
}

static void
resolve_state (PvLanes *self, guint lane, CaptureSpan **span, int64_t at_ns, GCancellable *cancellable)
{
  int64_t inner_ns = MAX (MIN (at_ns, (*span)->end_ns - 1), (*span)->start_ns + 1);
  g_autoptr (CaptureSpan) child =
      pick_interior (self, (CaptureRow){ lane, CAPTURE_STATE_ROW_CHILDREN }, inner_ns, inner_ns, cancellable);

  if (child == nullptr || child->site->event->kind != CAPTURE_EVENT_STALL ||
      child->start_ns < (*span)->start_ns || child->start_ns >= (*span)->end_ns)
    return;

  capture_span_free (*span);
  *span = g_steal_pointer (&child);
}

void
pv_lanes_resolve_observed_span (PvLanes *self,
                                CaptureRow *row,
                                CaptureSpan **span,
                                int64_t at_ns,
                                GCancellable *cancellable)
{
  if (pv_lane_is_states (row->lane))
    {
      resolve_state (self, row->lane, span, at_ns, cancellable);
      return;
    }

  if ((*span)->site->event->kind == CAPTURE_EVENT_SAMPLE)
    {
      g_autoptr (CaptureSpan) sample = g_steal_pointer (span);

      if (row->row == 0)
        return;

      row->row--;
      *span = pick_interior (self, *row, sample->start_ns, sample->end_ns, cancellable);
    }

  if (*span == nullptr || pv_event_is_observed ((*span)->site->event))
    return;

  /* A copy ends at the time of a sample, when the zone was open at the same depth. Consecutive zones of one
   * event may share a copy, so the one at @at_ns is preferred. */
  g_autoptr (CaptureSpan) copy = g_steal_pointer (span);
  CaptureRow zone_row = { PV_THREAD_LANE | copy->thread, row->row };
  const int64_t times_ns[] = { at_ns, copy->end_ns };

  for (guint i = 0; i < G_N_ELEMENTS (times_ns) && *span == nullptr; i++)
    {
      g_autoptr (CaptureSpan) zone = pick_interior (self, zone_row, times_ns[i], times_ns[i], cancellable);

      if (zone == nullptr || zone->site->event != copy->site->event)
        continue;

      *span = g_steal_pointer (&zone);
      *row = zone_row;
    }
}

guint
pv_stats_find_lock_owner (const CaptureStats *stats, guint event, guint waiter, int64_t at_ns)
{
  CaptureTrace *trace = capture_stats_get_trace (stats);
  const CaptureStall *stall = capture_catalog_get_stall (trace->catalog, event);
  guint owner =
      stall != nullptr ? capture_trace_find_thread (trace, &stall->owner, waiter, at_ns) : CAPTURE_NO_THREAD;

  return owner < stats->n_threads ? owner : CAPTURE_NO_THREAD;
}

CaptureSpan *
pv_lanes_find_state (PvLanes *self, guint thread, CaptureInterval range, GCancellable *cancellable)
{
  if (!pv_lanes_is_observed (self, thread))
    return nullptr;

  /* The states before and after may be much longer, and overlap the ends of the range. */
  int64_t margin_ns = (range.max_ns - range.min_ns) / 4;
  CaptureSpan *state = pick_interior (self, (CaptureRow){ PV_STATE_LANE | thread, CAPTURE_STATE_ROW_ALL },
                                      range.min_ns + margin_ns, range.max_ns - margin_ns, cancellable);

  if (state != nullptr)
    resolve_state (self, PV_STATE_LANE | thread, &state, range.min_ns + 2 * margin_ns, cancellable);

  return state;
}

CaptureSpan *
pv_lanes_find_owner_state (PvLanes *self, const CaptureSpan *span, GCancellable *cancellable)
{
  g_autoptr (CaptureSpan) wait =
      pick_interior (self, (CaptureRow){ PV_STATE_LANE | span->thread, CAPTURE_STATE_ROW_LOCK },
                     span->start_ns, span->end_ns, cancellable);
  guint owner =
      wait != nullptr
          ? pv_stats_find_lock_owner (pv_lanes_get_stats (self), wait->site->event->id, wait->thread,
                                      wait->start_ns + (wait->end_ns - wait->start_ns) / 2)
          : CAPTURE_NO_THREAD;

  if (owner == CAPTURE_NO_THREAD)
    return nullptr;

  return pv_lanes_find_state (self, owner, (CaptureInterval){ wait->start_ns, wait->end_ns }, cancellable);
}
