/* Event colours and the light, dark and high-contrast themes. Thread-safe. */
#pragma once

#include <cairo.h>

#include "capture-trace.h"

/* 0xRRGGBB */
typedef guint32 PvColor;

typedef struct
{
  PvColor background;
  PvColor band; /* the background of a heading */
  PvColor text;
  PvColor accent;
  PvColor alarm;
  PvColor neutral;  /* of a frame within its budget; light enough for black text */
  PvColor activity; /* the minimap's columns */
  bool is_high_contrast;
} PvTheme;

const PvTheme *pv_theme_get (bool dark);
const PvTheme *pv_theme_get_high_contrast (bool dark);

/* Sets the source to the text colour at @alpha, for secondary text and lines. High-contrast themes raise
 * @alpha. */
void pv_theme_set_foreground (cairo_t *cr, const PvTheme *theme, double alpha);

/* Depends only on the event's group and name, so it is the same in every view and run. Every colour is light
 * enough for black text, and contrasts with both themes' backgrounds. */
PvColor pv_event_get_color (const CaptureEvent *event);

void pv_color_set_source (cairo_t *cr, PvColor color, double alpha);
