/* An external merge sort, for more records than fit in memory.
 *
 * Add all records, then rewind and read them in order, any number of times. A worker thread sorts each 4 MB
 * batch and writes it to a temporary file as a run; reading merges the runs, in O(log runs) for each record.
 * Not thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define CAPTURE_SORT_MAX_TEXT_SIZE ((1U << 24) - 1)

/* The sort key is (major, minor, order). The caller defines the other fields. The text follows in memory. */
typedef struct
{
  int64_t major;
  int64_t minor;
  uint64_t order;
  int64_t value;
  uint32_t thread;
  uint32_t other_thread;
  uint32_t name;
  uint32_t text_size : 24;
  uint32_t kind : 8;
} CaptureSortRecord;

typedef struct _CaptureExternalSort CaptureExternalSort;

CaptureExternalSort *capture_external_sort_new (void);
void capture_external_sort_free (CaptureExternalSort *self);

/* Must not be called after the first rewind. */
void capture_external_sort_add (CaptureExternalSort *self, const CaptureSortRecord *record, const char *text);
uint64_t capture_external_sort_get_length (CaptureExternalSort *self);

void capture_external_sort_rewind (CaptureExternalSort *self);

/* The record is valid until the next call. Returns nullptr at the end, or after a failure. */
const CaptureSortRecord *capture_external_sort_next (CaptureExternalSort *self);

/* Fails if the temporary file could not be written or read. */
bool capture_external_sort_check_error (CaptureExternalSort *self, GError **error);

static inline const char *
capture_sort_record_get_text (const CaptureSortRecord *record)
{
  return (const char *) (record + 1);
}

static inline bool
capture_sort_record_precedes (const CaptureSortRecord *a, const CaptureSortRecord *b)
{
  if (a->major != b->major)
    return a->major < b->major;

  return a->minor != b->minor ? a->minor < b->minor : a->order < b->order;
}
