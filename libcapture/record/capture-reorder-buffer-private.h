/* Sorts one process's records by time before they reach the writer. Everything but zones needs that: the two
 * ends of an async span, or two values of a counter, may be read from different threads in either order.
 *
 * Records are appended to pages, with their payloads, so adding one is O(1) and allocates nothing. A flush
 * merges the sorted runs in which they were added. Not thread-safe. */
#pragma once

#include "writer/capture-writer.h"

typedef struct _CaptureReorderBuffer CaptureReorderBuffer;

/* A longer payload is truncated. */
constexpr uint32_t CAPTURE_MAX_REORDERED_WORDS = UINT16_MAX;

typedef struct
{
  int64_t time_ns;
  guint site;         /* the writer's */
  uint8_t kind;       /* a CAPTURE_IMPL_SITE_ constant */
  bool is_drop_count; /* words[0] is the number of dropped hits of the site that this represents */
  uint16_t n_words;
  uint64_t words[];
} CaptureProbeRecord;

/* The unused part of the last page. */
typedef struct
{
  uint64_t *next;
  const uint64_t *end;
  size_t n_added;
} CaptureReorderCursor;

CaptureReorderBuffer *capture_reorder_buffer_new (CaptureWriter *writer);
void capture_reorder_buffer_free (CaptureReorderBuffer *self);

/* Copies @record, and its n_words words from @payload. @thread is the writer's. */
void capture_reorder_buffer_add_record (CaptureReorderBuffer *self,
                                        guint thread,
                                        const CaptureProbeRecord *record,
                                        const uint64_t *payload);

/* The same for a batch of records of @thread, in time order from @first_ns. The cursor has capacity for at
 * least one record of @n_words. Call no other function of the buffer until it is committed. */
CaptureReorderCursor capture_reorder_buffer_acquire_cursor (CaptureReorderBuffer *self,
                                                            guint thread,
                                                            int64_t first_ns,
                                                            uint16_t n_words);
void capture_reorder_buffer_commit_cursor (CaptureReorderBuffer *self,
                                           const CaptureReorderCursor *cursor,
                                           int64_t last_ns);

size_t capture_reorder_buffer_count_records (const CaptureReorderBuffer *self);

/* Writes the records that are earlier than @time_ns. */
void capture_reorder_buffer_flush_until (CaptureReorderBuffer *self, int64_t time_ns);

/* Returns the words that a record with a payload of @n_words takes in a page. */
static inline size_t
capture_probe_record_count_words (uint32_t n_words)
{
  return sizeof (CaptureProbeRecord) / sizeof (uint64_t) + n_words;
}

/* Returns false, with no effect, if the page is full. @payload may be in shared memory. */
static inline bool
capture_reorder_cursor_add_record (CaptureReorderCursor *self,
                                   const CaptureProbeRecord *record,
                                   const uint64_t *payload)
{
  CaptureProbeRecord *copy = (CaptureProbeRecord *) self->next;
  uint32_t n_words = record->n_words;

  if (capture_probe_record_count_words (n_words) > (size_t) (self->end - self->next))
    return false;

  /* Field by field: a wide load of fields that were just stored would stall. */
  copy->time_ns = record->time_ns;
  copy->site = record->site;
  copy->kind = record->kind;
  copy->is_drop_count = record->is_drop_count;
  copy->n_words = record->n_words;
  for (uint32_t i = 0; i < n_words; i++)
    copy->words[i] = __atomic_load_n (&payload[i], __ATOMIC_RELAXED);
  self->next += capture_probe_record_count_words (n_words);
  self->n_added++;

  return true;
}
