/* Executes a PvRequest: opens files or a pipe, or starts a local or remote recording. */
#include "config.h"

#include "pv-source-private.h"

#include "load/capture-open-all.h"
#include "record/capture-discovery.h"
#include "session/core/pv-paths.h"
#include "trace/capture-bookmarks.h"

#include "pv-pipe.h"

#define FLUSH_MS 40

/* Returns the file's path, or nullptr with @error set. */
static const char *
create_recording_file (PvSource *self, GError **error)
{
  const PvRequest *request = self->request;
  g_autofree char *name = nullptr;

  if (request->argv != nullptr)
    name = g_strdup (request->argv[0]);
  else if (request->host != nullptr)
    name = g_strdup (request->host);
  else if (self->is_piped)
    name = g_strdup ("pipe");
  else if ((name = capture_discovery_get_process_name (self->attached_pid)) == nullptr)
    name = g_strdup (request->targets[0]);

  self->file = pv_recording_file_new (g_strchomp (name), error);

  return self->file != nullptr ? pv_recording_file_get_path (self->file) : nullptr;
}

static void
open_pipe (PvSource *self, GCancellable *cancellable, GError **error)
{
  g_autoptr (CapturePipeReader) reader = capture_pipe_reader_new ();
  g_auto (CaptureInput) input = { .fd = -1 };
  CapturePipeHeaderResult start = CAPTURE_PIPE_HEADER_FAILED;
  const char *path;

  if (pv_pipe_open (&input, self->request->targets[0], error))
    start = capture_pipe_reader_read_header (reader, &input, cancellable, error);
  if (start == CAPTURE_PIPE_HEADER_UNRECOGNIZED)
    self->trace = pv_pipe_import (&input, cancellable, error);

  self->is_piped = start == CAPTURE_PIPE_HEADER_FOUND;
  if (self->is_piped && (path = create_recording_file (self, error)) != nullptr &&
      capture_pipe_reader_open_output (reader, path, error))
    self->receiver = capture_receiver_new_for_pipe (g_steal_pointer (&reader), &input);
}

static void
open_files (PvSource *self, GCancellable *cancellable, GError **error)
{
  const PvRequest *request = self->request;
  const char *path = request->targets[0];
  bool is_single_path = request->targets[1] == nullptr;

  if (is_single_path && pv_path_is_pipe (path))
    {
      open_pipe (self, cancellable, error);
    }
  else if (is_single_path && capture_file_is_growing (path))
    {
      self->recorder =
          capture_recorder_follow (path, &(CaptureRecorderOptions){ .flush_ms = FLUSH_MS }, error);
      if (self->recorder != nullptr)
        capture_trace_set_path (capture_recorder_get_trace (self->recorder), path);
    }
  else if (!is_single_path || !pv_paths_is_unsaved_recording (path) ||
           (self->file = pv_recording_file_claim (path, error)) != nullptr)
    {
      self->trace = capture_trace_open_all ((const char *const *) request->targets, request->align_mark,
                                            cancellable, error);
    }
}

static void
record_local (PvSource *self, GCancellable *cancellable, GError **error)
{
  const PvRequest *request = self->request;
  CaptureRecorderOptions options = { .flush_ms = FLUSH_MS, .observing = CAPTURE_DEFAULT_OBSERVER_OPTIONS };

  if (request->kind == PV_REQUEST_ATTACH && !request->should_wait &&
      (self->attached_pid = capture_discovery_resolve_pid (request->targets[0], error)) == 0)
    return;

  options.path = create_recording_file (self, error);
  if (options.path == nullptr)
    return;

  if (request->kind == PV_REQUEST_ATTACH)
    self->recorder = capture_recorder_attach_all ((const char *const *) request->targets,
                                                  request->should_wait, &options, cancellable, error);
  else
    self->program = pv_program_launch (self->request, &options, &self->recorder, error);
}

static GStrv
build_remote_arguments (const PvRequest *request)
{
  g_autoptr (GStrvBuilder) words = g_strv_builder_new ();

  g_strv_builder_add_many (words, "record", "-o", "-", nullptr);
  for (guint i = 0; request->targets != nullptr && request->targets[i] != nullptr; i++)
    {
      g_autofree char *word = g_strconcat ("--attach=", request->targets[i], nullptr);

      g_strv_builder_add (words, word);
    }

  if (request->should_wait)
    g_strv_builder_add (words, "--wait");
  if (request->argv != nullptr)
    {
      g_strv_builder_add (words, "--");
      g_strv_builder_addv (words, (const char **) request->argv);
    }

  return g_strv_builder_end (words);
}

static void
record_remote (PvSource *self, GCancellable *cancellable, GError **error)
{
  const PvRequest *request = self->request;
  CaptureSshOptions options = { request->host, request->prof_trace };
  g_autoptr (CapturePipeReader) reader = capture_pipe_reader_new ();
  g_auto (GStrv) arguments = build_remote_arguments (request);
  const char *path = create_recording_file (self, error);
  gint64 pid;

  if (request->targets != nullptr &&
      g_ascii_string_to_signed (request->targets[0], 10, 1, G_MAXINT, &pid, nullptr))
    self->attached_pid = (int) pid;

  if (path != nullptr && capture_pipe_reader_open_output (reader, path, error))
    self->ssh = capture_ssh_start (&options, (const char *const *) arguments, error);
  if (self->ssh != nullptr)
    self->receiver = capture_receiver_new_for_ssh (g_steal_pointer (&reader), self->ssh, cancellable, error);
}

void
pv_source_start (PvSource *self, GCancellable *cancellable, GError **error)
{
  if (self->request->kind == PV_REQUEST_OPEN)
    open_files (self, cancellable, error);
  else if (self->request->host != nullptr)
    record_remote (self, cancellable, error);
  else
    record_local (self, cancellable, error);

  if (self->recorder == nullptr && self->receiver == nullptr)
    return;

  self->trace = capture_trace_ref (self->recorder != nullptr ? capture_recorder_get_trace (self->recorder)
                                                             : capture_receiver_get_trace (self->receiver));
  self->state = PV_SOURCE_STATE_RECORDING;
}
