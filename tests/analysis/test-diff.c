/* Compares synthetic runs whose true changes are known. */
#include "report/capture-diff-check.h"
#include "support.h"

#include <math.h>

#define N_STAGES 5
#define N_LEAVES 44 /* with the stages and the frame, 50 events */
#define REGRESSED_LEAF 17

/* The parameters of a program, including its injected regressions. */
typedef struct
{
  guint n_frames;
  double leaf_factor;  /* of the regressed leaf's duration */
  double stage_factor; /* of the self time of that leaf's stage */
  guint n_extra_calls; /* of the regressed leaf, in each frame */
  bool is_in_phases;   /* each leaf makes all of its calls consecutively */
} Program;

/* The random state of one run. */
typedef struct
{
  GRand *random;
  CaptureWriter *writer;
  int64_t now_ns;
  double drift;
  double run_factors[N_LEAVES];
  guint sites[N_LEAVES];
} Run;

static double
draw_normal (GRand *random)
{
  return sqrt (-2 * log (1 - g_rand_double (random))) * cos (2 * G_PI * g_rand_double (random));
}

/* Advances the time by a skewed duration, scaled by the machine's current speed, with occasional long
 * interruptions. */
static void
advance_time (Run *run, double typical_ns)
{
  double ns = typical_ns * exp (0.2 * draw_normal (run->random) + run->drift);

  if (g_rand_int_range (run->random, 0, 500) == 0)
    ns += 5 * typical_ns / pow (1 - g_rand_double (run->random), 1 / 1.5);
  run->now_ns += (int64_t) ns;
}

static guint
add_numbered_site (CaptureWriter *writer, const char *kind, guint number)
{
  g_autofree char *name = g_strdup_printf ("%s%u", kind, number);

  return support_add_site (writer, CAPTURE_EVENT_ZONE, name);
}

static void
run_leaf (Run *run, const Program *program, guint leaf)
{
  /* The speed drifts by about 1.5 %, with a correlation time of a tenth of the run. */
  double correlation = 1 - 10.0 / (program->n_frames * N_LEAVES);

  run->drift =
      correlation * run->drift + 0.015 * sqrt (1 - correlation * correlation) * draw_normal (run->random);
  for (guint i = 0; i <= (leaf == REGRESSED_LEAF ? program->n_extra_calls : 0); i++)
    {
      capture_writer_begin_zone (run->writer, 0, run->sites[leaf], run->now_ns);
      advance_time (run, (2000 + 500 * leaf) * run->run_factors[leaf] *
                             (leaf == REGRESSED_LEAF ? program->leaf_factor : 1));
      capture_writer_end_zone (run->writer, 0, run->sites[leaf], run->now_ns);
    }
}

static void
run_frame (Run *run, const Program *program, const guint *sites)
{
  capture_writer_begin_zone (run->writer, 0, sites[N_STAGES], run->now_ns);
  for (guint stage = 0; stage < N_STAGES; stage++)
    {
      capture_writer_begin_zone (run->writer, 0, sites[stage], run->now_ns);
      advance_time (run, 3000 * (stage == REGRESSED_LEAF % N_STAGES ? program->stage_factor : 1));
      for (guint leaf = stage; leaf < N_LEAVES; leaf += N_STAGES)
        run_leaf (run, program, leaf);
      capture_writer_end_zone (run->writer, 0, sites[stage], run->now_ns);
    }
  capture_writer_end_zone (run->writer, 0, sites[N_STAGES], run->now_ns);
}

static CaptureTrace *
finish_trace (CaptureWriter *writer, int64_t end_ns)
{
  g_assert_true (capture_writer_flush (writer, end_ns, nullptr));
  return capture_trace_ref (capture_writer_get_trace (writer));
}

static CaptureTrace *
record_program (const Program *program, guint32 seed)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (seed);
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  Run run = { random, writer, .drift = 0.015 * draw_normal (random) };
  guint sites[N_STAGES + 1];

  for (guint i = 0; i <= N_STAGES; i++)
    sites[i] = add_numbered_site (writer, i < N_STAGES ? "stage" : "frame", i % N_STAGES);
  for (guint i = 0; i < N_LEAVES; i++)
    {
      run.sites[i] = add_numbered_site (writer, "leaf", i);
      run.run_factors[i] = exp (0.005 * draw_normal (random));
    }

  for (guint i = 0; i < program->n_frames * (program->is_in_phases ? N_LEAVES : 1); i++)
    if (program->is_in_phases)
      run_leaf (&run, program, i / program->n_frames);
    else
      run_frame (&run, program, sites);

  return finish_trace (writer, run.now_ns);
}

static CaptureDiff *
compare_traces (CaptureTrace *before, CaptureTrace *after)
{
  return capture_diff_new (&(CaptureDiffInput){ before, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX }, 1,
                           &(CaptureDiffInput){ after, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX }, 1, nullptr,
                           nullptr);
}

static CaptureDiff *
compare_with_baseline (Program regressed, guint32 seed)
{
  Program baseline = { regressed.n_frames, 1, 1, .is_in_phases = regressed.is_in_phases };
  g_autoptr (CaptureTrace) before = record_program (&baseline, 2 * seed);
  g_autoptr (CaptureTrace) after = record_program (&regressed, 2 * seed + 1);

  return compare_traces (before, after);
}

static bool
reports_change (const CaptureDiff *diff)
{
  return capture_diff_report_check (&(CaptureDiffReport){ diff, .limit = 0.05 }).outcome ==
         CAPTURE_OUTCOME_FAILED;
}

static const CaptureDiffRow *
get_first (const GPtrArray *rows)
{
  return g_ptr_array_index (rows, 0);
}

static const CaptureDiffRow *
find_event (const CaptureDiff *diff, const char *name)
{
  return capture_diff_find (diff, nullptr, &(CaptureEvent){ .group = "", .name = name });
}

static void
test_no_change_has_few_false_positives (void)
{
  static const guint lengths[] = { 3, 12, 100, 400, 1500 };
  guint n_reported = 0;
  guint n_verdicts = 0;

  for (guint32 seed = 0; seed < 100; seed++)
    {
      g_autoptr (CaptureDiff) diff = compare_with_baseline ((Program){ lengths[seed % 5], 1, 1 }, seed);

      n_reported += reports_change (diff);
      n_verdicts += capture_diff_row_has_changed (get_first (diff->events));
    }

  g_test_message ("Of 100 pairs, %u were reported as regressions and %u had some verdict", n_reported,
                  n_verdicts);
  g_assert_cmpuint (n_reported, <=, 5);
}

static void
test_injected_regression_is_first (void)
{
  guint n_reported = 0;

  for (guint32 seed = 0; seed < 20; seed++)
    {
      g_autoptr (CaptureDiff) diff = compare_with_baseline ((Program){ 2000, 1.1, 1 }, seed);
      const CaptureDiffRow *first = get_first (diff->events);
      const CaptureChange *change = &first->changes[first->measure];

      g_assert_cmpuint (diff->events->len, ==, 50);
      g_assert_cmpstr (first->event->name, ==, "leaf17");
      g_assert_cmpstr (get_first (diff->nodes)->event->name, ==, "leaf17");
      g_assert_true (change->low < 0.1 && 0.1 < change->high);
      n_reported += reports_change (diff);
    }

  g_test_message ("Of 20 regressions, %u were reported as regressions", n_reported);
  g_assert_cmpuint (n_reported, >=, 16);
}

static void
test_event_in_one_phase_uses_its_own_subranges (void)
{
  g_autoptr (CaptureDiff) diff = compare_with_baseline ((Program){ 1000, 1.3, 1, .is_in_phases = true }, 1);

  g_assert_cmpstr (get_first (diff->events)->event->name, ==, "leaf17");
  g_assert_true (reports_change (diff));
}

static void
test_cause_comes_before_its_parents (void)
{
  g_autoptr (CaptureDiff) slower = compare_with_baseline ((Program){ 500, 10, 1 }, 1);
  g_autoptr (CaptureDiff) more_calls = compare_with_baseline ((Program){ 500, 1, 1, .n_extra_calls = 9 }, 2);
  g_autoptr (CaptureDiff) slower_self = compare_with_baseline ((Program){ 500, 1, 1.5 }, 3);

  g_assert_cmpstr (get_first (slower->events)->event->name, ==, "leaf17");
  g_assert_cmpint (find_event (slower, "frame0")->verdict, ==, CAPTURE_VERDICT_SLOWER);
  g_assert_false (find_event (slower, "frame0")->is_cause);
  g_assert_false (find_event (slower, "stage2")->is_cause);

  g_assert_cmpstr (get_first (more_calls->events)->event->name, ==, "leaf17");
  g_assert_cmpint (get_first (more_calls->events)->verdict, ==, CAPTURE_VERDICT_MORE_OFTEN);
  g_assert_false (find_event (more_calls, "stage2")->is_cause);

  g_assert_cmpstr (get_first (slower_self->events)->event->name, ==, "stage2");
  g_assert_cmpint (get_first (slower_self->events)->measure, ==, CAPTURE_MEASURE_SELF);
}

/* One event, whose spans follow one another. */
static CaptureTrace *
record_durations (const int64_t *durations_ns, guint n_durations, guint n_repeats)
{
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  guint site = add_numbered_site (writer, "step", 0);
  int64_t now_ns = 0;

  for (guint i = 0; i < n_durations * n_repeats; i++)
    {
      capture_writer_begin_zone (writer, 0, site, now_ns);
      capture_writer_end_zone (writer, 0, site, now_ns += durations_ns[i / n_repeats]);
    }

  return finish_trace (writer, now_ns);
}

static void
test_interval_is_students (void)
{
  /* Ranges of one run have no allowance for the machine. */
  g_autoptr (CaptureTrace) trace =
      record_durations ((int64_t[]){ 990000, 1000000, 1010000, 1980000, 2000000, 2020000 }, 6, 1);
  g_autoptr (CaptureDiff) diff =
      capture_diff_new (&(CaptureDiffInput){ trace, -1, 3000000 }, 1,
                        &(CaptureDiffInput){ trace, 3000000, 9000000 }, 1, nullptr, nullptr);
  const CaptureChange *changes = get_first (diff->events)->changes;

  /* Each mean's relative error is 0.01 / √3. With 4 degrees of freedom, 97.5 % of t lies within ±3.4954. */
  g_assert_cmpfloat_with_epsilon (changes[CAPTURE_MEASURE_MEAN].low, 2 * exp (-3.4954 * sqrt (2e-4 / 3)) - 1,
                                  1e-5);
  g_assert_cmpfloat_with_epsilon (changes[CAPTURE_MEASURE_MEAN].high, 2 * exp (3.4954 * sqrt (2e-4 / 3)) - 1,
                                  1e-5);
  g_assert_cmpint (changes[CAPTURE_MEASURE_P99].trend, ==, CAPTURE_TREND_UNKNOWN);
}

static void
test_bucket_edge_is_no_change (void)
{
  g_autoptr (CaptureTrace) before = record_durations ((int64_t[]){ 60000, 65535, 70000 }, 3, 1);
  g_autoptr (CaptureTrace) after = record_durations ((int64_t[]){ 60000, 65536, 70000 }, 3, 1);
  g_autoptr (CaptureTrace) many_before = record_durations ((int64_t[]){ 65535 }, 1, 5000);
  g_autoptr (CaptureTrace) many_after = record_durations ((int64_t[]){ 65536, 65536, 65536, 66500 }, 4, 1250);
  g_autoptr (CaptureDiff) few = compare_traces (before, after);
  g_autoptr (CaptureDiff) many = compare_traces (many_before, many_after);
  const CaptureChange *median = &get_first (many->events)->changes[CAPTURE_MEASURE_MEDIAN];

  g_assert_cmpint (get_first (few->events)->verdict, ==, CAPTURE_VERDICT_NOISE);
  g_assert_cmpfloat (median->change, >, 0.005);
  g_assert_cmpfloat (median->low, <=, 1.0 / 65535);
}

/* If the spans were treated as independent, this 4 % would be significant. */
static void
test_slow_subrange_is_noise (void)
{
  g_autoptr (CaptureTrace) before = record_durations ((int64_t[]){ 1000 }, 1, 50000);
  g_autoptr (CaptureTrace) after = record_durations ((int64_t[]){ 1000, 1000, 1200, 1000, 1000 }, 5, 10000);
  g_autoptr (CaptureDiff) diff = compare_traces (before, after);
  const CaptureDiffRow *row = get_first (diff->events);

  g_assert_cmpfloat_with_epsilon (row->changes[CAPTURE_MEASURE_MEAN].change, 0.04, 1e-9);
  g_assert_cmpint (row->verdict, ==, CAPTURE_VERDICT_NOISE);
}

static void
test_huge_outlier_is_inconclusive (void)
{
  int64_t durations_ns[1000];
  g_autoptr (CaptureTrace) before = record_durations ((int64_t[]){ 1000 }, 1, G_N_ELEMENTS (durations_ns));
  g_autoptr (CaptureTrace) after = nullptr;
  g_autoptr (CaptureDiff) diff = nullptr;

  for (guint i = 0; i < G_N_ELEMENTS (durations_ns); i++)
    durations_ns[i] = i == 300 ? 100000000 : 1000;
  after = record_durations (durations_ns, G_N_ELEMENTS (durations_ns), 1);
  diff = compare_traces (before, after);

  g_assert_cmpfloat (get_first (diff->events)->changes[CAPTURE_MEASURE_MEAN].change, >, 99);
  g_assert_cmpint (get_first (diff->events)->verdict, ==, CAPTURE_VERDICT_INCONCLUSIVE);
}

static CaptureDiff *
compare_with_complement (CaptureTrace *trace, int64_t from_ns, int64_t to_ns)
{
  return capture_diff_new (&(CaptureDiffInput){ trace, from_ns, to_ns, .is_outside = true }, 1,
                           &(CaptureDiffInput){ trace, from_ns, to_ns }, 1, nullptr, nullptr);
}

static void
test_range_against_its_complement (void)
{
  g_autoptr (CaptureTrace) trace = record_durations ((int64_t[]){ 1000, 3000, 1000 }, 3, 100);
  g_autoptr (CaptureDiff) diff = compare_with_complement (trace, 100000, 400000);
  const CaptureDiffRow *row = get_first (diff->events);

  g_assert_cmpint (row->verdict, ==, CAPTURE_VERDICT_SLOWER);
  g_assert_cmpfloat_with_epsilon (row->changes[CAPTURE_MEASURE_MEAN].change, 2, 1e-9);

  /* 200 in 200 µs, and 100 in 300 µs. */
  g_assert_cmpfloat_with_epsilon (row->changes[CAPTURE_MEASURE_COUNT].values[CAPTURE_BEFORE], 300, 0.01);
  g_assert_cmpfloat (row->changes[CAPTURE_MEASURE_COUNT].values[CAPTURE_AFTER], ==, 100);
  g_assert_cmpfloat_with_epsilon (row->changes[CAPTURE_MEASURE_COUNT].change, -2.0 / 3, 1e-4);
  g_assert_cmpfloat_with_epsilon (row->changes[CAPTURE_MEASURE_TOTAL].change, 0, 1e-4);
}

/* Of every 100 ms, "work0" takes the first 90 in spans of 1 ms, and "stall0" the rest in one span. */
static void
test_event_that_fills_a_short_range_is_first (void)
{
  static const int64_t ranges_ms[][2] = { { 190, 200 }, { 192, 198 }, { 189, 201 } };
  g_autoptr (CaptureWriter) writer = support_new_writer (nullptr);
  guint sites[] = { add_numbered_site (writer, "work", 0), add_numbered_site (writer, "stall", 0) };
  int64_t now_ns = 0;

  for (guint i = 0; i < 10 * 91; i++)
    {
      bool is_stall = i % 91 == 90;

      capture_writer_begin_zone (writer, 0, sites[is_stall], now_ns);
      capture_writer_end_zone (writer, 0, sites[is_stall], now_ns += is_stall ? 10000000 : 1000000);
    }

  g_autoptr (CaptureTrace) trace = finish_trace (writer, now_ns);
  for (guint i = 0; i < G_N_ELEMENTS (ranges_ms); i++)
    {
      double length_ns = (double) (ranges_ms[i][1] - ranges_ms[i][0]) * 1e6;
      g_autoptr (CaptureDiff) diff =
          compare_with_complement (trace, ranges_ms[i][0] * 1000000, ranges_ms[i][1] * 1000000);
      const CaptureDiffRow *first = get_first (diff->events);

      g_assert_cmpstr (first->event->name, ==, "stall0");
      g_assert_true (capture_diff_row_has_changed (first) && first->impact_ns > 0);
      g_assert_cmpfloat (first->changes[CAPTURE_MEASURE_TOTAL].values[CAPTURE_AFTER], ==,
                         fmin (length_ns, 1e7));
      g_assert_cmpfloat_with_epsilon (
          find_event (diff, "work0")->changes[CAPTURE_MEASURE_TOTAL].values[CAPTURE_BEFORE] / length_ns, 0.9,
          0.01);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);

  g_test_add_func ("/diff/interval-is-students", test_interval_is_students);
  g_test_add_func ("/diff/bucket-edge-is-no-change", test_bucket_edge_is_no_change);
  g_test_add_func ("/diff/slow-subrange-is-noise", test_slow_subrange_is_noise);
  g_test_add_func ("/diff/huge-outlier-is-inconclusive", test_huge_outlier_is_inconclusive);
  g_test_add_func ("/diff/range-against-its-complement", test_range_against_its_complement);
  g_test_add_func ("/diff/event-that-fills-a-short-range-is-first",
                   test_event_that_fills_a_short_range_is_first);
  g_test_add_func ("/diff/cause-comes-before-its-parents", test_cause_comes_before_its_parents);
  g_test_add_func ("/diff/event-in-one-phase-uses-its-own-subranges",
                   test_event_in_one_phase_uses_its_own_subranges);
  g_test_add_func ("/diff/no-change-has-few-false-positives", test_no_change_has_few_false_positives);
  g_test_add_func ("/diff/injected-regression-is-first", test_injected_regression_is_first);

  return g_test_run ();
}
