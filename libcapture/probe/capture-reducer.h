/* Reduces one process's records to statistics, in memory proportional to its call trees and open spans.
 *
 * A self-recording program runs this code on each chunk that it retires, and saves the state as a checkpoint.
 * A reader restores the checkpoint, and runs the same code on the later records. It pairs records by the
 * rules in docs/formats.md, as the collector's writer does. It calls only string functions and the allocator
 * that it is given, and treats its input as untrusted. Not thread-safe. */
#pragma once

#include "capture-open-zones.h"

/* As in the collector. */
#define CAPTURE_REDUCER_MAX_SEPARATE_THREADS 256
#define CAPTURE_REDUCER_MAX_MERGED_NAMES 256
#define CAPTURE_REDUCER_OTHER_THREADS_NAME "other threads"

#define CAPTURE_REDUCER_MAX_WARNINGS 64
#define CAPTURE_REDUCER_NO_TIME (-1)

/* The fixed nodes. Node 0 is the parent of every root. */
enum
{
  CAPTURE_REDUCER_ASYNC_ROOT = 1,
  CAPTURE_REDUCER_SIGNALS_ROOT = 2,
  CAPTURE_REDUCER_N_FIXED_NODES = 3,
};

/* Flags in the site of a node. With either, site 0 is the unnamed task; otherwise it is a lost zone. */
#define CAPTURE_REDUCER_SITE_IS_TASK (UINT32_C (1) << 30)
#define CAPTURE_REDUCER_SITE_IS_RUN (UINT32_C (1) << 31)
#define CAPTURE_REDUCER_SITE_MASK ((UINT32_C (1) << CAPTURE_SITE_ID_BITS) - 1)

/* The next four structures are stored in checkpoints as they are. */

typedef struct
{
  uint32_t parent;
  uint32_t site;    /* the first one of its event */
  int64_t first_ns; /* INT64_MAX until it has a span */
  uint64_t count;
  uint64_t total_ns;
  int64_t min_ns;
  int64_t max_ns;
  int64_t pivot_ns;
  double sum_of_squares; /* of each duration minus the pivot */
  uint64_t extra_ns;     /* the time of spans that are not counted */
  uint64_t n_unfinished;
  uint64_t flops;
  uint64_t bytes;
  uint64_t suspended_ns;
  uint64_t n_values; /* of a counter, including the current one; or the number of a frame's budgets */
  double min_value;
  double max_value;
  double value_area; /* excludes a counter's current value */
  double last_value;
  int64_t current_ns; /* the start of the current value or frame, or CAPTURE_REDUCER_NO_TIME */
} CaptureReducerNode;

/* A thread of the result: one of the program's, or all of its later threads with one name. */
typedef struct
{
  uint32_t root;
  uint32_t tid; /* 0 if it is merged */
  int64_t start_ns;
  int64_t end_ns;       /* CAPTURE_REDUCER_NO_TIME unless it is a single thread that has exited */
  uint64_t lifetime_ns; /* of its threads that have been removed */
  char name[CAPTURE_NAME_SIZE];
} CaptureReducerRow;

typedef struct
{
  uint32_t kind; /* a warning kind of the trace file */
  uint32_t row;
  uint32_t site;
  uint32_t other_site;
  int64_t time_ns;
  uint64_t count;
} CaptureReducerWarning;

enum
{
  CAPTURE_REDUCER_HAS_ORIGIN = 1 << 0, /* of a custom clock */
  CAPTURE_REDUCER_IS_OUT_OF_MEMORY = 1 << 1,
  CAPTURE_REDUCER_CLOCK_STEPPED_BACK = 1 << 2,
};

typedef struct
{
  uint64_t pivot_ticks; /* these three are a line from ticks to time */
  int64_t pivot_ns;
  double ns_per_tick;
  uint64_t pivot_monotonic_ns;
  int64_t latest_ns; /* of any record */
  uint64_t n_lost;
  uint64_t n_dropped[CAPTURE_N_DROPPED_KINDS];
  uint64_t n_unmatched_ends;
  uint32_t flags;
  uint32_t process_name_site; /* or 0 */
} CaptureReducerTotals;

typedef struct
{
  void *(*allocate) (size_t size); /* returns zeroed memory, or NULL */
  void (*free) (void *memory, size_t size);
} CaptureReducerAllocator;

/* Zeroed when empty. Elements move when it grows. */
typedef struct
{
  void *data;
  size_t capacity; /* in bytes */
  uint32_t length; /* in elements */
  uint32_t free_list;
} CaptureReducerArray;

typedef struct
{
  uint64_t key;
  uint64_t domain; /* the second half of the key */
  uint64_t value;  /* 0 in an unused entry */
} CaptureReducerEntry;

typedef struct
{
  CaptureReducerEntry *entries;
  uint32_t n_slots; /* 0, or a power of 2 */
  uint32_t n_entries;
} CaptureReducerMap;

/* Callers set the first three fields, and may read those up to the private ones. */
typedef struct
{
  CaptureReducerAllocator allocator;
  CaptureSiteTable sites;
  uint64_t custom_frequency; /* or 0 */

  CaptureReducerTotals totals;
  CaptureReducerArray nodes; /* parents come before children */
  CaptureReducerArray rows;
  CaptureReducerMap buckets; /* from a histogram bucket and a node to a count */
  CaptureReducerWarning warnings[CAPTURE_REDUCER_MAX_WARNINGS];
  uint32_t n_warnings;

  /*< private >*/
  CaptureReducerArray node_links;
  CaptureReducerArray site_cache;
  CaptureReducerArray contexts;
  CaptureReducerArray spans;
  CaptureReducerArray heap;
  CaptureReducerMap children;
  CaptureReducerMap ids;
  uint32_t n_separate_rows;
  uint32_t n_async_spans;
  uint32_t n_tasks;
  uint32_t n_tasks_after_sweep;
} CaptureReducer;

/* Consecutive records of one chunk. */
typedef struct CaptureReducerPart
{
  CaptureChunk header;     /* its n_records is the index after the last of @records */
  const uint64_t *records; /* from index @first on */
  uint32_t first;
  bool is_final;                         /* the chunk has been retired, and has no further records */
  const struct CaptureReducerPart *next; /* a later part of the same thread, or NULL */
} CaptureReducerPart;

/* Call it with zeros in all but the first three fields. Returns false if memory is exhausted. */
bool capture_reducer_init (CaptureReducer *self);
void capture_reducer_clear (CaptureReducer *self);

/* Makes room for @size bytes in an array of the caller's, keeping its content. */
bool capture_reducer_reserve (CaptureReducer *self, CaptureReducerArray *array, size_t size);

/* Reduces the records of @part as far as they do not depend on other threads'. Returns whether that was all
 * of them. In both functions, records that have been reduced before are skipped. */
bool capture_reducer_try_add_part (CaptureReducer *self, const CaptureReducerPart *part);

/* Reduces the parts of all threads, of which @parts has each one's first. A thread stops at a record that
 * depends on other threads and is later than @until_ticks, except that all of the first @n_required are
 * reduced. */
void capture_reducer_add_parts (CaptureReducer *self,
                                const CaptureReducerPart *parts,
                                uint32_t n_parts,
                                uint32_t n_required,
                                uint64_t until_ticks);

/* Frees the threads that have exited and are merged. Call it after saving a checkpoint, which has to list
 * them for as long as a reader may find their last chunks. */
void capture_reducer_remove_exited_threads (CaptureReducer *self);

/* Continues the line of the built-in clock from a sample, with a new slope. */
void
capture_reducer_set_rate (CaptureReducer *self, uint64_t ticks, uint64_t monotonic_ns, double ns_per_tick);

/* Appends the state to the bytes in @out. Returns false if memory is exhausted. */
bool capture_reducer_save (CaptureReducer *self, CaptureReducerArray *out);

/* Restores the state into a new reducer that has its sites. Returns false if it is malformed. */
bool capture_reducer_restore (CaptureReducer *self, const void *data, size_t size);

/* Adds the open spans to the nodes, as unfinished at @end_ns, and completes the rows. Calls @add_open_zone
 * for the open zones of each separate thread, outermost first. Only capture_reducer_clear() may follow. */
void capture_reducer_finish (CaptureReducer *self,
                             int64_t end_ns,
                             void (*add_open_zone) (uint32_t row, uint32_t node, void *user_data),
                             void *user_data);

_Static_assert (sizeof (CaptureReducerNode) == 152, "file layout");
_Static_assert (sizeof (CaptureReducerRow) == 160, "file layout");
_Static_assert (sizeof (CaptureReducerWarning) == 32, "file layout");
_Static_assert (sizeof (CaptureReducerTotals) == 112, "file layout");
