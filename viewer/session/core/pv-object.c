#include "pv-object.h"

guint
pv_signal_new (gpointer klass, const char *name)
{
  return g_signal_new (name, G_TYPE_FROM_CLASS (klass), G_SIGNAL_RUN_LAST, 0, nullptr, nullptr, nullptr,
                       G_TYPE_NONE, 0);
}

void
pv_signal_connect (gpointer instance, const char *signal, GCallback handler, gpointer receiver)
{
  g_signal_connect_object (instance, signal, handler, receiver, G_CONNECT_SWAPPED);
}

void
pv_action_add (gpointer map,
               const char *name,
               const char *parameter_type,
               GCallback handler,
               gpointer receiver)
{
  g_autoptr (GSimpleAction) action =
      g_simple_action_new (name, parameter_type != nullptr ? G_VARIANT_TYPE (parameter_type) : nullptr);

  pv_signal_connect (action, "activate", handler, receiver);
  g_action_map_add_action (map, G_ACTION (action));
}

void
pv_action_set_enabled (gpointer map, const char *name, bool is_enabled)
{
  GAction *action = g_action_map_lookup_action (map, name);

  if (action != nullptr)
    g_simple_action_set_enabled (G_SIMPLE_ACTION (action), is_enabled);
}

bool
pv_set_string (char **field, const char *value)
{
  if (g_strcmp0 (*field, value) == 0)
    return false;

  g_free (*field);
  *field = g_strdup (value);
  return true;
}
