#include "capture-align-private.h"

#define MS INT64_C (1000000)

/* Two traces of one host are from the same boot if their wall-to-monotonic offsets agree within this. */
#define SAME_BOOT_NS (1000 * MS)

/* No working clock drifts by more than MAX_USUAL_DRIFT. A larger slope is accepted only if the fitted line
 * rises MIN_RISE_OVER_SCATTER times more than the largest residual; otherwise late marks would distort
 * durations. */
#define MAX_USUAL_DRIFT 1e-3
#define MIN_RISE_OVER_SCATTER 100
#define MAX_DRIFT 0.5

/* Two processes' readings of one clock agree to this; see record/capture-clock.c. */
#define SAME_CLOCK_NS 1000

/* Origins come from files, and may have any value. The limit exceeds any trace's duration, and a sum of three
 * results cannot overflow. */
static int64_t
subtract_saturating (int64_t a, int64_t b)
{
  const int64_t limit = INT64_C (3) << 59;
  int64_t difference;

  return __builtin_sub_overflow (a, b, &difference) ? (a > b ? limit : -limit)
                                                    : CLAMP (difference, -limit, limit);
}

static bool
have_same_clock (const CaptureMergePart *a, const CaptureMergePart *b)
{
  return a->monotonic_ns != 0 && b->monotonic_ns != 0 && g_str_equal (a->host, b->host) &&
         ABS (subtract_saturating (a->wall_ns, b->wall_ns) -
              subtract_saturating (a->monotonic_ns, b->monotonic_ns)) < SAME_BOOT_NS;
}

static void
align_by_clocks (CaptureMergePart *inputs, guint n)
{
  g_autoptr (GHashTable) first_by_host = g_hash_table_new (g_str_hash, g_str_equal);
  const CaptureMergePart *reference = nullptr;

  for (CaptureMergePart *input = inputs; input < inputs + n; input++)
    {
      const CaptureMergePart *first = g_hash_table_lookup (first_by_host, input->host);

      input->uncertainty_ns = -1;
      if (input->wall_ns == 0)
        continue;

      if (first != nullptr && have_same_clock (input, first))
        {
          input->map.shift_ns =
              first->map.shift_ns + subtract_saturating (input->monotonic_ns, first->monotonic_ns);
          input->uncertainty_ns = first == reference ? SAME_CLOCK_NS : -1;
          continue;
        }

      if (reference == nullptr)
        {
          reference = input;
          input->uncertainty_ns = 0;
        }
      input->map.shift_ns = subtract_saturating (input->wall_ns, reference->wall_ns);
      if (first == nullptr)
        g_hash_table_insert (first_by_host, input->host, input);
    }
}

/* One mark: its time in a trace, and the reference's offset from that time. */
typedef struct
{
  double time_ns;
  double offset_ns;
} Point;

static GArray *
pair_marks (const CaptureMarkTimes *own, const CaptureMarkTimes *reference)
{
  GArray *points = g_array_new (false, false, sizeof (Point));

  for (uint64_t i = 0; i < MIN (own->count, reference->count); i += MAX (own->stride, reference->stride))
    {
      int64_t time_ns = g_array_index (own->times, int64_t, i / own->stride);
      int64_t reference_ns = g_array_index (reference->times, int64_t, i / reference->stride);
      Point point = { (double) time_ns, (double) (reference_ns - time_ns) };

      g_array_append_val (points, point);
    }

  return points;
}

static int
compare_doubles (gconstpointer a, gconstpointer b)
{
  return (*(const double *) a > *(const double *) b) - (*(const double *) a < *(const double *) b);
}

static double
take_median (GArray *values)
{
  double median = 0;

  g_array_sort (values, compare_doubles);
  if (values->len > 0)
    median = (g_array_index (values, double, (values->len - 1) / 2) +
              g_array_index (values, double, values->len / 2)) /
             2;
  g_array_set_size (values, 0);

  return median;
}

/* Uses medians, because a rank that is descheduled between the barrier and the mark is an outlier. */
static double
estimate_drift (const Point *points, guint n)
{
  g_autoptr (GArray) slopes = g_array_new (false, false, sizeof (double));

  for (guint i = 0; i < n; i++)
    for (guint j = i + (n + 1) / 2; j < n; j += 1 + n / 32)
      if (points[j].time_ns > points[i].time_ns)
        {
          double slope =
              (points[j].offset_ns - points[i].offset_ns) / (points[j].time_ns - points[i].time_ns);

          g_array_append_val (slopes, slope);
        }

  double drift = take_median (slopes);
  return fabs (drift) <= (n == 2 ? MAX_USUAL_DRIFT : MAX_DRIFT) ? drift : 0;
}

/* Sets @shift_ns to the intercept for the slope @drift. Returns the largest residual. */
static double
fit_shift (const Point *points, guint n, double drift, double *shift_ns)
{
  g_autoptr (GArray) offsets = g_array_new (false, false, sizeof (double));
  double max_residual_ns = 0;

  for (guint i = 0; i < n; i++)
    g_array_append_vals (offsets, &(double){ points[i].offset_ns - drift * points[i].time_ns }, 1);
  *shift_ns = take_median (offsets);

  for (guint i = 0; i < n; i++)
    max_residual_ns =
        MAX (max_residual_ns, fabs (points[i].offset_ns - drift * points[i].time_ns - *shift_ns));

  return max_residual_ns;
}

static void
align_by_marks (CaptureMergePart *input, const CaptureMergePart *reference)
{
  g_autoptr (GArray) array = pair_marks (&input->marks, &reference->marks);
  const Point *points = (const Point *) (void *) array->data;
  double drift = estimate_drift (points, array->len);
  double shift_ns;
  double max_residual_ns = fit_shift (points, array->len, drift, &shift_ns);

  if (fabs (drift) > MAX_USUAL_DRIFT && fabs (drift) * (points[array->len - 1].time_ns - points[0].time_ns) <
                                            MIN_RISE_OVER_SCATTER * max_residual_ns)
    {
      drift = 0;
      max_residual_ns = fit_shift (points, array->len, drift, &shift_ns);
    }

  /* A line fits any two points exactly, so all of the estimated drift may be noise. */
  if (array->len == 2)
    max_residual_ns = fabs (points[1].offset_ns - points[0].offset_ns) / 2;

  input->map = (CaptureTimeMap){ llround (shift_ns), drift };
  input->uncertainty_ns = array->len > 1 || input == reference ? llround (max_residual_ns) : -1;
}

void
capture_align_traces (CaptureMergePart *inputs, guint n, bool uses_marks)
{
  int64_t earliest_ns = 0;

  if (!uses_marks)
    align_by_clocks (inputs, n);
  for (guint i = 0; i < n && uses_marks; i++)
    align_by_marks (&inputs[i], &inputs[0]);

  for (guint i = 0; i < n; i++)
    earliest_ns = MIN (earliest_ns, inputs[i].map.shift_ns);
  for (guint i = 0; i < n; i++)
    if (uses_marks || inputs[i].wall_ns != 0)
      inputs[i].map.shift_ns -= earliest_ns;
}
