#include "capture-block.h"

#include <libdeflate.h>
#include <zstd.h>

#include "base/capture-io.h"

/* For a smaller column, the zstd frame header costs more than compression saves. */
#define MIN_COMPRESSED_COLUMN_SIZE 48

/* zstd can expand 32 kB to 1 GB. Above this size the compression ratio is limited, so that a small file
 * cannot exhaust a reader's memory. */
#define MAX_UNRESTRICTED_SIZE ((size_t) 16 * 1024 * 1024)
#define MAX_COMPRESSION_RATIO 64
#define SKIPPABLE_HEADER_SIZE 8

static void
free_compressor (gpointer compressor)
{
  ZSTD_freeCCtx (compressor);
}

static void
free_decompressor (gpointer decompressor)
{
  ZSTD_freeDCtx (decompressor);
}

static GPrivate thread_compressor = G_PRIVATE_INIT (free_compressor);
static GPrivate thread_decompressor = G_PRIVATE_INIT (free_decompressor);

static void
store_u32 (uint8_t *at, uint32_t value)
{
  value = GUINT32_TO_LE (value);
  memcpy (at, &value, sizeof value);
}

static uint32_t
load_u32 (const uint8_t *at)
{
  uint32_t value;

  memcpy (&value, at, sizeof value);
  return GUINT32_FROM_LE (value);
}

/* The signature, the version in little-endian order, and zeros. */
static uint8_t header_bytes[CAPTURE_FILE_HEADER_SIZE] = CAPTURE_FILE_MAGIC "\2";
static_assert (CAPTURE_FORMAT_VERSION == 2);
const CaptureBuffer capture_file_header = { header_bytes, sizeof header_bytes };

guint
capture_file_get_version (const uint8_t header[CAPTURE_FILE_HEADER_SIZE])
{
  return load_u32 (header + CAPTURE_FILE_MAGIC_SIZE);
}

void
capture_block_begin (CaptureBuffer *out)
{
  out->size = 0;
  capture_buffer_reserve (out, CAPTURE_BLOCK_HEADER_SIZE);
  capture_put_raw (out, CAPTURE_BLOCK_MAGIC, CAPTURE_BLOCK_MAGIC_SIZE);
  out->size = CAPTURE_BLOCK_HEADER_SIZE;
}

void
capture_block_end (CaptureBuffer *out, CaptureBlockKind kind)
{
  size_t size = out->size - CAPTURE_BLOCK_HEADER_SIZE;

  store_u32 (out->data + 4, kind);
  store_u32 (out->data + 8, (uint32_t) size);
  store_u32 (out->data + 12, libdeflate_crc32 (0, out->data + CAPTURE_BLOCK_HEADER_SIZE, size));
  store_u32 (out->data + 16, libdeflate_crc32 (0, out->data, 16));
}

guint
capture_block_get_kind (const CaptureBuffer *block)
{
  return load_u32 (block->data + 4);
}

CaptureCursor
capture_block_get_payload (const CaptureBuffer *block)
{
  return capture_cursor (block->data + CAPTURE_BLOCK_HEADER_SIZE, block->size - CAPTURE_BLOCK_HEADER_SIZE);
}

bool
capture_block_parse_header (const uint8_t bytes[CAPTURE_BLOCK_HEADER_SIZE], CaptureBlockHeader *header)
{
  *header = (CaptureBlockHeader){ load_u32 (bytes + 4), load_u32 (bytes + 8), load_u32 (bytes + 12) };

  return memcmp (bytes, CAPTURE_BLOCK_MAGIC, CAPTURE_BLOCK_MAGIC_SIZE) == 0 &&
         load_u32 (bytes + 16) == libdeflate_crc32 (0, bytes, 16) && header->size <= CAPTURE_MAX_BLOCK_SIZE;
}

guint
capture_block_read_any (int fd, uint64_t offset, uint32_t size, CaptureBuffer *block)
{
  CaptureBlockHeader header;

  block->size = 0;
  if (size < CAPTURE_BLOCK_HEADER_SIZE || size - CAPTURE_BLOCK_HEADER_SIZE > CAPTURE_MAX_BLOCK_SIZE ||
      !capture_read_at (fd, capture_buffer_reserve (block, size), size, offset))
    return 0;
  block->size = size;

  bool is_intact = capture_block_parse_header (block->data, &header) &&
                   header.size == size - CAPTURE_BLOCK_HEADER_SIZE &&
                   capture_block_is_intact (block, &header);
  return is_intact ? header.kind : 0;
}

bool
capture_block_read (int fd, uint64_t offset, uint32_t size, CaptureBlockKind kind, CaptureBuffer *block)
{
  return capture_block_read_any (fd, offset, size, block) == kind;
}

bool
capture_block_is_intact (const CaptureBuffer *block, const CaptureBlockHeader *header)
{
  return header->checksum == libdeflate_crc32 (0, block->data + CAPTURE_BLOCK_HEADER_SIZE, header->size);
}

void
capture_chain_add_block (CaptureChain *self, const CaptureBlockHeader *header)
{
  uint32_t *chain = header->kind <= CAPTURE_BLOCK_SIGNALS_V1 ? &self->base : &self->extension;

  if (capture_block_kind_is_data (header->kind))
    *chain = *chain * 31 + header->checksum;
}

bool
capture_chain_verify (CaptureChain *self, CaptureChain stored)
{
  /* An extension chain of 0 is not stored, and cannot be told from a writer that does not compute one. */
  bool matches = self->base == stored.base && (stored.extension == 0 || self->extension == stored.extension);

  *self = stored;
  return matches;
}

/* ZSTD_c_literalCompressionMode, and the value that enables it. These numbers are stable since zstd 1.4, but
 * their names are declared only for static linking. */
#define LITERAL_COMPRESSION ZSTD_c_experimentalParam5
#define LITERAL_COMPRESSION_ON 1

/* The number of high-entropy bytes skipped between two match attempts. */
#define HIGH_ENTROPY_STRIDE 4096

/* Lazy matching makes the opcodes of states and samples a quarter smaller. Higher levels gain little more. */
#define LOW_RATE_LEVEL 6

static ZSTD_CCtx *
get_compressor (CaptureColumnHint hint)
{
  ZSTD_CCtx *compressor = g_private_get (&thread_compressor);

  if (compressor == nullptr)
    {
      compressor = ZSTD_createCCtx ();
      /* Columns with a small alphabet have many short matches, which cost both time and bytes. */
      ZSTD_CCtx_setParameter (compressor, ZSTD_c_minMatch, 7);
      g_private_set (&thread_compressor, compressor);
    }

  ZSTD_CCtx_setParameter (compressor, ZSTD_c_compressionLevel,
                          hint == CAPTURE_COLUMN_LOW_RATE ? LOW_RATE_LEVEL : 1);

  /* By default, zstd disables Huffman coding of literals when a target length is set. */
  if (!ZSTD_isError (ZSTD_CCtx_setParameter (compressor, LITERAL_COMPRESSION, LITERAL_COMPRESSION_ON)))
    ZSTD_CCtx_setParameter (compressor, ZSTD_c_targetLength,
                            hint == CAPTURE_COLUMN_HIGH_ENTROPY ? HIGH_ENTROPY_STRIDE : 0);

  return compressor;
}

static ZSTD_DCtx *
get_decompressor (void)
{
  if (g_private_get (&thread_decompressor) == nullptr)
    g_private_set (&thread_decompressor, ZSTD_createDCtx ());

  return g_private_get (&thread_decompressor);
}

static size_t
get_min_stored_size (size_t size)
{
  return size > MAX_UNRESTRICTED_SIZE ? (size - MAX_UNRESTRICTED_SIZE) / MAX_COMPRESSION_RATIO : 0;
}

/* Appends a skippable frame if @size is below @min_size. Returns the new size. */
static size_t
pad_compressed (uint8_t *compressed, size_t size, size_t min_size)
{
  if (size >= min_size)
    return size;

  store_u32 (compressed + size, ZSTD_MAGIC_SKIPPABLE_START);
  store_u32 (compressed + size + 4, (uint32_t) (min_size - size));
  memset (compressed + size + SKIPPABLE_HEADER_SIZE, 0, min_size - size);
  return min_size + SKIPPABLE_HEADER_SIZE;
}

void
capture_put_column_with_hint (CaptureBuffer *out, const CaptureBuffer *column, CaptureColumnHint hint)
{
  capture_put_uint (out, column->size);

  if (column->size >= MIN_COMPRESSED_COLUMN_SIZE)
    {
      size_t capacity = ZSTD_compressBound (column->size);
      g_autofree uint8_t *compressed = g_malloc (capacity);
      size_t size = ZSTD_compress2 (get_compressor (hint), compressed, capacity, column->data, column->size);

      if (!ZSTD_isError (size) && size < column->size)
        {
          capture_put_bytes (out, compressed,
                             pad_compressed (compressed, size, get_min_stored_size (column->size)));
          return;
        }
    }

  capture_put_bytes (out, column->data, column->size);
}

void
capture_put_column (CaptureBuffer *out, const CaptureBuffer *column)
{
  capture_put_column_with_hint (out, column, CAPTURE_COLUMN_DEFAULT);
}

void
capture_get_column (CaptureCursor *payload, CaptureBuffer *column)
{
  size_t size = capture_get_at_most (payload, CAPTURE_MAX_BLOCK_SIZE);
  CaptureCursor stored = capture_get_bytes (payload);
  size_t stored_size = capture_cursor_get_remaining (&stored);

  if (column == nullptr)
    return;

  column->size = 0;
  if (stored_size == size)
    capture_put_raw (column, stored.at, size);
  else if (stored_size >= get_min_stored_size (size) &&
           ZSTD_getFrameContentSize (stored.at, stored_size) == size &&
           ZSTD_decompressDCtx (get_decompressor (), capture_buffer_reserve (column, size), size, stored.at,
                                stored_size) == size)
    column->size = size;
  else
    capture_cursor_fail (payload);
}
