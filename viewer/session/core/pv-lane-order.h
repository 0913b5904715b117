/* Which lanes the timeline shows, and in what order. Lane ids are those of pv-lanes.h. Main thread only.
 *
 * Properties: "view" ("events" or "threads"), "sort" and "filter", which are strings so that a
 * GPropertyAction can set them; and "per-process", which gives each process its own event lanes. Signal
 * "changed": any property or lane state changed. */
#pragma once

#include "pv-lanes.h"

/* The values of "sort": "first", "name", "time", "min", "avg", "max" and "count". */
typedef enum
{
  PV_LANE_SORT_FIRST,
  PV_LANE_SORT_NAME,

  /* By a metric, descending and across groups. Threads are sorted by busy time. */
  PV_LANE_SORT_TIME,
  PV_LANE_SORT_MIN,
  PV_LANE_SORT_AVG,
  PV_LANE_SORT_MAX,
  PV_LANE_SORT_COUNT,
} PvLaneSort;

typedef enum
{
  PV_LANE_PINNED,    /* above the other lanes in both views, regardless of the filter */
  PV_LANE_HIDDEN,    /* mutually exclusive with pinned */
  PV_LANE_COLLAPSED, /* a thread that shows only its outermost zones */
  PV_N_LANE_STATES,
} PvLaneState;

#define PV_TYPE_LANE_ORDER (pv_lane_order_get_type ())
G_DECLARE_FINAL_TYPE (PvLaneOrder, pv_lane_order, PV, LANE_ORDER, GObject)

PvLaneOrder *pv_lane_order_new (void);

bool pv_lane_order_is_by_thread (PvLaneOrder *self);

/* Sets "view", unless that property has been set to a different value before. */
void pv_lane_order_set_default_view (PvLaneOrder *self, bool by_thread);

bool pv_lane_order_is_per_process (PvLaneOrder *self);
PvLaneSort pv_lane_order_get_sort (PvLaneOrder *self);
void pv_lane_order_set_sort (PvLaneOrder *self, PvLaneSort sort);

/* A cache for PvLaneLayout, indexed by event id: the 1-based position in the last sort by name, or 0. */
GArray *pv_lane_order_get_name_ranks (PvLaneOrder *self);

bool pv_lane_order_is_filtered (PvLaneOrder *self);
bool pv_lane_order_matches_event (PvLaneOrder *self, const CaptureEvent *event);
bool pv_lane_order_matches_name (PvLaneOrder *self, const char *name);

bool pv_lane_order_has_state (PvLaneOrder *self, guint lane, PvLaneState state);
void pv_lane_order_set_state (PvLaneOrder *self, guint lane, PvLaneState state, bool on);

/* Returns the guint ids of the pinned or the hidden lanes, in the order in which they entered @state. */
const GArray *pv_lane_order_list_lanes (PvLaneOrder *self, PvLaneState state);
void pv_lane_order_show_hidden (PvLaneOrder *self);

/* Whether the flame chart of @thread is expanded. Returns @default_value until it is set, or all threads are
 * collapsed or expanded. */
bool pv_lane_order_shows_samples (PvLaneOrder *self, guint thread, bool default_value);
void pv_lane_order_set_shows_samples (PvLaneOrder *self, guint thread, bool shows_samples);

/* The heading is that of @group or, if @group is nullptr, of @process. */
bool pv_lane_order_is_folded (PvLaneOrder *self, const char *group, guint process);
void pv_lane_order_set_folded (PvLaneOrder *self, const char *group, guint process, bool folded);

/* Collapses or expands every thread in the Threads view, or every heading in the Events view, including those
 * that appear later. Expanding also unfolds the headings of the Threads view. */
void pv_lane_order_collapse_all (PvLaneOrder *self, bool collapsed);
