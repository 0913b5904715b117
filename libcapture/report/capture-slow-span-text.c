/* Writes an event's histogram and slowest spans as human-readable text. */
#include "config.h"

#include "capture-attribute-description.h"
#include "capture-explain-description.h"
#include "analysis/capture-slow-span-analysis.h"
#include "capture-critical-path-report.h"
#include "capture-report-causes.h"
#include "base/capture-table.h"
#include "query/capture-bins.h"
#include "base/capture-text.h"

#include <glib/gi18n-lib.h>
#include <math.h>

#define BAR_WIDTH 40
#define MAX_CONTRIBUTIONS 6
#define MAX_ACTIVITIES 4
#define MAX_PARENTS 6
#define MAX_DATA_VALUES 4
#define MAX_ATTRIBUTES 12

static void
write_metrics (const CaptureSlowSpanAnalysis *self, FILE *out)
{
  const CaptureFigures *metrics = &self->event->figures;
  const CaptureEvent *event = self->event->event;
  g_autofree char *spans = capture_report_describe_spans (self->stats, metrics->count, metrics->n_unfinished);
  g_autofree char *typical = capture_text_format_duration ((double) self->typical_ns);
  g_autofree char *p50 = capture_text_format_duration ((double) metrics->p50_ns);
  g_autofree char *p90 = capture_text_format_duration ((double) metrics->p90_ns);
  g_autofree char *p99 = capture_text_format_duration ((double) metrics->p99_ns);
  g_autofree char *max = capture_text_format_duration ((double) metrics->max_ns);

  capture_report_write_line (out, *event->group != '\0' ? "%s (%s): %s" : "%s%s: %s", event->name,
                             event->group, spans);
  if (metrics->count > 1)
    capture_report_write_line (out, _ ("Typical %s, median %s, p90 %s, p99 %s, slowest %s"), typical, p50,
                               p90, p99, max);
}

static void
write_findings (const GArray *findings, FILE *out)
{
  fputs (findings->len > 0 ? "\n" : "", out);
  for (guint i = 0; i < findings->len; i++)
    {
      g_autofree char *sentence =
          capture_describe_attribute_finding (&g_array_index (findings, CaptureAttributeFinding, i));

      capture_report_write_line (out, "%s", sentence);
    }
}

/* Consecutive empty bins are merged into one row. */
static void
write_histogram (const CaptureSlowSpanAnalysis *self, FILE *out)
{
  /* clang-format off */
  static const CaptureColumn columns[] = {
    { N_ ("From"), CAPTURE_ALIGN_RIGHT },
    { N_ ("To"), CAPTURE_ALIGN_RIGHT },
    { N_ ("Spans"), CAPTURE_ALIGN_RIGHT },
    { nullptr, CAPTURE_ALIGN_LEFT },
  };
  /* clang-format on */
  g_autoptr (CaptureTable) table = capture_table_new (columns, G_N_ELEMENTS (columns));
  g_autoptr (GArray) bins = capture_event_stats_list_bins (self->event, CAPTURE_SLOW_SPAN_N_BINS);
  const CaptureFigures *metrics = &self->event->figures;
  uint64_t max_count = 0;

  for (guint i = 0; i < bins->len; i++)
    max_count = MAX (max_count, g_array_index (bins, CaptureBucket, i).count);

  for (guint i = 0; i < bins->len; i++)
    {
      CaptureBucket bin = g_array_index (bins, CaptureBucket, i);

      while (bin.count == 0 && i + 1 < bins->len && g_array_index (bins, CaptureBucket, i + 1).count == 0)
        bin.to_ns = g_array_index (bins, CaptureBucket, ++i).to_ns;
      if (bin.to_ns < metrics->min_ns || bin.from_ns > metrics->max_ns)
        continue;

      capture_table_add_row (table);
      capture_table_take (table, 0,
                          capture_text_format_duration ((double) MAX (bin.from_ns, metrics->min_ns)));
      capture_table_take (table, 1, capture_text_format_duration ((double) MIN (bin.to_ns, metrics->max_ns)));
      capture_table_take (table, 2, capture_text_format_integer ((int64_t) bin.count));
      capture_table_take (
          table, 3, g_strnfill ((gsize) ceil (BAR_WIDTH * (double) bin.count / (double) max_count), '#'));
    }

  fputc ('\n', out);
  capture_table_write (table, out);
}

static void
write_span (const CaptureSlowSpanAnalysis *self, const CaptureSlowSpan *slow_span, guint number, FILE *out)
{
  const CaptureSpan *span = slow_span->span;
  g_autofree char *duration = capture_text_format_duration ((double) slow_span->explanation->duration_ns);
  g_autofree char *extra = capture_describe_extra_time (slow_span->explanation);
  g_autofree char *sentence = capture_describe_causes (slow_span->explanation->causes);
  g_autofree char *data = capture_describe_span_data (span, MAX_DATA_VALUES);
  g_auto (GStrv) attributes = capture_describe_span_attributes (span, MAX_ATTRIBUTES);
  g_autofree char *thread =
      span->thread < self->stats->n_threads
          ? capture_report_format_thread_name (self->stats, self->stats->threads[span->thread]->thread)
          : g_strdup (_ ("n/a"));
  g_autoptr (GString) parents = g_string_new (slow_span->parents->len > MAX_PARENTS ? "…" : "");

  for (guint i = MIN (slow_span->parents->len, MAX_PARENTS); i > 0; i--)
    g_string_append_printf (parents, "%s%s", parents->len > 0 ? " › " : "",
                            ((const CaptureSpan *) slow_span->parents->pdata[i - 1])->site->event->name);

  fputc ('\n', out);
  /* Translators: a number in a list, a duration, a time and a thread. */
  capture_report_write_line (out, _ ("%u. %s, at %.6f s on %s"), number, duration,
                             (double) span->start_ns / 1e9, thread);
  if (sentence != nullptr)
    capture_report_write_line (out, "   %s", sentence);
  if (parents->len > 0)
    /* Translators: the zones around a span. */
    capture_report_write_line (out, _ ("   Within %s"), parents->str);
  if (*data != '\0')
    capture_report_write_line (out, _ ("   DATA %s"), data);
  for (guint i = 0; attributes[i] != nullptr; i++)
    capture_report_write_line (out, "   %s", attributes[i]);
  capture_report_write_line (out, "   %s", extra);
}

static char *
describe_site (const CaptureSite *site)
{
  g_autofree char *name = site != nullptr && *site->file != '\0' ? g_path_get_basename (site->file) : nullptr;

  return name != nullptr ? g_strdup_printf ("%s:%u", name, site->line) : g_strdup ("");
}

static const char *
get_contribution_name (const CaptureContribution *part)
{
  if (part == nullptr)
    return _ ("(other)");

  return part->event != nullptr ? part->event->name : _ ("(self)");
}

static void
write_contributions (const CaptureSlowSpanAnalysis *self,
                     const CaptureSlowSpan *slow_span,
                     bool has_causes,
                     FILE *out)
{
  static const CaptureColumn columns[] = {
    { nullptr, CAPTURE_ALIGN_LEFT }, { nullptr, CAPTURE_ALIGN_RIGHT }, { nullptr, CAPTURE_ALIGN_LEFT },
    { nullptr, CAPTURE_ALIGN_LEFT }, { nullptr, CAPTURE_ALIGN_LEFT },  { nullptr, CAPTURE_ALIGN_LEFT },
  };
  g_autoptr (CaptureTable) table = capture_table_new (columns, G_N_ELEMENTS (columns));
  g_autoptr (GPtrArray) selected = g_ptr_array_new ();
  int64_t remainder_ns =
      capture_explanation_select_contributions (slow_span->explanation, MAX_CONTRIBUTIONS, selected);

  if (has_causes && !capture_contributions_have_zone (selected))
    return;
  if (has_causes)
    capture_report_write_line (out, "%s", _ ("   By zone:"));

  for (guint i = 0; i < selected->len + (remainder_ns != 0); i++)
    {
      const CaptureContribution *part = i < selected->len ? selected->pdata[i] : nullptr;
      g_autofree char *path = part != nullptr ? capture_describe_call_path (part) : nullptr;

      capture_table_add_row (table);
      capture_table_set (table, 0, " ");
      capture_table_take (table, 1,
                          capture_describe_difference (part != nullptr ? part->extra_ns : remainder_ns));
      capture_table_set (table, 2, get_contribution_name (part));
      if (part == nullptr)
        continue;

      capture_table_take (table, 3, capture_describe_effect (slow_span->explanation, part));
      capture_table_take (table, 4,
                          describe_site (capture_contribution_get_site (part, slow_span->span, self->stats)));
      if (*path != '\0')
        capture_table_take (table, 5, g_strdup_printf (_ ("in %s"), path));
    }

  capture_table_write (table, out);
}

static void
write_concurrent_activity (const CaptureSlowSpanAnalysis *self, const GArray *activities, FILE *out)
{
  for (guint i = 0; i < MIN (activities->len, MAX_ACTIVITIES); i++)
    {
      const CaptureActivity *activity = &g_array_index (activities, CaptureActivity, i);
      g_autofree char *shares = capture_describe_shares (activity);

      if (activity->thread >= self->stats->n_threads)
        continue;

      g_autofree char *thread =
          capture_report_format_thread_name (self->stats, self->stats->threads[activity->thread]->thread);
      if (activity->event != nullptr)
        /* Translators: a thread, a zone, and “80 % of the time, usually 5 %”. */
        capture_report_write_line (out, _ ("   Concurrently, %s was in “%s” %s"), thread,
                                   activity->event->name, shares);
      else
        capture_report_write_line (out, _ ("   Concurrently, %s was in no zone %s"), thread, shares);
    }
}

static void
write_explanation (const CaptureSlowSpanAnalysis *self, const CaptureSlowSpan *slow_span, FILE *out)
{
  const CaptureExplanation *explanation = slow_span->explanation;
  bool has_causes = capture_causes_are_observed (explanation->causes);

  if (has_causes)
    {
      capture_report_write_causes (explanation->causes, explanation->has_typical, out);
      capture_report_write_cause_stacks (capture_causes_find_main (explanation->causes), out);
    }

  write_contributions (self, slow_span, has_causes, out);
  capture_report_write_critical_path (capture_stats_get_trace (self->stats), explanation->critical_path, out);
  write_concurrent_activity (self, explanation->meanwhile, out);
}

void
capture_slow_span_analysis_write_text (const CaptureSlowSpanAnalysis *self, FILE *out)
{
  g_autofree char *sentence =
      self->slowest->len > 0
          ? capture_describe_causes (g_array_index (self->slowest, CaptureSlowSpan, 0).explanation->causes)
          : nullptr;

  if (sentence != nullptr)
    {
      /* Translators: a phrase such as “38 ms waiting for a mutex”. */
      capture_report_write_line (out, _ ("The slowest span: %s"), sentence);
      fputc ('\n', out);
    }

  write_metrics (self, out);
  write_findings (self->findings, out);
  write_histogram (self, out);

  for (guint i = 0; i < self->slowest->len; i++)
    {
      const CaptureSlowSpan *slow_span = &g_array_index (self->slowest, CaptureSlowSpan, i);

      write_span (self, slow_span, i + 1, out);
      write_explanation (self, slow_span, out);
    }
}
