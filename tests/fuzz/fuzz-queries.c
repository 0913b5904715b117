/* Runs every query and report on a trace, and checks invariants of the results. */
#include "fuzz.h"

#include "export/capture-export.h"
#include "trace/capture-info.h"
#include "query/capture-overview.h"
#include "query/capture-lanes.h"
#include "query/capture-samples.h"
#include "query/capture-span-iterator.h"
#include "trace/capture-trace-internal.h"
#include "trace/capture-weight.h"

#define WIDTH_PX 64
#define MAX_LANES 12

/* A few bytes can define thousands of placeholders. That is bounded, but querying them all would dominate the
 * run. */
#define MAX_IDS 500

typedef struct
{
  bool takes_all;
  guint number;
} Choice;

static void
check_stats (const CaptureStats *stats)
{
  g_assert_nonnull (stats);
  g_assert_cmpint (stats->duration_ns, >=, 0);

  for (guint i = 0; i < stats->n_events; i++)
    g_assert_true (g_utf8_validate (stats->events[i]->event->name, -1, nullptr));
  for (guint i = 0; i < stats->n_threads; i++)
    g_assert_cmpuint (stats->threads[i]->thread->process, <, stats->n_processes);
  for (const char *const *warning = stats->warnings; *warning != nullptr; warning++)
    g_assert_true (g_utf8_validate (*warning, -1, nullptr));
}

static void
check_span (const CaptureSpan *span)
{
  g_assert_nonnull (span->site->event->name);
  g_autofree char *args = capture_attributes_to_json (span->attributes);
  g_assert_true (args == nullptr || g_utf8_validate (args, -1, nullptr));
  g_assert_true (span->text == nullptr || g_utf8_validate (span->text, -1, nullptr));
}

static void
check_spans (CaptureTrace *trace, int64_t to_ns)
{
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (0, to_ns) };
  g_auto (CaptureSpanIterator) iterator =
      capture_span_iterator_start (trace, &filter, CAPTURE_ORDER_BY_END, nullptr);

  while (capture_span_iterator_next (&iterator))
    check_span (iterator.span);
}

static void
check_row (CaptureLanes *lanes, CaptureRow row, int64_t from_ns, int64_t to_ns)
{
  g_autoptr (CaptureSpan) span = capture_lanes_pick (lanes, row, from_ns, to_ns, nullptr, nullptr);
  int64_t idle_ns[2];

  for (CaptureDetail detail = CAPTURE_DETAIL_QUICK; detail <= CAPTURE_DETAIL_EXACT; detail++)
    {
      g_autoptr (CaptureBars) bars =
          capture_lanes_query_bars (lanes, &row, 1, from_ns, to_ns, WIDTH_PX, detail, nullptr, nullptr);

      g_assert_cmpuint (bars->rows[0]->len, <=, 2 * WIDTH_PX + 4);
    }

  if (span != nullptr)
    check_span (span);
  g_assert_true (capture_lanes_find_idle (lanes, row, to_ns, &idle_ns[0], &idle_ns[1], nullptr, nullptr));
}

static bool
is_chosen (const Choice *choice, guint option, guint n_options)
{
  return choice->takes_all || choice->number % n_options == option;
}

static void
check_lanes (CaptureLanes *lanes, guint n_lanes, int64_t duration_ns, const Choice *choice)
{
  for (guint lane = 0; lane < MIN (n_lanes, MAX_LANES); lane++)
    for (guint row = 0; row < MIN (capture_lanes_get_n_rows (lanes, lane), 2); row++)
      if (is_chosen (choice, lane, MIN (n_lanes, MAX_LANES)))
        {
          check_row (lanes, (CaptureRow){ lane, row }, 0, duration_ns);
          check_row (lanes, (CaptureRow){ lane, row }, duration_ns / 2, duration_ns / 2 + duration_ns / 16);
        }

  capture_lanes_unref (lanes);
}

static void
check_reports (CaptureTrace *trace, const Choice *choice)
{
  guint n_formats;
  const CaptureExporter *formats = capture_exporter_list_all (&n_formats);

  for (guint i = 0; i < n_formats; i++)
    if (capture_exporter_is_text (&formats[i]) && is_chosen (choice, i, n_formats))
      {
        g_autofree char *text = capture_trace_report (trace, formats[i].name, nullptr, nullptr);

        if (!capture_exporter_supports_trace (&formats[i], trace))
          g_assert_null (text);
        else
          g_assert_true (text != nullptr && g_utf8_validate (text, -1, nullptr));
      }
}

static void
check_samples (CaptureStats *stats)
{
  const CaptureSamples *samples = capture_stats_get_samples (stats, nullptr);

  if (samples->n_samples == 0)
    return;

  g_array_unref (capture_samples_count_lines (samples, nullptr, nullptr));
  g_array_unref (capture_trace_find_frequent_stack (capture_stats_get_trace (stats), 0, stats->from_ns,
                                                    stats->to_ns, nullptr, nullptr));
  capture_tree_unref (
      capture_tree_new (stats, &(CaptureTreeShape){ .merge_threads = true, .with_samples = true }, nullptr));
}

void
fuzz_check_queries (CaptureTrace *trace, guint number)
{
  const Choice choice = { number == FUZZ_EVERYTHING, number };
  int64_t duration_ns = capture_trace_get_duration_ns (trace);
  g_autoptr (CaptureStats) whole =
      capture_trace_query_stats (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, nullptr, nullptr);
  g_autoptr (CaptureStats) part = nullptr;

  check_stats (whole);
  check_spans (trace, duration_ns);
  if (whole->n_threads + whole->n_processes + whole->n_events > MAX_IDS && !choice.takes_all)
    return;

  part = capture_trace_query_stats (trace, duration_ns / 3, duration_ns / 3 * 2, nullptr, nullptr);
  check_stats (part);
  check_samples (whole);
  check_lanes (capture_lanes_new (whole), whole->n_events + whole->n_signals, duration_ns, &choice);
  check_lanes (capture_lanes_new_by_thread (whole), whole->n_threads, duration_ns, &choice);
  g_array_unref (capture_stats_query_overview (whole, WIDTH_PX, nullptr, nullptr));
  check_reports (trace, &choice);
}

guint
fuzz_count_corruption_warnings (CaptureTrace *trace, bool only_from_reader)
{
  g_autoptr (GArray) warnings = capture_catalog_list_warnings (trace->catalog);
  guint count = 0;

  for (guint i = 0; i < warnings->len; i++)
    {
      const CaptureWarning *warning = &g_array_index (warnings, CaptureWarning, i);

      count += warning->diagnostic != nullptr && (warning->is_from_reader || !only_from_reader) &&
               capture_diagnostic_get_class (warning->diagnostic) == CAPTURE_DIAGNOSTIC_CLASS_CORRUPTION;
    }

  return count;
}

CaptureTrace *
fuzz_check_written (CaptureTrace *trace)
{
  g_autoptr (CaptureStats) stats = nullptr;

  if (trace == nullptr)
    return nullptr;

  check_spans (trace, CAPTURE_TIME_MAX);
  stats = capture_trace_query_stats (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, nullptr, nullptr);
  g_assert_cmpuint (fuzz_count_corruption_warnings (trace, true), ==, 0);

  g_assert_cmpuint (stats->n_spans, ==, capture_trace_get_info (trace).n_spans);
  return trace;
}
