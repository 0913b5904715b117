#include "capture-color.h"

/* Hues 15 degrees apart in OKLCH. Neighbours also differ in lightness, and the yellows are lighter so that
 * they do not look brown. */
static const guint32 palette[] = {
  0xec7380, 0xfe9a8a, 0xee814c, 0xfeaa62, 0xeea730, 0xeec759, 0xcdc33c, 0xb9d167,
  0x7dbc56, 0x76d38c, 0x0cbb88, 0x2bd5bc, 0x0db5b5, 0x08d0e8, 0x05aedc, 0x6ac3fe,
  0x59a0f9, 0x9eb6fe, 0x968ff7, 0xc5a6fe, 0xc17fde, 0xe998e2, 0xde75b4, 0xff92b5,
};

/* FNV-1a, including the terminator. g_str_hash() is not guaranteed to be stable. */
static guint32
add_to_hash (guint32 hash, const char *text)
{
  do
    hash = (hash ^ (guchar) *text) * 16777619U;
  while (*text++ != '\0');

  return hash;
}

guint32
capture_get_event_color (const CaptureEvent *event)
{
  guint32 hash = add_to_hash (add_to_hash (2166136261U, event->group), event->name);

  return palette[(hash ^ (hash >> 16)) % G_N_ELEMENTS (palette)];
}
