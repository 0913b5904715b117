/* Assigns each event a stable colour, shared by the viewer and the reports. */
#pragma once

#include "capture-trace.h"

/* 0xRRGGBB, from the group and the name alone. */
guint32 capture_get_event_color (const CaptureEvent *event);
