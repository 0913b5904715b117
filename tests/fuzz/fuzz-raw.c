/* Fuzz target: raw files, which a self-recording program writes. */
#include "fuzz.h"

#include "fuzz-recording.h"

static void
add_block (GByteArray *file, CaptureRawBlock block, const void *payload)
{
  static const guint8 zeros[CAPTURE_RAW_ALIGN];

  g_byte_array_append (file, (const guint8 *) &block, sizeof block);
  g_byte_array_append (file, payload, block.size);
  g_byte_array_append (file, zeros, (guint) (capture_raw_align (file->len) - file->len));
}

/* The same recording with zero checksums, which a reader treats as not yet written. */
static GBytes *
make_unchecked (const FuzzRecording *recording)
{
  GByteArray *file = g_byte_array_set_size (g_byte_array_new (), sizeof (CaptureRawHeader));
  CaptureRawHeader header = recording->header;

  add_block (file, (CaptureRawBlock){ CAPTURE_RAW_BLOCK_SITES, recording->sites->len },
             recording->sites->data);
  for (guint i = 0; i < recording->chunks->len; i++)
    {
      gsize size;
      const void *chunk = g_bytes_get_data (recording->chunks->pdata[i], &size);

      add_block (file,
                 (CaptureRawBlock){ CAPTURE_RAW_BLOCK_CHUNK, (uint32_t) size, .clock_sample = header.origin },
                 chunk);
    }

  memset (header.checksums, 0, sizeof header.checksums);
  header.header_checksum = 0;
  header.size = file->len;
  memcpy (file->data, &header, sizeof header);

  return g_byte_array_free_to_bytes (file);
}

void
fuzz_make_seeds (GPtrArray *seeds)
{
  g_auto (FuzzRecording) recording = fuzz_recording_make (false);
  g_auto (FuzzRecording) snapshot = fuzz_recording_make (true);

  g_ptr_array_add (seeds, make_unchecked (&recording));
  g_ptr_array_add (seeds, g_bytes_ref (recording.file));
  g_ptr_array_add (seeds, make_unchecked (&snapshot));
  g_ptr_array_add (seeds, g_bytes_ref (snapshot.file));
}

CaptureTrace *
fuzz_read (const uint8_t *data, size_t size)
{
  if (size < CAPTURE_RAW_SIGNATURE_SIZE ||
      memcmp (data, CAPTURE_RAW_SIGNATURE, CAPTURE_RAW_SIGNATURE_SIZE) != 0)
    return nullptr;

  return fuzz_check_written (fuzz_open (data, size));
}
