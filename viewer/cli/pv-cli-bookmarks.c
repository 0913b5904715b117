/* prof-trace bookmarks: lists, adds or removes the bookmarks of a trace. */
#include "config.h"

#include "report/capture-table-cells.h"
#include "base/capture-json.h"
#include "pv-cli.h"
#include "pv-time-argument.h"
#include "trace/capture-bookmarks.h"
#include "report/capture-report.h"

#include <glib/gi18n.h>
#include <inttypes.h>

typedef struct
{
  const char *format;
  const char *text;
  const char *from;
  const char *to;
  int number_to_remove; /* 1-based, as listed */
} Arguments;

#define UNSET G_MININT

static void
print_table (const GArray *bookmarks)
{
  static const CaptureColumn columns[] = {
    { "#", CAPTURE_ALIGN_RIGHT },           { N_ ("At"), CAPTURE_ALIGN_RIGHT },
    { N_ ("Length"), CAPTURE_ALIGN_RIGHT }, { N_ ("Span"), CAPTURE_ALIGN_LEFT },
    { N_ ("Note"), CAPTURE_ALIGN_LEFT },
  };
  g_autoptr (CaptureTable) table = capture_table_new (columns, G_N_ELEMENTS (columns));

  for (guint i = 0; i < bookmarks->len; i++)
    {
      const CaptureBookmark *bookmark = &g_array_index (bookmarks, CaptureBookmark, i);

      capture_table_add_row (table);
      capture_cell_set_count (table, 0, i + 1);

      /* Full precision, so that it can be passed to --from. */
      capture_table_take (table, 1,
                          g_strdup_printf ("%" PRId64 ".%09" PRId64 "s", bookmark->from_ns / 1000000000,
                                           bookmark->from_ns % 1000000000));
      if (bookmark->to_ns > bookmark->from_ns)
        capture_cell_set_duration (table, 2, (double) (bookmark->to_ns - bookmark->from_ns), true);
      if (bookmark->event != nullptr)
        capture_table_set (table, 3, bookmark->event->name);
      capture_table_set (table, 4, bookmark->text);
    }

  capture_table_write (table, stdout);
  if (bookmarks->len == 0)
    pv_cli_print_diagnostic (_ ("The trace has no bookmarks."));
}

static void
print_json (const GArray *bookmarks)
{
  g_auto (CaptureJsonWriter) json = capture_json_writer_for_file (stdout, CAPTURE_JSON_DEFAULT);

  capture_json_begin_object (&json, nullptr);
  capture_json_add_int (&json, "version", 1);
  capture_json_begin_array (&json, "bookmarks");
  for (guint i = 0; i < bookmarks->len; i++)
    {
      const CaptureBookmark *bookmark = &g_array_index (bookmarks, CaptureBookmark, i);

      capture_json_break_line (&json, 0);
      capture_json_begin_object (&json, nullptr);
      capture_json_add_uint (&json, "number", i + 1);
      capture_json_add_int (&json, "from_ns", bookmark->from_ns);
      capture_json_add_int (&json, "to_ns", bookmark->to_ns);
      capture_json_add_string (&json, "note", bookmark->text);
      capture_report_add_json_event (&json, "event", bookmark->event);
      capture_json_end_object (&json);
    }
  capture_json_end_array (&json);
  capture_json_end_document (&json);
}

static int
add_bookmark (CaptureTrace *trace, const Arguments *arguments)
{
  CaptureBookmark bookmark = { .to_ns = CAPTURE_TIME_MAX, .text = arguments->text };
  int64_t end_ns = capture_trace_get_duration_ns (trace);
  g_autoptr (GError) error = nullptr;

  pv_time_argument_parse_range (arguments->from, arguments->to, &bookmark.from_ns, &bookmark.to_ns);
  if (bookmark.from_ns > end_ns)
    pv_cli_exit_with_usage_error (_ ("--from %s is after the end of the trace."), arguments->from);

  bookmark.to_ns = arguments->to != nullptr ? MIN (bookmark.to_ns, end_ns) : bookmark.from_ns;
  return capture_trace_put_bookmark (trace, &bookmark, &error) ? PV_EXIT_SUCCESS
                                                               : pv_cli_report_error (error);
}

static int
apply_arguments (CaptureTrace *trace, const Arguments *arguments)
{
  g_autoptr (GArray) bookmarks = capture_trace_list_bookmarks (trace);
  g_auto (GStrv) files = capture_trace_list_bookmark_files (trace);
  g_autoptr (GError) error = nullptr;

  if (arguments->text == nullptr && arguments->number_to_remove == UNSET)
    {
      (g_strcmp0 (arguments->format, "json") == 0 ? print_json : print_table) (bookmarks);
      return PV_EXIT_SUCCESS;
    }

  if (files[0] == nullptr)
    pv_cli_exit_with_usage_error (_ ("Bookmarks can be changed only in a trace file."));
  if (arguments->text != nullptr)
    return add_bookmark (trace, arguments);
  if (arguments->number_to_remove < 1 || (guint) arguments->number_to_remove > bookmarks->len)
    pv_cli_exit_with_usage_error (_ ("The trace has no bookmark number %d."), arguments->number_to_remove);

  return capture_trace_remove_bookmark (
             trace, g_array_index (bookmarks, CaptureBookmark, arguments->number_to_remove - 1).id, &error)
             ? PV_EXIT_SUCCESS
             : pv_cli_report_error (error);
}

static int
run_command (const PvCommand *self, char **argv)
{
  Arguments arguments = { .number_to_remove = UNSET };
  const GOptionEntry options[] = {
    { "format", 0, 0, G_OPTION_ARG_FILENAME, &arguments.format, N_ ("text (the default) or json"),
      N_ ("FORMAT") },
    { "add", 0, 0, G_OPTION_ARG_FILENAME, &arguments.text, N_ ("Add a bookmark with this note"),
      N_ ("NOTE") },
    { "from", 0, 0, G_OPTION_ARG_FILENAME, &arguments.from, N_ ("Time of the new bookmark, such as 1.5s"),
      N_ ("TIME") },
    { "to", 0, 0, G_OPTION_ARG_FILENAME, &arguments.to, N_ ("End time, to bookmark a range"), N_ ("TIME") },
    { "remove", 0, 0, G_OPTION_ARG_INT, &arguments.number_to_remove,
      N_ ("Remove the bookmark with this number"), N_ ("N") },
    { nullptr },
  };
  GStrv files = pv_cli_parse_options (self, options, argv);

  arguments.format = pv_cli_parse_choice ("--format", arguments.format, "text, json");
  if (arguments.text != nullptr && arguments.number_to_remove != UNSET)
    pv_cli_exit_with_usage_error (_ ("--add and --remove are mutually exclusive."));
  if (arguments.text == nullptr && (arguments.from != nullptr || arguments.to != nullptr))
    pv_cli_exit_with_usage_error (_ ("--from and --to require --add."));

  g_autoptr (CaptureTrace) trace = pv_cli_open_trace (files);
  return trace != nullptr ? apply_arguments (trace, &arguments) : PV_EXIT_FAILURE;
}

const PvCommand pv_command_bookmarks = {
  .name = "bookmarks",
  .arguments = N_ ("FILE"),
  .summary = N_ ("List a trace's bookmarks and notes, or add or remove one"),
  .run = run_command,
};
