/* A direct-mapped cache of each event's colour, for the duration of one paint. */
#pragma once

#include "session/core/pv-session.h"

#include "pv-color.h"

#define PV_PALETTE_N_SLOTS 256

/* The fraction of the background that is mixed into events that do not match the search. */
#define PV_DIMMING 0.78

/* The fraction of the background in the colour of a sampled function. */
#define PV_FUNCTION_TINT 0.58

typedef struct
{
  const CaptureEvent *event; /* nullptr if it is newer than the statistics */
  PvColor color;
  bool is_dim;
} PvPaletteEntry;

/* Set the public fields and zero the others. */
typedef struct
{
  const CaptureStats *stats; /* of the whole trace */
  const PvTheme *theme;
  PvSession *search; /* may be nullptr */
  bool is_estimate;  /* for a sample lane: functions have tints of their colours, and zones are neutral */

  /*< private >*/
  guint keys[PV_PALETTE_N_SLOTS];
  PvPaletteEntry entries[PV_PALETTE_N_SLOTS];
} PvPalette;

/* Valid until the next call. */
const PvPaletteEntry *pv_palette_get (PvPalette *self, guint event);
