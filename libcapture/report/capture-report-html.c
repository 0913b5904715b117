/* The HTML report: a self-contained page made of the files in html/ and the range's metrics as JSON.
 *
 * The page is limited to 5 MB. Each section has a byte budget, and keeps the entries with the most time if
 * it exceeds it. */
#include "config.h"

#include "capture-html-bars-private.h"
#include "capture-html-details-private.h"
#include "capture-html-resources.h"
#include "capture-report.h"
#include "base/capture-color.h"
#include "trace/capture-info.h"
#include "base/capture-text.h"
#include "query/capture-processes.h"
#include "query/capture-samples.h"

#include <glib/gi18n-lib.h>
#include <inttypes.h>

/* Together with the notes, the static files and one entry of overshoot per section, these stay under 4.9
 * MB. */
#define MAX_LANE_BYTES 600000
#define MAX_BAR_BYTES 2800000
#define MAX_TREE_BYTES 1200000

/* Taken from the budget of the bars. */
#define MAX_DETAIL_BYTES 1000000

#define RESOURCE_PREFIX "/org/profviewer/html/"

#define MAX_LANES 1000
#define MAX_ROWS (MAX_BAR_BYTES / CAPTURE_HTML_MIN_ROW_BYTES)
#define MAX_WARNINGS 20
#define MAX_NAME_LENGTH 200
#define MAX_NOTE_LENGTH 1000
#define JSON_FLAGS (CAPTURE_JSON_COMPACT | CAPTURE_JSON_IN_HTML)

typedef struct
{
  const CaptureFilteredStats *filtered;
  CaptureJsonWriter events;  /* the elements of "events" */
  GHashTable *event_indexes; /* of those in @events */
  CaptureJsonWriter notes;   /* the elements of "notes" */
  bool has_truncated_name;
} Page;

/* A queued tree node: the first of its siblings that is not yet in the page. */
typedef struct
{
  const CaptureNode *node;
  const CaptureThread *thread; /* for a root */
  guint position;              /* among its siblings */
  int parent;                  /* its index in the page, or -1 */
} Candidate;

/* Adds @text in printable form, and returns whether it was truncated to @max_length characters. */
static bool
add_text (CaptureJsonWriter *json, const char *key, const char *text, guint max_length)
{
  g_autoptr (GString) printable = nullptr;
  g_autofree char *escaped = capture_text_make_printable (text);
  bool is_truncated = g_utf8_strlen (escaped, -1) > max_length;

  if (is_truncated)
    printable = g_string_append (
        g_string_new_len (escaped, g_utf8_offset_to_pointer (escaped, max_length) - escaped), "…");
  capture_json_add_string (json, key, is_truncated ? printable->str : escaped);
  return is_truncated;
}

G_GNUC_PRINTF (2, 3)
static void
add_note (Page *self, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  g_autofree char *note = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  add_text (&self->notes, nullptr, note, MAX_NOTE_LENGTH);
}

/* Returns the index of @event in the page's "events" array, and adds it on first use. */
static guint
intern_event (Page *self, const CaptureEvent *event)
{
  /* The site of a sampled function is in one of its callers. */
  const CaptureSite *site = event->kind != CAPTURE_EVENT_STACK_FRAME
                                ? capture_stats_get_site (self->filtered->stats, event)
                                : nullptr;
  CaptureJsonWriter *json = &self->events;
  guint index = g_hash_table_size (self->event_indexes);
  char color[sizeof "#rrggbb"];
  gpointer existing;

  if (g_hash_table_lookup_extended (self->event_indexes, event, nullptr, &existing))
    return GPOINTER_TO_UINT (existing);

  g_hash_table_insert (self->event_indexes, (gpointer) event, GUINT_TO_POINTER (index));
  g_snprintf (color, sizeof color, "#%06x", capture_get_event_color (event));
  capture_json_break_line (json, 0);
  capture_json_begin_object (json, nullptr);
  capture_json_add_string (json, "color", color);
  self->has_truncated_name |= add_text (json, "name", event->name, MAX_NAME_LENGTH);
  self->has_truncated_name |= add_text (json, "group", event->group, MAX_NAME_LENGTH);
  if (site != nullptr && *site->file != '\0')
    {
      g_autofree char *file = g_path_get_basename (site->file);
      g_autofree char *location =
          site->line > 0 ? g_strdup_printf ("%s:%u", file, site->line) : g_strdup (file);

      add_text (json, "site", location, MAX_NAME_LENGTH);
    }
  capture_json_end_object (json);
  return index;
}

/* Selects the painter in script.js. */
static const char *
get_lane_kind (const CaptureEventClass *event_class)
{
  if (event_class->has_value)
    return "counter";
  if (event_class->has_budget)
    return "frame";

  return event_class->is_instant ? "instant" : "span";
}

/* Returns the JSON object of @lane, and appends its @n_rows rows to @rows. */
static char *
format_lane (Page *self, const CaptureEventStats *lane, guint n_rows, GArray *rows)
{
  CaptureJsonWriter json = capture_json_writer_for_string (g_string_new (nullptr), JSON_FLAGS);
  const CaptureEventClass *event_class = capture_event_get_class (lane->event);
  const CaptureFigures *metrics = &lane->figures;

  capture_json_break_line (&json, 0);
  capture_json_begin_object (&json, nullptr);
  capture_json_add_uint (&json, "event", intern_event (self, lane->event));
  capture_json_add_string (&json, "kind", get_lane_kind (event_class));
  capture_json_add_uint (&json, "count", metrics->count);
  capture_html_add_number (&json, "min", (double) metrics->min_ns);
  capture_html_add_number (&json, "mean", metrics->mean_ns);
  capture_html_add_number (&json, "max", (double) metrics->max_ns);
  capture_html_add_number (&json, "budget", (double) metrics->budget_ns);
  capture_html_add_number (&json, "low", metrics->min_value);
  capture_html_add_number (&json, "high", metrics->max_value);
  capture_html_add_number (&json, "last", metrics->last_value);

  capture_json_begin_array (&json, "rows");
  for (guint i = 0; i < n_rows; i++)
    {
      CaptureHtmlRow row = { { lane->event->id, i }, event_class->has_value };

      capture_json_add_uint (&json, nullptr, rows->len);
      g_array_append_val (rows, row);
    }
  capture_json_end_array (&json);
  capture_json_end_object (&json);
  return g_string_free (json.text, false);
}

static int
compare_times (gconstpointer a, gconstpointer b)
{
  int64_t x = (*(const CaptureEventStats *const *) a)->figures.time_ns;
  int64_t y = (*(const CaptureEventStats *const *) b)->figures.time_ns;

  return (x < y) - (x > y);
}

/* Every lane, in the order shown. */
static GPtrArray *
list_lanes (const CaptureFilteredStats *filtered)
{
  GPtrArray *lanes = g_ptr_array_new ();

  for (guint i = 0; i < filtered->events->len; i++)
    g_ptr_array_add (lanes, &g_array_index (filtered->events, CaptureEventStats, i));
  for (guint i = 0; i < filtered->signals->len; i++)
    g_ptr_array_add (lanes, &g_array_index (filtered->signals, CaptureEventStats, i));

  return lanes;
}

/* Orders lanes by priority for the byte budget. Signals have no time to rank by, so the first few go
 * first. */
static GPtrArray *
rank_lanes (GPtrArray *all, guint n_events)
{
  GPtrArray *ranked = g_ptr_array_new ();

  for (guint i = 0; i < n_events; i++)
    g_ptr_array_add (ranked, all->pdata[i]);
  g_ptr_array_sort (ranked, compare_times);
  for (guint i = 0; n_events + i < all->len; i++)
    g_ptr_array_insert (ranked, i < MAX_LANES / 10 ? (int) i : -1, all->pdata[n_events + i]);

  return ranked;
}

static void
add_timeline (Page *self, CaptureJsonWriter *json, GCancellable *cancellable)
{
  const CaptureStats *stats = self->filtered->stats;
  g_autoptr (CaptureStats) whole = capture_trace_query_stats (
      capture_stats_get_trace (stats), CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, nullptr, nullptr);
  g_autoptr (CaptureLanes) lanes = capture_lanes_new (whole);
  g_autoptr (GPtrArray) all = list_lanes (self->filtered);
  g_autoptr (GPtrArray) ranked = rank_lanes (all, self->filtered->events->len);
  g_autoptr (GHashTable) lane_json = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  g_autoptr (GArray) rows = g_array_new (false, false, sizeof (CaptureHtmlRow));
  gsize n_bytes = 0;

  for (guint i = 0; i < MIN (ranked->len, MAX_LANES) && n_bytes + self->events.text->len < MAX_LANE_BYTES &&
                    rows->len + CAPTURE_LANE_MAX_ROWS <= MAX_ROWS;
       i++)
    {
      const CaptureEventStats *lane = ranked->pdata[i];
      char *entry = format_lane (self, lane, capture_lanes_get_n_rows (lanes, lane->event->id), rows);

      n_bytes += strlen (entry);
      g_hash_table_insert (lane_json, (gpointer) lane, entry);
    }

  capture_json_begin_array (json, "lanes");
  for (guint i = 0; i < all->len; i++)
    if (g_hash_table_contains (lane_json, all->pdata[i]))
      capture_json_add_raw (json, nullptr, g_hash_table_lookup (lane_json, all->pdata[i]), -1);
  capture_json_end_array (json);

  gsize details_start = json->text->len;
  bool has_all_details = capture_html_add_details (
      json, self->filtered->stats, self->event_indexes,
      MIN (MAX_DETAIL_BYTES, MAX_BAR_BYTES - (gsize) rows->len * CAPTURE_HTML_MIN_ROW_BYTES), cancellable);
  gsize bar_bytes = MAX_BAR_BYTES - MIN (json->text->len - details_start, MAX_DETAIL_BYTES);
  double merged_ns = capture_html_add_rows (json, stats, lanes, rows, bar_bytes, cancellable);

  if (capture_report_options_has_owner_filter (&self->filtered->options))
    add_note (self,
              _ ("The statistics cover the selected threads, but the lanes show the spans of all threads."));
  if (g_hash_table_size (lane_json) < all->len)
    add_note (self, _ ("Detail was reduced: of %'u lanes, the page has the %'u that took the most time."),
              all->len, g_hash_table_size (lane_json));
  if (!has_all_details)
    add_note (self,
              _ ("Detail was reduced: only the slowest spans of each lane show their attributes and DATA."));
  if (merged_ns > 0)
    {
      g_autofree char *resolution = capture_text_format_duration (merged_ns);

      add_note (self,
                _ ("Detail was reduced: spans within about %s of each other may be drawn as one bar. The "
                   "statistics still count every span."),
                resolution);
    }
}

static bool
is_shown (const Page *self, const CaptureNode *node)
{
  return self->filtered->nodes == nullptr || g_hash_table_contains (self->filtered->nodes, node);
}

static int
compare_candidates (gconstpointer a, gconstpointer b, gpointer unused)
{
  const Candidate *x = a;
  const Candidate *y = b;

  if (x->node->figures.time_ns != y->node->figures.time_ns)
    return x->node->figures.time_ns > y->node->figures.time_ns ? -1 : 1;

  return (x->parent > y->parent) - (x->parent < y->parent);
}

/* Queues the first child to show, from @position on. */
static void
enqueue_child (const Page *self, GSequence *queue, const CaptureNode *parent, int index, guint position)
{
  for (; position < parent->n_children; position++)
    if (is_shown (self, parent->children[position]))
      {
        Candidate next = { parent->children[position], nullptr, position, index };

        g_sequence_insert_sorted (queue, g_memdup2 (&next, sizeof next), compare_candidates, nullptr);
        return;
      }
}

static void
add_thread_name (Page *self, CaptureJsonWriter *json, const CaptureThread *thread)
{
  const CaptureStats *stats = self->filtered->stats;
  const CaptureProcess *process = stats->processes[thread->process];
  g_autoptr (GString) name = g_string_new (thread->name);

  if (name->len == 0)
    g_string_printf (name, _ ("Thread %lld"), (long long) thread->tid);
  if (capture_stats_count_primary_processes (stats) > 1)
    g_string_append_printf (name, " · %s (%" PRId64 ")", process->name, process->pid);

  self->has_truncated_name |= add_text (json, nullptr, name->str, MAX_NAME_LENGTH);
}

/* Adds the array of fields that readTree() in script.js reads. */
static void
add_node (Page *self, CaptureJsonWriter *json, const Candidate *candidate)
{
  const CaptureNode *node = candidate->node;
  const CaptureFigures *metrics = &node->figures;
  guint n_children = 0;

  for (guint i = 0; i < node->n_children; i++)
    n_children += is_shown (self, node->children[i]);

  capture_json_break_line (json, 0);
  capture_json_begin_array (json, nullptr);
  capture_json_add_int (json, nullptr, candidate->parent);
  if (candidate->thread != nullptr)
    add_thread_name (self, json, candidate->thread);
  else if (node->event == nullptr)
    capture_json_add_string (json, nullptr, _ ("Tasks"));
  else
    capture_json_add_uint (json, nullptr, intern_event (self, node->event));
  capture_json_add_uint (json, nullptr, n_children);
  capture_json_add_int (json, nullptr, metrics->time_ns);
  capture_json_add_int (json, nullptr, metrics->self_ns);
  capture_json_add_uint (json, nullptr, metrics->count);
  capture_json_add_int (json, nullptr, metrics->min_ns);
  capture_html_add_number (json, nullptr, metrics->mean_ns);
  capture_json_add_int (json, nullptr, metrics->max_ns);
  capture_json_add_int (json, nullptr, metrics->p99_ns);
  capture_json_add_uint (json, nullptr, metrics->flops);
  capture_json_add_uint (json, nullptr, metrics->bytes);
  capture_json_add_int (json, nullptr, metrics->lost_ns);
  if (capture_node_is_estimate (node))
    capture_json_add_uint (json, nullptr, metrics->n_samples);
  capture_json_end_array (json);
}

static void
add_tree (Page *self, CaptureJsonWriter *json)
{
  g_autoptr (GSequence) queue = g_sequence_new (g_free);
  gsize start = json->text->len + self->events.text->len;
  guint n_threads_omitted = 0;
  int n_nodes = 0;

  capture_json_begin_array (json, "nodes");
  for (guint i = 0; i < self->filtered->threads->len; i++)
    {
      const CaptureThreadStats *thread = self->filtered->threads->pdata[i];

      if (thread->root->n_children == 0)
        continue;

      if (json->text->len + self->events.text->len - start > MAX_TREE_BYTES / 4)
        {
          n_threads_omitted++;
          continue;
        }

      add_node (self, json, &(Candidate){ thread->root, thread->thread, 0, -1 });
      enqueue_child (self, queue, thread->root, n_nodes++, 0);
    }

  if (self->filtered->tasks != nullptr)
    {
      add_node (self, json, &(Candidate){ self->filtered->tasks->root, nullptr, 0, -1 });
      enqueue_child (self, queue, self->filtered->tasks->root, n_nodes++, 0);
    }

  while (!g_sequence_is_empty (queue) && json->text->len + self->events.text->len - start < MAX_TREE_BYTES)
    {
      Candidate next = *(Candidate *) g_sequence_get (g_sequence_get_begin_iter (queue));

      g_sequence_remove (g_sequence_get_begin_iter (queue));
      add_node (self, json, &next);
      enqueue_child (self, queue, next.node->parent, next.parent, next.position + 1);
      enqueue_child (self, queue, next.node, n_nodes++, 0);
    }
  capture_json_end_array (json);

  if (n_threads_omitted > 0)
    add_note (self,
              g_dngettext (GETTEXT_PACKAGE, "Detail was reduced: the call tree omits the last %'u thread.",
                           "Detail was reduced: the call tree omits the last %'u threads.",
                           n_threads_omitted),
              n_threads_omitted);
  if (!g_sequence_is_empty (queue))
    add_note (self, _ ("Detail was reduced: the call tree has only the %'d rows that took the most time."),
              n_nodes);
}

static void
add_translations (CaptureJsonWriter *json)
{
  static const char *const words[][2] = {
    { "zoomIn", N_ ("Zoom In") },
    { "zoomOut", N_ ("Zoom Out") },
    { "zoomFit", N_ ("Show All") },
    { "find", N_ ("Find a lane") },
    { "help", N_ ("Drag to pan, and scroll with Ctrl held to zoom. Double-click a span to fit it. "
                  "Ctrl+arrows step through the spans.") },
    { "min", N_ ("min") },
    { "avg", N_ ("avg") },
    { "max", N_ ("max") },
    { "count", N_ ("count") },
    { "tree", N_ ("Call Tree") },
    { "share", N_ ("Share") },
    { "time", N_ ("Time") },
    { "self", N_ ("Self") },
    { "bytes", N_ ("Bytes/s") },
    { "none", N_ ("n/a") },
    { "lostTime", N_ ("Lost time") },
    { "noGroup", N_ ("No group") },
    { "open", N_ ("unfinished") },
    { "values", N_ ("%s … %s, last %s") },
    { "at", N_ ("at %s") },
    /* Translators: a number of spans, and a length of time. Keep them
       in this order. */
    { "merged", N_ ("%s within %s") },
    { "longest", N_ ("the longest took %s") },
    { "late", N_ ("over the budget of %s") },
    { "omitted", N_ ("%s more, omitted from this page") },
  };

  capture_json_begin_object (json, "words");
  for (guint i = 0; i < G_N_ELEMENTS (words); i++)
    add_text (json, words[i][0], _ (words[i][1]), MAX_NAME_LENGTH);
  capture_json_end_object (json);
}

static void
add_heading (Page *self, CaptureJsonWriter *json)
{
  const CaptureStats *stats = self->filtered->stats;
  g_autofree char *length = capture_text_format_duration ((double) (stats->to_ns - stats->from_ns));
  g_autofree char *spans =
      capture_report_describe_spans (stats, self->filtered->n_spans, self->filtered->n_unfinished);
  g_autoptr (GString) summary = g_string_new (nullptr);
  uint64_t n_samples = capture_filtered_stats_count_samples (self->filtered);
  g_autoptr (GString) title = g_string_new (stats->n_processes == 0 ? _ ("Empty trace") : nullptr);
  guint n_warnings = g_strv_length ((char **) stats->warnings);

  for (guint i = 0; i < stats->n_processes && title->len <= MAX_NAME_LENGTH; i++)
    if (capture_stats_is_primary_process (stats, stats->processes[i]))
      g_string_append_printf (title, "%s%s (pid %" PRId64 ")", title->len > 0 ? ", " : "",
                              stats->processes[i]->name, stats->processes[i]->pid);

  g_string_printf (summary, "%s · %s", length, spans);
  if (n_samples > 0)
    {
      g_autofree char *count = capture_text_format_integer ((int64_t) n_samples);
      g_autofree char *legend = g_strdup (_ ("~ marks CPU time that is estimated from stack samples.\n"));

      g_string_append (summary, " · ");
      g_string_append_printf (summary, g_dngettext (GETTEXT_PACKAGE, "%s sample", "%s samples", n_samples),
                              count);
      add_note (self, "%s", g_strchomp (legend));
    }

  capture_json_add_int (json, "from", stats->from_ns);
  capture_json_add_int (json, "to", stats->to_ns);
  add_text (json, "title", title->str, MAX_NAME_LENGTH);
  add_text (json, "summary", summary->str, MAX_NAME_LENGTH);

  for (guint i = 0; i < MIN (n_warnings, MAX_WARNINGS); i++)
    add_note (self, "%s", stats->warnings[i]);
  if (n_warnings > MAX_WARNINGS)
    add_note (self, _ ("Warnings omitted from this page: %'u."), n_warnings - MAX_WARNINGS);
}

static char *
format_page_data (const CaptureFilteredStats *filtered, GCancellable *cancellable)
{
  g_autoptr (GString) events = g_string_new (nullptr);
  g_autoptr (GString) notes = g_string_new (nullptr);
  g_autoptr (GHashTable) event_indexes = g_hash_table_new (nullptr, nullptr);
  CaptureJsonWriter json = capture_json_writer_for_string (g_string_new (nullptr), JSON_FLAGS);
  Page page = { filtered, capture_json_writer_for_string (events, JSON_FLAGS), event_indexes,
                capture_json_writer_for_string (notes, JSON_FLAGS) };

  capture_json_begin_object (&json, nullptr);
  add_heading (&page, &json);
  add_translations (&json);
  add_timeline (&page, &json, cancellable);
  add_tree (&page, &json);
  if (page.has_truncated_name)
    add_note (&page, _ ("Detail was reduced: names are truncated to %d characters."), MAX_NAME_LENGTH);

  capture_json_begin_array (&json, "events");
  capture_json_add_raw (&json, nullptr, events->str, (gssize) events->len);
  capture_json_end_array (&json);
  capture_json_begin_array (&json, "notes");
  capture_json_add_raw (&json, nullptr, notes->str, (gssize) notes->len);
  capture_json_end_array (&json);
  capture_json_end_object (&json);
  return g_string_free (json.text, false);
}

/* Resource data is static and NUL-terminated. */
static const char *
get_resource (const char *path)
{
  g_autoptr (GBytes) bytes =
      g_resource_lookup_data (capture_html_get_resource (), path, G_RESOURCE_LOOKUP_FLAGS_NONE, nullptr);

  return g_bytes_get_data (bytes, nullptr);
}

bool
capture_report_write_html (const CaptureFilteredStats *filtered,
                           FILE *out,
                           GCancellable *cancellable,
                           GError **error)
{
  g_autofree char *data = format_page_data (filtered, cancellable);
  const char *const parts[][2] = {
    { "@STYLE@", get_resource (RESOURCE_PREFIX "style.css") },
    { "@DATA@", data },
    { "@SCRIPT@", get_resource (RESOURCE_PREFIX "script.js") },
  };
  const char *rest = get_resource (RESOURCE_PREFIX "page.html");

  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return false;

  for (guint i = 0; i < G_N_ELEMENTS (parts); i++)
    {
      const char *location = strstr (rest, parts[i][0]);

      fwrite (rest, 1, (size_t) (location - rest), out);
      fputs (parts[i][1], out);
      rest = location + strlen (parts[i][0]);
    }
  fputs (rest, out);

  return true;
}
