/* The call graph in Graphviz's DOT language, or rendered as an image. Labels are for display; numeric
 * attributes repeat the metrics for scripts. */
#include "config.h"

#include "analysis/capture-call-graph.h"
#include "capture-graphviz.h"
#include "capture-report.h"
#include "base/capture-text.h"
#include "base/capture-locale.h"

#include <glib/gi18n-lib.h>
#include <inttypes.h>
#include <math.h>

/* In characters. A C++ template name can be wider than the page, and dot rejects a string of 16 kB. */
#define LINE_WIDTH 60
#define MAX_TEXT_LENGTH 600

/* In percent of all samples. A real program has too many rarely sampled functions for Graphviz to lay out. */
constexpr double DEFAULT_MIN_SAMPLE_SHARE = 0.5;

/* Writes untrusted @text inside a quoted label. */
static void
write_text (FILE *out, const char *text)
{
  g_autofree char *printable = capture_text_make_printable (text);
  guint length = 0;

  for (const char *at = printable, *next; *at != '\0'; at = next, length++)
    {
      gunichar c = g_utf8_get_char (at);

      next = g_utf8_next_char (at);
      if (length == MAX_TEXT_LENGTH)
        {
          fputs ("…", out);
          break;
        }
      if (length > 0 && length % LINE_WIDTH == 0)
        fputs ("\\n", out);

      if (c == '"' || c == '\\')
        fprintf (out, "\\%c", *at);
      else if (c == '&') /* dot reads entities in any label */
        fputs ("&amp;", out);
      else if (c == 0xfffe || c == 0xffff) /* no SVG may hold these */
        fprintf (out, "\\\\u%04x", c);
      else
        fwrite (at, 1, next - at, out);
    }
}

/* Adds a line to a label, and frees @text. */
static void
add_label_line (FILE *out, char *text)
{
  fputs ("\\n", out);
  write_text (out, text);
  g_free (text);
}

static char *
describe_duration (double ns)
{
  return isnan (ns) ? g_strdup (_ ("n/a")) : capture_text_format_duration (ns);
}

static void
add_double (FILE *out, const char *key, double value)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];

  if (!isnan (value))
    fprintf (out, ", %s=\"%s\"", key, capture_text_format_double (text, value));
}

static void
write_sample_count (FILE *out, const CaptureCalls *calls)
{
  g_autofree char *count = capture_text_format_integer ((int64_t) calls->n_samples);
  g_autofree char *label =
      g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "%s sample", "%s samples", calls->n_samples), count);

  write_text (out, label);
  if (calls->is_recursive)
    add_label_line (out, g_strdup (_ ("recursive")));
  fprintf (out, "\", n_samples=%" PRIu64, calls->n_samples);
}

/* Ends the label, and adds the same metrics as attributes. */
static void
write_metrics (FILE *out, const CaptureCalls *calls)
{
  if (calls->event->kind == CAPTURE_EVENT_STACK_FRAME)
    {
      write_sample_count (out, calls);
      return;
    }

  g_autofree char *count = capture_text_format_integer ((int64_t) calls->count);
  g_autofree char *total = capture_text_format_duration ((double) calls->total_ns);
  g_autofree char *mean = describe_duration (capture_calls_get_mean_ns (calls));
  g_autofree char *deviation = describe_duration (capture_calls_get_stddev_ns (calls));
  g_autofree char *sum = g_strdup_printf (
      g_dngettext (GETTEXT_PACKAGE, "%s call, total %s", "%s calls, total %s", calls->count), count, total);

  write_text (out, sum);
  add_label_line (out, g_strdup_printf (_ ("mean %s, std dev %s"), mean, deviation));
  if (calls->n_unfinished > 0)
    add_label_line (out, capture_report_describe_open (calls->n_unfinished));
  if (calls->is_recursive)
    add_label_line (out, g_strdup (_ ("recursive")));

  fprintf (out, "\", count=%" PRIu64 ", total_ns=%" PRId64, calls->count, calls->total_ns);
  add_double (out, "mean_ns", capture_calls_get_mean_ns (calls));
  add_double (out, "stddev_ns", capture_calls_get_stddev_ns (calls));
}

static void
write_vertex (FILE *out,
              const CaptureStats *stats,
              const char *prefix,
              const CaptureCalls *calls,
              int64_t max_self_ns)
{
  const CaptureEvent *event = calls->event;
  /* The site of a sampled function is in one of its callers. */
  const CaptureSite *site =
      event->kind != CAPTURE_EVENT_STACK_FRAME ? capture_stats_get_site (stats, event) : nullptr;
  /* From pale to orange, by self time. */
  double self_fraction = max_self_ns > 0 ? (double) calls->self_ns / (double) max_self_ns : 0;

  fprintf (out, "  %se%u [label=\"", prefix, event->id);
  write_text (out, event->name);
  if (*event->group != '\0')
    add_label_line (out, g_strdup_printf ("(%s)", event->group));
  if (site != nullptr && *site->file != '\0')
    add_label_line (out, g_strdup_printf ("%s:%u", site->file, site->line));
  fputs ("\\n", out);
  write_metrics (out, calls);
  fprintf (out, ", fillcolor=\"#ff%02x%02x\"];\n", 250 - (guint) (self_fraction * 70),
           240 - (guint) (self_fraction * 140));
}

static void
write_edge (FILE *out, const char *prefix, const CaptureCalls *calls)
{
  fprintf (out, "  %se%u -> %se%u [label=\"", prefix, calls->caller->id, prefix, calls->event->id);
  write_metrics (out, calls);
  fputs (calls->is_recursive ? ", style=dashed];\n" : "];\n", out);
}

static bool
is_shown (const CaptureCalls *calls, double min_samples)
{
  return calls->is_shown &&
         (calls->event->kind != CAPTURE_EVENT_STACK_FRAME || (double) calls->n_samples >= min_samples);
}

/* Writes the merged graph of @threads, with @prefix before each vertex name. */
static void
write_graph (FILE *out,
             const CaptureFilteredStats *filtered,
             const CaptureThreadStats *const *threads,
             guint n_threads,
             const char *prefix)
{
  g_autoptr (CaptureCallGraph) graph = capture_call_graph_new ();
  int64_t max_self_ns = 0;
  double min_samples = 0;

  for (guint i = 0; i < n_threads; i++)
    {
      capture_call_graph_add_tree (graph, threads[i]->root, filtered->nodes);
      if (!filtered->options.has_min_share && filtered->options.match == nullptr)
        min_samples += DEFAULT_MIN_SAMPLE_SHARE / 100 * (double) threads[i]->root->figures.n_samples;
    }

  for (guint i = 0; i < graph->vertices->len; i++)
    max_self_ns = MAX (max_self_ns, ((const CaptureCalls *) graph->vertices->pdata[i])->self_ns);

  for (guint i = 0; i < graph->vertices->len; i++)
    if (is_shown (graph->vertices->pdata[i], min_samples))
      write_vertex (out, filtered->stats, prefix, graph->vertices->pdata[i], max_self_ns);

  for (guint i = 0; i < graph->edges->len; i++)
    if (is_shown (graph->edges->pdata[i], min_samples))
      write_edge (out, prefix, graph->edges->pdata[i]);
}

/* @stats may be that of the tasks. */
static void
write_thread (FILE *out, const CaptureFilteredStats *filtered, const CaptureThreadStats *stats)
{
  g_autofree char *prefix =
      stats != filtered->tasks ? g_strdup_printf ("t%u", stats->thread->id) : g_strdup ("tasks");
  g_autofree char *name = stats != filtered->tasks
                              ? capture_report_format_thread_name (filtered->stats, stats->thread)
                              : g_strdup (_ ("Tasks"));

  if (stats->root->n_children == 0)
    return;

  /* dot reserves no margin for edge labels at a cluster's border. */
  fprintf (out, " subgraph cluster_%s {\n  margin=36;\n  label=\"", prefix);
  write_text (out, name);
  fputs ("\";\n", out);
  write_graph (out, filtered, &stats, 1, prefix);
  fputs (" }\n", out);
}

static void
write_dot (const CaptureFilteredStats *filtered, bool per_thread, FILE *out)
{
  g_auto (CaptureLocaleScope) scope = capture_locale_enter_c ();
  g_autofree char *heading = capture_report_format_heading (filtered);

  fputs ("digraph calls {\n graph [fontname=\"sans-serif\", labelloc=t, label=\"", out);
  write_text (out, heading);
  fputs ("\"];\n"
         " node [fontname=\"sans-serif\", fontsize=11, shape=box, style=\"rounded,filled\"];\n"
         " edge [fontname=\"sans-serif\", fontsize=9];\n",
         out);

  if (per_thread)
    for (guint i = 0; i < filtered->threads->len; i++)
      write_thread (out, filtered, filtered->threads->pdata[i]);
  else /* A thread in which nothing matches still counts towards the vertices that others show. */
    write_graph (out, filtered, filtered->tree->threads, filtered->tree->n_threads, "");
  if (filtered->tasks != nullptr)
    write_thread (out, filtered, filtered->tasks);

  fputs ("}\n", out);
}

bool
capture_report_write_dot (const CaptureFilteredStats *filtered,
                          FILE *out,
                          GCancellable *cancellable,
                          GError **error)
{
  write_dot (filtered, filtered->options.per_thread, out);
  return true;
}

bool
capture_report_write_dot_threads (const CaptureFilteredStats *filtered,
                                  FILE *out,
                                  GCancellable *cancellable,
                                  GError **error)
{
  write_dot (filtered, true, out);
  return true;
}

static void
write_graphviz_input (gconstpointer filtered, FILE *out)
{
  capture_report_write_dot (filtered, out, nullptr, nullptr);
}

bool
capture_report_write_graph_image (const CaptureFilteredStats *filtered,
                                  const char *type,
                                  FILE *out,
                                  GCancellable *cancellable,
                                  GError **error)
{
  g_autofree char *type_flag = g_strconcat ("-T", type, nullptr);
  g_autoptr (GBytes) image = capture_graphviz_run (filtered->options.dot_command, type_flag,
                                                   write_graphviz_input, filtered, cancellable, error);

  if (image != nullptr)
    fwrite (g_bytes_get_data (image, nullptr), 1, g_bytes_get_size (image), out);

  return image != nullptr;
}
