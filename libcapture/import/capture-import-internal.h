/* Runs an importer. Only the format detection and the import module itself use this header. */
#pragma once

#include "capture-import.h"

/* The caller has begun the progress stage for reading. */
CaptureTrace *capture_import_run (const CaptureImporter *importer,
                                  CaptureInputDecoder *decoder,
                                  const CaptureInput *input,
                                  GCancellable *cancellable,
                                  GError **error);

CaptureEventAssembler *capture_event_assembler_new (CaptureImport *import);
void capture_event_assembler_free (CaptureEventAssembler *self);

/* Fails after an exceeded limit, an I/O error or cancellation. */
bool capture_event_assembler_check_error (CaptureEventAssembler *self, GError **error);

/* Writes all events to the import's writer, which the caller then finishes. */
bool capture_event_assembler_finish (CaptureEventAssembler *self, GError **error);
