#include "config.h"

#include "pv-choice-row.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "ui/accessibility/pv-accessible-label.h"

/* Not an AdwActionRow, whose labels parse markup and both wrap and ellipsize. With those settings GTK 4.8
 * measures text that is narrower than the ellipsis incorrectly. */
struct _PvChoiceRow
{
  GtkListBoxRow parent_instance;

  GtkLabel *title;
  GtkLabel *subtitle;
  GtkLabel *status;
  GtkBox *buttons;
};

G_DEFINE_FINAL_TYPE (PvChoiceRow, pv_choice_row, GTK_TYPE_LIST_BOX_ROW)

static void
pv_choice_row_class_init (PvChoiceRowClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-choice-row.ui");
  gtk_widget_class_bind_template_child (widget_class, PvChoiceRow, title);
  gtk_widget_class_bind_template_child (widget_class, PvChoiceRow, subtitle);
  gtk_widget_class_bind_template_child (widget_class, PvChoiceRow, status);
  gtk_widget_class_bind_template_child (widget_class, PvChoiceRow, buttons);
}

static void
pv_choice_row_init (PvChoiceRow *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}

static void
set_text (GtkLabel *label, const char *text)
{
  g_autofree char *printable = capture_text_make_printable (text);

  gtk_label_set_label (label, printable);
}

GtkWidget *
pv_choice_row_new (const char *title,
                   const char *subtitle,
                   const char *status,
                   const char *action,
                   GVariant *target)
{
  PvChoiceRow *self =
      g_object_new (PV_TYPE_CHOICE_ROW, "action-target", target, "action-name", action, nullptr);

  set_text (self->title, title);
  set_text (self->subtitle, subtitle);
  gtk_label_set_label (self->status, status);
  g_autofree char *details =
      g_strjoin (" ", gtk_label_get_label (self->subtitle), gtk_label_get_label (self->status), nullptr);
  gtk_accessible_update_property (GTK_ACCESSIBLE (self), GTK_ACCESSIBLE_PROPERTY_LABEL,
                                  gtk_label_get_label (self->title), GTK_ACCESSIBLE_PROPERTY_DESCRIPTION,
                                  details, -1);

  return GTK_WIDGET (self);
}

void
pv_choice_row_set_status (PvChoiceRow *self, const char *status)
{
  gtk_label_set_label (self->status, status);
}

void
pv_choice_row_add_button (PvChoiceRow *self, GtkWidget *button)
{
  gtk_box_append (self->buttons, button);
  gtk_widget_set_visible (GTK_WIDGET (self->buttons), true);
}

GtkCheckButton *
pv_choice_row_add_check_button (PvChoiceRow *self, const char *name)
{
  GtkCheckButton *button = g_object_new (GTK_TYPE_CHECK_BUTTON, "valign", GTK_ALIGN_CENTER, "tooltip-text",
                                         _ ("Select several to record them on one timeline"), nullptr);

  pv_accessible_set_name (button, name);
  gtk_box_prepend (GTK_BOX (gtk_list_box_row_get_child (GTK_LIST_BOX_ROW (self))), GTK_WIDGET (button));

  return button;
}
