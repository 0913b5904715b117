#include "config.h"

#include "pv-table-cell.h"

#include <math.h>

#include "paint/pv-color.h"

#include "ui/accessibility/pv-table-accessibility.h"
#include "ui/accessibility/pv-accessible-label.h"

#define ARROW_WIDTH 18
#define SORT_ARROW_WIDTH 13
#define SWATCH_SIZE 10
#define BAR_WIDTH 72
#define BAR_HEIGHT 8
#define GAP 7
#define ESTIMATE_ALPHA 0.5F

/* Deep trees use a smaller indent step. Rows that would exceed this indent show their depth as a number. */
#define MAX_INDENT 140
#define MAX_INDENT_STEP 16
#define MIN_INDENT_STEP 4

/* A cell's appearance apart from its text. It is compared with memcmp(), so it must have no padding. */
typedef struct
{
  int indent;
  int bar_width; /* negative for no bar */
  PvColor color;
  gboolean has_swatch;
  gboolean is_in_tree;
  gboolean has_children;
  gboolean is_open;
  gboolean is_bold;
  gboolean is_estimate;
} CellStyle;

struct _PvTableCell
{
  GtkWidget parent_instance;

  PvTable *table;
  PvColumn column;
  guint position;
  char *text;
  CellStyle style;
};

G_DEFINE_FINAL_TYPE (PvTableCell, pv_table_cell, GTK_TYPE_WIDGET)

static PangoLayout *
create_layout (GtkWidget *widget, const char *text, const CellStyle *style)
{
  PangoLayout *layout = gtk_widget_create_pango_layout (widget, text);
  g_autoptr (PangoAttrList) attributes = pango_attr_list_new ();

  pango_attr_list_insert (attributes, pango_attr_font_features_new ("tnum"));
  if (style->is_estimate)
    pango_attr_list_insert (attributes, pango_attr_style_new (PANGO_STYLE_ITALIC));
  if (style->is_bold)
    pango_attr_list_insert (attributes, pango_attr_weight_new (PANGO_WEIGHT_BOLD));
  pango_layout_set_attributes (layout, attributes);
  pango_layout_set_auto_dir (layout, false);

  return layout;
}

static void
add_rounded_rect (GtkSnapshot *snapshot,
                  graphene_rect_t box,
                  float radius,
                  float filled_width,
                  PvColor color,
                  float alpha)
{
  GdkRGBA rgba = { (float) (color >> 16) / 255, (float) (color >> 8 & 0xff) / 255,
                   (float) (color & 0xff) / 255, alpha };
  GskRoundedRect outline;

  gtk_snapshot_push_rounded_clip (snapshot, gsk_rounded_rect_init_from_rect (&outline, &box, radius));
  box.size.width = filled_width;
  gtk_snapshot_append_color (snapshot, &rgba, &box);
  gtk_snapshot_pop (snapshot);
}

static void
add_arrow (GtkSnapshot *snapshot, float x, float middle_y, bool is_open, const GdkRGBA *foreground)
{
  cairo_t *cr = gtk_snapshot_append_cairo (snapshot, &GRAPHENE_RECT_INIT (x, middle_y - 6, 12, 12));

  cairo_translate (cr, x + 6, middle_y);
  cairo_rotate (cr, is_open ? G_PI_2 : 0);
  cairo_move_to (cr, -2, -4);
  cairo_line_to (cr, 3, 0);
  cairo_line_to (cr, -2, 4);
  cairo_set_source_rgba (cr, foreground->red, foreground->green, foreground->blue, 0.7);
  cairo_fill (cr);
  cairo_destroy (cr);
}

/* Returns the x offset of the text. */
static float
add_decorations (const CellStyle *style, GtkSnapshot *snapshot, float middle_y, const GdkRGBA *foreground)
{
  graphene_rect_t bar = GRAPHENE_RECT_INIT (0, middle_y - BAR_HEIGHT / 2.0F, BAR_WIDTH, BAR_HEIGHT);
  float x = (float) style->indent;
  float alpha = style->is_estimate ? ESTIMATE_ALPHA : 1;

  /* These two colours work in both the light and the dark theme. */
  if (style->bar_width >= 0)
    {
      add_rounded_rect (snapshot, bar, BAR_HEIGHT / 2.0F, BAR_WIDTH, 0x808080, 0.2F);
      add_rounded_rect (snapshot, bar, BAR_HEIGHT / 2.0F, (float) style->bar_width,
                        pv_theme_get (false)->accent, alpha);
      return BAR_WIDTH;
    }

  if (style->has_children)
    add_arrow (snapshot, x, middle_y, style->is_open, foreground);
  if (style->is_in_tree)
    x += ARROW_WIDTH;
  if (!style->has_swatch)
    return x;

  add_rounded_rect (snapshot, GRAPHENE_RECT_INIT (x, middle_y - SWATCH_SIZE / 2.0F, SWATCH_SIZE, SWATCH_SIZE),
                    2.5F, SWATCH_SIZE, style->color, alpha);
  return x + SWATCH_SIZE + GAP;
}

static void
pv_table_cell_snapshot (GtkWidget *widget, GtkSnapshot *snapshot)
{
  PvTableCell *self = PV_TABLE_CELL (widget);
  float width = (float) gtk_widget_get_width (widget);
  float middle_y = floorf ((float) gtk_widget_get_height (widget) / 2);
  int text_width;
  int text_height;
  GdkRGBA foreground;

  if (self->text == nullptr || *self->text == '\0')
    return;

  gtk_style_context_get_color (gtk_widget_get_style_context (widget), &foreground);
  float x = add_decorations (&self->style, snapshot, middle_y, &foreground);
  if (self->column == PV_COLUMN_GROUP)
    foreground.alpha *= 0.7F;

  g_autoptr (PangoLayout) layout = create_layout (widget, self->text, &self->style);
  if (pv_column_is_text (self->column))
    pango_layout_set_width (layout, pango_units_from_double (MAX (width - x, 1)));
  pango_layout_set_ellipsize (layout, PANGO_ELLIPSIZE_END);
  pango_layout_get_pixel_size (layout, &text_width, &text_height);

  /* A number that is too wide extends into the padding, so that its unit is not ellipsized. */
  if (!pv_column_is_text (self->column))
    x = width - (float) text_width;

  gtk_snapshot_translate (snapshot, &GRAPHENE_POINT_INIT (x, roundf (middle_y - (float) text_height / 2)));
  gtk_snapshot_append_layout (snapshot, layout, &foreground);
}

/* Every row has the same height, so that a row's position can be computed from the scroll offset. */
static void
pv_table_cell_measure (GtkWidget *widget,
                       GtkOrientation orientation,
                       int for_size,
                       int *minimum,
                       int *natural,
                       int *minimum_baseline,
                       int *natural_baseline)
{
  *minimum = *natural = 0;
  if (orientation == GTK_ORIENTATION_HORIZONTAL || PV_TABLE_CELL (widget)->column != PV_COLUMN_NAME)
    return;

  PangoFontMetrics *metrics =
      pango_context_get_metrics (gtk_widget_get_pango_context (widget), nullptr, nullptr);
  *minimum = *natural =
      PANGO_PIXELS_CEIL (pango_font_metrics_get_ascent (metrics) + pango_font_metrics_get_descent (metrics));
  pango_font_metrics_unref (metrics);
}

static gboolean
pv_table_cell_query_tooltip (GtkWidget *widget, int x, int y, gboolean by_keyboard, GtkTooltip *tooltip)
{
  PvTableCell *self = PV_TABLE_CELL (widget);
  g_autoptr (PangoLayout) layout = create_layout (widget, self->text, &self->style);
  int text_width;

  pango_layout_get_pixel_size (layout, &text_width, nullptr);
  gtk_tooltip_set_text (tooltip, self->text);

  return self->style.indent + ARROW_WIDTH + SWATCH_SIZE + GAP + text_width > gtk_widget_get_width (widget);
}

static void
toggle_open (GtkWidget *widget, const char *action, GVariant *unused)
{
  PvTableCell *self = PV_TABLE_CELL (widget);

  pv_table_set_open (self->table, self->position, !self->style.is_open);
}

static void
on_pressed (GtkGesture *gesture, int n_presses, double x, double y, PvTableCell *self)
{
  if (!self->style.has_children || x < self->style.indent - GAP || x > self->style.indent + ARROW_WIDTH)
    return;

  gtk_gesture_set_state (gesture, GTK_EVENT_SEQUENCE_CLAIMED);
  gtk_widget_activate_action (GTK_WIDGET (self), "cell.toggle-open", nullptr);
}

static void
pv_table_cell_finalize (GObject *object)
{
  g_free (PV_TABLE_CELL (object)->text);
  g_object_unref (PV_TABLE_CELL (object)->table);

  G_OBJECT_CLASS (pv_table_cell_parent_class)->finalize (object);
}

static void
pv_table_cell_class_init (PvTableCellClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = pv_table_cell_finalize;
  widget_class->snapshot = pv_table_cell_snapshot;
  widget_class->measure = pv_table_cell_measure;
  widget_class->query_tooltip = pv_table_cell_query_tooltip;

  gtk_widget_class_set_accessible_role (widget_class, GTK_ACCESSIBLE_ROLE_LABEL);
  gtk_widget_class_install_action (widget_class, "cell.toggle-open", nullptr, toggle_open);
}

static void
pv_table_cell_init (PvTableCell *self)
{
}

GtkWidget *
pv_table_cell_new (PvTable *table, PvColumn column)
{
  PvTableCell *self = g_object_new (PV_TYPE_TABLE_CELL, "has-tooltip", pv_column_is_text (column), nullptr);

  self->table = g_object_ref (table);
  self->column = column;
  self->position = PV_NO_ROW;

  if (column == PV_COLUMN_NAME)
    {
      GtkGesture *click = gtk_gesture_click_new ();

      g_signal_connect (click, "pressed", G_CALLBACK (on_pressed), self);
      gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (click));
    }

  return GTK_WIDGET (self);
}

static CellStyle
get_name_style (const PvRows *rows, const PvRow *row, char **text)
{
  guint step = CLAMP (MAX_INDENT / MAX (rows->max_depth, 1), MIN_INDENT_STEP, MAX_INDENT_STEP);

  if (row->depth > MAX_INDENT / step)
    {
      g_autofree char *name = *text;

      *text = g_strdup_printf ("[%u] %s", row->depth, name);
    }

  return (CellStyle){ .indent = (int) MIN (row->depth * step, MAX_INDENT) +
                                (row->kind == PV_ROW_VALUE ? SWATCH_SIZE + GAP : 0),
                      .bar_width = -1,
                      .color = row->event != nullptr ? pv_event_get_color (row->event) : 0,
                      .has_swatch = row->event != nullptr && row->kind != PV_ROW_VALUE,
                      .is_in_tree = pv_rows_is_nested (rows),
                      .has_children = row->has_children != 0,
                      .is_open = row->is_open != 0,
                      .is_bold = row->event == nullptr || row->is_match,
                      .is_estimate = row->event != nullptr && row->event->kind == CAPTURE_EVENT_STACK_FRAME };
}

void
pv_table_cell_show (PvTableCell *self, guint position)
{
  const PvRows *rows = pv_table_get_rows (self->table);
  const PvRow *row = pv_rows_get (rows, position);
  g_autofree char *text = row != nullptr ? pv_rows_format (rows, row, self->column) : g_strdup ("");
  CellStyle style = { .bar_width = -1, .is_estimate = row != nullptr && row->is_estimate };

  if (row != nullptr && self->column == PV_COLUMN_NAME)
    style = get_name_style (rows, row, &text);
  if (row != nullptr && self->column == PV_COLUMN_SHARE && !isnan (row->share))
    style.bar_width = (int) round (BAR_WIDTH * MIN (row->share, 1));

  self->position = position;
  if (g_strcmp0 (text, self->text) == 0 && memcmp (&style, &self->style, sizeof style) == 0)
    return;

  pv_accessible_set_name (self, text);
  pv_table_accessibility_set_text (GTK_WIDGET (self), text);
  if (self->column == PV_COLUMN_NAME)
    pv_table_accessibility_set_expander (GTK_WIDGET (self), style.has_children, style.is_open);

  g_free (self->text);
  self->text = g_steal_pointer (&text);
  self->style = style;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

guint
pv_table_cell_get_position (PvTableCell *self)
{
  return self->position;
}

static int
measure_text (GtkWidget *widget, const char *text, bool is_bold)
{
  g_autoptr (PangoLayout) layout = create_layout (widget, text, &(CellStyle){ .is_bold = is_bold });
  int width;

  pango_layout_get_pixel_size (layout, &width, nullptr);
  return width + 1;
}

int
pv_table_cell_measure_column (GtkWidget *widget, PvColumn column)
{
  static const char *const widest[PV_N_COLUMNS] = {
    [PV_COLUMN_NAME] = "a name of an ordinary length",
    [PV_COLUMN_PROCESS] = "rank 88 on a host, name",
    [PV_COLUMN_STRAGGLER] = "rank 888 on a host’s name",
    [PV_COLUMN_NOTE] = "waiting, ran in 88 of 88",
    [PV_COLUMN_GROUP] = "a group",
    [PV_COLUMN_SHARE] = "1000 %",
    [PV_COLUMN_FLOP_RATE] = "88.8 MFLOP/s",
    [PV_COLUMN_BYTE_RATE] = "88.8 MB/s",
  };
  int width = measure_text (widget, widest[column] != nullptr ? widest[column] : "8.88 ms", false);

  return MAX (width, measure_text (widget, pv_column_get_title (column), true) + SORT_ARROW_WIDTH) +
         (column == PV_COLUMN_SHARE  ? BAR_WIDTH
          : column == PV_COLUMN_NAME ? 2 * ARROW_WIDTH
                                     : 0);
}
