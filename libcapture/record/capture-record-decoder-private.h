/* Decodes one process's records into calls of the writer. It treats the segment as untrusted input.
 *
 * Zones go to the writer immediately, and all other records through a reorder buffer. Not thread-safe, but
 * the writer's lock protects it while the writer is shared. */
#pragma once

#include "capture-clock-private.h"
#include "capture-segment-view-private.h"
#include "probe/capture-open-zones.h"
#include "writer/capture-writer.h"

typedef struct _CaptureRecordDecoder CaptureRecordDecoder;

/* The thread and chunk that a sequence of records belongs to. */
typedef struct
{
  guint thread;    /* the writer's */
  uint32_t number; /* the program's */
  uint64_t base_ticks;
  int64_t last_ns;          /* of the thread's latest record; kept up to date */
  CaptureClockLine line;    /* the decoder's cache */
  int64_t overflow_from_ns; /* the interval of the overflow whose held records are being added */
  int64_t overflow_to_ns;
} CaptureThreadContext;

CaptureRecordDecoder *
capture_record_decoder_new (const CaptureSegmentView *segment, CaptureClock *clock, CaptureWriter *writer);
void capture_record_decoder_free (CaptureRecordDecoder *self);

/* Whether this collector can read the program's clock. Call it after the program has claimed a chunk. */
bool capture_record_decoder_supports_clock (CaptureRecordDecoder *self);

/* Before the first record. */
void capture_record_decoder_set_clock (CaptureRecordDecoder *self, CaptureClock *clock);

/* The result is never later than the clock's current time. */
int64_t capture_record_decoder_convert_ticks (CaptureRecordDecoder *self, uint64_t ticks);

void capture_record_decoder_add_records (CaptureRecordDecoder *self,
                                         CaptureThreadContext *context,
                                         const uint64_t *records,
                                         uint32_t n_records);

/* Declares that the overflow in @context dropped values of unknown counters, or unknown frames. */
void capture_record_decoder_interrupt_signals (CaptureRecordDecoder *self,
                                               const CaptureThreadContext *context);

/* The same for the _ID records of unknown events. */
void capture_record_decoder_interrupt_id_spans (CaptureRecordDecoder *self,
                                                const CaptureThreadContext *context);

/* Starts a new thread inside the zones of @open, at @ticks. Those zones contribute time, but no count. */
void capture_record_decoder_inherit_zones (CaptureRecordDecoder *self,
                                           const CaptureThreadContext *context,
                                           const CaptureOpenZones *open,
                                           uint64_t ticks);

/* A call of the writer that must follow the records of @thread so far. */
typedef struct _CaptureOrderedCall CaptureOrderedCall;
struct _CaptureOrderedCall
{
  void (*func) (CaptureWriter *writer, const CaptureOrderedCall *call);
  guint thread;
  int64_t from_ns;
  int64_t to_ns;
  uint32_t n_ends;
  uint32_t n_begins;
};

/* Makes @call now or, if records of its thread are waiting for other threads, after them. */
void capture_record_decoder_call_in_order (CaptureRecordDecoder *self, const CaptureOrderedCall *call);

/* Call this when every record from before @time_ns has been added. */
void capture_record_decoder_flush_until (CaptureRecordDecoder *self, int64_t time_ns);

/* Returns the number of records that wait for that call. */
size_t capture_record_decoder_count_unflushed (CaptureRecordDecoder *self);

/* Warns, at most once, that corrupt data in the segment was skipped. */
void capture_record_decoder_report_corruption (CaptureRecordDecoder *self);

/* Suppresses that warning, when another one has reported the cause. */
void capture_record_decoder_suppress_corruption_warning (CaptureRecordDecoder *self);

/* Returns the writer's site for site @id, or G_MAXUINT if its records are ignored. */
guint capture_record_decoder_map_site (CaptureRecordDecoder *self, uint32_t id);

/* Returns the process name that site @id sets, or nullptr. */
const char *capture_record_decoder_read_process_name (CaptureRecordDecoder *self, uint32_t id);
