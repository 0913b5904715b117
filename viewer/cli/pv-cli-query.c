/* prof-trace query: runs an SQL query on a trace. */
#include "config.h"

#include "pv-cli-progress.h"
#include "pv-cli.h"
#include "base/capture-io.h"
#include "base/capture-text.h"
#include "report/capture-query-print.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <unistd.h>

/* Far above any query, and it stops a trace or a device from being read whole by mistake. */
constexpr gsize MAX_QUERY_SIZE = 64U << 20;

typedef struct
{
  CaptureQuery *query;
  CaptureQueryFormat format;
} Job;

/* Returns nullptr if @bytes are not UTF-16. Without a byte order mark, the first character must be ASCII. */
static const char *
detect_utf16 (const GString *bytes)
{
  const guchar *start = (const guchar *) bytes->str;

  if (bytes->len < 2)
    return nullptr;
  if ((start[0] == 0xff && start[1] == 0xfe) || (start[0] != 0 && start[1] == 0))
    return "UTF-16LE";

  return (start[0] == 0xfe && start[1] == 0xff) || (start[0] == 0 && start[1] != 0) ? "UTF-16BE" : nullptr;
}

/* Returns the text of a file as UTF-8 with LF line ends, without a byte order mark or a DOS end-of-file mark.
 */
static char *
decode_query (const GString *bytes, const char *name, GError **error)
{
  const char *encoding = detect_utf16 (bytes);
  gsize size = bytes->len;
  g_autofree char *converted =
      encoding != nullptr ? g_convert (bytes->str, (gssize) size, "UTF-8", encoding, nullptr, &size, nullptr)
                          : nullptr;
  const char *text = encoding != nullptr ? converted : bytes->str;

  while (text != nullptr && size > 0 && (text[size - 1] == '\0' || text[size - 1] == '\x1a'))
    size--;
  if (text == nullptr || memchr (text, '\0', size) != nullptr)
    {
      capture_set_failed_error (error, _ ("Cannot read the query from %s: it is not UTF-8 or UTF-16 text"),
                                name);
      return nullptr;
    }

  GString *sql = g_string_new (nullptr);
  capture_text_append_as_utf8 (sql, text, size);
  while (g_str_has_prefix (sql->str, "\xef\xbb\xbf"))
    g_string_erase (sql, 0, 3);

  char *end = sql->str;
  for (const char *at = sql->str; *at != '\0'; at++)
    if (at[0] != '\r' || at[1] != '\n')
      *end++ = *at == '\r' ? '\n' : *at;
  *end = '\0';

  return g_string_free (sql, false);
}

static char *
read_query (const char *path, GError **error)
{
  bool is_stdin = g_str_equal (path, "-");
  const char *name = is_stdin ? _ ("standard input") : path;
  FILE *in = is_stdin ? stdin : fopen (path, "re");
  g_autoptr (GString) bytes = g_string_new (nullptr);
  char buffer[4096];

  while (in != nullptr && !feof (in) && !ferror (in) && bytes->len <= MAX_QUERY_SIZE)
    g_string_append_len (bytes, buffer, (gssize) fread (buffer, 1, sizeof buffer, in));

  int error_number = in == nullptr || ferror (in) ? errno : bytes->len > MAX_QUERY_SIZE ? EFBIG : 0;
  if (in != nullptr && !is_stdin)
    fclose (in);
  if (error_number == 0)
    return decode_query (bytes, name, error);

  capture_set_errno_error (error, error_number, _ ("Cannot read the query from %s"), name);
  return nullptr;
}

static bool
is_query_file (const char *argument)
{
  return g_str_equal (argument, "-") ||
         (g_str_has_suffix (argument, ".sql") &&
          (strchr (argument, ' ') == nullptr || g_file_test (argument, G_FILE_TEST_EXISTS)));
}

/* Returns a copy of @argv with "--" before a last argument that is a query with a leading comment, which
 * would otherwise be parsed as an option. */
static GStrv
protect_leading_comment (char **argv)
{
  g_autoptr (GStrvBuilder) words = g_strv_builder_new ();
  bool has_separator = g_strv_contains ((const char *const *) argv, "--");

  for (; *argv != nullptr; argv++)
    {
      if (!has_separator && argv[1] == nullptr && g_str_has_prefix (*argv, "--") &&
          strchr (*argv, '\n') != nullptr)
        g_strv_builder_add (words, "--");
      g_strv_builder_add (words, *argv);
    }

  return g_strv_builder_end (words);
}

static void
print_result (gpointer user_data, GCancellable *progress, GError **error)
{
  const Job *job = user_data;

  capture_query_print (job->query, job->format, stdout, progress, error);
}

static int
run_query (CaptureTrace *trace, const char *sql, CaptureQueryFormat format)
{
  g_autoptr (GError) error = nullptr;
  gssize error_offset;
  g_autoptr (CaptureQuery) query = capture_query_new (trace, sql, &error_offset, &error);

  if (query == nullptr)
    {
      g_autofree char *excerpt =
          error_offset >= 0 ? capture_query_format_excerpt (sql, (gsize) error_offset) : nullptr;

      pv_cli_report_error (error);
      if (excerpt != nullptr)
        fprintf (stderr, "%s\n", excerpt);
      return PV_EXIT_FAILURE;
    }

  int status = pv_cli_run_printing_task (print_result, &(Job){ query, format });
  pv_cli_print_warnings (trace, nullptr);

  return status;
}

static int
run_command (const PvCommand *self, char **argv)
{
  const char *format = nullptr;
  const char *path = nullptr;
  const GOptionEntry options[] = {
    { "format", 0, 0, G_OPTION_ARG_FILENAME, &format, N_ ("table (the default), csv or json"),
      N_ ("FORMAT") },
    { "file", 'f', 0, G_OPTION_ARG_FILENAME, &path,
      N_ ("Read the query from this file, or - for standard input"), N_ ("FILE") },
    { nullptr },
  };
  g_auto (GStrv) words = protect_leading_comment (argv);
  g_auto (GStrv) files = g_strdupv (pv_cli_parse_options (self, options, words));
  guint n_operands = g_strv_length (files);
  g_autofree char *operand =
      path == nullptr && n_operands > 1 ? g_steal_pointer (&files[n_operands - 1]) : nullptr;
  g_autoptr (GError) error = nullptr;

  format = pv_cli_parse_choice ("--format", format, "table, csv, json");
  if (n_operands == 0 || (path == nullptr && operand == nullptr && isatty (STDIN_FILENO)))
    pv_cli_exit_with_usage_error (_ ("Expected a trace file and an SQL query."));
  if (path == nullptr && (operand == nullptr || is_query_file (operand)))
    path = operand != nullptr ? operand : "-";
  if (g_strcmp0 (path, "-") == 0 && g_strv_contains ((const char *const *) files, "-"))
    pv_cli_exit_with_usage_error (_ ("The trace and the query cannot both come from standard input."));

  g_autofree char *sql = path != nullptr ? read_query (path, &error) : g_steal_pointer (&operand);
  if (sql == nullptr)
    return pv_cli_report_error (error);

  g_autoptr (CaptureTrace) trace = pv_cli_open_trace (files);
  if (trace == nullptr)
    return PV_EXIT_FAILURE;

  return run_query (trace, sql,
                    g_strcmp0 (format, "json") == 0  ? CAPTURE_QUERY_FORMAT_JSON
                    : g_strcmp0 (format, "csv") == 0 ? CAPTURE_QUERY_FORMAT_CSV
                                                     : CAPTURE_QUERY_FORMAT_TABLE);
}

const PvCommand pv_command_query = {
  .name = "query",
  .arguments = N_ ("FILE SQL"),
  .summary = N_ ("Run an SQL query on a trace"),
  .run = run_command,
};
