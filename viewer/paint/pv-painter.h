/* The state that all painting shares: the theme, sizes derived from the font, and a cache of shaped text.
 * Sizes are in cairo's user units. Not thread-safe. */
#pragma once

#include <pango/pangocairo.h>

#include "pv-color.h"

typedef enum
{
  PV_FONT_NORMAL,
  PV_FONT_HEADING,
  PV_FONT_SMALL,    /* for numbers */
  PV_FONT_ESTIMATE, /* small and italic */
  PV_N_FONTS,
} PvFont;

typedef struct
{
  int padding;
  int line_height;
  int small_line_height;
  int ruler_height;
  int group_height;
  int lane_height;         /* of a lane with one row */
  int bar_height;          /* in a lane with one row */
  int row_height;          /* from one stacked row to the next */
  int metric_column_width; /* of each of the four columns beside a lane */
  int labels_width;
} PvMetrics;

typedef struct
{
  const PvTheme *theme;
  PvMetrics metrics;

  /*< private >*/
  PangoContext *context;
  GHashTable *layouts[PV_N_FONTS];
} PvPainter;

/* Uses the font of @context. Create a new painter when that changes. */
PvPainter *pv_painter_new (PangoContext *context, const PvTheme *theme);
void pv_painter_free (PvPainter *self);

/* @text is not markup. The painter owns the layout, which is valid until the next call. */
PangoLayout *pv_painter_get_layout (PvPainter *self, PvFont font, const char *text);
int pv_painter_measure_text (PvPainter *self, PvFont font, const char *text);

/* Draws one line with the current source, centred vertically on @middle_y and ellipsized to @width. */
void pv_painter_draw_text (PvPainter *self,
                           cairo_t *cr,
                           PvFont font,
                           const char *text,
                           PangoAlignment alignment,
                           double x,
                           double middle_y,
                           double width);

/* Whether @cr draws a document. Its viewers would blur a scaled image, and show seams where it repeats. */
bool pv_is_vector_target (cairo_t *cr);

void pv_fill_rectangle (cairo_t *cr, double x, double y, double width, double height);

/* Appends to the current path, without filling it. */
void pv_add_rounded_rectangle (cairo_t *cr, double x, double y, double width, double height, double radius);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvPainter, pv_painter_free)
