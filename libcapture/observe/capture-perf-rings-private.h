/* The ring buffers, one for each CPU, into which the kernel writes perf records. Reading merges them in time
 * order. One thread at a time.
 *
 * Each CPU also has a notification ring, whose contents are never read. Events that write context switches to
 * it wake the reader, but only once after each request, so a busy process causes no wake-ups. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdint.h>

typedef struct _CapturePerfRings CapturePerfRings;

typedef struct
{
  /* A sample starts with pid, tid and time. Other records end with pid, tid, time and id. */
  void (*handle_record) (const struct perf_event_header *record,
                         int64_t time_ns,
                         guint ring,
                         gpointer user_data);
  /* Records between the two times may be missing. It is called in time order with the records. */
  void (*handle_overflow) (int64_t start_ns, int64_t end_ns, gpointer user_data);
} CapturePerfHandlers;

/* Maps the largest rings that the limit on locked memory allows, for records of up to @max_record_size bytes.
 * The calling thread must outlive them. Returns nullptr and sets errno, to ENOMEM if that limit is reached.
 */
CapturePerfRings *capture_perf_rings_new (size_t max_record_size);
void capture_perf_rings_free (CapturePerfRings *self);

guint capture_perf_rings_get_count (CapturePerfRings *self);

/* Whether a ring holds twice @n_samples records of the maximum size, and thousands of small ones. */
bool capture_perf_rings_has_capacity (CapturePerfRings *self, uint64_t n_samples);

/* Opens an event on thread @tid and the CPU of @ring, which writes to that ring or to its notification ring.
 * Returns its descriptor, or -1 and sets errno. */
int capture_perf_rings_open_event (CapturePerfRings *self,
                                   guint ring,
                                   struct perf_event_attr attributes,
                                   int tid,
                                   bool is_notification);

/* Returns a descriptor that is readable once each time a ring is filling up, or has a notification. */
int capture_perf_rings_get_fd (CapturePerfRings *self);

/* Returns whether the notification that was last requested has arrived. */
bool capture_perf_rings_has_notification (CapturePerfRings *self);
void capture_perf_rings_request_notification (CapturePerfRings *self);

/* Passes on and removes the records up to @until_ns, which must not be in the future. */
void capture_perf_rings_read (CapturePerfRings *self,
                              int64_t until_ns,
                              const CapturePerfHandlers *handlers,
                              gpointer user_data);
