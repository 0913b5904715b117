/* Recognizes a wait for CPython's global interpreter lock, in an interpreter with or without symbols.
 *
 * The GIL is a member of the exported variable _PyRuntime, and has that variable's only condition variables:
 * one for threads that want the GIL, and one for a thread that was told to drop it. */
#pragma once

#include "capture-lock-futex-private.h"

/* Thread @tid, which has the collector's ABI, is blocked in futex() with @arguments. Returns the lock that
 * this would be if it were the GIL. Its address is 0 if the call cannot be a wait for the GIL. */
CaptureFutexLock capture_futex_describe_gil (int tid, const uint64_t *arguments);

/* Whether the stack and the variable of @reading confirm that it is one. */
bool capture_stall_reading_is_gil (const CaptureStallReading *reading, CaptureSymbolizer *symbolizer);
