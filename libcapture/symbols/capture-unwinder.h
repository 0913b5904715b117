/* Unwinds the stacks of one thread of another process, with call frame information, or with frame pointers
 * where there is none. All input is untrusted. A stack that cannot be completed is truncated, not guessed.
 *
 * It remembers the thread's previous stack, which may complete one that is deeper than its copy. On
 * architectures other than x86-64 and AArch64, a stack has only its innermost frame. */
#pragma once

#include "capture-address-space.h"

typedef struct _CaptureUnwinder CaptureUnwinder;

typedef struct
{
  uint64_t pc;
  uint64_t sp;
  uint64_t fp;
  uint64_t lr;      /* AArch64 only */
  uint64_t bx;      /* x86-64 only */
  bool has_only_sp; /* and @pc, as in /proc/PID/task/TID/syscall; the others are unknown */
} CaptureRegisters;

/* Reads up to @size bytes at @address in the process. Returns the number of bytes read. */
typedef size_t CaptureReadMemoryFunc (uint64_t address, void *buffer, size_t size, gpointer user_data);

typedef struct
{
  CaptureRegisters registers;
  const void *stack; /* a copy of the memory at @registers.sp, or nullptr */
  size_t stack_size; /* for a perf sample, its dyn_size */

  /* Reads what is beyond the copy, in blocks; or nullptr. */
  CaptureReadMemoryFunc *read_memory;
  gpointer user_data;
  /* The thread has not run since @registers were read; the caller verifies that afterwards. Otherwise the
   * result of @read_memory is used only if it is consistent with the copy. */
  bool is_stopped;
  int64_t time_ns; /* when @registers were read, on CLOCK_MONOTONIC; 0 for now */
} CaptureUnwindInput;

typedef struct
{
  const CaptureLocation *locations; /* innermost first; valid until the unwinder's next call */
  guint n_locations;                /* at least 1 */
  bool is_truncated;                /* it does not reach the thread's entry point */
} CaptureUnwindResult;

/* The value for perf_event_attr.sample_regs_user, or 0 on an unknown architecture. */
uint64_t capture_registers_get_perf_mask (void);
/* Decodes the registers of a sample: one of @values for each bit of that mask. */
CaptureRegisters capture_registers_decode_perf (const uint64_t *values);

/* Allocates no buffers until it is used. */
CaptureUnwinder *capture_unwinder_new (void);
void capture_unwinder_free (CaptureUnwinder *self);

CaptureUnwindResult
capture_unwinder_unwind (CaptureUnwinder *self, CaptureAddressSpace *space, const CaptureUnwindInput *input);

/* A CaptureReadMemoryFunc that calls process_vm_readv(). @pid is a GINT_TO_POINTER() of a pid or a tid. */
size_t capture_read_process_memory (uint64_t address, void *buffer, size_t size, gpointer pid);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureUnwinder, capture_unwinder_free)
