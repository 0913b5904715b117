/* Implements capture-report-rows.h. */
#include "capture-report-rows.h"

#include "base/capture-math.h"
#include "capture-processes.h"
#include "format/capture-event-class.h"

typedef struct
{
  CaptureEvent event;
  char name[];
} RenamedEvent;

static void
clear_row (gpointer data)
{
  CaptureEventStats *row = data;

  if (capture_event_get_class (row->event)->has_value)
    g_free ((gpointer) row->event);
}

static void
add_counter_row (GArray *rows, CaptureEventStats row, const char *name)
{
  size_t size = strlen (name) + 1;
  RenamedEvent *renamed = g_malloc (sizeof *renamed + size);

  renamed->event = *row.event;
  renamed->event.name = memcpy (renamed->name, name, size);
  row.event = &renamed->event;
  g_array_append_val (rows, row);
}

/* exec() keeps a pid, and hosts share them, so @counts has the number of rows so far with each name. */
static char *
format_counter_name (const CaptureEvent *event, const CaptureProcess *process, GHashTable *counts)
{
  char *name = process->rank >= 0
                   ? g_strdup_printf ("%s [rank %" G_GINT64_FORMAT ", pid %" G_GINT64_FORMAT "]", event->name,
                                      process->rank, process->pid)
                   : g_strdup_printf ("%s [pid %" G_GINT64_FORMAT "]", event->name, process->pid);
  guint count = GPOINTER_TO_UINT (g_hash_table_lookup (counts, name)) + 1;
  char *unique_name = count > 1 ? g_strdup_printf ("%s #%u", name, count) : g_strdup (name);

  g_hash_table_insert (counts, name, GUINT_TO_POINTER (count));
  return unique_name;
}

static void
add_counter_rows (const CaptureFilteredStats *self, const CaptureEventStats *counter, GArray *rows)
{
  g_autoptr (GArray) order = capture_stats_order_processes (self->stats);
  g_autoptr (GPtrArray) owners = g_ptr_array_new ();
  g_autoptr (GHashTable) counts = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);

  for (guint i = 0; i < order->len; i++)
    {
      const CaptureProcessStats *process =
          &capture_stats_get_per_process (self->stats)[g_array_index (order, guint, i)];

      if (capture_process_stats_find_event (process, counter->event->id) != nullptr)
        g_ptr_array_add (owners, (gpointer) process);
    }

  if (owners->len <= 1)
    add_counter_row (rows, *counter, counter->event->name);
  for (guint i = 0; owners->len > 1 && i < owners->len; i++)
    {
      const CaptureProcessStats *owner = owners->pdata[i];
      g_autofree char *name = format_counter_name (counter->event, owner->process, counts);

      add_counter_row (rows, *capture_process_stats_find_event (owner, counter->event->id), name);
    }
}

GArray *
capture_filtered_stats_list_signal_rows (const CaptureFilteredStats *self)
{
  GArray *rows = g_array_new (false, false, sizeof (CaptureEventStats));

  g_array_set_clear_func (rows, clear_row);
  for (guint i = 0; i < self->signals->len; i++)
    {
      const CaptureEventStats *signal = &g_array_index (self->signals, CaptureEventStats, i);

      if (!capture_event_get_class (signal->event)->has_value)
        g_array_append_vals (rows, signal, 1);
      else if (self->n_processes <= 1)
        add_counter_row (rows, *signal, signal->event->name);
      else
        add_counter_rows (self, signal, rows);
    }

  return rows;
}

int64_t
capture_filtered_stats_sum_lost_time (const CaptureFilteredStats *self)
{
  const CaptureStats *stats = self->stats;
  int64_t lost_ns = 0;

  for (guint i = 0; i < self->events->len; i++)
    lost_ns =
        capture_add_saturated (lost_ns, g_array_index (self->events, CaptureEventStats, i).figures.lost_ns);
  for (guint i = 0; stats->lost_ns > 0 && self->options.match == nullptr && i < stats->n_threads; i++)
    if (self->process == nullptr || self->process->id == stats->threads[i]->thread->process)
      lost_ns = capture_add_saturated (lost_ns, stats->threads[i]->root->figures.lost_ns);

  return lost_ns;
}
