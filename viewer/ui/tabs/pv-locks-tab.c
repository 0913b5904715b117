#include "config.h"

#include "pv-locks-tab.h"

#include <glib/gi18n.h>

#include "session/tabs/pv-lock-table.h"
#include "ui/widgets/pv-tab.h"
#include "ui/widgets/pv-text-table.h"

static const struct
{
  const char *title;
  bool is_numeric;
} columns[PV_N_LOCK_COLUMNS] = {
  [PV_LOCK_COLUMN_NAME] = { N_ ("Lock") },         [PV_LOCK_COLUMN_TOTAL] = { N_ ("Total Wait"), true },
  [PV_LOCK_COLUMN_COUNT] = { N_ ("Count"), true }, [PV_LOCK_COLUMN_MAX] = { N_ ("Max"), true },
  [PV_LOCK_COLUMN_OWNERS] = { N_ ("Owners") },     [PV_LOCK_COLUMN_FUNCTION] = { N_ ("Waiting Function") },
};

struct _PvLocksTab
{
  AdwBin parent_instance;

  PvTextTable *view;
  GtkWidget *controls;

  PvLockTable *table;
};

G_DEFINE_FINAL_TYPE (PvLocksTab, pv_locks_tab, ADW_TYPE_BIN)

static char *
format_cell (gpointer data, guint position, guint column)
{
  return pv_lock_table_format (PV_LOCKS_TAB (data)->table, position, column);
}

static void
on_row_activated (PvLocksTab *self, guint position)
{
  pv_lock_table_reveal_longest_wait (self->table, position);
}

static void
on_reveal_clicked (PvLocksTab *self)
{
  on_row_activated (self, pv_text_table_get_selected (self->view));
}

static void
on_table_changed (PvLocksTab *self)
{
  guint row_count = pv_lock_table_get_row_count (self->table);

  pv_text_table_update (self->view, row_count, _ ("No lock waits in this range"));
  if (row_count > 0 && pv_text_table_get_selected (self->view) == GTK_INVALID_LIST_POSITION)
    pv_text_table_select (self->view, 0);
  gtk_widget_set_sensitive (self->controls, row_count > 0);
}

static void
update_rows (PvLocksTab *self)
{
  pv_lock_table_update (self->table);
}

static void
update_page (PvLocksTab *self)
{
  GtkWidget *stack = gtk_widget_get_parent (GTK_WIDGET (self));

  if (stack != nullptr)
    gtk_stack_page_set_visible (gtk_stack_get_page (GTK_STACK (stack), GTK_WIDGET (self)),
                                pv_lock_table_has_waits (self->table));
}

static void
pv_locks_tab_dispose (GObject *object)
{
  PvLocksTab *self = PV_LOCKS_TAB (object);

  G_OBJECT_CLASS (pv_locks_tab_parent_class)->dispose (object);

  g_clear_object (&self->table);
}

static void
pv_locks_tab_class_init (PvLocksTabClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_locks_tab_dispose;

  g_type_ensure (PV_TYPE_TEXT_TABLE);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-locks-tab.ui");
  gtk_widget_class_bind_template_child (widget_class, PvLocksTab, view);
  gtk_widget_class_bind_template_child (widget_class, PvLocksTab, controls);
  gtk_widget_class_bind_template_callback (widget_class, on_row_activated);
  gtk_widget_class_bind_template_callback (widget_class, on_reveal_clicked);
}

static void
pv_locks_tab_init (PvLocksTab *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
  pv_tab_set_controls (GTK_WIDGET (self), self->controls);
  pv_text_table_set_up (self->view, _ ("Contended locks"), format_cell, self);
  for (PvLockColumn id = 0; id < PV_N_LOCK_COLUMNS; id++)
    pv_text_table_append_column (self->view, _ (columns[id].title), columns[id].is_numeric);
}

void
pv_locks_tab_set_session (PvLocksTab *self, PvSession *session)
{
  self->table = pv_lock_table_new (session);
  pv_signal_connect (self->table, "changed", G_CALLBACK (on_table_changed), self);
  pv_signal_connect (session, "notify::stats", G_CALLBACK (update_page), self);
  pv_tab_subscribe (GTK_WIDGET (self), session, "notify::scoped-stats", G_CALLBACK (update_rows));
  update_page (self);
}
