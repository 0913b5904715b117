/* Turns the lanes of tasks into tracks: each row of tasks gets a row below it for each depth of their zones.
 */
#include "capture-lane-traversal-private.h"
#include "capture-tree-walk.h"

/* With many tracks, deep zones would make the lane too tall to find a task in. */
constexpr guint MAX_LANE_ROWS = 96;

/* Returns the number of depths in the trees of each task event, by event id. */
static guint *
measure_trees (const CaptureStats *whole, guint n_events)
{
  guint *n_depths = g_new0 (guint, n_events + 1);

  for (guint i = 0; i < whole->n_processes; i++)
    {
      g_auto (CaptureTreeWalk) walk = capture_tree_walk_start (whole->task_roots[i], nullptr);
      guint event = 0;

      while (capture_tree_walk_next (&walk))
        {
          event = walk.depth == 1 ? walk.node->event->id : event;
          n_depths[event] = MAX (n_depths[event], walk.depth);
        }
    }

  return n_depths;
}

void
capture_lanes_add_task_tracks (CaptureLanes *self, const CaptureStats *whole)
{
  guint n_events = ((const CaptureStatsPrivate *) whole)->event_stats->len;
  g_autofree guint *n_depths = measure_trees (whole, n_events);

  for (guint i = 0; i < self->lanes->len; i++)
    {
      CaptureLane *lane = &g_array_index (self->lanes, CaptureLane, i);
      guint first_source = lane->first_source;
      guint event =
          lane->n_sources > 0
              ? g_array_index (self->sources, CaptureLaneSource, first_source).row_key / CAPTURE_LANE_MAX_ROWS
              : n_events;
      guint height = MIN (n_depths[MIN (event, n_events)], CAPTURE_MAX_TRACK_DEPTHS);

      if (height <= 1)
        continue;

      height = MIN (height, MAX_LANE_ROWS / lane->n_rows);
      lane->first_source = self->sources->len;
      for (guint j = 0; j < lane->n_sources * height; j++)
        {
          CaptureLaneSource source =
              g_array_index (self->sources, CaptureLaneSource, first_source + j / height);

          source.row_key =
              capture_get_track_row_key (event, source.row_key % CAPTURE_LANE_MAX_ROWS, j % height);
          source.row = source.row * height + j % height;
          g_array_append_val (self->sources, source);
        }

      lane->n_sources *= height;
      lane->n_rows *= height;
    }
}
