/* Writes the busiest threads and the longest stalls, as text and as JSON. */
#include "config.h"

#include "analysis/capture-thread-analysis.h"
#include "base/capture-locale.h"
#include "capture-report-causes.h"

#include <glib/gi18n-lib.h>

constexpr int FORMAT_VERSION = 1;

static void
write_stall (const CaptureStats *stats, const CaptureThreadRange *stall, guint number, FILE *out)
{
  const CaptureCause *cause = capture_causes_find_main (stall->causes);
  g_autofree char *thread = capture_report_format_thread_name (stats, stall->thread->thread);
  g_autofree char *duration =
      capture_text_format_duration ((double) (stall->range.max_ns - stall->range.min_ns));
  g_autofree char *sentence = capture_describe_cause (cause);
  g_autofree char *total = capture_text_format_duration ((double) stall->total_ns);

  fputc ('\n', out);
  capture_report_write_line (out, _ ("%u. %s, at %.6f s on %s"), number, duration,
                             (double) stall->range.min_ns / 1e9, thread);
  capture_report_write_line (out, "   %s", sentence);
  if (stall->total_ns > cause->time_ns)
    capture_report_write_line (out, _ ("   The thread’s stalls with this cause took %s in all"), total);
  capture_report_write_cause_stacks (cause, out);
}

static void
write_thread (const CaptureStats *stats, const CaptureThreadRange *whole, guint number, FILE *out)
{
  g_autofree char *thread = capture_report_format_thread_name (stats, whole->thread->thread);
  g_autofree char *duration =
      capture_text_format_duration ((double) (whole->range.max_ns - whole->range.min_ns));

  fputc ('\n', out);
  /* Translators: a number in a list, a thread, and its lifetime. */
  capture_report_write_line (out, _ ("%u. %s, over %s"), number, thread, duration);
  for (guint i = 0; i < whole->causes->len; i++)
    {
      const CaptureCause *cause = &g_array_index (whole->causes, CaptureCause, i);
      g_autofree char *sentence = cause->kind == CAPTURE_CAUSE_CPU ? capture_describe_cause (cause) : nullptr;

      if (sentence != nullptr)
        capture_report_write_line (out, "   %s", sentence);
    }
  capture_report_write_causes (whole->causes, false, out);
}

void
capture_thread_analysis_write_text (const CaptureThreadAnalysis *self, FILE *out)
{
  fprintf (out, "%s\n",
           self->stalls->len > 0 ? _ ("Longest stalls, apart from idle waits")
                                 : _ ("No stall was observed, apart from idle waits."));
  for (guint i = 0; i < self->stalls->len; i++)
    write_stall (self->stats, &g_array_index (self->stalls, CaptureThreadRange, i), i + 1, out);

  if (self->busiest->len > 0)
    fprintf (out, "\n%s\n", _ ("Busiest threads"));
  for (guint i = 0; i < self->busiest->len; i++)
    write_thread (self->stats, &g_array_index (self->busiest, CaptureThreadRange, i), i + 1, out);
}

static void
add_ranges (CaptureJsonWriter *json, const CaptureStats *stats, const GArray *ranges, bool are_stalls)
{
  capture_json_break_line (json, 1);
  capture_json_begin_array (json, are_stalls ? "stalls" : "busiest");
  for (guint i = 0; i < ranges->len; i++)
    {
      const CaptureThreadRange *entry = &g_array_index (ranges, CaptureThreadRange, i);

      capture_json_break_line (json, 2);
      capture_json_begin_object (json, nullptr);
      capture_json_add_int (json, "start_ns", entry->range.min_ns);
      capture_json_add_int (json, "end_ns", entry->range.max_ns);
      capture_json_add_int (json, "duration_ns", entry->range.max_ns - entry->range.min_ns);
      capture_report_add_json_thread (json, stats, entry->thread->thread->id);
      if (are_stalls)
        capture_json_add_int (json, "total_ns", entry->total_ns);
      else
        capture_report_add_json_states (json, entry->thread->root);
      capture_report_add_json_causes (json, entry->causes);
      capture_json_end_object (json);
    }
  capture_json_end_array (json);
}

void
capture_thread_analysis_write_json (const CaptureThreadAnalysis *self, FILE *out)
{
  g_auto (CaptureJsonWriter) json = capture_json_writer_for_file (out, CAPTURE_JSON_DEFAULT);
  g_auto (CaptureLocaleScope) scope = capture_locale_enter_c ();

  capture_json_begin_object (&json, nullptr);
  capture_json_add_int (&json, "version", FORMAT_VERSION);
  add_ranges (&json, self->stats, self->stalls, true);
  add_ranges (&json, self->stats, self->busiest, false);
  capture_json_end_document (&json);
}
