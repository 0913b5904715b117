#include "config.h"

#include "pv-palette.h"

#include "trace/capture-info.h"
#include "trace/capture-trace-internal.h"

/* The fraction of the background in the colour of a zone around sampled functions. */
constexpr double ZONE_TINT = 0.88;

static PvColor
mix_colors (PvColor color, PvColor background, double fraction)
{
  PvColor mixed = 0;

  for (int shift = 0; shift < 24; shift += 8)
    mixed |=
        (PvColor) (((color >> shift) & 0xff) * (1 - fraction) + ((background >> shift) & 0xff) * fraction)
        << shift;

  return mixed;
}

const PvPaletteEntry *
pv_palette_get (PvPalette *self, guint event)
{
  guint slot = event % PV_PALETTE_N_SLOTS;
  PvPaletteEntry *entry = &self->entries[slot];

  if (self->keys[slot] == event + 1)
    return entry;

  const CaptureEventStats *lane = capture_stats_find_event (self->stats, event);
  const CaptureEvent *found =
      self->is_estimate ? capture_catalog_get_event (capture_stats_get_trace (self->stats)->catalog, event)
      : lane != nullptr ? lane->event
                        : nullptr;
  self->keys[slot] = event + 1;
  *entry = (PvPaletteEntry){ .color = self->theme->neutral };
  if (found == nullptr)
    return entry;

  entry->event = found;
  entry->color = pv_event_get_color (found);
  if (self->is_estimate)
    entry->color = found->kind == CAPTURE_EVENT_STACK_FRAME
                       ? mix_colors (entry->color, self->theme->background, PV_FUNCTION_TINT)
                       : mix_colors (self->theme->text, self->theme->background, ZONE_TINT);

  entry->is_dim = !pv_session_matches_search (self->search, found);
  if (entry->is_dim)
    entry->color = mix_colors (entry->color, self->theme->background, PV_DIMMING);

  return entry;
}
