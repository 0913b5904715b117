/* The vertical layout of the timeline's headings and lanes: first the pinned lanes, then the others as a
 * PvLaneOrder specifies. It is immutable: create a new one when the statistics or the order change. Creation
 * is O(n log n) in the number of lanes, and must run on the PvLaneOrder's thread. */
#pragma once

#include "session/core/pv-lane-order.h"

#include "pv-painter.h"

/* A heading, an event's lane, or one of a thread's lanes: its zones, its state strip or its flame chart. */
typedef struct
{
  int y;
  int height;

  /* In a lane, exactly one of these is set. */
  const CaptureEventStats *lane;
  const CaptureThread *thread;
  guint id;          /* as in pv-lanes.h */
  guint n_rows;      /* 0 for a heading */
  guint n_full_rows; /* further rows are thin */
  int first_row_y;
  int row_height;
  int thin_row_height;
  bool is_continued;           /* the next band is of the same thread */
  bool shows_name;             /* the first band of a thread */
  const CaptureProcess *owner; /* of a per-process lane or a thread; or nullptr */
  bool shows_owner;            /* no heading names the owner, so the label does */

  /* In a heading, exactly one of these is set. */
  const char *group;
  const CaptureProcess *process;
  bool has_only_logs;

  guint n_hidden; /* lanes under a folded heading, or rows that a thread's lane omits. A state strip omits
                     those of its collapsed flame chart */
} PvBand;

typedef struct
{
  CaptureStats *stats;
  PvLanes *lanes;
  bool by_thread;
  bool is_per_process; /* there are several processes, each with its own event lanes */
  PvLaneSort sort;
  PvBand *bands;
  guint n_bands;
  int height;
  int pinned_height;
  guint n_primary_processes; /* see capture_stats_is_primary_process() */
  guint n_filtered;          /* lanes that the filter excludes */
} PvLaneLayout;

/* @stats are of the whole trace, and @scoped provides the values to sort by. With nullptr for @lane_order and
 * @scoped, the result is the default Events view. */
PvLaneLayout *pv_lane_layout_new (CaptureStats *stats,
                                  PvLanes *lanes,
                                  PvLaneOrder *lane_order,
                                  const CaptureStats *scoped,
                                  const PvMetrics *metrics);
void pv_lane_layout_free (PvLaneLayout *self);

/* Returns the index of the first band that ends below @y, or n_bands. O(log n). */
guint pv_lane_layout_search (const PvLaneLayout *self, double y);

/* Returns nullptr if @lane is not in the layout. O(n). */
const PvBand *pv_lane_layout_find (const PvLaneLayout *self, guint lane);

/* Returns the event lane, never the thread lane, that shows @event on @thread, which may be PV_ANY_THREAD.
 * That lane need not be in the layout. */
guint pv_lane_layout_choose_lane (const PvLaneLayout *self, const CaptureEvent *event, guint thread);

/* Returns the band that corresponds to @band of another layout, or nullptr. */
const PvBand *pv_lane_layout_find_equivalent (const PvLaneLayout *self, const PvBand *band);

/* Returns the height that does not scroll: that of the pinned lanes, or 0 if they would take most of
 * @view_height. */
int pv_lane_layout_get_fixed_height (const PvLaneLayout *self, double view_height);

/* Returns the CaptureRow entries that intersect from_y <= y < to_y. */
GArray *pv_lane_layout_list_rows (const PvLaneLayout *self, double from_y, double to_y);

/* The vertical extent of the bars in @row. */
int pv_band_get_bar_y (const PvBand *self, guint row);
int pv_band_get_bar_height (const PvBand *self, guint row);

/* Returns the row that is nearest to @y. */
guint pv_band_get_row_at (const PvBand *self, double y);

static inline bool
pv_band_is_heading (const PvBand *self)
{
  return self->n_rows == 0;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvLaneLayout, pv_lane_layout_free)
