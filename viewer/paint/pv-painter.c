#include "config.h"

#include "pv-painter.h"

#include <math.h>

/* Enough for several screens. Shaping a label costs three times as much as drawing it. */
#define MAX_LAYOUTS 4096

static PangoLayout *
new_layout (PvPainter *self, PvFont font, const char *text)
{
  PangoLayout *layout = pango_layout_new (self->context);
  g_autoptr (PangoAttrList) attributes = pango_attr_list_new ();

  if (font == PV_FONT_HEADING)
    {
      pango_attr_list_insert (attributes, pango_attr_weight_new (PANGO_WEIGHT_BOLD));
      pango_attr_list_insert (attributes, pango_attr_scale_new (0.9));
    }
  else if (font != PV_FONT_NORMAL)
    {
      if (font == PV_FONT_ESTIMATE)
        pango_attr_list_insert (attributes, pango_attr_style_new (PANGO_STYLE_ITALIC));
      pango_attr_list_insert (attributes, pango_attr_font_features_new ("tnum"));
      pango_attr_list_insert (attributes, pango_attr_scale_new (0.8));
    }

  pango_layout_set_attributes (layout, attributes);
  pango_layout_set_ellipsize (layout, PANGO_ELLIPSIZE_END);
  pango_layout_set_auto_dir (layout, false);
  pango_layout_set_text (layout, text, -1);

  return layout;
}

PvPainter *
pv_painter_new (PangoContext *context, const PvTheme *theme)
{
  PvPainter *self = g_new0 (PvPainter, 1);
  PvMetrics *metrics = &self->metrics;

  self->theme = theme;
  self->context = g_object_ref (context);
  for (guint i = 0; i < PV_N_FONTS; i++)
    self->layouts[i] = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_object_unref);

  pango_layout_get_pixel_size (pv_painter_get_layout (self, PV_FONT_NORMAL, "Ag"), nullptr,
                               &metrics->line_height);
  pango_layout_get_pixel_size (pv_painter_get_layout (self, PV_FONT_SMALL, "Ag"), nullptr,
                               &metrics->small_line_height);

  metrics->padding = 12;
  metrics->ruler_height = metrics->small_line_height + 11;
  metrics->group_height = metrics->line_height + 4;
  metrics->lane_height = metrics->line_height + metrics->small_line_height + 6;
  metrics->bar_height = metrics->small_line_height + 6;
  metrics->row_height = metrics->small_line_height;
  metrics->metric_column_width = pv_painter_measure_text (self, PV_FONT_SMALL, "8.88 min") + 12;
  metrics->labels_width = 4 * metrics->metric_column_width + 3 * metrics->line_height + metrics->padding;

  return self;
}

void
pv_painter_free (PvPainter *self)
{
  for (guint i = 0; i < PV_N_FONTS; i++)
    g_hash_table_unref (self->layouts[i]);

  g_object_unref (self->context);
  g_free (self);
}

PangoLayout *
pv_painter_get_layout (PvPainter *self, PvFont font, const char *text)
{
  PangoLayout *layout = g_hash_table_lookup (self->layouts[font], text);

  if (layout != nullptr)
    return layout;

  if (g_hash_table_size (self->layouts[font]) >= MAX_LAYOUTS)
    g_hash_table_remove_all (self->layouts[font]);

  layout = new_layout (self, font, text);
  g_hash_table_insert (self->layouts[font], g_strdup (text), layout);

  return layout;
}

int
pv_painter_measure_text (PvPainter *self, PvFont font, const char *text)
{
  int width;

  pango_layout_get_pixel_size (pv_painter_get_layout (self, font, text), &width, nullptr);

  return width;
}

void
pv_painter_draw_text (PvPainter *self,
                      cairo_t *cr,
                      PvFont font,
                      const char *text,
                      PangoAlignment alignment,
                      double x,
                      double middle_y,
                      double width)
{
  PangoLayout *layout = pv_painter_get_layout (self, font, text);
  g_autoptr (PangoLayout) shortened = nullptr;
  int text_width;
  int text_height;

  pango_layout_get_pixel_size (layout, &text_width, &text_height);

  if (text_width > width)
    {
      layout = shortened = pango_layout_copy (layout);
      pango_layout_set_width (shortened, pango_units_from_double (MAX (width, 1)));
    }
  else if (alignment != PANGO_ALIGN_LEFT)
    {
      x += (width - text_width) / (alignment == PANGO_ALIGN_CENTER ? 2 : 1);
    }

  cairo_move_to (cr, round (x), round (middle_y - text_height / 2.0));
  pango_cairo_show_layout (cr, layout);
  cairo_new_path (cr);
}

bool
pv_is_vector_target (cairo_t *cr)
{
  cairo_surface_type_t type = cairo_surface_get_type (cairo_get_target (cr));

  return type == CAIRO_SURFACE_TYPE_SVG || type == CAIRO_SURFACE_TYPE_PDF || type == CAIRO_SURFACE_TYPE_PS;
}

void
pv_fill_rectangle (cairo_t *cr, double x, double y, double width, double height)
{
  cairo_rectangle (cr, x, y, width, height);
  cairo_fill (cr);
}

void
pv_add_rounded_rectangle (cairo_t *cr, double x, double y, double width, double height, double radius)
{
  radius = MIN (radius, MIN (width, height) / 2);

  cairo_new_sub_path (cr);
  cairo_arc (cr, x + width - radius, y + radius, radius, -G_PI_2, 0);
  cairo_arc (cr, x + width - radius, y + height - radius, radius, 0, G_PI_2);
  cairo_arc (cr, x + radius, y + height - radius, radius, G_PI_2, G_PI);
  cairo_arc (cr, x + radius, y + radius, radius, G_PI, 3 * G_PI_2);
  cairo_close_path (cr);
}
