/* The entry points of libcapture that end scopes by their stack frames: for the function hooks, which have no
 * scope object, and for the wrappers of longjmp() and catch. A frame is a function's stack pointer. */
#pragma once

#include "capture.h"

/* A function's frame at its exit is normally within this many bytes of its frame at its entry, and that of
 * the same function in another fiber is not. */
#define CAPTURE_MAX_FRAME_DISTANCE 2048

/* The stack pointer of the calling function. A macro, because it depends on the function that uses it. */
#if defined(__aarch64__) && defined(__clang__)
#define capture_get_caller_frame() ((uintptr_t) __builtin_sponentry ())
#else
#define capture_get_caller_frame() ((uintptr_t) __builtin_dwarf_cfa ())
#endif

enum
{
  CAPTURE_EXIT_IS_TAIL_CALL = 1 << 0,    /* the function has already released its frame */
  CAPTURE_EXIT_MAY_BE_UNLISTED = 1 << 1, /* the thread has recorded more entries than exits */
};

/* Ends the open scope of @site whose frame is nearest to @frame. Does nothing if its begin was not recorded.
 */
CAPTURE_IMPL_API void capture_impl_v1_leave_frame (CaptureImplSite *site, uintptr_t frame, uint32_t flags);

enum
{
  CAPTURE_JUMP_IS_EXCEPTION = 1 << 0,
  CAPTURE_JUMP_MAY_LEAVE_HANDLER = 1 << 1, /* it restores the signal mask */
};

/* Ends the scopes that a jump leaves, when it goes to the code at @landing in @target_frame. Call it before a
 * longjmp(), or after an exception has been caught. */
CAPTURE_IMPL_API void capture_impl_v1_unwind (uintptr_t target_frame, uintptr_t landing, uint32_t flags);
