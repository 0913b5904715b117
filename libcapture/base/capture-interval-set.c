#include "capture-interval-set.h"

typedef struct
{
  int64_t from_ns;
  int64_t to_ns;
  int64_t earlier_ns; /* the total length of the intervals before it */
} Interval;

void
capture_interval_set_add (GArray **intervals, int64_t from_ns, int64_t to_ns)
{
  if (from_ns >= to_ns)
    return;

  if (*intervals == nullptr)
    *intervals = g_array_new (false, false, sizeof (Interval));
  g_array_append_vals (*intervals, &(Interval){ from_ns, to_ns }, 1);
}

static int
compare_starts (gconstpointer a, gconstpointer b)
{
  const Interval *x = a;
  const Interval *y = b;

  return (x->from_ns > y->from_ns) - (x->from_ns < y->from_ns);
}

int64_t
capture_interval_set_normalize (GArray *intervals)
{
  int64_t total_ns = 0;
  int64_t end_ns = 0;

  g_array_sort (intervals, compare_starts);
  for (guint i = 0; i < intervals->len; i++)
    {
      Interval *interval = &g_array_index (intervals, Interval, i);

      *interval = (Interval){ MAX (interval->from_ns, end_ns), MAX (interval->to_ns, end_ns), total_ns };
      total_ns += interval->to_ns - interval->from_ns;
      end_ns = interval->to_ns;
    }

  return total_ns;
}

static int64_t
measure_before (const GArray *intervals, int64_t time_ns)
{
  guint low = 0;

  for (guint high = intervals->len; high - low > 1;)
    {
      guint middle = low + (high - low) / 2;

      if (g_array_index (intervals, Interval, middle).from_ns <= time_ns)
        low = middle;
      else
        high = middle;
    }

  const Interval *interval = &g_array_index (intervals, Interval, low);
  return interval->earlier_ns + CLAMP (time_ns, interval->from_ns, interval->to_ns) - interval->from_ns;
}

int64_t
capture_interval_set_measure_overlap (const GArray *intervals, int64_t from_ns, int64_t to_ns)
{
  return MAX (measure_before (intervals, to_ns) - measure_before (intervals, from_ns), 0);
}
