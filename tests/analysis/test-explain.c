/* Explains spans of traces with fixed times, and checks the results against independently computed values. */
#include "model.h"
#include "analysis/capture-explain.h"

typedef struct
{
  CaptureWriter *writer;
  int64_t now_ns;
  CaptureStats *stats;
  CaptureExplanation *explanation;
} Fixture;

static void
set_up (Fixture *self, gconstpointer unused)
{
  self->writer = support_new_writer (nullptr);
  capture_writer_add_thread (self->writer, 0, 2, "other", 0);
}

static void
tear_down (Fixture *self, gconstpointer unused)
{
  g_clear_pointer (&self->explanation, capture_explanation_free);
  g_clear_pointer (&self->stats, capture_stats_unref);
  capture_writer_free (self->writer);
}

static guint
get_site (Fixture *self, CaptureEventKind kind, char name)
{
  return capture_writer_add_site (self->writer, kind, "", (char[]){ name, '\0' }, "app.c", (guint) name, "f");
}

/* Runs @script on the main thread @n_times. A lowercase letter begins a zone and its uppercase ends it, a
 * number advances the time, "|" is a frame, "[" and "]" delimit an async span, and "<" and ">" a zone of the
 * other thread. */
static void
run_script (Fixture *self, guint n_times, const char *script)
{
  for (guint i = 0; i < n_times; i++)
    for (char *at = (char *) script; *at != '\0';)
      {
        char c = *at;

        if (g_ascii_isdigit (c))
          self->now_ns += g_ascii_strtoll (at, &at, 10);
        else
          at++;

        if (g_ascii_isalpha (c))
          (g_ascii_islower (c) ? capture_writer_begin_zone : capture_writer_end_zone) (
              self->writer, 0, get_site (self, CAPTURE_EVENT_ZONE, g_ascii_tolower (c)), self->now_ns);
        else if (c == '<' || c == '>')
          (c == '<' ? capture_writer_begin_zone : capture_writer_end_zone) (
              self->writer, 1, get_site (self, CAPTURE_EVENT_ZONE, 'o'), self->now_ns);
        else if (c == '[' || c == ']')
          (c == '[' ? capture_writer_start_span : capture_writer_stop_span) (
              self->writer, 0, get_site (self, CAPTURE_EVENT_FREE, '['), self->now_ns);
        else if (c == '|')
          capture_writer_add_frame (self->writer, 0, get_site (self, CAPTURE_EVENT_FRAME, c), self->now_ns,
                                    0);
      }
}

static void
assert_parts_add_up (const CaptureExplanation *explanation)
{
  int64_t extra_ns = 0;
  int64_t self_ns = 0;

  for (guint i = 0; i < explanation->parts->len; i++)
    {
      const CaptureContribution *part = &g_array_index (explanation->parts, CaptureContribution, i);

      extra_ns += part->longer_ns + part->more_often_ns;
      self_ns += part->self_ns;

      /* If the other parts were wrong, the span's own would absorb more than their rounding errors. */
      if (part->event == nullptr)
        g_assert_cmpint (ABS (part->extra_ns - (part->self_ns - part->typical_self_ns)), <=,
                         explanation->parts->len + 1);
    }

  g_assert_cmpint (extra_ns, ==, explanation->duration_ns - explanation->typical_ns);
  g_assert_cmpint (self_ns, ==, explanation->duration_ns);
}

/* Explains the longest span of the event, open or not, while the trace still grows. */
static void
assert_explanation (Fixture *self, const char *name, int64_t typical_ns, const char *expected)
{
  static const char *const causes[] = { "longer", "more", "unusual", "shorter", "less" };
  g_autoptr (GString) text = g_string_new (nullptr);
  g_autoptr (CaptureBaseline) typical = nullptr;
  g_autoptr (CaptureSpan) span = nullptr;

  g_assert_true (capture_writer_flush (self->writer, self->now_ns, nullptr));
  self->stats = support_query_writer (self->writer);
  span = support_pick_span (self->stats, name, 0, self->now_ns);
  typical = capture_baseline_new (self->stats, span->site->event, nullptr, nullptr);
  self->explanation = capture_baseline_explain (typical, span, nullptr, nullptr);

  for (guint i = 0; i < self->explanation->parts->len; i++)
    {
      const CaptureContribution *part = &g_array_index (self->explanation->parts, CaptureContribution, i);

      if (part->extra_ns != 0)
        g_string_append_printf (text, "%s%s %+d %s", text->len > 0 ? ", " : "",
                                part->event != nullptr ? part->event->name : "self", (int) part->extra_ns,
                                causes[part->effect]);
    }

  g_assert_cmpstr (text->str, ==, expected);
  g_assert_cmpint (self->explanation->typical_ns, ==, typical_ns);
  assert_parts_add_up (self->explanation);
}

/* The script @slow_script runs once, after 50 runs of @typical_script. */
static const struct ScriptCase
{
  const char *path;
  const char *typical_script;
  const char *slow_script;
  int64_t typical_ns;
  const char *expected;
} script_cases[] = {
  { "/explain/calls-missing-from-baseline-are-unusual", "a 10 A", "a 10 b 5 c 500 C B A", 10,
    "c +500 unusual, b +5 unusual" },
  { "/explain/faster-of-two-is-the-baseline", "", "a b 700 B A a b 10 B A", 10, "b +690 longer" },
  { "/explain/unfinished-span-is-explained-so-far", "a b 10 B c 20 C A", "a b 5000", 30,
    "b +4990 longer, c -20 less" },
  { "/explain/first-span-is-attributed-while-open", "", "a 5 b 70 B", 0, "b +70 unusual, self +5 longer" },
};

static void
test_script (Fixture *self, gconstpointer data)
{
  const struct ScriptCase *script_case = data;

  run_script (self, 50, script_case->typical_script);
  run_script (self, 1, script_case->slow_script);
  assert_explanation (self, "a", script_case->typical_ns, script_case->expected);
}

#define FIRST_PART(self) (&g_array_index ((self)->explanation->parts, CaptureContribution, 0))

static void
test_grandchild (Fixture *self, gconstpointer unused)
{
  run_script (self, 500, "a 10 b 20 c 30 C B d 40 D A");
  run_script (self, 1, "a 13 b 20 c 9030 C B d 35 D A");
  run_script (self, 500, "a 10 b 20 c 30 C B d 40 D A");
  assert_explanation (self, "a", 100, "c +9000 longer, self +3 longer, d -5 shorter");

  g_assert_cmpint (FIRST_PART (self)->longest->start_ns, ==, 50033);
  g_assert_cmpuint (FIRST_PART (self)->path->len, ==, 1);
  g_assert_cmpstr (((CaptureEvent *) FIRST_PART (self)->path->pdata[0])->name, ==, "b");
}

/* Nearly all the time is in c, but the number of calls per b is unchanged. */
static void
test_more_often (Fixture *self, gconstpointer unused)
{
  run_script (self, 50, "a b 1 c 99 C B b 1 c 99 C B d 7 D A");
  run_script (self, 1, "a");
  run_script (self, 29, "b 1 c 99 C B");
  run_script (self, 1, "b 1 c 149 C B A");
  assert_explanation (self, "a", 207, "b +2800 more, c +50 longer, d -7 less");

  g_assert_cmpuint (FIRST_PART (self)->count, ==, 30);
  g_assert_cmpfloat (FIRST_PART (self)->typical_count, ==, 2);
}

static void
test_many_outliers (Fixture *self, gconstpointer unused)
{
  run_script (self, 2000, "a b 10 B A a b 10 B A a b 90000 B A");
  run_script (self, 1, "a b 100010 B A");
  assert_explanation (self, "a", 10, "b +100000 longer");
}

static void
test_recursion (Fixture *self, gconstpointer unused)
{
  run_script (self, 50, "a 10 b 5 B A");
  run_script (self, 1, "a 10 b 5 B a 10 b 5 B a 10 b 805 B A A A");
  assert_explanation (self, "a", 15, "b +810 longer, a +20 unusual");

  g_assert_cmpint (capture_span_get_duration_ns (FIRST_PART (self)->longest), ==, 805);
  g_assert_cmpint (capture_span_get_duration_ns (FIRST_PART (self)[1].longest), ==, 830);
}

static void
test_nested_subject (Fixture *self, gconstpointer unused)
{
  run_script (self, 50, "m b 3 B a b 10 B A M");
  run_script (self, 1, "b 5 n a b 400 B A N B");
  assert_explanation (self, "a", 10, "b +390 longer");
  g_assert_cmpint (capture_span_get_duration_ns (FIRST_PART (self)->longest), ==, 400);
}

static void
test_only_span (Fixture *self, gconstpointer unused)
{
  run_script (self, 1, "a 5 b 70 B A");
  assert_explanation (self, "a", 0, "b +70 unusual, self +5 longer");
  g_assert_false (self->explanation->has_typical);
}

static void
test_frame (Fixture *self, gconstpointer unused)
{
  run_script (self, 1, "m |");
  run_script (self, 50, "1 a 10 b 20 B A |");
  run_script (self, 1, "1 a 10 b 620 B A | 1 M");
  assert_explanation (self, "|", 31, "b +600 longer");
}

static void
test_async_span (Fixture *self, gconstpointer unused)
{
  run_script (self, 50, "[ a 10 A ]");
  run_script (self, 1, "[ b 500 B ]");
  assert_explanation (self, "[", 10, "self +490 longer");

  g_assert_cmpstr (g_array_index (self->explanation->meanwhile, CaptureActivity, 0).event->name, ==, "b");
}

static void
test_concurrent_activity (Fixture *self, gconstpointer unused)
{
  const CaptureActivity *activities;

  run_script (self, 90, "a 100 A");
  run_script (self, 1, "a 250 < 750 > A");
  assert_explanation (self, "a", 100, "self +900 longer");

  activities = &g_array_index (self->explanation->meanwhile, CaptureActivity, 0);
  g_assert_cmpuint (self->explanation->meanwhile->len, ==, 2);
  g_assert_cmpuint (activities[0].thread, ==, 1);
  g_assert_cmpstr (activities[0].event->name, ==, "o");
  g_assert_cmpfloat (activities[0].share, ==, 0.75);
  g_assert_cmpfloat (activities[0].usual_share, ==, 0.075);
  g_assert_null (activities[1].event);
  g_assert_cmpint (activities[1].time_ns, ==, 250);
}

static void
test_random_runs (void)
{
  for (guint seed = 1; seed <= 20; seed++)
    {
      g_autoptr (CaptureWriter) writer = capture_writer_new (nullptr, nullptr);
      g_autoptr (GRand) random = g_rand_new_with_seed (seed);
      g_autoptr (Model) model = model_generate (writer, random, 3000, 100);
      g_autoptr (CaptureStats) stats = support_query_writer (writer);

      for (guint i = 0; i < stats->n_events; i++)
        {
          const CaptureEvent *event = stats->events[i]->event;
          g_autoptr (CaptureBaseline) typical = capture_baseline_new (stats, event, nullptr, nullptr);
          g_autoptr (GPtrArray) spans = capture_stats_sample_spans (stats, event, 4, 2, nullptr, nullptr);

          for (guint j = 0; j < spans->len; j++)
            {
              g_autoptr (CaptureExplanation) explanation =
                  capture_baseline_explain (typical, spans->pdata[j], nullptr, nullptr);

              assert_parts_add_up (explanation);
            }
        }
    }
}

int
main (int argc, char **argv)
{
  static const struct
  {
    const char *path;
    void (*run) (Fixture *self, gconstpointer unused);
  } tests[] = {
    { "/explain/slow-grandchild-is-named-itself", test_grandchild },
    { "/explain/child-called-more-often-is-named-before-what-it-calls", test_more_often },
    { "/explain/baseline-excludes-outliers", test_many_outliers },
    { "/explain/recursion-is-folded", test_recursion },
    { "/explain/ancestors-are-excluded", test_nested_subject },
    { "/explain/single-span-has-no-baseline", test_only_span },
    { "/explain/frame-has-the-zones-of-its-thread", test_frame },
    { "/explain/async-span-has-no-descendants", test_async_span },
    { "/explain/concurrent-activity-is-compared-with-baseline", test_concurrent_activity },
  };

  g_test_init (&argc, &argv, G_TEST_OPTION_ISOLATE_DIRS, nullptr);
  for (guint i = 0; i < G_N_ELEMENTS (tests); i++)
    g_test_add (tests[i].path, Fixture, nullptr, set_up, tests[i].run, tear_down);
  for (guint i = 0; i < G_N_ELEMENTS (script_cases); i++)
    g_test_add (script_cases[i].path, Fixture, &script_cases[i], set_up, test_script, tear_down);
  g_test_add_func ("/explain/parts-add-up-in-random-runs", test_random_runs);

  return g_test_run ();
}
