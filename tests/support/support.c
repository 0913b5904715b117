#include "support.h"

#include <inttypes.h>

char *
support_make_path (const char *name)
{
  g_assert_no_errno (g_mkdir_with_parents (g_get_user_cache_dir (), 0700));
  return g_build_filename (g_get_user_cache_dir (), name, nullptr);
}

guint
support_get_repeat_count (guint default_count, guint full_count)
{
  return g_getenv ("PV_SLOW_TESTS") != nullptr ? full_count : default_count;
}

bool
support_run_in_subprocess (const char *buffer_size)
{
  if (g_test_subprocess ())
    return false;

  g_setenv ("CAPTURE_BUFFER", buffer_size, true);
  g_test_trap_subprocess (nullptr, 0, G_TEST_SUBPROCESS_INHERIT_STDERR);
  g_test_trap_assert_passed ();

  return true;
}

void
support_store_result (GObject *source, GAsyncResult *result, gpointer result_out)
{
  *(GAsyncResult **) result_out = g_object_ref (result);
}

CaptureWriter *
support_new_writer (const char *path)
{
  CaptureWriter *writer = capture_writer_new (path, nullptr);

  capture_writer_add_thread (writer, capture_writer_add_process (writer, 1, "app", "host"), 1, "main", 0);
  return writer;
}

guint
support_add_site (CaptureWriter *writer, CaptureEventKind kind, const char *name)
{
  return capture_writer_add_site (writer, kind, "", name, "app.c", 1, "f");
}

void
support_add_zone (CaptureWriter *writer, guint thread, guint site, int64_t start_ns, int64_t end_ns)
{
  capture_writer_begin_zone (writer, thread, site, start_ns);
  capture_writer_end_zone (writer, thread, site, end_ns);
}

CaptureTrace *
support_open_trace (const char *path)
{
  g_autoptr (GError) error = nullptr;
  CaptureTrace *trace = capture_trace_open (path, nullptr, &error);

  g_assert_no_error (error);
  return trace;
}

CaptureStats *
support_query_range (CaptureTrace *trace, int64_t from_ns, int64_t to_ns)
{
  g_autoptr (GError) error = nullptr;
  CaptureStats *stats = capture_trace_query_stats (trace, from_ns, to_ns, nullptr, &error);

  g_assert_no_error (error);
  return stats;
}

CaptureStats *
support_query_all (CaptureTrace *trace)
{
  return support_query_range (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX);
}

CaptureStats *
support_query_writer (CaptureWriter *writer)
{
  return support_query_all (capture_writer_get_trace (writer));
}

CaptureStats *
support_finish_and_query (CaptureWriter *writer, int64_t end_ns)
{
  g_assert_true (capture_writer_finish (writer, end_ns, nullptr));
  return support_query_writer (writer);
}

static const CaptureEventStats *
find_event (const CaptureStats *stats, const char *name)
{
  for (guint i = 0; i < stats->n_events; i++)
    if (g_str_equal (stats->events[i]->event->name, name))
      return stats->events[i];

  for (guint i = 0; i < stats->n_signals; i++)
    if (g_str_equal (stats->signals[i]->event->name, name))
      return stats->signals[i];

  return nullptr;
}

const CaptureEventStats *
support_get_event (const CaptureStats *stats, const char *name)
{
  if (find_event (stats, name) == nullptr)
    g_error ("There is no event “%s”", name);

  return find_event (stats, name);
}

const CaptureFigures *
support_get_metrics (const CaptureStats *stats, const char *name)
{
  return &support_get_event (stats, name)->figures;
}

uint64_t
support_get_count (const CaptureStats *stats, const char *name)
{
  const CaptureEventStats *event = find_event (stats, name);

  return event != nullptr ? event->figures.count : 0;
}

const CaptureThreadStats *
support_get_thread (const CaptureStats *stats, const char *name)
{
  for (guint i = 0; i < stats->n_threads; i++)
    if (g_str_equal (stats->threads[i]->thread->name, name))
      return stats->threads[i];

  g_error ("There is no thread “%s”", name);
}

const CaptureNode *
support_get_node (const CaptureThreadStats *thread, const char *path)
{
  g_auto (GStrv) names = g_strsplit (path, "/", -1);
  const CaptureNode *node = thread->root;

  for (char **name = names; *name != nullptr; name++)
    {
      guint i = 0;

      while (i < node->n_children && !g_str_equal (node->children[i]->event->name, *name))
        i++;
      if (i == node->n_children)
        g_error ("There is no node “%s”", path);
      node = node->children[i];
    }

  return node;
}

static int
compare_names (gconstpointer a, gconstpointer b)
{
  return strcmp (((const CaptureNode *) a)->event->name, ((const CaptureNode *) b)->event->name);
}

static void
format_children (const CaptureNode *node, GString *out)
{
  g_autoptr (GList) children = nullptr;

  for (guint i = 0; i < node->n_children; i++)
    children = g_list_insert_sorted (children, (gpointer) node->children[i], compare_names);

  for (const GList *link = children; link != nullptr; link = link->next)
    {
      const CaptureNode *child = link->data;

      g_string_append_printf (out, "%s%s×%" PRIu64, link != children ? " " : "", child->event->name,
                              child->figures.count);
      if (child->n_children == 0)
        continue;
      g_string_append_c (out, '(');
      format_children (child, out);
      g_string_append_c (out, ')');
    }
}

char *
support_format_tree (const CaptureThreadStats *thread)
{
  GString *out = g_string_new (nullptr);

  format_children (thread->root, out);
  return g_string_free (out, false);
}

bool
support_has_warning (const CaptureStats *stats, const char *pattern)
{
  for (const char *const *warning = stats->warnings; *warning != nullptr; warning++)
    if (g_pattern_match_simple (pattern, *warning))
      return true;

  return false;
}

CaptureSpan *
support_pick_span (CaptureStats *whole, const char *name, int64_t from_ns, int64_t to_ns)
{
  g_autoptr (CaptureLanes) lanes = capture_lanes_new (whole);
  CaptureRow row = { support_get_event (whole, name)->event->id, 0 };
  CaptureSpan *best = nullptr;

  for (; row.row < capture_lanes_get_n_rows (lanes, row.lane); row.row++)
    {
      g_autoptr (CaptureSpan) span = capture_lanes_pick (lanes, row, from_ns, to_ns, nullptr, nullptr);

      if (span == nullptr ||
          (best != nullptr && span->end_ns - span->start_ns <= best->end_ns - best->start_ns))
        continue;
      g_clear_pointer (&best, capture_span_free);
      best = g_steal_pointer (&span);
    }

  return best;
}
