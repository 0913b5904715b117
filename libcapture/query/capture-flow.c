/* Implements capture-flow.h. */
#include "capture-flow-matcher-private.h"

#include "base/capture-external-sort.h"
#include "capture-span-iterator.h"
#include "capture-tasks.h"
#include "trace/capture-trace-internal.h"

/* A range with at most this many ends is paired by a search for each. */
constexpr guint MAX_SEARCHED_ENDS = 64;

constexpr guint ENDS_PER_CANCELLATION_CHECK = 4096;

typedef struct
{
  const CaptureFlowEnd *end;
  GArray *others;
} EndSearch;

typedef struct
{
  CaptureInterval range;
  CaptureFlowFunc func;
  gpointer user_data;
} RangeFilter;

typedef struct
{
  GArray *ends;
  guint max_count;
  const CaptureSpan *span; /* if not null, only the ends directly in it are kept */
} EndList;

static bool
add_other_end (const CaptureFlow *flow, gpointer user_data)
{
  EndSearch *search = user_data;

  if (capture_flow_end_compare (&flow->out, search->end) == 0)
    g_array_append_val (search->others, flow->in);
  else if (capture_flow_end_compare (&flow->in, search->end) == 0)
    g_array_append_val (search->others, flow->out);

  return true;
}

GArray *
capture_trace_list_other_flow_ends (CaptureTrace *self, const CaptureFlowEnd *end, GCancellable *cancellable)
{
  g_autoptr (GArray) ends =
      capture_trace_list_same_flow_ends (self, end, CAPTURE_FLOW_CONTEXT_LENGTH, cancellable);
  g_autoptr (CaptureFlowMatcher) matcher = capture_flow_matcher_new (self);
  EndSearch search = { end, g_array_new (false, false, sizeof (CaptureFlowEnd)) };

  capture_flow_matcher_pair_ends (matcher, ends, 0, ends->len, add_other_end, &search);
  g_array_sort (search.others, capture_flow_end_compare);
  return search.others;
}

/* Stops after one more than list->max_count. */
static bool
list_end (const CaptureFlowEnd *end, gpointer user_data)
{
  EndList *list = user_data;

  if (list->span == nullptr || (end->site != nullptr && end->site->event == list->span->site->event &&
                                end->span_start_ns == list->span->start_ns))
    g_array_append_vals (list->ends, end, 1);

  return list->ends->len <= list->max_count;
}

static bool
filter_flow (const CaptureFlow *flow, gpointer user_data)
{
  const RangeFilter *filter = user_data;

  return flow->out.time_ns < filter->range.min_ns || flow->in.time_ns > filter->range.max_ns ||
         filter->func (flow, filter->user_data);
}

static void
search_flows (CaptureTrace *trace, const GArray *ends, RangeFilter *filter, GCancellable *cancellable)
{
  for (guint i = 0; i < ends->len; i++)
    {
      const CaptureFlowEnd *end = &g_array_index (ends, CaptureFlowEnd, i);

      /* A search returns the flows of all equal ends. */
      if (end->direction != CAPTURE_FLOW_IN ||
          (i > 0 && end->id == end[-1].id && capture_flow_end_compare (end, end - 1) == 0))
        continue;

      g_autoptr (GArray) others = capture_trace_list_other_flow_ends (trace, end, cancellable);
      for (guint j = 0; j < others->len; j++)
        if (!filter_flow (&(CaptureFlow){ g_array_index (others, CaptureFlowEnd, j), *end }, filter))
          return;
    }
}

/* The sites of the sorted ends, numbered from 1. */
typedef struct
{
  CaptureExternalSort *sort;
  GPtrArray *sites;
  GHashTable *site_numbers;
} EndSort;

static bool
add_to_sort (const CaptureFlowEnd *end, gpointer user_data)
{
  EndSort *self = user_data;
  guint number = GPOINTER_TO_UINT (g_hash_table_lookup (self->site_numbers, end->site));

  if (number == 0)
    {
      g_ptr_array_add (self->sites, (gpointer) end->site);
      number = self->sites->len;
      g_hash_table_insert (self->site_numbers, (gpointer) end->site, GUINT_TO_POINTER (number));
    }

  capture_external_sort_add (self->sort,
                             &(CaptureSortRecord){ .major = (int64_t) end->id,
                                                   .minor = end->time_ns,
                                                   .order = (uint64_t) end->direction << 32 | end->thread,
                                                   .value = end->span_start_ns,
                                                   .thread = end->thread,
                                                   .name = number,
                                                   .kind = end->is_imported },
                             nullptr);
  return true;
}

/* Pairs the ends of each id in a sliding window, which has the context of its middle third on each side. */
static void
pair_sorted_ends (CaptureTrace *trace, const EndSort *sort, RangeFilter *filter, GCancellable *cancellable)
{
  g_autoptr (CaptureFlowMatcher) matcher = capture_flow_matcher_new (trace);
  g_autoptr (GArray) window = g_array_new (false, false, sizeof (CaptureFlowEnd));
  const CaptureSortRecord *record;
  guint first_index = 0;

  for (guint n_ends = 1; (record = capture_external_sort_next (sort->sort)) != nullptr; n_ends++)
    {
      CaptureFlowEnd end = { record->minor,
                             (uint64_t) record->major,
                             sort->sites->pdata[record->name - 1],
                             record->value,
                             .thread = record->thread,
                             .direction = (CaptureFlowDirection) (record->order >> 32),
                             .is_imported = record->kind };
      bool is_new_id = window->len > 0 && g_array_index (window, CaptureFlowEnd, 0).id != end.id;

      if (is_new_id || window->len == 3 * CAPTURE_FLOW_CONTEXT_LENGTH)
        {
          guint end_index = is_new_id ? window->len : 2 * CAPTURE_FLOW_CONTEXT_LENGTH;

          if (!capture_flow_matcher_pair_ends (matcher, window, first_index, end_index, filter_flow, filter))
            return;
          first_index = is_new_id ? 0 : CAPTURE_FLOW_CONTEXT_LENGTH;
          g_array_remove_range (window, 0, end_index - first_index);
        }

      g_array_append_val (window, end);
      if (n_ends % ENDS_PER_CANCELLATION_CHECK == 0 && g_cancellable_is_cancelled (cancellable))
        return;
    }

  capture_flow_matcher_pair_ends (matcher, window, first_index, window->len, filter_flow, filter);
}

static bool
sort_flows (CaptureTrace *trace, RangeFilter *filter, GCancellable *cancellable, GError **error)
{
  g_autoptr (GPtrArray) sites = g_ptr_array_new ();
  g_autoptr (GHashTable) site_numbers = g_hash_table_new (nullptr, nullptr);
  EndSort sort = { capture_external_sort_new (), sites, site_numbers };
  guint n_threads = capture_catalog_get_totals (trace->catalog).n_threads;

  for (guint thread = 0; thread < n_threads; thread++)
    capture_trace_scan_flow_ends (trace, thread, CAPTURE_INTERVAL_ALL, add_to_sort, &sort, cancellable);
  capture_external_sort_rewind (sort.sort);
  pair_sorted_ends (trace, &sort, filter, cancellable);

  bool is_complete = capture_external_sort_check_error (sort.sort, error);
  capture_external_sort_free (sort.sort);
  return is_complete;
}

bool
capture_trace_foreach_flow (CaptureTrace *self,
                            int64_t from_ns,
                            int64_t to_ns,
                            CaptureFlowFunc func,
                            gpointer user_data,
                            GCancellable *cancellable,
                            GError **error)
{
  RangeFilter filter = { { from_ns, to_ns }, func, user_data };
  g_autoptr (GArray) ends = g_array_new (false, false, sizeof (CaptureFlowEnd));
  guint n_threads = capture_catalog_get_totals (self->catalog).n_threads;

  for (guint thread = 0; thread < n_threads && ends->len <= MAX_SEARCHED_ENDS; thread++)
    capture_trace_scan_flow_ends (self, thread, filter.range, list_end, &(EndList){ ends, MAX_SEARCHED_ENDS },
                                  cancellable);

  g_array_sort (ends, capture_flow_end_compare);
  if (ends->len <= MAX_SEARCHED_ENDS)
    search_flows (self, ends, &filter, cancellable);
  else if (!sort_flows (self, &filter, cancellable, error))
    return false;

  return !g_cancellable_set_error_if_cancelled (cancellable, error);
}

CaptureSpan *
capture_trace_find_span_at (CaptureTrace *self,
                            guint thread_id,
                            const CaptureEvent *event,
                            int64_t start_ns,
                            int64_t time_ns,
                            GCancellable *cancellable)
{
  CaptureThread thread;
  CaptureSpan *found = nullptr;

  if (!capture_catalog_get_thread (self->catalog, thread_id, &thread))
    return nullptr;

  const CaptureStreamId streams[] = { { CAPTURE_STREAM_ZONES, thread_id },
                                      { CAPTURE_STREAM_ASYNC_SPANS, thread.process } };
  for (guint i = 0; i < G_N_ELEMENTS (streams) && found == nullptr; i++)
    {
      CaptureSpanFilter filter = { { { start_ns, start_ns }, { time_ns, INT64_MAX }, CAPTURE_INTERVAL_ALL },
                                   .stream = &streams[i],
                                   .excluded_flags = CAPTURE_SPAN_PLACEHOLDER };
      g_auto (CaptureSpanIterator) iterator =
          capture_span_iterator_start (self, &filter, CAPTURE_ORDER_BY_END, cancellable);

      /* A span that has moved between threads has another thread, so that is only a preference. */
      while ((found == nullptr || found->thread != thread_id) && capture_span_iterator_next (&iterator))
        if (iterator.span->site->event == event && (found == nullptr || iterator.span->thread == thread_id))
          {
            g_clear_pointer (&found, capture_span_free);
            found = capture_span_iterator_steal_span (&iterator);
          }
    }

  return found;
}

/* At equal times, a span receives before it sends. */
static int
compare_own_ends (gconstpointer a, gconstpointer b)
{
  const CaptureFlowEnd *x = a;
  const CaptureFlowEnd *y = b;

  return x->time_ns != y->time_ns ? CAPTURE_COMPARE (x->time_ns, y->time_ns)
                                  : CAPTURE_COMPARE (y->direction, x->direction);
}

static void
clear_link (gpointer data)
{
  g_clear_pointer (&((CaptureFlowLink *) data)->other_span, capture_span_free);
}

GArray *
capture_trace_list_flow_links (CaptureTrace *self,
                               const CaptureSpan *span,
                               guint max_count,
                               bool *is_truncated,
                               GCancellable *cancellable)
{
  GArray *links = g_array_new (false, false, sizeof (CaptureFlowLink));
  g_autoptr (GArray) ends = g_array_new (false, false, sizeof (CaptureFlowEnd));
  EndList list = { ends, max_count, span };
  g_autoptr (GArray) runs = capture_span_list_runs (span);
  bool has_more = false;

  if (!capture_span_is_in_task (span))
    g_array_append_vals (g_array_set_size (runs, 0),
                         &(CaptureRun){ span->start_ns, span->end_ns, span->thread }, 1);
  for (guint i = 0; i < runs->len && !has_more; i++)
    {
      const CaptureRun *run = &g_array_index (runs, CaptureRun, i);

      has_more = !capture_trace_foreach_flow_end (
          self, run->thread, (CaptureInterval){ run->from_ns, run->to_ns }, list_end, &list, cancellable);
    }

  g_array_set_clear_func (links, clear_link);
  g_array_sort (ends, compare_own_ends);
  for (guint i = 0; i < ends->len; i++)
    {
      const CaptureFlowEnd *end = &g_array_index (ends, CaptureFlowEnd, i);
      g_autoptr (GArray) others = capture_trace_list_other_flow_ends (self, end, cancellable);

      has_more |= links->len + others->len > max_count;
      for (guint j = 0; j < others->len && links->len < max_count; j++)
        {
          CaptureFlowLink link = { *end, g_array_index (others, CaptureFlowEnd, j) };

          if (link.other.site != nullptr)
            link.other_span =
                capture_trace_find_span_at (self, link.other.thread, link.other.site->event,
                                            link.other.span_start_ns, link.other.time_ns, cancellable);
          g_array_append_val (links, link);
        }
    }

  if (is_truncated != nullptr)
    *is_truncated = has_more;
  return links;
}
