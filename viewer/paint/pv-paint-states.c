#include "config.h"

#include "pv-paint-states.h"

#include "base/capture-text.h"
#include "format/capture-observed-event.h"
#include "session/core/pv-describe.h"
#include "session/timeline/pv-observed-description.h"
#include "trace/capture-info.h"
#include "trace/capture-trace-internal.h"

constexpr int TILE_SIZE = 6;
constexpr int MIN_PATTERN_WIDTH = 5;
constexpr int SWATCH_WIDTH = 18;
constexpr int LEGEND_GAP = 12;

/* A narrower gap in the observation is not marked, and a smaller share is a rounding error. */
constexpr int MIN_GAP_WIDTH = 4;
constexpr float MIN_SHARE = 1e-4f;

typedef struct
{
  PvColor colors[2]; /* in the light and the dark theme */
  bool is_idle; /* an expected state, in a colour near the background's. Its share may be too small to see */
  guint8 tile[TILE_SIZE]; /* the pattern: a mask of pixels for each line */
} StateStyle;

/* clang-format off */
static const StateStyle styles[CAPTURE_N_STATE_ROWS] = {
  [CAPTURE_STATE_ROW_ALL]         = { {} },
  [CAPTURE_STATE_ROW_RUNNING]     = { { 0x26835a, 0x45b981 } },
  [CAPTURE_STATE_ROW_PAGE_FAULTS] = { { 0x9141ac, 0xd08fe0 }, .tile = { 0x00, 0x06, 0x06, 0x00, 0x30, 0x30 } },
  [CAPTURE_STATE_ROW_GC]          = { { 0x7a4e2a, 0xcdab8f }, .tile = { 0x3f, 0x09, 0x09, 0x3f, 0x09, 0x09 } },
  [CAPTURE_STATE_ROW_RUNNABLE]    = { { 0xf5b800, 0xd9ae3e }, .tile = { 0x30, 0x18, 0x0c, 0x06, 0x03, 0x21 } },
  [CAPTURE_STATE_ROW_LOCK]        = { { 0xb3141f, 0xff7b70 }, .tile = { 0x01, 0x22, 0x14, 0x08, 0x14, 0x22 } },
  [CAPTURE_STATE_ROW_GIL]         = { { 0xc64600, 0xffa348 }, .tile = { 0x00, 0x00, 0x00, 0x00, 0x3f, 0x3f } },
  [CAPTURE_STATE_ROW_IO]          = { { 0x1c66c9, 0x70a9f0 }, .tile = { 0x03, 0x03, 0x03, 0x03, 0x03, 0x03 } },
  [CAPTURE_STATE_ROW_BLOCKED]     = { { 0xbab8b4, 0x5e5c64 }, true },
  [CAPTURE_STATE_ROW_WAIT]        = { { 0xdde1e7, 0x363b43 }, true, { 0x00, 0x00, 0x3f, 0x00, 0x00, 0x3f } },
  [CAPTURE_STATE_ROW_SLEEP]       = { { 0xe9e2d2, 0x423d33 }, true, { 0x01, 0x02, 0x04, 0x08, 0x10, 0x20 } },
};
/* clang-format on */

typedef struct
{
  float shares[CAPTURE_N_STATE_ROWS];
} Column;

static bool
is_dark (PvColor color)
{
  return 299 * (color >> 16) + 587 * ((color >> 8) & 0xff) + 114 * (color & 0xff) < 128'000;
}

PvColor
pv_state_row_get_color (const PvTheme *theme, CaptureStateRow row)
{
  return row == CAPTURE_STATE_ROW_ALL ? theme->background : styles[row].colors[is_dark (theme->background)];
}

static PvColor
get_text_color (const PvTheme *theme, CaptureStateRow row)
{
  return is_dark (pv_state_row_get_color (theme, row)) ? 0xffffff : 0x000000;
}

static void
add_shares (Column *columns, int n_columns, const PvRowBox *box, const GArray *bars, CaptureStateRow row)
{
  double columns_per_ns = box->width * box->scale / box->range->span_ns;

  for (guint i = 0; i < bars->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars, CaptureBar, i);
      double from = pv_range_time_to_fraction (box->range, bar->start_ns) * box->width * box->scale;
      double to = from + (double) (bar->end_ns - bar->start_ns) * columns_per_ns;

      if (to <= MAX (from, 0) || from >= n_columns)
        continue;

      double density = (double) bar->busy_ns / (double) (bar->end_ns - bar->start_ns);
      for (int x = (int) MAX (from, 0); x < n_columns && x < to; x++)
        columns[x].shares[row] += (float) (density * (MIN (to, x + 1) - MAX (from, x)));
    }
}

/* Sets @heights, in device pixels. Those of the states add up to the observed share of @height. */
static void
compute_heights (Column column, int height, int *heights)
{
  float *shares = column.shares;
  float blocked_faults = MAX (shares[CAPTURE_STATE_ROW_PAGE_FAULTS] - shares[CAPTURE_STATE_ROW_RUNNING], 0);
  float observed = MIN (shares[CAPTURE_STATE_ROW_ALL], 1);
  CaptureStateRow largest = CAPTURE_STATE_ROW_RUNNING;
  int n_unassigned = observed > MIN_SHARE ? MAX ((int) (observed * (float) height + 0.5f), 1) : 0;
  float sum = 0;

  /* A stall is also in the row of its state. */
  shares[CAPTURE_STATE_ROW_RUNNING] -= shares[CAPTURE_STATE_ROW_PAGE_FAULTS] + shares[CAPTURE_STATE_ROW_GC];
  shares[CAPTURE_STATE_ROW_BLOCKED] -= blocked_faults + shares[CAPTURE_STATE_ROW_LOCK] +
                                       shares[CAPTURE_STATE_ROW_IO] + shares[CAPTURE_STATE_ROW_WAIT] +
                                       shares[CAPTURE_STATE_ROW_SLEEP] + shares[CAPTURE_STATE_ROW_GIL];

  for (CaptureStateRow row = CAPTURE_STATE_ROW_RUNNING; row < CAPTURE_N_STATE_ROWS; row++)
    {
      sum += MAX (shares[row], 0);
      largest = shares[row] > shares[largest] ? row : largest;
    }

  memset (heights, 0, CAPTURE_N_STATE_ROWS * sizeof *heights);
  float pixels_per_share = sum > MIN_SHARE ? (float) n_unassigned / sum : 0;
  for (CaptureStateRow row = CAPTURE_STATE_ROW_RUNNING; row < CAPTURE_N_STATE_ROWS; row++)
    if (row != largest && shares[row] > MIN_SHARE)
      {
        heights[row] =
            MIN (MAX ((int) (shares[row] * pixels_per_share + 0.5f), !styles[row].is_idle), n_unassigned);
        n_unassigned -= heights[row];
      }

  heights[largest] = sum > MIN_SHARE ? n_unassigned : 0;
}

static bool
are_columns_equal (const Column *a, const Column *b)
{
  for (CaptureStateRow row = 0; row < CAPTURE_N_STATE_ROWS; row++)
    if (a->shares[row] != b->shares[row])
      return false;

  return true;
}

/* One image is much faster than a fill for each part of each column. */
static void
paint_image (cairo_t *cr, const PvTheme *theme, const PvRowBox *box, const Column *columns, int n_columns)
{
  int height = (int) box->height * box->scale;
  cairo_surface_t *image = cairo_image_surface_create (CAIRO_FORMAT_ARGB32, n_columns, height);
  guint32 *pixels = (guint32 *) (void *) cairo_image_surface_get_data (image);
  gsize stride = (gsize) cairo_image_surface_get_stride (image) / sizeof *pixels;
  guint32 colors[CAPTURE_N_STATE_ROWS];
  int heights[CAPTURE_N_STATE_ROWS] = {};

  for (CaptureStateRow row = 0; row < CAPTURE_N_STATE_ROWS; row++)
    colors[row] = 0xff000000 | pv_state_row_get_color (theme, row);

  for (int x = 0; pixels != nullptr && x < n_columns; x++)
    {
      gsize y = (gsize) height;

      if (x == 0 || !are_columns_equal (&columns[x], &columns[x - 1]))
        compute_heights (columns[x], height, heights);
      for (CaptureStateRow row = CAPTURE_STATE_ROW_RUNNING; row < CAPTURE_N_STATE_ROWS; row++)
        for (int i = 0; i < heights[row]; i++)
          pixels[--y * stride + (gsize) x] = colors[row];
    }

  cairo_surface_mark_dirty (image);
  cairo_surface_set_device_scale (image, box->scale, box->scale);
  cairo_set_source_surface (cr, image, 0, 0);
  cairo_pattern_set_filter (cairo_get_source (cr), CAIRO_FILTER_NEAREST);
  pv_fill_rectangle (cr, 0, 0, box->width, box->height);
  cairo_surface_destroy (image);
}

/* Each state is one path, in which adjacent equal columns are one rectangle. It extends to the bottom, and
 * the next state covers that part, so a state's outline does not depend on the boundaries below it. */
static void
paint_rectangles (cairo_t *cr,
                  const PvTheme *theme,
                  const PvRowBox *box,
                  const Column *columns,
                  int n_columns)
{
  int height = (int) box->height * box->scale;
  g_autofree int (*tops)[CAPTURE_N_STATE_ROWS] = g_malloc0_n ((gsize) n_columns + 1, sizeof *tops);

  /* The top of each state, or 0 where it is absent. */
  for (int x = 0; x < n_columns; x++)
    {
      int top = 0;

      compute_heights (columns[x], height, tops[x]);
      for (CaptureStateRow row = CAPTURE_STATE_ROW_RUNNING; row < CAPTURE_N_STATE_ROWS; row++)
        {
          top += tops[x][row];
          tops[x][row] = tops[x][row] > 0 ? top : 0;
        }
    }

  cairo_save (cr);
  cairo_scale (cr, 1.0 / box->scale, 1.0 / box->scale);
  for (CaptureStateRow row = CAPTURE_N_STATE_ROWS - 1; row > CAPTURE_STATE_ROW_ALL; row--)
    {
      for (int from = 0, to = 1; from < n_columns; from = to++)
        {
          while (to < n_columns && tops[to][row] == tops[from][row])
            to++;
          if (tops[from][row] > 0)
            cairo_rectangle (cr, from, height - tops[from][row], to - from, tops[from][row]);
        }

      pv_color_set_source (cr, pv_state_row_get_color (theme, row), 1);
      cairo_fill (cr);
    }
  cairo_restore (cr);
}

/* Fills the current path with the pattern of @row, which is translucent. */
static void
fill_with_pattern (cairo_t *cr, const PvTheme *theme, CaptureStateRow row)
{
  if (!cairo_has_current_point (cr))
    return;

  cairo_surface_t *tile = cairo_image_surface_create (CAIRO_FORMAT_ARGB32, TILE_SIZE, TILE_SIZE);
  guint32 *pixels = (guint32 *) (void *) cairo_image_surface_get_data (tile);
  gsize stride = (gsize) cairo_image_surface_get_stride (tile) / sizeof *pixels;
  guint32 alpha = (styles[row].is_idle ? 0x1c : 0x48) * (theme->is_high_contrast ? 2U : 1U);
  guint32 ink = get_text_color (theme, row) != 0 ? alpha * 0x01010101 : alpha << 24;

  for (gsize y = 0; pixels != nullptr && y < TILE_SIZE; y++)
    for (gsize x = 0; x < TILE_SIZE; x++)
      pixels[y * stride + x] = styles[row].tile[y] >> x & 1 ? ink : 0;

  cairo_surface_mark_dirty (tile);
  cairo_set_source_surface (cr, tile, 0, 0);
  cairo_pattern_set_extend (cairo_get_source (cr), CAIRO_EXTEND_REPEAT);
  cairo_pattern_set_filter (cairo_get_source (cr), CAIRO_FILTER_NEAREST);
  cairo_fill (cr);
  cairo_surface_destroy (tile);
}

static void
paint_unobserved_line (cairo_t *cr, const PvTheme *theme, double from_x, double to_x, double height)
{
  static const double dashes[] = { 1, 3 };

  cairo_save (cr);
  pv_theme_set_foreground (cr, theme, 0.5);
  cairo_set_line_width (cr, 1);
  cairo_set_dash (cr, dashes, G_N_ELEMENTS (dashes), 0);
  cairo_move_to (cr, from_x, floor (height / 2) + 0.5);
  cairo_line_to (cr, to_x, floor (height / 2) + 0.5);
  cairo_stroke (cr);
  cairo_restore (cr);
}

static void
paint_gaps (cairo_t *cr, const PvTheme *theme, const PvRowBox *box, const Column *columns, PvExtent life)
{
  int end = (int) (MIN (life.right, box->width) * box->scale);

  for (int from = (int) (MAX (life.left, 0) * box->scale), to = from; from < end; from = ++to)
    {
      while (to < end && columns[to].shares[CAPTURE_STATE_ROW_ALL] == 0)
        to++;

      if (to - from >= MIN_GAP_WIDTH * box->scale)
        paint_unobserved_line (cr, theme, ceil ((double) from / box->scale), (double) to / box->scale,
                               box->height);
    }
}

/* Returns the whole pixels of a single span that are in view. Returns false if they are too few for a
 * pattern. */
static bool
find_wide_extent (const PvRowBox *box, const CaptureBar *bar, PvExtent *extent)
{
  if (bar->n_spans > 1)
    return false;

  *extent = pv_row_box_get_extent (box, bar->start_ns, bar->end_ns);
  *extent = (PvExtent){ MAX (ceil (extent->left) + 1, 0), MIN (floor (extent->right) - 1, box->width) };
  return extent->right - extent->left >= MIN_PATTERN_WIDTH;
}

/* Returns the most detailed label that fits @width, or nullptr. */
static char *
format_label (PvPainter *painter,
              CaptureTrace *trace,
              const CaptureBar *bar,
              CaptureStateRow row,
              double width)
{
  const char *name = pv_state_row_get_label (row);

  if (pv_painter_measure_text (painter, PV_FONT_SMALL, name) > width)
    return nullptr;

  const CaptureStall *stall = capture_catalog_get_stall (trace->catalog, bar->event);
  const char *subjects[] = { stall != nullptr ? stall->lock_name : nullptr,
                             stall != nullptr ? stall->path : nullptr,
                             stall != nullptr && row != CAPTURE_STATE_ROW_LOCK ? stall->syscall : nullptr };
  g_autofree char *duration = capture_text_format_duration ((double) (bar->end_ns - bar->start_ns));
  const char *bound = bar->flags & CAPTURE_SPAN_OPEN ? "≥ " : "";

  for (guint i = 0; i <= G_N_ELEMENTS (subjects); i++)
    {
      bool has_subject = i < G_N_ELEMENTS (subjects);

      if (has_subject && (subjects[i] == nullptr || *subjects[i] == '\0'))
        continue;

      g_autofree char *subject = capture_text_make_printable (has_subject ? subjects[i] : "");
      g_autofree char *label =
          g_strconcat (name, has_subject ? PV_FIELD_SEPARATOR : "", subject, "  ", bound, duration, nullptr);
      if (pv_painter_measure_text (painter, PV_FONT_SMALL, label) <= width)
        return g_steal_pointer (&label);
    }

  return g_strdup (name);
}

/* Whether @row alone fills the columns of @extent, which a state with stalls in it does not. */
static bool
is_uniform (const PvRowBox *box, const Column *columns, PvExtent extent, CaptureStateRow row)
{
  int heights[CAPTURE_N_STATE_ROWS];
  int height = (int) box->height;

  for (int x = (int) extent.left; x < (int) extent.right; x++)
    {
      compute_heights (columns[(gsize) x * (gsize) box->scale], height, heights);
      if (heights[row] < height)
        return false;
    }

  return true;
}

static void
paint_label (PvPainter *painter,
             cairo_t *cr,
             const PvRowBox *box,
             const Column *columns,
             const char *label,
             PvExtent extent,
             CaptureStateRow row)
{
  extent.right = MIN (extent.right, extent.left + pv_painter_measure_text (painter, PV_FONT_SMALL, label) +
                                        2 * PV_LABEL_INSET);
  if (!is_uniform (box, columns, extent, row))
    return;

  pv_color_set_source (cr, pv_state_row_get_color (painter->theme, row), 1);
  pv_fill_rectangle (cr, extent.left, 0, extent.right - extent.left, box->height);
  pv_color_set_source (cr, get_text_color (painter->theme, row), styles[row].is_idle ? 0.8 : 1);
  pv_painter_draw_text (painter, cr, PV_FONT_SMALL, label, PANGO_ALIGN_LEFT, extent.left + PV_LABEL_INSET,
                        box->height / 2, extent.right - extent.left);
}

static void
paint_wide_intervals (PvPainter *painter,
                      cairo_t *cr,
                      const PvRowBox *box,
                      CaptureTrace *trace,
                      const Column *columns,
                      const GArray *bars,
                      CaptureStateRow row)
{
  PvExtent extent;

  for (guint i = 0; i < bars->len && row != CAPTURE_STATE_ROW_RUNNING && row != CAPTURE_STATE_ROW_BLOCKED;
       i++)
    if (find_wide_extent (box, &g_array_index (bars, CaptureBar, i), &extent))
      cairo_rectangle (cr, extent.left, 0, extent.right - extent.left, box->height);
  fill_with_pattern (cr, painter->theme, row);

  for (guint i = 0; i < bars->len; i++)
    {
      const CaptureBar *bar = &g_array_index (bars, CaptureBar, i);
      g_autofree char *label =
          find_wide_extent (box, bar, &extent)
              ? format_label (painter, trace, bar, row, extent.right - extent.left - 2 * PV_LABEL_INSET)
              : nullptr;

      if (label != nullptr)
        paint_label (painter, cr, box, columns, label, extent, row);
    }
}

void
pv_paint_states (PvPainter *painter,
                 cairo_t *cr,
                 const PvRowBox *box,
                 const CaptureStats *stats,
                 const PvBars *bars,
                 guint lane)
{
  CaptureTrace *trace = capture_stats_get_trace (stats);
  const CaptureThread *thread = stats->threads[pv_lane_get_thread (lane)]->thread;
  const GArray *rows[CAPTURE_N_STATE_ROWS];
  int n_columns = (int) ceil (box->width * box->scale);
  g_autofree Column *columns = g_new0 (Column, (gsize) n_columns + 1);

  for (CaptureStateRow row = 0; row < CAPTURE_N_STATE_ROWS; row++)
    {
      rows[row] = pv_bars_lookup (bars, (CaptureRow){ lane, row });
      if (rows[row] == nullptr)
        return;

      add_shares (columns, n_columns, box, rows[row], row);
    }

  /* Patterns must be near the filled area: pixman fails on an offset that does not fit 16 bits. */
  cairo_save (cr);
  cairo_translate (cr, 0, box->y);
  (pv_is_vector_target (cr) ? paint_rectangles : paint_image) (cr, painter->theme, box, columns, n_columns);
  paint_gaps (cr, painter->theme, box, columns,
              pv_row_box_get_extent (box, thread->start_ns, thread->end_ns));
  for (CaptureStateRow row = CAPTURE_STATE_ROW_RUNNING; row < CAPTURE_N_STATE_ROWS; row++)
    paint_wide_intervals (painter, cr, box, trace, columns, rows[row], row);
  cairo_restore (cr);
}

void
pv_paint_state_swatch (cairo_t *cr, const PvTheme *theme, CaptureStateRow row, const cairo_rectangle_t *box)
{
  pv_color_set_source (cr, pv_state_row_get_color (theme, row), 1);
  cairo_rectangle (cr, box->x, box->y, box->width, box->height);
  cairo_fill_preserve (cr);
  fill_with_pattern (cr, theme, row);
  if (row == CAPTURE_STATE_ROW_ALL)
    paint_unobserved_line (cr, theme, box->x, box->x + box->width, 2 * box->y + box->height);
}

static int
get_legend_item_width (PvPainter *painter, CaptureStateRow row)
{
  return SWATCH_WIDTH + PV_LABEL_INSET +
         pv_painter_measure_text (painter, PV_FONT_SMALL, pv_state_row_get_label (row)) + LEGEND_GAP;
}

int
pv_state_legend_get_width (PvPainter *painter, CaptureTrace *trace)
{
  int width = -LEGEND_GAP;

  for (CaptureStateRow row = 0; row < CAPTURE_N_STATE_ROWS; row++)
    if (trace != nullptr && capture_trace_uses_state_row (trace, row))
      width += get_legend_item_width (painter, row);

  return width;
}

void
pv_paint_state_legend (PvPainter *painter, cairo_t *cr, CaptureTrace *trace)
{
  static const CaptureStateRow order[CAPTURE_N_STATE_ROWS] = {
    CAPTURE_STATE_ROW_RUNNING,  CAPTURE_STATE_ROW_PAGE_FAULTS, CAPTURE_STATE_ROW_GC,
    CAPTURE_STATE_ROW_RUNNABLE, CAPTURE_STATE_ROW_LOCK,        CAPTURE_STATE_ROW_GIL,
    CAPTURE_STATE_ROW_IO,       CAPTURE_STATE_ROW_WAIT,        CAPTURE_STATE_ROW_SLEEP,
    CAPTURE_STATE_ROW_BLOCKED,  CAPTURE_STATE_ROW_ALL,
  };
  double height = painter->metrics.small_line_height;

  cairo_save (cr);
  for (guint i = 0; i < G_N_ELEMENTS (order); i++)
    {
      if (trace == nullptr || !capture_trace_uses_state_row (trace, order[i]))
        continue;

      int width = get_legend_item_width (painter, order[i]);

      pv_paint_state_swatch (cr, painter->theme, order[i],
                             &(cairo_rectangle_t){ 0, 1, SWATCH_WIDTH, height - 2 });
      pv_theme_set_foreground (cr, painter->theme, 0.75);
      pv_painter_draw_text (painter, cr, PV_FONT_SMALL, pv_state_row_get_label (order[i]), PANGO_ALIGN_LEFT,
                            SWATCH_WIDTH + PV_LABEL_INSET, height / 2, width);
      cairo_translate (cr, width, 0);
    }
  cairo_restore (cr);
}
