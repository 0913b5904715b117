/* The instance struct of PvTimeline, shared by pv-timeline.c (drawing), pv-timeline-lanes.c (layout),
 * pv-timeline-input.c (pointer input), pv-timeline-range.c (range selection) and
 * pv-timeline-accessibility.c. */
#pragma once

#include "paint/pv-lane-layout.h"
#include "session/timeline/pv-bar-cache.h"
#include "session/timeline/pv-row-locator.h"
#include "session/timeline/pv-picker.h"

#include "ui/accessibility/pv-cursor.h"
#include "pv-lane-bar.h"
#include "pv-minimap.h"
#include "ui/accessibility/pv-accessible-proxy-list.h"
#include "pv-timeline.h"

typedef enum
{
  PV_DRAG_NONE,
  PV_DRAG_PAN,
  PV_DRAG_RANGE,
} PvDrag;

struct _PvTimeline
{
  AdwBin parent_instance;

  GtkWidget *controls;
  GtkLabel *sort_title;
  PvMinimap *minimap;
  GtkWidget *grid;
  GtkWidget *corner;
  GtkWidget *ruler;
  GtkWidget *labels;
  GtkWidget *plot;
  GtkWidget *scrollbar;
  GtkAdjustment *scroll;
  GtkWidget *tooltip;
  GtkLabel *tooltip_title;
  GtkLabel *tooltip_details;
  GtkWidget *hint;
  GtkWidget *legend;
  PvCursor *cursor;
  PvAccessibleProxyList *lane_list;
  PvLaneBar *lane_bar;
  GtkWidget *menu;
  GMenuModel *lanes_section;
  GMenuModel *views_section;

  PvSession *session;
  PvViewport *viewport;    /* owned by the session */
  PvSelection *selection;  /* owned by the session */
  PvLaneOrder *lane_order; /* owned by the session */
  PvBarCache *bars;
  PvPicker *picker;       /* for hovering */
  PvPicker *click_picker; /* separate, because a click can arrive before the hover query finishes */
  PvRowLocator *locator;
  PvSpanNavigator *navigator;

  PvPainter *painter;
  PvLaneLayout *layout;   /* nullptr until there are statistics */
  const PvBand *selected; /* points into the layout */
  const PvBand *heading;  /* points into the layout: the collapsed heading under the cursor */
  guint thread_lane;   /* the last of a thread's lanes to be selected, which the selection does not record */
  double other_view_y; /* the scroll offset of the inactive view (Events or Threads) */
  bool is_revealing;   /* scroll to the selected span when its row is known */
  bool is_clicking;    /* the selection is being changed by a click */
  bool fits_span;      /* a span was selected more recently than the range */

  CaptureSpan *announced_span; /* the last span that the cursor announced */
  guint lane_list_id;          /* set while the list of lanes is out of date */

  guint tick_id; /* set while following */
  guint idle_id; /* set after a viewport step, until the main loop has been idle */
  int64_t next_step_us;

  bool has_pointer;
  graphene_point_t pointer; /* in the coordinates of the plot, so negative over the labels or the ruler */
  GdkModifierType modifiers;
  PvDrag drag;
  PvDrag pending_drag;          /* the drag that starts if the pointer moves */
  graphene_point_t drag_offset; /* how much of the drag has been applied */
  double pinch_scale;           /* how much of the pinch has been applied */
  bool is_double_click;
  int64_t anchor_ns;   /* the fixed edge of the range that is being dragged */
  guint autoscroll_id; /* set while a range is dragged outside the plot */
  guint hint_id;
};

/* pv-timeline.c */

/* Returns the range that is drawn. It lags behind the viewport while bars are being fetched. */
const PvRange *pv_timeline_get_shown_range (PvTimeline *self);

/* Starts a query of @picker at the pointer. Returns false if the pointer is not over a lane in the plot. */
bool pv_timeline_pick_at_pointer (PvTimeline *self, PvPicker *picker);

/* Queries the item under the pointer again. */
void pv_timeline_update_hover (PvTimeline *self);

/* Returns text such as "from 31.200 s to 31.380 s", or that the view is following. */
char *pv_timeline_describe_view (PvTimeline *self);

void pv_timeline_configure_scroll (PvTimeline *self, double value);

/* Redraws everything except the labels. */
void pv_timeline_redraw (PvTimeline *self);

/* pv-timeline-lanes.c */

void pv_timeline_connect_lane_signals (PvTimeline *self);
void pv_timeline_update_layout (PvTimeline *self);

/* The heading or lane at @y in the plot's coordinates, or nullptr. For a lane, sets @row unless it is
 * nullptr. */
const PvBand *pv_timeline_get_band_at (PvTimeline *self, double y, CaptureRow *row);

/* Returns the heading above @band, or nullptr. */
const PvBand *pv_timeline_find_heading (PvTimeline *self, const PvBand *band);

/* Returns a lane's name and statistics. */
char *pv_timeline_describe_band (PvTimeline *self, const PvBand *band);

/* @band is a lane, or nullptr to clear the selection. */
void pv_timeline_select_band (PvTimeline *self, const PvBand *band);

/* Collapses or expands a heading or a thread. */
void pv_timeline_toggle_band (PvTimeline *self, const PvBand *band);

/* In the coordinates of the grid. */
void pv_timeline_show_menu_at (PvTimeline *self, double x, double y);

/* pv-timeline-range.c. These functions use the pointer's position. */

/* Returns whether the pointer is on an edge of the selected range. If so, stores the opposite edge in
 * @other_ns, which may be nullptr. */
bool pv_timeline_find_range_edge (PvTimeline *self, int64_t *other_ns);
bool pv_timeline_is_in_range (PvTimeline *self);
void pv_timeline_anchor_range (PvTimeline *self);
void pv_timeline_update_dragged_range (PvTimeline *self);

/* Shows the hint about dragging, unless the settings record that it has been shown. */
void pv_timeline_show_hint_once (PvTimeline *self);
void pv_timeline_hide_hint (PvTimeline *self);

/* pv-timeline-accessibility.c */

void pv_timeline_set_up_accessibility (PvTimeline *self);
void pv_timeline_queue_lane_list_update (PvTimeline *self);

/* pv-timeline-input.c */

void pv_timeline_add_controllers (PvTimeline *self);
