/* Small traces with known statistics, for the viewer's tests. */
#pragma once

#include "session/core/pv-session.h"
#include "support.h"

#define MS INT64_C (1000000)
#define TEN_DAYS_NS (MS * 1000 * 86400 * 10)

/* Iterates the main loop until @condition holds. Meson's timeout applies if it never does. */
#define WAIT_UNTIL(condition)                                                                                \
  while (!(condition))                                                                                       \
  g_main_context_iteration (nullptr, true)

/* Returns a writer with process 42, "sample", and its thread 0, "main". @path may be nullptr. */
CaptureWriter *sample_new_writer (const char *path);

/* Adds a zone's site in the group "app", at sample.c:7. */
guint sample_add_site (CaptureWriter *writer, const char *name);
void sample_add_zone (CaptureWriter *writer, guint thread, const char *name, int64_t from_ns, int64_t to_ns);

/* Lasts 100 ms. In milliseconds:
 *
 *   main           frame 0-10, 20-30 and 40-70, each with a parse from its 1 to its 4, with DATA 4096
 *                  blink at 80, for 5 ns
 *   <b>worker</b>  compress 5-35, and <i>a&b</i> 50-51
 *   async, in net  request 10-40 and 30-60 */
void sample_write_plain (CaptureWriter *writer);

/* Lasts 100 ms. The end of "outer" (0-30) also ends "inner" (from 10), an end of "stray" at 40 is unmatched,
 * 7 spans are lost in 50-60, and "endless" begins at 70. */
void sample_write_anomalies (CaptureWriter *writer);

/* Adds a site of @kind in the group "app", at sample.c:7. */
guint sample_add_site_of_kind (CaptureWriter *writer, CaptureEventKind kind, const char *name);

/* Lasts 100 ms, and has only signals. In milliseconds:
 *
 *   depth   a counter: 2 from 0, 8 from 20 and 3 from 90; 14 for a nanosecond at 55.55, and 0 at 75.55
 *   tick    frames 1-11, 11-21, 21-51 and 51-61, with a budget of 16
 *   flush   marks at 25.55, and twice at 65.55
 *   notes   the log line "<b>slow</b>\npath" at 45.55 */
void sample_write_signals (CaptureWriter *writer);

/* Lasts 100 ms, in rank 2 on device 0. The zone multiply, 0-40, does 200 MFLOP on 4 MB. Within it load,
 * 10-30, moves 30 MB. The timer watch runs 15-90, with a pause 30-60. */
void sample_write_work (CaptureWriter *writer);

/* Lasts 1 s: @n_spans evenly spaced "step" zones with a duty cycle of about 50%. The one at SAMPLE_SLOW_NS
 * takes SAMPLE_SLOW_LENGTH_NS. */
void sample_write_spiky (CaptureWriter *writer, int n_spans);

#define SAMPLE_SLOW_NS (615 * MS + 300000)
#define SAMPLE_SLOW_LENGTH_NS 200000

/* Lasts 30 ms: 10,000 nested zones. The zone at depth d runs from d µs until d µs before the end. They are
 * named "even" and "odd", except for the innermost, "core". */
void sample_write_deep (CaptureWriter *writer);

/* Lasts a second: "worker 0" to "worker 999", of which the odd are in process 43, "other". Worker n runs job
 * from n ms to the end. */
void sample_write_threads (CaptureWriter *writer);

/* Lasts 100 ms. In milliseconds:
 *
 *   main    zone request 10-90. Running from 0, blocked on the mutex journal_lock of journal 30-70, runnable
 *           70-80, running 80-90 and not observed after that. Samples: "main setup" 0-10, "main handle
 *           libz.so!inflate" 10-25, "main handle" 25-30 and "main handle reply" 80-90
 *   idle    tid 43, only observed: in a wait throughout
 *   journal tid 44, only observed: running until 30, in fsync on /data/journal 30-70, and then sleeping
 *
 * A shell, which has no probes either, is running throughout. */
void sample_write_observed (CaptureWriter *writer);

/* Lasts 100 ms, and has no span. Thread main is in a wait, apart from one sample. Thread "busy", tid 43, runs
 * for the first 25 µs of every 100 µs until 50 ms, and is otherwise blocked on I/O until then; from 50 ms on
 * it runs in a recursion of "descend" that is 200 deep. */
void sample_write_stock_program (CaptureWriter *writer);

/* Returns a session on the trace that @write writes, after waiting for its statistics. */
PvSession *sample_open_session (void (*write) (CaptureWriter *writer));

const CaptureEvent *sample_find_event (const CaptureStats *stats, const char *name);
