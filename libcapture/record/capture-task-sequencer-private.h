/* Puts the task records of a process's threads in time order, together with the records that follow them.
 *
 * A task resumes with the zones that it had open on another thread, which may not have been read yet. So from
 * a record that depends on other threads onwards, a thread's records are queued undecoded, and are decoded
 * when every thread has been read up to their time. Not thread-safe. */
#pragma once

#include "capture-record-decoder-private.h"

typedef struct _CaptureTaskSequencer CaptureTaskSequencer;

/* Decodes @words up to the first record that depends on other threads and is not earlier than @until_ns.
 * Returns the number of words decoded and, if that is not all, sets @blocked_ns to the time of that record.
 */
typedef uint32_t (*CaptureDecodeFunc) (CaptureRecordDecoder *decoder,
                                       CaptureThreadContext *context,
                                       const uint64_t *words,
                                       uint32_t n_words,
                                       int64_t until_ns,
                                       int64_t *blocked_ns);

CaptureTaskSequencer *
capture_task_sequencer_new (CaptureRecordDecoder *decoder, CaptureDecodeFunc decode, CaptureWriter *writer);
void capture_task_sequencer_free (CaptureTaskSequencer *self);

/* Decodes the records that need not wait, and queues a copy of the others. Advances the last_ns of @context
 * past all of them. */
void capture_task_sequencer_add_records (CaptureTaskSequencer *self,
                                         CaptureThreadContext *context,
                                         const uint64_t *words,
                                         uint32_t n_words);

/* See capture_record_decoder_call_in_order(). */
void capture_task_sequencer_add_call (CaptureTaskSequencer *self, const CaptureOrderedCall *call);

/* Call this when every record from before @time_ns has been added. */
void capture_task_sequencer_flush_until (CaptureTaskSequencer *self, int64_t time_ns);

size_t capture_task_sequencer_count_words (const CaptureTaskSequencer *self);
