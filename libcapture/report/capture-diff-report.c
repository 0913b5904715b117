/* Selects the rows of a diff that a report shows. */
#include "capture-diff-report.h"

#include "base/capture-text.h"

static bool
matches_filter (const CaptureDiffReport *self, const CaptureDiffRow *row)
{
  g_autofree char *match = self->match != nullptr ? capture_text_fold (self->match) : nullptr;

  return match == nullptr || capture_text_contains (row->event->name, match) ||
         capture_text_contains (row->event->group, match);
}

GPtrArray *
capture_diff_report_list_events (const CaptureDiffReport *self)
{
  GPtrArray *rows = g_ptr_array_new ();

  for (guint i = 0; i < self->diff->events->len; i++)
    if (matches_filter (self, g_ptr_array_index (self->diff->events, i)))
      g_ptr_array_add (rows, g_ptr_array_index (self->diff->events, i));

  return rows;
}

GPtrArray *
capture_diff_report_list_tree (const CaptureDiffReport *self)
{
  g_autoptr (GHashTable) included = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GPtrArray) stack = g_ptr_array_new ();
  GPtrArray *rows = g_ptr_array_new ();

  for (guint i = 0; i < self->diff->nodes->len; i++)
    {
      const CaptureDiffRow *row = g_ptr_array_index (self->diff->nodes, i);

      if ((self->whole_tree || capture_diff_row_has_changed (row)) && matches_filter (self, row))
        while (row != nullptr && g_hash_table_add (included, (gpointer) row))
          row = row->parent;
    }

  g_ptr_array_add (stack, (gpointer) self->diff->root);
  while (stack->len > 0)
    {
      const CaptureDiffRow *row = g_ptr_array_steal_index (stack, stack->len - 1);

      if (row->event != nullptr)
        g_ptr_array_add (rows, (gpointer) row);
      for (guint i = row->children != nullptr ? row->children->len : 0; i > 0; i--)
        if (g_hash_table_contains (included, g_ptr_array_index (row->children, i - 1)))
          g_ptr_array_add (stack, g_ptr_array_index (row->children, i - 1));
    }

  return rows;
}
