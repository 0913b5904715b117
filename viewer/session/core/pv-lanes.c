#include "config.h"

#include "pv-lanes.h"

#include "pv-processes.h"
#include "pv-selection.h"

/* A thread with less than this share of the samples is compact, unless it has the most. */
constexpr double MIN_BUSY_SHARE = 0.05;

enum
{
  KIND_EVENT,
  KIND_THREAD,
  KIND_STATES,
  KIND_SAMPLES,
  KIND_PROCESS,
};

typedef struct
{
  guint process;
  guint event;
} LaneKey;

/* Assigns ids to per-process lanes on first use. All PvLanes of a growing trace share one registry, and
 * workers may add to it concurrently. */
typedef struct
{
  GMutex mutex;
  GPtrArray *keys;     /* by number */
  GHashTable *numbers; /* by LaneKey */
} LaneRegistry;

struct _PvLanes
{
  CaptureLanes *kinds[PV_N_LANE_KINDS]; /* the last is nullptr unless there are several processes */
  CaptureStats *whole_stats;
  LaneRegistry *registry;

  bool has_observed;
  uint64_t n_samples;
  guint most_sampled_thread;
  int64_t max_running_ns;
};

typedef struct
{
  CaptureRow row;
  guint index; /* among the rows of its kind */
} RowEntry;

struct _PvBars
{
  CaptureBars *kinds[PV_N_LANE_KINDS]; /* nullptr for a kind that was not requested */
  GArray *entries;                     /* sorted by row */
  GArray *slow_spans;
};

static int
get_kind (guint lane)
{
  if (pv_lane_is_observed (lane))
    return pv_lane_is_states (lane) ? KIND_STATES : KIND_SAMPLES;

  return pv_lane_is_thread (lane) ? KIND_THREAD : lane & PV_PROCESS_LANE ? KIND_PROCESS : KIND_EVENT;
}

static guint
hash_lane_key (gconstpointer key)
{
  return ((const LaneKey *) key)->process * 2654435761U + ((const LaneKey *) key)->event;
}

static gboolean
are_lane_keys_equal (gconstpointer a, gconstpointer b)
{
  return memcmp (a, b, sizeof (LaneKey)) == 0;
}

static LaneRegistry *
lane_registry_new (void)
{
  LaneRegistry *self = g_atomic_rc_box_new0 (LaneRegistry);

  g_mutex_init (&self->mutex);
  self->keys = g_ptr_array_new_with_free_func (g_free);
  self->numbers = g_hash_table_new (hash_lane_key, are_lane_keys_equal);

  return self;
}

static void
lane_registry_clear (gpointer data)
{
  LaneRegistry *self = data;

  g_hash_table_unref (self->numbers);
  g_ptr_array_unref (self->keys);
  g_mutex_clear (&self->mutex);
}

static guint
intern_lane (guint process, guint event, gpointer data)
{
  LaneRegistry *self = data;
  LaneKey key = { process, event };
  gpointer number;

  g_mutex_lock (&self->mutex);
  if (!g_hash_table_lookup_extended (self->numbers, &key, nullptr, &number))
    {
      LaneKey *stored_key = g_memdup2 (&key, sizeof key);

      number = GUINT_TO_POINTER (self->keys->len);
      g_ptr_array_add (self->keys, stored_key);
      g_hash_table_insert (self->numbers, stored_key, number);
    }
  g_mutex_unlock (&self->mutex);

  return GPOINTER_TO_UINT (number);
}

static void
sum_observed_lanes (PvLanes *self)
{
  uint64_t max_samples = 0;

  for (guint thread = 0; thread < self->whole_stats->n_threads; thread++)
    {
      uint64_t n_samples = pv_lanes_get_activity (self, thread).n_samples;

      self->has_observed |= pv_lanes_is_observed (self, thread);
      self->n_samples += n_samples;
      self->max_running_ns = MAX (self->max_running_ns, pv_lanes_get_activity (self, thread).running_ns);
      if (n_samples > max_samples)
        self->most_sampled_thread = thread;
      max_samples = MAX (max_samples, n_samples);
    }
}

PvLanes *
pv_lanes_new_from_previous (CaptureStats *whole_stats, PvLanes *previous)
{
  PvLanes *self = g_atomic_rc_box_new (PvLanes);

  *self =
      (PvLanes){ { capture_lanes_new (whole_stats), capture_lanes_new_by_thread (whole_stats),
                   capture_lanes_new_for_states (whole_stats), capture_lanes_new_for_samples (whole_stats) },
                 capture_stats_ref (whole_stats),
                 previous != nullptr ? g_atomic_rc_box_acquire (previous->registry) : lane_registry_new () };
  if (whole_stats->n_processes > 1)
    self->kinds[KIND_PROCESS] = capture_lanes_new_by_process (whole_stats, intern_lane, self->registry);
  capture_lanes_add_task_tracks (self->kinds[KIND_EVENT], whole_stats);
  if (self->kinds[KIND_PROCESS] != nullptr)
    capture_lanes_add_task_tracks (self->kinds[KIND_PROCESS], whole_stats);
  sum_observed_lanes (self);

  return self;
}

PvLanes *
pv_lanes_new (CaptureStats *whole_stats)
{
  return pv_lanes_new_from_previous (whole_stats, nullptr);
}

PvLanes *
pv_lanes_ref (PvLanes *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_lanes (gpointer data)
{
  PvLanes *self = data;

  for (int kind = 0; kind < PV_N_LANE_KINDS; kind++)
    g_clear_pointer (&self->kinds[kind], capture_lanes_unref);
  g_atomic_rc_box_release_full (self->registry, lane_registry_clear);
  capture_stats_unref (self->whole_stats);
}

void
pv_lanes_unref (PvLanes *self)
{
  g_atomic_rc_box_release_full (self, clear_lanes);
}

CaptureLanes *
pv_lanes_get_by_event (PvLanes *self)
{
  return self->kinds[KIND_EVENT];
}

CaptureLanes *
pv_lanes_get_samples (PvLanes *self)
{
  return self->kinds[KIND_SAMPLES];
}

CaptureStats *
pv_lanes_get_stats (PvLanes *self)
{
  return self->whole_stats;
}

bool
pv_lanes_is_observed (PvLanes *self, guint thread)
{
  return pv_lanes_get_n_rows (self, PV_STATE_LANE | thread) > 0 ||
         pv_lanes_get_n_rows (self, PV_SAMPLE_LANE | thread) > 0;
}

bool
pv_lanes_has_observed (PvLanes *self)
{
  return self->has_observed;
}

bool
pv_lanes_has_any (PvLanes *self)
{
  return self->has_observed || pv_stats_count_lanes (self->whole_stats) > 0;
}

bool
pv_lanes_needs_threads_view (PvLanes *self)
{
  return self->has_observed && self->whole_stats->n_events == 0;
}

CaptureLaneActivity
pv_lanes_get_activity (PvLanes *self, guint thread)
{
  CaptureLaneActivity activity = capture_lanes_get_activity (self->kinds[KIND_SAMPLES], thread);

  if (pv_lanes_get_n_rows (self, PV_STATE_LANE | thread) > 0)
    activity.running_ns = capture_lanes_get_activity (self->kinds[KIND_STATES], thread).running_ns;

  return activity;
}

int64_t
pv_lanes_get_max_running_ns (PvLanes *self)
{
  return self->max_running_ns;
}

bool
pv_lanes_prefers_flame_chart (PvLanes *self, guint thread)
{
  return pv_lanes_needs_threads_view (self) &&
         (thread == self->most_sampled_thread || (double) pv_lanes_get_activity (self, thread).n_samples >=
                                                     MIN_BUSY_SHARE * (double) self->n_samples);
}

CaptureLanes *
pv_lanes_resolve (PvLanes *self, CaptureRow *row)
{
  CaptureLanes *lanes = self->kinds[get_kind (row->lane)];

  row->lane &= ~PV_LANE_KIND_BITS;

  return lanes;
}

guint
pv_lanes_get_n_rows (PvLanes *self, guint lane)
{
  return capture_lanes_get_n_rows (self->kinds[get_kind (lane)], lane & ~PV_LANE_KIND_BITS);
}

guint
pv_lanes_find_process_lane (PvLanes *self, const CaptureProcess *process, const CaptureEvent *event)
{
  if (self->kinds[KIND_PROCESS] == nullptr || process == nullptr ||
      pv_process_find_event (self->whole_stats, process, event) == nullptr)
    return PV_NO_LANE;

  return PV_PROCESS_LANE | intern_lane (process->id, event->id, self->registry);
}

const CaptureEventStats *
pv_lanes_get_event (PvLanes *self, guint lane, const CaptureProcess **process)
{
  guint number = lane & ~PV_LANE_KIND_BITS;
  LaneKey key = { G_MAXUINT };

  if (process != nullptr)
    *process = nullptr;
  if (get_kind (lane) != KIND_PROCESS)
    return get_kind (lane) == KIND_EVENT ? capture_stats_find_event (self->whole_stats, lane) : nullptr;

  g_mutex_lock (&self->registry->mutex);
  if (number < self->registry->keys->len)
    key = *(const LaneKey *) self->registry->keys->pdata[number];
  g_mutex_unlock (&self->registry->mutex);

  if (key.process >= self->whole_stats->n_processes)
    return nullptr;
  if (process != nullptr)
    *process = self->whole_stats->processes[key.process];

  return capture_process_stats_find_event (&capture_stats_get_per_process (self->whole_stats)[key.process],
                                           key.event);
}

/* Picks at the midpoint, since an adjacent span may touch either end. */
static CaptureSpan *
pick_middle (PvLanes *self, CaptureRow row, int64_t start_ns, int64_t end_ns, GCancellable *cancellable)
{
  CaptureLanes *lanes = pv_lanes_resolve (self, &row);
  int64_t middle_ns = start_ns + (end_ns - start_ns) / 2;

  return capture_lanes_pick (lanes, row, middle_ns, middle_ns, cancellable, nullptr);
}

/* The rows that cover a zone are its own and all above it, so a binary search finds its depth. */
static guint
count_covering_rows (PvLanes *self, guint lane, const CaptureSpan *span, GCancellable *cancellable)
{
  guint low = 0;
  guint high = pv_lanes_get_n_rows (self, lane);

  while (low < high)
    {
      CaptureRow row = { lane, low + (high - low) / 2 };
      g_autoptr (CaptureSpan) found = pick_middle (self, row, span->start_ns, span->end_ns, cancellable);

      if (found != nullptr && found->start_ns <= span->start_ns && found->end_ns >= span->end_ns)
        low = row.row + 1;
      else
        high = row.row;
    }

  return low;
}

bool
pv_lanes_locate (PvLanes *self, guint lane, const CaptureSpan *span, guint *row, GCancellable *cancellable)
{
  if (pv_lane_is_states (lane))
    {
      *row = CAPTURE_STATE_ROW_ALL;
      return true;
    }

  bool is_thread = pv_lane_is_thread (lane);
  guint n_rows =
      is_thread ? count_covering_rows (self, lane, span, cancellable) : pv_lanes_get_n_rows (self, lane);
  int best = 0;

  /* A pick can return a longer span instead: an adjacent one, if @span has no interior, or one that shares
   * its row. A span of the same thread is then the best indication of the row. */
  for (guint i = n_rows; i-- > 0;)
    {
      g_autoptr (CaptureSpan) found =
          pick_middle (self, (CaptureRow){ lane, i }, span->start_ns, span->end_ns, cancellable);
      int score = found == nullptr ? 0 : found->thread == span->thread ? 2 : 1;

      if (pv_span_is_same (found, span))
        {
          *row = i;
          return true;
        }

      if (score > best)
        {
          best = score;
          *row = i;
        }

      if (is_thread &&
          (found == nullptr || found->start_ns != span->start_ns || found->end_ns != span->end_ns))
        break;
    }

  return best > 0;
}

static int64_t
get_edge_error_ns (const CaptureSpan *span, int64_t start_ns, int64_t end_ns)
{
  return MAX (ABS (span->start_ns - start_ns), ABS (span->end_ns - end_ns));
}

CaptureSpan *
pv_lanes_find_span (PvLanes *self, guint event, int64_t start_ns, int64_t end_ns, GCancellable *cancellable)
{
  CaptureSpan *best = nullptr;

  for (guint i = 0; i < pv_lanes_get_n_rows (self, event); i++)
    {
      g_autoptr (CaptureSpan) found =
          pick_middle (self, (CaptureRow){ event, i }, start_ns, end_ns, cancellable);

      if (found != nullptr && found->site->event->id == event &&
          (best == nullptr ||
           get_edge_error_ns (found, start_ns, end_ns) < get_edge_error_ns (best, start_ns, end_ns)))
        {
          g_clear_pointer (&best, capture_span_free);
          best = g_steal_pointer (&found);
        }
    }

  return best;
}

void
pv_span_lookup_run (gpointer lookup, GCancellable *cancellable)
{
  PvSpanLookup *self = lookup;

  self->span = pv_lanes_find_span (self->lanes, self->event, self->start_ns, self->end_ns, cancellable);
}

void
pv_span_lookup_free (gpointer lookup)
{
  PvSpanLookup *self = lookup;

  g_clear_pointer (&self->span, capture_span_free);
  pv_lanes_unref (self->lanes);
  g_free (self);
}

static int
compare_row_entries (gconstpointer a, gconstpointer b)
{
  CaptureRow x = ((const RowEntry *) a)->row;
  CaptureRow y = ((const RowEntry *) b)->row;

  if (x.lane != y.lane)
    return x.lane < y.lane ? -1 : 1;

  return x.row < y.row ? -1 : x.row > y.row;
}

static void
find_slow_spans (PvLanes *self, PvBars *bars, double pixel_ns)
{
  for (guint i = 0; i < bars->entries->len; i++)
    {
      CaptureRow row = g_array_index (bars->entries, RowEntry, i).row;

      if (!pv_lane_is_observed (row.lane))
        pv_slow_spans_collect (bars->slow_spans, self->whole_stats, row, pv_bars_lookup (bars, row),
                               pixel_ns);
    }
}

PvBars *
pv_lanes_query_bars (PvLanes *self,
                     const GArray *rows,
                     int64_t from_ns,
                     int64_t to_ns,
                     guint width_px,
                     CaptureDetail detail,
                     GCancellable *cancellable)
{
  g_autoptr (PvBars) bars = g_new0 (PvBars, 1);
  g_autofree CaptureRow *requested_rows = g_new (CaptureRow, rows->len);

  bars->entries = g_array_sized_new (false, false, sizeof (RowEntry), rows->len);
  bars->slow_spans = g_array_new (false, false, sizeof (PvSlowSpan));

  for (int kind = 0; kind < PV_N_LANE_KINDS; kind++)
    {
      guint n_requested = 0;

      for (guint i = 0; i < rows->len; i++)
        {
          RowEntry entry = { g_array_index (rows, CaptureRow, i), n_requested };

          if (get_kind (entry.row.lane) != kind)
            continue;

          g_array_append_val (bars->entries, entry);
          requested_rows[n_requested++] = (CaptureRow){ entry.row.lane & ~PV_LANE_KIND_BITS, entry.row.row };
        }

      if (n_requested == 0)
        continue;

      bars->kinds[kind] = capture_lanes_query_bars (self->kinds[kind], requested_rows, n_requested, from_ns,
                                                    to_ns, width_px, detail, cancellable, nullptr);
      if (bars->kinds[kind] == nullptr)
        return nullptr;
    }

  g_array_sort (bars->entries, compare_row_entries);
  find_slow_spans (self, bars, (double) (to_ns - from_ns) / MAX (width_px, 1));

  return g_steal_pointer (&bars);
}

void
pv_bars_free (PvBars *self)
{
  for (int kind = 0; kind < PV_N_LANE_KINDS; kind++)
    g_clear_pointer (&self->kinds[kind], capture_bars_free);
  g_array_unref (self->entries);
  g_array_unref (self->slow_spans);
  g_free (self);
}

bool
pv_bars_are_exact (const PvBars *self)
{
  for (int kind = 0; kind < PV_N_LANE_KINDS; kind++)
    if (self->kinds[kind] != nullptr && !self->kinds[kind]->exact)
      return false;

  return true;
}

const GArray *
pv_bars_get_slow_spans (const PvBars *self)
{
  return self != nullptr ? self->slow_spans : nullptr;
}

static const CaptureBars *
find_row (const PvBars *self, CaptureRow row, guint *index)
{
  guint at;

  if (!g_array_binary_search (self->entries, &(RowEntry){ row }, compare_row_entries, &at))
    return nullptr;

  *index = g_array_index (self->entries, RowEntry, at).index;

  return self->kinds[get_kind (row.lane)];
}

const GArray *
pv_bars_lookup (const PvBars *self, CaptureRow row)
{
  guint index;
  const CaptureBars *found = find_row (self, row, &index);

  return found != nullptr ? found->rows[index] : nullptr;
}

const GArray *
pv_bars_lookup_pauses (const PvBars *self, CaptureRow row)
{
  guint index;
  const CaptureBars *found = find_row (self, row, &index);

  return found != nullptr ? found->pauses[index] : nullptr;
}
