/* Implements capture-merge-plan-private.h. */
#include "capture-merge-plan-private.h"

#include "base/capture-math.h"

/* One process in one input. */
typedef struct
{
  const CaptureOverlapInput *input;
  const CaptureOverlapProcess *process;
} Occurrence;

static void
clear_step (gpointer data)
{
  g_free ((gpointer) ((CaptureMergeStep *) data)->selection.processes);
}

static const CaptureOverlapProcess *
get_process (const CaptureOverlapInput *input, guint id)
{
  return &g_array_index (input->processes, CaptureOverlapProcess, id);
}

/* Origins come from files, so a sum could overflow. */
static int64_t
get_wall_time (const CaptureOverlapInput *input, int64_t time_ns)
{
  return MIN (input->wall_start_ns, INT64_MAX - MAX (time_ns, 0)) + MAX (time_ns, 0);
}

/* Returns a table from a process's key to a GArray of its occurrences. */
static GHashTable *
index_occurrences (const GPtrArray *inputs)
{
  GHashTable *table =
      g_hash_table_new_full (g_str_hash, g_str_equal, nullptr, (GDestroyNotify) g_array_unref);

  for (guint i = 0; i < inputs->len; i++)
    {
      const CaptureOverlapInput *input = inputs->pdata[i];

      for (guint id = 0; id < input->processes->len; id++)
        {
          const CaptureOverlapProcess *process = get_process (input, id);

          if (!g_hash_table_contains (table, process->key))
            g_hash_table_insert (table, process->key, g_array_new (false, false, sizeof (Occurrence)));
          g_array_append_vals (g_hash_table_lookup (table, process->key), &(Occurrence){ input, process }, 1);
        }
    }

  return table;
}

/* Whether another input has the process from a time before @input's @time_ns. */
static bool
starts_earlier_elsewhere (GHashTable *occurrences,
                          const CaptureOverlapInput *input,
                          guint id,
                          int64_t time_ns)
{
  const GArray *others = g_hash_table_lookup (occurrences, get_process (input, id)->key);

  for (guint i = 0; i < others->len; i++)
    {
      const Occurrence *other = &g_array_index (others, Occurrence, i);

      if (other->input != input &&
          get_wall_time (other->input, other->process->start_ns) < get_wall_time (input, time_ns))
        return true;
    }

  return false;
}

/* A step for each range lets the other inputs fill the gaps between them. */
static bool
add_range_steps (GArray *steps, const CaptureOverlapInput *input, GHashTable *occurrences)
{
  bool is_shared = false;

  for (guint id = 0; input->ranges != nullptr && id < input->processes->len; id++)
    is_shared |= starts_earlier_elsewhere (occurrences, input, id, input->duration_ns);

  for (guint i = 0; is_shared && i < input->ranges->len; i++)
    {
      CaptureMergeRange range = g_array_index (input->ranges, CaptureMergeRange, i);
      CaptureMergeStep step = { input,
                                { range, .has_metadata = i + 1 == input->ranges->len },
                                range.from_ns + 1 };

      g_array_append_val (steps, step);
    }

  return is_shared;
}

/* Each process of a snapshot has its own start. One that another input has from earlier on must follow that
 * input, even if this one's other processes precede it. */
static void
add_process_steps (GArray *steps, const CaptureOverlapInput *input, GHashTable *occurrences)
{
  guint n_processes = input->processes->len;
  CaptureMergeStep whole = { input, { { -1, CAPTURE_TIME_MAX } } };
  guint whole_index = steps->len;
  g_autofree bool *remaining = g_new (bool, n_processes + 1);

  g_array_append_val (steps, whole);
  for (guint id = 0; id < n_processes; id++)
    {
      CaptureMergeStep step = { input, whole.selection, get_process (input, id)->start_ns };

      remaining[id] = !starts_earlier_elsewhere (occurrences, input, id, step.start_ns) ||
                      step.start_ns <= CAPTURE_MERGE_MAX_START_DIFFERENCE_NS;
      if (remaining[id])
        continue;

      bool *processes = g_new0 (bool, n_processes);
      processes[id] = true;
      step.selection.processes = processes;
      g_array_append_val (steps, step);
    }

  if (steps->len > whole_index + 1)
    g_array_index (steps, CaptureMergeStep, whole_index).selection.processes = g_steal_pointer (&remaining);
  g_array_index (steps, CaptureMergeStep, whole_index).selection.has_metadata = true;
}

static int
compare_starts (gconstpointer a, gconstpointer b)
{
  const CaptureMergeStep *x = a;
  const CaptureMergeStep *y = b;

  return CAPTURE_COMPARE (get_wall_time (x->input, x->start_ns), get_wall_time (y->input, y->start_ns));
}

static bool
has_process (const CaptureMergeStep *step, guint id)
{
  return step->selection.processes == nullptr || step->selection.processes[id];
}

static void
assign_passes (GArray *steps)
{
  g_autoptr (GHashTable) next_passes = g_hash_table_new (g_str_hash, g_str_equal);

  g_array_sort (steps, compare_starts);
  for (guint i = 0; i < steps->len; i++)
    {
      CaptureMergeStep *step = &g_array_index (steps, CaptureMergeStep, i);
      const CaptureOverlapInput *input = step->input;

      for (guint id = 0; id < input->processes->len; id++)
        if (has_process (step, id))
          step->pass = MAX (
              step->pass, GPOINTER_TO_UINT (g_hash_table_lookup (next_passes, get_process (input, id)->key)));
      for (guint id = 0; id < input->processes->len; id++)
        if (has_process (step, id))
          g_hash_table_insert (next_passes, get_process (input, id)->key, GUINT_TO_POINTER (step->pass + 1));
    }
}

GArray *
capture_merge_plan_list_steps (GPtrArray *inputs)
{
  g_autoptr (GPtrArray) dated = capture_overlap_detector_sort_dated (inputs);
  g_autoptr (GHashTable) occurrences = index_occurrences (dated);
  GArray *steps = g_array_new (false, false, sizeof (CaptureMergeStep));

  g_array_set_clear_func (steps, clear_step);
  for (guint i = 0; i < dated->len; i++)
    if (!add_range_steps (steps, dated->pdata[i], occurrences))
      add_process_steps (steps, dated->pdata[i], occurrences);
  assign_passes (steps);

  for (guint i = 0; i < inputs->len; i++)
    {
      const CaptureOverlapInput *input = inputs->pdata[i];
      CaptureMergeStep step = { input, { { -1, CAPTURE_TIME_MAX }, .has_metadata = true } };

      if (!input->is_skipped && input->wall_start_ns == 0)
        g_array_append_val (steps, step);
    }

  return steps;
}
