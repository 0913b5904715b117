/* Mark a program's work for prof-viewer. There is nothing to set up:
 *
 *   cc app.c $(pkg-config --cflags --libs capture)
 *
 * A probe costs a load and a branch until someone records. It never blocks, keeps errno, and may be used on
 * any thread and in signal handlers. Names are string literals. Other arguments are evaluated at most once,
 * and only while recording.
 *
 * Define CAPTURE_GROUP as a string literal before including this file to put the file's events in a group.
 * -DCAPTURE_LEVEL=1 or 2 compiles out the probes of higher levels. At 0 nothing is left, and the library need
 * not be linked. -DCAPTURE_SCOREP makes each zone a Score-P user region too. */
#ifndef CAPTURE_H
#define CAPTURE_H

#ifndef CAPTURE_GROUP
#define CAPTURE_GROUP ""
#endif

#ifndef CAPTURE_LEVEL
#define CAPTURE_LEVEL 3
#endif

#include "capture-impl.h"

/* A zone, from here to the end of the enclosing block. Zones nest, and make the call tree. A fiber or a
 * coroutine may be suspended inside it, and resumed on any thread. */
#define CAPTURE_SCOPE(name) CAPTURE_IMPL_SCOPE ("" name "")

/* The same, named after the function: in C++, by its qualified name and parameters. */
#define CAPTURE_FUNCTION() CAPTURE_IMPL_FUNCTION ()

/* A zone that does not follow a block. It must end on its thread, and before the zone around it does. */
#define CAPTURE_BEGIN(name) CAPTURE_IMPL_HIT (CAPTURE_IMPL_SITE_BEGIN, "" name "")
#define CAPTURE_END(name) CAPTURE_IMPL_HIT (CAPTURE_IMPL_SITE_END, "" name "")

/* The same at a @level of 1, 2 or 3, written as that digit. The probes without a level are at 1. */
#define CAPTURE_SCOPE_AT(level, name) CAPTURE_IMPL_AT (level, SCOPE) ("" name "")
#define CAPTURE_BEGIN_AT(level, name) CAPTURE_IMPL_AT (level, HIT) (CAPTURE_IMPL_SITE_BEGIN, "" name "")
#define CAPTURE_END_AT(level, name) CAPTURE_IMPL_AT (level, HIT) (CAPTURE_IMPL_SITE_END, "" name "")

/* Zones whose names are made at run time. The text is copied. Each distinct name is an event. */
#define CAPTURE_SCOPE_DYNAMIC(name) CAPTURE_IMPL_SCOPE_DYNAMIC (name)
#define CAPTURE_BEGIN_DYNAMIC(name) CAPTURE_IMPL_HIT_DYNAMIC (CAPTURE_IMPL_SITE_BEGIN, name)
#define CAPTURE_END_DYNAMIC(name) CAPTURE_IMPL_HIT_DYNAMIC (CAPTURE_IMPL_SITE_END, name)

/* Sets the attribute @key of the thread's innermost open zone. @value is an integer of any type, a
 * floating-point number, or a string, which is copied and may be NULL. */
#define CAPTURE_ATTRIBUTE(key, value) CAPTURE_IMPL_ATTRIBUTE ("" key "", value)

/* Adds to the work done by the thread's innermost open zone, which gives it FLOP/s and bytes/s. */
#define CAPTURE_WORK(flops, bytes) CAPTURE_IMPL_WORK (flops, bytes)

/* An async span, which may overlap others and end on another thread. A STOP ends its thread's latest open
 * START of that name, or else the oldest in the process. */
#define CAPTURE_START(name) CAPTURE_IMPL_HIT (CAPTURE_IMPL_SITE_START, "" name "")
#define CAPTURE_STOP(name) CAPTURE_IMPL_HIT (CAPTURE_IMPL_SITE_STOP, "" name "")

/* Puts an int64_t or a double on the span that a STOP would end or, if the name is a zone's, on the innermost
 * such zone of this thread. A span keeps every value that it is given. */
#define CAPTURE_DATA(name, value) CAPTURE_IMPL_DATA ("" name "", value)

/* An async span that is paired by a uint64_t, whatever the threads. The other _ID probes go to the latest
 * open START_ID of that name and @id in the process. */
#define CAPTURE_START_ID(name, id) CAPTURE_IMPL_ID (CAPTURE_IMPL_SITE_START_ID, "" name "", id)
#define CAPTURE_STOP_ID(name, id) CAPTURE_IMPL_ID (CAPTURE_IMPL_SITE_STOP_ID, "" name "", id)
#define CAPTURE_DATA_ID(name, id, value) CAPTURE_IMPL_DATA_ID ("" name "", id, value)
#define CAPTURE_ATTRIBUTE_ID(name, id, key, value)                                                           \
  CAPTURE_IMPL_ATTRIBUTE_ID ("" name "", id, "" key "", value)

/* A flow: an arrow from the zone around FLOW_OUT to the zone around the FLOW_IN with the same uint64_t @id,
 * on any thread or in another process. */
#define CAPTURE_FLOW_OUT(id) CAPTURE_IMPL_ID (CAPTURE_IMPL_SITE_FLOW_OUT, "", id)
#define CAPTURE_FLOW_IN(id) CAPTURE_IMPL_ID (CAPTURE_IMPL_SITE_FLOW_IN, "", id)

/* A double that holds from now until its next value, from any thread. */
#define CAPTURE_COUNTER(name, value) CAPTURE_IMPL_COUNTER ("" name "", value)

/* An instant event. */
#define CAPTURE_MARK(name) CAPTURE_IMPL_HIT (CAPTURE_IMPL_SITE_MARK, "" name "")

/* Ends one frame of this name and begins the next. A frame stands out if it takes longer than its budget,
 * which by default is one and a half times the median frame. */
#define CAPTURE_FRAME(name) CAPTURE_IMPL_HIT (CAPTURE_IMPL_SITE_FRAME, "" name "")
#define CAPTURE_FRAME_WITHIN(name, budget_ns) CAPTURE_IMPL_FRAME ("" name "", budget_ns)

/* CAPTURE_LOG (channel, format, ...): a line of up to 64 KiB, formatted as by printf(). For that reason
 * it is the one probe that is not safe in a signal handler. */
#define CAPTURE_LOG(channel, ...) CAPTURE_IMPL_LOG ("" channel "", __VA_ARGS__)

#if CAPTURE_IMPL_ENABLED
/* Names the calling thread in recordings, present and future. Up to 127 bytes of @name are copied.
 * The name that the system knows the thread by is the default, and is left alone. */
CAPTURE_IMPL_API void capture_set_thread_name (const char *name);
#else
#define capture_set_thread_name(name) CAPTURE_IMPL_UNUSED (name)
#endif

#if CAPTURE_IMPL_ENABLED
/* Optional, and reference-counted, so that each part of a program may call its own pair. The last shutdown
 * flushes the file of CAPTURE_OUTPUT, so that it is complete without its sidecar. Recording continues. */
CAPTURE_IMPL_API void capture_init (void);
CAPTURE_IMPL_API void capture_shutdown (void);

/* Atomically writes the flight recorder's history (CAPTURE_FLIGHT) to @path as a trace. The other threads
 * continue, and a signal handler may call it. Returns 0, or -1 and sets errno: to ENOTSUP if there is no
 * flight recorder. */
CAPTURE_IMPL_API int capture_snapshot (const char *path);

/* The clock that probes read, and its ticks a second. The first call for those may take a millisecond. */
CAPTURE_IMPL_API uint64_t capture_clock_get_ticks (void);
CAPTURE_IMPL_API uint64_t capture_clock_get_frequency (void);

/* Makes probes call @read_ticks for the time, on any thread; it must be monotonic. With NULL they keep the
 * built-in clock, and use @frequency in place of its measured one. Call it before the first probe. Returns 1,
 * or 0 if something has been recorded already or @frequency is 0. */
CAPTURE_IMPL_API int capture_clock_override (uint64_t (*read_ticks) (void), uint64_t frequency);
#else
#define capture_init() ((void) 0)
#define capture_shutdown() ((void) 0)

#include "capture-clock-impl.h"

#include <errno.h>

CAPTURE_IMPL_LOCAL int
capture_snapshot (const char *path)
{
  CAPTURE_IMPL_UNUSED (path);
#ifdef ENOTSUP
  errno = ENOTSUP;
#endif
  return -1;
}

/* A program may use the clock for its own measurements, so it still works. */
CAPTURE_IMPL_LOCAL uint64_t
capture_clock_get_ticks (void)
{
  return CAPTURE_IMPL_CAST (uint64_t, capture_impl_read_system_ns ());
}

CAPTURE_IMPL_LOCAL uint64_t
capture_clock_get_frequency (void)
{
  return 1000000000U;
}

CAPTURE_IMPL_LOCAL int
capture_clock_override (uint64_t (*read_ticks) (void), uint64_t frequency)
{
  CAPTURE_IMPL_UNUSED_BOTH (read_ticks, frequency);
  return 0;
}

#include "capture-static-impl.h"
#endif

#include "capture-task.h"

#endif /* CAPTURE_H */
