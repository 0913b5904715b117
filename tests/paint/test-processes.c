/* Tests lanes and tables with several processes, merged and per process, and the imbalance table. */
#include "session/core/pv-processes.h"
#include "session/tabs/pv-rows-text.h"
#include "session/tabs/pv-table.h"
#include "session/timeline/pv-row-locator.h"

#include "picture.h"

/* Adds a rank whose main thread runs "solve" for @solve_ms and then "barrier" until 50 ms. Returns the
 * thread. */
static guint
add_rank (CaptureWriter *writer, int rank, int solve_ms)
{
  guint process = capture_writer_add_process (writer, 100 + rank, "app", "far");
  guint thread = capture_writer_add_thread (writer, process, 100 + rank, "main", 0);

  capture_writer_label_process (writer, process, rank, -1);
  sample_add_zone (writer, thread, "solve", 0, solve_ms * MS);
  sample_add_zone (writer, thread, "barrier", solve_ms * MS, 50 * MS);

  return thread;
}

/* Processes 0, 1 and 2 are ranks 2, 0 and 1. Rank 0 has the async span "send" at 60-70 ms. Rank 1 is the
 * slowest, and its second thread, 3, runs "solve" at 60-65 ms. */
static void
write_job (CaptureWriter *writer)
{
  guint send = sample_add_site_of_kind (writer, CAPTURE_EVENT_FREE, "send");

  capture_writer_label_process (writer, 0, 2, -1);
  sample_add_zone (writer, 0, "solve", 0, 20 * MS);
  sample_add_zone (writer, 0, "barrier", 20 * MS, 50 * MS);
  add_rank (writer, 0, 10);
  add_rank (writer, 1, 40);
  capture_writer_start_span (writer, 1, send, 60 * MS);
  capture_writer_stop_span (writer, 1, send, 70 * MS);
  sample_add_zone (writer, capture_writer_add_thread (writer, 2, 7, "helper", 0), "solve", 60 * MS, 65 * MS);
  g_assert_true (capture_writer_flush (writer, 100 * MS, nullptr));
}

static void
write_thousand (CaptureWriter *writer)
{
  for (int rank = 999; rank >= 0; rank--)
    add_rank (writer, rank, rank == 617 ? 40 : 10);
  g_assert_true (capture_writer_flush (writer, 100 * MS, nullptr));
}

/* In @expected, a process heading is "[RANK]", and a lane whose label includes its process is "NAME@RANK". */
static void
assert_bands (Picture *picture, const char *expected)
{
  g_autoptr (GString) text = g_string_new (nullptr);

  for (const PvBand *band = picture->layout->bands; band < picture->layout->bands + picture->layout->n_bands;
       band++)
    {
      if (band->process != nullptr)
        g_string_append_printf (text, "[%d]", (int) band->process->rank);
      else if (band->group != nullptr)
        g_string_append_printf (text, "[%s]", band->group);
      else
        g_string_append (text, band->lane != nullptr ? band->lane->event->name : band->thread->name);

      if (band->shows_owner)
        g_string_append_printf (text, "@%d", (int) band->owner->rank);
      g_string_append_c (text, ' ');
    }

  g_assert_cmpstr (g_strchomp (text->str), ==, expected);
}

static const PvBand *
find_process_lane (Picture *picture, guint thread, const char *name)
{
  const PvLaneLayout *layout = picture->layout;

  return pv_lane_layout_find (
      layout, pv_lane_layout_choose_lane (layout, sample_find_event (layout->stats, name), thread));
}

static void
test_lanes_are_merged_or_per_process (Picture *picture, gconstpointer unused)
{
  g_autofree char *heading =
      pv_process_describe (picture->layout->stats, picture->layout->stats->processes[2]);

  g_assert_cmpstr (heading, ==, "rank 1 on far, app, pid 101");
  assert_bands (picture, "[app] solve barrier send");
  g_object_set (picture->lane_order, "view", "threads", nullptr);
  assert_bands (picture, "[0] main [1] main helper [2] main [] send");

  g_object_set (picture->lane_order, "per-process", true, nullptr);
  assert_bands (picture, "[0] main send [1] main helper [2] main");
  g_object_set (picture->lane_order, "sort", "time", nullptr);
  assert_bands (picture, "[1] main helper [0] main send [2] main");

  g_object_set (picture->lane_order, "view", "events", nullptr);
  assert_bands (picture, "solve@1 barrier@0 barrier@2 solve@2 solve@0 send@0 barrier@1");
  g_object_set (picture->lane_order, "sort", "first", nullptr);
  assert_bands (picture, "[0] solve barrier send [1] solve barrier [2] solve barrier");
  g_object_set (picture->lane_order, "filter", "rank 1", nullptr);
  assert_bands (picture, "[1] solve barrier");

  g_object_set (picture->lane_order, "filter", "", nullptr);
  pv_lane_order_set_state (picture->lane_order, find_process_lane (picture, 3, "solve")->id, PV_LANE_PINNED,
                           true);
  pv_lane_order_collapse_all (picture->lane_order, true);
  assert_bands (picture, "solve@1 [0] [1] [2]");
}

static void
test_process_lane_has_only_its_spans (Picture *picture, gconstpointer unused)
{
  g_autoptr (PvRowLocator) locator = pv_row_locator_new (picture->session);
  g_autoptr (CaptureSpan) span = nullptr;
  const PvBand *quick;
  const PvBand *slow;
  const CaptureRow *rows;
  guint n_rows;

  g_object_set (picture->lane_order, "per-process", true, nullptr);
  picture_paint (picture);
  quick = find_process_lane (picture, 1, "solve");
  slow = find_process_lane (picture, 2, "solve");
  g_assert_cmpuint (quick->n_rows, ==, 1);
  g_assert_cmpuint (slow->n_rows, ==, 2);
  g_assert_cmpint (slow->lane->figures.total_ns, ==, 45 * MS);
  assert_band_shows_event (picture, quick, 0, 50, "solve");
  g_assert_cmphex (picture_get_band_pixel (picture, quick, 0, 150), !=,
                   picture_get_event_color (picture, "solve"));
  assert_band_shows_event (picture, slow, 0, 350, "solve");

  span = pv_lanes_find_span (picture->layout->lanes, slow->lane->event->id, 60 * MS, 65 * MS, nullptr);
  pv_selection_set_span (pv_session_get_selection (picture->session), span);
  WAIT_UNTIL (!pv_row_locator_is_busy (locator));
  rows = pv_row_locator_get_rows (locator, &n_rows);
  g_assert_cmpuint (n_rows, ==, 3);
  g_assert_true (pv_row_equal (rows[2], (CaptureRow){ slow->id, 1 }));
}

static void
test_process_lanes_keep_their_ids (void)
{
  g_autoptr (CaptureWriter) writer = sample_new_writer (nullptr);
  g_autoptr (CaptureStats) before = nullptr;
  g_autoptr (CaptureStats) after = nullptr;
  g_autoptr (PvLanes) old = nullptr;
  g_autoptr (PvLanes) new = nullptr;
  const CaptureEvent *solve;

  add_rank (writer, 1, 10);
  g_assert_true (capture_writer_flush (writer, 50 * MS, nullptr));
  old = pv_lanes_new (before = support_query_writer (writer));
  solve = sample_find_event (before, "solve");
  g_assert_cmpuint (pv_lanes_find_process_lane (old, before->processes[0], solve), ==, PV_NO_LANE);

  sample_add_zone (writer, 0, "solve", 60 * MS, 70 * MS);
  g_assert_true (capture_writer_flush (writer, 100 * MS, nullptr));
  new = pv_lanes_new_from_previous (after = support_query_writer (writer), old);
  g_assert_cmpuint (pv_lanes_find_process_lane (new, after->processes[1], solve), ==,
                    pv_lanes_find_process_lane (old, before->processes[1], solve));
  g_assert_cmpuint (pv_lanes_get_n_rows (new, pv_lanes_find_process_lane (new, after->processes[0], solve)),
                    ==, 1);
}

static void
test_thousand_ranks_are_in_order (Picture *picture, gconstpointer unused)
{
  const PvBand *slow;

  g_assert_cmpuint (picture_find_lane (picture, "solve")->n_rows, ==, CAPTURE_LANE_MAX_ROWS);
  g_assert_cmpuint (picture_find_lane (picture, "solve")->n_full_rows, ==, 0);

  g_object_set (picture->lane_order, "per-process", true, nullptr);
  g_assert_cmpuint (picture->layout->n_bands, ==, 3000);
  for (gsize rank = 0; rank < 1000; rank++)
    g_assert_cmpint (picture->layout->bands[3 * rank].process->rank, ==, rank);

  g_object_set (picture->lane_order, "sort", "max", "filter", "solve", nullptr);
  picture_paint (picture);
  slow = picture->layout->bands;
  g_assert_cmpint (slow->owner->rank, ==, 617);
  assert_band_shows_event (picture, slow, 0, 350, "solve");
}

static const PvRows *
wait_for_rows (PvTable *table)
{
  WAIT_UNTIL (!pv_table_is_busy (table));
  return pv_table_get_rows (table);
}

#define assert_csv(table, columns, expected)                                                                 \
  assert_owned_string (pv_rows_to_csv (wait_for_rows (table), columns), expected)

static const PvRow *
get_selected (PvTable *table)
{
  const PvRows *rows = wait_for_rows (table);

  return pv_rows_get (rows, pv_table_get_selected (table));
}

static void
test_tree_by_process (Picture *picture, gconstpointer unused)
{
  PvSelection *selection = pv_session_get_selection (picture->session);
  g_autoptr (PvTable) table = pv_table_new (false, selection);
  CaptureStats *stats = picture->layout->stats;

  pv_table_set_stats (table, stats, false);
  pv_table_set_per_process (table, true);
  pv_table_set_shape (table, true, false);
  assert_csv (table, PV_COLUMN_BIT (PV_COLUMN_TIME) | PV_COLUMN_BIT (PV_COLUMN_SHARE),
              "depth,name,share,time_ns\n"
              "0,\"rank 0 on far, app, pid 100\",,100000000\n"
              "1,\"barrier\",0.4,40000000\n"
              "1,\"solve\",0.1,10000000\n"
              "1,\"Async spans\",,\n"
              "2,\"send\",0.1,10000000\n"
              "0,\"rank 1 on far, app, pid 101\",,200000000\n"
              "1,\"solve\",0.225,45000000\n"
              "1,\"barrier\",0.05,10000000\n"
              "0,\"rank 2 on host, sample, pid 42\",,100000000\n"
              "1,\"barrier\",0.3,30000000\n"
              "1,\"solve\",0.2,20000000\n");

  pv_selection_set (selection, sample_find_event (stats, "solve"), 0);
  pv_table_follow_selection (table);
  g_assert_cmpint (get_selected (table)->figures->time_ns, ==, 20 * MS);
  pv_selection_set (selection, sample_find_event (stats, "send"), PV_ANY_THREAD);
  pv_table_follow_selection (table);
  g_assert_cmpuint (get_selected (table)->depth, ==, 2);
  pv_table_select (table, 6);
  g_assert_cmpuint (pv_selection_get_thread (selection), ==, 2);
}

static void
test_statistics_by_process (Picture *picture, gconstpointer unused)
{
  PvSelection *selection = pv_session_get_selection (picture->session);
  g_autoptr (PvTable) table = pv_table_new (true, selection);
  guint columns =
      PV_COLUMN_BIT (PV_COLUMN_PROCESS) | PV_COLUMN_BIT (PV_COLUMN_COUNT) | PV_COLUMN_BIT (PV_COLUMN_TOTAL);

  pv_table_set_stats (table, picture->layout->stats, false);
  pv_table_set_filter (table, "solve");
  assert_csv (table, columns, "name,process,count,total_ns\n\"solve\",\"\",4,75000000\n");
  g_assert_true (wait_for_rows (table)->empty_columns & PV_COLUMN_BIT (PV_COLUMN_PROCESS));

  pv_selection_set (selection, sample_find_event (picture->layout->stats, "solve"), 1);
  pv_table_set_per_process (table, true);
  assert_csv (table, columns,
              "name,process,count,total_ns\n"
              "\"solve\",\"rank 1 on far, app, pid 101\",2,45000000\n"
              "\"solve\",\"rank 2 on host, sample, pid 42\",1,20000000\n"
              "\"solve\",\"rank 0 on far, app, pid 100\",1,10000000\n");
  g_assert_cmpint (get_selected (table)->process->rank, ==, 0);
}

static void
test_imbalance_follows_the_scope (Picture *picture, gconstpointer unused)
{
  PvSelection *selection = pv_session_get_selection (picture->session);
  g_autoptr (PvTable) table = pv_table_new_imbalance (selection);
  g_autoptr (CaptureStats) late =
      support_query_range (pv_session_get_trace (picture->session), 55 * MS, 69 * MS);
  guint columns = PV_IMBALANCE_COLUMNS & ~PV_COLUMN_BIT (PV_COLUMN_RANK_MEAN) &
                  ~PV_COLUMN_BIT (PV_COLUMN_RANK_RATIO) & ~PV_COLUMN_BIT (PV_COLUMN_RANK_EXCESS);

  pv_table_set_stats (table, picture->layout->stats, false);
  assert_csv (table, columns,
              "name,min_ns,max_ns,straggler,note\n"
              "\"solve\",10000000,45000000,\"rank 1 on far\",\"\"\n"
              "\"send\",0,10000000,\"rank 0 on far\",\"ran in 1 of 3\"\n"
              "\"barrier\",10000000,40000000,\"rank 1 on far\",\"waiting\"\n");
  pv_table_select (table, 0);
  g_assert_cmpuint (pv_selection_get_thread (selection), ==, 2);

  pv_table_set_stats (table, late, false);
  pv_table_set_filter (table, "send");
  assert_csv (table, PV_IMBALANCE_COLUMNS,
              "name,min_ns,mean_ns,max_ns,max_over_mean,excess_ns,straggler,note\n"
              "\"send\",0,3000000,9000000,3,6000000,\"rank 0 on far\",\"ran in 1 of 3\"\n");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);

  picture_add_test ("/processes/lanes-are-merged-or-per-process", write_job,
                    test_lanes_are_merged_or_per_process);
  picture_add_test ("/processes/process-lane-has-only-its-spans", write_job,
                    test_process_lane_has_only_its_spans);
  g_test_add_func ("/processes/process-lanes-keep-their-ids", test_process_lanes_keep_their_ids);
  picture_add_test ("/processes/thousand-ranks-are-in-order", write_thousand,
                    test_thousand_ranks_are_in_order);
  picture_add_test ("/processes/tree-by-process", write_job, test_tree_by_process);
  picture_add_test ("/processes/statistics-by-process", write_job, test_statistics_by_process);
  picture_add_test ("/processes/imbalance-follows-the-scope", write_job, test_imbalance_follows_the_scope);

  return g_test_run ();
}
