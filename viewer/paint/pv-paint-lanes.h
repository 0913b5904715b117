/* Paints the timeline on any cairo surface, in four parts: the labels and the plot, and above them the corner
 * and the ruler. It runs no queries: the caller supplies the bars in a PvScene. */
#pragma once

#include "session/timeline/pv-picker.h"

#include "pv-lane-layout.h"

/* The input of one paint. All pointers are borrowed. The fields from bars on are optional. */
typedef struct
{
  const PvLaneLayout *layout;
  const PvRange *range;
  double width; /* of the plot */
  double height;
  double scroll_y;
  int scale; /* device pixels per user unit */

  const PvBars *bars;

  const GArray *losses;   /* of CaptureLoss */
  const PvBand *selected; /* of the layout */
  const PvPick *hovered;

  const GArray *slow_spans;   /* of PvSlowSpan, which are marked */
  const CaptureStats *scoped; /* for the labels; nullptr for those of the whole trace */

  const CaptureSpan *span; /* is outlined in each of span_rows */
  const CaptureRow *span_rows;
  guint n_span_rows;

  int64_t selected_from_ns; /* equal to the next if no range is selected */
  int64_t selected_to_ns;

  PvSession *search; /* events that do not match its search are dimmed */

  const GArray *bookmarks;  /* of CaptureBookmark */
  const GArray *flow_ends;  /* of PvFlowEnd: the other ends of span's flows */
  const GArray *path_marks; /* of PvPathMark: span's critical path */
} PvScene;

void pv_paint_plot (PvPainter *painter, cairo_t *cr, const PvScene *scene);

/* Paints the ruler, with the bookmarks and with the selected range and its duration. */
void pv_paint_scene_ruler (PvPainter *painter, cairo_t *cr, const PvScene *scene);

/* Both are PvMetrics.labels_width wide. The corner is above the labels, to the left of the ruler. */
void pv_paint_labels (PvPainter *painter, cairo_t *cr, const PvScene *scene);
void pv_paint_corner (PvPainter *painter, cairo_t *cr, const PvScene *scene);

/* Returns the title of a heading. */
char *pv_describe_heading (const PvLaneLayout *layout, const PvBand *band);

/* Returns the sort order of the column title at @x, or PV_LANE_SORT_FIRST if there is none. */
PvLaneSort pv_corner_get_sort_at (const PvMetrics *metrics, double x);
