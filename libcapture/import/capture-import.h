/* The interface between the import driver and an importer. It provides the input, decompressed and converted
 * from UTF-16 or UTF-32; errors and counted warnings with their locations; and the output, as a writer or an
 * event assembler. Reading reports progress and checks for cancellation. Not thread-safe. */
#pragma once

#include "base/capture-json-reader.h"
#include "capture-input-decoder.h"
#include "writer/capture-writer.h"

#include <stdio.h>

/* The number of leading bytes that format detection examines. */
#define CAPTURE_IMPORT_HEAD_SIZE ((size_t) 64 * 1024)

/* The size limit for one event, line or packet, which must fit in memory. */
#define CAPTURE_IMPORT_MAX_ITEM_SIZE ((size_t) 64 * 1024 * 1024)

/* The size limit for an importer's name table, in which each name costs its length plus
 * CAPTURE_IMPORT_NAME_COST. */
#define CAPTURE_IMPORT_MAX_NAMES_SIZE ((size_t) 128 * 1024 * 1024)
#define CAPTURE_IMPORT_NAME_COST 128

typedef struct _CaptureImport CaptureImport;
typedef struct _CaptureEventAssembler CaptureEventAssembler;

/* A row of the table in capture-detect.c. The first importer whose probe accepts a file reads it. */
typedef struct
{
  /* @head has no byte order mark, and is followed by a zero byte. It is never empty, and is the whole file if
   * @size is below CAPTURE_IMPORT_HEAD_SIZE. */
  bool (*probe_format) (const char *head, size_t size);

  /* Reads from the start of the file. The caller finishes the assembler and the writer. */
  bool (*read) (CaptureImport *import, GError **error);

  bool is_binary; /* locations are byte offsets, not lines and columns */
} CaptureImporter;

typedef struct
{
  uint64_t offset;
  uint64_t line; /* both from 0 */
  uint64_t column;
} CaptureImportLocation;

struct _CaptureImport
{
  CaptureInputBuffer input;
  CaptureWriter *writer;
  GCancellable *cancellable;

  /*< private >*/
  const CaptureImporter *importer;
  CaptureInputDecoder *decoder;
  const char *name;
  struct _CaptureReadAhead *read_ahead; /* or nullptr */
  char *buffer;
  size_t capacity;
  CaptureImportLocation location; /* of the buffer's first byte */
  char newline;
  GArray *warnings;
  struct _CaptureTempFile *temp_file; /* nullptr until the first write */
  GError *temp_file_error;
  CaptureEventAssembler *assembler; /* or nullptr */
};

/* Reads until the input buffer holds @size bytes or the file ends. This invalidates pointers into the buffer.
 * Fails on cancellation, on a read error, or if @size exceeds CAPTURE_IMPORT_MAX_ITEM_SIZE. */
bool capture_import_fill_input (CaptureImport *self, size_t size, GError **error);

/* The same, for an item of unknown size that extends past the buffer's end. */
bool capture_import_grow_input (CaptureImport *self, GError **error);

/* Consumes the next line, without its LF, CRLF or CR. It points into the input buffer, and is not
 * NUL-terminated. Sets @line to nullptr at the end of the file. */
bool capture_import_read_line (CaptureImport *self, const char **line, size_t *size, GError **error);

/* Below, @at points into the current input buffer, or is nullptr if there is no location. */

/* Sets @error to the file's name, the location and the cause. @format is a complete sentence. Returns
 * false. */
bool capture_import_reject (CaptureImport *self, const char *at, GError **error, const char *format, ...)
    G_GNUC_PRINTF (4, 5);

/* The same, for the error in @scan. */
bool capture_import_reject_json (CaptureImport *self, const CaptureJsonScan *scan, GError **error);

/* Sets up @reader to read the import's input. */
void capture_import_init_json_reader (CaptureImport *self, CaptureJsonReader *reader);

/* Counts an occurrence of @code, which takes no arguments. The trace gets one warning for each code, with the
 * count and the location of the first occurrence. */
void capture_import_warn_at (CaptureImport *self, CaptureDiagnosticCode code, const char *at);

/* The same, with the name of an event, or nullptr, in place of the location. */
void capture_import_warn_with_name (CaptureImport *self, CaptureDiagnosticCode code, const char *name);

/* A temporary file for a two-pass importer: write, rewind, then read. After an error or cancellation, further
 * calls do nothing, and the import fails when the importer returns. Reading returns false then, and at the
 * end. */
void capture_import_write_temp_file (CaptureImport *self, const void *data, size_t size);
void capture_import_rewind_temp_file (CaptureImport *self);
void capture_import_close_temp_file (CaptureImport *self);

/* Sets @record to the bytes of one write, which are valid until the next read. */
bool capture_import_read_temp_file (CaptureImport *self, CaptureCursor *record);

/* An importer uses the assembler if its events may be out of order, and otherwise the writer. */
CaptureEventAssembler *capture_import_get_assembler (CaptureImport *self);
