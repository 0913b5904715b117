#include "config.h"

#include "pv-source-private.h"

#include "query/capture-processes.h"
#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "trace/capture-info.h"

#include "session/core/pv-describe.h"
#include "session/core/pv-paths.h"

typedef struct
{
  CaptureRecorder *recorder; /* to wait for before saving, or nullptr */
  CaptureReceiver *receiver; /* likewise */
  char *path;
  bool is_complete;
} SaveTask;

G_DEFINE_FINAL_TYPE (PvSource, pv_source, G_TYPE_OBJECT)

static guint changed_signal;
static guint failed_signal;

static void
emit_changed (PvSource *self)
{
  g_signal_emit (self, changed_signal, 0);
}

static bool
is_from_files (PvSource *self)
{
  return self->request->kind == PV_REQUEST_OPEN && !self->is_piped;
}

static bool
is_live (PvSource *self)
{
  return self->recorder != nullptr || self->receiver != nullptr;
}

static bool
has_several_targets (PvSource *self)
{
  return self->request->targets != nullptr && self->request->targets[1] != nullptr;
}

static bool
has_spans_or_observations (PvSource *self)
{
  CaptureInfo info = capture_trace_get_info (self->trace);

  return info.n_spans > 0 || info.has_samples || info.has_thread_states;
}

static bool
has_events (PvSource *self)
{
  if (has_spans_or_observations (self))
    return true;

  /* The session's statistics may predate the last flush. */
  g_autoptr (CaptureStats) stats =
      capture_trace_query_stats (self->trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, nullptr, nullptr);
  return pv_stats_count_lanes (stats) > 0;
}

/* The recorder must have ended, or it could recreate the file. */
static void
release_file (PvSource *self)
{
  if (self->file != nullptr && !(self->keeps_unsaved && self->trace != nullptr && has_events (self)))
    pv_recording_file_discard (self->file);

  g_clear_pointer (&self->file, pv_recording_file_free);
}

static void
pv_source_finalize (GObject *object)
{
  PvSource *self = PV_SOURCE (object);

  g_clear_pointer (&self->recorder, capture_recorder_unref);
  g_clear_pointer (&self->receiver, capture_receiver_unref);
  g_clear_pointer (&self->ssh, capture_ssh_unref);

  /* If opening another viewer's unsaved recording failed or was cancelled, keep it. */
  if (is_from_files (self))
    g_clear_pointer (&self->file, pv_recording_file_free);
  release_file (self);

  g_clear_object (&self->program);
  g_clear_object (&self->session);
  g_clear_pointer (&self->trace, capture_trace_unref);
  g_clear_pointer (&self->request, pv_request_unref);

  G_OBJECT_CLASS (pv_source_parent_class)->finalize (object);
}

static void
pv_source_class_init (PvSourceClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = pv_source_finalize;

  changed_signal = pv_signal_new (klass, "changed");
  failed_signal = g_signal_new ("failed", PV_TYPE_SOURCE, G_SIGNAL_RUN_LAST, 0, nullptr, nullptr, nullptr,
                                G_TYPE_NONE, 1, G_TYPE_ERROR);
}

static void
pv_source_init (PvSource *self)
{
}

static void
start_source (GTask *task, gpointer unused, gpointer request, GCancellable *cancellable)
{
  g_autoptr (PvSource) self = g_object_new (PV_TYPE_SOURCE, nullptr);
  GError *error = nullptr;

  self->request = pv_request_ref (request);

  pv_source_start (self, cancellable, &error);

  if (self->trace != nullptr)
    capture_trace_free_in_background (self->trace);

  if (self->trace != nullptr)
    g_task_return_pointer (task, g_steal_pointer (&self), g_object_unref);
  else
    g_task_return_error (task, error);
}

void
pv_source_new_async (PvRequest *request,
                     GCancellable *cancellable,
                     GAsyncReadyCallback callback,
                     gpointer user_data)
{
  g_autoptr (GTask) task = g_task_new (nullptr, cancellable, callback, user_data);

  g_task_set_task_data (task, pv_request_ref (request), (GDestroyNotify) pv_request_unref);

  if (request->argv != nullptr && request->host == nullptr)
    start_source (task, nullptr, request, cancellable);
  else
    g_task_run_in_thread (task, start_source);
}

static void
on_recording_ended (GObject *unused, GAsyncResult *result, gpointer data)
{
  g_autoptr (PvSource) self = data;
  g_autoptr (GError) error = nullptr;

  if (self->recorder != nullptr)
    capture_recorder_wait_finish (self->recorder, result, &error);
  else
    capture_receiver_wait (self->receiver, &error);

  bool is_truncated = g_error_matches (error, G_IO_ERROR, G_IO_ERROR_PARTIAL_INPUT);
  g_clear_pointer (&self->receiver, capture_receiver_unref);
  g_clear_pointer (&self->recorder, capture_recorder_unref);
  self->state = self->state == PV_SOURCE_STATE_STOPPING || error != nullptr ? PV_SOURCE_STATE_STOPPED
                                                                            : PV_SOURCE_STATE_ENDED;

  if (self->is_closed)
    release_file (self);

  /* The command's children may have written after the command itself ended. */
  if (self->program != nullptr)
    pv_output_read (pv_program_get_output (self->program));

  pv_session_finish (self->session);
  emit_changed (self);

  if (!is_truncated)
    g_prefix_error (&error, "%s ", _ ("The recording has stopped; the program was not interrupted."));
  if (error != nullptr)
    g_signal_emit (self, failed_signal, 0, error);
  if (g_application_get_default () != nullptr)
    g_application_release (g_application_get_default ());
}

PvSource *
pv_source_new_finish (GAsyncResult *result, GError **error)
{
  PvSource *self = g_task_propagate_pointer (G_TASK (result), error);

  if (self == nullptr)
    return nullptr;

  self->session = pv_session_new (self->trace, is_live (self));
  pv_signal_connect (self->session, "notify::stats", G_CALLBACK (emit_changed), self);

  /* If the output file cannot be created, the recording continues without it. */
  if (self->ssh != nullptr && self->request->argv != nullptr)
    self->program = pv_program_new_remote (self->request, self->ssh, nullptr);
  g_clear_pointer (&self->ssh, capture_ssh_unref);

  if (self->program != nullptr)
    pv_signal_connect (self->program, "exited", G_CALLBACK (emit_changed), self);
  if (self->receiver != nullptr)
    capture_receiver_wait_async (self->receiver, on_recording_ended, g_object_ref (self));
  if (self->recorder != nullptr)
    capture_recorder_wait_async (self->recorder, on_recording_ended, g_object_ref (self));

  /* After the last window closes, the recorder must still detach and clean up. */
  if (is_live (self) && g_application_get_default () != nullptr)
    g_application_hold (g_application_get_default ());

  return self;
}

/* Returns the attached process, or else the one that ended last, since a command may be a wrapper script. */
static const CaptureProcess *
get_main_process (PvSource *self)
{
  const CaptureStats *stats = pv_session_get_stats (self->session);
  const CaptureProcess *last = nullptr;

  for (guint i = 0; stats != nullptr && i < stats->n_processes; i++)
    {
      if (self->attached_pid != 0 && stats->processes[i]->pid == self->attached_pid)
        return stats->processes[i];
      if (capture_stats_is_primary_process (stats, stats->processes[i]) &&
          (last == nullptr || stats->processes[i]->end_ns > last->end_ns))
        last = stats->processes[i];
    }

  return last;
}

static int
get_target_pid (PvSource *self)
{
  const CaptureProcess *process = get_main_process (self);

  if (self->attached_pid != 0)
    return self->attached_pid;
  if (process != nullptr)
    return (int) process->pid;

  return self->program != nullptr ? pv_program_get_pid (self->program) : 0;
}

void
pv_source_adopt_program (PvSource *self, PvSource *previous)
{
  if (previous->program == nullptr || self->attached_pid == 0 ||
      self->attached_pid != get_target_pid (previous) ||
      g_strcmp0 (self->request->host, previous->request->host) != 0 ||
      pv_program_is_disconnected (previous->program))
    return;

  self->program = g_steal_pointer (&previous->program);
  pv_signal_connect (self->program, "exited", G_CALLBACK (emit_changed), self);
}

void
pv_source_close (PvSource *self)
{
  pv_source_stop (self);
  self->is_closed = true;
  if (self->receiver != nullptr)
    capture_receiver_cancel (self->receiver);

  /* Discard now, so that the file is not listed as unsaved if the viewer is killed while the recorder
   * finishes. */
  if (self->file != nullptr && !self->keeps_unsaved)
    pv_recording_file_discard (self->file);
  if (!is_live (self))
    release_file (self);

  if (self->program != nullptr)
    pv_program_release (self->program);
}

void
pv_source_keep_unsaved (PvSource *self)
{
  self->keeps_unsaved = true;
}

PvSession *
pv_source_get_session (PvSource *self)
{
  return self->session;
}

PvSourceState
pv_source_get_state (PvSource *self)
{
  return self->state;
}

PvProgram *
pv_source_get_program (PvSource *self)
{
  return self->program;
}

static char *
dup_target_name (PvSource *self)
{
  const CaptureProcess *process = get_main_process (self);
  g_autofree char *name = nullptr;

  if (is_from_files (self))
    name = g_filename_display_basename (self->request->targets[0]);
  else if (process != nullptr)
    name = g_strdup (process->name);
  else if (self->request->argv != nullptr)
    name = g_filename_display_basename (self->request->argv[0]);
  else
    name = g_strdup (g_str_equal (self->request->targets[0], "-") ? _ ("standard input")
                                                                  : self->request->targets[0]);

  return capture_text_make_printable (name);
}

static char *
describe_target (PvSource *self)
{
  const CaptureStats *stats = pv_session_get_stats (self->session);
  g_autofree char *name = dup_target_name (self);
  bool is_file = is_from_files (self);
  guint n_others = has_several_targets (self) ? g_strv_length (self->request->targets) - 1 : 0;

  /* A file's name represents all of its processes. */
  const CaptureProcess *process =
      is_file && stats != nullptr && capture_stats_count_primary_processes (stats) > 1
          ? nullptr
          : get_main_process (self);
  g_autofree char *labels = pv_describe_process (is_file ? 0 : get_target_pid (self), process);

  /* Translators: the name of a file or of a program, and the number of others that are shown with it. */
  if (n_others > 0)
    return g_strdup_printf (ngettext ("%s and %u other", "%s and %u others", n_others), name, n_others);

  return *labels != '\0' ? g_strdup_printf ("%s (%s)", name, labels) : g_steal_pointer (&name);
}

char *
pv_source_describe_title (PvSource *self)
{
  g_autofree char *target = describe_target (self);
  g_autofree char *host =
      self->request->host != nullptr ? capture_text_make_printable (self->request->host) : nullptr;

  /* Translators: a program, and the machine that it runs on. */
  return host != nullptr ? g_strdup_printf (_ ("%s on %s"), target, host) : g_steal_pointer (&target);
}

char *
pv_source_describe_subtitle (PvSource *self)
{
  static const char *const states[] = {
    [PV_SOURCE_STATE_RECORDING] = N_ ("Recording"),
    [PV_SOURCE_STATE_STOPPING] = N_ ("Stopping"),
    [PV_SOURCE_STATE_STOPPED] = N_ ("Stopped"),
    [PV_SOURCE_STATE_ENDED] = N_ ("Program ended"),
  };
  const CaptureStats *stats = pv_session_get_stats (self->session);
  bool live = pv_session_is_live (self->session);
  g_autofree char *summary = stats != nullptr ? pv_describe_trace (stats, live) : nullptr;

  /* The final statistics arrive shortly after the end. Until then, do not present the previous ones as
   * final. */
  PvSourceState state =
      live && self->state != PV_SOURCE_STATE_RECORDING ? PV_SOURCE_STATE_STOPPING : self->state;

  if (state == PV_SOURCE_STATE_FILE && self->file != nullptr)
    return g_strjoin (" · ", _ ("Unsaved recording"), summary, nullptr);
  if (state == PV_SOURCE_STATE_FILE)
    return g_strdup (summary != nullptr ? summary : "");
  if (state == PV_SOURCE_STATE_RECORDING && is_from_files (self))
    return g_strjoin (" · ", _ ("Still being written"), summary, nullptr);
  if (state == PV_SOURCE_STATE_ENDED && self->is_piped)
    return g_strjoin (" · ", _ ("Recording ended"), summary, nullptr);

  return g_strjoin (" · ", _ (states[state]), summary, nullptr);
}

void
pv_source_stop (PvSource *self)
{
  if (self->state != PV_SOURCE_STATE_RECORDING)
    return;

  self->state = PV_SOURCE_STATE_STOPPING;
  if (self->recorder != nullptr)
    capture_recorder_stop (self->recorder);
  else
    capture_receiver_stop (self->receiver);
  emit_changed (self);
}

PvRequest *
pv_source_create_repeat_request (PvSource *self)
{
  bool has_exited = self->program != nullptr && !pv_program_is_running (self->program) &&
                    !pv_program_is_disconnected (self->program);

  if (self->is_piped || (self->state != PV_SOURCE_STATE_STOPPED && self->state != PV_SOURCE_STATE_ENDED))
    return nullptr;
  if (has_exited)
    return pv_request_ref (pv_program_get_request (self->program));
  if (self->state == PV_SOURCE_STATE_ENDED && !self->request->should_wait)
    return nullptr;
  if (self->request->kind == PV_REQUEST_OPEN || self->request->should_wait || has_several_targets (self))
    return pv_request_ref (self->request);
  if (get_target_pid (self) == 0)
    return nullptr;

  g_autofree char *pid = g_strdup_printf ("%d", get_target_pid (self));

  return pv_request_set_host (pv_request_new_attach (pid), self->request->host, self->request->prof_trace);
}

bool
pv_source_is_unsaved (PvSource *self)
{
  const CaptureStats *stats = pv_session_get_stats (self->session);

  return self->file != nullptr && !self->is_closed &&
         (has_spans_or_observations (self) || (stats != nullptr && pv_stats_count_lanes (stats) > 0));
}

char *
pv_source_dup_directory (PvSource *self)
{
  const PvRequest *request = self->request;

  if (self->is_piped || request->host != nullptr)
    return nullptr;
  if (request->kind == PV_REQUEST_OPEN)
    return g_path_get_dirname (request->targets[0]);

  return request->directory == nullptr && request->argv != nullptr ? g_path_get_dirname (request->argv[0])
                                                                   : g_strdup (request->directory);
}

char *
pv_source_suggest_file_name (PvSource *self, const char *suffix)
{
  g_autofree char *name = dup_target_name (self);
  g_autoptr (GDateTime) now = g_date_time_new_now_local ();
  g_autofree char *stamp = g_date_time_format (now, "%Y%m%d-%H%M%S");

  if (is_from_files (self) && g_str_has_suffix (name, PV_TRACE_SUFFIX))
    name[strlen (name) - strlen (PV_TRACE_SUFFIX)] = '\0';

  /* The name of the first of several files would replace that file. */
  if (self->state == PV_SOURCE_STATE_FILE && !has_several_targets (self))
    return g_strconcat (name, suffix, nullptr);

  return g_strdup_printf ("%s-%s%s", g_strdelimit (name, "/", '-'), stamp, suffix);
}

static void
save_task_free (gpointer data)
{
  SaveTask *save_task = data;

  g_clear_pointer (&save_task->recorder, capture_recorder_unref);
  g_clear_pointer (&save_task->receiver, capture_receiver_unref);
  g_free (save_task->path);
  g_free (save_task);
}

static void
save_in_thread (GTask *task, gpointer source, gpointer data, GCancellable *cancellable)
{
  SaveTask *save_task = data;
  GError *error = nullptr;

  /* A failed recording is reported separately, and its data is still saved. */
  if (save_task->recorder != nullptr)
    capture_recorder_wait (save_task->recorder, nullptr);
  if (save_task->receiver != nullptr)
    capture_receiver_wait (save_task->receiver, nullptr);

  if (pv_recording_file_check_save_path (save_task->path, &error) &&
      capture_trace_save (PV_SOURCE (source)->trace, save_task->path, cancellable, &error))
    g_task_return_boolean (task, true);
  else
    g_task_return_error (task, error);
}

void
pv_source_save_async (PvSource *self,
                      const char *path,
                      GCancellable *cancellable,
                      GAsyncReadyCallback callback,
                      gpointer user_data)
{
  g_autoptr (GTask) task = g_task_new (self, cancellable, callback, user_data);
  SaveTask *save_task = g_new0 (SaveTask, 1);

  save_task->path = g_strdup (path);
  save_task->is_complete = self->state != PV_SOURCE_STATE_RECORDING;
  if (self->state == PV_SOURCE_STATE_STOPPING && self->recorder != nullptr)
    save_task->recorder = capture_recorder_ref (self->recorder);
  if (self->state == PV_SOURCE_STATE_STOPPING && self->receiver != nullptr)
    save_task->receiver = capture_receiver_ref (self->receiver);

  /* If the file was written before the cancellation, the task must report success. */
  g_task_set_check_cancellable (task, false);
  g_task_set_task_data (task, save_task, save_task_free);
  g_task_run_in_thread (task, save_in_thread);
}

bool
pv_source_save_finish (PvSource *self, GAsyncResult *result, GError **error)
{
  const SaveTask *save_task = g_task_get_task_data (G_TASK (result));

  if (!g_task_propagate_boolean (G_TASK (result), error))
    return false;

  if (save_task->is_complete && self->file != nullptr)
    {
      self->keeps_unsaved = false;
      release_file (self);
      emit_changed (self);
    }

  return true;
}
