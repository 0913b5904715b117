/* Tests which short names select an event. */
#include "format/capture-event-name.h"

static void
test_short_names (void)
{
  static const struct
  {
    const char *name;
    const char *accepted[6];
    const char *rejected[4];
  } cases[] = {
    { "db::Index::query(db::Key const&) const &&",
      { "query", "Index::query", "db::Index::query", "query(db::Key const&)" },
      { "uery", "Index", "Key", "" } },
    { "Box<T>::area() const [with T = std::vector<int>]",
      { "area", "Box::area", "Box<T>::area" },
      { "Box" } },
    { "geo::twice<std::pair<int, int> >(int)",
      { "twice", "geo::twice", "twice<std::pair<int, int> >" },
      { "pair" } },
    { "encode<int>(int) requires ((sizeof (int))>(1))", { "encode", "encode<int>", "encode<int>(int)" } },
    { "app::label[abi:cxx11]()", { "label", "app::label" } },
    { "Box<int>::operator<(Box<int> const&) const", { "operator<", "Box::operator<" }, { "operator" } },
    { "Functor::operator()(int)", { "operator()", "Functor::operator()" }, { "operator" } },
    { "Table::operator[](int)", { "operator[]" }, { "operator" } },
    { "Job::~Job()", { "~Job" }, { "Job" } },
    { "main::{lambda()#1}::operator()() const", { "operator()" }, { "main" } },
    { "compare [net/sort.c:12]", { "compare" }, { "c", "sort" } },
    { "db.Store.load", { "load", "Store.load" }, { "Store", "db" } },
    { "db.outer.<locals>.<lambda>", { "<lambda>", "outer.<locals>.<lambda>" }, { "outer" } },
    { "parse request", { "parse request" }, { "request", "parse" } },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *expected_identifier = capture_name_dup_identifier (cases[i].name);

      g_test_message ("%s", cases[i].name);
      for (guint j = 0; j < G_N_ELEMENTS (cases[i].accepted) && cases[i].accepted[j] != nullptr; j++)
        {
          g_autofree char *identifier = capture_name_dup_identifier (cases[i].accepted[j]);

          g_assert_true (capture_name_has_short_name (cases[i].name, cases[i].accepted[j]));
          g_assert_cmpstr (identifier, ==, expected_identifier);
        }
      for (guint j = 0; j < G_N_ELEMENTS (cases[i].rejected) && cases[i].rejected[j] != nullptr; j++)
        g_assert_false (capture_name_has_short_name (cases[i].name, cases[i].rejected[j]));
    }
}

static void
test_stats_find_an_event_by_name (void)
{
  const CaptureEvent events[] = { { 0, CAPTURE_EVENT_ZONE, "", "Audio::update()" },
                                  { 1, CAPTURE_EVENT_ZONE, "sim", "Physics::update()" },
                                  { 2, CAPTURE_EVENT_ZONE, "", "db.load" },
                                  { 3, CAPTURE_EVENT_ZONE, "", "load" } };
  const CaptureEventStats rows[] = { { &events[0] }, { &events[1] }, { &events[2] }, { &events[3] } };
  const CaptureStats stats = { .events =
                                   (const CaptureEventStats *[]){ &rows[0], &rows[1], &rows[2], &rows[3] },
                               .n_events = G_N_ELEMENTS (rows) };
  g_autoptr (GError) error = nullptr;

  g_assert_true (capture_stats_find_event_by_name (&stats, "load", nullptr) == &rows[3]);
  g_assert_true (capture_stats_find_event_by_name (&stats, "Audio::update", nullptr) == &rows[0]);
  g_assert_true (capture_stats_find_event_by_name (&stats, "sim/update", nullptr) == &rows[1]);
  g_assert_null (capture_stats_find_event_by_name (&stats, "render", nullptr));
  g_assert_null (capture_stats_find_event_by_name (&stats, "update", &error));
  g_assert_nonnull (strstr (error->message, "“Audio::update()”, “Physics::update()”"));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/event-name/short-names", test_short_names);
  g_test_add_func ("/event-name/stats-find-an-event-by-name", test_stats_find_an_event_by_name);

  return g_test_run ();
}
