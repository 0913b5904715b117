#include "capture-parallel.h"

typedef struct
{
  CaptureItemFunc func;
  gpointer user_data;
  guint n_items;
  guint n_taken;
  guint n_workers;
} Loop;

static void
run_items (Loop *loop, guint worker)
{
  guint item;

  while ((item = (guint) g_atomic_int_add (&loop->n_taken, 1)) < loop->n_items)
    loop->func (item, worker, loop->user_data);
}

static gpointer
run_worker (gpointer data)
{
  Loop *loop = data;

  run_items (loop, (guint) g_atomic_int_add (&loop->n_workers, 1));
  return nullptr;
}

void
capture_parallel_for (guint n_items, guint max_workers, CaptureItemFunc func, gpointer user_data)
{
  Loop loop = { func, user_data, n_items, .n_workers = 1 };
  guint n_workers = MIN (MIN (max_workers, n_items), CAPTURE_MAX_WORKERS);
  GThread *threads[CAPTURE_MAX_WORKERS] = { nullptr };

  if (n_workers > 1)
    n_workers = MIN (n_workers, g_get_num_processors ());

  /* A thread pool would not survive fork(). If a thread cannot start, the others take its items. */
  for (guint i = 1; i < n_workers; i++)
    threads[i] = g_thread_try_new ("capture-query", run_worker, &loop, nullptr);

  run_items (&loop, 0);
  for (guint i = 1; i < n_workers; i++)
    if (threads[i] != nullptr)
      g_thread_join (threads[i]);
}
