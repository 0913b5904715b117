/* Layout of the segment: the shared memory between a program and its collector. docs/formats.md specifies it.
 *
 * The layout is the same for 32-bit and 64-bit programs. A field is never moved or redefined. New fields use
 * reserved space, where zero means "absent". Each side validates what the other wrote. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CAPTURE_SEGMENT_NAME "libcapture" /* of the memfd */
#define CAPTURE_SEGMENT_MAGIC "CAPTSEG"
#define CAPTURE_SEGMENT_VERSION 1
#define CAPTURE_SEGMENT_HEADER_SIZE 4096

/* Bytes of the memfd on which each side holds an open file description lock. The kernel drops such a lock
 * when its holder dies, before anyone has reaped it, but not while the holder is merely stopped. */
#define CAPTURE_LOCK_COLLECTOR 0
#define CAPTURE_LOCK_PROGRAM 1
#define CAPTURE_LOCK_SECONDARY_READER 2

#define CAPTURE_NAME_SIZE 128

#define CAPTURE_N_UNRECORDED 5
#define CAPTURE_UNRECORDED_WHILE_RECORDING (1U << 16)

typedef enum
{
  CAPTURE_CLOCK_UNDECIDED,
  CAPTURE_CLOCK_MONOTONIC,
  CAPTURE_CLOCK_X86_TSC,
  CAPTURE_CLOCK_ARM_CNTVCT,
  CAPTURE_CLOCK_PROGRAM, /* a function given to capture_clock_override() */
} CaptureClockKind;

#if defined(__x86_64__) || defined(__i386__)
#define CAPTURE_CLOCK_COUNTER CAPTURE_CLOCK_X86_TSC
#elif defined(__aarch64__)
#define CAPTURE_CLOCK_COUNTER CAPTURE_CLOCK_ARM_CNTVCT
#else
#define CAPTURE_CLOCK_COUNTER CAPTURE_CLOCK_MONOTONIC
#endif

/* The kinds of dropped record other than begins and starts. */
typedef enum
{
  CAPTURE_DROPPED_COUNTER_VALUE,
  CAPTURE_DROPPED_MARK,
  CAPTURE_DROPPED_FRAME,
  CAPTURE_DROPPED_LOG_LINE,
  CAPTURE_DROPPED_DATA, /* DATA, DATA_ID and WORK */
  CAPTURE_DROPPED_OTHER,
  CAPTURE_N_DROPPED_KINDS,
} CaptureDroppedKind;

/* Offsets are in bytes from the start of the segment. Small chunks have the lower indexes, large chunks the
 * higher. A thread starts on small chunks, so that thousands of mostly idle threads fit. */
typedef struct
{
  uint64_t size;
  uint64_t states_offset; /* a byte for each chunk: its CaptureChunkState */
  uint64_t sites_offset;
  uint64_t sites_size;
  uint64_t chunks_offset;
  uint32_t n_small;
  uint32_t small_size;
  uint32_t n_large;
  uint32_t large_size;
  uint64_t secondary_states_offset; /* a second state array, for the secondary reader */
} CaptureSegmentLayout;

typedef struct
{
  /* Set by the program before it publishes the segment. */
  char magic[8];
  uint32_t version;
  uint32_t pid;              /* as the program itself sees it */
  uint32_t clock;            /* a CaptureClockKind, decided before the first chunk is taken */
  uint32_t failure;          /* the errno for which the program cannot record, or 0 */
  uint64_t custom_frequency; /* ticks per second from capture_clock_override(), or 0 */
  uint32_t rank_plus_1;
  uint32_t device_plus_1;
  uint32_t output_fd; /* the program's descriptor of the file that it is recording itself to */
  uint32_t reserved_0[3];
  uint64_t fork_token; /* token of the CAPTURE_CONTROL_FORK that created this process, or 0 */
  CaptureSegmentLayout layout;
  char name[CAPTURE_NAME_SIZE];

  /* Every probe reads this cache line, so nothing in it changes during a recording. */
  uint32_t active_epoch; /* epoch of the active recording, or 0 when idle */
  uint32_t last_epoch;
  uint32_t collector_pid; /* 0 if it is in another namespace */
  uint32_t reserved_1[1];
  uint64_t flight_ticks; /* when a flight recorder started, by the built-in clock; 0 if there is none */
  uint64_t flight_ns;    /* the same time by CLOCK_MONOTONIC */
  uint32_t reserved_4[24];

  /* Written by the collector. */
  uint32_t heartbeat;
  uint32_t n_released;           /* chunks released to the program */
  uint32_t has_secondary_reader; /* while set, a chunk must be free in both state arrays */
  uint32_t flight_reader;        /* while not 0, a flight recorder reuses only RETAINED chunks */
  uint32_t reserved_2[28];

  /* Written by the program. */
  uint32_t sites_used; /* bytes */
  uint32_t n_threads;
  uint64_t n_lost;       /* begins and starts dropped by threads that had no chunk */
  uint64_t n_unnamed;    /* starts dropped because the site table is full */
  uint64_t oldest_ticks; /* a flight recorder has every record that is later than this */
  uint64_t n_dropped[CAPTURE_N_DROPPED_KINDS]; /* other records that no chunk counts */
  uint32_t lacks_thread_names; /* 1 if it cannot ask the kernel, so that chunks have the program's name */

  /* Written by forked children that cannot be recorded. An entry is a pid in its high 32 bits, possibly
   * CAPTURE_UNRECORDED_WHILE_RECORDING, and an errno in its low 16 bits. The collector resets both fields. */
  uint32_t n_unrecorded_replaced; /* entries with that flag that were overwritten */
  uint64_t unrecorded[CAPTURE_N_UNRECORDED];

  /* The session in which forked children register with this process's collector, or empty. A process
   * that is about to register sets it itself, so that no collector attaches to it first. */
  char session[CAPTURE_NAME_SIZE];
} CaptureSegmentHeader;

/* The permanent value of a flight recorder's active_epoch. */
#define CAPTURE_FLIGHT_EPOCH 1

/* Returns the start of a flight recorder's history, in ticks of the built-in clock. */
static inline uint64_t
capture_flight_get_start (const CaptureSegmentHeader *header, uint64_t oldest_ticks)
{
  return header->custom_frequency == 0 && oldest_ticks > header->flight_ticks ? oldest_ticks
                                                                              : header->flight_ticks;
}

/* Returns a more precise @ns_per_tick. A rate measured over 1 ms would misplace an hour-old record by 0.1 s.
 * The flight recorder's whole run time gives a better rate, unless it is short or includes a suspend. */
static inline double
capture_flight_refine_rate (const CaptureSegmentHeader *header,
                            uint64_t ticks,
                            uint64_t ns,
                            double ns_per_tick)
{
  double whole;

  if (ticks <= header->flight_ticks || ns < header->flight_ns + 10000000)
    return ns_per_tick;

  whole = (double) (ns - header->flight_ns) / (double) (ticks - header->flight_ticks);
  return whole > ns_per_tick * 0.999 && whole < ns_per_tick * 1.001 ? whole : ns_per_tick;
}

/* A site's id is its offset in the site table divided by this. */
#define CAPTURE_SITE_ALIGN 16
#define CAPTURE_SITE_ID_BITS 22

/* Site 0 is internal. Zones whose sites did not fit in the site table use it for their begins and ends. With
 * a payload it is a control record, whose first word is one of these. */
typedef enum
{
  CAPTURE_CONTROL_UNNAMED = 1, /* a probe other than a zone was dropped: the site table is full. Unless it is
                                  a start, the second word is its CaptureDroppedKind */
  CAPTURE_CONTROL_FORK = 2,    /* the thread calls fork(); the second word is the fork token */
  CAPTURE_CONTROL_OPEN_ZONES = 3,   /* starts a flight recorder's chunk; a CaptureOpenZones follows */
  CAPTURE_CONTROL_PAYLOAD_TAIL = 4, /* an offset in words, then that part of the tail of the next payload */
} CaptureControlKind;

/* The bits of a length word from this one on count the words of the payload's tail, which precedes it. */
#define CAPTURE_PAYLOAD_TAIL_SHIFT 40

/* Replace run-time names and hooked functions past their limits. Their sites have no file. */
#define CAPTURE_PLACEHOLDER_NAME "(too many names)"
#define CAPTURE_PLACEHOLDER_FUNCTION "(too many functions)"

/* Followed by group, name, file and function, and for a LOG_FORMAT the format, each ending with a NUL. */
typedef struct
{
  uint32_t size; /* with the strings */
  uint32_t kind; /* a CAPTURE_IMPL_SITE_ constant */
  uint32_t line;
  uint32_t key; /* a hash of group and name */
} CaptureSegmentSite;

/* The kind of site that libcapture-hooks makes: a scope whose texts are its module's path, its address in
 * that file and the file's build id, both in hexadecimal, and the program's patterns. Its line is its number.
 */
#define CAPTURE_SITE_FUNCTION 32
#define CAPTURE_FUNCTIONS_VARIABLE "CAPTURE_FUNCTIONS"

/* The end of the header page has one bit for each function number. The collector sets a bit to disable that
 * function's records for the current recording. */
#define CAPTURE_MUTED_OFFSET 1024
#define CAPTURE_MAX_MUTED ((CAPTURE_SEGMENT_HEADER_SIZE - CAPTURE_MUTED_OFFSET) * 8)

typedef enum
{
  CAPTURE_CHUNK_FREE,     /* the program may claim it */
  CAPTURE_CHUNK_CLAIMED,  /* a thread is filling in its header */
  CAPTURE_CHUNK_ACTIVE,   /* a thread is adding records */
  CAPTURE_CHUNK_RETIRED,  /* it will not change again; the collector frees it */
  CAPTURE_CHUNK_RETAINED, /* replaces FREE in a flight recorder: read, but still history */
} CaptureChunkState;

enum
{
  CAPTURE_CHUNK_THREAD_EXITED = 1 << 0,
  CAPTURE_CHUNK_SYSTEM_NAME = 1 << 1, /* the name is the kernel's; a name set by the program has priority */
  CAPTURE_CHUNK_FORKED = 1 << 2,      /* the thread was created by fork(), inside open zones */
  CAPTURE_CHUNK_SCOPE_IDS =
      1 << 3, /* a scope that is not the innermost ends with a CaptureScopeEndWord payload */
  CAPTURE_CHUNK_UNLISTED_SIGNALS = 1 << 4, /* it dropped counter values or frames that have no drop count */

  CAPTURE_CHUNK_WRITTEN_THROUGH = 1 << 6,    /* in a raw file: it is active, but needs no sidecar */
  CAPTURE_CHUNK_CLOCK_STEPPED_BACK = 1 << 7, /* the custom clock decreased, which the times compensate for */
};

/* A chunk's header. Records follow it, up to the end of the chunk.
 *
 * A chunk overflows if it fills up while the pool is empty. The thread then keeps the chunk, and holds in its
 * reserved slots only the records that pairing needs afterwards: ends of zones that began before the
 * overflow, and begins that have not ended yet. When those slots are full too, it counts dropped records. */
typedef struct
{
  uint32_t n_records;
  uint32_t n_held; /* records after those, which can change until the chunk is retired */
  uint32_t epoch;
  uint32_t thread;   /* unique in the segment */
  uint32_t sequence; /* from 0, for each thread in each epoch */
  uint32_t tid;
  uint32_t flags;
  uint32_t n_ends_dropped;   /* zones that ended after the held records, at times unknown */
  uint32_t n_begins_dropped; /* zones that began after that, and were open when the overflow ended */
  uint32_t n_values_dropped; /* the sum of the counts by kind, modulo 2^32 */
  uint64_t base_ticks;
  uint64_t overflow_ticks;   /* when the overflow began, or 0 */
  uint64_t end_ticks;        /* time of retirement; until then, the latest time in an overflow */
  uint64_t n_lost;           /* begins and starts dropped */
  uint64_t n_lost_in_header; /* how many of those the segment's header counts too */
  uint64_t checksum_word;    /* in a raw file: see capture_raw_checksum_chunk() */
  uint32_t n_dropped_low[CAPTURE_N_DROPPED_KINDS]; /* 40-bit counts, by CaptureDroppedKind */
  uint8_t n_dropped_high[CAPTURE_N_DROPPED_KINDS];
  uint8_t reserved_0[2];
  uint64_t header_checksum;     /* in a raw file: see capture_raw_checksum_chunk_header() */
  char name[CAPTURE_NAME_SIZE]; /* the thread's */
} CaptureChunk;

/* The kinds of record besides a hit and a leave. */
enum
{
  CAPTURE_RECORD_DROP_COUNT = 0, /* only among held records: the time field is a drop count */
  CAPTURE_RECORD_PAYLOAD = 3,    /* a hit, then a word whose low 32 bits count the words that follow it */
  CAPTURE_RECORD_KIND_MASK = 3,
};

/* The payload of a scope's site, which ends one scope and leaves those that began after it open. */
typedef enum
{
  CAPTURE_SCOPE_END_START_TICKS,
  CAPTURE_SCOPE_END_THREAD, /* the number of the thread on which it began; 0 if it stays open */
  CAPTURE_SCOPE_END_TICKS,  /* optional: an earlier end, or with thread 0 a jump that may have left it */
  CAPTURE_SCOPE_END_N_WORDS,
} CaptureScopeEndWord;

/* The site kinds of tasks. All but a leave have the task's id as their payload. A name may be empty. */
enum
{
  CAPTURE_SITE_TASK_ENTER = 40,
  CAPTURE_SITE_TASK_LEAVE = 41,
  CAPTURE_SITE_TASK_BEGIN = 42,
  CAPTURE_SITE_TASK_END = 43,
};

static inline uint32_t
capture_record_get_site (uint64_t record)
{
  return (uint32_t) (record >> 2) & ((1U << CAPTURE_SITE_ID_BITS) - 1);
}

static inline uint32_t
capture_layout_get_chunk_size (const CaptureSegmentLayout *layout, uint32_t index)
{
  return index < layout->n_small ? layout->small_size : layout->large_size;
}

/* Returns the capacity of chunk @index, in records. */
static inline uint32_t
capture_layout_get_capacity (const CaptureSegmentLayout *layout, uint32_t index)
{
  return (uint32_t) ((capture_layout_get_chunk_size (layout, index) - sizeof (CaptureChunk)) /
                     sizeof (uint64_t));
}

static inline uint64_t
capture_layout_get_chunk_offset (const CaptureSegmentLayout *layout, uint32_t index)
{
  uint64_t n_small = index < layout->n_small ? index : layout->n_small;

  return layout->chunks_offset + n_small * layout->small_size + (index - n_small) * layout->large_size;
}

_Static_assert (sizeof (CaptureSegmentLayout) == 64, "shared layout");
_Static_assert (offsetof (CaptureSegmentHeader, layout) == 64, "shared layout");
_Static_assert (offsetof (CaptureSegmentHeader, active_epoch) == 256, "shared layout");
_Static_assert (offsetof (CaptureSegmentHeader, flight_ticks) == 272, "shared layout");
_Static_assert (offsetof (CaptureSegmentHeader, heartbeat) == 384, "shared layout");
_Static_assert (offsetof (CaptureSegmentHeader, sites_used) == 512, "shared layout");
_Static_assert (offsetof (CaptureSegmentHeader, unrecorded) == 600, "shared layout");
_Static_assert (sizeof (CaptureSegmentHeader) == 768, "shared layout");
_Static_assert (sizeof (CaptureSegmentSite) == CAPTURE_SITE_ALIGN, "shared layout");
_Static_assert (offsetof (CaptureChunk, base_ticks) == 40, "shared layout");
_Static_assert (sizeof (CaptureChunk) == 256, "shared layout");
