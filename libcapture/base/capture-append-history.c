#include "capture-append-history-private.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <libdeflate.h>
#include <unistd.h>

#include "capture-bytes.h"
#include "capture-io.h"
#include "platform/capture-platform.h"

#define ATTRIBUTE_NAME "user.prof-viewer.appended"
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK)

/* The history applies while this many bytes before the recorded size are unchanged. */
static constexpr size_t CHECKED_SIZE = 4096;

typedef struct
{
  int64_t first_ns;
  int64_t last_ns;
} Interval;

typedef struct
{
  uint64_t id;    /* first, so that it serves as the key */
  GArray *loaded; /* of Interval */
  Interval added; /* empty if first_ns > last_ns */
} Source;

struct _CaptureAppendHistory
{
  char *path;
  char *fallback_path;
  GHashTable *sources;
};

static void
free_source (gpointer data)
{
  Source *source = data;

  g_array_unref (source->loaded);
  g_free (source);
}

static Source *
ensure_source (CaptureAppendHistory *self, uint64_t id)
{
  Source *source = g_hash_table_lookup (self->sources, &id);

  if (source == nullptr)
    {
      source = g_new (Source, 1);
      *source = (Source){ id, g_array_new (false, false, sizeof (Interval)), { INT64_MAX, INT64_MIN } };
      g_hash_table_add (self->sources, source);
    }

  return source;
}

/* Returns UINT64_MAX if the file is shorter than @size. */
static uint64_t
compute_checksum (int fd, uint64_t size)
{
  char tail[CHECKED_SIZE];
  size_t tail_size = (size_t) MIN (size, CHECKED_SIZE);

  return capture_read_at (fd, tail, tail_size, size - tail_size) ? libdeflate_crc32 (0, tail, tail_size)
                                                                 : UINT64_MAX;
}

/* The encoding is the file's size and checksum, and then a source, first time and last time for each
 * interval. */
static void
decode_history (CaptureAppendHistory *self, int fd, CaptureCursor in)
{
  uint64_t size = capture_get_uint (&in);

  if (capture_get_uint (&in) != compute_checksum (fd, size))
    return;

  while (!in.bad && in.at < in.end)
    {
      uint64_t id = capture_get_uint (&in);
      Interval interval = { .first_ns = (int64_t) capture_get_uint (&in) };

      interval.last_ns = (int64_t) capture_get_uint (&in);
      if (!in.bad)
        g_array_append_val (ensure_source (self, id)->loaded, interval);
    }
}

CaptureAppendHistory *
capture_append_history_load (const char *directory, const char *name)
{
  CaptureAppendHistory *self = g_new (CaptureAppendHistory, 1);
  size_t size = 0;

  self->path = g_build_filename (directory, name, nullptr);
  self->fallback_path = g_strconcat (directory, "/.", name, ".appended", nullptr);
  self->sources = g_hash_table_new_full (g_int64_hash, g_int64_equal, free_source, nullptr);

  int fd = open (self->path, OPEN_FLAGS);
  if (fd < 0)
    return self;

  g_autofree char *bytes = capture_platform_get_attribute (fd, ATTRIBUTE_NAME, &size);
  if (bytes != nullptr || (g_file_test (self->fallback_path, G_FILE_TEST_IS_REGULAR) &&
                           g_file_get_contents (self->fallback_path, &bytes, &size, nullptr)))
    decode_history (self, fd, capture_buffer_read (&(CaptureBuffer){ (uint8_t *) bytes, size, size }));

  close (fd);
  return self;
}

void
capture_append_history_free (CaptureAppendHistory *self)
{
  g_hash_table_unref (self->sources);
  g_free (self->path);
  g_free (self->fallback_path);
  g_free (self);
}

bool
capture_append_history_add (CaptureAppendHistory *self, uint64_t source_id, int64_t time_ns)
{
  Source *source = ensure_source (self, source_id);

  source->added = (Interval){ MIN (source->added.first_ns, time_ns), MAX (source->added.last_ns, time_ns) };
  for (guint i = 0; i < source->loaded->len; i++)
    {
      Interval interval = g_array_index (source->loaded, Interval, i);

      if (interval.first_ns <= time_ns && time_ns <= interval.last_ns)
        return false;
    }

  return true;
}

static void
encode_interval (CaptureBuffer *out, uint64_t source_id, Interval interval)
{
  capture_put_uint (out, source_id);
  capture_put_uint (out, (uint64_t) interval.first_ns);
  capture_put_uint (out, (uint64_t) interval.last_ns);
}

/* Merges the added interval with those that it overlaps. */
static void
encode_source (gpointer key, gpointer value, gpointer out)
{
  const Source *source = key;
  Interval added = source->added;

  for (guint i = 0; i < source->loaded->len; i++)
    {
      Interval interval = g_array_index (source->loaded, Interval, i);

      if (interval.first_ns <= added.last_ns && added.first_ns <= interval.last_ns)
        added = (Interval){ MIN (added.first_ns, interval.first_ns), MAX (added.last_ns, interval.last_ns) };
      else
        encode_interval (out, source->id, interval);
    }

  if (added.first_ns <= added.last_ns)
    encode_interval (out, source->id, added);
}

void
capture_append_history_save (CaptureAppendHistory *self)
{
  g_auto (CaptureBuffer) bytes = { 0 };
  int fd = open (self->path, OPEN_FLAGS);

  if (fd < 0)
    return;

  uint64_t size = (uint64_t) lseek (fd, 0, SEEK_END);
  capture_put_uint (&bytes, size);
  capture_put_uint (&bytes, compute_checksum (fd, size));
  g_hash_table_foreach (self->sources, encode_source, &bytes);

  if (capture_platform_set_attribute (fd, ATTRIBUTE_NAME, bytes.data, bytes.size))
    g_unlink (self->fallback_path);
  else
    g_file_set_contents (self->fallback_path, (const char *) bytes.data, (gssize) bytes.size, nullptr);

  close (fd);
}
