#include "config.h"

#include "capture-trace-internal.h"
#include "base/capture-locale.h"
#include "base/capture-io.h"
#include "format/capture-observed-event.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n-lib.h>
#include <unistd.h>

CaptureTrace *
capture_trace_new (int fd, const char *name)
{
  CaptureTrace *self = g_atomic_rc_box_new0 (CaptureTrace);

  self->catalog = capture_catalog_new ();
  self->store = capture_store_new (fd, name, self->catalog);
  self->index = capture_index_new (self->store, self->catalog);
  self->bookmarks = capture_bookmarks_new ();
  self->format_version = CAPTURE_FORMAT_VERSION;
  self->data_size = CAPTURE_FILE_HEADER_SIZE;
  g_mutex_init (&self->mutex);

  return self;
}

CaptureTrace *
capture_trace_new_for_output (CaptureTraceFile *output, GError **error)
{
  const char *name = capture_trace_file_get_name (output);
  int fd = fcntl (capture_trace_file_get_fd (output), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

  if (fd >= 0)
    return capture_trace_new (fd, name);

  capture_set_errno_error (error, errno, _ ("Cannot write “%s”"), name);
  return nullptr;
}

CaptureTrace *
capture_trace_ref (CaptureTrace *self)
{
  return g_atomic_rc_box_acquire (self);
}

/* Receives a copy of the struct, since the original is already freed. */
static gpointer
free_members (gpointer data)
{
  g_autofree CaptureTrace *self = data;

  capture_bookmarks_free (self->bookmarks);
  capture_index_free (self->index);
  capture_store_free (self->store);
  capture_catalog_free (self->catalog);
  g_clear_pointer (&self->sources, g_ptr_array_unref);

  return nullptr;
}

static void
clear_trace (gpointer data)
{
  CaptureTrace *self = data;
  CaptureTrace *copy = g_memdup2 (self, sizeof *self);
  GThread *thread =
      self->is_freed_in_background ? g_thread_try_new ("free", free_members, copy, nullptr) : nullptr;

  if (thread != nullptr)
    g_thread_unref (thread);
  else
    free_members (copy);

  g_mutex_clear (&self->mutex);
}

void
capture_trace_free_in_background (CaptureTrace *self)
{
  self->is_freed_in_background = true;
}

void
capture_trace_unref (CaptureTrace *self)
{
  g_atomic_rc_box_release_full (self, clear_trace);
}

static bool
add_definitions (CaptureTrace *self, CaptureCursor payload)
{
  g_auto (CaptureBuffer) entries = { 0 };

  capture_get_column (&payload, &entries);
  return !payload.bad && capture_catalog_apply (self->catalog, capture_buffer_read (&entries));
}

bool
capture_trace_add_block (CaptureTrace *self,
                         CaptureBlockKind kind,
                         const CaptureBuffer *block,
                         uint64_t offset)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  CaptureStreamKind stream_kind;

  self->data_size = offset + block->size;

  if (capture_stream_find_by_block (kind, &stream_kind))
    return capture_index_add_block (self->index, stream_kind, block, offset);

  return kind != CAPTURE_BLOCK_DEFINITIONS || add_definitions (self, capture_block_get_payload (block));
}

void
capture_trace_end_at_last_block (CaptureTrace *self)
{
  capture_catalog_extend_end (self->catalog, capture_index_get_extent (self->index).to_ns);
}

int64_t
capture_trace_get_duration_ns (CaptureTrace *self)
{
  return capture_catalog_get_totals (self->catalog).progress.end_ns;
}

CaptureInfo
capture_trace_get_info (CaptureTrace *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  CaptureTotals totals = capture_catalog_get_totals (self->catalog);
  uint64_t data_size = self->data_size;
  uint64_t index_size = self->index_size;

  for (guint i = 0; self->sources != nullptr && i < self->sources->len; i++)
    {
      data_size += ((const CaptureTrace *) self->sources->pdata[i])->data_size;
      index_size += ((const CaptureTrace *) self->sources->pdata[i])->index_size;
    }

  bool has_samples = capture_index_has_stream_kind (self->index, CAPTURE_STREAM_SAMPLES);
  bool has_state_stream = capture_index_has_stream_kind (self->index, CAPTURE_STREAM_THREAD_STATES);

  return (CaptureInfo){
    .format_version = self->format_version,
    .revision = totals.revision,
    .duration_ns = totals.progress.end_ns,
    .wall_start_ns = totals.origin.wall_ns,
    .n_spans = capture_index_get_extent (self->index).n_spans + totals.n_aggregated_spans,
    .n_lost = totals.n_lost,
    .file_bytes = data_size + index_size,
    .index_bytes = index_size,
    .index_rebuilt = self->index_rebuilt && !totals.is_statistics_only,
    .weight = totals.weight,
    .unit_ns = MAX (totals.unit_ns, 1),
    .has_samples = has_samples,
    .has_thread_states = has_state_stream && capture_catalog_has_known_state (self->catalog),
    .has_causes = has_samples || has_state_stream,
    .is_statistics_only = totals.is_statistics_only,
  };
}

bool
capture_trace_process_has_ended (CaptureTrace *self, guint process)
{
  return capture_catalog_process_has_ended (self->catalog, process);
}

/* The file of a statistics-only trace may be out of date. */
static int
open_statistics_copy (CaptureTrace *self)
{
  g_autoptr (CaptureTraceFile) copy = capture_trace_file_new (nullptr, true, nullptr);

  if (copy != nullptr && capture_trace_write_statistics (self, copy, nullptr))
    return fcntl (capture_trace_file_get_fd (copy), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

  errno = EIO;
  return -1;
}

int
capture_trace_dup_fd (CaptureTrace *self)
{
  if (capture_trace_get_info (self).is_statistics_only)
    return open_statistics_copy (self);

  g_autoptr (CaptureTrace) complete =
      self->sources != nullptr ? self->copy_to_file (self, nullptr, nullptr) : capture_trace_ref (self);

  if (complete != nullptr)
    return fcntl (complete->store->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

  errno = EIO;
  return -1;
}

GStrv
capture_trace_list_warnings (CaptureTrace *self)
{
  return capture_catalog_abridge_warnings (self->catalog, G_MAXUINT, &(guint){});
}

GStrv
capture_trace_list_plain_warnings (CaptureTrace *self)
{
  g_auto (CaptureLocaleScope) scope = capture_locale_enter_c ();

  return capture_trace_list_warnings (self);
}

GStrv
capture_trace_abridge_warnings (CaptureTrace *self, guint max_per_code, guint *n_omitted)
{
  return capture_catalog_abridge_warnings (self->catalog, max_per_code, n_omitted);
}
