/* Renders the timeline as PNG, SVG or PDF, with its ruler, lanes, bookmarks and a caption. It needs no
 * display. Call pv_picture_new(), and then pv_picture_print(), which may run on another thread. */
#pragma once

#include <stdio.h>

#include "session/core/pv-range.h"

#include "pv-lane-layout.h"

typedef struct
{
  const char *type;    /* "png", "svg" or "pdf" */
  CaptureStats *stats; /* of the whole trace */
  PvLanes *lanes;
  CaptureStats *scoped; /* for the labels */
  PvLaneOrder *lane_order;
  PvRange range;
  int width; /* of the whole picture, in user units; a PNG has two pixels per unit */
  bool is_dark;
  const PangoFontDescription *font; /* nullptr for the default */
  int64_t selected_from_ns;         /* as in a PvScene */
  int64_t selected_to_ns;
} PvPictureOptions;

typedef struct _PvPicture PvPicture;

/* Lays out the lanes and references what printing needs. Call it on the thread of the PvLaneOrder. */
PvPicture *pv_picture_new (const PvPictureOptions *options);
void pv_picture_free (PvPicture *self);

/* A CapturePrintFunc for a PvPicture. Queries the trace, and may block on disk I/O. */
bool pv_picture_print (FILE *out, gpointer picture, GCancellable *cancellable, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvPicture, pv_picture_free)
