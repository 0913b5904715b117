/* prof-trace-draw reads a trace from standard input and writes an image of its timeline to standard output.
 * The png, svg and pdf exporters run it, so that libcapture-trace and prof-trace do not link cairo. Its
 * options are internal. */
#include "config.h"

#include <glib/gi18n.h>

#include "trace/capture-bookmarks.h"

#include "base/capture-locale.h"
#include "pv-picture.h"

#define DEFAULT_WIDTH 1400

typedef struct
{
  char *type;
  char *path; /* of the trace, to find its bookmark file */
  char *match;
  GStrv threads; /* ids of the threads to show; nullptr for all */
  gint64 from_ns;
  gint64 to_ns;
  int width;
  gboolean by_thread;
  gboolean is_dark;
} Arguments;

static PvLaneOrder *
create_lane_order (const Arguments *arguments, PvLanes *lanes)
{
  const CaptureStats *stats = pv_lanes_get_stats (lanes);
  PvLaneOrder *lane_order = pv_lane_order_new ();

  if (arguments->by_thread || arguments->threads != nullptr || pv_lanes_needs_threads_view (lanes))
    g_object_set (lane_order, "view", "threads", nullptr);
  if (arguments->match != nullptr)
    {
      g_autofree char *filter = g_utf8_make_valid (arguments->match, -1);

      g_object_set (lane_order, "filter", filter, nullptr);
    }

  for (guint i = 0; arguments->threads != nullptr && i < stats->n_threads; i++)
    {
      g_autofree char *id = g_strdup_printf ("%u", i);

      if (!g_strv_contains ((const char *const *) arguments->threads, id))
        pv_lane_order_set_state (lane_order, PV_THREAD_LANE | i, PV_LANE_HIDDEN, true);
    }

  return lane_order;
}

static bool
draw_timeline (CaptureTrace *trace, const Arguments *arguments, GError **error)
{
  g_autoptr (CaptureStats) stats =
      capture_trace_query_stats (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX, nullptr, nullptr);
  g_autoptr (CaptureStats) scoped =
      capture_trace_query_stats (trace, arguments->from_ns, arguments->to_ns, nullptr, nullptr);
  g_autoptr (PvLanes) lanes = pv_lanes_new (stats);
  g_autoptr (PvLaneOrder) lane_order = create_lane_order (arguments, lanes);
  g_autoptr (PvPicture) picture = pv_picture_new (&(PvPictureOptions){
      .type = arguments->type,
      .stats = stats,
      .lanes = lanes,
      .scoped = scoped,
      .lane_order = lane_order,
      .range = { scoped->from_ns, 0, (double) MAX (scoped->to_ns - scoped->from_ns, 1) },
      .width = arguments->width > 0 ? arguments->width : DEFAULT_WIDTH,
      .is_dark = arguments->is_dark,
  });

  if (arguments->path != nullptr)
    capture_trace_set_path (trace, arguments->path);

  return pv_picture_print (stdout, picture, nullptr, error) && fflush (stdout) == 0 && !ferror (stdout);
}

int
main (int argc, char **argv)
{
  static Arguments arguments = { .from_ns = CAPTURE_TIME_MIN, .to_ns = CAPTURE_TIME_MAX };
  const GOptionEntry entries[] = {
    { "type", 0, 0, G_OPTION_ARG_FILENAME, &arguments.type },
    { "path", 0, 0, G_OPTION_ARG_FILENAME, &arguments.path },
    { "match", 0, 0, G_OPTION_ARG_FILENAME, &arguments.match },
    { "thread", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments.threads },
    { "from", 0, 0, G_OPTION_ARG_INT64, &arguments.from_ns },
    { "to", 0, 0, G_OPTION_ARG_INT64, &arguments.to_ns },
    { "width", 0, 0, G_OPTION_ARG_INT, &arguments.width },
    { "per-thread", 0, 0, G_OPTION_ARG_NONE, &arguments.by_thread },
    { "dark", 0, 0, G_OPTION_ARG_NONE, &arguments.is_dark },
    { nullptr },
  };
  g_autoptr (GOptionContext) context = g_option_context_new (nullptr);
  g_autoptr (CaptureTrace) trace = nullptr;
  g_autoptr (GError) error = nullptr;

  capture_locale_init_program ();

  g_option_context_add_main_entries (context, entries, nullptr);
  if (g_option_context_parse (context, &argc, &argv, &error) && arguments.type != nullptr)
    trace = capture_trace_open ("-", nullptr, &error);

  /* SVG is text that programs parse and compare, so it must not depend on the locale. */
  if (g_strcmp0 (arguments.type, "svg") == 0)
    setlocale (LC_ALL, "C");

  if (trace != nullptr && draw_timeline (trace, &arguments, &error))
    return 0;

  fprintf (stderr, "%s\n",
           error != nullptr ? error->message : _ ("Use “prof-trace export” to draw a timeline."));
  return 1;
}
