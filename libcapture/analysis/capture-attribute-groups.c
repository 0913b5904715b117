/* Each worker aggregates into a small table of its own, which it merges into the shared one when it is full.
 * So few values need no lock, and many are stored only once. */
#include "capture-attribute-groups.h"

#include "base/capture-parallel.h"
#include "format/capture-named-attributes.h"
#include "query/capture-block-scan.h"
#include "query/capture-span-iterator.h"
#include "query/capture-stats.h"

#include <math.h>

constexpr guint MAX_WORKER_GROUPS = 16384;

/* The spans of one row. */
typedef struct
{
  CaptureValue value;
  guint hash;
  guint event;
  guint process; /* its id + 1, or 0 for all */
  CaptureValueRowKind kind;
  int64_t slowest_ns;
  int64_t slowest_end_ns;
  CaptureDurations *durations; /* null while it has one span, as each value of a unique id does */
  char text[];                 /* of the value */
} Group;

/* The groups of one event and process. */
typedef struct
{
  GPtrArray *values;
  const Group *others;
  const Group *unset;
} EventGroups;

struct _CaptureAttributeGroups
{
  CaptureStats *stats;
  char *key;
  GPtrArray *groups;
  CaptureMap event_numbers; /* (event, process) to the index in @events + 1 */
  GArray *events;           /* EventGroups */
};

typedef struct
{
  CaptureAttributeGroups *result;
  CaptureSpanFilter filter;
  bool is_per_process;
  GHashTable *worker_tables[CAPTURE_MAX_WORKERS];
  GMutex mutex; /* guards shared_table and result->groups */
  GHashTable *shared_table;
} Scan;

typedef struct
{
  double metric;
  const Group *group;
} SortEntry;

int
capture_value_compare (const CaptureValue *a, const CaptureValue *b)
{
  if (capture_value_is_number (a) != capture_value_is_number (b))
    return capture_value_is_number (a) ? -1 : 1;
  if (!capture_value_is_number (a))
    return a->type != b->type ? CAPTURE_COMPARE (a->type, b->type) : strcmp (a->text, b->text);
  if (a->type == CAPTURE_VALUE_INTEGER && b->type == CAPTURE_VALUE_INTEGER)
    return CAPTURE_COMPARE (a->integer, b->integer);

  double x = capture_value_to_double (a);
  double y = capture_value_to_double (b);
  if (isnan (x) || isnan (y))
    return !!isnan (x) - !!isnan (y);

  return x != y ? CAPTURE_COMPARE (x, y) : CAPTURE_COMPARE (a->type, b->type);
}

guint
capture_value_hash (const CaptureValue *self)
{
  uint64_t bits = 0;

  if (!capture_value_is_number (self))
    bits = g_str_hash (self->text);
  else if (self->type == CAPTURE_VALUE_INTEGER)
    bits = (uint64_t) self->integer;
  else if (!isnan (self->real) && self->real != 0)
    memcpy (&bits, &self->real, sizeof bits);

  return (guint) ((bits ^ bits >> 32) * UINT64_C (0x9e3779b97f4a7c15) >> 32);
}

static guint
get_group_hash (gconstpointer group)
{
  return ((const Group *) group)->hash;
}

static gboolean
are_groups_equal (gconstpointer a, gconstpointer b)
{
  const Group *x = a;
  const Group *y = b;

  return x->event == y->event && x->process == y->process && x->kind == y->kind &&
         (x->kind != CAPTURE_VALUE_ROW_VALUE || capture_value_compare (&x->value, &y->value) == 0);
}

static void
update_hash (Group *self)
{
  self->hash = (self->kind == CAPTURE_VALUE_ROW_VALUE ? capture_value_hash (&self->value) : self->kind) +
               self->event * 0x9e3779b1U + self->process * 0x85ebca6bU;
}

/* Drops the source of an imported real, which equal values may spell differently. */
static Group *
copy_group (const Group *prototype)
{
  size_t text_size = capture_value_is_number (&prototype->value) ? 0 : strlen (prototype->value.text) + 1;
  Group *self = g_malloc (sizeof *self + text_size);

  *self = *prototype;
  self->value.text = text_size > 0 ? memcpy (self->text, prototype->value.text, text_size) : nullptr;

  return self;
}

static void
free_group (gpointer data)
{
  Group *self = data;

  if (self->durations != nullptr)
    capture_durations_clear (self->durations);
  g_free (self->durations);
  g_free (self);
}

static void
add_group_durations (CaptureDurations *sum, const Group *group)
{
  if (group->durations != nullptr)
    capture_durations_merge (sum, group->durations);
  else if (!capture_durations_try_add (sum, group->slowest_ns))
    capture_durations_add (sum, group->slowest_ns);
}

/* Of two equal spans the earlier counts as slower, as in capture-span-search.h. */
static void
update_slowest (Group *self, const Group *other)
{
  if (other->slowest_ns > self->slowest_ns ||
      (other->slowest_ns == self->slowest_ns && other->slowest_end_ns < self->slowest_end_ns))
    {
      self->slowest_ns = other->slowest_ns;
      self->slowest_end_ns = other->slowest_end_ns;
    }
}

static void
merge_group (Group *self, const Group *other)
{
  if (self->durations == nullptr)
    {
      self->durations = g_new0 (CaptureDurations, 1);
      capture_durations_add (self->durations, self->slowest_ns);
    }

  add_group_durations (self->durations, other);
  update_slowest (self, other);
}

/* Takes ownership of @group. */
static void
add_shared_group (Scan *self, Group *group)
{
  Group *existing = g_hash_table_lookup (self->shared_table, group);

  if (existing == nullptr && group->kind == CAPTURE_VALUE_ROW_VALUE &&
      self->result->groups->len >= CAPTURE_MAX_GROUPED_VALUES)
    {
      group->kind = CAPTURE_VALUE_ROW_OTHERS;
      update_hash (group);
      existing = g_hash_table_lookup (self->shared_table, group);
    }

  if (existing != nullptr)
    {
      merge_group (existing, group);
      free_group (group);
      return;
    }

  g_hash_table_add (self->shared_table, group);
  g_ptr_array_add (self->result->groups, group);
}

static void
flush_worker_table (Scan *self, GHashTable *table)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->mutex);
  GHashTableIter iter;
  gpointer group;

  g_hash_table_iter_init (&iter, table);
  while (g_hash_table_iter_next (&iter, &group, nullptr))
    add_shared_group (self, group);
  g_hash_table_remove_all (table);
}

static void
add_block (const CaptureSpans *spans, CaptureStreamId stream, guint worker, gpointer user_data)
{
  Scan *self = user_data;
  guint process =
      self->is_per_process ? capture_stats_get_stream_process (self->result->stats, stream) + 1 : 0;

  /* By call path: the group of its previous span, which saves the lookup for an event without values. */
  g_autofree Group **previous_groups = g_new0 (Group *, spans->n_call_paths);

  if (self->worker_tables[worker] == nullptr)
    self->worker_tables[worker] = g_hash_table_new (get_group_hash, are_groups_equal);

  GHashTable *table = self->worker_tables[worker];
  for (uint32_t i = 0; i < spans->n_finished; i++)
    {
      if (!capture_span_filter_matches (&self->filter, spans, i, 0))
        continue;

      const CaptureDecodedSpan *span = &spans->spans[i];
      Group **group = &previous_groups[span->call_path];
      Group single = {
        .event = spans->call_paths[span->call_path].event,
        .process = process,
        .slowest_ns = span->end_ns - span->start_ns - capture_spans_get_metrics (spans, i)->paused_ns,
        .slowest_end_ns = span->end_ns,
      };

      if (!capture_spans_find_attribute (spans, i, self->result->key, &single.value))
        single.kind = CAPTURE_VALUE_ROW_UNSET;
      if (*group == nullptr || !are_groups_equal (*group, &single))
        {
          update_hash (&single);
          *group = g_hash_table_lookup (table, &single);
        }

      if (*group != nullptr)
        merge_group (*group, &single);
      else
        g_hash_table_add (table, *group = copy_group (&single));
    }

  if (g_hash_table_size (table) >= MAX_WORKER_GROUPS)
    flush_worker_table (self, table);
}

static void
clear_event_groups (gpointer data)
{
  g_ptr_array_unref (((EventGroups *) data)->values);
}

static void
index_group (CaptureAttributeGroups *self, Group *group)
{
  uint32_t number = capture_map_find (&self->event_numbers, group->event, group->process);

  if (number == 0)
    {
      g_array_append_vals (self->events, &(EventGroups){ g_ptr_array_new () }, 1);
      number = self->events->len;
      capture_map_add (&self->event_numbers, group->event, group->process, number);
    }

  EventGroups *event = &g_array_index (self->events, EventGroups, number - 1);
  if (group->kind == CAPTURE_VALUE_ROW_VALUE)
    g_ptr_array_add (event->values, group);
  else if (group->kind == CAPTURE_VALUE_ROW_OTHERS)
    event->others = group;
  else
    event->unset = group;
}

CaptureAttributeGroups *
capture_attribute_groups_new (CaptureStats *stats,
                              const CaptureEventSet *events,
                              const char *key,
                              bool is_per_process,
                              GCancellable *cancellable)
{
  g_autoptr (CaptureAttributeGroups) self = g_atomic_rc_box_new0 (CaptureAttributeGroups);
  g_autoptr (GHashTable) shared_table = g_hash_table_new (get_group_hash, are_groups_equal);
  Scan scan = { self, capture_span_filter_for_stats (stats, events), is_per_process,
                .shared_table = shared_table };

  self->stats = capture_stats_ref (stats);
  self->key = g_strdup (key);
  self->groups = g_ptr_array_new_with_free_func (free_group);
  self->events = g_array_new (false, false, sizeof (EventGroups));
  g_array_set_clear_func (self->events, clear_event_groups);

  scan.filter.bounds.end.min_ns = ((const CaptureStatsPrivate *) stats)->range.from_ns + 1;
  g_mutex_init (&scan.mutex);
  capture_span_filter_scan_blocks (&scan.filter, UINT64_MAX, add_block, &scan, cancellable);
  for (guint i = 0; i < CAPTURE_MAX_WORKERS; i++)
    if (scan.worker_tables[i] != nullptr)
      {
        flush_worker_table (&scan, scan.worker_tables[i]);
        g_hash_table_unref (scan.worker_tables[i]);
      }
  g_mutex_clear (&scan.mutex);

  if (g_cancellable_is_cancelled (cancellable))
    return nullptr;

  for (guint i = 0; i < self->groups->len; i++)
    index_group (self, self->groups->pdata[i]);

  return g_steal_pointer (&self);
}

CaptureAttributeGroups *
capture_attribute_groups_ref (CaptureAttributeGroups *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_groups (gpointer data)
{
  CaptureAttributeGroups *self = data;

  g_array_unref (self->events);
  capture_map_clear (&self->event_numbers);
  g_ptr_array_unref (self->groups);
  g_free (self->key);
  capture_stats_unref (self->stats);
}

void
capture_attribute_groups_unref (CaptureAttributeGroups *self)
{
  g_atomic_rc_box_release_full (self, clear_groups);
}

const char *
capture_attribute_groups_get_key (const CaptureAttributeGroups *self)
{
  return self->key;
}

static const EventGroups *
find_event_groups (const CaptureAttributeGroups *self,
                   const CaptureEvent *event,
                   const CaptureProcess *process)
{
  uint32_t number =
      capture_map_find (&self->event_numbers, event->id, process != nullptr ? process->id + 1 : 0);

  return number != 0 ? &g_array_index (self->events, EventGroups, number - 1) : nullptr;
}

bool
capture_attribute_groups_has_values (const CaptureAttributeGroups *self,
                                     const CaptureEvent *event,
                                     const CaptureProcess *process)
{
  const EventGroups *groups = find_event_groups (self, event, process);

  return groups != nullptr && (groups->values->len > 0 || groups->others != nullptr);
}

static CaptureFigures
compute_figures (const Group *group)
{
  int64_t ns = group->slowest_ns;
  CaptureFigures figures = { .count = 1, .mean_ns = (double) ns };

  figures.total_ns = figures.min_ns = figures.max_ns = figures.p50_ns = figures.p90_ns = figures.p99_ns = ns;
  if (group->durations != nullptr)
    capture_durations_compute_metrics (group->durations, &figures);

  return figures;
}

static int
compare_entries (gconstpointer a, gconstpointer b, gpointer user_data)
{
  const CaptureValueOrder *order = user_data;
  const SortEntry *x = a;
  const SortEntry *y = b;
  int sign = order->is_reversed ? -1 : 1;

  if (order->is_by_value)
    return sign * capture_value_compare (&x->group->value, &y->group->value);
  if (!isnan (x->metric) != !isnan (y->metric))
    return isnan (x->metric) ? 1 : -1;
  if (!isnan (x->metric) && x->metric != y->metric)
    return x->metric > y->metric ? -sign : sign;

  return capture_value_compare (&x->group->value, &y->group->value);
}

static GArray *
sort_values (const CaptureAttributeGroups *self, const GPtrArray *values, const CaptureValueOrder *order)
{
  GArray *entries = g_array_sized_new (false, false, sizeof (SortEntry), values->len);
  bool has_metric = order->metric >= CAPTURE_METRIC_COUNT && order->metric <= CAPTURE_METRIC_CALL_RATE;

  for (guint i = 0; i < values->len; i++)
    {
      CaptureFigures figures = compute_figures (values->pdata[i]);
      SortEntry entry = { capture_metric_get_value (has_metric ? order->metric : CAPTURE_METRIC_TOTAL,
                                                    &figures, self->stats),
                          values->pdata[i] };

      g_array_append_val (entries, entry);
    }

  g_array_sort_with_data (entries, compare_entries, (gpointer) order);
  return entries;
}

static bool
pass_row (CaptureValueRow *row, const Group *group, CaptureValueRowFunc func, gpointer user_data)
{
  row->kind = group->kind;
  row->value = group->value;
  row->figures = compute_figures (group);
  row->slowest_end_ns = group->slowest_end_ns;

  return func (row, user_data);
}

void
capture_attribute_groups_foreach_row (const CaptureAttributeGroups *self,
                                      const CaptureEvent *event,
                                      const CaptureProcess *process,
                                      const CaptureValueOrder *order,
                                      CaptureValueRowFunc func,
                                      gpointer user_data)
{
  const EventGroups *groups = find_event_groups (self, event, process);

  if (groups == nullptr)
    return;

  g_autoptr (GArray) entries = sort_values (self, groups->values, order);
  CaptureValueRow row = { event, process };

  /* A row for one other value would take as much space as that value's own. */
  guint n_listed =
      entries->len - MIN (entries->len, order->max_values) > 1 ? order->max_values : entries->len;
  for (guint i = 0; i < n_listed; i++)
    if (!pass_row (&row, g_array_index (entries, SortEntry, i).group, func, user_data))
      return;

  CaptureDurations durations = {};
  Group others = { .kind = CAPTURE_VALUE_ROW_OTHERS, .slowest_ns = -1, .durations = &durations };
  for (guint i = n_listed; i < entries->len + (groups->others != nullptr); i++)
    {
      const Group *group = i < entries->len ? g_array_index (entries, SortEntry, i).group : groups->others;

      add_group_durations (&durations, group);
      update_slowest (&others, group);
    }

  row.n_values = groups->others == nullptr ? entries->len - n_listed : 0;
  bool should_continue = durations.count == 0 || pass_row (&row, &others, func, user_data);
  capture_durations_clear (&durations);

  row.n_values = 0;
  if (should_continue && groups->unset != nullptr)
    pass_row (&row, groups->unset, func, user_data);
}

static bool
is_span_in_row (const CaptureSpan *span, const char *key, const CaptureValueRow *row)
{
  const CaptureValue *value = capture_attributes_find (span->attributes, key);

  if (value == nullptr)
    return row->kind == CAPTURE_VALUE_ROW_UNSET;

  return row->kind == CAPTURE_VALUE_ROW_OTHERS ||
         (row->kind == CAPTURE_VALUE_ROW_VALUE && capture_value_compare (value, &row->value) == 0);
}

CaptureSpan *
capture_attribute_groups_find_slowest (const CaptureAttributeGroups *self,
                                       const CaptureValueRow *row,
                                       GCancellable *cancellable)
{
  g_autoptr (CaptureEventSet) events =
      capture_event_set_new_for_event (self->stats, row->event->id, row->process);
  CaptureSpanFilter filter = capture_span_filter_for_stats (self->stats, events);

  filter.bounds.end = (CaptureInterval){ row->slowest_end_ns, row->slowest_end_ns };
  filter.bounds.duration = (CaptureInterval){ row->figures.max_ns, row->figures.max_ns };

  g_auto (CaptureSpanIterator) iterator =
      capture_span_iterator_start (events->trace, &filter, CAPTURE_ORDER_BY_END, cancellable);
  while (capture_span_iterator_next (&iterator))
    if (is_span_in_row (iterator.span, self->key, row))
      return capture_span_iterator_steal_span (&iterator);

  return nullptr;
}
