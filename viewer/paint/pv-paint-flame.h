/* Paints a flame graph with its root at the top, in time proportional to the frames that are at least one
 * pixel wide and their children. */
#pragma once

#include "session/core/pv-session.h"
#include "session/tabs/pv-flame.h"

#include "pv-painter.h"

/* A triangle at the left end of a frame, which repeats as a shape what the style encodes as a colour. */
typedef struct
{
  int direction; /* 1 points up, -1 down, and 0 is no triangle */
  bool is_filled;
} PvFlameMark;

/* Callbacks that style frames. nullptr selects the default. */
typedef struct
{
  /* Must be light enough for black text. Called only for frames with an event. Default: the event's
   * colour. */
  PvColor (*get_color) (const PvFrame *frame, gpointer data);
  /* Returns the text after the name, which is shown if it fits. Default: the frame's time. */
  char *(*format_value) (const PvFrame *frame, gpointer data);
  /* Returns the tooltip's plain text below the name. Default: pv_flame_describe_frame(). */
  char *(*describe) (const PvFrame *frame, gpointer data);
  PvFlameMark (*get_mark) (const PvFrame *frame, gpointer data);
  gpointer data;
  PvSession *search; /* frames that do not match its search are dimmed */
} PvFlameStyle;

typedef struct
{
  const PvFlame *flame;
  const PvFlameStyle *style;
  double from_ns; /* the visible range */
  double to_ns;
  double scroll_y;
  double width;
  double height;
  const CaptureEvent *selected; /* its frames are outlined; may be nullptr */
  const PvFrame *cursor;        /* outlined more strongly; may be nullptr */
} PvFlameScene;

int pv_flame_get_row_height (const PvPainter *painter);
void pv_paint_flame (PvPainter *painter, cairo_t *cr, const PvFlameScene *scene);

/* Returns the frame at (@x, @y), or nullptr. */
const PvFrame *pv_flame_scene_pick (const PvFlameScene *scene, const PvPainter *painter, double x, double y);
