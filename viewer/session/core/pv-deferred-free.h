/* Frees large results on a worker thread, because freeing a tree of a million nodes takes many frames. */
#pragma once

#include <glib.h>

/* @data may be nullptr. */
void pv_deferred_free (gpointer data, GDestroyNotify destroy);
