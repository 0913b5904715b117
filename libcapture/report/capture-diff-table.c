/* Writes a diff as human-readable paragraphs and tables, in plain text or Markdown. */
#include "config.h"

#include "capture-diff-check.h"
#include "capture-report.h"
#include "base/capture-table.h"
#include "base/capture-text.h"
#include "trace/capture-weight.h"

#include <glib/gi18n-lib.h>
#include <math.h>

/* Deeper nodes print their depth as a number. */
#define MAX_INDENT 24

enum
{
  COLUMN_NAME,
  COLUMN_VERDICT,
  COLUMN_BEFORE,
  COLUMN_AFTER,
  COLUMN_CHANGE,
  COLUMN_INTERVAL,
  COLUMN_OTHERS, /* the changes in the other measures */
  MAX_COLUMNS = COLUMN_OTHERS + CAPTURE_N_MEASURES,
};

typedef struct
{
  const CaptureDiffReport *report;
  FILE *out;
  bool is_markdown;
  CaptureMeasure measures[MAX_COLUMNS]; /* of each column */
  guint n_columns;
} Printer;

static void
print_text (const Printer *self, const char *text)
{
  g_autofree char *printable = capture_text_make_printable (text);

  for (const char *at = printable; *at != '\0'; at++)
    {
      /* The last three would make links, mentions and formulas on a code host. */
      if (self->is_markdown && strchr ("\\`*_[]<>|~&#!:@$", *at) != nullptr && !(*at == ':' && at[1] == ' '))
        fputc ('\\', self->out);
      fputc (*at, self->out);
    }
}

/* Frees @text. */
static void
print_line (const Printer *self, const char *markdown_prefix, char *text)
{
  fputs (self->is_markdown ? markdown_prefix : "", self->out);
  print_text (self, text);
  fputc ('\n', self->out);
  g_free (text);
}

static char *
describe_run (const CaptureDiffReport *report, CaptureSide side, guint run)
{
  const CaptureStats *stats = report->diff->runs[side]->pdata[run];
  CaptureTrace *trace = capture_stats_get_trace (stats);
  g_autofree char *amount = capture_trace_format_weight (trace, (double) (stats->to_ns - stats->from_ns));
  g_autofree char *length = capture_trace_get_info (trace).weight == CAPTURE_WEIGHT_COUNT
                                ? g_strdup_printf (_ ("%s samples"), amount)
                                : g_strdup (amount);
  g_autofree char *spans = capture_trace_has_counts (trace)
                               ? capture_report_describe_spans (stats, stats->n_spans, stats->n_unfinished)
                               : g_strdup (_ ("no timeline"));

  return g_strdup_printf (
      side == CAPTURE_BEFORE
          /* Translators: a file, its length and its spans. Pad this and “After:” to the same width. */
          ? _ ("Before: %s, %s: %s")
          : _ ("After:  %s, %s: %s"),
      report->names[side][run], length, spans);
}

static char *
describe_name (const Printer *self, const CaptureDiffRow *row)
{
  g_autofree char *name = capture_diff_row_describe_name (row);
  GString *text = g_string_new (nullptr);

  for (guint i = 1; i < MIN (row->depth, MAX_INDENT); i++)
    g_string_append (text, self->is_markdown ? "· " : "  ");
  if (row->depth > MAX_INDENT)
    g_string_append_printf (text, "[%u] ", row->depth);

  return g_string_free (g_string_append (text, name), false);
}

static void
choose_columns (Printer *self)
{
  const CaptureDiffReport *report = self->report;

  while (self->n_columns < COLUMN_OTHERS)
    self->measures[self->n_columns++] = report->measure;
  for (CaptureMeasure measure = 0; measure < CAPTURE_MEASURE_TRIMMED; measure++)
    if (measure != report->measure && (!report->diff->is_weighted || capture_measure_is_weight (measure)))
      self->measures[self->n_columns++] = measure;
  if (report->diff->has_states && report->measure != CAPTURE_MEASURE_CPU)
    self->measures[self->n_columns++] = CAPTURE_MEASURE_CPU;
}

static char *
describe_cell (const Printer *self, const CaptureDiffRow *row, guint column)
{
  const CaptureChange *change = &row->changes[self->measures[column]];

  switch (column)
    {
    case COLUMN_NAME:
      return describe_name (self, row);
    case COLUMN_VERDICT:
      return g_strdup (capture_diff_row_describe_verdict (row));
    case COLUMN_BEFORE:
    case COLUMN_AFTER:
      return capture_diff_row_describe_value (row, self->measures[column], column - COLUMN_BEFORE);
    case COLUMN_CHANGE:
      return capture_change_describe (change);
    case COLUMN_INTERVAL:
      return capture_change_describe_interval (change);
    default:
      break;
    }

  /* An added or removed event has no relative change, so print its values. */
  if (row->verdict == CAPTURE_VERDICT_ADDED || row->verdict == CAPTURE_VERDICT_GONE)
    return capture_diff_row_describe_value (
        row, self->measures[column], row->verdict == CAPTURE_VERDICT_ADDED ? CAPTURE_AFTER : CAPTURE_BEFORE);

  return capture_change_describe (change);
}

static void
print_markdown_table (const Printer *self, const CaptureColumn *columns, const GPtrArray *rows)
{
  for (guint column = 0; column < self->n_columns; column++)
    fprintf (self->out, "| %s ", _ (columns[column].title));
  fputs ("|\n", self->out);
  for (guint column = 0; column < self->n_columns; column++)
    fputs (columns[column].align == CAPTURE_ALIGN_LEFT ? "|---" : "|--:", self->out);
  fputs ("|\n", self->out);

  for (guint i = 0; i < rows->len; i++)
    {
      const CaptureDiffRow *row = g_ptr_array_index (rows, i);

      for (guint column = 0; column < self->n_columns; column++)
        {
          g_autofree char *cell = describe_cell (self, row, column);
          const char *emphasis = column == COLUMN_VERDICT && row->is_cause ? "**" : "";

          fprintf (self->out, "| %s", emphasis);
          print_text (self, cell);
          fprintf (self->out, "%s ", emphasis);
        }
      fputs ("|\n", self->out);
    }
}

static void
print_table (const Printer *self, const char *title, const GPtrArray *rows)
{
  CaptureColumn columns[MAX_COLUMNS] = {
    { title, CAPTURE_ALIGN_LEFT },
    { N_ ("Verdict"), CAPTURE_ALIGN_LEFT },
    { N_ ("Before"), CAPTURE_ALIGN_RIGHT },
    { N_ ("After"), CAPTURE_ALIGN_RIGHT },
    { capture_measure_get_title (self->report->measure), CAPTURE_ALIGN_RIGHT },
    { N_ ("Interval"), CAPTURE_ALIGN_RIGHT },
  };

  if (rows->len == 0)
    return;

  for (guint column = COLUMN_OTHERS; column < self->n_columns; column++)
    columns[column] =
        (CaptureColumn){ capture_measure_get_title (self->measures[column]), CAPTURE_ALIGN_RIGHT };

  fputc ('\n', self->out);
  if (self->is_markdown)
    {
      print_markdown_table (self, columns, rows);
      return;
    }

  g_autoptr (CaptureTable) table = capture_table_new (columns, self->n_columns);
  for (guint i = 0; i < rows->len; i++)
    {
      capture_table_add_row (table);
      for (guint column = 0; column < self->n_columns; column++)
        capture_table_take (table, column, describe_cell (self, g_ptr_array_index (rows, i), column));
    }
  capture_table_write (table, self->out);
}

static void
print_checked_events (const Printer *self, const GPtrArray *events, CaptureCheckState state)
{
  for (guint i = 0; i < events->len; i++)
    {
      const CaptureDiffRow *row = events->pdata[i];
      CaptureEventCheck check = capture_diff_report_check_event (self->report, row);

      if (check.state != state)
        continue;

      g_autofree char *name = capture_diff_row_describe_name (row);
      g_autofree char *change = capture_diff_row_describe_change (row, check.measure);
      fputs (self->is_markdown ? "" : "  ", self->out);
      print_line (
          self, "- ",
          g_strdup_printf (check.is_tail ? _ ("“%s”: more long spans; %s") : _ ("“%s”: %s"), name, change));
    }
}

static const char *
describe_remedy (const CaptureDiff *diff)
{
  if (diff->has_loss)
    return _ ("Record again without losing spans.");

  return _ ("Record five or more runs a side, alternating between the sides, and pass them with --before and "
            "--after.");
}

static void
print_check (const Printer *self, const GPtrArray *events)
{
  g_autofree char *limit = g_strdup_printf ("%g%%", 100 * self->report->limit);
  CaptureDiffCheck check = capture_diff_report_check (self->report);
  guint n_failed = check.counts[CAPTURE_CHECK_FAILED];
  guint n_suspected = check.counts[CAPTURE_CHECK_SUSPECTED];
  guint n_too_few = check.counts[CAPTURE_CHECK_TOO_FEW];
  guint n_unresolved = check.counts[CAPTURE_CHECK_UNRESOLVED];

  fputc ('\n', self->out);
  if (n_unresolved > 0)
    print_line (self, "",
                g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "%u event is too noisy to be checked.",
                                              "%u events are too noisy to be checked.", n_unresolved),
                                 n_unresolved));
  if (n_too_few > 0)
    print_line (self, "",
                g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "%u event has too few spans to be checked.",
                                              "%u events have too few spans to be checked.", n_too_few),
                                 n_too_few));

  if (check.outcome == CAPTURE_OUTCOME_PASSED)
    {
      print_line (self, "",
                  g_strdup_printf (_ ("Passed: no event is shown to be up by more than %s."), limit));
    }
  else if (check.outcome == CAPTURE_OUTCOME_FAILED)
    {
      print_line (self, "",
                  g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "Failed: %u event is up by more than %s.",
                                                "Failed: %u events are up by more than %s.", n_failed),
                                   n_failed, limit));
      print_checked_events (self, events, CAPTURE_CHECK_FAILED);
    }
  else if (n_suspected + n_unresolved + n_too_few == 0)
    {
      print_line (self, "",
                  g_strdup (_ ("The check is inconclusive: no event has this metric on both sides.")));
    }
  else
    {
      print_line (self, "",
                  n_suspected == 0
                      ? g_strdup (_ ("The check is inconclusive: too few events could be checked."))
                      : g_strdup_printf (
                            g_dngettext (GETTEXT_PACKAGE,
                                         "The check is inconclusive: %u event may be up by more than %s.",
                                         "The check is inconclusive: %u events may be up by more than %s.",
                                         n_suspected),
                            n_suspected, limit));
      print_checked_events (self, events, CAPTURE_CHECK_SUSPECTED);
      fputs (self->is_markdown ? "\n" : "", self->out);
      print_line (self, "", g_strdup (describe_remedy (self->report->diff)));
    }
}

void
capture_diff_report_write_text (const CaptureDiffReport *report, bool is_markdown, FILE *out)
{
  Printer self = { report, out, is_markdown };
  g_autoptr (GPtrArray) events = capture_diff_report_list_events (report);
  g_autoptr (GPtrArray) tree = capture_diff_report_list_tree (report);
  g_auto (GStrv) warnings = capture_diff_list_warnings (report->diff);
  CaptureDiff filtered = *report->diff;

  filtered.events = events;
  choose_columns (&self);
  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    for (guint run = 0; run < report->diff->runs[side]->len; run++)
      print_line (&self, "- ", describe_run (report, side, run));

  fputc ('\n', out);
  print_line (&self, "", capture_diff_describe (&filtered));
  for (char **warning = warnings; *warning != nullptr; warning++)
    print_line (&self, "", g_strdup (*warning));

  print_table (&self, N_ ("Event"), events);
  print_table (&self, N_ ("Call tree"), tree);
  if (events->len > 0)
    {
      fputc ('\n', out);
      print_line (&self, "",
                  /* xgettext:no-c-format */
                  g_strdup (_ ("~ marks a change within noise, and ? one with too few spans to test. The "
                               "intervals of a table are simultaneous, at 95% confidence.")));
    }

  if (!isnan (report->limit))
    print_check (&self, events);
}
