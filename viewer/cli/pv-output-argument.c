#include "config.h"

#include "pv-output-argument.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capture-io.h"
#include "export/capture-export.h"
#include "pv-cli.h"
#include "trace/capture-backup.h"

static bool
is_terminal (const char *path)
{
  struct stat file;

  if (g_str_equal (path, "-"))
    return isatty (STDOUT_FILENO);
  if (stat (path, &file) != 0 || !S_ISCHR (file.st_mode))
    return false;

  int fd = open (path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0)
    return false;

  bool result = isatty (fd);
  close (fd);
  return result;
}

static bool
has_extension (const char *path, const char *const *extensions)
{
  const char *dot = strrchr (path, '.');
  g_autofree char *extension = g_ascii_strdown (dot != nullptr ? dot + 1 : "", -1);

  return g_strv_contains (extensions, extension);
}

static bool
has_foreign_suffix (const char *path)
{
  static const char *const archive_extensions[] = { "gz", "zst", "xz", "bz2", "zip", "tgz", "tar", nullptr };
  const CaptureExporter *format = capture_exporter_find_for_path (path, nullptr);

  return has_extension (path, archive_extensions) ||
         (format != nullptr && format->write_file != capture_report_write_trace);
}

void
pv_output_argument_check_trace_name (const char *path, bool force)
{
  if (path == nullptr || *path == '\0')
    pv_cli_exit_with_usage_error (_ ("Missing output path: pass -o FILE."));
  if (is_terminal (path))
    pv_cli_exit_with_usage_error (
        _ ("Cannot write a trace to a terminal. Redirect standard output, or pass a file name."));
  if (!force && has_foreign_suffix (path))
    pv_cli_exit_with_usage_error (_ ("“%s” has the suffix of another format, but this subcommand writes a "
                                     ".pvtrace file. Use that suffix, "
                                     "and convert the trace with “prof-trace export”."),
                                  path);
}

bool
pv_output_argument_is_input (const char *path, GStrv inputs)
{
  struct stat output;
  struct stat input;

  if (g_str_equal (path, "-") || stat (path, &output) != 0 || !S_ISREG (output.st_mode))
    return false;

  for (; inputs != nullptr && *inputs != nullptr; inputs++)
    if (stat (*inputs, &input) == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
      return true;

  return false;
}

static bool
has_other_data (const char *path)
{
  struct stat file;

  return !g_str_equal (path, "-") && (capture_backup_classify_file (path) == CAPTURE_FILE_CONTENT_OTHER ||
                                      (stat (path, &file) == 0 && S_ISBLK (file.st_mode)));
}

/* Whether the regular file at @path is an executable, a library, a script or source code. */
static bool
is_program_or_source (const char *path)
{
  static const char *const source_extensions[] = { "c",  "h",   "cc",  "cpp", "cxx",  "cppm",
                                                   "hh", "hpp", "hxx", "cu",  "f",    "f90",
                                                   "py", "rs",  "go",  "sh",  nullptr };
  char magic[4] = { 0 };
  int fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

  if (fd >= 0)
    {
      capture_read_available_at (fd, magic, sizeof magic, 0);
      close (fd);
    }

  return memcmp (magic, "\177ELF", 4) == 0 || memcmp (magic, "#!", 2) == 0 ||
         has_extension (path, source_extensions);
}

bool
pv_output_argument_may_be_report (const char *path)
{
  return !has_other_data (path) ||
         (g_file_test (path, G_FILE_TEST_IS_REGULAR) && !is_program_or_source (path));
}

void
pv_output_argument_check_report_path (const char *path)
{
  if (pv_output_argument_may_be_report (path))
    return;

  pv_cli_print_diagnostic (_ ("“%s” exists and cannot be an earlier export. Choose another output path, or "
                              "pass --force to replace it."),
                           path);
  _exit (PV_EXIT_FAILURE);
}

void
pv_output_argument_protect_file (const char *path, bool may_replace_other_file, GStrv inputs)
{
  g_autofree char *target = realpath (path, nullptr);
  g_autofree char *backup_path = g_strconcat (target != nullptr ? target : path, ".old", nullptr);

  if (!may_replace_other_file && has_other_data (path))
    {
      pv_cli_print_diagnostic (
          _ ("“%s” exists and is not a trace. Choose another output path, or pass --force to replace it."),
          path);
      _exit (PV_EXIT_FAILURE);
    }

  /* Another file may still appear at the path before the trace does, as during --wait. */
  capture_backup_set_policy (
      CAPTURE_BACKUP_TRACES | (may_replace_other_file ? 0 : CAPTURE_BACKUP_OTHER_FILES) |
      (pv_output_argument_is_input (backup_path, inputs) ? CAPTURE_BACKUP_KEEP_EARLIER : 0));
}

char *
pv_output_argument_get_stem (const char *path)
{
  char *name = g_path_get_basename (path);
  char *dot = strrchr (name, '.');

  if (dot != nullptr && dot > name)
    *dot = '\0';

  return name;
}
