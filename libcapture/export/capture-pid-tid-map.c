#include "capture-pid-tid-map-private.h"

#include <inttypes.h>

/* Greater than any pid that Linux assigns. */
#define FIRST_SYNTHETIC_ID 10000001

typedef struct
{
  GHashTable *used_ids;
  int64_t min_id;
  int64_t next_synthetic_id;
} IdAllocator;

static bool
try_reserve_id (IdAllocator *self, guint scope, int64_t number)
{
  uint64_t key = (uint64_t) scope << 32 | (uint32_t) number;

  return number >= self->min_id && number <= G_MAXINT32 &&
         g_hash_table_add (self->used_ids, g_memdup2 (&key, sizeof key));
}

static CaptureMappedId
map_id (IdAllocator *self, guint scope, int64_t number, const char *name, const char *id_label)
{
  if (try_reserve_id (self, scope, number))
    return (CaptureMappedId){ number, g_strdup (name) };

  while (!try_reserve_id (self, scope, self->next_synthetic_id))
    self->next_synthetic_id++;

  return (CaptureMappedId){ self->next_synthetic_id++,
                            g_strdup_printf ("%s%s(%s %" PRId64 ")", name, *name != '\0' ? " " : "", id_label,
                                             number) };
}

CapturePidTidMap
capture_pid_tid_map_build (const CaptureExportIterator *iterator, bool use_linux_rules)
{
  const CaptureStats *stats = iterator->stats;
  g_autoptr (GHashTable) used_ids = g_hash_table_new_full (g_int64_hash, g_int64_equal, g_free, nullptr);
  IdAllocator allocator = { used_ids, use_linux_rules ? 1 : 0, FIRST_SYNTHETIC_ID };
  CapturePidTidMap self = { g_new0 (CaptureMappedId, stats->n_processes), stats->n_processes,
                            g_new0 (CaptureMappedId, stats->n_threads), stats->n_threads };
  guint process_position = 0;
  guint thread_position = 0;

  for (guint pass = 0; pass < 2; pass++)
    {
      for (; process_position < (pass == 0 ? iterator->n_probed_processes : stats->n_processes);
           process_position++)
        {
          const CaptureProcess *process = capture_export_iterator_get_process (iterator, process_position);

          self.processes[process->id] = map_id (&allocator, 0, process->pid, process->name, "pid");
        }

      for (; thread_position < (pass == 0 ? iterator->n_probed_threads : stats->n_threads); thread_position++)
        {
          const CaptureThread *thread = capture_export_iterator_get_thread (iterator, thread_position);

          self.threads[thread->id] = map_id (&allocator, use_linux_rules ? 1 : 1 + thread->process,
                                             thread->tid, thread->name, "tid");
        }
    }

  return self;
}

void
capture_pid_tid_map_clear (CapturePidTidMap *self)
{
  for (guint i = 0; i < self->n_processes; i++)
    g_free (self->processes[i].name);
  for (guint i = 0; i < self->n_threads; i++)
    g_free (self->threads[i].name);

  g_free (self->processes);
  g_free (self->threads);
}
