/* Hit-tests a point of a lane on a worker, and describes the result. Main thread only. Signal "changed":
 * there is a new result. */
#pragma once

#include "session/core/pv-session.h"

typedef struct
{
  const CaptureEvent *event; /* nullptr over a gap in a thread's lane */
  CaptureRow row;
  CaptureSpan *span;    /* nullptr over a gap */
  int64_t idle_from_ns; /* the gap, as capture_lanes_find_idle() gives it */
  int64_t idle_to_ns;
  uint64_t n_lost; /* records that were dropped around this time */

  /* The number of a signal's spans within a few pixels of the pointer, and the range of their values. */
  uint64_t n_nearby;
  double min_nearby;
  double max_nearby;

  /* Needed only for a state or a sampled frame. */
  CaptureTrace *trace;
  const char *stack_details; /* from pv_describe_observed_stack(), or nullptr */
} PvPick;

#define PV_TYPE_PICKER (pv_picker_get_type ())
G_DECLARE_FINAL_TYPE (PvPicker, pv_picker, PV, PICKER, GObject)

PvPicker *pv_picker_new (PvSession *session);

/* Picks at @fraction of a view that shows @range in @width_px, with a tolerance of a few pixels. @row is
 * numbered as in pv-lanes.h. */
void
pv_picker_request (PvPicker *self, CaptureRow row, const PvRange *range, double fraction, double width_px);
void pv_picker_clear (PvPicker *self);

/* Returns nullptr if there is no result. Valid until "changed". */
const PvPick *pv_picker_get_pick (PvPicker *self);

/* Return the first line and the remaining lines of a tooltip, as plain text. */
char *pv_pick_describe_title (const PvPick *pick);
char *pv_pick_describe_details (const PvPick *pick, const CaptureStats *stats);
