/* The result of inspecting a blocked thread, before symbolization. A futex is known to be a lock only from
 * the names in the stack, so a reading lists the locks that it may be, and is resolved where symbols may be
 * loaded. A reading can be copied by assignment, apart from the array of its stack. */
#pragma once

#include "symbols/capture-symbolizer.h"
#include "symbols/capture-unwinder.h"

typedef enum : uint8_t
{
  CAPTURE_LOCK_LAYOUT_MUTEX,       /* a pthread_mutex_t */
  CAPTURE_LOCK_LAYOUT_TIMED_MUTEX, /* the same, awaited with FUTEX_WAIT_BITSET, as condition variables are */
  CAPTURE_LOCK_LAYOUT_PI_FUTEX,    /* a priority-inheritance futex, whose layout the kernel defines */
  CAPTURE_LOCK_LAYOUT_INTERNAL,    /* a lock of glibc itself, such as that of a malloc arena or a FILE */
  CAPTURE_LOCK_LAYOUT_RWLOCK_READER, /* a pthread_rwlock_t, if the thread is a reader */
  CAPTURE_LOCK_LAYOUT_RWLOCK_WRITER, /* a pthread_rwlock_t, if the thread is a writer */
} CaptureLockLayout;

typedef struct
{
  CaptureLockLayout layout;
  uint64_t address;
  CaptureLocation variable;
  CaptureThreadRef owner; /* a live thread, or zero */
} CaptureLockCandidate;

constexpr guint CAPTURE_MAX_LOCK_CANDIDATES = 3;

typedef struct
{
  /* Its strings live as long as the inspector. Its kind may be CAPTURE_CAUSE_UNKNOWN, and is
   * CAPTURE_CAUSE_LOCK for every futex that may be a lock. */
  CaptureStall stall;
  CaptureUnwindResult stack; /* may be empty; the array is valid until the thread's next inspection */
  uint64_t n_page_faults;    /* not set by the inspector */
  uint64_t run_ns;           /* the thread's run time in schedstat, or 0 if that is unreadable */

  uint64_t futex_address; /* or 0 */
  guint n_candidates;
  CaptureLockCandidate candidates[CAPTURE_MAX_LOCK_CANDIDATES];
  CaptureLockCandidate gil; /* its address is 0 unless the futex may be Python's GIL. It has no layout */
} CaptureStallReading;

/* Whether two readings of one stall, and thus with one stack, resolve to the same cause. */
bool capture_stall_reading_has_same_cause (const CaptureStallReading *a, const CaptureStallReading *b);

/* Returns the stall, with the lock that the stack confirms. A futex that it does not confirm is a
 * CAPTURE_CAUSE_WAIT. May block while @symbolizer loads symbols, and needs no access to the process. */
CaptureStall capture_stall_reading_resolve (const CaptureStallReading *self, CaptureSymbolizer *symbolizer);
