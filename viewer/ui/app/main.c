/* The entry point of prof-viewer: parses the command line into a PvRequest and runs the application. */
#include "config.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "remote/capture-ssh.h"
#include "session/source/pv-request.h"
#include "session/core/pv-settings.h"
#include "base/capture-locale.h"
#include "base/capture-text.h"

#include "pv-application.h"

#define EXIT_USAGE 2

static int
print_error (int status, const char *message)
{
  g_autofree char *printable = capture_text_make_printable (message);

  g_printerr ("%s: %s\n", g_get_prgname (), printable);
  if (status == EXIT_USAGE)
    g_printerr (_ ("Try “%s --help”.\n"), g_get_prgname ());

  return status;
}

/* Removes "--" and the arguments after it from @argv. Returns those arguments, or nullptr without "--". */
static char **
split_off_command (int *argc, char **argv)
{
  for (int i = 1; i < *argc; i++)
    if (g_str_equal (argv[i], "--"))
      {
        argv[i] = nullptr;
        *argc = i;
        return argv + i + 1;
      }

  return nullptr;
}

typedef struct
{
  GStrv files;
  char *align_mark;
  GStrv targets;
  gboolean waits;
  char *host;
  char *prof_trace;
  gboolean demo;
  char **command; /* points into argv */
} Arguments;

static void
clear_arguments (Arguments *self)
{
  g_strfreev (self->files);
  g_free (self->align_mark);
  g_strfreev (self->targets);
  g_free (self->host);
  g_free (self->prof_trace);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Arguments, clear_arguments)

static const char *
get_usage_error (const Arguments *self)
{
  if (self->command != nullptr && self->command[0] == nullptr)
    return _ ("A command must follow “--”.");
  if ((self->files != nullptr) + (self->targets != nullptr) + (self->command != nullptr) + self->demo > 1)
    return _ ("Pass only one of: files, --attach, --demo or a command.");
  if (self->align_mark != nullptr && self->files == nullptr)
    return _ ("--align requires several files or a directory.");
  if (self->waits && self->targets == nullptr)
    return _ ("--wait requires --attach.");
  if (self->host != nullptr && self->targets == nullptr && self->command == nullptr)
    return _ ("--ssh requires --attach or a command.");
  if (self->prof_trace != nullptr && self->host == nullptr)
    return _ ("--remote-prof-trace requires --ssh.");
  if (self->files != nullptr && g_strv_contains ((const char *const *) self->files, "-") &&
      isatty (STDIN_FILENO))
    return _ ("Standard input is a terminal. Pipe a trace in, or pass a file name.");

  return nullptr;
}

/* Returns nullptr for the start page. */
static PvRequest *
create_request (const Arguments *self)
{
  if (self->files != nullptr)
    return pv_request_new_open_all ((const char *const *) self->files, self->align_mark);
  if (self->targets != nullptr)
    return pv_request_set_host (pv_request_new_attach_all ((const char *const *) self->targets, self->waits),
                                self->host, self->prof_trace);
  if (self->command != nullptr)
    return pv_request_set_host (pv_request_new_launch ((const char *const *) self->command), self->host,
                                self->prof_trace);

  return self->demo ? pv_request_new_demo () : nullptr;
}

/* Returns the exit status, or -1 if the viewer is to start. */
static int
parse_arguments (int argc, char **argv, GPtrArray *requests)
{
  g_auto (Arguments) arguments = { .command = split_off_command (&argc, argv) };
  gboolean version = false;
  const GOptionEntry options[] = {
    { "align", 0, 0, G_OPTION_ARG_FILENAME, &arguments.align_mark,
      N_ ("Align several files by a mark that all emit after a barrier"), N_ ("MARK") },
    { "attach", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (gpointer) &arguments.targets,
      N_ ("Record a running program; may be repeated"), N_ ("PID|NAME") },
    { "wait", 0, 0, G_OPTION_ARG_NONE, &arguments.waits, N_ ("Wait for a program of that name to start") },
    { "ssh", 0, 0, G_OPTION_ARG_FILENAME, &arguments.host, N_ ("Attach or launch on a remote host"),
      N_ ("HOST") },
    { "remote-prof-trace", 0, 0, G_OPTION_ARG_FILENAME, &arguments.prof_trace,
      N_ ("Path of prof-trace on the remote host"), N_ ("PATH") },
    { "demo", 0, 0, G_OPTION_ARG_NONE, &arguments.demo, N_ ("Record the demo program") },
    { "version", 0, 0, G_OPTION_ARG_NONE, &version, N_ ("Print the version") },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (gpointer) &arguments.files },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (GOptionContext) context = g_option_context_new (_ ("[FILE…] [-- COMMAND [ARG…]]"));
  g_autoptr (GError) error = nullptr;

  g_option_context_set_summary (
      context,
      _ ("Shows the lanes and the call tree of a program, and why it was slow.\n"
         "Opens the files, or a directory of them, as one timeline, or launches COMMAND and records it.\n"
         "A FILE of - is standard input, which is shown as it arrives."));
  g_option_context_add_main_entries (context, options, GETTEXT_PACKAGE);

  if (!g_option_context_parse (context, &argc, &argv, &error))
    return print_error (EXIT_USAGE, error->message);

  if (version)
    {
      g_print ("%s %s\n", g_get_prgname (), PACKAGE_VERSION);
      return EXIT_SUCCESS;
    }

  if (get_usage_error (&arguments) != nullptr)
    return print_error (EXIT_USAGE, get_usage_error (&arguments));
  if (arguments.host != nullptr &&
      !capture_ssh_validate_options (&(CaptureSshOptions){ arguments.host, arguments.prof_trace }, &error))
    return print_error (EXIT_USAGE, error->message);

  PvRequest *request = create_request (&arguments);
  if (request != nullptr)
    g_ptr_array_add (requests, request);

  return -1;
}

int
main (int argc, char **argv)
{
  g_autoptr (GPtrArray) requests = g_ptr_array_new_with_free_func ((GDestroyNotify) pv_request_unref);

  capture_locale_init_program ();
  g_set_prgname ("prof-viewer");
  g_set_application_name ("prof-viewer");

  int status = parse_arguments (argc, argv, requests);
  if (status >= 0)
    return status;

  if (!gtk_init_check ())
    return print_error (EXIT_FAILURE,
                        _ ("Cannot open a display. Set DISPLAY or WAYLAND_DISPLAY, or use prof-trace, "
                           "which records and reports without one."));
  if (pv_settings_get () == nullptr)
    return print_error (EXIT_FAILURE, _ ("Its settings schema is not installed. Run glib-compile-schemas on "
                                         "share/glib-2.0/schemas in the installation’s prefix."));

  g_autoptr (PvApplication) application = pv_application_new (requests);

  return g_application_run (G_APPLICATION (application), 0, nullptr);
}
