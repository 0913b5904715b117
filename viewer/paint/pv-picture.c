#include "config.h"

#include "pv-picture.h"

#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "query/capture-processes.h"
#include "session/core/pv-describe.h"
#include "trace/capture-bookmarks.h"
#include "trace/capture-info.h"

#include "pv-paint-lanes.h"
#include "pv-paint-states.h"

/* Pixels per user unit, so that text is sharp on high-density displays and in print. */
#define SCALE 2
#define MIN_PLOT_WIDTH 200

/* Lanes below this height are omitted, and the caption counts them. */
#define MAX_LANES_HEIGHT 6000

struct _PvPicture
{
  PvPictureOptions options;
  PvPainter *painter;
  PvLaneLayout *layout;
};

PvPicture *
pv_picture_new (const PvPictureOptions *options)
{
  /* Font maps are not thread-safe, and another thread will use this one. */
  PangoFontMap *fonts = pango_cairo_font_map_new ();
  PangoContext *context = pango_font_map_create_context (fonts);
  g_autoptr (PangoFontDescription) default_font = pango_font_description_from_string ("Cantarell, Sans 11");
  PvPicture *self = g_new0 (PvPicture, 1);

  pango_context_set_font_description (context, options->font != nullptr ? options->font : default_font);
  pango_context_set_round_glyph_positions (context, false);
  self->painter = pv_painter_new (context, pv_theme_get (options->is_dark));
  self->layout = pv_lane_layout_new (options->stats, options->lanes, options->lane_order, options->scoped,
                                     &self->painter->metrics);
  g_object_unref (context);
  g_object_unref (fonts);

  self->options = *options;
  self->options.type = g_intern_string (options->type);
  self->options.width = MAX (options->width, self->painter->metrics.labels_width + MIN_PLOT_WIDTH);
  /* The layout holds references to the statistics and the lanes. */
  capture_stats_ref (options->scoped);

  return self;
}

void
pv_picture_free (PvPicture *self)
{
  pv_lane_layout_free (self->layout);
  pv_painter_free (self->painter);
  capture_stats_unref (self->options.scoped);
  g_free (self);
}

static char *
format_caption (const PvPicture *self, const PvScene *scene)
{
  const CaptureStats *stats = self->options.stats;
  const CaptureStats *scoped = self->options.scoped;
  guint n_processes = self->layout->n_primary_processes;
  g_autofree char *process =
      n_processes > 1   ? g_strdup_printf (ngettext ("%u process", "%u processes", n_processes), n_processes)
      : n_processes > 0 ? pv_describe_process_name (capture_stats_get_first_process (stats))
                        : g_strdup (_ ("Nothing was recorded"));
  g_autofree char *trace = pv_describe_trace (stats, false);
  g_autofree char *shown = pv_describe_range (scene->range->from_ns, pv_range_get_to_ns (scene->range));
  g_autofree char *counted = pv_describe_range (scoped->from_ns, scoped->to_ns);
  GString *text = g_string_new (nullptr);
  guint n_omitted = 0;

  for (guint i = pv_lane_layout_search (self->layout, scene->height); i < self->layout->n_bands; i++)
    n_omitted += !pv_band_is_heading (&self->layout->bands[i]);

  if (n_omitted > 0)
    {
      g_string_printf (text, ngettext ("%u lane does not fit", "%u lanes do not fit", n_omitted), n_omitted);
      g_string_append (text, " · ");
    }

  /* Translators: a process, a summary of its trace, and twice “from … to …”. */
  g_string_append_printf (text, _ ("%s · %s · shown %s · statistics %s"), process, trace, shown, counted);
  return g_string_free (text, false);
}

static bool
has_legend (const PvPicture *self)
{
  return self->layout->by_thread && pv_lanes_has_observed (self->layout->lanes);
}

static void
paint_picture (const PvPicture *self, cairo_t *cr, const PvScene *scene)
{
  PvPainter *painter = self->painter;
  const PvMetrics *metrics = &painter->metrics;
  double left = metrics->labels_width;
  double top = metrics->ruler_height;
  g_autofree char *caption = format_caption (self, scene);
  g_autofree char *printable = capture_text_make_printable (caption);
  const struct
  {
    void (*paint) (PvPainter *painter, cairo_t *cr, const PvScene *scene);
    cairo_rectangle_t box;
  } parts[] = {
    { pv_paint_corner, { 0, 0, left, top } },
    { pv_paint_scene_ruler, { left, 0, scene->width, top } },
    { pv_paint_labels, { 0, top, left, scene->height } },
    { pv_paint_plot, { left, top, scene->width, scene->height } },
  };

  pv_color_set_source (cr, painter->theme->band, 1);
  cairo_paint (cr);
  pv_color_set_source (cr, painter->theme->text, 0.7);
  pv_painter_draw_text (painter, cr, PV_FONT_SMALL, printable, PANGO_ALIGN_LEFT, metrics->padding,
                        scene->height + 1.5 * top, self->options.width - 2 * metrics->padding);

  if (has_legend (self))
    {
      cairo_save (cr);
      cairo_translate (cr, metrics->padding, scene->height + 2 * top);
      pv_paint_state_legend (painter, cr, capture_stats_get_trace (self->options.stats));
      cairo_restore (cr);
    }

  for (guint i = 0; i < G_N_ELEMENTS (parts); i++)
    {
      cairo_save (cr);
      cairo_translate (cr, parts[i].box.x, parts[i].box.y);
      cairo_rectangle (cr, 0, 0, parts[i].box.width, parts[i].box.height);
      cairo_clip (cr);
      parts[i].paint (painter, cr, scene);
      cairo_restore (cr);
    }
}

static cairo_status_t
write_bytes (void *out, const unsigned char *bytes, unsigned int size)
{
  return fwrite (bytes, 1, size, out) == size ? CAIRO_STATUS_SUCCESS : CAIRO_STATUS_WRITE_ERROR;
}

static cairo_surface_t *
new_surface (const char *type, FILE *out, int width, int height)
{
  cairo_surface_t *surface;

  if (g_str_equal (type, "pdf"))
    return cairo_pdf_surface_create_for_stream (write_bytes, out, width, height);

  if (g_str_equal (type, "svg"))
    {
      surface = cairo_svg_surface_create_for_stream (write_bytes, out, width, height);
      cairo_svg_surface_set_document_unit (surface, CAIRO_SVG_UNIT_PX);
      return surface;
    }

  surface = cairo_image_surface_create (CAIRO_FORMAT_RGB24, SCALE * width, SCALE * height);
  cairo_surface_set_device_scale (surface, SCALE, SCALE);
  return surface;
}

static cairo_status_t
write_scene (const PvPicture *self, const PvScene *scene, FILE *out)
{
  cairo_surface_t *surface =
      new_surface (self->options.type, out, self->options.width,
                   (int) scene->height + (has_legend (self) ? 3 : 2) * self->painter->metrics.ruler_height);
  cairo_t *cr = cairo_create (surface);

  paint_picture (self, cr, scene);
  cairo_status_t status = cairo_status (cr);
  cairo_destroy (cr);

  if (status == CAIRO_STATUS_SUCCESS && g_str_equal (self->options.type, "png"))
    status = cairo_surface_write_to_png_stream (surface, write_bytes, out);
  cairo_surface_finish (surface);
  if (status == CAIRO_STATUS_SUCCESS)
    status = cairo_surface_status (surface);

  cairo_surface_destroy (surface);
  return status;
}

bool
pv_picture_print (FILE *out, gpointer picture, GCancellable *cancellable, GError **error)
{
  const PvPicture *self = picture;
  const PvPictureOptions *options = &self->options;
  CaptureTrace *trace = capture_stats_get_trace (options->stats);
  int64_t to_ns = pv_range_get_to_ns (&options->range);
  int width = options->width - self->painter->metrics.labels_width;
  int height = MIN (self->layout->height, MAX_LANES_HEIGHT);
  g_autoptr (GArray) rows = pv_lane_layout_list_rows (self->layout, 0, height);
  g_autoptr (GArray) losses = capture_trace_list_losses (trace, options->range.from_ns, to_ns);
  g_autoptr (GArray) bookmarks = capture_trace_list_bookmarks (trace);
  g_autoptr (PvBars) bars = pv_lanes_query_bars (options->lanes, rows, options->range.from_ns, to_ns,
                                                 (guint) (SCALE * width), CAPTURE_DETAIL_EXACT, cancellable);
  const PvScene scene = {
    .layout = self->layout,
    .range = &options->range,
    .width = width,
    .height = height,
    .scale = SCALE,
    .bars = bars,
    .losses = losses,
    .scoped = options->scoped,
    .selected_from_ns = options->selected_from_ns,
    .selected_to_ns = options->selected_to_ns,
    .bookmarks = bookmarks,
  };
  cairo_status_t status;

  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return false;

  /* The caller reports write errors, since errno is more specific than cairo's status. */
  status = write_scene (self, &scene, out);
  if (status == CAIRO_STATUS_SUCCESS || ferror (out))
    return true;

  g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED, _ ("Cannot draw the timeline: %s"),
               cairo_status_to_string (status));
  return false;
}
