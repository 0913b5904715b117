/* Sorts sibling rows, with hysteresis while the trace is live. */
#include "config.h"

#include "pv-rows-private.h"

#include <math.h>

#include "session/core/pv-processes.h"
#include "session/core/pv-selection.h"
#include "query/capture-processes.h"

/* The relative difference that a live row needs to move ahead of a sibling. */
#define LIVE_TOLERANCE 0.05

/* Hysteresis needs an insertion sort, which is too slow for more siblings than this. */
#define MAX_HYSTERESIS_SIBLINGS 4000

typedef struct
{
  const PvRow *row;
  double value;
  char *text;              /* a collation key, where the row is ordered by text */
  guint previous_position; /* 1-based, or 0 for a new row */
} Entry;

static void
clear_entry (gpointer entry)
{
  g_free (((Entry *) entry)->text);
}

/* In both directions, async spans and rows with no value sort last, and so do the events without the
 * attribute that a table is grouped by. */
static int
compare_entries (gconstpointer a, gconstpointer b, gpointer data)
{
  const PvRowsRequest *request = data;
  const Entry *x = a;
  const Entry *y = b;
  int sign = request->is_descending ? -1 : 1;

  if (x->row->kind != y->row->kind)
    return x->row->kind < y->row->kind ? -1 : 1;
  if (request->group_key != nullptr && x->row->has_children != y->row->has_children)
    return x->row->has_children ? -1 : 1;
  if (!isnan (x->value) != !isnan (y->value))
    return isnan (x->value) ? 1 : -1;
  if (!isnan (x->value) && x->value != y->value)
    return x->value < y->value ? -sign : sign;
  if (g_strcmp0 (x->text, y->text) != 0)
    return g_strcmp0 (x->text, y->text) * (pv_column_is_text (request->sort_column) ? sign : 1);
  if (x->row->event != nullptr)
    return (x->row->event->id > y->row->event->id) - (x->row->event->id < y->row->event->id);

  return 0;
}

static int
compare_previous_positions (gconstpointer a, gconstpointer b)
{
  guint x = ((const Entry *) a)->previous_position - 1;
  guint y = ((const Entry *) b)->previous_position - 1;

  return (x > y) - (x < y);
}

static bool
should_move_before (const Entry *entry, const Entry *ahead, const PvRowsRequest *request)
{
  bool is_close = fabs (entry->value - ahead->value) <= LIVE_TOLERANCE * MAX (entry->value, ahead->value);

  return !(is_close && entry->previous_position > 0) &&
         compare_entries (entry, ahead, (gpointer) request) < 0;
}

static void
sort_with_hysteresis (PvRowBuilder *self, GArray *entries)
{
  const GArray *before = self->request->order->rows;
  Entry *all = &g_array_index (entries, Entry, 0);

  if (self->previous_positions == nullptr)
    {
      self->previous_positions = g_hash_table_new (nullptr, nullptr);
      for (guint i = 0; i < before->len; i++)
        g_hash_table_insert (self->previous_positions,
                             GSIZE_TO_POINTER (g_array_index (before, PvRow, i).key),
                             GUINT_TO_POINTER (i + 1));
    }

  for (guint i = 0; i < entries->len; i++)
    all[i].previous_position =
        GPOINTER_TO_UINT (g_hash_table_lookup (self->previous_positions, GSIZE_TO_POINTER (all[i].row->key)));
  g_array_sort (entries, compare_previous_positions);

  for (guint i = 1; i < entries->len; i++)
    {
      Entry moving = all[i];
      guint to = i;

      for (; to > 0 && should_move_before (&moving, &all[to - 1], self->request); to--)
        all[to] = all[to - 1];
      all[to] = moving;
    }
}

static Entry
make_entry (const PvRowBuilder *self, const PvRow *row)
{
  PvColumn column = self->request->sort_column;
  Entry entry = { row, pv_rows_get_value (self->out, row, column) };

  /* Instrumented threads stay in the order of their names, and the others follow by their samples. */
  if (row->kind == PV_ROW_THREAD && row->thread != PV_ANY_THREAD && column == PV_COLUMN_SHARE &&
      self->out->has_samples)
    entry.value = self->out->stats->threads[row->thread]->thread->probe_order != 0
                      ? DBL_MAX
                      : (double) row->figures->n_samples;

  if (row->event == nullptr || pv_column_is_text (column))
    {
      g_autofree char *text =
          pv_rows_format (self->out, row, row->event == nullptr ? PV_COLUMN_NAME : column);
      const CaptureProcess *process =
          row->event == nullptr ? pv_process_get_for_thread (self->out->stats, row->thread) : nullptr;

      /* Keep the threads of a process adjacent. */
      if (process != nullptr && capture_stats_count_primary_processes (self->out->stats) > 1)
        {
          g_autofree char *name = text;
          g_autofree char *owner = pv_process_describe (self->out->stats, process);

          text = g_strconcat (owner, " ", name, nullptr);
        }

      /* The form for file names puts "worker 2" before "worker 10". */
      entry.text = g_utf8_collate_key_for_filename (text, -1);
    }

  return entry;
}

void
pv_row_builder_sort (PvRowBuilder *self, GArray *siblings)
{
  if (siblings->len < 2)
    return;

  g_autoptr (GArray) unsorted = g_array_copy (siblings);
  g_autoptr (GArray) entries = g_array_sized_new (false, false, sizeof (Entry), siblings->len);
  g_array_set_clear_func (entries, clear_entry);
  g_array_set_size (entries, siblings->len);
  for (guint i = 0; i < entries->len; i++)
    g_array_index (entries, Entry, i) = make_entry (self, &g_array_index (unsorted, PvRow, i));

  if (self->request->order != nullptr && entries->len <= MAX_HYSTERESIS_SIBLINGS)
    sort_with_hysteresis (self, entries);
  else
    g_array_sort_with_data (entries, compare_entries, (gpointer) self->request);

  for (guint i = 0; i < entries->len; i++)
    g_array_index (siblings, PvRow, i) = *g_array_index (entries, Entry, i).row;
}
