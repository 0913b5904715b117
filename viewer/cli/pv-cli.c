#include "config.h"

#include "pv-cli.h"
#include "load/capture-open-all.h"
#include "query/capture-samples.h"
#include "report/capture-report.h"
#include "pv-cli-progress.h"
#include "trace/capture-info.h"
#include "base/capture-io.h"
#include "base/capture-keyword.h"
#include "base/capture-text.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <stdio.h>
#include <unistd.h>

/* A longjmp produces a warning for each function that it skips, which would scroll the results off the
 * screen. */
#define MAX_SIMILAR_WARNINGS 3

static const char *command_name = "prof-trace";

/* Keeps the option values and the operands reachable until exit, so that leak checkers ignore them. */
static GSList *parsed_values;

/* The cause of the first failed write to stdout, which stdio does not keep. */
static int stdout_error_number;

static ssize_t
write_stdout (void *cookie, const char *data, size_t size)
{
  if (stdout_error_number == 0 && !capture_write_all (STDOUT_FILENO, data, size))
    stdout_error_number = errno != 0 ? errno : EIO;

  return stdout_error_number == 0 ? (ssize_t) size : 0;
}

void
pv_cli_init_stdout (void)
{
  stdout = fopencookie (nullptr, "w", (cookie_io_functions_t){ .write = write_stdout });
  if (stdout == nullptr)
    g_error ("Cannot allocate the stream for standard output");
  if (isatty (STDOUT_FILENO))
    setvbuf (stdout, nullptr, _IOLBF, 0);
}

int
pv_cli_flush_stdout (int status)
{
  fflush (stdout);
  if (stdout_error_number == 0)
    return status;

  pv_cli_print_diagnostic (_ ("Cannot write to standard output: %s"), g_strerror (stdout_error_number));
  return PV_EXIT_FAILURE;
}

/* Returns the option that @word starts with, if it takes a value. */
static const GOptionEntry *
find_option_with_value (const GOptionEntry *options, const char *word)
{
  for (; word[0] == '-' && options != nullptr && options->long_name != nullptr; options++)
    if (options->arg != G_OPTION_ARG_NONE &&
        (word[1] == '-' ? g_str_equal (word + 2, options->long_name)
                        : word[1] != '\0' && word[1] == options->short_name))
      return options;

  return nullptr;
}

/* Rewrites “-n1” and “-n=1” as “-n 1”, which is the only form that GOption accepts. */
static GStrv
split_short_options (const PvCommand *command, const GOptionEntry *options, char **argv)
{
  g_autoptr (GStrvBuilder) words = g_strv_builder_new ();

  g_strv_builder_add (words, *argv++);
  for (; *argv != nullptr && !g_str_equal (*argv, "--") && (**argv == '-' || !command->runs_command); argv++)
    {
      const char *word = *argv;
      bool takes_value = find_option_with_value (options, word) != nullptr;

      if (takes_value && word[1] != '-' && word[2] != '\0')
        g_strv_builder_add_many (words, (char[]){ '-', word[1], '\0' }, word + 2 + (word[2] == '='), nullptr);
      else if (takes_value && argv[1] != nullptr)
        g_strv_builder_add_many (words, word, *++argv, nullptr);
      else
        g_strv_builder_add (words, word);
    }

  g_strv_builder_addv (words, (const char **) argv);
  return g_strv_builder_end (words);
}

GStrv
pv_cli_parse_options (const PvCommand *command, const GOptionEntry *options, char **argv)
{
  g_autofree char *name = g_strconcat ("prof-trace ", command->name, nullptr);
  g_autoptr (GOptionContext) context = g_option_context_new (command->arguments);
  g_autoptr (GError) error = nullptr;
  g_auto (GStrv) words = split_short_options (command, options, argv);
  GStrv arguments = nullptr;
  gboolean help_requested = false;
  const GOptionEntry common[] = {
    { "help", 'h', 0, G_OPTION_ARG_NONE, &help_requested, N_ ("Show this help") },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments },
    { nullptr },
  };

  command_name = g_intern_string (name);
  g_set_prgname (name);
  g_option_context_set_translation_domain (context, GETTEXT_PACKAGE);
  g_option_context_set_summary (context, command->summary);
  g_option_context_set_strict_posix (context, command->runs_command);
  /* GLib's own --help exits immediately, without checking for a write error. */
  g_option_context_set_help_enabled (context, false);
  if (options != nullptr)
    g_option_context_add_main_entries (context, options, GETTEXT_PACKAGE);
  g_option_context_add_main_entries (context, common, GETTEXT_PACKAGE);

  if (!g_option_context_parse_strv (context, &words, &error))
    pv_cli_exit_with_usage_error ("%s", error->message);

  if (help_requested)
    {
      g_autofree char *help = g_option_context_get_help (context, true, nullptr);

      printf ("%s\n", g_strchomp (help));
      _exit (pv_cli_flush_stdout (PV_EXIT_SUCCESS));
    }

  for (; options != nullptr && options->long_name != nullptr; options++)
    if (options->arg == G_OPTION_ARG_FILENAME || options->arg == G_OPTION_ARG_FILENAME_ARRAY)
      parsed_values = g_slist_prepend (parsed_values, *(gpointer *) options->arg_data);

  parsed_values = g_slist_prepend (parsed_values, arguments != nullptr ? arguments : g_new0 (char *, 1));
  return parsed_values->data;
}

G_GNUC_PRINTF (1, 0)
static void
print_diagnostic_valist (const char *format, va_list arguments)
{
  g_autofree char *text = g_strdup_vprintf (format, arguments);
  g_autofree char *printable = capture_text_make_printable (text);

  /* If both streams share a destination, a diagnostic must follow the results that it refers to. */
  fflush (stdout);
  fprintf (stderr, "prof-trace: %s\n", printable);
}

void
pv_cli_print_diagnostic (const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  print_diagnostic_valist (format, arguments);
  va_end (arguments);
}

void
pv_cli_print_warning (const char *warning)
{
  pv_cli_print_diagnostic (_ ("Warning: %s"), warning);
}

static void
print_labeled_warning (const char *name, const char *warning)
{
  if (name != nullptr)
    pv_cli_print_diagnostic (_ ("Warning: %s: %s"), name, warning);
  else
    pv_cli_print_warning (warning);
}

void
pv_cli_print_warnings (CaptureTrace *trace, const char *name)
{
  guint n_omitted;
  g_auto (GStrv) warnings = capture_trace_abridge_warnings (trace, MAX_SIMILAR_WARNINGS, &n_omitted);
  g_autofree char *omission_message = g_strdup_printf (
      g_dngettext (GETTEXT_PACKAGE, "%u similar warning was omitted. “prof-trace info” lists them all.",
                   "%u similar warnings were omitted. “prof-trace info” lists them all.", n_omitted),
      n_omitted);

  for (char **warning = warnings; *warning != nullptr; warning++)
    print_labeled_warning (name, *warning);
  if (n_omitted > 0)
    print_labeled_warning (name, omission_message);
}

int
pv_cli_report_error (const GError *error)
{
  pv_cli_print_diagnostic ("%s", error->message);

  return PV_EXIT_FAILURE;
}

void
pv_cli_exit_with_usage_error (const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  print_diagnostic_valist (format, arguments);
  va_end (arguments);
  fprintf (stderr, _ ("Try “%s --help”.\n"), command_name);
  _exit (PV_EXIT_USAGE);
}

typedef struct
{
  GStrv paths;
  CaptureTrace *trace;
} OpenJob;

static void
open_trace (gpointer user_data, GCancellable *progress, GError **error)
{
  OpenJob *job = user_data;

  job->trace = capture_trace_open_all ((const char *const *) job->paths, nullptr, progress, error);
}

CaptureTrace *
pv_cli_open_trace (GStrv arguments)
{
  OpenJob job = { arguments };

  if (arguments[0] == nullptr)
    pv_cli_exit_with_usage_error (_ ("Expected a trace file, or - for standard input."));
  if (g_str_equal (arguments[0], "-") && isatty (STDIN_FILENO))
    pv_cli_exit_with_usage_error (_ ("Standard input is a terminal. Pipe a trace in, or pass a file name."));

  pv_cli_run_task (open_trace, &job, nullptr);
  return job.trace;
}

const char *
pv_cli_parse_choice (const char *option, const char *value, const char *choices)
{
  const char *choice = value != nullptr ? capture_keyword_find (value, choices) : nullptr;

  if (value != nullptr && choice == nullptr)
    pv_cli_exit_with_usage_error (_ ("Invalid value “%s” for %s. Choose one of: %s."), value, option,
                                  choices);

  return choice;
}

void
pv_cli_redirect_to_null (int fd)
{
  int null_fd = open ("/dev/null", O_RDWR | O_CLOEXEC);

  if (null_fd < 0)
    return;

  dup2 (null_fd, fd);
  close (null_fd);
}

static char *
describe_observations (CaptureTrace *trace)
{
  g_autoptr (CaptureStats) stats =
      capture_trace_query_stats (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, nullptr, nullptr);
  uint64_t n_samples = capture_stats_get_samples (stats, nullptr)->n_samples;
  g_autofree char *sample_count = capture_text_format_integer ((int64_t) n_samples);
  g_autofree char *samples = g_strdup_printf (ngettext ("%s sample", "%s samples", n_samples), sample_count);
  g_autofree char *threads =
      g_strdup_printf (ngettext ("%u thread", "%u threads", stats->n_threads), stats->n_threads);

  /* Translators: as in "3 threads, 1,200 samples, nothing instrumented". */
  return g_strdup_printf (_ ("%s, %s, nothing instrumented"), threads, samples);
}

void
pv_cli_print_recording_summary (CaptureTrace *trace, const char *path)
{
  CaptureSpanCounts counts = capture_trace_get_span_counts (trace);
  CaptureInfo info = capture_trace_get_info (trace);
  g_autofree char *size = g_format_size (info.file_bytes);
  g_autofree char *duration = capture_text_format_duration ((double) capture_trace_get_duration_ns (trace));
  g_autofree char *spans = !counts.has_probes && (info.has_samples || info.has_thread_states)
                               ? describe_observations (trace)
                               : capture_report_describe_span_counts (&counts);

  /* Translators: as in "Recorded 42.7 s to run.pvtrace (1.2 MB): 7,683 spans, none lost". */
  pv_cli_print_diagnostic (_ ("Recorded %s to %s (%s): %s"), duration,
                           g_str_equal (path, "-") ? _ ("standard output") : path, size, spans);
}
