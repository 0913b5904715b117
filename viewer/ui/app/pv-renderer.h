/* Selects the GSK renderer. Without a GPU, a frame takes ten times as long with the default renderer as with
 * the cairo renderer. */
#pragma once

#include <gtk/gtk.h>

/* Selects cairo for @display if its OpenGL is in software and GSK_RENDERER is unset. Call it before the first
 * window is shown. */
void pv_renderer_choose (GdkDisplay *display);
