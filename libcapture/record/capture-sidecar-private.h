/* Reads the active chunks of a raw file from its sidecar, while the program may be reusing their slots. It
 * never maps the file. Not thread-safe. */
#pragma once

#include <glib.h>

#include "probe/capture-raw.h"

typedef struct _CaptureSidecar CaptureSidecar;

/* The sidecar is looked for beside the raw file that @raw_fd refers to. @token is that of the file's header.
 */
CaptureSidecar *capture_sidecar_new (int raw_fd, uint64_t token);
void capture_sidecar_free (CaptureSidecar *self);

const char *capture_sidecar_get_name (const CaptureSidecar *self);

/* Takes ownership of @directory, which is searched second, in case the raw file was moved or copied. */
void capture_sidecar_set_original_directory (CaptureSidecar *self, char *directory);

/* Opens the file, unless it is open and still exists. Call it after finding new chunks. */
void capture_sidecar_refresh (CaptureSidecar *self);

/* Reads @size bytes from @position in the chunk at @chunk_offset of the raw file. Returns false unless slot
 * @slot_number held that chunk throughout; the raw file then has it, if it was not lost with the sidecar. */
bool capture_sidecar_read_chunk (CaptureSidecar *self,
                                 uint32_t slot_number,
                                 uint64_t chunk_offset,
                                 void *data,
                                 size_t size,
                                 uint64_t position);

bool capture_sidecar_is_found (const CaptureSidecar *self);

/* For a statistics-only file: returns a copy of each CaptureChunk that has records, followed by those. */
GPtrArray *capture_sidecar_list_marked_chunks (CaptureSidecar *self, uint64_t token);
