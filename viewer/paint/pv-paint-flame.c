#include "config.h"

#include "pv-paint-flame.h"

#include <math.h>

#include "pv-palette.h"
#include "trace/capture-weight.h"

/* Narrower frames are merged into one grey bar, and their descendants are not painted. */
#define MIN_FRAME_PX 1.0
#define MIN_LABELLED_PX 28
#define TEXT_MARGIN 5
#define MARK_SIZE 8
#define DIMMED_ALPHA 0.22

typedef struct
{
  PvPainter *painter;
  cairo_t *cr;
  const PvFlameScene *scene;
  double px_per_ns;
  int row_height;
} FlamePass;

int
pv_flame_get_row_height (const PvPainter *painter)
{
  return painter->metrics.small_line_height + 7;
}

/* Rounds to a pixel and clamps to the view, because cairo's coordinates overflow far outside it. */
static double
get_x (const FlamePass *self, double at_ns)
{
  return round (CLAMP ((at_ns - self->scene->from_ns) * self->px_per_ns, 0, self->scene->width));
}

static double
get_y (const FlamePass *self, guint depth)
{
  return (double) depth * self->row_height - round (self->scene->scroll_y);
}

static bool
is_sampled (const PvFrame *frame)
{
  return frame->event != nullptr && frame->event->kind == CAPTURE_EVENT_STACK_FRAME;
}

static char *
format_value (const FlamePass *self, const PvFrame *frame)
{
  const PvFlameStyle *style = self->scene->style;

  if (style->format_value != nullptr)
    return style->format_value (frame, style->data);

  g_autofree char *weight = capture_trace_format_weight (
      capture_stats_get_trace (self->scene->flame->tree->stats), frame->width_ns);
  return g_strconcat (frame->is_estimate ? "~" : "", weight, nullptr);
}

static void
paint_label (const FlamePass *self,
             const PvFrame *frame,
             double x,
             double middle_y,
             double available_width,
             double alpha)
{
  PvFont font = is_sampled (frame) ? PV_FONT_ESTIMATE : PV_FONT_SMALL;
  PvColor text_color =
      frame->event == nullptr || is_sampled (frame) || alpha < 1 ? self->painter->theme->text : 0x000000;
  g_autofree char *name = pv_flame_dup_frame_name (self->scene->flame, frame);
  double used_width = pv_painter_measure_text (self->painter, font, name) + 2 * TEXT_MARGIN;

  pv_color_set_source (self->cr, text_color, alpha < 1 ? 0.45 : 0.9);
  pv_painter_draw_text (self->painter, self->cr, font, name, PANGO_ALIGN_LEFT, x, middle_y, available_width);
  if (available_width - used_width < MIN_LABELLED_PX)
    return;

  g_autofree char *value = format_value (self, frame);
  if (value == nullptr ||
      pv_painter_measure_text (self->painter, PV_FONT_SMALL, value) > available_width - used_width)
    return;

  pv_color_set_source (self->cr, text_color, alpha < 1 ? 0.3 : 0.76);
  pv_painter_draw_text (self->painter, self->cr, PV_FONT_SMALL, value, PANGO_ALIGN_LEFT, x + used_width,
                        middle_y, available_width - used_width);
}

/* The mark shrinks with its frame. Returns the width that it takes from the label. */
static double
paint_mark (const FlamePass *self, const PvFrame *frame, double x, double middle_y, double width)
{
  const PvFlameStyle *style = self->scene->style;
  PvFlameMark mark = style->get_mark != nullptr ? style->get_mark (frame, style->data) : (PvFlameMark){ 0 };
  double size = MIN (MARK_SIZE, width);

  if (mark.direction == 0)
    return 0;

  pv_color_set_source (self->cr, 0x000000, 0.9);
  cairo_move_to (self->cr, x + MIN ((width - size) / 2, TEXT_MARGIN),
                 middle_y + mark.direction * MARK_SIZE / 2.0);
  cairo_rel_line_to (self->cr, size, 0);
  cairo_rel_line_to (self->cr, -size / 2, -mark.direction * MARK_SIZE);
  cairo_close_path (self->cr);
  cairo_set_line_width (self->cr, 1);
  (mark.is_filled ? cairo_fill : cairo_stroke) (self->cr);

  return MARK_SIZE + TEXT_MARGIN;
}

static void
paint_frame (const FlamePass *self, const PvFrame *frame)
{
  const PvFlameScene *scene = self->scene;
  const PvFlameStyle *style = scene->style;
  const PvTheme *theme = self->painter->theme;
  double x = get_x (self, frame->start_ns);
  double y = get_y (self, frame->depth);
  double width = get_x (self, frame->start_ns + frame->width_ns) - x;
  double height = self->row_height - 1;
  bool is_dimmed = frame->event != nullptr && !pv_session_matches_search (style->search, frame->event);
  double alpha = is_dimmed ? DIMMED_ALPHA : 1;

  if (frame->event == nullptr)
    pv_color_set_source (self->cr, theme->text, 0.12);
  else if (style->get_color != nullptr)
    pv_color_set_source (self->cr, style->get_color (frame, style->data), alpha);
  else
    pv_color_set_source (self->cr, pv_event_get_color (frame->event),
                         is_sampled (frame) ? alpha * (1 - PV_FUNCTION_TINT) : alpha);

  width -= width > 2;
  if (width < MIN_LABELLED_PX)
    cairo_rectangle (self->cr, x, y, width, height);
  else
    pv_add_rounded_rectangle (self->cr, x, y, width, height, 2.5);
  cairo_fill (self->cr);

  double used_width = paint_mark (self, frame, x, y + height / 2, width);
  if (width - used_width >= MIN_LABELLED_PX)
    paint_label (self, frame, x + used_width + TEXT_MARGIN, y + height / 2,
                 width - used_width - 2 * TEXT_MARGIN, alpha);

  if (frame == scene->cursor || (frame->event != nullptr && frame->event == scene->selected))
    {
      double line = frame == scene->cursor ? 2 : 1;

      pv_color_set_source (self->cr, theme->text, 1);
      cairo_set_line_width (self->cr, line);
      pv_add_rounded_rectangle (self->cr, x + line / 2, y + line / 2, MAX (width - line, 0), height - line,
                                2);
      cairo_stroke (self->cr);
    }
}

static void
paint_merged_frames (const FlamePass *self, guint depth, double from_ns, double to_ns)
{
  double y = get_y (self, depth);

  if (to_ns <= from_ns || y <= -self->row_height)
    return;

  pv_color_set_source (self->cr, self->painter->theme->text, 0.25);
  pv_fill_rectangle (self->cr, get_x (self, from_ns), y, get_x (self, to_ns) - get_x (self, from_ns),
                     self->row_height - 1);
}

/* Appends the children that are wide enough to @pending, and paints the others as merged bars. */
static void
cull_children (const FlamePass *self, const PvFrame *parent, GPtrArray *pending)
{
  double merged_from_ns = parent->start_ns;
  double end_ns = parent->start_ns;

  for (guint i = 0; i < parent->n_children && end_ns < self->scene->to_ns; i++)
    {
      const PvFrame *child = &parent->children[i];

      end_ns = child->start_ns + child->width_ns;
      if (end_ns <= self->scene->from_ns || child->width_ns * self->px_per_ns < MIN_FRAME_PX)
        continue;

      paint_merged_frames (self, child->depth, merged_from_ns, child->start_ns);
      merged_from_ns = end_ns;
      g_ptr_array_add (pending, (gpointer) child);
    }

  paint_merged_frames (self, parent->depth + 1, merged_from_ns, end_ns);
}

void
pv_paint_flame (PvPainter *painter, cairo_t *cr, const PvFlameScene *scene)
{
  g_autoptr (GPtrArray) pending = g_ptr_array_new ();
  FlamePass pass = { painter, cr, scene, .row_height = pv_flame_get_row_height (painter) };

  pv_color_set_source (cr, painter->theme->background, 1);
  pv_fill_rectangle (cr, 0, 0, scene->width, scene->height);
  if (scene->to_ns <= scene->from_ns)
    return;

  pass.px_per_ns = scene->width / (scene->to_ns - scene->from_ns);
  g_ptr_array_add (pending, (gpointer) scene->flame->frames);
  while (pending->len > 0)
    {
      const PvFrame *frame = g_ptr_array_steal_index (pending, pending->len - 1);
      double bottom = get_y (&pass, frame->depth + 1);

      if (bottom > 0)
        paint_frame (&pass, frame);
      if (bottom < scene->height)
        cull_children (&pass, frame, pending);
    }
}

const PvFrame *
pv_flame_scene_pick (const PvFlameScene *scene, const PvPainter *painter, double x, double y)
{
  double ns_per_px = (scene->to_ns - scene->from_ns) / scene->width;
  double row = (y + round (scene->scroll_y)) / pv_flame_get_row_height (painter);
  const PvFrame *frame = nullptr;

  if (row >= 0)
    frame = pv_flame_find_at (scene->flame, (guint) row, scene->from_ns + x * ns_per_px);

  /* A merged frame is visible, so it can be picked. Its descendants cannot. */
  if (frame != nullptr && frame->parent != nullptr && frame->parent->width_ns < MIN_FRAME_PX * ns_per_px)
    return nullptr;

  return frame;
}
