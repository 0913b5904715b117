/* A short range is read whole. In a long one the index finds each event's slowest spans, so that the cost
 * does not depend on the trace's size. */
#include "capture-html-details-private.h"

#include "base/capture-math.h"
#include "capture-attribute-description.h"
#include "query/capture-span-iterator.h"
#include "trace/capture-info.h"
#include "query/capture-span-search.h"

constexpr uint64_t MAX_SCANNED_SPANS = 500'000;

/* For a long range. A search may decode one block for each span that it returns. */
constexpr guint MAX_SEARCHED_EVENTS = 100;
constexpr guint MAX_SEARCHED_SPANS = 2000;
constexpr guint N_PROBED_SPANS = 3;

constexpr guint MAX_DATA_VALUES = 6;
constexpr guint MAX_ATTRIBUTES = 8;

typedef struct
{
  guint event_index;
  guint rank; /* among its event's entries, by descending length */
  int64_t length_ns;
  char *json;
} Entry;

typedef struct
{
  GHashTable *event_indexes;
  CaptureJsonFlags flags;
  GArray *entries;
} Collector;

static void
clear_entry (gpointer entry)
{
  g_free (((Entry *) entry)->json);
}

static bool
has_details (const CaptureSpan *span)
{
  return span->data->len > 0 || span->attributes->len > 0;
}

/* Formats [event, start, length, line…], which addLanes() in script.js reads. */
static void
add_entry (Collector *self, const CaptureSpan *span)
{
  gpointer index;

  if (!has_details (span) ||
      !g_hash_table_lookup_extended (self->event_indexes, span->site->event, nullptr, &index))
    return;

  CaptureJsonWriter json = capture_json_writer_for_string (g_string_new (nullptr), self->flags);
  g_auto (GStrv) attributes = capture_describe_span_attributes (span, MAX_ATTRIBUTES);
  Entry entry = { GPOINTER_TO_UINT (index), .length_ns = span->end_ns - span->start_ns };

  capture_json_begin_array (&json, nullptr);
  capture_json_add_uint (&json, nullptr, entry.event_index);
  capture_json_add_int (&json, nullptr, span->start_ns);
  capture_json_add_int (&json, nullptr, entry.length_ns);
  if (span->data->len > 0)
    {
      g_autofree char *values = capture_describe_span_data (span, MAX_DATA_VALUES);
      g_autofree char *line = g_strconcat ("DATA ", values, nullptr);

      capture_json_add_string (&json, nullptr, line);
    }
  for (guint i = 0; attributes[i] != nullptr; i++)
    capture_json_add_string (&json, nullptr, attributes[i]);
  capture_json_end_array (&json);

  entry.json = g_string_free (json.text, false);
  g_array_append_val (self->entries, entry);
}

static void
add_all_spans (Collector *self, CaptureStats *stats, GCancellable *cancellable)
{
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (stats->from_ns, stats->to_ns),
                               CAPTURE_KINDS_WITH (is_span) | CAPTURE_KIND_BIT (CAPTURE_EVENT_MARK) };
  g_auto (CaptureSpanIterator) iterator = capture_span_iterator_start (
      capture_stats_get_trace (stats), &filter, CAPTURE_ORDER_BY_END, cancellable);

  while (capture_span_iterator_next (&iterator))
    add_entry (self, iterator.span);
}

static bool
has_details_in_slowest (CaptureStats *stats, const CaptureEvent *event, GCancellable *cancellable)
{
  g_autoptr (GPtrArray) spans = capture_stats_list_spans (stats, event, nullptr, CAPTURE_TOWARDS_FASTER,
                                                          N_PROBED_SPANS, cancellable, nullptr);

  for (guint i = 0; spans != nullptr && i < spans->len; i++)
    if (has_details (spans->pdata[i]))
      return true;

  return false;
}

static void
add_slowest_spans (Collector *self, CaptureStats *stats, GCancellable *cancellable)
{
  g_autoptr (GPtrArray) events = g_ptr_array_new ();

  /* The page's indexes are by descending time. */
  for (guint i = 0; i < stats->n_events; i++)
    {
      const CaptureEvent *event = stats->events[i]->event;
      gpointer index;

      if (g_hash_table_lookup_extended (self->event_indexes, event, nullptr, &index) &&
          GPOINTER_TO_UINT (index) < MAX_SEARCHED_EVENTS + MIN (stats->n_signals, MAX_SEARCHED_EVENTS) &&
          has_details_in_slowest (stats, event, cancellable))
        g_ptr_array_add (events, (gpointer) event);
    }

  for (guint i = 0; i < events->len; i++)
    {
      g_autoptr (GPtrArray) spans =
          capture_stats_list_spans (stats, events->pdata[i], nullptr, CAPTURE_TOWARDS_FASTER,
                                    MAX_SEARCHED_SPANS / events->len, cancellable, nullptr);

      for (guint j = 0; spans != nullptr && j < spans->len; j++)
        add_entry (self, spans->pdata[j]);
    }
}

static int
compare_lengths (gconstpointer a, gconstpointer b)
{
  const Entry *x = a;
  const Entry *y = b;

  return x->event_index != y->event_index ? CAPTURE_COMPARE (x->event_index, y->event_index)
                                          : CAPTURE_COMPARE (y->length_ns, x->length_ns);
}

static int
compare_ranks (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const Entry *) a)->rank, ((const Entry *) b)->rank);
}

static void
sort_by_precedence (GArray *entries)
{
  g_array_sort (entries, compare_lengths);
  for (guint i = 1; i < entries->len; i++)
    {
      Entry *entry = &g_array_index (entries, Entry, i);

      entry->rank = entry[-1].event_index == entry->event_index ? entry[-1].rank + 1 : 0;
    }
  g_array_sort (entries, compare_ranks);
}

static uint64_t
count_spans_and_signals (const CaptureStats *stats)
{
  uint64_t count = 0;

  for (guint i = 0; i < stats->n_events; i++)
    count += stats->events[i]->figures.count;
  for (guint i = 0; i < stats->n_signals; i++)
    count += stats->signals[i]->figures.count;

  return count;
}

bool
capture_html_add_details (CaptureJsonWriter *json,
                          CaptureStats *stats,
                          GHashTable *event_indexes,
                          gsize max_bytes,
                          GCancellable *cancellable)
{
  g_autoptr (GArray) entries = g_array_new (false, false, sizeof (Entry));
  Collector self = { event_indexes, json->flags, entries };
  bool is_scanned = count_spans_and_signals (stats) <= MAX_SCANNED_SPANS;
  gsize max_size = json->text->len + max_bytes;
  guint n_added = 0;

  g_array_set_clear_func (entries, clear_entry);
  (is_scanned ? add_all_spans : add_slowest_spans) (&self, stats, cancellable);
  sort_by_precedence (entries);

  capture_json_begin_array (json, "details");
  for (; n_added < entries->len; n_added++)
    {
      const char *entry = g_array_index (entries, Entry, n_added).json;

      if (json->text->len + strlen (entry) + strlen (",\n]") > max_size)
        break;

      capture_json_break_line (json, 0);
      capture_json_add_raw (json, nullptr, entry, -1);
    }
  capture_json_end_array (json);

  return n_added == entries->len && (is_scanned || entries->len == 0);
}
