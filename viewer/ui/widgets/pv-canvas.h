/* A drawing area with pan, zoom, selection and immediate tooltips. It keeps a painter in sync with the font
 * and the theme, and translates pointer and key events into calls of its owner's PvCanvasFuncs.
 *
 * Actions: canvas.zoom (i), canvas.reset, canvas.step ((ii)), canvas.pan ((ii)), canvas.step-rank (i) and
 * canvas.open. */
#pragma once

#include <adwaita.h>

#include "paint/pv-painter.h"

#include "ui/accessibility/pv-cursor.h"

/* Coordinates and distances are in pixels. */
typedef struct
{
  void (*paint) (gpointer owner, cairo_t *cr, int width, int height);
  void (*resize) (gpointer owner); /* also when the painter has changed */

  /* Returns the title of what is at this point, or nullptr, and sets @details. Both are plain text. */
  char *(*describe) (gpointer owner, double x, double y, char **details);

  void (*pick) (gpointer owner, double x, double y);
  void (*step) (gpointer owner, int right, int down); /* an arrow key */
  void (*open) (gpointer owner);                      /* a double click, or Enter */
  void (*pan) (gpointer owner, double right, double down);
  void (*zoom) (gpointer owner, double factor, double x, double y);
  void (*reset) (gpointer owner);

  PvCursorFunc describe_selected;
  void (*step_rank) (gpointer owner, int down); /* a page key; may be nullptr */
} PvCanvasFuncs;

#define PV_TYPE_CANVAS (pv_canvas_get_type ())
G_DECLARE_FINAL_TYPE (PvCanvas, pv_canvas, PV, CANVAS, AdwBin)

/* Call once. @owner must outlive the canvas. @name is the accessible name. */
void pv_canvas_set_funcs (PvCanvas *self, const PvCanvasFuncs *funcs, gpointer owner, const char *name);

/* Valid until control returns to the main loop. */
PvPainter *pv_canvas_get_painter (PvCanvas *self);

/* Queues a redraw and updates the tooltip. */
void pv_canvas_refresh (PvCanvas *self);

/* Sets the accessible description. */
void pv_canvas_set_description (PvCanvas *self, const char *description);
