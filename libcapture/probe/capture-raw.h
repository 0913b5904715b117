/* Layout of the raw file, which a self-recording program writes. docs/formats.md specifies it.
 *
 * Every later release must open these files, so a field is never moved or redefined. New fields use reserved
 * space, where zero means "absent". Integers are in the byte order of the machine that wrote them. */
#pragma once

#include "capture-segment.h"

/* A trace file's header, whose last field selects the raw layout. */
#define CAPTURE_RAW_SIGNATURE "\211PVTRC\r\n\1\0\0\0\1\0\0\0"
#define CAPTURE_RAW_SIGNATURE_SIZE 16
#define CAPTURE_RAW_VERSION 1
#define CAPTURE_RAW_STATISTICS_VERSION 2 /* the file has a checkpoint and a log, instead of chunks */

/* Blocks start at multiples of this, so that two threads' chunks never share a cache line. */
#define CAPTURE_RAW_ALIGN 64

typedef enum
{
  CAPTURE_RAW_RUNNING,  /* or killed: CAPTURE_LOCK_PROGRAM distinguishes the two */
  CAPTURE_RAW_EXITING,  /* destructors may still add records */
  CAPTURE_RAW_FINISHED, /* by a failure, or by capture_shutdown() until the next record */
} CaptureRawState;

typedef enum
{
  CAPTURE_SYSTEM_LINUX,
  CAPTURE_SYSTEM_WINDOWS, /* its monotonic clock is not Linux's, even on one host under Wine or WSL */
} CaptureSystem;

/* Simultaneous readings of the built-in clock and CLOCK_MONOTONIC. */
typedef struct
{
  uint64_t ticks;
  uint64_t monotonic_ns;
} CaptureClockSample;

typedef struct
{
  char signature[CAPTURE_RAW_SIGNATURE_SIZE];
  uint32_t version;
  uint32_t header_size;
  uint64_t size;    /* end offset of the last complete block */
  uint32_t state;   /* a CaptureRawState */
  uint32_t failure; /* the errno that stopped the recording, or 0 */
  uint32_t pid;
  uint32_t clock;            /* a CaptureClockKind; final before the first chunk */
  uint64_t frequency;        /* of the built-in clock, as measured at the start */
  uint64_t custom_frequency; /* these five are as in the segment's header */
  uint32_t rank_plus_1;
  uint32_t device_plus_1;
  uint64_t n_lost;
  uint64_t n_unnamed;
  uint64_t wall_ns;          /* CLOCK_REALTIME, at the origin */
  CaptureClockSample origin; /* by the built-in clock */
  CaptureClockSample end;    /* valid unless @state is RUNNING */
  uint32_t checksums[3];     /* by CaptureRawPart; each is written after its part */
  uint32_t is_snapshot;      /* 1 for a snapshot, whose threads may start at any chunk */
  uint64_t oldest_ticks;     /* in a snapshot, earlier records only determine the open zones */
  uint64_t sidecar_token;    /* names the sidecar; 0 if chunks grow in place */
  uint64_t run_id;           /* equal for the processes of one run, or 0 */
  uint64_t header_checksum;  /* see capture_raw_checksum_whole_header() */
  uint64_t n_dropped[CAPTURE_N_DROPPED_KINDS]; /* as in the segment's header */
  uint64_t checkpoint_offset;                  /* these two are 0 unless the file is statistics-only */
  uint64_t generation;                         /* the number of checkpoints so far */
  uint64_t reserved[7 - CAPTURE_N_DROPPED_KINDS];
  uint64_t system; /* a CaptureSystem */
  char name[CAPTURE_NAME_SIZE];
  char host[CAPTURE_NAME_SIZE];
} CaptureRawHeader;

typedef enum
{
  CAPTURE_RAW_BLOCK_SITES = 1,             /* a range of the site table */
  CAPTURE_RAW_BLOCK_CHUNK = 2,             /* a CaptureChunk and its records */
  CAPTURE_RAW_BLOCK_SIDECAR_DIRECTORY = 3, /* the path of the directory in which the sidecar was created */
  CAPTURE_RAW_BLOCK_CHECKPOINT = 4,        /* the directory, the site table and the state of the reducer */
  CAPTURE_RAW_BLOCK_RECORDS = 5,           /* a CaptureChunk and its records from first_record on */
} CaptureRawBlockKind;

typedef struct
{
  uint32_t kind;
  uint32_t size; /* of the payload that follows */
  union
  {
    uint32_t sites_offset; /* offset of the range in the site table */
    uint32_t
        slot_number; /* of a chunk: 1 + its slot's offset / CAPTURE_RAW_SLOT_ALIGN, or 0 if it has none */
    uint32_t first_record;
  };
  uint32_t checksum;
  union
  {
    CaptureClockSample clock_sample; /* of a chunk: every record made before then is in an earlier block */
    uint64_t payload_checksum;       /* of a checkpoint or of records */
  };
} CaptureRawBlock;

/* The sidecar is a sequence of slots. Each has this header, and then a chunk. */
typedef struct
{
  uint64_t chunk_offset; /* of that chunk in the raw file, where it is out of date; 0 if the slot is free */
  uint64_t unspecified[3];
} CaptureRawSlot;

#define CAPTURE_RAW_SLOT_ALIGN 4096

#define CAPTURE_RAW_SIDECAR_TEMPLATE ".pvtrace-XXXXXXXXXXXXXXXX.tail/chunks"
#define CAPTURE_RAW_SIDECAR_NAME_SIZE (sizeof CAPTURE_RAW_SIDECAR_TEMPLATE)

/* Writes CAPTURE_RAW_SIDECAR_NAME_SIZE bytes to @name. It does not depend on the raw file's name, so that
 * file can be renamed. */
static inline void
capture_raw_format_sidecar_name (char *name, uint64_t token)
{
  for (size_t i = CAPTURE_RAW_SIDECAR_NAME_SIZE; i-- > 0;)
    if ((name[i] = CAPTURE_RAW_SIDECAR_TEMPLATE[i]) == 'X')
      {
        name[i] = "0123456789abcdef"[token % 16];
        token /= 16;
      }
}

static inline uint64_t
capture_raw_align (uint64_t offset)
{
  return (offset + CAPTURE_RAW_ALIGN - 1) / CAPTURE_RAW_ALIGN * CAPTURE_RAW_ALIGN;
}

/* Checksums. None is ever 0, which means that the checksum has not been written. */

static inline uint32_t
capture_raw_hash (uint32_t hash, const void *data, size_t size)
{
  for (size_t i = 0; i < size; i++)
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it loses a struct's bytes */
    hash = (hash ^ ((const uint8_t *) data)[i]) * 16777619;

  return hash != 0 ? hash : 1;
}

/* Groups of header fields that become final at the same time. */
typedef enum
{
  CAPTURE_RAW_PART_START,
  CAPTURE_RAW_PART_CLOCK,
  CAPTURE_RAW_PART_END,
} CaptureRawPart;

static inline uint32_t
capture_raw_checksum_header (const CaptureRawHeader *header, CaptureRawPart part)
{
  const uint64_t start[] = { header->header_size,   header->pid,
                             header->frequency,     header->rank_plus_1,
                             header->device_plus_1, header->wall_ns,
                             header->origin.ticks,  header->origin.monotonic_ns };
  const uint64_t clock[] = { header->clock, header->custom_frequency, header->is_snapshot,
                             header->oldest_ticks };

  if (part == CAPTURE_RAW_PART_START)
    return capture_raw_hash (
        capture_raw_hash (capture_raw_hash (1, start, sizeof start), header->name, sizeof header->name),
        header->host, sizeof header->host);

  return part == CAPTURE_RAW_PART_CLOCK ? capture_raw_hash (1, clock, sizeof clock)
                                        : capture_raw_hash (1, &header->end, sizeof header->end);
}

/* Covers the fields that change too, up to the name. */
static inline uint32_t
capture_raw_checksum_whole_header (const CaptureRawHeader *header)
{
  return capture_raw_hash (capture_raw_hash (1, header, offsetof (CaptureRawHeader, header_checksum)),
                           &header->header_checksum + 1,
                           offsetof (CaptureRawHeader, name) - offsetof (CaptureRawHeader, header_checksum) -
                               sizeof header->header_checksum);
}

/* @sites is the payload of a CAPTURE_RAW_BLOCK_SITES block, and NULL for other blocks. */
static inline uint32_t
capture_raw_checksum_block (CaptureRawBlock block, const void *sites)
{
  block.checksum = 0;
  return capture_raw_hash (capture_raw_hash (1, &block, sizeof block), sites, sites != NULL ? block.size : 0);
}

/* Returns a chunk's checksum word: @n_records in the low half, and a checksum of that many records in the
 * high half. It is a plain sum in four lanes, because it runs on the profiled thread. */
static inline uint64_t
capture_raw_checksum_chunk (const CaptureChunk *chunk, uint32_t n_records)
{
  const uint64_t *records = (const uint64_t *) (chunk + 1);
  uint64_t sums[4] = { (uint64_t) chunk->epoch << 32 | chunk->thread, chunk->sequence, chunk->tid,
                       chunk->base_ticks };
  size_t i = 0;

  for (; i + 4 <= n_records; i += 4)
    {
      sums[0] += records[i];
      sums[1] += records[i + 1];
      sums[2] += records[i + 2];
      sums[3] += records[i + 3];
    }
  for (; i < n_records; i++)
    sums[i % 4] += records[i];

  return (uint64_t) capture_raw_hash (1, sums, sizeof sums) << 32 | n_records;
}

/* Continues the checksum of a checkpoint or of logged records, which starts as the generation. */
static inline uint64_t
capture_raw_checksum_words (uint64_t checksum, const void *words, size_t n_words)
{
  uint64_t sum_of_sums = 0;

  for (size_t i = 0; i < n_words; i++)
    {
      uint64_t word;

      __builtin_memcpy (&word, (const char *) words + i * sizeof word, sizeof word);
      checksum += word;
      sum_of_sums += checksum;
    }

  return checksum ^ sum_of_sums * UINT64_C (0x9e3779b97f4a7c15);
}

/* A statistics-only file has no block for an active chunk. Its slot has this value instead of an offset. */
static inline uint64_t
capture_raw_make_slot_mark (uint64_t token, uint32_t slot_size)
{
  return (token | UINT64_C (1) << 63) >> 20 << 20 | slot_size;
}

/* Covers every field but the record count, which a late record increases on its own. */
static inline uint32_t
capture_raw_checksum_chunk_header (CaptureChunk header)
{
  header.n_records = 0;
  header.header_checksum = 0;
  return capture_raw_hash (1, &header, sizeof header);
}

/* Sets both checksums in @header, which is a copy of the header of @chunk. */
static inline void
capture_raw_seal_chunk (CaptureChunk *header, const CaptureChunk *chunk)
{
  header->checksum_word = capture_raw_checksum_chunk (chunk, header->n_records);
  header->header_checksum = capture_raw_checksum_chunk_header (*header);
}

_Static_assert (offsetof (CaptureChunk, header_checksum) == 120, "file layout");
_Static_assert (offsetof (CaptureRawHeader, header_checksum) == 168, "file layout");
_Static_assert (offsetof (CaptureRawHeader, origin) == 96, "file layout");
_Static_assert (sizeof (CaptureRawHeader) == 512, "file layout");
_Static_assert (sizeof (CaptureRawBlock) == 32, "file layout");
