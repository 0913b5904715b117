/* Resolves locations to stack frames, also after their process has exited. It loads a binary's symbols and
 * debug information on first use, which may block for long; a location that it has seen costs a hash lookup.
 *
 * One thread at a time, which need not be the thread that unwinds. */
#pragma once

#include "capture-binary-cache.h"
#include "format/capture-thread-state.h"

typedef struct _CaptureSymbolizer CaptureSymbolizer;

CaptureSymbolizer *capture_symbolizer_new (void);
void capture_symbolizer_free (CaptureSymbolizer *self);

/* Appends to @frames the const CaptureStackFrame pointers of @locations, innermost first: one for each
 * location, after one for each function that is inlined there. Frames are interned and immutable, and live as
 * long as the symbolizer. */
void capture_symbolizer_append_frames (CaptureSymbolizer *self,
                                       const CaptureLocation *locations,
                                       guint n_locations,
                                       GPtrArray *frames);

/* Returns the name of the function at @location from the symbol tables alone, which is cheaper, or nullptr.
 * The text lives as long as the symbolizer. */
const char *capture_symbolizer_find_function (CaptureSymbolizer *self, CaptureLocation location);

/* Returns the name of the variable that contains @location, such as "cache_lock" or "item_locks+0x28", or
 * nullptr. The text lives as long as the symbolizer. */
const char *capture_symbolizer_find_variable (CaptureSymbolizer *self, CaptureLocation location);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureSymbolizer, capture_symbolizer_free)
