#include "capture-row-allocator-private.h"

typedef struct
{
  int64_t end_ns;
  guint number;
} Row;

CaptureRowAllocator *
capture_row_allocator_new (void)
{
  return g_sequence_new (g_free);
}

static int
compare_ends (gconstpointer a, gconstpointer b, gpointer unused)
{
  const Row *first = a;
  const Row *second = b;

  return (first->end_ns > second->end_ns) - (first->end_ns < second->end_ns);
}

guint *
capture_row_allocator_assign_row (CaptureRowAllocator *self, const CaptureClippedSpan *clipped)
{
  GSequenceIter *position = g_sequence_search (self, &(Row){ clipped->start_ns }, compare_ends, nullptr);
  Row *row;

  /* Best fit: reuse the row that became free last, which leaves earlier rows for spans that began earlier. */
  position = g_sequence_iter_is_begin (position) ? g_sequence_prepend (self, g_new0 (Row, 1))
                                                 : g_sequence_iter_prev (position);
  row = g_sequence_get (position);
  row->end_ns = clipped->is_open_ended ? CAPTURE_TIME_MAX : clipped->end_ns;
  g_sequence_sort_changed (position, compare_ends, nullptr);

  return &row->number;
}
