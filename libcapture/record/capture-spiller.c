#include "capture-spiller-private.h"

#include <signal.h>

/* Two processors fill the default pool in 170 ms. On larger machines, the collector's wake-up comes first. */
static constexpr int64_t CHECK_INTERVAL_US = 20'000;

/* The shares of a pool at which spilling starts and stops. The rest absorbs the scheduling latency. */
static constexpr double START_SHARE = 1.0 / 8;
static constexpr double STOP_SHARE = 1.0 / 16;

static constexpr guint MAX_WORKERS_PER_POOL = 128;

/* A pool and its workers. */
typedef struct
{
  CaptureChunkPool *pool;
  CaptureSpillUsage *usage;
  GPtrArray *workers; /* GThread; protected by the spiller's mutex */
  GMutex mutex;
  GCond has_work;
  _Atomic bool must_stop;
} Entry;

struct _CaptureSpiller
{
  CaptureSpillUsage usage;
  GThread *monitor; /* started with the first pool */
  GMutex mutex;
  GCond must_check;
  GHashTable *entries; /* by pool */
  bool must_stop;
};

static gpointer
run_worker (gpointer data)
{
  Entry *entry = data;
  g_auto (CaptureSpillWriter) writer = { entry->usage };

  while (!entry->must_stop)
    {
      if (capture_chunk_pool_measure_load (entry->pool).retired_share > STOP_SHARE &&
          capture_chunk_pool_spill_chunk (entry->pool, &writer))
        continue;

      g_mutex_lock (&entry->mutex);
      if (!entry->must_stop)
        g_cond_wait (&entry->has_work, &entry->mutex);
      g_mutex_unlock (&entry->mutex);
    }

  return nullptr;
}

static void
check_pool (gpointer pool, gpointer value, gpointer unused)
{
  CaptureChunkPoolLoad load = capture_chunk_pool_measure_load (pool);
  Entry *entry = value;
  GThread *worker;

  if (load.retired_share <= START_SHARE)
    return;

  /* Without the mutex, which a descheduled worker may hold. The next check repeats a missed wake-up. */
  g_cond_broadcast (&entry->has_work);
  while (entry->workers->len < CLAMP (load.n_active_large, 1, MAX_WORKERS_PER_POOL) &&
         (worker = g_thread_try_new ("capture-spill", run_worker, entry, nullptr)) != nullptr)
    g_ptr_array_add (entry->workers, worker);
}

static gpointer
run_monitor (gpointer data)
{
  CaptureSpiller *self = data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  sigset_t signals;

  /* The workers inherit this. A file size limit must cause an error from write(). */
  sigemptyset (&signals);
  sigaddset (&signals, SIGXFSZ);
  pthread_sigmask (SIG_BLOCK, &signals, nullptr);

  while (!self->must_stop)
    {
      g_hash_table_foreach (self->entries, check_pool, nullptr);
      g_cond_wait_until (&self->must_check, &self->mutex, g_get_monotonic_time () + CHECK_INTERVAL_US);
    }

  return nullptr;
}

CaptureSpiller *
capture_spiller_new (void)
{
  CaptureSpiller *self = g_new0 (CaptureSpiller, 1);

  g_mutex_init (&self->mutex);
  g_cond_init (&self->must_check);
  self->entries = g_hash_table_new (nullptr, nullptr);

  return self;
}

void
capture_spiller_free (CaptureSpiller *self)
{
  g_mutex_lock (&self->mutex);
  self->must_stop = true;
  g_cond_signal (&self->must_check);
  g_mutex_unlock (&self->mutex);

  g_clear_pointer (&self->monitor, g_thread_join);
  g_hash_table_unref (self->entries);
  g_cond_clear (&self->must_check);
  g_mutex_clear (&self->mutex);
  g_free (self);
}

void
capture_spiller_add_pool (CaptureSpiller *self, CaptureChunkPool *pool)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  Entry *entry = g_new (Entry, 1);

  *entry = (Entry){ pool, &self->usage, g_ptr_array_new () };
  g_mutex_init (&entry->mutex);
  g_cond_init (&entry->has_work);
  g_hash_table_insert (self->entries, pool, entry);

  if (self->monitor == nullptr)
    self->monitor = g_thread_try_new ("capture-monitor", run_monitor, self, nullptr);
}

void
capture_spiller_remove_pool (CaptureSpiller *self, CaptureChunkPool *pool)
{
  g_autofree Entry *entry = nullptr;

  g_mutex_lock (&self->mutex);
  g_hash_table_steal_extended (self->entries, pool, nullptr, (gpointer *) &entry);
  g_mutex_unlock (&self->mutex);
  if (entry == nullptr)
    return;

  g_mutex_lock (&entry->mutex);
  entry->must_stop = true;
  g_cond_broadcast (&entry->has_work);
  g_mutex_unlock (&entry->mutex);

  for (guint i = 0; i < entry->workers->len; i++)
    g_thread_join (g_ptr_array_index (entry->workers, i));
  g_ptr_array_unref (entry->workers);
  g_cond_clear (&entry->has_work);
  g_mutex_clear (&entry->mutex);
}

void
capture_spiller_wake (CaptureSpiller *self)
{
  g_cond_signal (&self->must_check);
}

int
capture_spiller_get_error_number (CaptureSpiller *self)
{
  return self->usage.error_number;
}
