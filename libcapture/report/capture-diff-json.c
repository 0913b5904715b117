/* Writes a diff as JSON. Fields may be added, but are never renamed or removed. */
#include "capture-diff-check.h"
#include "base/capture-json.h"
#include "capture-report.h"
#include "trace/capture-info.h"
#include "base/capture-locale.h"

#include <math.h>

#define FORMAT_VERSION 1

static const char *const verdicts[] = {
  [CAPTURE_VERDICT_TOO_FEW] = "too_few",
  [CAPTURE_VERDICT_NOISE] = "noise",
  [CAPTURE_VERDICT_SLOWER] = "slower",
  [CAPTURE_VERDICT_FASTER] = "faster",
  [CAPTURE_VERDICT_MORE_OFTEN] = "more_often",
  [CAPTURE_VERDICT_LESS_OFTEN] = "less_often",
  [CAPTURE_VERDICT_ADDED] = "added",
  [CAPTURE_VERDICT_GONE] = "gone",
  [CAPTURE_VERDICT_INCONCLUSIVE] = "inconclusive",
};

static const char *const trends[] = {
  [CAPTURE_TREND_UNKNOWN] = "too_few",
  [CAPTURE_TREND_NOISE] = "noise",
  [CAPTURE_TREND_UP] = "up",
  [CAPTURE_TREND_DOWN] = "down",
};

static const char *const outcomes[] = {
  [CAPTURE_OUTCOME_PASSED] = "passed",
  [CAPTURE_OUTCOME_FAILED] = "failed",
  [CAPTURE_OUTCOME_INCONCLUSIVE] = "inconclusive",
};

static const char *const sides[] = { "before", "after" };

static void
add_change (CaptureJsonWriter *json, const CaptureChange *change, CaptureMeasure measure)
{
  char key[16];

  g_snprintf (key, sizeof key, measure == CAPTURE_MEASURE_COUNT ? "%s" : "%s_ns",
              capture_measure_get_name (measure));
  capture_json_begin_object (json, key);
  capture_json_add_string (json, "trend", trends[change->trend]);
  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    {
      double value = change->values[side];

      if (measure == CAPTURE_MEASURE_MEAN || measure == CAPTURE_MEASURE_SELF ||
          measure == CAPTURE_MEASURE_TRIMMED || measure == CAPTURE_MEASURE_CPU || !(value < 0x1p63))
        capture_json_add_double (json, sides[side], value);
      else
        capture_json_add_int (json, sides[side], llround (value));
    }
  capture_json_add_double (json, "change", change->change);
  capture_json_add_optional_double (json, "low", change->low, change->low > -1);
  capture_json_add_double (json, "high", change->high);
  capture_json_add_bool (json, "adjusted", change->is_adjusted);
  capture_json_end_object (json);
}

static void
begin_row (CaptureJsonWriter *json, const CaptureDiff *diff, const CaptureDiffRow *row)
{
  capture_json_break_line (json, 0);
  capture_report_begin_json_event (json, nullptr, row->event);
  capture_json_add_string (json, "kind", capture_event_get_class (row->event)->name);
  capture_json_add_string (json, "verdict", verdicts[row->verdict]);
  capture_json_add_bool (json, "cause", row->is_cause);
  capture_json_add_double (json, "impact_ns", row->impact_ns);
  for (guint measure = 0; measure < CAPTURE_N_MEASURES; measure++)
    if (measure != CAPTURE_MEASURE_CPU || diff->has_states)
      add_change (json, &row->changes[measure], measure);
}

/* Adds the fields that describe @n_runs runs together: the first one's name and range, and the sums of the
 * rest. */
static void
add_run_fields (CaptureJsonWriter *json,
                const CaptureDiffReport *report,
                CaptureSide side,
                guint first,
                guint n_runs)
{
  const CaptureStats *const *runs = (const CaptureStats *const *) report->diff->runs[side]->pdata + first;
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  uint64_t n_spans = 0;
  uint64_t n_unfinished = 0;
  uint64_t n_lost = 0;

  for (guint i = 0; i < n_runs; i++)
    {
      g_auto (GStrv) warnings = capture_trace_list_plain_warnings (capture_stats_get_trace (runs[i]));

      g_strv_builder_addv (builder, (const char **) warnings);
      n_spans += runs[i]->n_spans;
      n_unfinished += runs[i]->n_unfinished;
      n_lost += runs[i]->n_lost;
    }

  g_auto (GStrv) warnings = g_strv_builder_end (builder);
  capture_json_add_string (json, "file", report->names[side][first]);
  capture_json_add_int (json, "from_ns", runs[0]->from_ns);
  capture_json_add_int (json, "to_ns", runs[0]->to_ns);
  capture_json_add_uint (json, "spans", n_spans);
  capture_json_add_uint (json, "unfinished", n_unfinished);
  capture_json_add_uint (json, "lost", n_lost);
  capture_json_add_strv (json, "warnings", warnings);
}

static void
add_side (CaptureJsonWriter *json, const CaptureDiffReport *report, CaptureSide side)
{
  guint n_runs = report->diff->runs[side]->len;

  capture_json_break_line (json, 0);
  capture_json_begin_object (json, sides[side]);
  add_run_fields (json, report, side, 0, n_runs);
  capture_json_begin_array (json, "runs");
  for (guint i = 0; i < n_runs; i++)
    {
      capture_json_begin_object (json, nullptr);
      add_run_fields (json, report, side, i, 1);
      capture_json_end_object (json);
    }
  capture_json_end_array (json);
  capture_json_end_object (json);
}

static void
add_tree (CaptureJsonWriter *json, const CaptureDiffReport *report)
{
  CaptureDiffReport unpruned = *report;

  unpruned.whole_tree = true;
  g_autoptr (GPtrArray) rows = capture_diff_report_list_tree (&unpruned);
  capture_json_break_line (json, 0);
  capture_json_begin_array (json, "tree");
  for (guint i = 0; i < rows->len; i++)
    {
      const CaptureDiffRow *row = rows->pdata[i];
      guint next_depth = i + 1 < rows->len ? ((const CaptureDiffRow *) rows->pdata[i + 1])->depth : 1;

      begin_row (json, report->diff, row);
      capture_json_begin_array (json, "children");
      for (guint depth = row->depth; depth >= next_depth; depth--)
        {
          capture_json_end_array (json);
          capture_json_end_object (json);
        }
    }
  capture_json_end_array (json);
}

void
capture_diff_report_write_json (const CaptureDiffReport *self, FILE *out)
{
  g_auto (CaptureLocaleScope) scope = capture_locale_enter_c ();
  g_auto (CaptureJsonWriter) json = capture_json_writer_for_file (out, CAPTURE_JSON_DEFAULT);
  g_autoptr (GPtrArray) events = capture_diff_report_list_events (self);
  CaptureDiffCheck check = capture_diff_report_check (self);
  g_auto (GStrv) warnings = capture_diff_list_warnings (self->diff);

  capture_json_begin_object (&json, nullptr);
  capture_json_add_int (&json, "version", FORMAT_VERSION);
  capture_json_add_double (&json, "confidence", CAPTURE_DIFF_CONFIDENCE);
  capture_json_add_double (&json, "fail_above", self->limit);
  capture_json_add_uint (&json, "regressions", check.counts[CAPTURE_CHECK_FAILED]);
  if (!isnan (self->limit))
    capture_json_add_string (&json, "result", outcomes[check.outcome]);
  if (self->diff->is_weighted)
    capture_report_add_json_weight (&json, capture_trace_get_info (self->diff->root->weighted_trace));
  capture_json_add_double (&json, "common_change", self->diff->common_change);
  capture_json_add_strv (&json, "warnings", warnings);
  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    add_side (&json, self, side);

  capture_json_break_line (&json, 0);
  capture_json_begin_array (&json, "events");
  for (guint i = 0; i < events->len; i++)
    {
      const CaptureDiffRow *row = g_ptr_array_index (events, i);
      CaptureCheckState state = capture_diff_report_check_event (self, row).state;

      begin_row (&json, self->diff, row);
      capture_json_add_bool (&json, "regression", state == CAPTURE_CHECK_FAILED);
      capture_json_add_bool (&json, "suspected", state == CAPTURE_CHECK_SUSPECTED);
      capture_json_end_object (&json);
    }
  capture_json_end_array (&json);
  add_tree (&json, self);
  capture_json_end_document (&json);
}
