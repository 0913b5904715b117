#include "config.h"

#include "pv-deferred-free.h"

#include <gio/gio.h>

typedef struct
{
  gpointer data;
  GDestroyNotify destroy;
} PendingFree;

static void
destroy_in_thread (GTask *task, gpointer source, gpointer pending, GCancellable *cancellable)
{
  ((PendingFree *) pending)->destroy (((PendingFree *) pending)->data);
  g_task_return_boolean (task, true);
}

void
pv_deferred_free (gpointer data, GDestroyNotify destroy)
{
  if (data == nullptr)
    return;

  g_autoptr (GTask) task = g_task_new (nullptr, nullptr, nullptr, nullptr);
  g_task_set_task_data (task, g_memdup2 (&(PendingFree){ data, destroy }, sizeof (PendingFree)), g_free);
  g_task_run_in_thread (task, destroy_in_thread);
}
