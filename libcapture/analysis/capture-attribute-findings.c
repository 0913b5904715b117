/* A shared value is tested with Fisher's exact test, of the slowest spans against a uniform sample of the
 * others. A number is tested by its rank correlation with the duration in that sample. The significance level
 * is divided among all tests (Bonferroni), and a finding also needs a minimum effect size. */
#include "capture-attribute-findings.h"

#include "base/capture-math.h"
#include "query/capture-span-search.h"

#include <math.h>

constexpr guint SAMPLE_SIZE = 2048;
constexpr guint N_PROBED_SPANS = 10;
constexpr guint MAX_KEYS = 64;
constexpr guint MAX_FINDINGS = 5;

/* For each of the two kinds of finding. */
constexpr double SIGNIFICANCE_LEVEL = 0.0005;

/* The slow spans of a finding take at least this many times as long as the spans they are compared with. */
constexpr double MIN_DURATION_RATIO = 1.25;

/* The numbers of slowest spans that are tested. Each is at most half of the spans. */
static const guint slowest_counts[] = { 3, 5, 10, 20, 50, 100 };
constexpr guint MAX_SLOWEST = 100;
constexpr guint MIN_SHARING = 3;

/* By how much a value's share of the slowest spans must exceed its share of all. */
constexpr double MIN_SHARE_DIFFERENCE = 0.25;

constexpr guint MIN_CORRELATED_SPANS = 16;
constexpr double MIN_CORRELATION = 0.5;

/* A number that follows the start time this closely is a sequence number. */
constexpr double MAX_TIME_CORRELATION = 0.99;

typedef struct
{
  const CaptureSpan *span;
  const CaptureValue *value; /* of the key under test, or null */
  int64_t duration_ns;
  bool is_sampled; /* it is in the uniform sample */
} Observation;

typedef struct
{
  GArray *observations; /* the slowest spans by descending duration, and then the rest of the sample */
  guint n_slowest;
  guint n_sampled;
  uint64_t n_spans;
  guint n_keys;
  GArray *findings;
} Analysis;

/* An observation with a finite number. */
typedef struct
{
  const CaptureValue *value;
  double coordinates[3]; /* replaced by their ranks */
  int64_t duration_ns;
} Point;

enum
{
  AXIS_START,
  AXIS_DURATION,
  AXIS_VALUE,
};

static Observation *
get_observation (const Analysis *self, guint index)
{
  return &g_array_index (self->observations, Observation, index);
}

static bool
has_value (const Observation *observation, const CaptureValue *value)
{
  return observation->value != nullptr && capture_value_compare (observation->value, value) == 0;
}

static void
add_observations (Analysis *self, const GPtrArray *slowest, const GPtrArray *sample)
{
  for (guint i = 0; i < slowest->len + sample->len; i++)
    {
      bool is_sampled = i >= slowest->len;
      const CaptureSpan *span = is_sampled ? sample->pdata[i - slowest->len] : slowest->pdata[i];
      guint index = 0;

      while (is_sampled && index < slowest->len &&
             get_observation (self, index)->span->serial != span->serial)
        index++;

      if (is_sampled && index < slowest->len)
        get_observation (self, index)->is_sampled = true;
      else
        g_array_append_vals (self->observations,
                             &(Observation){ span, nullptr, capture_span_get_duration_ns (span), is_sampled },
                             1);
    }
}

/* Returns the first MAX_KEYS keys of @spans, which own them. */
static GPtrArray *
list_keys (const GPtrArray *spans)
{
  GPtrArray *keys = g_ptr_array_new ();

  for (guint i = 0; i < spans->len; i++)
    {
      const GArray *attributes = ((const CaptureSpan *) spans->pdata[i])->attributes;

      for (guint j = 0; j < attributes->len && keys->len < MAX_KEYS; j++)
        {
          const char *key = g_array_index (attributes, CaptureAttribute, j).key;

          if (!g_ptr_array_find_with_equal_func (keys, key, g_str_equal, nullptr))
            g_ptr_array_add (keys, (gpointer) key);
        }
    }

  return keys;
}

static void
select_key (Analysis *self, const char *key)
{
  for (guint i = 0; i < self->observations->len; i++)
    {
      Observation *observation = get_observation (self, i);

      observation->value = capture_attributes_find (observation->span->attributes, key);
    }
}

static int
compare_durations (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (*(const int64_t *) a, *(const int64_t *) b);
}

/* Sorts @durations, an array of int64_t. Returns 0 if it is empty. */
static int64_t
compute_median (GArray *durations)
{
  g_array_sort (durations, compare_durations);
  return durations->len > 0 ? g_array_index (durations, int64_t, durations->len / 2) : 0;
}

static double
compute_log_binomial (guint n, guint k)
{
  double sum = 0;

  for (guint i = 0; i < k; i++)
    sum += log ((double) (n - i) / (i + 1));

  return sum;
}

/* The log of the probability that at least @n_hits of @n_drawn are marked, if @n_marked of @n_total are. */
static double
compute_log_hypergeometric_tail (guint n_total, guint n_marked, guint n_drawn, guint n_hits)
{
  guint n_unmarked = n_total - n_marked;
  double term = 1;
  double sum = 0;

  for (guint hits = n_hits; hits <= MIN (n_drawn, n_marked); hits++)
    {
      sum += term;
      term *= (double) (n_marked - hits) * (n_drawn - hits) /
              ((hits + 1.0) * (n_unmarked - (n_drawn - hits) + 1));
    }

  return compute_log_binomial (n_marked, n_hits) + compute_log_binomial (n_unmarked, n_drawn - n_hits) -
         compute_log_binomial (n_total, n_drawn) + log (sum);
}

/* Among equal durations the order is by time, so the first spans of a run would pass for the slowest. */
static bool
is_slower_with_value (const Analysis *self, const CaptureAttributeFinding *finding)
{
  g_autoptr (GArray) sharing = g_array_new (false, false, sizeof (int64_t));
  g_autoptr (GArray) others = g_array_new (false, false, sizeof (int64_t));

  for (guint i = 0; i < self->observations->len; i++)
    {
      const Observation *observation = get_observation (self, i);

      if (has_value (observation, &finding->value) ? i < finding->n_slowest : observation->is_sampled)
        g_array_append_val (has_value (observation, &finding->value) ? sharing : others,
                            observation->duration_ns);
    }

  int64_t others_ns = compute_median (others);
  return others->len > 0 &&
         (double) compute_median (sharing) >= MIN_DURATION_RATIO * (double) MAX (others_ns, 1);
}

/* Returns the most significant test of @value, or one with a log_p of 0 if none has the effect size. */
static CaptureAttributeFinding
test_value (const Analysis *self, const CaptureValue *value)
{
  CaptureAttributeFinding best = {};
  guint n_among_slowest[MAX_SLOWEST + 1] = {};
  guint n_sampled_slowest[MAX_SLOWEST + 1] = {};
  guint n_sampled_sharing[MAX_SLOWEST + 1] = {};
  guint n_in_sample = 0;

  for (guint i = 0; i < self->observations->len; i++)
    {
      const Observation *observation = get_observation (self, i);
      bool is_sharing = has_value (observation, value);

      n_in_sample += is_sharing && observation->is_sampled;
      if (i >= self->n_slowest)
        continue;

      n_among_slowest[i + 1] = n_among_slowest[i] + is_sharing;
      n_sampled_slowest[i + 1] = n_sampled_slowest[i] + observation->is_sampled;
      n_sampled_sharing[i + 1] = n_in_sample;
    }

  for (guint i = 0; i < G_N_ELEMENTS (slowest_counts) && slowest_counts[i] <= self->n_slowest; i++)
    {
      guint count = slowest_counts[i];
      guint n_others = self->n_sampled - n_sampled_slowest[count];
      guint n_others_sharing = n_in_sample - n_sampled_sharing[count];
      CaptureAttributeFinding finding = { .value = *value,
                                          .n_sharing = n_among_slowest[count],
                                          .n_slowest = count };

      finding.share =
          (finding.n_sharing + (double) (self->n_spans - count) * n_others_sharing / MAX (n_others, 1)) /
          (double) self->n_spans;
      if (finding.n_sharing < MIN_SHARING ||
          (double) finding.n_sharing / count < finding.share + MIN_SHARE_DIFFERENCE)
        continue;

      finding.log_p = compute_log_hypergeometric_tail (count + n_others, finding.n_sharing + n_others_sharing,
                                                       count, finding.n_sharing);
      if (finding.log_p < best.log_p && is_slower_with_value (self, &finding))
        best = finding;
    }

  return best;
}

static guint
hash_value (gconstpointer value)
{
  return capture_value_hash (value);
}

static gboolean
are_values_equal (gconstpointer a, gconstpointer b)
{
  return capture_value_compare (a, b) == 0;
}

static void
add_finding (Analysis *self, const char *key, CaptureAttributeFinding finding)
{
  finding.key = g_strdup (key);
  finding.value.text = g_strdup (finding.value.text);
  finding.low_value.text = finding.high_value.text = nullptr;
  g_array_append_val (self->findings, finding);
}

static void
find_shared_values (Analysis *self, const char *key)
{
  g_autoptr (GHashTable) counts = g_hash_table_new (hash_value, are_values_equal);
  guint n_testable = 0; /* a rarer value cannot be significant, so it does not count as a test */

  for (guint i = 0; i < self->observations->len; i++)
    {
      gpointer value = (gpointer) get_observation (self, i)->value;

      if (value == nullptr)
        continue;

      guint count = GPOINTER_TO_UINT (g_hash_table_lookup (counts, value)) + 1;
      g_hash_table_insert (counts, value, GUINT_TO_POINTER (count));
      n_testable += count == MIN_SHARING;
    }

  double n_tests = (double) self->n_keys * MAX (n_testable, 1) * (double) G_N_ELEMENTS (slowest_counts);
  for (guint i = 0; i < self->n_slowest; i++)
    {
      const CaptureValue *value = get_observation (self, i)->value;

      if (value == nullptr || GPOINTER_TO_UINT (g_hash_table_lookup (counts, value)) < MIN_SHARING)
        continue;

      CaptureAttributeFinding finding = test_value (self, value);
      if (finding.log_p < log (SIGNIFICANCE_LEVEL / n_tests))
        add_finding (self, key, finding);
      g_hash_table_remove (counts, value);
    }
}

static int
compare_points (gconstpointer a, gconstpointer b, gpointer axis)
{
  return CAPTURE_COMPARE (((const Point *) a)->coordinates[GPOINTER_TO_UINT (axis)],
                          ((const Point *) b)->coordinates[GPOINTER_TO_UINT (axis)]);
}

/* Sorts @points along @axis, and replaces that coordinate by its rank minus the mean rank. Ties share theirs.
 */
static void
rank_points (GArray *points, guint axis)
{
  g_array_sort_with_data (points, compare_points, GUINT_TO_POINTER (axis));

  Point *all = &g_array_index (points, Point, 0);
  for (guint first = 0, end = 0; first < points->len; first = end)
    {
      while (end < points->len && all[end].coordinates[axis] == all[first].coordinates[axis])
        end++;
      for (guint i = first; i < end; i++)
        all[i].coordinates[axis] = ((double) first + end - points->len) / 2;
    }
}

/* Returns 0 if either coordinate is constant. */
static double
compute_correlation (const GArray *points, guint first_axis, guint second_axis)
{
  double xy = 0;
  double xx = 0;
  double yy = 0;

  for (guint i = 0; i < points->len; i++)
    {
      const double *coordinates = g_array_index (points, Point, i).coordinates;

      xy += coordinates[first_axis] * coordinates[second_axis];
      xx += coordinates[first_axis] * coordinates[first_axis];
      yy += coordinates[second_axis] * coordinates[second_axis];
    }

  return xx > 0 && yy > 0 ? CLAMP (xy / sqrt (xx * yy), -1, 1) : 0;
}

static int64_t
compute_median_duration (const GArray *points, guint first, guint count)
{
  g_autoptr (GArray) durations = g_array_sized_new (false, false, sizeof (int64_t), count);

  for (guint i = first; i < first + count; i++)
    g_array_append_val (durations, g_array_index (points, Point, i).duration_ns);

  return compute_median (durations);
}

/* @excluded is a value whose spans are left out, or null. */
static GArray *
list_points (const Analysis *self, const CaptureValue *excluded)
{
  GArray *points = g_array_new (false, false, sizeof (Point));

  for (guint i = 0; i < self->observations->len; i++)
    {
      const Observation *observation = get_observation (self, i);
      double number = observation->value != nullptr && capture_value_is_number (observation->value)
                          ? capture_value_to_double (observation->value)
                          : NAN;
      Point point = { observation->value,
                      { (double) observation->span->start_ns, (double) observation->duration_ns, number },
                      observation->duration_ns };

      if (observation->is_sampled && isfinite (number) &&
          (excluded == nullptr || !has_value (observation, excluded)))
        g_array_append_val (points, point);
    }

  return points;
}

/* Returns false unless the duration follows the selected key significantly. */
static bool
test_correlation (const Analysis *self, const CaptureValue *excluded, CaptureAttributeFinding *finding)
{
  g_autoptr (GArray) points = list_points (self, excluded);

  if (points->len < MIN_CORRELATED_SPANS)
    return false;

  for (guint axis = AXIS_START; axis <= AXIS_VALUE; axis++)
    rank_points (points, axis);

  /* A drift in the durations correlates with whatever else drifts, so the start time is partialled out. */
  double correlation = compute_correlation (points, AXIS_VALUE, AXIS_DURATION);
  double value_drift = compute_correlation (points, AXIS_VALUE, AXIS_START);
  double duration_drift = compute_correlation (points, AXIS_DURATION, AXIS_START);
  if (fabs (value_drift) > MAX_TIME_CORRELATION || fabs (duration_drift) >= 1 ||
      fabs (correlation) < MIN_CORRELATION)
    return false;

  double partial = (correlation - value_drift * duration_drift) /
                   sqrt ((1 - value_drift * value_drift) * (1 - duration_drift * duration_drift));
  double strength = MIN (fabs (correlation), correlation > 0 ? partial : -partial);
  if (strength < MIN_CORRELATION)
    return false;

  /* Fisher's transformation, with Fieller's variance for ranks, and the Chernoff bound of both normal tails.
   */
  double z = atanh (MIN (strength, 0.9999)) * sqrt ((points->len - 4) / 1.06);
  guint quarter = points->len / 4;
  *finding = (CaptureAttributeFinding){
    .kind = CAPTURE_FINDING_CORRELATION,
    .log_p = G_LN2 - z * z / 2,
    .correlation = correlation,
    .low_value = *g_array_index (points, Point, quarter / 2).value,
    .high_value = *g_array_index (points, Point, points->len - 1 - quarter / 2).value,
    .low_duration_ns = compute_median_duration (points, 0, quarter),
    .high_duration_ns = compute_median_duration (points, points->len - quarter, quarter),
  };

  int64_t slower_ns = correlation > 0 ? finding->high_duration_ns : finding->low_duration_ns;
  int64_t faster_ns = correlation > 0 ? finding->low_duration_ns : finding->high_duration_ns;
  return finding->log_p < log (SIGNIFICANCE_LEVEL / self->n_keys) &&
         (double) slower_ns >= MIN_DURATION_RATIO * (double) MAX (faster_ns, 1);
}

/* One slow value at either end of a number's range also gives a correlation, so it must hold without the
 * shared values. */
static void
analyze_key (Analysis *self, const char *key)
{
  guint first_shared = self->findings->len;
  CaptureAttributeFinding correlation;
  CaptureAttributeFinding without_shared;

  select_key (self, key);
  find_shared_values (self, key);
  if (!test_correlation (self, nullptr, &correlation))
    return;

  for (guint i = first_shared; i < self->findings->len; i++)
    if (!test_correlation (self, &g_array_index (self->findings, CaptureAttributeFinding, i).value,
                           &without_shared))
      return;

  add_finding (self, key, correlation);
}

static void
clear_finding (gpointer data)
{
  CaptureAttributeFinding *finding = data;

  g_free (finding->key);
  g_free ((gpointer) finding->value.text);
}

static int
compare_findings (gconstpointer a, gconstpointer b)
{
  const CaptureAttributeFinding *x = a;
  const CaptureAttributeFinding *y = b;

  return x->kind != y->kind ? CAPTURE_COMPARE (x->kind, y->kind) : CAPTURE_COMPARE (x->log_p, y->log_p);
}

GArray *
capture_stats_list_attribute_findings (CaptureStats *scope,
                                       const CaptureEvent *event,
                                       GCancellable *cancellable,
                                       GError **error)
{
  const CaptureEventStats *event_stats = capture_stats_find_event (scope, event->id);
  uint64_t n_spans = event_stats != nullptr ? event_stats->figures.count : 0;
  g_autoptr (GArray) findings = g_array_new (false, false, sizeof (CaptureAttributeFinding));

  g_array_set_clear_func (findings, clear_finding);
  if (n_spans < 2 * (uint64_t) MIN_SHARING)
    return g_steal_pointer (&findings);

  /* Most events have no attributes, and each of the slowest spans may cost a block to decode. */
  g_autoptr (GPtrArray) probed = capture_stats_list_spans (scope, event, nullptr, CAPTURE_TOWARDS_FASTER,
                                                           N_PROBED_SPANS, cancellable, error);
  if (probed == nullptr)
    return nullptr;

  g_autoptr (GPtrArray) probed_keys = list_keys (probed);
  if (probed_keys->len == 0)
    return g_steal_pointer (&findings);

  g_autoptr (GPtrArray) slowest =
      capture_stats_list_spans (scope, event, nullptr, CAPTURE_TOWARDS_FASTER,
                                (guint) MIN (n_spans / 2, MAX_SLOWEST), cancellable, error);
  if (slowest == nullptr)
    return nullptr;

  g_autoptr (GPtrArray) sample =
      capture_stats_sample_spans (scope, event, SAMPLE_SIZE, 0, cancellable, error);
  if (sample == nullptr)
    return nullptr;

  g_autoptr (GPtrArray) keys = list_keys (slowest);
  g_autoptr (GArray) observations = g_array_new (false, false, sizeof (Observation));
  Analysis self = { observations, slowest->len, sample->len, n_spans, keys->len, findings };
  add_observations (&self, slowest, sample);
  for (guint i = 0; i < keys->len; i++)
    analyze_key (&self, keys->pdata[i]);

  g_array_sort (findings, compare_findings);
  g_array_set_size (findings, MIN (findings->len, MAX_FINDINGS));
  return g_steal_pointer (&findings);
}
