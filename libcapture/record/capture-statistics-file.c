/* Implements capture-statistics-file-private.h.
 *
 * A chunk moves from the sidecar to the log, so the sidecar is read first. Both belong to one generation of
 * the checkpoint. A program that keeps replacing that has a recent one, which is then used alone. */
#include "config.h"

#include "capture-statistics-file-private.h"

#include <glib/gi18n-lib.h>
#include <sys/stat.h>

#include "base/capture-io.h"
#include "base/capture-math.h"
#include "base/platform/capture-platform.h"
#include "capture-raw-file-private.h"
#include "capture-segment-view-private.h"
#include "capture-sidecar-private.h"
#include "format/capture-catalog.h"

static_assert (CAPTURE_REDUCER_MAX_SEPARATE_THREADS == CAPTURE_MAX_SEPARATE_THREADS);
static_assert (CAPTURE_REDUCER_MAX_MERGED_NAMES == CAPTURE_MAX_MERGED_NAMES);

static constexpr guint MAX_ATTEMPTS_WITH_SIDECAR = 3;
static constexpr guint MAX_ATTEMPTS = 1000;

/* One attempt's copy of the files. */
typedef struct
{
  uint8_t *blocks; /* from the checkpoint to the end of the log */
  size_t size;
  size_t log_offset;
  char *directory;
  CaptureCursor sites;
  CaptureCursor state;
  GPtrArray *active_chunks; /* CaptureChunk, each with its records */
  uint64_t until_ticks;     /* every record up to this time has been copied */
} Snapshot;

static void
clear_snapshot (Snapshot *self)
{
  g_free (self->blocks);
  g_free (self->directory);
  g_clear_pointer (&self->active_chunks, g_ptr_array_unref);
  *self = (Snapshot){};
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Snapshot, clear_snapshot)

/* Returns the intact block at @offset, or nullptr. */
static const CaptureRawBlock *
find_block (const Snapshot *self, size_t offset, uint64_t generation)
{
  const CaptureRawBlock *block = (const CaptureRawBlock *) (void *) (self->blocks + MIN (offset, self->size));

  if (offset + sizeof *block > self->size || block->size > self->size - offset - sizeof *block ||
      block->checksum !=
          capture_raw_checksum_block (*block, block->kind == CAPTURE_RAW_BLOCK_SITES ? block + 1 : nullptr))
    return nullptr;

  const uint64_t *words = (const uint64_t *) (const void *) (block + 1);
  size_t n_words = block->size / sizeof *words;
  size_t n_head_words = sizeof (CaptureChunk) / sizeof *words;

  if (block->kind == CAPTURE_RAW_BLOCK_CHECKPOINT)
    return block->payload_checksum == capture_raw_checksum_words (generation, words, n_words) ? block
                                                                                              : nullptr;
  if (block->kind != CAPTURE_RAW_BLOCK_RECORDS)
    return block;

  return n_words >= n_head_words &&
                 ((const CaptureChunk *) words)->n_records ==
                     (uint64_t) block->first_record + n_words - n_head_words &&
                 block->payload_checksum ==
                     capture_raw_checksum_words (capture_raw_checksum_words (generation, words, n_head_words),
                                                 words + n_head_words, n_words - n_head_words)
             ? block
             : nullptr;
}

static bool
get_padded_bytes (CaptureCursor *in, CaptureCursor *bytes)
{
  size_t size = capture_cursor_get_remaining (in) / 8 * 8;
  uint64_t length;

  if (size < sizeof length)
    return false;

  memcpy (&length, in->at, sizeof length);
  if (length > size - sizeof length)
    return false;

  *bytes = capture_cursor (in->at + sizeof length, (size_t) length);
  in->at += sizeof length + (length + 7) / 8 * 8;
  return true;
}

/* Returns false unless the header and its checkpoint are intact. */
static bool
read_blocks (Snapshot *self, const CaptureInput *input, CaptureRawHeader *header)
{
  CaptureCursor directory;
  struct stat status;

  if (!capture_raw_file_read_header (input->fd, input->name, header, nullptr) ||
      !capture_raw_file_verify_header (header) || fstat (input->fd, &status) != 0 ||
      header->checkpoint_offset >= MIN (header->size, (uint64_t) status.st_size))
    return false;

  size_t size = (size_t) (MIN (header->size, (uint64_t) status.st_size) - header->checkpoint_offset);
  g_free (self->blocks);
  self->blocks = g_try_malloc (size);
  if (self->blocks == nullptr)
    return false;

  self->size = capture_read_available_at (input->fd, self->blocks, size, header->checkpoint_offset);
  const CaptureRawBlock *block = find_block (self, 0, header->generation);
  if (block == nullptr || block->kind != CAPTURE_RAW_BLOCK_CHECKPOINT)
    return false;

  self->log_offset = (size_t) capture_raw_align (sizeof *block + block->size);
  self->state = capture_cursor (block + 1, block->size);
  if (!get_padded_bytes (&self->state, &directory) || !get_padded_bytes (&self->state, &self->sites))
    return false;

  g_free (self->directory);
  self->directory = g_strndup ((const char *) directory.at, capture_cursor_get_remaining (&directory));
  return true;
}

/* Returns the latest time in @chunks, and sets @n_words to their total. */
static uint64_t
get_latest_ticks (const GPtrArray *chunks, uint64_t *n_words)
{
  uint64_t ticks = 0;

  *n_words = 0;
  for (guint i = 0; i < chunks->len; i++)
    {
      const CaptureChunk *chunk = chunks->pdata[i];
      const uint64_t *records = (const uint64_t *) (chunk + 1);

      *n_words += chunk->n_records;
      for (uint64_t n = 0; n < chunk->n_records; n++)
        {
          ticks = MAX (ticks, chunk->base_ticks + (records[n] >> CAPTURE_IMPL_TIME_SHIFT));
          if ((records[n] & CAPTURE_RECORD_KIND_MASK) == CAPTURE_RECORD_PAYLOAD && n + 1 < chunk->n_records)
            n += 1 + (uint64_t) (uint32_t) records[n + 1];
        }
    }

  return ticks;
}

/* A start precedes its stop, so a second pass finds the start of every stop up to the first pass's latest
 * time. Returns false if the checkpoint was replaced meanwhile. */
static bool
read_active_chunks (Snapshot *self, CaptureStatisticsFile *file, const CaptureInput *input)
{
  CaptureRawHeader before = file->header;
  CaptureSidecar *sidecar = capture_sidecar_new (input->fd, before.sidecar_token);
  uint64_t n_words[2];

  capture_sidecar_set_original_directory (sidecar, g_strdup (self->directory));
  capture_sidecar_refresh (sidecar);
  g_autoptr (GPtrArray) first_pass = capture_sidecar_list_marked_chunks (sidecar, before.sidecar_token);
  self->active_chunks = capture_sidecar_list_marked_chunks (sidecar, before.sidecar_token);

  bool is_current = !file->has_writer || (read_blocks (self, input, &file->header) &&
                                          file->header.generation == before.generation);
  if (is_current && !capture_sidecar_is_found (sidecar) &&
      (file->header.state == CAPTURE_RAW_RUNNING || file->header.failure != 0))
    file->missing_sidecar = g_strdup (capture_sidecar_get_name (sidecar));
  capture_sidecar_free (sidecar);

  self->until_ticks = get_latest_ticks (first_pass, &n_words[0]);
  if (self->until_ticks == get_latest_ticks (self->active_chunks, &n_words[1]) && n_words[0] == n_words[1] &&
      file->header.size == before.size)
    self->until_ticks = UINT64_MAX;

  return is_current;
}

static bool
take_snapshot (Snapshot *self, CaptureStatisticsFile *file, const CaptureInput *input)
{
  guint n_sidecar_attempts = 0;

  for (guint attempt = 0; attempt < (file->has_writer ? MAX_ATTEMPTS : 1); attempt++)
    {
      clear_snapshot (self);
      if (!read_blocks (self, input, &file->header))
        {
          g_usleep (attempt);
          continue;
        }

      if (n_sidecar_attempts++ >= MAX_ATTEMPTS_WITH_SIDECAR || read_active_chunks (self, file, input))
        return true;
    }

  return false;
}

static void
add_sites (GByteArray *sites, uint64_t offset, const void *data, size_t size)
{
  guint old_size = sites->len;

  if (size == 0 || offset + size > CAPTURE_MAX_SITES_SIZE)
    return;

  g_byte_array_set_size (sites, (guint) MAX (old_size, offset + size));
  memset (sites->data + old_size, 0, sites->len - old_size);
  memcpy (sites->data + offset, data, size);
}

static void
add_part (GArray *parts, const CaptureChunk *chunk, uint32_t first)
{
  CaptureReducerPart part = { *chunk, (const uint64_t *) (chunk + 1), first, chunk->end_ticks != 0 };

  g_array_append_val (parts, part);
}

/* A later generation may have overwritten the log of a running program, which is not corruption. */
static bool
read_log (const Snapshot *snapshot, CaptureStatisticsFile *file, GArray *parts)
{
  uint64_t size = file->header.size - file->header.checkpoint_offset;

  for (size_t offset = snapshot->log_offset; offset < size;)
    {
      const CaptureRawBlock *block = find_block (snapshot, offset, file->header.generation);

      if (block == nullptr)
        {
          file->corrupt_offset = file->has_writer ? 0 : file->header.checkpoint_offset + offset;
          return !file->has_writer;
        }

      if (block->kind == CAPTURE_RAW_BLOCK_SITES)
        add_sites (file->sites, block->sites_offset, block + 1, block->size);
      else if (block->kind == CAPTURE_RAW_BLOCK_RECORDS)
        add_part (parts, (const CaptureChunk *) (const void *) (block + 1), block->first_record);
      offset = (size_t) capture_raw_align (offset + sizeof *block + block->size);
    }

  return true;
}

static int
compare_parts (gconstpointer a, gconstpointer b)
{
  const CaptureChunk *x = &((const CaptureReducerPart *) a)->header;
  const CaptureChunk *y = &((const CaptureReducerPart *) b)->header;

  if (x->thread != y->thread)
    return CAPTURE_COMPARE (x->thread, y->thread);

  return x->sequence != y->sequence ? (int32_t) (x->sequence - y->sequence)
                                    : CAPTURE_COMPARE (x->n_records, y->n_records);
}

static void
reduce_parts (CaptureReducer *reducer, GArray *parts, uint64_t until_ticks)
{
  g_autoptr (GArray) first_parts = g_array_new (false, false, sizeof (CaptureReducerPart));

  g_array_sort (parts, compare_parts);
  CaptureReducerPart *all = (CaptureReducerPart *) (void *) parts->data;
  for (guint i = 0; i < parts->len; i++)
    {
      if (i + 1 < parts->len && all[i + 1].header.thread == all[i].header.thread)
        all[i].next = &all[i + 1];
      if (i == 0 || all[i - 1].header.thread != all[i].header.thread)
        g_array_append_val (first_parts, all[i]);
    }

  if (first_parts->len > 0)
    capture_reducer_add_parts (reducer, (CaptureReducerPart *) (void *) first_parts->data, first_parts->len,
                               0, until_ticks);
}

static void *
allocate_memory (size_t size)
{
  return g_try_malloc0 (size);
}

static void
free_memory (void *memory, size_t size)
{
  g_free (memory);
}

static bool
reduce_snapshot (CaptureStatisticsFile *self, const Snapshot *snapshot)
{
  g_autoptr (GArray) parts = g_array_new (false, false, sizeof (CaptureReducerPart));

  add_sites (self->sites, 0, snapshot->sites.at, capture_cursor_get_remaining (&snapshot->sites));
  bool has_records = snapshot->active_chunks != nullptr && read_log (snapshot, self, parts);
  for (guint i = 0; has_records && i < snapshot->active_chunks->len; i++)
    add_part (parts, snapshot->active_chunks->pdata[i], 0);

  self->reducer = (CaptureReducer){ { allocate_memory, free_memory },
                                    { (const char *) self->sites->data, self->sites->len },
                                    self->header.custom_frequency };
  if (!capture_reducer_init (&self->reducer) ||
      !capture_reducer_restore (&self->reducer, snapshot->state.at,
                                capture_cursor_get_remaining (&snapshot->state)))
    return false;

  if (has_records)
    reduce_parts (&self->reducer, parts, snapshot->until_ticks);
  return true;
}

bool
capture_statistics_file_read (CaptureStatisticsFile *self, const CaptureInput *input, GError **error)
{
  g_auto (Snapshot) snapshot = {};

  /* Checked first, because without a writer the files are final. */
  *self = (CaptureStatisticsFile){ .sites = g_byte_array_new (),
                                   .has_writer =
                                       capture_platform_is_byte_locked (input->fd, CAPTURE_LOCK_PROGRAM) };
  if (take_snapshot (&snapshot, self, input) && reduce_snapshot (self, &snapshot))
    return true;

  g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_DAMAGED,
               _ ("“%s” is truncated or corrupt, so its statistics cannot be read."), input->name);
  return false;
}

void
capture_statistics_file_clear (CaptureStatisticsFile *self)
{
  capture_reducer_clear (&self->reducer);
  g_clear_pointer (&self->sites, g_byte_array_unref);
  g_clear_pointer (&self->missing_sidecar, g_free);
}
