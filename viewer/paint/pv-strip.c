#include "config.h"

#include "pv-strip.h"

/* A column with very low coverage must still be visible. */
#define MIN_SHADE 0.5f

/* At this size, lighter corner pixels look rounded, and are cheaper than curves. */
#define MIN_ROUNDED_WIDTH 6
#define CORNER_SHADE 0.3f

/* In vector output, shades are quantised to this many steps, and equal neighbours become one rectangle. */
#define VECTOR_SHADE_STEPS 16

typedef struct
{
  float shade;
  float max_coverage;
  PvColor color;
  bool is_end; /* of a span with round corners */
} Column;

struct _PvStrip
{
  const PvRowBox *box;
  int n_columns;
  int first; /* the columns that are in use */
  int end;
  bool has_corners;
  Column columns[];
};

PvStrip *
pv_strip_new (const PvRowBox *box)
{
  int n_columns = (int) ceil (box->width * box->scale);
  PvStrip *self = g_malloc0 (sizeof (PvStrip) + (gsize) n_columns * sizeof (Column));

  self->box = box;
  self->n_columns = self->first = n_columns;

  return self;
}

static void
mark_columns_used (PvStrip *self, PvExtent extent, int *first, int *end)
{
  *first = (int) (MAX (extent.left, 0) * self->box->scale + 0.5);
  *end = MIN ((int) (MAX (extent.right, 0) * self->box->scale + 0.5), self->n_columns);
  self->first = MIN (self->first, *first);
  self->end = MAX (self->end, *end);
}

void
pv_strip_add_span (PvStrip *self, PvExtent extent, PvColor color)
{
  bool is_round = extent.right - extent.left >= MIN_ROUNDED_WIDTH;
  int first;
  int end;

  mark_columns_used (self, extent, &first, &end);
  self->has_corners |= is_round;

  for (int x = first; x < end; x++)
    self->columns[x] = (Column){ 1, 1, color, is_round && (x == first || x == end - 1) };
}

void
pv_strip_add_cluster (PvStrip *self, const CaptureBar *bar, PvExtent extent, PvColor color)
{
  const PvRowBox *box = self->box;
  double length_ns = (double) (bar->end_ns - bar->start_ns);
  double density = bar->n_spans == 1 || length_ns == 0 ? 1 : (double) bar->busy_ns / length_ns;
  double from = pv_range_time_to_fraction (box->range, bar->start_ns) * box->width * box->scale;
  double to = from + length_ns / box->range->span_ns * box->width * box->scale;
  int first;
  int end;

  mark_columns_used (self, extent, &first, &end);

  for (int x = first; x < end; x++)
    {
      Column *column = &self->columns[x];
      float coverage = (float) (density * MAX (MIN (to, x + 1) - MAX (from, x), 0));

      column->shade = MIN (MAX (column->shade, MIN_SHADE) + coverage * (1 - MIN_SHADE), 1);
      if (coverage >= column->max_coverage)
        {
          column->max_coverage = coverage;
          column->color = color;
        }
    }
}

/* Shades distinguish adjacent ranges. An isolated thin line has no neighbour to compare with, and needs its
 * full colour. */
static void
saturate_thin_lines (PvStrip *self)
{
  for (int from = self->first, to = from; from < self->end; from = ++to)
    {
      while (to < self->end && self->columns[to].shade > 0)
        to++;

      for (int x = from; to - from <= 2 * self->box->scale && x < to; x++)
        self->columns[x].shade = 1;
    }
}

static void
paint_rectangles (PvStrip *self, cairo_t *cr)
{
  const PvRowBox *box = self->box;

  for (int from = self->first, to = from; from < self->end; from = to)
    {
      const Column *column = &self->columns[from];
      int step = (int) (column->shade * VECTOR_SHADE_STEPS);

      while (to < self->end && self->columns[to].color == column->color &&
             (int) (self->columns[to].shade * VECTOR_SHADE_STEPS) == step)
        to++;

      if (step == 0)
        continue;

      pv_color_set_source (cr, column->color, (double) step / VECTOR_SHADE_STEPS);
      pv_fill_rectangle (cr, (double) from / box->scale, box->y, (double) (to - from) / box->scale,
                         box->height);
    }
}

/* Scaling a one-pixel-high image vertically is about 60 times faster than a fill for each column. */
static void
set_image_source (PvStrip *self, cairo_t *cr, float end_shade)
{
  cairo_surface_t *image = cairo_image_surface_create (CAIRO_FORMAT_ARGB32, self->n_columns, 1);
  guint32 *pixels = (guint32 *) cairo_image_surface_get_data (image);
  cairo_matrix_t matrix;

  for (int x = self->first; pixels != nullptr && x < self->end; x++)
    {
      const Column *column = &self->columns[x];
      guint32 weight = (guint32) ((column->is_end ? end_shade : column->shade) * 256);

      pixels[x] = (255 * weight >> 8) << 24 | ((column->color & 0xff00ff) * weight >> 8 & 0xff00ff) |
                  ((column->color & 0x00ff00) * weight >> 8 & 0x00ff00);
    }

  cairo_surface_mark_dirty (image);
  cairo_set_source_surface (cr, image, 0, 0);
  cairo_matrix_init_scale (&matrix, self->box->scale, self->box->scale);
  cairo_pattern_set_matrix (cairo_get_source (cr), &matrix);
  cairo_pattern_set_extend (cairo_get_source (cr), CAIRO_EXTEND_REPEAT);
  cairo_pattern_set_filter (cairo_get_source (cr), CAIRO_FILTER_NEAREST);
  cairo_surface_destroy (image);
}

static void
paint_images (PvStrip *self, cairo_t *cr)
{
  const PvRowBox *box = self->box;
  double left = (double) self->first / box->scale;
  double width = (double) (self->end - self->first) / box->scale;
  double edge_height = self->has_corners ? 1.0 / box->scale : 0;

  cairo_save (cr);

  /* The image must be near the filled area: pixman fails on an offset that does not fit 16 bits. */
  cairo_translate (cr, 0, box->y);
  set_image_source (self, cr, 1);
  pv_fill_rectangle (cr, left, edge_height, width, box->height - 2 * edge_height);

  if (self->has_corners)
    {
      set_image_source (self, cr, CORNER_SHADE);
      pv_fill_rectangle (cr, left, 0, width, edge_height);
      pv_fill_rectangle (cr, left, box->height - edge_height, width, edge_height);
    }

  cairo_restore (cr);
}

void
pv_strip_paint (PvStrip *self, cairo_t *cr)
{
  if (self->first >= self->end)
    return;

  saturate_thin_lines (self);

  if (pv_is_vector_target (cr))
    paint_rectangles (self, cr);
  else
    paint_images (self, cr);
}
