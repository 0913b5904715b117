#include "config.h"

#include "pv-process-chooser.h"

#include <glib/gi18n.h>

#include "session/source/pv-process-list.h"
#include "session/core/pv-settings.h"
#include "base/capture-text.h"

#include "ui/widgets/pv-choice-row.h"
#include "ui/widgets/pv-entry-row.h"
#include "session/core/pv-object.h"

struct _PvProcessChooser
{
  AdwBin parent_instance;

  GtkEditable *host;
  GtkEditable *prof_trace;
  GtkButton *connect_button;
  GtkEditable *filter;
  GtkListBox *list;
  GtkLabel *omitted;
  GtkLabel *status;
  GtkButton *attach_button;

  PvProcessList *processes;
  bool is_pending;   /* a host has been typed, but not yet queried */
  char *stored_path; /* the prof-trace path that was filled in from the settings, or nullptr */
};

G_DEFINE_FINAL_TYPE (PvProcessChooser, pv_process_chooser, ADW_TYPE_BIN)

/* Returns the parameter of win.attach. */
static GVariant *
create_target (PvProcessChooser *self, const char *const *pids)
{
  return g_variant_new ("(^asss)", pids, pv_process_list_get_host (self->processes),
                        pv_process_list_get_prof_trace (self->processes));
}

static GStrv
list_checked_pids (PvProcessChooser *self)
{
  g_autoptr (GStrvBuilder) pids = g_strv_builder_new ();
  GListModel *model = pv_process_list_get_model (self->processes);

  for (guint i = 0; i < g_list_model_get_n_items (model); i++)
    {
      g_autoptr (PvProcess) process = g_list_model_get_item (model, i);
      g_autofree char *pid = g_strdup_printf ("%d", pv_process_get_info (process)->pid);

      if (pv_process_is_checked (process))
        g_strv_builder_add (pids, pid);
    }

  return g_strv_builder_end (pids);
}

static void
update_attach_button (PvProcessChooser *self)
{
  g_auto (GStrv) pids = list_checked_pids (self);
  guint n = g_strv_length (pids);
  g_autofree char *label = g_strdup_printf (ngettext ("Attach to %u Program", "Attach to %u Programs", n), n);

  gtk_button_set_label (self->attach_button, label);
  gtk_widget_set_visible (GTK_WIDGET (self->attach_button), n > 0);
  gtk_widget_action_set_enabled (GTK_WIDGET (self), "chooser.attach-checked", n > 0);
}

static void
attach_checked (GtkWidget *widget, const char *action, GVariant *unused)
{
  PvProcessChooser *self = PV_PROCESS_CHOOSER (widget);
  g_auto (GStrv) pids = list_checked_pids (self);
  g_autoptr (GVariant) target = g_variant_ref_sink (create_target (self, (const char *const *) pids));

  gtk_widget_activate_action_variant (widget, "win.attach", target);
}

static char *
describe_process (const CaptureProcessInfo *process)
{
  if (process->is_recorded)
    return g_strdup_printf (_ ("being recorded · pid %d"), process->pid);

  return process->is_instrumented
             ? g_strdup_printf (_ ("instrumented\n%.0f %% CPU · pid %d"), process->cpu_percent, process->pid)
             : g_strdup_printf (_ ("%.0f %% CPU · pid %d"), process->cpu_percent, process->pid);
}

static void
update_row (PvChoiceRow *row, PvProcess *process)
{
  g_autofree char *status = describe_process (pv_process_get_info (process));

  pv_choice_row_set_status (row, status);
}

static void
update_checked (PvProcess *process, GtkCheckButton *button)
{
  pv_process_set_checked (process, gtk_check_button_get_active (button));
}

static GtkWidget *
create_row (gpointer process, gpointer data)
{
  const CaptureProcessInfo *candidate = pv_process_get_info (process);
  g_autofree char *pid = g_strdup_printf ("%d", candidate->pid);
  g_autofree char *status = describe_process (candidate);
  g_autofree char *check_name = g_strdup_printf (_ ("Include pid %d"), candidate->pid);
  GtkWidget *row = pv_choice_row_new (candidate->name, candidate->command, status, "win.attach",
                                      create_target (data, (const char *[]){ pid, nullptr }));
  GtkCheckButton *check_button = pv_choice_row_add_check_button (PV_CHOICE_ROW (row), check_name);

  pv_signal_connect (check_button, "toggled", G_CALLBACK (update_checked), process);
  pv_signal_connect (check_button, "toggled", G_CALLBACK (update_attach_button), data);
  pv_signal_connect (process, "changed", G_CALLBACK (update_row), row);

  return row;
}

static char *
describe_status (PvProcessChooser *self)
{
  const char *host = pv_process_list_get_host (self->processes);

  if (self->is_pending)
    return g_strdup (
        _ ("Press Enter to list the programs on that host. Your own ssh configuration and keys are used."));
  if (pv_process_list_get_error_message (self->processes) != nullptr)
    return g_strdup (pv_process_list_get_error_message (self->processes));
  if (pv_process_list_is_connecting (self->processes))
    return g_strdup_printf (_ ("Connecting to “%s”"), host);
  if (*gtk_editable_get_text (self->filter) != '\0')
    return g_strdup (_ ("No program of yours matches the filter."));

  return g_strdup (_ ("No other program of yours is running."));
}

static void
update_status (PvProcessChooser *self)
{
  bool is_remote = self->is_pending || *pv_process_list_get_host (self->processes) != '\0';
  bool has_failed = pv_process_list_get_error_message (self->processes) != nullptr;
  g_autofree char *status = describe_status (self);
  g_autofree char *printable = capture_text_make_printable (status);
  guint n_omitted = pv_process_list_count_omitted (self->processes);
  g_autofree char *omitted =
      g_strdup_printf (ngettext ("%u more program: use the filter to find it",
                                 "%u more programs: use the filter to find them", n_omitted),
                       n_omitted);

  gtk_label_set_label (self->omitted, omitted);
  gtk_widget_set_visible (GTK_WIDGET (self->omitted), n_omitted > 0);
  gtk_label_set_label (self->status, printable);
  gtk_widget_set_css_classes (
      GTK_WIDGET (self->status),
      (const char *[]){ "list-placeholder", has_failed ? "error" : "dim-label", nullptr });
  gtk_button_set_label (self->connect_button, self->is_pending || has_failed ? _ ("Connect") : _ ("Refresh"));
  gtk_widget_set_visible (GTK_WIDGET (self->connect_button), is_remote);
  gtk_widget_set_visible (GTK_WIDGET (self->prof_trace), is_remote);
}

static void
on_filter_changed (PvProcessChooser *self)
{
  pv_process_list_set_filter (self->processes, gtk_editable_get_text (self->filter));
}

static void
update_polling (PvProcessChooser *self)
{
  pv_process_list_set_polling (self->processes,
                               gtk_widget_get_mapped (GTK_WIDGET (self)) && !self->is_pending);
}

static char *
get_typed_host (PvProcessChooser *self)
{
  return g_strstrip (g_strdup (gtk_editable_get_text (self->host)));
}

/* Clears the list, so that no row is mistaken for a process of the new host. */
static void
on_host_typed (PvProcessChooser *self)
{
  g_autofree char *host = get_typed_host (self);
  g_autoptr (GVariant) paths = g_settings_get_value (pv_settings_get (), "remote-prof-trace");

  /* Clear a stored path, because one host name can be a prefix of another. */
  if (g_strcmp0 (gtk_editable_get_text (self->prof_trace), self->stored_path) == 0)
    gtk_editable_set_text (self->prof_trace, "");

  g_clear_pointer (&self->stored_path, g_free);
  if (g_variant_lookup (paths, host, "s", &self->stored_path))
    gtk_editable_set_text (self->prof_trace, self->stored_path);

  self->is_pending = *host != '\0';
  pv_process_list_set_host (self->processes, "", "");
  update_polling (self);
}

static void
store_path (const char *host, const char *path)
{
  g_autoptr (GVariant) paths = g_settings_get_value (pv_settings_get (), "remote-prof-trace");
  g_auto (GVariantBuilder) changed = G_VARIANT_BUILDER_INIT (G_VARIANT_TYPE ("a{ss}"));
  const char *other_host;
  const char *other_path;
  GVariantIter iter;

  g_variant_iter_init (&iter, paths);
  while (g_variant_iter_next (&iter, "{&s&s}", &other_host, &other_path))
    if (!g_str_equal (other_host, host))
      g_variant_builder_add (&changed, "{ss}", other_host, other_path);
  if (*path != '\0')
    g_variant_builder_add (&changed, "{ss}", host, path);

  g_settings_set_value (pv_settings_get (), "remote-prof-trace", g_variant_builder_end (&changed));
}

static void
connect_to_host (GtkWidget *widget, const char *action, GVariant *unused)
{
  PvProcessChooser *self = PV_PROCESS_CHOOSER (widget);
  g_autofree char *host = get_typed_host (self);

  if (*host == '\0')
    return;

  self->is_pending = false;
  store_path (host, gtk_editable_get_text (self->prof_trace));
  pv_process_list_set_host (self->processes, host, gtk_editable_get_text (self->prof_trace));
}

static void
on_entry_activated (PvProcessChooser *self)
{
  gtk_widget_activate_action (GTK_WIDGET (self), "chooser.connect", nullptr);
}

static void
pv_process_chooser_dispose (GObject *object)
{
  PvProcessChooser *self = PV_PROCESS_CHOOSER (object);

  g_clear_object (&self->processes);
  g_clear_pointer (&self->stored_path, g_free);

  G_OBJECT_CLASS (pv_process_chooser_parent_class)->dispose (object);
}

static void
pv_process_chooser_class_init (PvProcessChooserClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_process_chooser_dispose;

  gtk_widget_class_install_action (widget_class, "chooser.connect", nullptr, connect_to_host);
  gtk_widget_class_install_action (widget_class, "chooser.attach-checked", nullptr, attach_checked);

  g_type_ensure (PV_TYPE_ENTRY_ROW);
  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-process-chooser.ui");
  gtk_widget_class_bind_template_child (widget_class, PvProcessChooser, host);
  gtk_widget_class_bind_template_child (widget_class, PvProcessChooser, prof_trace);
  gtk_widget_class_bind_template_child (widget_class, PvProcessChooser, connect_button);
  gtk_widget_class_bind_template_child (widget_class, PvProcessChooser, filter);
  gtk_widget_class_bind_template_child (widget_class, PvProcessChooser, list);
  gtk_widget_class_bind_template_child (widget_class, PvProcessChooser, omitted);
  gtk_widget_class_bind_template_child (widget_class, PvProcessChooser, status);
  gtk_widget_class_bind_template_child (widget_class, PvProcessChooser, attach_button);
  gtk_widget_class_bind_template_callback (widget_class, on_host_typed);
  gtk_widget_class_bind_template_callback (widget_class, on_filter_changed);
  gtk_widget_class_bind_template_callback (widget_class, on_entry_activated);
}

static void
pv_process_chooser_init (PvProcessChooser *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));

  self->processes = pv_process_list_new ();
  GListModel *model = pv_process_list_get_model (self->processes);
  gtk_list_box_bind_model (self->list, model, create_row, self, nullptr);

  g_signal_connect_object (model, "items-changed", G_CALLBACK (update_attach_button), self,
                           G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  g_signal_connect_swapped (self->processes, "changed", G_CALLBACK (update_status), self);
  g_signal_connect_after (self, "map", G_CALLBACK (update_polling), nullptr);
  g_signal_connect_after (self, "unmap", G_CALLBACK (update_polling), nullptr);

  update_attach_button (self);
  update_status (self);
}
