/* prof-trace diff: compares two traces or two sets of runs, and optionally fails on a regression. */
#include "config.h"

#include "report/capture-diff-check.h"
#include "pv-cli-progress.h"
#include "pv-cli.h"
#include "pv-time-argument.h"
#include "base/capture-keyword.h"
#include "trace/capture-info.h"

#include <glib/gi18n.h>
#include <math.h>

static const char *const side_options[] = { "--before", "--after" };

typedef struct
{
  GArray *inputs[CAPTURE_N_SIDES]; /* CaptureDiffInput, each with a reference to its trace */
  CaptureDiff *diff;
  GError *error;
} Job;

/* A number between 0 and 1 needs the percent sign, since 0.05 could mean 5 % or 0.05 %. */
static double
parse_limit (const char *text)
{
  double percent = g_ascii_strtod (text, nullptr);

  if (!g_regex_match_simple ("^\\+?([0-9]{1,9}(\\.[0-9]+)?|\\.[0-9]+)( ?%)?$", text,
                             G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0) ||
      (percent > 0 && percent < 1 && !g_str_has_suffix (text, "%")))
    pv_cli_exit_with_usage_error (_ ("--fail-above takes a percentage such as %s, not “%s”."), "5%", text);

  return percent / 100;
}

static CaptureMeasure
parse_measure (const char *name)
{
  for (CaptureMeasure measure = 0; measure < CAPTURE_N_MEASURES; measure++)
    if (capture_keyword_find (name, capture_measure_get_name (measure)) != nullptr)
      return measure;

  pv_cli_exit_with_usage_error (_ ("Cannot compare by “%s”. Choose one of: %s."), name,
                                "mean, p10, p50, p99, p99.9, max, trimmed, self, count, total, cpu");
}

/* GOption gives an option one value, so this rewrites “--before A B” as “--before A --before B”. */
static GStrv
repeat_side_options (char **argv)
{
  g_autoptr (GStrvBuilder) words = g_strv_builder_new ();
  const char *option = nullptr;

  for (char **word = argv; *word != nullptr; word++)
    {
      bool is_option = (*word)[0] == '-' && (*word)[1] != '\0';

      if (is_option)
        option = nullptr;
      else if (option != nullptr && !g_str_equal (word[-1], option))
        g_strv_builder_add (words, option);

      for (guint side = 0; side < CAPTURE_N_SIDES && is_option; side++)
        if (strncmp (*word, side_options[side], strcspn (*word, "=")) == 0 &&
            strcspn (*word, "=") == strlen (side_options[side]))
          option = side_options[side];

      g_strv_builder_add (words, *word);
    }

  return g_strv_builder_end (words);
}

/* Sets @files from the operands, unless the options have. A repeated file would understate the variance
 * between runs, so it is dropped. */
static void
choose_files (GStrv operands, GStrv files[CAPTURE_N_SIDES])
{
  guint n_options = (files[CAPTURE_BEFORE] != nullptr) + (files[CAPTURE_AFTER] != nullptr);

  if (n_options == 1 || g_strv_length (operands) != (n_options == 0 ? CAPTURE_N_SIDES : 0))
    pv_cli_exit_with_usage_error (
        _ ("Expected two trace files, BEFORE and AFTER, or both --before and --after."));

  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    {
      g_autoptr (GHashTable) paths = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
      g_autoptr (GStrvBuilder) distinct = g_strv_builder_new ();
      g_auto (GStrv) given = n_options == 0 ? g_strdupv ((char *[]){ operands[side], nullptr }) : files[side];

      for (char **file = given; *file != nullptr; file++)
        if (g_hash_table_add (paths, g_canonicalize_filename (*file, nullptr)))
          g_strv_builder_add (distinct, *file);
        else
          pv_cli_print_diagnostic (_ ("“%s” is repeated, and counts as one run."), *file);

      files[side] = g_strv_builder_end (distinct);
    }

  if (g_strv_contains ((const char *const *) files[CAPTURE_BEFORE], "-") &&
      g_strv_contains ((const char *const *) files[CAPTURE_AFTER], "-"))
    pv_cli_exit_with_usage_error (_ ("Only one of the traces can come from standard input."));
}

static void
clear_input (gpointer input)
{
  capture_trace_unref (((CaptureDiffInput *) input)->trace);
}

/* On failure, prints the error and returns nullptr. */
static GArray *
open_inputs (GStrv files, CaptureDiffInput input)
{
  g_autoptr (GArray) inputs = g_array_new (false, false, sizeof input);

  g_array_set_clear_func (inputs, clear_input);
  for (char **file = files; *file != nullptr; file++)
    {
      input.trace = pv_cli_open_trace ((char *[]){ *file, nullptr });
      if (input.trace == nullptr)
        return nullptr;

      g_array_append_val (inputs, input);
    }

  return g_steal_pointer (&inputs);
}

static void
compute_diff (gpointer user_data, GCancellable *progress, GError **error)
{
  Job *job = user_data;
  const GArray *before = job->inputs[CAPTURE_BEFORE];
  const GArray *after = job->inputs[CAPTURE_AFTER];

  job->diff =
      capture_diff_new ((const CaptureDiffInput *) (void *) before->data, before->len,
                        (const CaptureDiffInput *) (void *) after->data, after->len, progress, &job->error);
}

static CaptureDiff *
compare_files (GStrv files[CAPTURE_N_SIDES], CaptureDiffInput range)
{
  g_autoptr (GArray) before = open_inputs (files[CAPTURE_BEFORE], range);
  g_autoptr (GArray) after = before != nullptr ? open_inputs (files[CAPTURE_AFTER], range) : nullptr;
  Job job = { { before, after } };

  if (after == nullptr)
    return nullptr;

  /* The task has no output and is never cancelled, so only the choice of files can make it fail. */
  pv_cli_run_task (compute_diff, &job, nullptr);
  if (job.error != nullptr)
    pv_cli_exit_with_usage_error ("%s", job.error->message);

  return job.diff;
}

/* Prints the diagnostics and returns the exit status. */
static int
report_outcome (const CaptureDiffReport *report)
{
  g_autoptr (GPtrArray) events = capture_diff_report_list_events (report);
  CaptureDiffCheck check = capture_diff_report_check (report);

  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    for (guint run = 0; run < report->diff->runs[side]->len; run++)
      pv_cli_print_warnings (capture_stats_get_trace (report->diff->runs[side]->pdata[run]),
                             report->names[side][run]);
  if (events->len == 0 && report->match != nullptr)
    pv_cli_print_diagnostic (_ ("No event matches “%s”."), report->match);

  if (isnan (report->limit) || check.outcome == CAPTURE_OUTCOME_PASSED)
    return PV_EXIT_SUCCESS;
  if (check.outcome == CAPTURE_OUTCOME_FAILED)
    return PV_EXIT_REGRESSION;

  pv_cli_print_diagnostic (
      check.counts[CAPTURE_CHECK_SKIPPED] == events->len
          ? _ ("--fail-above has nothing to check: no event has enough finished spans in both traces.")
          : _ ("--fail-above is inconclusive: these runs neither establish nor exclude a regression."));
  return PV_EXIT_FAILURE;
}

static GStrv
make_names (GStrv files)
{
  GStrv names = g_new0 (char *, g_strv_length (files) + 1);

  for (guint i = 0; files[i] != nullptr; i++)
    names[i] = g_utf8_make_valid (files[i], -1);

  return names;
}

static int
run_command (const PvCommand *self, char **argv)
{
  const char *format = nullptr;
  const char *limit = nullptr;
  const char *measure = nullptr;
  const char *from = nullptr;
  const char *to = nullptr;
  CaptureDiffReport report = { .limit = NAN };
  CaptureDiffInput range = { .from_ns = CAPTURE_TIME_MIN, .to_ns = CAPTURE_TIME_MAX };
  GStrv files[CAPTURE_N_SIDES] = { nullptr };
  const GOptionEntry options[] = {
    { "before", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &files[CAPTURE_BEFORE],
      N_ ("One or more runs, in place of BEFORE"), N_ ("FILE") },
    { "after", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &files[CAPTURE_AFTER],
      N_ ("One or more runs, in place of AFTER"), N_ ("FILE") },
    { "format", 0, 0, G_OPTION_ARG_FILENAME, &format, N_ ("One of: text (the default), markdown, json"),
      N_ ("FORMAT") },
    { "fail-above", 0, 0, G_OPTION_ARG_FILENAME, &limit,
      /* xgettext:no-c-format */
      N_ ("Exit with 3 if an event is slower by more than this, such as 5%, and with 1 if that is "
          "inconclusive"),
      N_ ("PERCENT") },
    { "by", 0, 0, G_OPTION_ARG_FILENAME, &measure,
      N_ ("Metric to show and to check, one of: mean, p10, p50, p99, p99.9, max, trimmed, self, count, "
          "total, "
          "cpu"),
      N_ ("METRIC") },
    { "from", 0, 0, G_OPTION_ARG_FILENAME, &from, N_ ("Start after this time in each trace, such as 1.5s"),
      N_ ("TIME") },
    { "to", 0, 0, G_OPTION_ARG_FILENAME, &to, N_ ("End at this time in each trace"), N_ ("TIME") },
    { "match", 0, 0, G_OPTION_ARG_FILENAME, &report.match,
      N_ ("Only events whose name or group contains this"), N_ ("TEXT") },
    { "whole-tree", 0, 0, G_OPTION_ARG_NONE, &report.whole_tree, N_ ("Include unchanged call tree nodes") },
    { nullptr },
  };
  g_auto (GStrv) words = repeat_side_options (argv);

  choose_files (pv_cli_parse_options (self, options, words), files);
  g_auto (GStrv) before_files = files[CAPTURE_BEFORE];
  g_auto (GStrv) after_files = files[CAPTURE_AFTER];
  format = pv_cli_parse_choice ("--format", format, "text, markdown, json");
  if (limit != nullptr)
    report.limit = parse_limit (limit);
  pv_time_argument_parse_range (from, to, &range.from_ns, &range.to_ns);
  report.has_measure = measure != nullptr;
  report.measure = measure != nullptr ? parse_measure (measure) : CAPTURE_MEASURE_MEAN;
  range.is_by_cpu_time = report.measure == CAPTURE_MEASURE_CPU;

  g_autoptr (CaptureDiff) diff = compare_files (files, range);
  if (diff == nullptr)
    return PV_EXIT_FAILURE;

  g_auto (GStrv) before_names = report.names[CAPTURE_BEFORE] = make_names (before_files);
  g_auto (GStrv) after_names = report.names[CAPTURE_AFTER] = make_names (after_files);
  report.diff = diff;
  if (diff->is_weighted && measure == nullptr)
    report.measure = CAPTURE_MEASURE_TOTAL;

  if (g_strcmp0 (format, "json") == 0)
    capture_diff_report_write_json (&report, stdout);
  else
    capture_diff_report_write_text (&report, g_strcmp0 (format, "markdown") == 0, stdout);

  return report_outcome (&report);
}

const PvCommand pv_command_diff = {
  .name = "diff",
  .arguments = N_ ("BEFORE AFTER"),
  .summary = N_ ("Compare two traces, and separate significant changes from noise"),
  .run = run_command,
};
