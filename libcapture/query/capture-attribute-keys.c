#include "capture-attribute-keys.h"

#include "base/capture-parallel.h"
#include "capture-block-scan.h"
#include "format/capture-named-attributes.h"

typedef struct
{
  CaptureSpanFilter filter;
  GHashTable *worker_keys[CAPTURE_MAX_WORKERS];
} Scan;

static void
add_block_keys (const CaptureSpans *spans, CaptureStreamId stream, guint worker, gpointer user_data)
{
  Scan *self = user_data;

  if (self->worker_keys[worker] == nullptr)
    self->worker_keys[worker] = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);

  GHashTable *keys = self->worker_keys[worker];
  for (uint32_t i = 0; spans->span_metrics != nullptr && i < spans->n_finished; i++)
    {
      if (!capture_span_filter_matches (&self->filter, spans, i, 0))
        continue;

      CaptureAttributeIterator iterator = capture_spans_iterate_attributes (spans, i);
      for (CaptureAttribute attribute; capture_attribute_iterator_next (&iterator, &attribute);)
        if (g_hash_table_size (keys) < CAPTURE_MAX_LISTED_KEYS &&
            !g_hash_table_contains (keys, attribute.key))
          g_hash_table_add (keys, g_strdup (attribute.key));
    }
}

static void
add_key (gpointer key, gpointer unused, gpointer keys)
{
  if (((GPtrArray *) keys)->len < CAPTURE_MAX_LISTED_KEYS &&
      !g_ptr_array_find_with_equal_func (keys, key, g_str_equal, nullptr))
    g_ptr_array_add (keys, g_strdup (key));
}

static int
compare_keys (gconstpointer a, gconstpointer b)
{
  return strcmp (*(const char *const *) a, *(const char *const *) b);
}

GStrv
capture_stats_list_attribute_keys (CaptureStats *stats,
                                   int64_t from_ns,
                                   uint64_t max_spans,
                                   GCancellable *cancellable)
{
  g_autoptr (CaptureEventSet) events = capture_event_set_new_for_spans (stats);
  Scan scan = { capture_span_filter_for_stats (stats, events) };
  GPtrArray *keys = g_ptr_array_new ();

  scan.filter.bounds.end.min_ns = MAX (scan.filter.bounds.end.min_ns, from_ns);
  capture_span_filter_scan_blocks (&scan.filter, max_spans, add_block_keys, &scan, cancellable);
  for (guint i = 0; i < CAPTURE_MAX_WORKERS; i++)
    if (scan.worker_keys[i] != nullptr)
      {
        g_hash_table_foreach (scan.worker_keys[i], add_key, keys);
        g_hash_table_unref (scan.worker_keys[i]);
      }

  g_ptr_array_sort (keys, compare_keys);
  g_ptr_array_add (keys, nullptr);
  return (GStrv) g_ptr_array_free (keys, false);
}
