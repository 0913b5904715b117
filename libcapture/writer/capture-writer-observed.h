/* Writes what is observed of a thread from outside: its states and its stack samples, in the layout that
 * format/capture-thread-state.h describes.
 *
 * A thread's states must be added in time order, and so must its samples. Each is attached to the zones that
 * were open on the thread at its time, so add it only after all of the thread's zones up to that time. Later
 * zones, and the thread's end, may have been added already; a state or sample outside the thread's lifetime
 * extends it. No other thread may be adding that thread's zones meanwhile (see capture-writer-lock.h). */
#pragma once

#include "capture-writer.h"
#include "format/capture-thread-state.h"

/* A stack, innermost frame first. Frames are interned by address: they must not change, or be freed, while
 * the writer exists. */
typedef struct
{
  const CaptureStackFrame *const *frames;
  guint n_frames;
  bool is_truncated; /* its outermost frames are missing; it is stored below a frame named "[truncated]" */
} CaptureStack;

typedef struct
{
  CaptureThreadState state;
  const CaptureStall *stall; /* or nullptr; it is copied */
  CaptureStack stack;        /* may be empty */
  uint64_t n_page_faults;    /* stored as the work (flops) of the stall's span, so that the index sums it */
} CaptureStateChange;

/* The thread is in this state from @time_ns until the next call, or until the trace ends. Pass
 * CAPTURE_THREAD_UNKNOWN when it exits, or is no longer observed. */
void capture_writer_set_thread_state (CaptureWriter *self,
                                      guint thread,
                                      int64_t time_ns,
                                      const CaptureStateChange *change);

/* Says that threads will get states, so that their garbage collections must wait for those. */
void capture_writer_expect_thread_states (CaptureWriter *self);

constexpr int CAPTURE_NO_COLLECTION = -1;

/* From @time_ns on, the thread collects the garbage of @generation, or else it is CAPTURE_NO_COLLECTION. That
 * is a stall wherever its state is running or unknown. Call it in order with the thread's zones. */
void capture_writer_set_collection (CaptureWriter *self, guint thread, int64_t time_ns, int generation);

/* Adds a sample that was taken at @time_ns, and stands for @period_ns of CPU time. */
void capture_writer_add_sample (CaptureWriter *self,
                                guint thread,
                                int64_t time_ns,
                                int64_t period_ns,
                                const CaptureStack *stack);
