#include "config.h"

#include "pv-cause-item-row.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "paint/pv-paint-states.h"
#include "pv-markup.h"
#include "session/core/pv-describe.h"
#include "ui/accessibility/pv-accessible-label.h"
#include "ui/widgets/pv-style.h"

constexpr guint MAX_FRAMES = 40;
constexpr int INDENT_PX = 14;

/* An interval of a thread's state strip. */
typedef struct
{
  guint thread;
  CaptureInterval range;
} StateLink;

struct _PvCauseItemRow
{
  GtkBox parent_instance;

  GtkToggleButton *toggle;
  GtkDrawingArea *swatch;
  GtkLabel *title;
  GtkImage *arrow;
  GtkLabel *value;
  GtkLabel *details;
  GtkLabel *stack;
  GtkLabel *links;

  PvInspectorModel *model;
  CaptureStateRow state_row;
  GArray *frames; /* CaptureStackFrame */
  StateLink longest;
  StateLink owner;
};

G_DEFINE_FINAL_TYPE (PvCauseItemRow, pv_cause_item_row, GTK_TYPE_BOX)

static void
draw_swatch (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  pv_add_rounded_rectangle (cr, 0, 0, width, height, 3);
  cairo_clip (cr);
  pv_paint_state_swatch (cr, pv_style_get_theme (), PV_CAUSE_ITEM_ROW (data)->state_row,
                         &(cairo_rectangle_t){ 0, 0, width, height });
}

static void
append_frame (GString *markup, const CaptureStackFrame *frame, guint index)
{
  bool has_source = *frame->file != '\0' && frame->line > 0;
  g_autofree char *base = g_path_get_basename (has_source ? frame->file : frame->module);
  g_autofree char *origin = pv_markup_escape (base);
  g_autofree char *function = pv_markup_escape (frame->function);

  if (has_source)
    pv_append_field (markup, "\n", "<a href=\"%u\">%s</a>  <span alpha=\"60%%\">%s:%u</span>", index,
                     function, origin, frame->line);
  else
    pv_append_field (markup, "\n", "%s  <span alpha=\"60%%\">%s</span>", function,
                     *frame->module != '\0' ? origin : "");
}

static void
update_stack (PvCauseItemRow *self)
{
  bool is_expanded = gtk_toggle_button_get_active (self->toggle);
  g_autoptr (GString) markup = g_string_new (nullptr);

  for (guint i = 0; is_expanded && i < MIN (self->frames->len, MAX_FRAMES); i++)
    append_frame (markup, &g_array_index (self->frames, CaptureStackFrame, i), i);
  if (is_expanded && self->frames->len > MAX_FRAMES)
    pv_append_field (markup, "\n", ngettext ("%u more", "%u more", self->frames->len - MAX_FRAMES),
                     self->frames->len - MAX_FRAMES);

  pv_markup_show (self->stack, markup->str);
  gtk_image_set_from_icon_name (self->arrow, is_expanded ? "pan-down-symbolic" : "pan-end-symbolic");
  gtk_widget_set_visible (GTK_WIDGET (self->arrow), self->frames->len > 0);
}

static gboolean
on_frame_activated (PvCauseItemRow *self, const char *uri)
{
  guint64 index = g_ascii_strtoull (uri, nullptr, 10);

  if (index < self->frames->len)
    gtk_widget_activate_action (GTK_WIDGET (self), "inspector.show-source", "(su)",
                                g_array_index (self->frames, CaptureStackFrame, index).file,
                                g_array_index (self->frames, CaptureStackFrame, index).line);

  return true;
}

static gboolean
on_state_activated (PvCauseItemRow *self, const char *uri)
{
  const StateLink *link = g_str_equal (uri, "owner") ? &self->owner : &self->longest;

  pv_inspector_model_go_to_state (self->model, link->thread, link->range);
  return true;
}

static void
show_links (PvCauseItemRow *self, const PvCauseItem *item)
{
  const CaptureCause *cause = item->cause;
  const CaptureCause *owner_cause =
      cause->owner_causes != nullptr ? capture_causes_find_main (cause->owner_causes) : nullptr;
  PvSelection *selection = pv_session_get_selection (pv_inspector_model_get_session (self->model));
  int64_t longest_ns = cause->longest.max_ns - cause->longest.min_ns;
  g_autoptr (GString) markup = g_string_new (nullptr);

  self->longest = (StateLink){ item->thread, cause->longest };
  self->owner = (StateLink){ cause->owner_thread, cause->longest };
  if (owner_cause != nullptr && owner_cause->longest.max_ns > owner_cause->longest.min_ns)
    self->owner.range = owner_cause->longest;

  if (longest_ns > 0 && item->depth == 0 &&
      (cause->count > 1 || pv_selection_get_span (selection) == nullptr))
    {
      g_autofree char *duration = capture_text_format_duration ((double) longest_ns);
      g_autofree char *link = g_markup_printf_escaped ("<a href=\"longest\">%s</a>", duration);

      /* Translators: the argument is the duration of an interval. */
      pv_append_field (markup, "\n", _ ("Longest: %s"), link);
    }

  if (item->owner != nullptr)
    {
      g_autofree char *link = cause->owner_thread != CAPTURE_NO_THREAD
                                  ? g_markup_printf_escaped ("<a href=\"owner\">%s</a>", item->owner)
                                  : g_markup_escape_text (item->owner, -1);

      pv_append_field (markup, "\n", _ ("Held by %s"), link);
    }

  pv_markup_show (self->links, markup->str);
}

static void
pv_cause_item_row_finalize (GObject *object)
{
  g_array_unref (PV_CAUSE_ITEM_ROW (object)->frames);
  g_clear_object (&PV_CAUSE_ITEM_ROW (object)->model);

  G_OBJECT_CLASS (pv_cause_item_row_parent_class)->finalize (object);
}

static void
pv_cause_item_row_class_init (PvCauseItemRowClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->finalize = pv_cause_item_row_finalize;

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-cause-item-row.ui");
  gtk_widget_class_bind_template_child (widget_class, PvCauseItemRow, toggle);
  gtk_widget_class_bind_template_child (widget_class, PvCauseItemRow, swatch);
  gtk_widget_class_bind_template_child (widget_class, PvCauseItemRow, title);
  gtk_widget_class_bind_template_child (widget_class, PvCauseItemRow, arrow);
  gtk_widget_class_bind_template_child (widget_class, PvCauseItemRow, value);
  gtk_widget_class_bind_template_child (widget_class, PvCauseItemRow, details);
  gtk_widget_class_bind_template_child (widget_class, PvCauseItemRow, stack);
  gtk_widget_class_bind_template_child (widget_class, PvCauseItemRow, links);
  gtk_widget_class_bind_template_callback (widget_class, update_stack);
  gtk_widget_class_bind_template_callback (widget_class, on_frame_activated);
  gtk_widget_class_bind_template_callback (widget_class, on_state_activated);
}

static void
pv_cause_item_row_init (PvCauseItemRow *self)
{
  self->frames = g_array_new (false, false, sizeof (CaptureStackFrame));
  gtk_widget_init_template (GTK_WIDGET (self));
  gtk_drawing_area_set_draw_func (self->swatch, draw_swatch, self, nullptr);
  pv_style_watch (self->swatch, G_CALLBACK (gtk_widget_queue_draw));
}

void
pv_cause_item_row_show (PvCauseItemRow *self, PvInspectorModel *model, const PvCauseItem *item)
{
  g_autofree char *name = g_strdup_printf ("%s, %s%s%s", item->title, item->value,
                                           *item->details != '\0' ? ", " : "", item->details);

  g_set_object (&self->model, model);
  self->state_row = pv_cause_get_state_row (item->cause);
  g_array_set_size (self->frames, 0);
  g_array_append_vals (self->frames, item->stack->data, item->stack->len);

  gtk_widget_set_margin_start (GTK_WIDGET (self),
                               item->depth > 0 ? (int) item->depth * INDENT_PX - INDENT_PX / 2 : 0);
  (item->depth > 0 ? gtk_widget_add_css_class : gtk_widget_remove_css_class) (GTK_WIDGET (self), "owner");
  gtk_label_set_text (self->title, item->title);
  gtk_label_set_text (self->value, item->value);
  gtk_label_set_text (self->details, item->details);
  gtk_widget_set_visible (GTK_WIDGET (self->details), *item->details != '\0');
  gtk_widget_set_tooltip_text (GTK_WIDGET (self->toggle),
                               item->stack->len > 0 ? _ ("Show the stack") : nullptr);
  gtk_widget_set_can_target (GTK_WIDGET (self->toggle), item->stack->len > 0);
  pv_accessible_set_name (self->toggle, name);
  gtk_widget_queue_draw (GTK_WIDGET (self->swatch));
  update_stack (self);
  show_links (self, item);
}
