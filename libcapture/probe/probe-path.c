/* Creates this process's output file from the pattern in CAPTURE_OUTPUT.
 *
 * An existing file is never truncated, and only an empty one is replaced. A trace of an earlier run becomes
 * FILE.old. If the file is a trace of this run or another process is writing it, this process adds its pid to
 * the name; if it is not a trace, it adds the extension. */
#include "probe-private.h"

#include <errno.h>
#include <string.h>

#include "capture-path-buffer.h"
#include "capture-run-marker.h"

#define TRACE_EXTENSION ".pvtrace"
#define MAX_TRIES 10000

/* Not on the stack, because a forked child may start in a signal handler. */
static char directory[PROBE_PATH_MAX]; /* where the first process started, so that its children's files join
                                          its own */
static char path[PROBE_PATH_MAX];
static CapturePathBuffer buffer; /* of @path */
static bool is_numbered;         /* @path has the pid */
static uint64_t run_id;          /* a forked child keeps it */

/* Those of the formats that `prof-trace export` writes. */
static const char *const export_extensions[] = {
  ".collapsed",      ".csv",     ".dot", ".folded", ".htm", ".html", ".json", ".otf2", ".pb.gz", ".pdf",
  ".perfetto-trace", ".pftrace", ".png", ".pprof",  ".svg", ".txt",
};

/* Returns 0 if no ancestor has exported one. */
static uint64_t
get_inherited_run_id (void)
{
  uint64_t marker = capture_platform_get_marker ();

  return capture_is_run_marker (marker) ? marker & CAPTURE_RUN_ID_MASK : 0;
}

uint64_t
capture_probe_path_get_run_id (void)
{
  const char *output = capture_platform_getenv ("CAPTURE_OUTPUT");

  if (run_id == 0)
    run_id = get_inherited_run_id ();
  if (run_id == 0)
    run_id = capture_platform_identify_ancestor (output != NULL && *output != '\0' ? "CAPTURE_OUTPUT"
                                                                                   : "CAPTURE_REPORTS") &
             CAPTURE_RUN_ID_MASK;
  if (run_id == 0)
    run_id = (capture_probe_clock_take_sample ().monotonic_ns | 1) & CAPTURE_RUN_ID_MASK;

  return run_id;
}

/* strcasecmp() depends on the locale, and is not async-signal-safe. */
static bool
has_extension (const char *extension)
{
  size_t length = strlen (extension);
  const char *tail = path + buffer.length - (length < buffer.length ? length : buffer.length);

  for (size_t i = 0; i < length; i++)
    if ((tail[i] >= 'A' && tail[i] <= 'Z' ? tail[i] - 'A' + 'a' : tail[i]) != extension[i])
      return false;

  return true;
}

static bool
has_export_extension (void)
{
  for (size_t i = 0; i < sizeof export_extensions / sizeof *export_extensions; i++)
    if (has_extension (export_extensions[i]))
      return true;

  return false;
}

static bool
ends_with_separator (void)
{
  return capture_probe_get_directory_length (path) == buffer.length;
}

static void
append_separator (void)
{
  if (!ends_with_separator ())
    capture_path_buffer_append_bytes (&buffer, PROBE_SEPARATORS, 1);
}

/* Sets the path to @pattern, made absolute. Returns whether it contains the pid. */
static bool
expand_pattern (const char *pattern, const CaptureRawHeader *process)
{
  CapturePathFields fields = { process->pid, process->host, process->rank_plus_1, process->device_plus_1 };

  buffer = (CapturePathBuffer){ path, sizeof path };
  if (capture_platform_is_relative (pattern) &&
      (directory[0] != '\0' || capture_platform_get_working_directory (directory, sizeof directory)))
    {
      capture_path_buffer_append (&buffer, directory);
      append_separator ();
    }

  return capture_path_buffer_append_pattern (&buffer, pattern, fields);
}

/* Fails with EEXIST if the name is taken. The file gets the permissions of @replaced, unless that is NULL. */
static int
create_file (const ProbeExistingFile *replaced)
{
  ProbeFileStatus status;
  int fd;

  if (buffer.length >= sizeof path)
    {
      errno = ENAMETOOLONG;
      return -1;
    }

  fd = capture_platform_move_fd (
      capture_platform_create (path, true, replaced != NULL ? replaced->mode : 0666));
  if (fd < 0)
    return -1;
  if (replaced != NULL)
    capture_platform_set_mode (fd, replaced->mode);

  /* Until it is locked, another process may take it for an old file. Some file systems have no locks. */
  if ((!capture_platform_lock (fd, CAPTURE_LOCK_PROGRAM) && errno == EAGAIN) ||
      (capture_platform_stat (fd, &status) && status.is_deleted))
    {
      capture_platform_close (fd);
      errno = EEXIST;
      return -1;
    }

  return fd;
}

/* Fails with EEXIST if the file must stay where it is. */
static int
replace_file (void)
{
  ProbeExistingFile existing = capture_probe_inspect_file (path);
  ProbeFileStatus status;
  int failure = EEXIST;
  int old;

  if (existing.kind == PROBE_FILE_ABSENT)
    return create_file (NULL);

  errno = EEXIST;
  if (existing.kind == PROBE_FILE_FOREIGN || existing.kind == PROBE_FILE_SPECIAL)
    return -1;

  old = capture_platform_open (path, true);
  if (old < 0)
    return errno == ENOENT ? create_file (NULL) : -1;

  /* The lock excludes other processes that would replace the file, but one may already have done so. */
  if ((capture_platform_lock (old, CAPTURE_LOCK_PROGRAM) || errno != EAGAIN) &&
      capture_platform_stat_path (path, false, &status) &&
      capture_probe_fd_matches_file (old, status.device, status.inode))
    {
      existing = capture_probe_inspect_file (path);
      if (existing.kind == PROBE_FILE_EMPTY)
        failure = capture_platform_unlink (path) ? 0 : errno;
      else if (existing.kind == PROBE_FILE_TRACE && existing.run_id != run_id &&
               capture_probe_back_up_trace (path))
        failure = 0;
    }

  capture_platform_close (old);
  errno = failure;

  return failure == 0 ? create_file (&existing) : -1;
}

/* Puts the pid, and if need be a count, before the name's suffix. */
static int
create_numbered (const CaptureRawHeader *process, bool has_pid)
{
  const char *name = path + capture_probe_get_directory_length (path);
  const char *dot = strrchr (name, '.');
  char suffix[32] = "";
  size_t stem_length = buffer.length;
  int fd = -1;

  if (buffer.length < sizeof path && dot != NULL && dot != name && strlen (dot) < sizeof suffix)
    stem_length -= (size_t) (stpcpy (suffix, dot) - suffix);

  is_numbered = true;
  errno = EEXIST;
  for (uint32_t n = 1; fd < 0 && errno == EEXIST && n <= MAX_TRIES; n++)
    {
      buffer.length = stem_length;
      if (!has_pid)
        {
          capture_path_buffer_append (&buffer, ".");
          capture_path_buffer_append_number (&buffer, process->pid);
        }
      if (n > 1)
        {
          capture_path_buffer_append (&buffer, "-");
          capture_path_buffer_append_number (&buffer, n);
        }
      capture_path_buffer_append (&buffer, suffix);
      fd = create_file (NULL);
    }

  return fd;
}

int
capture_probe_path_create (const char *pattern, const CaptureRawHeader *process, bool is_forked)
{
  bool has_pid = expand_pattern (pattern, process);
  bool has_plain_name = false;
  const char *reason = NULL;
  ProbeFileKind kind;
  ProbeFileStatus status;
  int fd = -1;

  if (buffer.length >= sizeof path)
    return create_file (NULL);

  if (ends_with_separator () ||
      (capture_platform_stat_path (path, true, &status) && status.type == PROBE_TYPE_DIRECTORY))
    {
      append_separator ();
      capture_path_buffer_append (&buffer, process->name[0] != '\0' ? process->name : "program");
      capture_path_buffer_append (&buffer, TRACE_EXTENSION);
      return create_numbered (process, false);
    }

  /* A device or a pipe has no random access, and a link such as /dev/stdout must not be unlinked. */
  kind = capture_probe_inspect_file (path).kind;
  if (kind == PROBE_FILE_SPECIAL)
    {
      errno = ENODEV;
      return -1;
    }

  if (has_export_extension ())
    reason = ", since the extension in CAPTURE_OUTPUT is that of another format; convert the trace with "
             "\"prof-trace export\"";
  else if (kind == PROBE_FILE_FOREIGN && !has_pid)
    reason = ", since CAPTURE_OUTPUT names a file that is not a trace";
  if (reason != NULL)
    capture_path_buffer_append (&buffer, TRACE_EXTENSION);
  if (buffer.length >= sizeof path)
    return create_file (NULL);

  errno = EEXIST;
  if (!has_pid && !is_forked)
    has_plain_name = (fd = replace_file ()) >= 0;
  if (fd < 0 && errno == EEXIST)
    fd = create_numbered (process, has_pid);

  if (fd >= 0 && reason != NULL && !is_forked && get_inherited_run_id () == 0)
    capture_probe_print_warning ("recording to ", path, reason, 0);

  /* A descendant that outlives this process has no chain of parents to it. */
  if (has_plain_name)
    capture_platform_set_marker (CAPTURE_RUN_MARKER | run_id);
  return fd;
}

const char *
capture_probe_path_get (void)
{
  return path;
}

bool
capture_probe_path_has_pid (void)
{
  return is_numbered;
}
