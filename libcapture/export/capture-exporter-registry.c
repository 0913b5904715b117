/* The table of exporters, and lookup by format name or file name. */
#include "config.h"

#include "capture-export.h"
#include "base/capture-keyword.h"

#include <glib/gi18n-lib.h>

#define PER_PROCESS CAPTURE_EXPORTER_PER_PROCESS
#define SAMPLES (CAPTURE_EXPORTER_SAMPLES | CAPTURE_EXPORTER_IMPLIES_SAMPLES)
#define SPANS (CAPTURE_EXPORTER_THIRD_PARTY | CAPTURE_EXPORTER_NEEDS_TIMELINE)
#define STACKS (CAPTURE_EXPORTER_THIRD_PARTY | CAPTURE_EXPORTER_ONLY_ZONES | SAMPLES)

/* An extension that several exporters share selects the first. "all" runs them in this order. */
/* clang-format off */
static const CaptureExporter exporters[] = {
  { "tree", N_ ("Call Tree"), ".txt", CAPTURE_EXPORTER_TREE_OPTIONS | PER_PROCESS | SAMPLES, capture_report_write_tree },
  { "table", N_ ("Table of Events"), "-table.txt", PER_PROCESS | SAMPLES, capture_report_write_table },
  { "timers", N_ ("Timer Summaries"), "-timers.txt", CAPTURE_EXPORTER_NEEDS_COUNTS | PER_PROCESS, capture_report_write_timers },
  { "csv", N_ ("CSV"), ".csv", CAPTURE_EXPORTER_NEEDS_COUNTS | PER_PROCESS, capture_report_write_csv },
  { "json", N_ ("JSON"), ".json", CAPTURE_EXPORTER_TREE_OPTIONS | PER_PROCESS | CAPTURE_EXPORTER_SAMPLES, capture_report_write_json },
  { "imbalance", N_ ("Imbalance"), "-imbalance.txt", CAPTURE_EXPORTER_NEEDS_COUNTS, capture_report_write_imbalance },
  { "html", N_ ("Web Page"), ".html", CAPTURE_EXPORTER_NEEDS_TIMELINE | SAMPLES, capture_report_write_html },
  { "data-log", N_ ("Flat Event Log"), "-data.log", CAPTURE_EXPORTER_NEEDS_TIMELINE, capture_report_write_data_log },
  { "dot", N_ ("Call Graph (DOT)"), ".dot", CAPTURE_EXPORTER_NEEDS_COUNTS | SAMPLES, capture_report_write_dot },
  { "dot-threads", N_ ("Call Graph by Thread (DOT)"), "-threads.dot", CAPTURE_EXPORTER_NEEDS_COUNTS | SAMPLES, capture_report_write_dot_threads },
  { "png", N_ ("Timeline (PNG)"), ".png", CAPTURE_EXPORTER_NEEDS_TIMELINE | CAPTURE_EXPORTER_IMAGE | CAPTURE_EXPORTER_TIMELINE_IMAGE, .write_image = capture_report_write_timeline_image },
  { "svg", N_ ("Timeline (SVG)"), ".svg", CAPTURE_EXPORTER_NEEDS_TIMELINE | CAPTURE_EXPORTER_IMAGE | CAPTURE_EXPORTER_TIMELINE_IMAGE, .write_image = capture_report_write_timeline_image },
  { "pdf", N_ ("Timeline (PDF)"), ".pdf", CAPTURE_EXPORTER_NEEDS_TIMELINE | CAPTURE_EXPORTER_IMAGE | CAPTURE_EXPORTER_TIMELINE_IMAGE, .write_image = capture_report_write_timeline_image },
  { "graph-png", N_ ("Call Graph (PNG)"), ".png", CAPTURE_EXPORTER_NEEDS_COUNTS | CAPTURE_EXPORTER_IMAGE | SAMPLES, .write_image = capture_report_write_graph_image },
  { "graph-svg", N_ ("Call Graph (SVG)"), ".svg", CAPTURE_EXPORTER_NEEDS_COUNTS | CAPTURE_EXPORTER_IMAGE | SAMPLES, .write_image = capture_report_write_graph_image },
  { "graph-pdf", N_ ("Call Graph (PDF)"), ".pdf", CAPTURE_EXPORTER_NEEDS_COUNTS | CAPTURE_EXPORTER_IMAGE | SAMPLES, .write_image = capture_report_write_graph_image },
  { "pvtrace", N_ ("Range as a Trace"), "-part.pvtrace", .write_file = capture_report_write_trace },
  { "chrome", N_ ("Chrome Trace (JSON)"), ".trace.json", SPANS, capture_export_chrome },
  { "perfetto", N_ ("Perfetto Trace"), ".pftrace", SPANS | SAMPLES | CAPTURE_EXPORTER_BINARY, capture_export_perfetto },
  { "speedscope", N_ ("speedscope Profile"), ".speedscope.json", STACKS, capture_export_speedscope },
  { "folded", N_ ("Folded Stacks"), ".folded", STACKS, capture_export_folded },
  { "pprof", N_ ("pprof Profile"), ".pprof", STACKS | CAPTURE_EXPORTER_BINARY, capture_export_pprof },
  { "spans-csv", N_ ("Every Span (CSV)"), "-spans.csv", SPANS, capture_export_spans_csv },
  { "otf2", N_ ("OTF2 Archive"), ".otf2", SPANS | CAPTURE_EXPORTER_BUNDLE, .write_file = capture_export_otf2 },
  { "logs", N_ ("Log Channels"), .flags = CAPTURE_EXPORTER_NEEDS_TIMELINE, .write_directory = capture_report_write_logs },
  { "all", N_ ("All Reports"), .flags = CAPTURE_EXPORTER_NEEDS_COUNTS, .write_directory = capture_report_write_all },
};
/* clang-format on */

/* Other suffixes in common use. */
static const struct
{
  const char *suffix;
  const char *name;
} aliases[] = {
  { ".perfetto-trace", "perfetto" }, { ".pb.gz", "pprof" }, { ".collapsed", "folded" },
  { ".perfetto", "perfetto" },       { ".htm", "html" },    { ".gv", "dot" },
};

#define GRAPH_PREFIX "graph-"

/* The extensions of Graphviz's image formats that no exporter above has. A build of dot has only some. */
static const char *const graph_extensions[] = {
  "bmp",  "emf", "eps",  "exr", "fig",  "gd",   "gd2",  "gif",  "ico",  "jp2",   "jpe",
  "jpeg", "jpg", "pct",  "pic", "pict", "pov",  "ps",   "ps2",  "psd",  "sgi",   "svgz",
  "tga",  "tif", "tiff", "vdx", "vml",  "vmlz", "vrml", "wbmp", "webp", nullptr,
};

/* Whether @type has the syntax of dot's -T option, such as "jpg" or "png:cairo", and does not open a window.
 */
static bool
is_graph_type (const char *type)
{
  static const char *const window_types[] = { "gtk", "x11", "xlib", nullptr };
  g_autofree char *format = g_strndup (type, strcspn (type, ":"));

  return g_ascii_isalnum (*type) && type[strspn (type, G_CSET_a_2_z G_CSET_DIGITS "_-.:+")] == '\0' &&
         !g_strv_contains (window_types, format);
}

/* Returns the exporter "graph-@type", which is created on first use and never freed. */
static const CaptureExporter *
intern_graph_exporter (const char *type)
{
  static GMutex mutex;
  static GHashTable *exporters_by_type;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&mutex);

  if (exporters_by_type == nullptr)
    exporters_by_type = g_hash_table_new (g_str_hash, g_str_equal);

  CaptureExporter *exporter = g_hash_table_lookup (exporters_by_type, type);
  if (exporter != nullptr)
    return exporter;

  const CaptureExporter *model = exporters;
  while (model->write_image != capture_report_write_graph_image)
    model++;

  exporter = g_memdup2 (model, sizeof *model);
  exporter->name = g_strconcat (GRAPH_PREFIX, type, nullptr);
  exporter->title = N_ ("Call Graph");
  exporter->suffix = g_strconcat (".", type, nullptr);
  g_hash_table_insert (exporters_by_type, g_strdup (type), exporter);
  return exporter;
}

const CaptureExporter *
capture_exporter_list_all (guint *n_formats)
{
  *n_formats = G_N_ELEMENTS (exporters);
  return exporters;
}

const char *
capture_exporter_get_title (const CaptureExporter *self)
{
  return _ (self->title);
}

bool
capture_exporter_is_text (const CaptureExporter *self)
{
  return self->write != nullptr && !(self->flags & CAPTURE_EXPORTER_BINARY);
}

char *
capture_exporter_list_names (bool only_text)
{
  GString *names = g_string_new (nullptr);

  for (guint i = 0; i < G_N_ELEMENTS (exporters); i++)
    if (!only_text || capture_exporter_is_text (&exporters[i]))
      g_string_append_printf (names, "%s%s", i > 0 ? ", " : "", exporters[i].name);

  return g_string_free (names, false);
}

const CaptureExporter *
capture_exporter_find_by_name (const char *name, bool only_text, GError **error)
{
  g_autofree char *names = capture_exporter_list_names (only_text);
  g_autofree char *all_names = capture_exporter_list_names (false);
  const char *keyword = capture_keyword_find (name, all_names);
  const CaptureExporter *found = nullptr;

  for (guint i = 0; i < G_N_ELEMENTS (exporters); i++)
    if (g_strcmp0 (exporters[i].name, keyword) == 0)
      found = &exporters[i];

  g_autofree char *lower = g_ascii_strdown (name, -1);
  if (found == nullptr && g_str_has_prefix (lower, GRAPH_PREFIX) &&
      is_graph_type (lower + strlen (GRAPH_PREFIX)))
    found = intern_graph_exporter (lower + strlen (GRAPH_PREFIX));

  if (found != nullptr && (!only_text || capture_exporter_is_text (found)))
    return found;

  if (found != nullptr)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
                 _ ("The format “%s” can only be exported. Choose one of: %s."), name, names);
  else
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED, _ ("Unknown format “%s”. Choose one of: %s."),
                 name, names);

  return nullptr;
}

/* Returns the length of the match at the end of @path: the whole suffix, only its extension, or 0. */
static size_t
get_suffix_match_length (const CaptureExporter *exporter, const char *path)
{
  if (exporter->suffix == nullptr)
    return 0;
  if (g_str_has_suffix (path, exporter->suffix))
    return strlen (exporter->suffix);

  const char *extension = strrchr (exporter->suffix, '.');
  return g_str_has_suffix (path, extension) ? strlen (extension) : 0;
}

const CaptureExporter *
capture_exporter_find_for_path (const char *path, GError **error)
{
  g_autofree char *lower = g_ascii_strdown (path, -1);
  const CaptureExporter *best = nullptr;

  for (guint i = 0; i < G_N_ELEMENTS (aliases); i++)
    if (g_str_has_suffix (lower, aliases[i].suffix))
      return capture_exporter_find_by_name (aliases[i].name, false, error);

  for (guint i = 0; i < G_N_ELEMENTS (exporters); i++)
    if (get_suffix_match_length (&exporters[i], lower) >
        (best != nullptr ? get_suffix_match_length (best, lower) : 0))
      best = &exporters[i];

  const char *dot = strrchr (lower, '.');
  if (best == nullptr && dot != nullptr && g_strv_contains (graph_extensions, dot + 1))
    best = intern_graph_exporter (dot + 1);

  if (best == nullptr)
    {
      g_autofree char *names = capture_exporter_list_names (false);
      g_autofree char *display_name = g_filename_display_name (path);

      g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
                   _ ("Cannot infer the format from the file name “%s”. Choose one of: %s."), display_name,
                   names);
    }

  return best;
}
