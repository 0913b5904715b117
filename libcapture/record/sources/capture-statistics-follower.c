/* Implements capture-statistics-follower-private.h. */
#include "capture-statistics-follower-private.h"

#include <sys/stat.h>

#include "base/capture-io.h"
#include "edit/capture-statistics-copier.h"
#include "record/capture-raw-file-private.h"
#include "record/capture-statistics-converter.h"
#include "trace/capture-trace-internal.h"

/* Updates take at most about one part in this many of the time, and are at least the minimum apart. */
static constexpr int64_t UPDATE_INTERVAL_FACTOR = 10;
static constexpr int64_t MIN_UPDATE_INTERVAL_US = 250'000;

typedef struct
{
  CaptureDataSource parent;
  char *path;
  CaptureWriter *writer;
  CaptureStatisticsCopier *copier;
  int64_t wall_start_ns; /* identifies the recording */
  uint64_t n_spans;
  int64_t end_ns;
  int64_t next_update_us;
  bool is_finished;
} Follower;

/* The first block of a statistics-only trace has all of its definitions. */
static bool
is_statistics_only_trace (int fd)
{
  uint8_t head[CAPTURE_BLOCK_HEADER_SIZE];
  g_auto (CaptureBuffer) block = {};
  g_auto (CaptureBuffer) column = {};
  CaptureBlockHeader header;

  if (!capture_read_at (fd, head, sizeof head, CAPTURE_FILE_HEADER_SIZE) ||
      !capture_block_parse_header (head, &header) ||
      !capture_block_read (fd, CAPTURE_FILE_HEADER_SIZE, CAPTURE_BLOCK_HEADER_SIZE + header.size,
                           CAPTURE_BLOCK_DEFINITIONS, &block))
    return false;

  CaptureCursor payload = capture_block_get_payload (&block);
  capture_get_column (&payload, &column);
  for (CaptureCursor entries = capture_buffer_read (&column); capture_cursor_get_remaining (&entries) > 0;
       capture_get_bytes (&entries))
    if (capture_get_uint (&entries) == CAPTURE_ENTRY_STATISTICS_ONLY)
      return true;

  return false;
}

bool
capture_statistics_follower_detect (int fd)
{
  return capture_statistics_converter_detect (fd) || is_statistics_only_trace (fd);
}

/* A collector unlocks each version of its file when it replaces that. */
static bool
is_being_written (const CaptureInput *input)
{
  struct stat status;

  if (capture_statistics_converter_detect (input->fd))
    return capture_raw_file_is_growing (input->fd);

  return capture_trace_file_is_in_use (input->fd) ||
         (fstat (input->fd, &status) == 0 && status.st_nlink == 0);
}

static bool
update_trace (Follower *self, GError **error)
{
  int64_t start_us = g_get_monotonic_time ();
  g_auto (CaptureInput) input = { .fd = -1 };
  g_autoptr (CaptureTrace) trace = nullptr;

  self->is_finished = true;
  if (!capture_input_open (&input, self->path, error))
    return false;

  bool is_growing = is_being_written (&input);
  trace = capture_statistics_converter_detect (input.fd)
              ? capture_statistics_converter_read_trace (&input, true, error)
              : capture_input_read_trace (&input, nullptr, error);
  if (trace == nullptr)
    return false;

  CaptureInfo info = capture_trace_get_info (trace);
  if (!info.is_statistics_only || (self->next_update_us != 0 && info.wall_start_ns != self->wall_start_ns))
    return true;

  /* A read that races with the program may return an earlier state than the previous read. */
  if (!is_growing || info.n_spans >= self->n_spans)
    {
      capture_statistics_copier_copy_trace (self->copier, trace, is_growing);
      self->n_spans = info.n_spans;
      self->end_ns = MAX (self->end_ns, info.duration_ns);
    }

  self->wall_start_ns = info.wall_start_ns;
  self->is_finished = !is_growing;
  self->next_update_us =
      start_us + MAX ((g_get_monotonic_time () - start_us) * UPDATE_INTERVAL_FACTOR, MIN_UPDATE_INTERVAL_US);
  return true;
}

static void
do_nothing (CaptureDataSource *source)
{
}

static CapturePollFlags
poll_source (CaptureDataSource *source)
{
  Follower *self = (Follower *) source;
  g_autoptr (GError) error = nullptr;

  if (!self->is_finished && g_get_monotonic_time () >= self->next_update_us && !update_trace (self, &error))
    capture_writer_take_warning (self->writer, capture_diagnostic_new_from_error (error));

  return self->is_finished ? CAPTURE_POLL_FINISHED : CAPTURE_POLL_IDLE;
}

static int64_t
get_end_ns (CaptureDataSource *source)
{
  return ((Follower *) source)->end_ns;
}

static int64_t
prepare_wait (CaptureDataSource *source, GArray *poll_fds)
{
  return MAX (((Follower *) source)->next_update_us - g_get_monotonic_time (), 0) * 1000;
}

static void
free_source (CaptureDataSource *source)
{
  Follower *self = (Follower *) source;

  capture_statistics_copier_free (self->copier);
  g_free (self->path);
  g_free (self);
}

CaptureDataSource *
capture_statistics_follower_new (const char *path, CaptureWriter *writer, GError **error)
{
  static const CaptureDataSourceClass klass = {
    do_nothing, poll_source, get_end_ns, do_nothing, get_end_ns, free_source, .prepare_wait = prepare_wait,
  };
  Follower *self = g_new (Follower, 1);

  *self = (Follower){
    { &klass }, g_canonicalize_filename (path, nullptr), writer, capture_statistics_copier_new (writer)
  };
  if (update_trace (self, error))
    return &self->parent;

  free_source (&self->parent);
  return nullptr;
}
