/* Builds a CaptureDiff: checks that the runs are comparable, has them collected, and derives the values of
 * each row. */
#include "config.h"

#include "capture-diff-collector-private.h"

#include <glib/gi18n-lib.h>

#include "capture-event-pairing.h"
#include "query/capture-stats.h"
#include "trace/capture-trace-warnings.h"
#include "trace/capture-weight.h"

/* In the order of their start times, interleaved runs change sides at least this often, and each side has
 * this many. With fewer, a machine that alternates between two speeds matches the sides by chance. */
#define MIN_SIDE_CHANGES 5
#define MIN_INTERLEAVED_RUNS 4

typedef struct
{
  int64_t wall_ns;
  CaptureSide side;
} RunStart;

/* Of an importer's losses, only those of spans count. */
static bool
is_incomplete (CaptureTrace *trace)
{
  g_autoptr (GPtrArray) diagnostics = capture_catalog_list_diagnostics (trace->catalog);

  for (guint i = 0; i < diagnostics->len; i++)
    {
      CaptureDiagnosticClass class = capture_diagnostic_get_class (diagnostics->pdata[i]);
      CaptureDiagnosticCode code = capture_diagnostic_get_code (diagnostics->pdata[i]);

      if (class == CAPTURE_DIAGNOSTIC_CLASS_CORRUPTION ||
          (class == CAPTURE_DIAGNOSTIC_CLASS_DATA_LOSS && code >= CAPTURE_DIAGNOSTIC_WRITE_FAILED &&
           code < CAPTURE_DIAGNOSTIC_IMPORT_NAME_LIMIT))
        return true;
    }

  return capture_trace_is_incomplete (trace);
}

/* Returns NAN if no run has a value. */
static double
average_runs (const CaptureMeasureValues *runs, guint n_runs, CaptureMeasure measure, bool is_geometric)
{
  double sum = 0;
  double n_values = 0;

  for (guint i = 0; i < n_runs; i++)
    if (!isnan (runs[i][measure]))
      {
        sum += is_geometric ? capture_diff_get_log (runs[i][measure]) : runs[i][measure];
        n_values++;
      }

  return is_geometric ? round (exp (sum / n_values) * 1e3) / 1e3 : sum / n_values;
}

static void
set_values (CaptureDiffRowPrivate *row, const CaptureDiffSetup *setup)
{
  bool is_self_whole = !row->has_children && !setup->is_weighted;

  for (guint run = 0; run < setup->n_runs && row->run_values != nullptr && is_self_whole; run++)
    row->run_values[run][CAPTURE_MEASURE_SELF] = row->run_values[run][CAPTURE_MEASURE_MEAN];

  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    {
      guint first_run = side == CAPTURE_BEFORE ? 0 : setup->sides[CAPTURE_BEFORE].n_runs;
      CaptureMeasureValues values;

      if (row->run_values == nullptr)
        capture_series_get_values (&row->series[side], setup, setup->sides[side].scale, values);
      for (guint i = 0; i < CAPTURE_N_MEASURES && row->run_values != nullptr; i++)
        values[i] =
            average_runs (row->run_values + first_run, setup->sides[side].n_runs, i,
                          !setup->is_weighted && i != CAPTURE_MEASURE_COUNT && i != CAPTURE_MEASURE_TOTAL);

      for (guint i = 0; i < CAPTURE_N_MEASURES; i++)
        row->public.changes[i].values[side] =
            values[i == CAPTURE_MEASURE_SELF && is_self_whole ? CAPTURE_MEASURE_MEAN : i];
    }
}

static int
compare_start_times (gconstpointer a, gconstpointer b)
{
  return CAPTURE_COMPARE (((const RunStart *) a)->wall_ns, ((const RunStart *) b)->wall_ns);
}

static bool
is_interleaved (const CaptureDiffInput *const *inputs, const CaptureDiffSetup *setup)
{
  g_autoptr (GArray) starts = g_array_new (false, false, sizeof (RunStart));
  guint n_changes = 0;

  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    for (guint i = 0; i < setup->sides[side].n_runs; i++)
      g_array_append_vals (
          starts, &(RunStart){ capture_trace_get_info (inputs[side][i].trace).wall_start_ns, side }, 1);

  g_array_sort (starts, compare_start_times);
  for (guint i = 1; i < starts->len; i++)
    n_changes += g_array_index (starts, RunStart, i).side != g_array_index (starts, RunStart, i - 1).side;

  return n_changes >= MIN_SIDE_CHANGES && MIN (setup->sides[CAPTURE_BEFORE].n_runs,
                                               setup->sides[CAPTURE_AFTER].n_runs) >= MIN_INTERLEAVED_RUNS;
}

static GHashTable *
pair_events (const CaptureDiffInput *const *inputs, const CaptureDiffSetup *setup)
{
  g_autoptr (GPtrArray) traces = g_ptr_array_new ();

  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    for (guint i = 0; i < setup->sides[side].n_runs; i++)
      g_ptr_array_add (traces, inputs[side][i].trace);

  return capture_pair_events ((CaptureTrace *const *) traces->pdata, traces->len);
}

static CaptureWeight
get_quantity (CaptureTrace *trace)
{
  return capture_trace_weight_is_time (trace) ? CAPTURE_WEIGHT_TIME : capture_trace_get_info (trace).weight;
}

static bool
set_up_weights (CaptureDiffCollector *self, const CaptureDiffInput *const *inputs, GError **error)
{
  CaptureWeight quantity = get_quantity (inputs[CAPTURE_BEFORE]->trace);

  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    for (guint i = 0; i < self->setup.sides[side].n_runs; i++)
      {
        CaptureTrace *trace = inputs[side][i].trace;

        if (get_quantity (trace) != quantity)
          {
            g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_INVALID_ARGUMENT,
                                 _ ("The files measure different quantities (time, samples or bytes), which "
                                    "cannot be compared."));
            return false;
          }

        if (self->weighted_trace == nullptr && !capture_trace_has_counts (trace))
          self->weighted_trace = trace;
      }

  self->public.is_weighted = self->setup.is_weighted = self->weighted_trace != nullptr;
  if (quantity == CAPTURE_WEIGHT_COUNT)
    self->setup.sample_ns = (double) capture_trace_get_info (self->weighted_trace).unit_ns;

  return true;
}

static bool
set_up_states (CaptureDiffCollector *self, const CaptureDiffInput *const *inputs, GError **error)
{
  self->public.has_states = true;
  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    {
      for (guint i = 0; i < self->setup.sides[side].n_runs; i++)
        self->public.has_states &= capture_trace_get_info (inputs[side][i].trace).has_thread_states;
      if (self->public.has_states || !self->setup.is_by_cpu_time)
        continue;

      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_INVALID_ARGUMENT,
                           side == CAPTURE_BEFORE
                               ? _ ("Cannot compare CPU time: a “before” trace has no thread states. "
                                    "“prof-trace record” records them by default.")
                               : _ ("Cannot compare CPU time: an “after” trace has no thread states. "
                                    "“prof-trace record” records them by default."));
      return false;
    }

  return true;
}

CaptureDiff *
capture_diff_new (const CaptureDiffInput *before,
                  guint n_before,
                  const CaptureDiffInput *after,
                  guint n_after,
                  GCancellable *cancellable,
                  GError **error)
{
  const CaptureDiffInput *const inputs[] = { before, after };
  CaptureDiffCollector *self = g_atomic_rc_box_new0 (CaptureDiffCollector);
  CaptureDiffSetup *setup = &self->setup;
  g_autoptr (CaptureDiff) diff = &self->public;

  *setup = (CaptureDiffSetup){
    .sides = { { n_before }, { n_after } },
    .n_runs = n_before + n_after,
    .is_one_trace = n_before + n_after == CAPTURE_N_SIDES && before->trace == after->trace,
    .is_by_cpu_time = before->is_by_cpu_time,
    .is_for_equal_time = before->is_outside || after->is_outside,
    .range_side = before->is_outside ? CAPTURE_AFTER : CAPTURE_BEFORE,
  };
  setup->is_interleaved = is_interleaved (inputs, setup);
  capture_diff_collector_init (self, pair_events (inputs, setup));
  diff->events = g_ptr_array_new ();
  diff->nodes = g_ptr_array_new ();
  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    diff->runs[side] = g_ptr_array_new_with_free_func ((GDestroyNotify) capture_stats_unref);
  if (!set_up_weights (self, inputs, error) || !set_up_states (self, inputs, error))
    return nullptr;

  capture_diff_collector_add_root (self);
  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    for (guint i = 0; i < setup->sides[side].n_runs; i++)
      {
        if (!capture_diff_collector_add_run (self, side, &inputs[side][i], cancellable, error))
          return nullptr;
        setup->sides[side].is_incomplete |= !setup->is_one_trace && is_incomplete (inputs[side][i].trace);
      }

  if (setup->is_for_equal_time)
    setup->sides[!setup->range_side].scale =
        setup->sides[setup->range_side].length_ns / setup->sides[!setup->range_side].length_ns;
  for (guint i = 0; i < self->rows->len; i++)
    set_values (self->rows->pdata[i], setup);

  diff->is_for_equal_time = setup->is_for_equal_time;
  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    diff->has_loss |= setup->sides[side].n_lost > 0 || setup->sides[side].is_incomplete;
  diff->common_change = capture_diff_measure (diff->events, diff->nodes, setup);
  capture_diff_rank (diff->events, diff->nodes, setup);

  for (guint i = 0; i < diff->nodes->len; i++)
    {
      CaptureDiffRowPrivate *row = g_ptr_array_index (diff->nodes, i);

      if (row->parent->public.children == nullptr)
        row->parent->public.children = g_ptr_array_new ();
      g_ptr_array_add (row->parent->public.children, row);
    }

  return g_steal_pointer (&diff);
}

CaptureDiff *
capture_diff_ref (CaptureDiff *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_diff (gpointer data)
{
  CaptureDiffCollector *self = data;

  g_ptr_array_unref (self->public.events);
  g_ptr_array_unref (self->public.nodes);
  for (guint side = 0; side < CAPTURE_N_SIDES; side++)
    g_ptr_array_unref (self->public.runs[side]);
  capture_diff_collector_clear (self);
}

void
capture_diff_unref (CaptureDiff *self)
{
  g_atomic_rc_box_release_full (self, clear_diff);
}

const CaptureDiffRow *
capture_diff_find (const CaptureDiff *self, const CaptureDiffRow *parent, const CaptureEvent *event)
{
  return (const CaptureDiffRow *) capture_diff_collector_find_row (
      (const CaptureDiffCollector *) self, (const CaptureDiffRowPrivate *) parent, event);
}

GArray *
capture_diff_row_list_buckets (const CaptureDiffRow *self, CaptureSide side)
{
  return capture_series_list_buckets (&((const CaptureDiffRowPrivate *) self)->series[side]);
}
