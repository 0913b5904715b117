#include "config.h"

#include "base/capture-color.h"
#include "pv-color.h"

const PvTheme *
pv_theme_get (bool dark)
{
  static const PvTheme themes[] = {
    { .background = 0xffffff,
      .band = 0xf5f4f3,
      .text = 0x2e2e32,
      .accent = 0x3584e4,
      .alarm = 0xc01c28,
      .neutral = 0xd0cfca,
      .activity = 0xb4c0d0 },
    { .background = 0x1e1e1e,
      .band = 0x2a2a2a,
      .text = 0xf2f2f2,
      .accent = 0x62a0ea,
      .alarm = 0xff7b63,
      .neutral = 0x9a9996,
      .activity = 0x56606e },
  };

  return &themes[dark ? 1 : 0];
}

const PvTheme *
pv_theme_get_high_contrast (bool dark)
{
  static const PvTheme themes[] = {
    { .background = 0xffffff,
      .band = 0xe6e5e3,
      .text = 0x000000,
      .accent = 0x1a5fb4,
      .alarm = 0xa51d2d,
      .neutral = 0xc0bfbc,
      .activity = 0x5e6b7d,
      .is_high_contrast = true },
    { .background = 0x1e1e1e,
      .band = 0x383838,
      .text = 0xffffff,
      .accent = 0x99c1f1,
      .alarm = 0xff9c8a,
      .neutral = 0xc0bfbc,
      .activity = 0xa3b0c2,
      .is_high_contrast = true },
  };

  return &themes[dark ? 1 : 0];
}

void
pv_theme_set_foreground (cairo_t *cr, const PvTheme *theme, double alpha)
{
  pv_color_set_source (cr, theme->text, theme->is_high_contrast ? MIN (3.5 * alpha, 1) : alpha);
}

PvColor
pv_event_get_color (const CaptureEvent *event)
{
  return capture_get_event_color (event);
}

void
pv_color_set_source (cairo_t *cr, PvColor color, double alpha)
{
  cairo_set_source_rgba (cr, (color >> 16) / 255.0, ((color >> 8) & 0xff) / 255.0, (color & 0xff) / 255.0,
                         alpha);
}
