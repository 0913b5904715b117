/* Resolves addresses to source locations and inlined functions. A lookup indexes its compilation unit on
 * first use. Not thread-safe. */
#pragma once

#include "capture-module.h"
#include "capture-symbol-table-private.h"

typedef struct _CaptureDebugInfo CaptureDebugInfo;

/* @dwarf and @symbols must outlive the result. */
CaptureDebugInfo *capture_debug_info_new (Dwarf *dwarf, CaptureSymbolTable *symbols);
void capture_debug_info_free (CaptureDebugInfo *self);

/* Appends the CaptureSourceFrame values at @address, outermost first. It appends none if no unit contains
 * @address, and one without a name if no function does. */
void capture_debug_info_append_frames (CaptureDebugInfo *self, uint64_t address, GArray *frames);
