/* Finds, orders and names processes. Their metrics are summed in capture-stats.c. */
#include "config.h"

#include "capture-processes.h"

#include <glib/gi18n-lib.h>
#include <stdlib.h>

#include "capture-stats.h"

static int
compare_with_id (const void *key, const void *item)
{
  return CAPTURE_COMPARE (*(const guint *) key, (*(const CaptureEventStats *const *) item)->event->id);
}

const CaptureEventStats *
capture_process_stats_find_event (const CaptureProcessStats *self, guint event_id)
{
  const CaptureEventStats *const *found = bsearch (&event_id, self->by_id, self->n_events + self->n_signals,
                                                   sizeof (const CaptureEventStats *), compare_with_id);

  return found != nullptr ? *found : nullptr;
}

/* Compares as unsigned, so that a missing rank (-1) sorts last. */
static int
compare_ranks (gconstpointer a, gconstpointer b, gpointer user_data)
{
  const CaptureStats *stats = user_data;
  const CaptureProcess *x = stats->processes[*(const guint *) a];
  const CaptureProcess *y = stats->processes[*(const guint *) b];

  return x->rank != y->rank ? CAPTURE_COMPARE ((uint64_t) x->rank, (uint64_t) y->rank)
                            : capture_compare_probe_orders (x->probe_order, y->probe_order);
}

GArray *
capture_stats_order_processes (const CaptureStats *self)
{
  GArray *ids = g_array_sized_new (false, false, sizeof (guint), self->n_processes);

  for (guint id = 0; id < self->n_processes; id++)
    g_array_append_val (ids, id);
  g_array_sort_with_data (ids, compare_ranks, (gpointer) self);

  return ids;
}

bool
capture_stats_is_primary_process (const CaptureStats *self, const CaptureProcess *process)
{
  return process->probe_order != 0 || ((const CaptureStatsPrivate *) self)->n_probed_processes == 0;
}

guint
capture_stats_count_primary_processes (const CaptureStats *self)
{
  guint n_probed = ((const CaptureStatsPrivate *) self)->n_probed_processes;

  return n_probed > 0 ? n_probed : self->n_processes;
}

const CaptureProcess *
capture_stats_get_first_process (const CaptureStats *self)
{
  return self->n_processes > 0 ? capture_stats_get_process_at (self, 0) : nullptr;
}

const CaptureProcess *
capture_stats_get_process_at (const CaptureStats *self, guint position)
{
  return ((const CaptureStatsPrivate *) self)->ordered_processes[position];
}

guint
capture_stats_get_process_position (const CaptureStats *self, const CaptureProcess *process)
{
  return ((const CaptureStatsPrivate *) self)->process_positions[process->id];
}

bool
capture_stats_has_several_hosts (const CaptureStats *self)
{
  return ((const CaptureStatsPrivate *) self)->has_several_hosts;
}

char *
capture_stats_format_process_name (const CaptureStats *self, const CaptureProcess *process)
{
  g_autoptr (GPtrArray) parts = g_ptr_array_new_null_terminated (0, g_free, true);

  if (process->rank >= 0)
    g_ptr_array_add (parts, g_strdup_printf (_ ("rank %lld"), (long long) process->rank));
  if (*process->name != '\0')
    g_ptr_array_add (parts, g_strdup (process->name));
  g_ptr_array_add (parts, g_strdup_printf (_ ("pid %lld"), (long long) process->pid));
  if (process->device >= 0)
    g_ptr_array_add (parts, g_strdup_printf (_ ("device %lld"), (long long) process->device));

  /* The host comes early, since a label may be truncated. */
  if (capture_stats_has_several_hosts (self) && *process->host != '\0')
    {
      g_autofree char *first = parts->pdata[0];

      /* Translators: a process and its computer, as in "rank 3 on node2". */
      parts->pdata[0] = g_strdup_printf (_ ("%s on %s"), first, process->host);
    }

  return g_strjoinv (", ", (GStrv) parts->pdata);
}
