#include "fuzz-recording.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "capture.h"

#define N_SPARE_RECORDS 8

/* Past the list of open zones, and among the canaries. */
#define HORIZON_WORD 12

static GBytes *
record_program (bool in_flight)
{
  g_autofree char *path = nullptr;
  g_auto (GStrv) environment = nullptr;
  char *argv[] = { FUZZ_EVERY_RECORD, nullptr, nullptr };
  char *bytes;
  gsize size;
  int status;

  close (g_file_open_tmp (nullptr, &path, nullptr));
  argv[1] = in_flight ? path : nullptr;
  environment = in_flight ? g_environ_setenv (g_get_environ (), "CAPTURE_FLIGHT", "256K", true)
                          : g_environ_setenv (g_get_environ (), "CAPTURE_OUTPUT", path, true);
  g_assert_true (
      g_spawn_sync (nullptr, argv, environment, 0, nullptr, nullptr, nullptr, nullptr, &status, nullptr));
  g_assert_cmpint (status, ==, 0);
  g_assert_true (g_file_get_contents (path, &bytes, &size, nullptr));
  g_unlink (path);

  return g_bytes_new_take (bytes, size);
}

FuzzRecording
fuzz_recording_make (bool in_flight)
{
  FuzzRecording self = { record_program (in_flight), .sites = g_byte_array_new (),
                         .chunks = g_ptr_array_new_with_free_func ((GDestroyNotify) g_bytes_unref) };
  const char *file = g_bytes_get_data (self.file, nullptr);

  memcpy (&self.header, file, sizeof self.header);
  for (uint64_t at = self.header.header_size; at < self.header.size;)
    {
      const CaptureRawBlock *block = (const void *) (file + at);
      const CaptureChunk *chunk = (const void *) (block + 1);

      if (block->kind == CAPTURE_RAW_BLOCK_SITES)
        {
          static const guint8 zero;

          while (self.sites->len < block->sites_offset + block->size)
            g_byte_array_append (self.sites, &zero, 1);
          memcpy (self.sites->data + block->sites_offset, block + 1, block->size);
        }
      else if (block->kind == CAPTURE_RAW_BLOCK_CHUNK)
        {
          size_t capacity = sizeof *chunk + (chunk->n_records + N_SPARE_RECORDS) * sizeof (uint64_t);
          CaptureChunk *copy = memcpy (g_malloc0 (capacity), chunk, MIN (block->size, capacity));

          if (in_flight && self.chunks->len == 0)
            self.header.oldest_ticks = chunk->base_ticks + (((const uint64_t *) (chunk + 1))[HORIZON_WORD] >>
                                                            CAPTURE_IMPL_TIME_SHIFT);
          copy->checksum_word = copy->header_checksum = 0;
          g_ptr_array_add (self.chunks, g_bytes_new_take (copy, capacity));
        }

      at = capture_raw_align (at + sizeof *block + block->size);
    }

  return self;
}

void
fuzz_recording_clear (FuzzRecording *self)
{
  g_bytes_unref (self->file);
  g_byte_array_unref (self->sites);
  g_ptr_array_unref (self->chunks);
}
