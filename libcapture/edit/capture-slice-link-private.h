/* Makes a merged trace read the streams of a source in place, so that merging takes no time for each span.
 *
 * Call _begin_links() on a slice of a whole trace, copy the slice, and then call _finish_links(). */
#pragma once

#include "capture-slice-private.h"

/* Defines the source's sites in the copy, and sets the slice's links. Leaves them null if the source cannot
 * be linked, so that its streams are copied. */
void capture_slice_begin_links (CaptureSlice *self);

/* Returns false if the stream @id has to be copied. */
bool capture_slice_add_link (CaptureSlice *self, CaptureStreamId id);

/* Flushes the writer, whose trace takes a reference to the source. Does nothing if the links are null. */
void capture_slice_finish_links (CaptureSlice *self);
