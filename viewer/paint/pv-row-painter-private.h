/* How the timeline lays out, paints and labels the lane of each event kind: a table that parallels
 * capture_event_classes. A new kind needs a row in pv-row-painter.c, and new functions only if no existing
 * row looks right. The table is constant and lookups are O(1). There is one indirect call for each row of a
 * lane, and none for each bar. */
#pragma once

#include "pv-paint-spans.h"

/* Vertical spacing, in user units: between the rows of a lane, and above and below all of them. */
constexpr int PV_ROW_GAP = 2;
constexpr int PV_LANE_PADDING = 4;

/* The columns of a lane label: minimum, mean, maximum and count. */
constexpr int PV_N_LABEL_COLUMNS = 4;

/* One row of a lane. All pointers are borrowed. */
typedef struct
{
  PvRowBox box;
  const CaptureEventStats *lane; /* of the whole trace; nullptr in a thread's lane */
  const GArray *bars;            /* CaptureBar; may have been queried for another range or width */
  const GArray *pauses;          /* CapturePause, or nullptr */
  const CaptureSpan *hovered;    /* the span of this row under the pointer, or nullptr */

  PvPalette *palette; /* for a row that has spans of several events */

  /* For a thread's observed lanes. */
  guint lane_id;
  const PvBars *all_bars;
  PvPalette *estimate_palette;
} PvRowData;

/* The second line of a lane label. The caller frees the strings; those that are nullptr are not drawn. */
typedef struct
{
  char *columns[PV_N_LABEL_COLUMNS];
  char *summary; /* right-aligned across all columns */
} PvLaneLabel;

typedef void PvPaintRowFunc (PvPainter *painter, cairo_t *cr, const PvRowData *row);

/* Fills a square of @size at (@x, @y). The caller has set the event's colour as the source. */
typedef void PvPaintSwatchFunc (PvPainter *painter, cairo_t *cr, double x, double y, double size);

typedef struct
{
  /* Returns the distance from one row to the next, including PV_ROW_GAP, in a lane with @n_rows. */
  int (*get_row_height) (const PvMetrics *metrics, guint n_rows);
  guint max_full_rows;     /* further rows are thin; 0 for no limit */
  bool supports_thin_rows; /* all rows are thin if there are more processes than rows */

  PvPaintRowFunc *paint_row;
  bool paints_hover; /* paint_row highlights the hovered span. Otherwise the caller outlines it */

  /* The symbol before the event's name. Its shape identifies the kind without colour. */
  PvPaintSwatchFunc *paint_swatch;

  /* Fills the zeroed @label. @metrics is nullptr if the event does not occur in the scope. */
  void (*format_label) (const CaptureFigures *metrics, PvLaneLabel *label);
} PvRowPainter;

/* Accepts an event of any kind, and never returns nullptr. */
const PvRowPainter *pv_row_painter_get (const CaptureEvent *event);
const PvRowPainter *pv_row_painter_get_for_kind (CaptureEventKind kind);

/* pv-row-painter-signals.c */
PvPaintRowFunc pv_paint_counter_row;
PvPaintRowFunc pv_paint_frame_row;
PvPaintRowFunc pv_paint_mark_row;
PvPaintRowFunc pv_paint_log_row;
PvPaintSwatchFunc pv_paint_mark_swatch;
PvPaintSwatchFunc pv_paint_log_swatch;
