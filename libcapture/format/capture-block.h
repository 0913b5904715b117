/* The container layer of a trace file: a file header, then blocks that each have a kind, a size and a
 * checksum. docs/formats.md specifies the layout.
 *
 * All functions are thread-safe: the zstd contexts are thread-local. */
#pragma once

#include "base/capture-bytes.h"

/* The high bit and the CRLF detect a transfer in 7-bit or text mode. */
#define CAPTURE_FILE_MAGIC "\211PVTRC\r\n"
#define CAPTURE_FILE_MAGIC_SIZE 8
#define CAPTURE_FILE_HEADER_SIZE 16
#define CAPTURE_FORMAT_VERSION 2

#define CAPTURE_BLOCK_MAGIC "\376PVb"
#define CAPTURE_BLOCK_MAGIC_SIZE 4
#define CAPTURE_BLOCK_HEADER_SIZE 20

/* The limit for a block's payload, and for a decompressed column. */
#define CAPTURE_MAX_BLOCK_SIZE (1U << 30)

typedef enum
{
  CAPTURE_BLOCK_DEFINITIONS = 1,
  CAPTURE_BLOCK_ZONES = 2,
  CAPTURE_BLOCK_ASYNC_SPANS_V1 = 3,
  CAPTURE_BLOCK_SIGNALS_V1 = 4,
  CAPTURE_BLOCK_TRACK_ZONES = 5,
  CAPTURE_BLOCK_THREAD_STATES = 6,
  CAPTURE_BLOCK_SAMPLES = 7,
  CAPTURE_BLOCK_ASYNC_SPANS = 10,
  CAPTURE_BLOCK_SIGNALS = 11,
  CAPTURE_BLOCK_FLOWS = 14,

  /* The index, which is a cache: these kinds hold only data derived from the lower ones. */
  CAPTURE_BLOCK_SUMMARY = 0x8000,
  CAPTURE_BLOCK_DIRECTORY = 0x8001,
  CAPTURE_BLOCK_TRAILER = 0x8002,
  CAPTURE_BLOCK_AGGREGATE = 0x8003,
  CAPTURE_BLOCK_CLUSTER_TABLE = 0x8004,

  /* Not part of the index, but stored after it. A sequential reader skips both. */
  CAPTURE_BLOCK_BOOKMARK = 0x9000,
} CaptureBlockKind;

typedef struct
{
  guint kind;
  uint32_t size; /* of the payload */
  uint32_t checksum;
} CaptureBlockHeader;

extern const CaptureBuffer capture_file_header;
guint capture_file_get_version (const uint8_t header[CAPTURE_FILE_HEADER_SIZE]);

/* To write a block: reset @out with _begin(), append the payload, and call _end(). */
void capture_block_begin (CaptureBuffer *out);
void capture_block_end (CaptureBuffer *out, CaptureBlockKind kind);
guint capture_block_get_kind (const CaptureBuffer *block);
CaptureCursor capture_block_get_payload (const CaptureBuffer *block);

bool capture_block_parse_header (const uint8_t bytes[CAPTURE_BLOCK_HEADER_SIZE], CaptureBlockHeader *header);

bool capture_block_is_intact (const CaptureBuffer *block, const CaptureBlockHeader *header);

/* Reads the block of @size bytes, header included, at @offset. Returns false unless it is intact and of
 * @kind. */
bool capture_block_read (int fd, uint64_t offset, uint32_t size, CaptureBlockKind kind, CaptureBuffer *block);

/* The same for any kind, which it returns. Returns 0 unless the block is intact. */
guint capture_block_read_any (int fd, uint64_t offset, uint32_t size, CaptureBuffer *block);

/* Whether blocks of @kind, known or not, hold the trace's data, as opposed to its index or bookmarks. */
static inline bool
capture_block_kind_is_data (guint kind)
{
  return kind < CAPTURE_BLOCK_SUMMARY;
}

/* Checksums of the sequence of data blocks, which detect blocks that are missing or out of order.
 * Both are 0 at the start of a file. */
typedef struct
{
  uint32_t base;      /* of kinds 1 to 4. Release 1.0 verifies it, so it can never cover another kind */
  uint32_t extension; /* of all other data blocks, including kinds that this version does not know */
} CaptureChain;

void capture_chain_add_block (CaptureChain *self, const CaptureBlockHeader *header);

/* Compares @self with the chain that the writer @stored, and resynchronises it. */
bool capture_chain_verify (CaptureChain *self, CaptureChain stored);

/* A column is a byte string in a payload. It is compressed separately if that makes it smaller. */
void capture_put_column (CaptureBuffer *out, const CaptureBuffer *column);

typedef enum
{
  CAPTURE_COLUMN_DEFAULT,
  CAPTURE_COLUMN_HIGH_ENTROPY, /* has few matches, so searching for them would only cost time */
  CAPTURE_COLUMN_LOW_RATE,     /* grows slowly, so a slower compression is affordable */
} CaptureColumnHint;

/* @hint affects only the speed and the stored size. */
void capture_put_column_with_hint (CaptureBuffer *out, const CaptureBuffer *column, CaptureColumnHint hint);

/* Replaces the content of @column. Skips the column if @column is null. */
void capture_get_column (CaptureCursor *payload, CaptureBuffer *column);
