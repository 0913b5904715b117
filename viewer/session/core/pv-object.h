/* The forms of signals, actions and string fields that the viewer's classes share. */
#pragma once

#include <gio/gio.h>

/* Registers a signal that has no parameters. */
guint pv_signal_new (gpointer klass, const char *name);

/* Calls @handler (receiver, arguments…) when @instance emits @signal, until @receiver is disposed. */
void pv_signal_connect (gpointer instance, const char *signal, GCallback handler, gpointer receiver);

/* Adds an action to @map that calls @handler (receiver, parameter, action), until @receiver is disposed. */
void pv_action_add (gpointer map,
                    const char *name,
                    const char *parameter_type,
                    GCallback handler,
                    gpointer receiver);

/* Does nothing if @map has no action with this @name. */
void pv_action_set_enabled (gpointer map, const char *name, bool is_enabled);

/* Replaces @field by a copy of @value, and returns whether they differed. Both may be nullptr. */
bool pv_set_string (char **field, const char *value);
