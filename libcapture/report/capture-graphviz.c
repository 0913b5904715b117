#include "config.h"

#include "capture-graphviz.h"
#include "capture-trace.h"
#include "base/platform/capture-platform.h"
#include "base/capture-io.h"

#include <fcntl.h>
#include <glib/gi18n-lib.h>
#include <unistd.h>

/* The most bytes of a failed command's stderr that the error message quotes. */
#define MAX_STDERR_BYTES 400

static const char *
get_command (const char *requested)
{
  const char *command = requested != nullptr ? requested : g_getenv ("CAPTURE_DOT");

  return command != nullptr && *command != '\0' ? command : "dot";
}

/* Splits @command by shell rules, without running a shell, and resolves the program to an absolute path. */
static GStrv
find_command (const char *command, GError **error)
{
  g_autofree char *display_name = g_filename_display_name (command);
  g_autofree char *executable = g_find_program_in_path (command);
  g_auto (GStrv) arguments = nullptr;

  /* A path with spaces in it needs no quotes. */
  if (executable != nullptr)
    return g_strdupv ((char *[]){ executable, nullptr });

  if (!g_shell_parse_argv (command, nullptr, &arguments, error))
    {
      g_prefix_error (error, _ ("Cannot parse the command “%s”: "), display_name);
      return nullptr;
    }

  char *program = g_find_program_in_path (arguments[0]);
  if (program == nullptr)
    {
      g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_MISSING,
                   _ ("Cannot draw the call graph: “%s” was not found. Install Graphviz, or set CAPTURE_DOT "
                      "to its dot command. The “dot” format needs neither."),
                   display_name);
      return nullptr;
    }

  g_free (arguments[0]);
  arguments[0] = program;
  return g_steal_pointer (&arguments);
}

bool
capture_graphviz_is_installed (const char *command)
{
  g_auto (GStrv) arguments = find_command (get_command (command), nullptr);

  return arguments != nullptr;
}

/* The input is a file, because a pipe would raise SIGPIPE in the calling program if the command exited
 * early. */
static int
open_input (CaptureGraphvizWriteFunc *write, gconstpointer data, GError **error)
{
  int fd = capture_platform_create_memory_file ("call-graph");
  FILE *file = fd >= 0 ? fdopen (fd, "w") : nullptr;
  int input = -1;

  if (file != nullptr)
    write (data, file);
  if (file != nullptr && fseek (file, 0, SEEK_SET) == 0 && !ferror (file))
    input = fcntl (fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (input < 0)
    capture_set_write_error (_ ("a temporary file"), error);

  if (file != nullptr)
    fclose (file);
  else if (fd >= 0)
    close (fd);

  return input;
}

/* Returns the list in dot's error message for an unknown -T option, or nullptr for any other message. */
static char *
parse_supported_formats (const char *message, gsize size)
{
  g_autofree char *text = g_utf8_make_valid (message, (gssize) size);
  const char *list = g_str_has_prefix (text, "Format: ") ? strstr (text, "Use one of:") : nullptr;

  if (list == nullptr)
    return nullptr;

  list += strlen ("Use one of:");
  return g_strstrip (g_strndup (list, strcspn (list, "\n")));
}

static GBytes *
set_command_error (const char *command, const char *type_flag, GBytes *stderr_bytes, GError **error)
{
  gsize size;
  const char *data = g_bytes_get_data (stderr_bytes, &size);
  g_autofree char *text = size > 0 ? g_utf8_make_valid (data, (gssize) MIN (size, MAX_STDERR_BYTES))
                                   : g_strdup (_ ("no error message"));
  g_autofree char *display_name = g_filename_display_name (get_command (command));
  g_autofree char *formats = size > 0 ? parse_supported_formats (data, size) : nullptr;

  if (formats != nullptr)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_FAILED,
                 _ ("Cannot draw the call graph: “%s” does not support the format “%s”. It supports: %s."),
                 display_name, type_flag + strlen ("-T"), formats);
  else
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_COMMAND_FAILED,
                 _ ("“%s” failed to draw the call graph: %s"), display_name, g_strstrip (text));
  return nullptr;
}

GBytes *
capture_graphviz_run (const char *command,
                      const char *type_flag,
                      CaptureGraphvizWriteFunc *write,
                      gconstpointer data,
                      GCancellable *cancellable,
                      GError **error)
{
  g_autoptr (GSubprocess) process = nullptr;
  g_autoptr (GBytes) image = nullptr;
  g_autoptr (GBytes) stderr_bytes = nullptr;
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_PIPE);
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_auto (GStrv) arguments = find_command (get_command (command), error);
  int input = arguments != nullptr ? open_input (write, data, error) : -1;

  if (input < 0)
    return nullptr;

  /* The locale affects font selection, and so every size in the image. */
  g_subprocess_launcher_setenv (launcher, "LC_ALL", "C.UTF-8", true);
  g_subprocess_launcher_unsetenv (launcher, "LANGUAGE");

  g_strv_builder_addv (builder, (const char **) arguments);
  g_strv_builder_add (builder, type_flag);
  g_auto (GStrv) argv = g_strv_builder_end (builder);

  g_subprocess_launcher_take_stdin_fd (launcher, input);
  process = g_subprocess_launcher_spawnv (launcher, (const char *const *) argv, error);
  if (process == nullptr)
    return nullptr;

  if (!g_subprocess_communicate (process, nullptr, cancellable, &image, &stderr_bytes, error))
    {
      g_subprocess_force_exit (process);
      g_subprocess_wait (process, nullptr, nullptr);
      return nullptr;
    }

  if (!g_subprocess_get_successful (process) || g_bytes_get_size (image) == 0)
    return set_command_error (command, type_flag, stderr_bytes, error);

  return g_steal_pointer (&image);
}
