#include "config.h"

#include "pv-log-filter.h"

#include "format/capture-event-class.h"
#include "session/core/pv-describe.h"
#include "base/capture-text.h"

/* The drop-down's items before the channel names, in the order of the .ui file. */
static const CaptureLogKind fixed_kinds[] = { CAPTURE_LOG_ALL, CAPTURE_LOG_WARNING, CAPTURE_LOG_MARK,
                                              CAPTURE_LOG_LINE };

#define N_FIXED G_N_ELEMENTS (fixed_kinds)
#define WARNINGS_CHOICE 1

struct _PvLogFilter
{
  GtkBox parent_instance;

  GtkEditable *text;
  GtkDropDown *channel;
  GtkDropDown *thread;

  PvLog *log;
  PvSession *session;
  GPtrArray *channels;     /* channel names, owned by the trace */
  GHashTable *channel_set; /* the same names, for lookup */
  bool is_listing;
};

G_DEFINE_FINAL_TYPE (PvLogFilter, pv_log_filter, GTK_TYPE_BOX)

static void
on_changed (PvLogFilter *self)
{
  if (self->log == nullptr || self->is_listing)
    return;

  guint channel = gtk_drop_down_get_selected (self->channel);
  guint thread = gtk_drop_down_get_selected (self->thread);
  if (channel == GTK_INVALID_LIST_POSITION || thread == GTK_INVALID_LIST_POSITION)
    return;

  pv_log_set_filter (self->log, channel < N_FIXED ? fixed_kinds[channel] : CAPTURE_LOG_LINE,
                     channel < N_FIXED ? nullptr : self->channels->pdata[channel - N_FIXED],
                     thread > 0 ? thread - 1 : PV_ANY_THREAD, gtk_editable_get_text (self->text));
}

static void
list_channels (PvLogFilter *self, const CaptureStats *stats)
{
  for (guint i = 0; i < stats->n_signals; i++)
    {
      const CaptureEvent *event = stats->signals[i]->event;

      if (!capture_event_get_class (event)->has_text ||
          !g_hash_table_add (self->channel_set, (gpointer) event->name))
        continue;

      g_ptr_array_add (self->channels, (gpointer) event->name);
      gtk_string_list_take (GTK_STRING_LIST (gtk_drop_down_get_model (self->channel)),
                            capture_text_make_printable (event->name));
    }
}

/* A thread of a live trace can be renamed, but keeps its index. */
static void
list_threads (PvLogFilter *self, const CaptureStats *stats)
{
  GtkStringList *list = GTK_STRING_LIST (gtk_drop_down_get_model (self->thread));
  guint n_listed = g_list_model_get_n_items (G_LIST_MODEL (list)) - 1;
  guint selected = gtk_drop_down_get_selected (self->thread);
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  guint n_same = 0;

  for (guint i = 0; i < stats->n_threads; i++)
    {
      g_autofree char *name = pv_describe_thread (stats, i);

      if (n_same == i && i < n_listed && g_str_equal (name, gtk_string_list_get_string (list, i + 1)))
        n_same++;
      else
        g_strv_builder_add (builder, name);
    }

  g_auto (GStrv) names = g_strv_builder_end (builder);
  if (names[0] == nullptr)
    return;

  gtk_string_list_splice (list, n_same + 1, n_listed - n_same, (const char *const *) names);
  gtk_drop_down_set_selected (self->thread, selected);
}

static void
list_choices (PvLogFilter *self)
{
  const CaptureStats *stats = pv_session_get_stats (self->session);

  if (stats == nullptr || !gtk_widget_get_mapped (GTK_WIDGET (self)))
    return;

  self->is_listing = true;
  list_channels (self, stats);
  list_threads (self, stats);
  self->is_listing = false;
}

static void
on_stopped (PvLogFilter *self)
{
  gtk_editable_set_text (self->text, "");
}

static void
pv_log_filter_dispose (GObject *object)
{
  PvLogFilter *self = PV_LOG_FILTER (object);

  g_clear_pointer (&self->channels, g_ptr_array_unref);
  g_clear_pointer (&self->channel_set, g_hash_table_unref);
  g_clear_object (&self->log);
  g_clear_object (&self->session);

  G_OBJECT_CLASS (pv_log_filter_parent_class)->dispose (object);
}

static void
pv_log_filter_class_init (PvLogFilterClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = pv_log_filter_dispose;

  gtk_widget_class_set_template_from_resource (widget_class, PV_RESOURCES "/pv-log-filter.ui");
  gtk_widget_class_bind_template_child (widget_class, PvLogFilter, text);
  gtk_widget_class_bind_template_child (widget_class, PvLogFilter, channel);
  gtk_widget_class_bind_template_child (widget_class, PvLogFilter, thread);
  gtk_widget_class_bind_template_callback (widget_class, on_changed);
  gtk_widget_class_bind_template_callback (widget_class, on_stopped);
}

static void
pv_log_filter_init (PvLogFilter *self)
{
  self->channels = g_ptr_array_new ();
  self->channel_set = g_hash_table_new (g_str_hash, g_str_equal);
  gtk_widget_init_template (GTK_WIDGET (self));
}

void
pv_log_filter_set_log (PvLogFilter *self, PvLog *log, PvSession *session)
{
  self->log = g_object_ref (log);
  self->session = g_object_ref (session);
  pv_signal_connect (session, "notify::stats", G_CALLBACK (list_choices), self);
  g_signal_connect_after (self, "map", G_CALLBACK (list_choices), nullptr);
}

void
pv_log_filter_choose_warnings (PvLogFilter *self)
{
  gtk_editable_set_text (self->text, "");
  gtk_drop_down_set_selected (self->thread, 0);
  gtk_drop_down_set_selected (self->channel, WARNINGS_CHOICE);
}

bool
pv_log_filter_is_set (PvLogFilter *self)
{
  return *gtk_editable_get_text (self->text) != '\0' || gtk_drop_down_get_selected (self->channel) > 0 ||
         gtk_drop_down_get_selected (self->thread) > 0;
}
