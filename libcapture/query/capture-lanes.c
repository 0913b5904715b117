/* Assigns each lane's rows to the streams that have spans of its event. */
#include "capture-lane-traversal-private.h"

/* A stream that needs rows in a lane. */
typedef struct
{
  guint lane;
  const CaptureEventUse *use;
} LaneUse;

/* The sort is stable, so a lane's uses stay in the order of their streams. */
static int
compare_lane_uses (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const LaneUse *) a)->lane, ((const LaneUse *) b)->lane);
}

/* A row is reused only after its thread has ended. A live thread may emit a span at any time, and spans that
 * are already drawn must not move when it does. */
static guint
allocate_row (CaptureLane *lane, int64_t *busy_until_ns, const CaptureEventUse *use)
{
  guint row = 0;

  while (row < lane->n_rows && busy_until_ns[row] >= use->first_ns)
    row++;

  if (row == CAPTURE_LANE_MAX_ROWS)
    row = lane->n_sources % CAPTURE_LANE_MAX_ROWS;
  else if (row == lane->n_rows)
    busy_until_ns[lane->n_rows++] = 0;

  busy_until_ns[row] = MAX (busy_until_ns[row], MAX (use->end_ns, use->first_ns));
  return row;
}

/* With a nullptr @get_lane_index, an event's lane has its id. */
static CaptureLanes *
assign_rows (CaptureStats *whole, CaptureLaneIndexFunc *get_lane_index, gpointer user_data)
{
  const CaptureStatsPrivate *stats = (const CaptureStatsPrivate *) whole;
  CaptureLanes *self = g_atomic_rc_box_new0 (CaptureLanes);
  g_autoptr (GArray) lane_uses = g_array_sized_new (false, false, sizeof (LaneUse), stats->uses->len);
  int64_t busy_until_ns[CAPTURE_LANE_MAX_ROWS] = { 0 };

  for (guint i = 0; i < stats->uses->len; i++)
    {
      const CaptureEventUse *use = &g_array_index (stats->uses, CaptureEventUse, i);
      guint process = capture_stats_get_stream_process (whole, use->stream);
      LaneUse lane_use = { get_lane_index != nullptr ? get_lane_index (process, use->event, user_data)
                                                     : use->event,
                           use };

      g_array_append_val (lane_uses, lane_use);
    }

  self->trace = capture_trace_ref (stats->trace);
  self->sources = g_array_new (false, false, sizeof (CaptureLaneSource));
  self->lanes = g_array_new (false, true, sizeof (CaptureLane));
  self->budgets_ns = g_array_new (false, true, sizeof (int64_t));
  g_array_set_size (self->budgets_ns, stats->event_stats->len);
  g_array_sort (lane_uses, compare_lane_uses);

  for (guint i = 0; i < lane_uses->len; i++)
    {
      const LaneUse *lane_use = &g_array_index (lane_uses, LaneUse, i);
      const CaptureEventUse *use = lane_use->use;

      g_array_set_size (self->lanes, lane_use->lane + 1);
      CaptureLane *lane = &g_array_index (self->lanes, CaptureLane, lane_use->lane);
      if (lane->n_sources == 0)
        lane->first_source = self->sources->len;

      for (guint level = 0; level < MIN (use->n_levels, CAPTURE_LANE_MAX_ROWS); level++)
        {
          CaptureLaneSource source = { use->stream, capture_get_event_row_key (use->event, level),
                                       allocate_row (lane, busy_until_ns, use) };

          g_array_append_val (self->sources, source);
          lane->n_sources++;
        }
    }

  return self;
}

/* Where processes differ the lowest budget applies, so that no lane's late frame is hidden in a cluster. */
static void
add_budgets (CaptureLanes *self, const CaptureEventStats *const *signals, guint n_signals)
{
  for (guint i = 0; i < n_signals; i++)
    {
      int64_t *lowest_ns = &g_array_index (self->budgets_ns, int64_t, signals[i]->event->id);
      int64_t budget_ns = signals[i]->figures.budget_ns;

      if (budget_ns > 0 && (*lowest_ns == 0 || budget_ns < *lowest_ns))
        *lowest_ns = budget_ns;
    }
}

CaptureLanes *
capture_lanes_new (CaptureStats *whole)
{
  CaptureLanes *self = assign_rows (whole, nullptr, nullptr);

  add_budgets (self, whole->signals, whole->n_signals);
  return self;
}

CaptureLanes *
capture_lanes_new_by_process (CaptureStats *whole, CaptureLaneIndexFunc *get_lane_index, gpointer user_data)
{
  const CaptureProcessStats *processes = capture_stats_get_per_process (whole);
  CaptureLanes *self = assign_rows (whole, get_lane_index, user_data);

  for (guint i = 0; i < whole->n_processes; i++)
    add_budgets (self, processes[i].signals, processes[i].n_signals);

  return self;
}

CaptureLanes *
capture_lanes_new_by_thread (CaptureStats *whole)
{
  const GArray *trees = ((const CaptureStatsPrivate *) whole)->trees;
  CaptureLanes *self = g_atomic_rc_box_new0 (CaptureLanes);

  self->trace = capture_trace_ref (capture_stats_get_trace (whole));
  self->stream_kind = CAPTURE_STREAM_ZONES;
  self->lanes = g_array_new (false, true, sizeof (CaptureLane));
  for (guint i = 0; i < whole->n_threads; i++)
    g_array_append_vals (self->lanes,
                         &(CaptureLane){ .n_rows = g_array_index (trees, CaptureStreamTree, i).n_depths }, 1);

  return self;
}

static void
clear_lanes (gpointer data)
{
  CaptureLanes *self = data;

  g_clear_pointer (&self->sources, g_array_unref);
  g_clear_pointer (&self->budgets_ns, g_array_unref);
  g_clear_pointer (&self->uses, g_array_unref);
  g_array_unref (self->lanes);
  capture_trace_unref (self->trace);
}

void
capture_lanes_unref (CaptureLanes *self)
{
  g_atomic_rc_box_release_full (self, clear_lanes);
}

guint
capture_lanes_get_n_rows (CaptureLanes *self, guint lane)
{
  return lane < self->lanes->len ? g_array_index (self->lanes, CaptureLane, lane).n_rows : 0;
}
