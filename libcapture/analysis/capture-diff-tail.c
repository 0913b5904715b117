/* Tests whether an event gained long spans. A mean cannot show that, because a few outliers widen its
 * interval as much as they move it. This counts the spans above each threshold instead, and compares the
 * count with the other side's and with the interruptions that the other events suffered in the same runs. */
#include "capture-diff-private.h"

#include "format/capture-event-class.h"

/* A larger share of the spans is no tail: the trimmed mean covers it. */
#define MAX_TAIL_SHARE 0.25

/* An event's rate of long spans may vary by this factor between runs, and between events in one run. */
#define RATE_TOLERANCE 3

/* A busier machine may lengthen the tail by this factor more than the other spans. */
#define MAX_TAIL_FACTOR 2.5

/* Shorter delays are cache misses, whose rate depends on where the threads were scheduled. */
#define MIN_DELAY_NS 1000

/* A machine interrupts a thread at most once in this much run time. */
#define MIN_INTERRUPTION_PERIOD_NS 1e5

/* An event with fewer spans, or with longer ones, cannot tell an interruption from its own variation. */
#define MIN_SPANS 20
#define MAX_REVEALING_NS 1e6

bool
capture_diff_reveals_interruptions (const CaptureDiffRowPrivate *row)
{
  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    if (row->series[side].figures.count < MIN_SPANS || row->series[side].cap_ns > MAX_REVEALING_NS)
      return false;

  return !row->has_children && capture_event_get_class (row->public.event)->is_nested;
}

static guint
get_octave (double ns)
{
  return (guint) CLAMP (ilogb (fmax (ns, 1)), 0, CAPTURE_N_OCTAVES - 1);
}

static double
get_body_ns (const CaptureSeries *series)
{
  return series->trimmed_ns * (double) series->figures.count;
}

void
capture_interruptions_add (CaptureInterruptions *self, const CaptureSeries *series, double sign)
{
  g_autoptr (GArray) buckets = capture_series_list_buckets (series);
  guint next = buckets->len;
  double count = 0;

  self->total_ns += sign * (double) series->figures.total_ns;
  self->body_ns += sign * get_body_ns (series);
  for (guint octave = CAPTURE_N_OCTAVES - 1;
       octave > get_octave (series->cap_ns - (double) series->figures.p50_ns); octave--)
    {
      for (; next > 0 && (double) (g_array_index (buckets, CaptureBucket, next - 1).from_ns -
                                   series->figures.p50_ns) >= ldexp (1, (int) octave);
           next--)
        count += (double) g_array_index (buckets, CaptureBucket, next - 1).count;

      self->counts[octave] += sign * count;
      self->exposures_ns[octave] += sign * get_body_ns (series);
    }
}

/* Returns a lower bound of @count less @ratio times @control, for Poisson counts. The square root of such a
 * count has a standard deviation of 1/2. */
static double
bound_excess (double count, double control, double ratio, double z)
{
  return pow (fmax (sqrt (count) - z * sqrt (1 + ratio) / 2, 0), 2) - ratio * (control + 0.75);
}

/* Returns a lower bound of the spans, out of @count, whose delay of @delay_ns was not an interruption. */
static double
bound_own_delays (const CaptureInterruptions *others,
                  double exposure_ns,
                  double count,
                  double delay_ns,
                  guint octave,
                  double z)
{
  double max_count = exposure_ns * fmin (1 / MIN_INTERRUPTION_PERIOD_NS, CAPTURE_MAX_LOAD / delay_ns);
  double excess = bound_excess (count, 0, 0, z) - max_count;

  if (others->exposures_ns[octave] < 1)
    return excess;

  return fmax (excess, bound_excess (count, RATE_TOLERANCE * others->counts[octave],
                                     exposure_ns / others->exposures_ns[octave], z));
}

CaptureTail
capture_diff_test_tail (const CaptureDiffRowPrivate *row,
                        const CaptureMachine *machine,
                        CaptureSide side,
                        double z)
{
  const CaptureDiffRowPrivate *event_row = row->event_row != nullptr ? row->event_row : row;
  const CaptureSeries *tested = &row->series[side];
  const CaptureSeries *control = &row->series[!side];
  double n_spans = (double) tested->figures.count;
  CaptureTail tail = { 0 };

  if (n_spans < MIN_SPANS || control->figures.count < MIN_SPANS || !tested->has_outlier ||
      machine->setup->is_weighted)
    return tail;

  g_autoptr (GArray) buckets = capture_series_list_buckets (tested);
  g_autoptr (GArray) control_buckets = capture_series_list_buckets (control);
  CaptureInterruptions others[] = { machine->interruptions[CAPTURE_BEFORE],
                                    machine->interruptions[CAPTURE_AFTER] };
  for (guint i = 0; i < CAPTURE_N_SIDES && capture_diff_reveals_interruptions (event_row); i++)
    capture_interruptions_add (&others[i], &event_row->series[i], -1);

  /* A span of the control counts from a lower threshold, in case its machine was faster. */
  double margin = fmin (exp (capture_machine_get_allowance (machine, row)), MAX_TAIL_FACTOR) *
                  fmax (tested->trimmed_ns / fmax (control->trimmed_ns, 1), 1);
  double count = 0;
  double control_count = 0;
  double excess = 0;
  guint next = control_buckets->len;

  for (guint i = buckets->len; i > 0; i--)
    {
      const CaptureBucket *bucket = &g_array_index (buckets, CaptureBucket, i - 1);
      double threshold_ns = (double) bucket->from_ns;
      double delay_ns = threshold_ns - (double) tested->figures.p50_ns;
      guint octave = get_octave (delay_ns / margin);

      count += (double) bucket->count;
      if (count > MAX_TAIL_SHARE * n_spans || delay_ns < MIN_DELAY_NS)
        break;

      for (; next > 0 &&
             (double) g_array_index (control_buckets, CaptureBucket, next - 1).to_ns * margin >= threshold_ns;
           next--)
        control_count += (double) g_array_index (control_buckets, CaptureBucket, next - 1).count;

      double spans_ratio = n_spans / (double) control->figures.count;
      double load_ratio =
          fmax ((others[side].counts[octave] + 1) / (others[!side].counts[octave] + 1) / spans_ratio, 1);
      double bound =
          fmin (bound_excess (count, RATE_TOLERANCE * control_count, spans_ratio * load_ratio, z),
                bound_own_delays (&others[side], get_body_ns (tested), count, delay_ns, octave, z));
      if (bound <= excess)
        continue;

      tail.added_ns += (bound - excess) * delay_ns / n_spans;
      excess = bound;
      for (guint q = 1; q <= CAPTURE_N_QUANTILES; q++)
        if (tail.quantiles_ns[q] == 0 &&
            (q == CAPTURE_N_QUANTILES || excess > (1 - CAPTURE_QUANTILE_SHARE (q)) * n_spans))
          tail.quantiles_ns[q] = threshold_ns;
    }

  return tail;
}
