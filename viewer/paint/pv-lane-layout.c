#include "config.h"

#include "pv-lane-layout.h"

#include <math.h>

#include "format/capture-event-class.h"
#include "query/capture-stats.h"
#include "session/core/pv-describe.h"
#include "session/core/pv-processes.h"

#include "pv-lane-bands-private.h"

#define MAX_FIXED_SHARE 0.6

/* Of the busiest thread's running time. */
constexpr double MAX_IDLE_SHARE = 1.0 / 64;

/* A lane, before sorting and layout. */
typedef struct
{
  guint id;
  guint section; /* the sort key of its heading */
  const char *group;
  const char *name;
  double sort_value;
  const CaptureProcess *process; /* its heading, if it has no group */
  bool is_secondary;             /* a thread that was only observed */
} Entry;

static double
get_sort_value (const PvLayoutBuilder *builder, const CaptureProcess *process, const CaptureEvent *event)
{
  const CaptureEventStats *lane = pv_process_find_event (builder->scoped, process, event);
  PvLaneSort sort = builder->layout->sort;

  if (lane == nullptr || (lane->figures.count == 0 && sort != PV_LANE_SORT_TIME))
    return -1;
  if (sort == PV_LANE_SORT_COUNT)
    return (double) lane->figures.count;
  if (!capture_event_get_class (lane->event)->has_duration)
    return -1;
  if (sort == PV_LANE_SORT_AVG)
    return lane->figures.mean_ns;
  if (sort == PV_LANE_SORT_TIME)
    return (double) lane->figures.time_ns;

  return (double) (sort == PV_LANE_SORT_MIN ? lane->figures.min_ns : lane->figures.max_ns);
}

/* Case-insensitive natural order: "worker 9" precedes "worker 10". Collation keys would take 0.3 s for
 * 100,000 names. */
static int
compare_names (const char *a, const char *b)
{
  for (; *a != '\0' && *b != '\0'; a++, b++)
    {
      size_t n_digits = 0;

      if (*a == *b && !g_ascii_isdigit (*a))
        continue;

      while (g_ascii_isdigit (a[n_digits]) && g_ascii_isdigit (b[n_digits]))
        n_digits++;

      if (n_digits > 0 && g_ascii_isdigit (a[n_digits]) != g_ascii_isdigit (b[n_digits]))
        return g_ascii_isdigit (a[n_digits]) ? 1 : -1;
      if (*a != *b && g_ascii_tolower (*a) != g_ascii_tolower (*b))
        break;
    }

  return (guchar) g_ascii_tolower (*a) - (guchar) g_ascii_tolower (*b);
}

/* The sort is stable, so equal entries stay in order of first occurrence. */
static int
compare_entries (gconstpointer a, gconstpointer b, gpointer layout)
{
  const Entry *x = a;
  const Entry *y = b;
  bool by_name = ((const PvLaneLayout *) layout)->sort == PV_LANE_SORT_NAME;

  if (x->section != y->section)
    {
      int order = by_name && x->group != nullptr ? compare_names (x->group, y->group) : 0;

      return order != 0 ? order : x->section < y->section ? -1 : 1;
    }

  if (pv_lane_is_thread (x->id) != pv_lane_is_thread (y->id))
    return pv_lane_is_thread (x->id) ? -1 : 1;
  if (x->is_secondary != y->is_secondary)
    return x->is_secondary ? 1 : -1;

  return by_name                         ? compare_names (x->name, y->name)
         : x->sort_value > y->sort_value ? -1
                                         : x->sort_value < y->sort_value;
}

/* Sorting 100,000 names takes several frames, and a live trace is laid out repeatedly. Restoring the previous
 * order first reduces the sort to an O(n) check until a lane is added. */
static void
restore_order (GArray *array, const GArray *ranks)
{
  g_autofree Entry *old = g_memdup2 (array->data, array->len * sizeof (Entry));
  g_autofree guint *by_rank = g_new0 (guint, ranks->len + 1);
  guint n_ranked = 0;
  guint first_new = array->len;

  for (guint i = array->len; i > 0; i--)
    {
      guint rank = old[i - 1].id < ranks->len ? g_array_index (ranks, guint, old[i - 1].id) : 0;

      if (rank != 0)
        by_rank[rank] = i;
      else
        g_array_index (array, Entry, --first_new) = old[i - 1];
    }

  for (guint rank = 1; rank <= ranks->len; rank++)
    if (by_rank[rank] != 0)
      g_array_index (array, Entry, n_ranked++) = old[by_rank[rank] - 1];
}

static void
save_order (const GArray *array, GArray *ranks)
{
  g_array_set_size (ranks, 0);
  for (guint i = 0; i < array->len; i++)
    {
      guint id = g_array_index (array, Entry, i).id;

      g_array_set_size (ranks, MAX (ranks->len, id + 1));
      g_array_index (ranks, guint, id) = i + 1;
    }
}

static bool
is_pinned_or_hidden (const PvLayoutBuilder *builder, guint id)
{
  return pv_lane_order_has_state (builder->lane_order, id, PV_LANE_PINNED) ||
         pv_lane_order_has_state (builder->lane_order, id, PV_LANE_HIDDEN);
}

static void
add_section (const PvLayoutBuilder *builder, const Entry *entries, guint n_entries)
{
  const CaptureStats *stats = builder->layout->stats;
  PvBand *heading = pv_lane_layout_add_band (builder->layout, builder->metrics->group_height);

  heading->group = entries->group;
  heading->has_only_logs = entries->group != nullptr;
  heading->process = entries->process;

  for (guint i = 0; i < n_entries && heading->has_only_logs; i++)
    heading->has_only_logs =
        capture_event_get_class (capture_stats_find_event (stats, entries[i].id)->event)->has_text;

  if (pv_lane_order_is_folded (builder->lane_order, entries->group,
                               entries->process != nullptr ? entries->process->id : 0))
    heading->n_hidden = n_entries;

  for (guint i = 0; i < n_entries && heading->n_hidden == 0; i++)
    pv_layout_builder_add_lane (builder, entries[i].id, true);
}

static void
add_entries (const PvLayoutBuilder *builder, GArray *array, bool with_headings)
{
  const Entry *entries = (const Entry *) array->data;
  guint n_sorted = 1;

  while (n_sorted < array->len &&
         compare_entries (&entries[n_sorted - 1], &entries[n_sorted], builder->layout) <= 0)
    n_sorted++;

  if (n_sorted < array->len)
    g_array_sort_with_data (array, compare_entries, builder->layout);

  for (guint from = 0, to = 1; from < array->len; from = to++)
    {
      while (with_headings && to < array->len && entries[to].section == entries[from].section)
        to++;

      if (with_headings)
        add_section (builder, entries + from, to - from);
      else
        pv_layout_builder_add_lane (builder, entries[from].id, false);
    }
}

static bool
is_only_observed (const PvLayoutBuilder *builder, guint thread)
{
  return pv_lanes_get_n_rows (builder->lanes, PV_THREAD_LANE | thread) == 0 &&
         pv_lanes_is_observed (builder->lanes, thread);
}

static double
get_thread_busy_ns (const PvLayoutBuilder *builder, guint thread)
{
  const CaptureFigures *root =
      thread < builder->scoped->n_threads ? &builder->scoped->threads[thread]->root->figures : nullptr;

  if (root == nullptr)
    return 0;

  return (double) (is_only_observed (builder, thread) ? root->running_ns
                                                      : root->time_ns - root->self_ns - root->lost_ns);
}

/* The default order of what was only observed is by running time. It is rounded to a power of two of the
 * busiest thread's, so that similar threads of a live trace keep their order, and idle ones stay in order of
 * creation. */
static double
round_running_time (const PvLayoutBuilder *builder, double running_ns)
{
  return round (log2 (
      MAX (running_ns / (double) MAX (pv_lanes_get_max_running_ns (builder->lanes), 1), MAX_IDLE_SHARE)));
}

static void
list_threads (const PvLayoutBuilder *builder, const guint *sections, GArray *entries)
{
  PvLaneLayout *self = builder->layout;

  for (guint i = 0; i < self->stats->n_threads; i++)
    {
      const CaptureThread *thread = self->stats->threads[i]->thread;
      Entry entry = { PV_THREAD_LANE | i,
                      sections[thread->process],
                      nullptr,
                      thread->name,
                      .process = self->stats->processes[thread->process],
                      .is_secondary = is_only_observed (builder, i) };
      g_autofree char *title = nullptr;

      if ((pv_lanes_get_n_rows (builder->lanes, entry.id) == 0 && !entry.is_secondary) ||
          is_pinned_or_hidden (builder, entry.id))
        continue;

      if (self->sort >= PV_LANE_SORT_TIME)
        entry.sort_value = get_thread_busy_ns (builder, i);
      else if (entry.is_secondary)
        entry.sort_value =
            round_running_time (builder, (double) pv_lanes_get_activity (builder->lanes, i).running_ns);
      else
        entry.sort_value = -(double) thread->probe_order;

      if (pv_lane_order_is_filtered (builder->lane_order))
        title = pv_describe_thread (self->stats, i);

      if (title == nullptr || pv_lane_order_matches_name (builder->lane_order, title))
        g_array_append_val (entries, entry);
      else
        self->n_filtered++;
    }
}

static bool
is_only_in_thread_lanes (const CaptureEventStats *stats)
{
  return capture_event_get_class (stats->event)->is_nested &&
         capture_event_stats_get_async (stats) == nullptr;
}

/* The filter can match the process as well as the event. */
static void
list_process_events (const PvLayoutBuilder *builder,
                     const CaptureProcessStats *process_stats,
                     guint section,
                     GArray *entries)
{
  PvLaneLayout *self = builder->layout;
  g_autofree char *title = pv_lane_order_is_filtered (builder->lane_order)
                               ? pv_process_describe (self->stats, process_stats->process)
                               : nullptr;
  bool matches_all = title == nullptr || pv_lane_order_matches_name (builder->lane_order, title);

  for (guint i = 0; i < process_stats->n_events + process_stats->n_signals; i++)
    {
      const CaptureEventStats *event_stats = i < process_stats->n_events
                                                 ? process_stats->events[i]
                                                 : process_stats->signals[i - process_stats->n_events];
      const CaptureEvent *event = event_stats->event;
      Entry entry = { pv_lanes_find_process_lane (builder->lanes, process_stats->process, event), section,
                      nullptr, event->name, .process = process_stats->process };

      if ((self->by_thread && is_only_in_thread_lanes (event_stats)) ||
          is_pinned_or_hidden (builder, entry.id))
        continue;

      if (self->sort >= PV_LANE_SORT_TIME)
        entry.sort_value = get_sort_value (builder, process_stats->process, event);

      if (matches_all || pv_lane_order_matches_event (builder->lane_order, event))
        g_array_append_val (entries, entry);
      else
        self->n_filtered++;
    }
}

static int
compare_sort_values (gconstpointer a, gconstpointer b, gpointer sort_values)
{
  double x = ((const double *) sort_values)[*(const guint *) a];
  double y = ((const double *) sort_values)[*(const guint *) b];

  return (x < y) - (x > y);
}

/* Returns the position of each process's heading, indexed by process id: in rank order, or by descending busy
 * time. Those that were only observed come last, and always by busy time. */
static guint *
rank_processes (const PvLayoutBuilder *builder)
{
  const CaptureStats *stats = builder->layout->stats;
  g_autoptr (GArray) order = capture_stats_order_processes (stats);
  g_autofree double *busy_ns = g_new0 (double, stats->n_processes + 1);
  guint *ranks = g_new0 (guint, stats->n_processes + 1);

  g_autofree double *running_ns = g_new0 (double, stats->n_processes + 1);
  for (guint i = 0; i < stats->n_threads; i++)
    {
      guint process = stats->threads[i]->thread->process;

      running_ns[process] += (double) pv_lanes_get_activity (builder->lanes, i).running_ns;
      if (builder->layout->sort >= PV_LANE_SORT_TIME)
        busy_ns[process] += get_thread_busy_ns (builder, i);
    }

  /* These values are negative. */
  for (guint i = 0;
       stats->n_processes > 1 && pv_lanes_has_observed (builder->lanes) && i < stats->n_processes; i++)
    if (stats->processes[i]->probe_order == 0 && capture_stats_get_per_process (stats)[i].n_events == 0)
      busy_ns[i] = builder->layout->sort >= PV_LANE_SORT_TIME
                       ? -1 / (busy_ns[i] + 1)
                       : round_running_time (builder, running_ns[i]) - 64;

  g_array_sort_with_data (order, compare_sort_values, busy_ns);
  for (guint i = 0; i < order->len; i++)
    ranks[g_array_index (order, guint, i)] = i;

  return ranks;
}

/* When sorting by a metric, event lanes are ranked across processes, and so have no headings. */
static void
add_processes (const PvLayoutBuilder *builder)
{
  PvLaneLayout *self = builder->layout;
  bool is_ranking = !self->by_thread && self->sort >= PV_LANE_SORT_TIME;
  g_autoptr (GArray) entries = g_array_new (false, false, sizeof (Entry));
  g_autofree guint *sections = rank_processes (builder);

  if (self->by_thread)
    list_threads (builder, sections, entries);
  for (guint i = 0; self->is_per_process && i < self->stats->n_processes; i++)
    list_process_events (builder, &capture_stats_get_per_process (self->stats)[i],
                         is_ranking ? 0 : sections[i], entries);

  add_entries (builder, entries, self->stats->n_processes > 1 && !is_ranking);
}

/* In the Threads view, all events other than zones are under one heading, below the threads. */
static void
add_events (const PvLayoutBuilder *builder)
{
  PvLaneLayout *self = builder->layout;
  const CaptureStats *stats = self->stats;
  bool by_metric = self->sort >= PV_LANE_SORT_TIME;
  g_autoptr (GArray) entries = g_array_new (false, false, sizeof (Entry));
  g_autoptr (GHashTable) sections = g_hash_table_new (g_str_hash, g_str_equal);
  bool has_groups = false;

  for (guint i = 0; i < pv_stats_count_lanes (stats); i++)
    {
      const CaptureEventStats *event_stats =
          i < stats->n_events ? stats->events[i] : stats->signals[i - stats->n_events];
      const CaptureEvent *event = event_stats->event;
      Entry entry = { event->id, 0, by_metric || self->by_thread ? "" : event->group, event->name };

      entry.section = GPOINTER_TO_UINT (g_hash_table_lookup (sections, entry.group));
      if (entry.section == 0)
        {
          entry.section = g_hash_table_size (sections) + 1;
          g_hash_table_insert (sections, (gpointer) entry.group, GUINT_TO_POINTER (entry.section));
          has_groups |= *entry.group != '\0';
        }

      if ((self->by_thread && is_only_in_thread_lanes (event_stats)) ||
          is_pinned_or_hidden (builder, entry.id))
        continue;

      if (by_metric)
        entry.sort_value = get_sort_value (builder, nullptr, event);

      if (pv_lane_order_matches_event (builder->lane_order, event))
        g_array_append_val (entries, entry);
      else
        self->n_filtered++;
    }

  if (self->sort == PV_LANE_SORT_NAME)
    restore_order (entries, pv_lane_order_get_name_ranks (builder->lane_order));

  add_entries (builder, entries, has_groups || self->by_thread);

  if (self->sort == PV_LANE_SORT_NAME)
    save_order (entries, pv_lane_order_get_name_ranks (builder->lane_order));
}

/* In the worst case, each event lane has its own heading, and each thread has three bands. */
static gsize
count_max_bands (const PvLaneLayout *self)
{
  const CaptureStats *stats = self->stats;
  gsize n_bands =
      2 * ((gsize) pv_stats_count_lanes (stats) + stats->n_threads) + stats->n_threads + stats->n_processes;

  for (guint i = 0; self->is_per_process && i < stats->n_processes; i++)
    n_bands += capture_stats_get_per_process (stats)[i].n_events +
               capture_stats_get_per_process (stats)[i].n_signals;

  return n_bands;
}

PvLaneLayout *
pv_lane_layout_new (CaptureStats *stats,
                    PvLanes *lanes,
                    PvLaneOrder *lane_order,
                    const CaptureStats *scoped,
                    const PvMetrics *metrics)
{
  PvLaneLayout *self = g_new0 (PvLaneLayout, 1);
  g_autoptr (PvLaneOrder) default_order = lane_order == nullptr ? pv_lane_order_new () : nullptr;
  PvLayoutBuilder builder = { self, lanes, default_order != nullptr ? default_order : lane_order,
                              scoped != nullptr ? scoped : stats, metrics };
  const GArray *pinned = pv_lane_order_list_lanes (builder.lane_order, PV_LANE_PINNED);

  self->stats = capture_stats_ref (stats);
  self->lanes = pv_lanes_ref (lanes);
  self->n_primary_processes = capture_stats_count_primary_processes (stats);
  self->is_per_process = pv_lane_order_is_per_process (builder.lane_order) && self->n_primary_processes > 1;
  self->by_thread = pv_lane_order_is_by_thread (builder.lane_order);
  self->sort = pv_lane_order_get_sort (builder.lane_order);

  self->bands = g_new (PvBand, count_max_bands (self) + pinned->len);

  for (guint i = 0; i < pinned->len; i++)
    pv_layout_builder_add_lane (&builder, g_array_index (pinned, guint, i), false);
  self->pinned_height = self->height;

  if (self->by_thread || self->is_per_process)
    add_processes (&builder);
  if (!self->is_per_process)
    add_events (&builder);

  return self;
}

void
pv_lane_layout_free (PvLaneLayout *self)
{
  pv_lanes_unref (self->lanes);
  capture_stats_unref (self->stats);
  g_free (self->bands);
  g_free (self);
}

guint
pv_lane_layout_search (const PvLaneLayout *self, double y)
{
  guint low = 0;
  guint high = self->n_bands;

  while (low < high)
    {
      guint middle = low + (high - low) / 2;

      if (self->bands[middle].y + self->bands[middle].height <= y)
        low = middle + 1;
      else
        high = middle;
    }

  return low;
}

const PvBand *
pv_lane_layout_find (const PvLaneLayout *self, guint lane)
{
  return pv_lane_layout_find_equivalent (self, &(PvBand){ .id = lane, .n_rows = 1 });
}

guint
pv_lane_layout_choose_lane (const PvLaneLayout *self, const CaptureEvent *event, guint thread)
{
  guint process_lane =
      pv_lanes_find_process_lane (self->lanes, pv_process_get_for_thread (self->stats, thread), event);

  /* A pinned lane can be merged while the others are per process, or the reverse. */
  for (const PvBand *band = self->bands; band < self->bands + self->n_bands && band->y < self->pinned_height;
       band++)
    if (band->id == (process_lane != PV_NO_LANE ? process_lane : event->id))
      return band->id;

  if (!self->is_per_process)
    return event->id;

  for (guint i = 0; process_lane == PV_NO_LANE && i < self->n_bands; i++)
    if (self->bands[i].lane != nullptr && self->bands[i].lane->event == event)
      process_lane = self->bands[i].id;
  for (guint i = 0; process_lane == PV_NO_LANE && i < self->stats->n_processes; i++)
    process_lane = pv_lanes_find_process_lane (self->lanes, self->stats->processes[i], event);

  return process_lane != PV_NO_LANE ? process_lane : event->id;
}

const PvBand *
pv_lane_layout_find_equivalent (const PvLaneLayout *self, const PvBand *band)
{
  for (const PvBand *other = self->bands; other < self->bands + self->n_bands; other++)
    {
      if (other->id != band->id || pv_band_is_heading (other) != pv_band_is_heading (band))
        continue;

      if (other->process != nullptr && band->process != nullptr ? other->process->id == band->process->id
                                                                : g_strcmp0 (other->group, band->group) == 0)
        return other;
    }

  return nullptr;
}

int
pv_lane_layout_get_fixed_height (const PvLaneLayout *self, double view_height)
{
  return self->pinned_height <= MAX_FIXED_SHARE * view_height ? self->pinned_height : 0;
}

GArray *
pv_lane_layout_list_rows (const PvLaneLayout *self, double from_y, double to_y)
{
  GArray *rows = g_array_new (false, false, sizeof (CaptureRow));

  for (guint i = pv_lane_layout_search (self, from_y); i < self->n_bands && self->bands[i].y < to_y; i++)
    {
      const PvBand *band = &self->bands[i];

      if (pv_band_is_heading (band))
        continue;

      guint last_row =
          pv_lane_is_states (band->id) ? CAPTURE_N_STATE_ROWS - 1 : pv_band_get_row_at (band, to_y);
      for (CaptureRow row = { band->id, pv_band_get_row_at (band, from_y) }; row.row <= last_row; row.row++)
        g_array_append_val (rows, row);
    }

  return rows;
}
