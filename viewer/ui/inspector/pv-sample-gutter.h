/* A gutter column of a source view that shows each line's share of the stack samples. It counts them on a
 * worker thread, and is hidden while the file has none. */
#pragma once

#include <gtksourceview/gtksource.h>

#include "capture-trace.h"

#define PV_TYPE_SAMPLE_GUTTER (pv_sample_gutter_get_type ())
G_DECLARE_FINAL_TYPE (PvSampleGutter, pv_sample_gutter, PV, SAMPLE_GUTTER, GtkSourceGutterRendererText)

/* @file is a file name of the trace. Either argument may be nullptr, for no samples. */
void pv_sample_gutter_show (PvSampleGutter *self, CaptureStats *scope, const char *file);
