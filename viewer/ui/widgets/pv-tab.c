#include "config.h"

#include "pv-tab.h"

#define CONTROLS_KEY "pv-tab-controls"

void
pv_tab_set_controls (GtkWidget *tab, GtkWidget *controls)
{
  g_object_set_data_full (G_OBJECT (tab), CONTROLS_KEY, g_object_ref_sink (controls), g_object_unref);
}

GtkWidget *
pv_tab_get_controls (GtkWidget *tab)
{
  return g_object_get_data (G_OBJECT (tab), CONTROLS_KEY);
}

typedef struct
{
  GtkWidget *tab;
  void (*update) (GtkWidget *tab);
  bool is_pending;
} Subscription;

static void
flush_update (Subscription *subscription)
{
  if (!subscription->is_pending || !gtk_widget_get_mapped (subscription->tab))
    return;

  subscription->is_pending = false;
  subscription->update (subscription->tab);
}

static void
queue_update (Subscription *subscription)
{
  subscription->is_pending = true;
  flush_update (subscription);
}

static void
free_subscription (gpointer subscription, GClosure *closure)
{
  g_free (subscription);
}

void
pv_tab_subscribe (GtkWidget *tab, gpointer object, const char *signal, GCallback update)
{
  Subscription *subscription = g_new (Subscription, 1);
  GClosure *closure = g_cclosure_new_swap (G_CALLBACK (queue_update), subscription, nullptr);

  *subscription = (Subscription){ tab, (void (*) (GtkWidget *)) update, true };
  g_object_watch_closure (G_OBJECT (tab), closure);
  g_signal_connect_closure (object, signal, closure, false);
  g_signal_connect_data (tab, "map", G_CALLBACK (flush_update), subscription, free_subscription,
                         G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  flush_update (subscription);
}
