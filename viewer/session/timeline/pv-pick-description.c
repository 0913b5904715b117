/* Builds the tooltip of a PvPick. The functions are declared in pv-picker.h. */
#include "config.h"

#include "pv-picker.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "format/capture-event-class.h"
#include "query/capture-span-search.h"
#include "report/capture-attribute-description.h"
#include "session/core/pv-describe.h"
#include "session/core/pv-frame-budget.h"

#include "pv-observed-description.h"
#include "query/capture-tasks.h"

constexpr guint MAX_DATA_SHOWN = 6;
constexpr guint MAX_ATTRIBUTES_SHOWN = 8;
constexpr int FULL_DIGITS = 18;

/* An instant's time is formatted with the precision of a span of this duration. */
constexpr int64_t INSTANT_RESOLUTION_NS = 100000;

static bool
is_bounded_gap (const PvPick *pick)
{
  return pick->idle_from_ns != CAPTURE_TIME_MIN && pick->idle_to_ns != CAPTURE_TIME_MAX;
}

char *
pv_pick_describe_title (const PvPick *pick)
{
  const CaptureSpan *span = pick->span;

  if (span != nullptr && pv_event_is_observed (span->site->event))
    return pv_describe_observed_title (pick->trace, span);
  if (span == nullptr && pv_lane_is_observed (pick->row.lane))
    return g_strdup (pv_lane_is_states (pick->row.lane) ? _ ("Not observed") : _ ("No sampled frame"));

  bool is_signal = pick->event != nullptr && capture_event_get_class (pick->event)->is_signal;
  g_autofree char *name = span != nullptr ? capture_text_make_printable (span->site->event->name) : nullptr;

  /* A thread with no zone at some depth may still be in a shallower zone. */
  bool is_idle = !is_signal && (pick->event != nullptr || pick->row.row == 0);

  if (span == nullptr && !is_bounded_gap (pick))
    return g_strdup (is_idle ? _ ("Idle") : _ ("Nothing here"));
  if (span != nullptr && capture_event_get_class (span->site->event)->is_instant)
    return g_steal_pointer (&name);

  if (span != nullptr && capture_event_get_class (span->site->event)->has_value)
    {
      g_autofree char *value = pv_describe_value (span->value, FULL_DIGITS);

      return g_strdup_printf ("%s   %s", name, value);
    }

  g_autofree char *duration =
      capture_text_format_duration ((double) (span != nullptr ? capture_span_get_duration_ns (span)
                                                              : pick->idle_to_ns - pick->idle_from_ns));

  if (span == nullptr)
    return g_strdup_printf (is_idle ? _ ("Idle for %s") : _ ("Nothing for %s"), duration);
  if (span->flags & (CAPTURE_SPAN_OPEN | CAPTURE_SPAN_END_LOST))
    /* Translators: an event's name, and how long a span of it that has no end has lasted. */
    return g_strdup_printf (_ ("%s   %s so far"), name, duration);

  return g_strdup_printf ("%s   %s", name, duration);
}

static void
append_gap (GString *text, const PvPick *pick, const CaptureStats *stats)
{
  bool has_start = pick->idle_from_ns != CAPTURE_TIME_MIN;
  bool has_end = pick->idle_to_ns != CAPTURE_TIME_MAX;
  int64_t length_ns = is_bounded_gap (pick) ? pick->idle_to_ns - pick->idle_from_ns : 1000000;
  g_autofree char *name = pick->event != nullptr
                              ? capture_text_make_printable (pick->event->name)
                              : pv_describe_thread (stats, pv_lane_get_thread (pick->row.lane));
  g_autofree char *from = has_start ? pv_describe_start_time (pick->idle_from_ns, length_ns) : nullptr;
  g_autofree char *to = has_end ? pv_describe_start_time (pick->idle_to_ns, length_ns) : nullptr;

  pv_append_field (text, "", "%s", name);

  if (has_start && has_end)
    pv_append_field (text, PV_FIELD_SEPARATOR, _ ("from %s to %s"), from, to);
  else if (has_start)
    pv_append_field (text, PV_FIELD_SEPARATOR, _ ("since %s"), from);
  else if (has_end)
    pv_append_field (text, PV_FIELD_SEPARATOR, _ ("until %s"), to);
}

static void
append_data (GString *text, const CaptureSpan *span)
{
  g_autofree char *values = capture_describe_span_data (span, MAX_DATA_SHOWN);

  if (*values != '\0')
    pv_append_field (text, PV_FIELD_SEPARATOR, "DATA %s", values);
}

static void
append_attributes (GString *text, const CaptureSpan *span)
{
  g_auto (GStrv) lines = capture_describe_span_attributes (span, MAX_ATTRIBUTES_SHOWN);

  for (guint i = 0; lines[i] != nullptr; i++)
    pv_append_field (text, "\n", "%s", lines[i]);
}

static void
append_ranking (GString *text, const CaptureFigures *metrics, int64_t length_ns)
{
  g_autoptr (GString) line = g_string_new (nullptr);
  g_autofree char *count = capture_text_format_count (metrics->count);

  if (metrics->count < 2 || metrics->min_ns == metrics->max_ns)
    return;

  if (length_ns >= metrics->max_ns)
    pv_append_field (line, PV_FIELD_SEPARATOR, _ ("slowest of %s"), count);
  if (metrics->p50_ns > 0)
    pv_append_field (line, PV_FIELD_SEPARATOR, _ ("%.1f × the median"),
                     (double) length_ns / (double) metrics->p50_ns);
  if (line->len > 0)
    pv_append_field (text, "\n", "%s", line->str);
}

static void
append_task (GString *text, const CaptureSpan *span)
{
  if (!capture_span_is_in_task (span) && span->site->event->kind != CAPTURE_EVENT_TASK_RUN)
    return;

  g_autofree char *id = capture_describe_task_id (span);
  g_autofree char *running = capture_text_format_duration ((double) capture_span_get_running_ns (span));

  /* Translators: a task's id. */
  pv_append_field (text, "\n", _ ("task %s"), id);
  if (capture_span_is_in_task (span))
    /* Translators: a duration. */
    pv_append_field (text, PV_FIELD_SEPARATOR, _ ("running for %s"), running);
}

static void
append_pauses (GString *text, const CaptureSpan *span)
{
  g_autofree char *paused = capture_text_format_duration ((double) span->paused_ns);

  if (span->pauses->len > 0)
    pv_append_field (
        text, "\n",
        ngettext ("%u pause of %s, not counted", "%u pauses of %s in all, not counted", span->pauses->len),
        span->pauses->len, paused);
}

/* Shows no rate, because rates are relative to self time, which a CaptureSpan does not contain. */
static void
append_work (GString *text, const CaptureSpan *span)
{
  g_autofree char *flops = capture_text_format_si ((double) span->flops, "FLOP");
  g_autofree char *bytes = capture_text_format_si ((double) span->bytes, "B");

  if (span->flops > 0 && span->bytes > 0)
    pv_append_field (text, "\n", _ ("Work: %s, %s"), flops, bytes);
  else if (span->flops > 0 || span->bytes > 0)
    pv_append_field (text, "\n", _ ("Work: %s"), span->flops > 0 ? flops : bytes);
}

static void
append_budget (GString *text, const CaptureSpan *span, const CaptureFigures *metrics)
{
  double budget_ns = pv_frame_budget_get_ns (metrics, span->value);
  double excess_ns = (double) capture_span_get_duration_ns (span) - budget_ns;
  g_autofree char *budget = capture_text_format_duration (budget_ns);
  g_autofree char *excess = capture_text_format_duration (excess_ns);

  if (budget_ns > 0 && excess_ns > 0)
    pv_append_field (text, "\n", _ ("%s over its budget of %s"), excess, budget);
  else if (budget_ns > 0)
    pv_append_field (text, "\n", _ ("Within its budget of %s"), budget);
}

static void
append_counter (GString *text, const PvPick *pick)
{
  g_autofree char *held = capture_text_format_duration ((double) capture_span_get_duration_ns (pick->span));
  g_autofree char *count = capture_text_format_count (pick->n_nearby);
  g_autofree char *min = pv_describe_value (pick->min_nearby, FULL_DIGITS);
  g_autofree char *max = pv_describe_value (pick->max_nearby, FULL_DIGITS);

  pv_append_field (
      text, "\n",
      pick->span->flags & CAPTURE_SPAN_OPEN ? _ ("The last value, held for %s") : _ ("Held for %s"), held);
  if (pick->min_nearby < pick->max_nearby)
    pv_append_field (text, "\n",
                     ngettext ("%s value nearby: %s … %s", "%s values nearby: %s … %s",
                               pv_reduce_plural_count (pick->n_nearby)),
                     count, min, max);
}

static void
append_nearby_count (GString *text, const PvPick *pick)
{
  g_autofree char *count = capture_text_format_count (pick->n_nearby - 1);

  if (pick->n_nearby > 1)
    pv_append_field (
        text, "\n",
        ngettext ("%s more nearby", "%s more nearby", pv_reduce_plural_count (pick->n_nearby - 1)), count);
}

static void
append_span (GString *text, const PvPick *pick, const CaptureStats *stats)
{
  const CaptureSpan *span = pick->span;
  const CaptureEventStats *lane = capture_stats_find_event (stats, span->site->event->id);
  g_autofree char *start = pv_describe_start_time (
      span->start_ns, capture_event_get_class (pick->event)->is_instant ? INSTANT_RESOLUTION_NS
                                                                        : span->end_ns - span->start_ns);
  g_autofree char *thread = pv_describe_thread (stats, span->thread);

  if (span->text != nullptr)
    {
      g_autofree char *line = capture_text_make_printable (span->text);

      pv_append_field (text, "", "%s", line);
    }

  /* Translators: when a span began. */
  pv_append_field (text, "\n", _ ("at %s"), start);
  pv_append_field (text, PV_FIELD_SEPARATOR, "%s", thread);
  append_data (text, span);
  append_attributes (text, span);
  append_pauses (text, span);
  append_task (text, span);
  append_work (text, span);

  if (capture_event_get_class (pick->event)->has_budget && lane != nullptr)
    append_budget (text, span, &lane->figures);

  if (capture_event_get_class (pick->event)->has_value)
    append_counter (text, pick);
  else if (capture_event_get_class (pick->event)->is_instant)
    append_nearby_count (text, pick);
  else if (span->flags & CAPTURE_SPAN_OPEN)
    pv_append_field (text, "\n", "%s", _ ("Unfinished: no end was recorded"));
  else if (span->flags & CAPTURE_SPAN_PLACEHOLDER)
    pv_append_field (text, "\n", "%s", _ ("Interleaved: the event’s own lane has the whole span"));
  else if (span->flags & CAPTURE_SPAN_END_LOST)
    pv_append_field (text, "\n", "%s", _ ("Not timed: its end was lost, or it began in the parent process"));
  else if (span->flags & CAPTURE_SPAN_CUT)
    pv_append_field (text, "\n", "%s", _ ("Truncated: an outer zone ended first"));
  else if (lane != nullptr)
    append_ranking (text, &lane->figures, capture_span_get_duration_ns (span));

  if (*span->site->file != '\0')
    {
      g_autofree char *base = g_path_get_basename (span->site->file);
      g_autofree char *file = capture_text_make_printable (base);

      pv_append_field (text, "\n", "%s:%u", file, span->site->line);
    }
}

char *
pv_pick_describe_details (const PvPick *pick, const CaptureStats *stats)
{
  GString *text = g_string_new (nullptr);
  g_autofree char *lost = capture_text_format_count (pick->n_lost);

  if (pick->span != nullptr && pv_event_is_observed (pick->span->site->event))
    pv_append_observed_details (text, stats, pick->span, pick->stack_details);
  else if (pick->span != nullptr)
    append_span (text, pick, stats);
  else
    append_gap (text, pick, stats);

  if (pick->n_lost > 0)
    pv_append_field (text, "\n",
                     ngettext ("%s span was lost nearby", "%s spans were lost nearby",
                               pv_reduce_plural_count (pick->n_lost)),
                     lost);

  return g_string_free (text, false);
}
