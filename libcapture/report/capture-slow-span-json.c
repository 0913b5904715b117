/* Writes an event's histogram and slowest spans as JSON. Fields may be added, but are never renamed or
 * removed. */
#include "analysis/capture-slow-span-analysis.h"
#include "base/capture-json.h"
#include "capture-attribute-description.h"
#include "capture-critical-path-report.h"
#include "capture-report-causes.h"
#include "query/capture-bins.h"
#include "base/capture-locale.h"

#define FORMAT_VERSION 1

static const char *const effects[] = {
  [CAPTURE_EFFECT_LONGER] = "longer",         [CAPTURE_EFFECT_MORE_OFTEN] = "more_often",
  [CAPTURE_EFFECT_UNUSUAL] = "unusual",       [CAPTURE_EFFECT_SHORTER] = "shorter",
  [CAPTURE_EFFECT_LESS_OFTEN] = "less_often",
};

static void
add_site (CaptureJsonWriter *json, const CaptureSite *site)
{
  capture_json_add_string (json, "file", site != nullptr ? site->file : "");
  capture_json_add_uint (json, "line", site != nullptr ? site->line : 0);
}

static void
add_contribution (CaptureJsonWriter *json, const CaptureContribution *part, const CaptureSite *site)
{
  capture_json_break_line (json, 4);
  capture_json_begin_object (json, nullptr);
  capture_report_add_json_event (json, "event", part->event);
  capture_json_add_string (json, "cause", effects[part->effect]);
  capture_json_add_int (json, "extra_ns", part->extra_ns);
  capture_json_add_int (json, "longer_ns", part->longer_ns);
  capture_json_add_int (json, "more_often_ns", part->more_often_ns);
  capture_json_add_uint (json, "count", part->count);
  capture_json_add_double (json, "typical_count", part->typical_count);
  capture_json_add_int (json, "self_ns", part->self_ns);
  capture_json_add_int (json, "typical_self_ns", part->typical_self_ns);
  add_site (json, site);
  if (part->path != nullptr)
    {
      capture_json_begin_array (json, "path");
      for (guint i = 0; i < part->path->len; i++)
        capture_report_add_json_event (json, nullptr, part->path->pdata[i]);
      capture_json_end_array (json);
    }
  else
    {
      capture_json_add_null (json, "path");
    }
  capture_json_end_object (json);
}

static void
add_activity (CaptureJsonWriter *json, const CaptureStats *stats, const CaptureActivity *activity)
{
  capture_json_break_line (json, 4);
  capture_json_begin_object (json, nullptr);
  capture_report_add_json_event (json, "event", activity->event);
  capture_report_add_json_thread (json, stats, activity->thread);
  capture_json_add_int (json, "time_ns", activity->time_ns);
  capture_json_add_double (json, "share", activity->share);
  capture_json_add_double (json, "usual_share", activity->usual_share);
  capture_json_end_object (json);
}

static void
add_slow_span (CaptureJsonWriter *json, const CaptureStats *stats, const CaptureSlowSpan *slow_span)
{
  const CaptureExplanation *explanation = slow_span->explanation;
  const CaptureSpan *span = slow_span->span;

  capture_json_break_line (json, 2);
  capture_json_begin_object (json, nullptr);
  capture_json_add_int (json, "start_ns", span->start_ns);
  capture_json_add_int (json, "end_ns", span->end_ns);
  capture_json_add_int (json, "duration_ns", explanation->duration_ns);
  capture_json_add_int (json, "extra_ns", explanation->extra_ns);
  capture_report_add_json_thread (json, stats, span->thread);
  add_site (json, span->site);

  capture_json_begin_array (json, "data");
  for (guint i = 0; i < span->data->len; i++)
    capture_json_add_value (json, nullptr, &g_array_index (span->data, CaptureDatum, i).value);
  capture_json_end_array (json);

  capture_json_begin_object (json, "attributes");
  capture_json_add_attributes (json, span->attributes);
  capture_json_end_object (json);

  capture_json_begin_array (json, "parents");
  for (guint i = slow_span->parents->len; i > 0; i--)
    capture_report_add_json_event (json, nullptr,
                                   ((const CaptureSpan *) slow_span->parents->pdata[i - 1])->site->event);
  capture_json_end_array (json);

  if (explanation->causes != nullptr)
    capture_report_add_json_causes (json, explanation->causes);
  capture_report_add_json_critical_path (json, stats, explanation->critical_path);

  capture_json_break_line (json, 3);
  capture_json_begin_array (json, "parts");
  for (guint i = 0; i < explanation->parts->len; i++)
    {
      const CaptureContribution *part = &g_array_index (explanation->parts, CaptureContribution, i);

      add_contribution (json, part, capture_contribution_get_site (part, span, stats));
    }
  capture_json_end_array (json);

  capture_json_break_line (json, 3);
  capture_json_begin_array (json, "meanwhile");
  for (guint i = 0; i < explanation->meanwhile->len; i++)
    add_activity (json, stats, &g_array_index (explanation->meanwhile, CaptureActivity, i));
  capture_json_end_array (json);
  capture_json_end_object (json);
}

static void
add_histogram (CaptureJsonWriter *json, const CaptureEventStats *stats)
{
  g_autoptr (GArray) bins = capture_event_stats_list_bins (stats, CAPTURE_SLOW_SPAN_N_BINS);

  capture_json_break_line (json, 1);
  capture_json_begin_array (json, "histogram");
  for (guint i = 0; i < bins->len; i++)
    {
      const CaptureBucket *bin = &g_array_index (bins, CaptureBucket, i);

      capture_json_break_line (json, 2);
      capture_json_begin_object (json, nullptr);
      capture_json_add_int (json, "min_ns", bin->from_ns);
      capture_json_add_int (json, "max_ns", bin->to_ns);
      capture_json_add_uint (json, "count", bin->count);
      capture_json_end_object (json);
    }
  capture_json_end_array (json);
}

static void
add_finding (CaptureJsonWriter *json, const CaptureAttributeFinding *finding)
{
  g_autofree char *summary = capture_describe_attribute_finding (finding);

  capture_json_break_line (json, 2);
  capture_json_begin_object (json, nullptr);
  capture_json_add_string (json, "kind",
                           finding->kind == CAPTURE_FINDING_SHARED_VALUE ? "shared_value" : "correlation");
  capture_json_add_string (json, "attribute", finding->key);
  if (finding->kind == CAPTURE_FINDING_SHARED_VALUE)
    {
      capture_json_add_value (json, "value", &finding->value);
      capture_json_add_uint (json, "count", finding->n_sharing);
      capture_json_add_uint (json, "slowest_count", finding->n_slowest);
      capture_json_add_double (json, "usual_share", finding->share);
    }
  else
    {
      capture_json_add_double (json, "correlation", finding->correlation);
      capture_json_add_value (json, "low_value", &finding->low_value);
      capture_json_add_int (json, "low_duration_ns", finding->low_duration_ns);
      capture_json_add_value (json, "high_value", &finding->high_value);
      capture_json_add_int (json, "high_duration_ns", finding->high_duration_ns);
    }
  capture_json_add_string (json, "summary", summary);
  capture_json_end_object (json);
}

void
capture_slow_span_analysis_write_json (const CaptureSlowSpanAnalysis *self, FILE *out)
{
  g_auto (CaptureJsonWriter) json = capture_json_writer_for_file (out, CAPTURE_JSON_DEFAULT);
  g_auto (CaptureLocaleScope) scope = capture_locale_enter_c ();
  const CaptureFigures *metrics = &self->event->figures;

  capture_json_begin_object (&json, nullptr);
  capture_json_add_int (&json, "version", FORMAT_VERSION);
  capture_report_add_json_event (&json, "event", self->event->event);
  capture_json_add_string (&json, "kind", capture_event_get_class (self->event->event)->name);
  capture_json_add_uint (&json, "count", metrics->count);
  capture_json_add_uint (&json, "unfinished", metrics->n_unfinished);
  capture_json_add_uint (&json, "lost", self->stats->n_lost);
  capture_json_add_int (&json, "typical_ns", self->typical_ns);
  capture_json_add_int (&json, "min_ns", metrics->min_ns);
  capture_json_add_int (&json, "p50_ns", metrics->p50_ns);
  capture_json_add_int (&json, "p90_ns", metrics->p90_ns);
  capture_json_add_int (&json, "p99_ns", metrics->p99_ns);
  capture_json_add_int (&json, "max_ns", metrics->max_ns);
  add_histogram (&json, self->event);

  capture_json_break_line (&json, 1);
  capture_json_begin_array (&json, "attribute_findings");
  for (guint i = 0; i < self->findings->len; i++)
    add_finding (&json, &g_array_index (self->findings, CaptureAttributeFinding, i));
  capture_json_end_array (&json);

  capture_json_break_line (&json, 1);
  capture_json_begin_array (&json, "slowest");
  for (guint i = 0; i < self->slowest->len; i++)
    add_slow_span (&json, self->stats, &g_array_index (self->slowest, CaptureSlowSpan, i));
  capture_json_end_array (&json);
  capture_json_end_document (&json);
}
