#include "config.h"

#include "pv-final-stacks-bar.h"

#include <glib/gi18n.h>

#include "session/inspector/pv-final-stacks.h"

/* Limits the number of widgets. The call tree shows all threads. */
#define MAX_ROWS 200
#define MAX_NAME_CHARS 36

struct _PvFinalStacksBar
{
  AdwBin parent_instance;

  GtkExpander *expander;
  GtkLabel *summary;
  GtkListBox *list;

  PvSource *source;
  GCancellable *search; /* set once the search has started */
  GPtrArray *stacks;
};

G_DEFINE_FINAL_TYPE (PvFinalStacksBar, pv_final_stacks_bar, ADW_TYPE_BIN)

static GtkWidget *
create_row (const PvFinalStack *stack, guint index, GtkSizeGroup *names)
{
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 18);
  GtkWidget *row =
      g_object_new (GTK_TYPE_LIST_BOX_ROW, "child", box, "activatable", stack->innermost != nullptr, nullptr);
  GtkWidget *thread = g_object_new (GTK_TYPE_LABEL, "label", stack->thread, "xalign", 0.0F, "ellipsize",
                                    PANGO_ELLIPSIZE_MIDDLE, "max-width-chars", MAX_NAME_CHARS, nullptr);
  GtkWidget *zones = g_object_new (GTK_TYPE_LABEL, "label", stack->zones, "xalign", 0.0F, "ellipsize",
                                   PANGO_ELLIPSIZE_START, "tooltip-text", stack->zones, nullptr);
  GtkWidget *detail =
      g_object_new (GTK_TYPE_LABEL, "label", stack->detail, "ellipsize", PANGO_ELLIPSIZE_MIDDLE, nullptr);
  g_autofree char *accessible_name = g_strdup_printf ("%s: %s", stack->thread, stack->zones);

  gtk_size_group_add_widget (names, thread);
  gtk_widget_add_css_class (zones, stack->innermost != nullptr ? "zones" : "dim-label");
  gtk_widget_add_css_class (detail, "dim-label");
  gtk_box_append (GTK_BOX (box), thread);
  gtk_box_append (GTK_BOX (box), zones);
  gtk_box_append (GTK_BOX (box), detail);

  gtk_accessible_update_property (GTK_ACCESSIBLE (row), GTK_ACCESSIBLE_PROPERTY_LABEL, accessible_name,
                                  GTK_ACCESSIBLE_PROPERTY_DESCRIPTION, stack->detail, -1);
  gtk_actionable_set_action_target (GTK_ACTIONABLE (row), "u", index);
  gtk_actionable_set_action_name (GTK_ACTIONABLE (row), "final-stacks.reveal");

  return row;
}

static void
show_summary (PvFinalStacksBar *self)
{
  PvProgram *program = pv_source_get_program (self->source);
  guint n_threads = self->stacks->len;
  g_autofree char *status =
      program != nullptr && pv_program_has_failed (program) ? pv_program_describe_status (program) : nullptr;
  g_autofree char *count =
      n_threads > MAX_ROWS
          ? g_strdup_printf (ngettext ("%u of %u thread", "%u of %u threads", n_threads), MAX_ROWS, n_threads)
          : g_strdup_printf (ngettext ("%u thread", "%u threads", n_threads), n_threads);
  g_autofree char *text = g_strjoin (" · ", count, status, nullptr);

  gtk_label_set_label (self->summary, text);
}

static void
on_found (GObject *object, GAsyncResult *result, gpointer unused)
{
  PvFinalStacksBar *self = PV_FINAL_STACKS_BAR (object);
  g_autoptr (GPtrArray) stacks = g_task_propagate_pointer (G_TASK (result), nullptr);
  g_autoptr (GtkSizeGroup) names = gtk_size_group_new (GTK_SIZE_GROUP_HORIZONTAL);

  if (stacks == nullptr || stacks->len == 0)
    return;

  self->stacks = g_steal_pointer (&stacks);
  for (guint i = 0; i < MIN (self->stacks->len, MAX_ROWS); i++)
    gtk_list_box_append (self->list, create_row (self->stacks->pdata[i], i, names));

  show_summary (self);
  gtk_expander_set_expanded (self->expander, true);
  gtk_widget_set_visible (GTK_WIDGET (self), true);
}

static void
find_in_thread (GTask *task, gpointer unused, gpointer stats, GCancellable *cancellable)
{
  g_task_return_pointer (task, pv_final_stacks_find (stats, cancellable), (GDestroyNotify) g_ptr_array_unref);
}

static void
on_source_changed (PvFinalStacksBar *self)
{
  PvSession *session = pv_source_get_session (self->source);

  if (self->stacks != nullptr)
    show_summary (self);
  if (self->search != nullptr || pv_session_is_live (session) || pv_session_get_stats (session) == nullptr)
    return;

  self->search = g_cancellable_new ();
  g_autoptr (GTask) task = g_task_new (self, self->search, on_found, nullptr);
  g_task_set_task_data (task, capture_stats_ref (pv_session_get_stats (session)),
                        (GDestroyNotify) capture_stats_unref);
  g_task_run_in_thread (task, find_in_thread);
}

static void
clear_source (PvFinalStacksBar *self)
{
  if (self->source != nullptr)
    g_signal_handlers_disconnect_by_data (self->source, self);

  g_cancellable_cancel (self->search);
  g_clear_object (&self->search);
  g_clear_pointer (&self->stacks, g_ptr_array_unref);
  g_clear_object (&self->source);
}

void
pv_final_stacks_bar_set_source (PvFinalStacksBar *self, PvSource *source)
{
  GtkListBoxRow *row;

  clear_source (self);
  gtk_widget_set_visible (GTK_WIDGET (self), false);
  while ((row = gtk_list_box_get_row_at_index (self->list, 0)) != nullptr)
    gtk_list_box_remove (self->list, GTK_WIDGET (row));

  if (source == nullptr)
    return;

  self->source = g_object_ref (source);
  g_signal_connect_swapped (source, "changed", G_CALLBACK (on_source_changed), self);
  on_source_changed (self);
}

static void
reveal_action (GtkWidget *widget, const char *action, GVariant *index)
{
  PvFinalStacksBar *self = PV_FINAL_STACKS_BAR (widget);
  const PvFinalStack *stack = self->stacks != nullptr && g_variant_get_uint32 (index) < self->stacks->len
                                  ? self->stacks->pdata[g_variant_get_uint32 (index)]
                                  : nullptr;

  if (stack != nullptr && stack->innermost != nullptr)
    pv_session_reveal_span (pv_source_get_session (self->source), stack->innermost);
}

/* A running search holds a reference, so dispose() would be too late to cancel it. */
static void
pv_final_stacks_bar_unroot (GtkWidget *widget)
{
  clear_source (PV_FINAL_STACKS_BAR (widget));

  GTK_WIDGET_CLASS (pv_final_stacks_bar_parent_class)->unroot (widget);
}

static void
pv_final_stacks_bar_class_init (PvFinalStacksBarClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  widget_class->unroot = pv_final_stacks_bar_unroot;
  gtk_widget_class_install_action (widget_class, "final-stacks.reveal", "u", reveal_action);

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-final-stacks-bar.ui");
  gtk_widget_class_bind_template_child (widget_class, PvFinalStacksBar, expander);
  gtk_widget_class_bind_template_child (widget_class, PvFinalStacksBar, summary);
  gtk_widget_class_bind_template_child (widget_class, PvFinalStacksBar, list);
}

static void
pv_final_stacks_bar_init (PvFinalStacksBar *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
