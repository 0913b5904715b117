#include "config.h"

#include "capture-diff-description.h"
#include "base/capture-text.h"
#include "trace/capture-weight.h"

#include <glib/gi18n-lib.h>
#include <math.h>

/* The smallest change common to nearly all events that produces a warning. */
#define NOTABLE_COMMON_CHANGE 0.02

/* clang-format off */
static const struct
{
  const char *name;
  const char *title;
  const char *label;
} measures[CAPTURE_N_MEASURES] = {
  [CAPTURE_MEASURE_MEAN] = { "mean", N_ ("Mean"), NC_ ("in a sentence", "mean") },
  [CAPTURE_MEASURE_MEDIAN] = { "p50", N_ ("Median"), NC_ ("in a sentence", "median") },
  [CAPTURE_MEASURE_P99] = { "p99", N_ ("p99"), NC_ ("in a sentence", "p99") },
  [CAPTURE_MEASURE_P999] = { "p999", N_ ("p99.9"), NC_ ("in a sentence", "p99.9") },
  [CAPTURE_MEASURE_MAX] = { "max", N_ ("Max"), NC_ ("in a sentence", "max") },
  [CAPTURE_MEASURE_SELF] = { "self", N_ ("Self"), NC_ ("in a sentence", "self") },
  [CAPTURE_MEASURE_COUNT] = { "count", N_ ("Count"), NC_ ("in a sentence", "count") },
  [CAPTURE_MEASURE_TOTAL] = { "total", N_ ("Total"), NC_ ("in a sentence", "total") },
  [CAPTURE_MEASURE_TRIMMED] = { "trimmed", N_ ("Trimmed mean"), NC_ ("in a sentence", "trimmed mean") },
  [CAPTURE_MEASURE_P10] = { "p10", N_ ("p10"), NC_ ("in a sentence", "p10") },
  [CAPTURE_MEASURE_CPU] = { "cpu", N_ ("CPU"), NC_ ("in a sentence", "CPU time") },
};
/* clang-format on */

const char *
capture_measure_get_name (CaptureMeasure measure)
{
  return measures[measure].name;
}

const char *
capture_measure_get_title (CaptureMeasure measure)
{
  return _ (measures[measure].title);
}

char *
capture_format_relative_change (double change)
{
  if (change >= 1e6)
    return g_strdup ("+∞");
  if (change >= 9.995)
    return g_strdup_printf ("×%.0f", change + 1);
  if (fabs (change) < 0.0005)
    return g_strdup ("0%");

  return g_strdup_printf ("%+.*f%%", fabs (change) < 0.9995, 100 * change);
}

char *
capture_diff_row_describe_value (const CaptureDiffRow *self, CaptureMeasure measure, CaptureSide side)
{
  double value = self->changes[measure].values[side];

  if (isnan (value))
    return g_strdup ("");
  if (self->weighted_trace != nullptr)
    return capture_trace_format_weight (self->weighted_trace, value);
  if (measure != CAPTURE_MEASURE_COUNT)
    return capture_text_format_duration (value);

  /* A mean over runs, or a count scaled to a range, can be a fraction. */
  return value < 100 && value != round (value) ? g_strdup_printf ("%.3g", value)
                                               : capture_text_format_count ((uint64_t) round (value));
}

char *
capture_change_describe (const CaptureChange *self)
{
  g_autofree char *change = isnan (self->change) ? nullptr : capture_format_relative_change (self->change);
  const char *prefix = self->trend == CAPTURE_TREND_NOISE     ? "~ "
                       : self->trend == CAPTURE_TREND_UNKNOWN ? "? "
                                                              : "";

  return change != nullptr ? g_strconcat (prefix, change, self->is_adjusted ? "*" : "", nullptr)
                           : g_strdup ("");
}

char *
capture_change_describe_interval (const CaptureChange *self)
{
  if (self->trend == CAPTURE_TREND_UNKNOWN)
    return g_strdup ("");

  g_autofree char *low = capture_format_relative_change (self->low);
  g_autofree char *high = capture_format_relative_change (self->high);
  /* Translators: the ends of a confidence interval, as in “+8.1% to +12.3%”. */
  return g_strdup_printf (_ ("%s to %s"), low, high);
}

char *
capture_diff_row_describe_change (const CaptureDiffRow *self, CaptureMeasure measure)
{
  const CaptureChange *change = &self->changes[measure];
  g_autofree char *before = capture_diff_row_describe_value (self, measure, CAPTURE_BEFORE);
  g_autofree char *after = capture_diff_row_describe_value (self, measure, CAPTURE_AFTER);
  g_autofree char *relative_change = capture_change_describe (change);
  g_autofree char *interval = capture_change_describe_interval (change);
  const char *label = g_dpgettext2 (GETTEXT_PACKAGE, "in a sentence", measures[measure].label);
  GString *text = g_string_new (nullptr);

  g_string_printf (text, "%s %s → %s", label, *before != '\0' ? before : _ ("n/a"),
                   *after != '\0' ? after : _ ("n/a"));
  if (*relative_change != '\0')
    g_string_append_printf (text, ", %s", relative_change);
  if (*interval != '\0')
    g_string_append_printf (text, " (%s)", interval);

  return g_string_free (text, false);
}

char *
capture_diff_row_describe_name (const CaptureDiffRow *self)
{
  const CaptureEvent *event = self->event;

  return *event->group != '\0' ? g_strdup_printf ("%s (%s)", event->name, event->group)
                               : g_strdup (event->name);
}

const char *
capture_diff_row_describe_verdict (const CaptureDiffRow *self)
{
  switch (self->verdict)
    {
    case CAPTURE_VERDICT_SLOWER:
      /* Translators: “within” means that the cause is in something that it calls. */
      return self->is_cause ? _ ("slower") : _ ("slower within");
    case CAPTURE_VERDICT_FASTER:
      return self->is_cause ? _ ("faster") : _ ("faster within");
    case CAPTURE_VERDICT_MORE_OFTEN:
      return _ ("more often");
    case CAPTURE_VERDICT_LESS_OFTEN:
      return _ ("less often");
    case CAPTURE_VERDICT_ADDED:
      return _ ("added");
    case CAPTURE_VERDICT_GONE:
      return _ ("gone");
    case CAPTURE_VERDICT_NOISE:
      return _ ("noise");
    case CAPTURE_VERDICT_INCONCLUSIVE:
      return _ ("inconclusive");
    default:
      return _ ("too few");
    }
}

/* No verdict is based on CPU time unless that was requested, but its column may show a change. */
static char *
describe_unchanged_durations (const CaptureDiff *self)
{
  const CaptureDiffRow *largest = nullptr;
  double largest_ns = 0;

  for (guint i = 0; i < self->events->len; i++)
    {
      const CaptureDiffRow *row = self->events->pdata[i];
      const CaptureChange *cpu = &row->changes[CAPTURE_MEASURE_CPU];
      double difference_ns = fabs (cpu->values[CAPTURE_AFTER] - cpu->values[CAPTURE_BEFORE]) *
                             row->changes[CAPTURE_MEASURE_COUNT].values[CAPTURE_AFTER];

      if ((cpu->trend == CAPTURE_TREND_UP || cpu->trend == CAPTURE_TREND_DOWN) && difference_ns > largest_ns)
        {
          largest = row;
          largest_ns = difference_ns;
        }
    }

  if (largest == nullptr)
    return g_strdup (_ ("No event changed by more than noise."));

  g_autofree char *name = capture_diff_row_describe_name (largest);
  g_autofree char *change = capture_diff_row_describe_change (largest, CAPTURE_MEASURE_CPU);
  /* Translators: an event, and its CPU time before and after. */
  return g_strdup_printf (
      _ ("No duration changed by more than noise. The largest change in CPU time is in %s: %s."), name,
      change);
}

char *
capture_diff_describe (const CaptureDiff *self)
{
  const CaptureDiffRow *first = self->events->len > 0 ? g_ptr_array_index (self->events, 0) : nullptr;
  g_autofree char *name = nullptr;
  g_autofree char *change = nullptr;

  if (first == nullptr)
    return g_strdup (_ ("There are no spans to compare."));
  if (first->verdict == CAPTURE_VERDICT_TOO_FEW)
    return g_strdup (_ ("There are too few spans to distinguish a change from noise."));
  if (first->verdict == CAPTURE_VERDICT_NOISE)
    return describe_unchanged_durations (self);

  name = capture_diff_row_describe_name (first);
  change = capture_diff_row_describe_change (first, first->measure);
  if (first->verdict == CAPTURE_VERDICT_INCONCLUSIVE)
    /* Translators: an event, and its metrics. */
    return g_strdup_printf (_ ("No change is established. The largest difference is in %s: %s."), name,
                            change);

  /* Translators: an event, a verdict such as “slower”, and its metrics. */
  return g_strdup_printf (_ ("Main change: %s, %s: %s."), name, capture_diff_row_describe_verdict (first),
                          change);
}

GStrv
capture_diff_list_warnings (const CaptureDiff *self)
{
  g_autoptr (GStrvBuilder) warnings = g_strv_builder_new ();
  guint n_shared = 0;
  bool is_adjusted = false;

  for (guint i = 0; i < self->events->len; i++)
    {
      const CaptureChange *changes = ((const CaptureDiffRow *) self->events->pdata[i])->changes;

      n_shared += !isnan (changes[self->is_weighted ? CAPTURE_MEASURE_TOTAL : CAPTURE_MEASURE_MEAN].change);
      for (guint measure = 0; measure < CAPTURE_N_MEASURES; measure++)
        is_adjusted |= changes[measure].is_adjusted;
    }

  if (n_shared == 0 && self->events->len > 0)
    g_strv_builder_add (warnings, _ ("No event has finished spans on both sides."));
  if (self->has_loss)
    g_strv_builder_add (warnings, _ ("Spans were lost in recording. The intervals allow for them."));
  if (self->is_for_equal_time)
    g_strv_builder_add (warnings,
                        _ ("The counts and totals of the rest are scaled to the length of the range."));
  if (is_adjusted)
    g_strv_builder_add (
        warnings,
        _ ("* marks a change at equal machine speed, as measured by the other events in each run."));

  if (fabs (self->common_change) >= NOTABLE_COMMON_CHANGE)
    {
      g_autofree char *change = capture_format_relative_change (self->common_change);
      g_autofree char *warning = g_strdup_printf (
          _ ("The typical event changed by %s, which may be the machine rather than the code."), change);

      g_strv_builder_add (warnings, warning);
    }

  return g_strv_builder_end (warnings);
}
