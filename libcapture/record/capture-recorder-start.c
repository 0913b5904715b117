/* The recorder's constructors, which choose its data sources: follow a file, attach, or launch. */
#include "config.h"

#include "capture-recorder-private.h"

#include <glib/gi18n-lib.h>
#include <unistd.h>

#include "capture-discovery-private.h"
#include "linux/capture-segment-fd-private.h"
#include "sources/capture-process-monitor-private.h"
#include "sources/capture-raw-file-reader-private.h"
#include "sources/capture-segment-reader-private.h"
#include "sources/capture-statistics-follower-private.h"

static GPtrArray *
create_segment_array (void)
{
  return g_ptr_array_new_with_free_func ((GDestroyNotify) capture_segment_view_free);
}

static CaptureRecorder *
follow_file (const char *path, bool is_own, const CaptureRecorderOptions *options, GError **error)
{
  g_auto (CaptureInput) input = { .fd = -1 };
  g_autoptr (CaptureRecorder) self = nullptr;
  CaptureDataSource *source;

  if (!capture_input_open (&input, path, error))
    return nullptr;

  bool is_statistics_only = capture_statistics_follower_detect (input.fd);
  if (!is_statistics_only && !capture_raw_file_reader_detect (&input))
    {
      g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_FOREIGN,
                   _ ("“%s” cannot be followed: it is not a raw file from CAPTURE_OUTPUT."), input.name);
      return nullptr;
    }

  if (is_statistics_only && is_own)
    {
      g_set_error_literal (error, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_BUSY,
                           _ ("This process records only statistics, so it has no spans to profile. Open its "
                              "output file instead."));
      return nullptr;
    }

  self = capture_recorder_new (options, nullptr, error);
  if (self == nullptr)
    return nullptr;

  source = is_statistics_only
               ? capture_statistics_follower_new (path, self->writer, error)
               : capture_raw_file_reader_new (&input, is_own ? self->clock : nullptr, self->writer, error);
  if (source == nullptr)
    return nullptr;

  capture_source_group_add (self->sources, source, 0);
  capture_recorder_start (self);
  return g_steal_pointer (&self);
}

CaptureRecorder *
capture_recorder_follow (const char *path, const CaptureRecorderOptions *options, GError **error)
{
  return follow_file (path, false, options, error);
}

/* Returns a path to the file that this process records itself to, or nullptr if there is none. */
static char *
find_own_output (void)
{
  CaptureSegmentHeader header;
  g_autoptr (GArray) fds = capture_segment_fd_try_open_all (getpid (), &header);

  return fds != nullptr && header.output_fd != 0
             ? capture_procfs_get_own_descriptor_link ((int) header.output_fd)
             : nullptr;
}

static bool
has_flight_recorder (const GPtrArray *segments)
{
  for (guint i = 0; i < segments->len; i++)
    if (((const CaptureSegmentView *) g_ptr_array_index (segments, i))->is_flight)
      return true;

  return false;
}

/* Accepts an uninstrumented process if it @is_observed, or has an instrumented descendant. */
static bool
add_target (int pid,
            bool is_observed,
            CaptureProcessTree *tree,
            GPtrArray *segments,
            GPtrArray *warnings,
            GError **error)
{
  g_autoptr (GError) cause = nullptr;
  g_autoptr (GArray) fds = capture_discovery_open_segments (pid, &cause);

  capture_process_tree_add_root (tree, pid, fds == nullptr);
  if (fds != nullptr)
    return capture_segment_view_append_all (segments, fds, pid, error);

  if (g_error_matches (cause, CAPTURE_ERROR, CAPTURE_ERROR_PROCESS_NOT_INSTRUMENTED) && pid != getpid ())
    {
      if (capture_process_tree_has_instrumented_descendant (pid))
        return true;
      if (is_observed && capture_discovery_has_loaded_probes (pid))
        g_ptr_array_add (warnings, capture_diagnostic_new_from_error (cause));
      if (is_observed)
        return true;
    }

  g_propagate_error (error, g_steal_pointer (&cause));
  return false;
}

/* Records only the processes of @segments, which it empties. */
static void
add_segment_readers (CaptureRecorder *self, GPtrArray *segments)
{
  while (segments->len > 0)
    capture_source_group_add (self->sources,
                              capture_segment_reader_new (g_ptr_array_steal_index (segments, 0), false,
                                                          nullptr, self->spiller, self->clock, self->writer),
                              0);
}

/* Records the members of @tree. Takes ownership of it and of @segments. */
static void
add_process_monitor (CaptureRecorder *self,
                     CaptureProcessTree *tree,
                     GPtrArray *segments,
                     const CaptureObserverOptions *observing)
{
  capture_source_group_add (self->sources,
                            capture_process_monitor_new (
                                tree, capture_listener_new (nullptr), nullptr, segments,
                                capture_observation_reader_new (observing, false, self->clock, self->writer),
                                self->spiller, self->clock, self->writer),
                            0);
}

CaptureRecorder *
capture_recorder_attach_pids (const int *pids,
                              guint n_pids,
                              const CaptureRecorderOptions *options,
                              GError **error)
{
  g_autoptr (GPtrArray) segments = create_segment_array ();
  g_autoptr (GPtrArray) failures = g_ptr_array_new_with_free_func ((GDestroyNotify) capture_diagnostic_unref);
  g_autoptr (GPtrArray) warnings = g_ptr_array_new_with_free_func ((GDestroyNotify) capture_diagnostic_unref);
  g_autoptr (CaptureProcessTree) tree = capture_process_tree_new ();
  bool is_own = pids[0] == getpid ();
  bool is_observed =
      !is_own && !options->is_snapshot && capture_observer_options_request_any (&options->observing);
  CaptureRecorder *self;

  for (guint i = 0; i < n_pids; i++)
    if (!add_target (pids[i], is_observed, tree, segments, warnings, error))
      return nullptr;
  if (!is_own)
    capture_process_tree_open_new_segments (tree, nullptr, segments, failures);

  if (segments->len == 0 && failures->len > 0)
    {
      capture_diagnostic_move_to_error (g_ptr_array_steal_index (failures, 0), error,
                                        CAPTURE_ERROR_PROCESS_BUSY);
      return nullptr;
    }
  if (options->is_snapshot && !has_flight_recorder (segments))
    {
      g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
                   _ ("Process %d has no flight recorder. Start it with CAPTURE_FLIGHT=64M."), pids[0]);
      return nullptr;
    }

  self = capture_recorder_new (options, segments, error);
  if (self == nullptr)
    return nullptr;

  /* A profiler and a snapshot record only the processes that they were given. */
  if (is_own || options->is_snapshot)
    add_segment_readers (self, segments);
  else
    add_process_monitor (self, g_steal_pointer (&tree), g_steal_pointer (&segments), &options->observing);

  g_ptr_array_extend_and_steal (warnings, g_steal_pointer (&failures));
  for (guint i = 0; i < warnings->len; i++)
    capture_writer_take_warning (self->writer, capture_diagnostic_ref (g_ptr_array_index (warnings, i)));

  capture_recorder_start (self);
  return self;
}

CaptureRecorder *
capture_recorder_attach (int pid, const CaptureRecorderOptions *options, GError **error)
{
  g_autofree char *own_output = pid == getpid () ? find_own_output () : nullptr;

  return own_output != nullptr ? follow_file (own_output, true, options, error)
                               : capture_recorder_attach_pids (&pid, 1, options, error);
}

/* Returns the descriptors of the segments of @pid, and sets @header to that of one. */
static GArray *
open_profiled_segments (int pid, CaptureSegmentHeader *header, GError **error)
{
  g_autoptr (GArray) fds = nullptr;
  CaptureProcStatus status;

  if (capture_proc_read_status (pid, &status))
    fds = capture_segment_fd_open_all (getpid (), &status, header);
  if (fds != nullptr && fds->len > 0)
    return g_steal_pointer (&fds);

  return capture_discovery_open_segments (pid, error);
}

CaptureRecorder *
capture_recorder_attach_for_profiler (int pid, GError **error)
{
  const CaptureRecorderOptions options = {};
  CaptureSegmentHeader header = {};
  g_autoptr (GArray) fds = open_profiled_segments (pid, &header, error);
  g_autoptr (GPtrArray) segments = create_segment_array ();
  bool is_secondary_reader = false;

  if (fds == nullptr)
    return nullptr;

  if (header.output_fd != 0)
    {
      g_autofree char *path = capture_procfs_get_descriptor_link (pid, (int) header.output_fd);

      return follow_file (path, true, &options, error);
    }

  for (guint i = 0; i < fds->len; i++)
    {
      CaptureSegmentView *segment =
          capture_segment_view_new (g_steal_fd (&g_array_index (fds, int, i)), pid, true, error);

      if (segment == nullptr)
        return nullptr;
      is_secondary_reader |= segment->is_secondary_reader;
      g_ptr_array_add (segments, segment);
    }

  CaptureRecorder *self = capture_recorder_new (&options, segments, error);
  if (self == nullptr)
    return nullptr;

  /* The descendants of a process that is being recorded register with its collector. */
  if (is_secondary_reader)
    add_segment_readers (self, segments);
  else
    {
      CaptureProcessTree *tree = capture_process_tree_new ();
      g_autoptr (GPtrArray) failures = g_ptr_array_new ();

      capture_process_tree_add_root (tree, pid, false);
      capture_process_tree_open_new_segments (tree, nullptr, segments, failures);
      for (guint i = 0; i < failures->len; i++)
        capture_writer_take_warning (self->writer, failures->pdata[i]);
      add_process_monitor (self, tree, g_steal_pointer (&segments), &options.observing);
    }

  capture_recorder_start (self);
  return self;
}

CaptureRecorder *
capture_recorder_attach_all (const char *const *pids_or_names,
                             bool wait_for_names,
                             const CaptureRecorderOptions *options,
                             GCancellable *cancellable,
                             GError **error)
{
  g_autoptr (GArray) pids = nullptr;

  g_return_val_if_fail (pids_or_names[0] != nullptr, nullptr);

  pids = capture_discovery_resolve_pids (pids_or_names, wait_for_names, nullptr, cancellable, error);
  return pids != nullptr
             ? capture_recorder_attach_pids ((const int *) (void *) pids->data, pids->len, options, error)
             : nullptr;
}

static void
set_launch_error (const char *command, const GError *cause, GError **error)
{
  g_autofree char *name = g_filename_display_name (command);

  if (!g_error_matches (cause, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT))
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_FAILED, _ ("Cannot run “%s”: %s"), name,
                 g_error_matches (cause, G_SPAWN_ERROR, G_SPAWN_ERROR_ACCES)
                     ? _ ("it is not a file that you may execute.")
                     : cause->message);
  else if (strchr (command, '/') != nullptr)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_MISSING,
                 _ ("The command “%s” does not exist, or the interpreter that it names does not."), name);
  else
    g_set_error (
        error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_MISSING,
        _ ("The command “%s” does not exist on the PATH. A program in the current directory needs “./” "
           "before its name."),
        name);
}

typedef struct
{
  GSubprocessLauncher *launcher;
  const char *const *argv;
  CaptureListener *listener;
  GSubprocess *subprocess;
  int pid; /* 0 if the command has been reaped already */
  GError *error;
} Launch;

/* The launcher's child setup function is the caller's, so the command inherits the marker from this process.
 */
static int
spawn_in_session (gpointer user_data)
{
  static GMutex mutex;
  Launch *launch = user_data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&mutex);
  uint64_t marker = capture_listener_get_marker (launch->listener);
  uint64_t previous = capture_process_set_marker (0, marker);

  g_subprocess_launcher_setenv (launch->launcher, "CAPTURE_SESSION",
                                capture_listener_get_path (launch->listener), true);
  launch->subprocess = g_subprocess_launcher_spawnv (launch->launcher, launch->argv, &launch->error);
  capture_process_reset_marker (0, marker, previous);

  const char *pid =
      launch->subprocess != nullptr ? g_subprocess_get_identifier (launch->subprocess) : nullptr;
  launch->pid = pid != nullptr ? (int) g_ascii_strtoll (pid, nullptr, 10) : 0;
  return launch->pid;
}

CaptureRecorder *
capture_recorder_launch (GSubprocessLauncher *launcher,
                         const char *const *argv,
                         const CaptureRecorderOptions *options,
                         GError **error)
{
  g_autoptr (CaptureRecorder) self = nullptr;
  g_autoptr (CaptureListener) listener = nullptr;
  g_autoptr (CaptureObservationReader) observations = nullptr;
  g_autoptr (CaptureProcessTree) tree = capture_process_tree_new ();

  g_return_val_if_fail (argv != nullptr && argv[0] != nullptr, nullptr);

  if (*argv[0] == '\0')
    {
      g_set_error_literal (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_MISSING, _ ("The command is empty."));
      return nullptr;
    }

  self = capture_recorder_new (options, nullptr, error);
  if (self == nullptr || (listener = capture_listener_new (error)) == nullptr)
    return nullptr;

  Launch launch = { launcher, argv, listener };
  observations = capture_observation_reader_new (&options->observing, true, self->clock, self->writer);
  capture_process_tree_exclude_existing (tree);
  if (observations != nullptr)
    capture_observer_launch (capture_observation_reader_get_observer (observations), spawn_in_session,
                             &launch);
  else
    spawn_in_session (&launch);

  self->subprocess = launch.subprocess;
  if (self->subprocess == nullptr)
    {
      set_launch_error (argv[0], launch.error, error);
      g_error_free (launch.error);
      return nullptr;
    }

  /* For descendants that cannot reach the listener. */
  if (launch.pid != 0)
    capture_process_tree_add_root (tree, launch.pid, false);

  capture_source_group_add (self->sources,
                            capture_process_monitor_new (g_steal_pointer (&tree), g_steal_pointer (&listener),
                                                         self->subprocess, create_segment_array (),
                                                         g_steal_pointer (&observations), self->spiller,
                                                         self->clock, self->writer),
                            0);
  capture_recorder_start (self);
  return g_steal_pointer (&self);
}
