/* Implements capture-run-detector-private.h. Traces that overlap in time form a group. Each group then either
 * continues the run of the previous one, or starts the next. */
#include "capture-run-detector-private.h"

static constexpr double SECOND_NS = 1e9;

/* The launch of one job's processes, and the difference of synchronized wall clocks, take less than this. */
static constexpr double MAX_SKEW_NS = 1 * SECOND_NS;

/* Ranks that are shorter than this may not overlap even if they are launched together. */
static constexpr double BRIEF_DURATION_NS = 0.01 * SECOND_NS;

/* Unrelated programs that are further apart than this are different runs. */
static constexpr double MAX_GAP_NS = 60 * SECOND_NS;

/* Consecutive traces. Times are doubles, because origins come from files and could overflow. */
typedef struct
{
  double start_ns;
  double end_ns;
  int64_t longest_ns;
  int64_t min_rank; /* these two are -1 if no trace has a rank */
  int64_t max_rank;
  bool has_concurrent_ranks;
  bool shares_run_id; /* two of its traces have the same */
  GHashTable *run_ids;
  GHashTable *hosts;
  GHashTable *roles;
  GHashTable *processes; /* from a key to whether that process was still running */
} Group;

static Group
create_group (void)
{
  return (Group){ .start_ns = INFINITY,
                  .end_ns = -INFINITY,
                  .min_rank = -1,
                  .max_rank = -1,
                  .run_ids = g_hash_table_new (g_int64_hash, g_int64_equal),
                  .hosts = g_hash_table_new (g_str_hash, g_str_equal),
                  .roles = g_hash_table_new (g_str_hash, g_str_equal),
                  .processes = g_hash_table_new (g_str_hash, g_str_equal) };
}

static void
clear_group (Group *self)
{
  g_hash_table_unref (self->run_ids);
  g_hash_table_unref (self->hosts);
  g_hash_table_unref (self->roles);
  g_hash_table_unref (self->processes);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Group, clear_group)

static void
add_input (Group *self, CaptureOverlapInput *input)
{
  double start_ns = (double) input->wall_start_ns;

  self->has_concurrent_ranks |=
      input->rank >= 0 && self->max_rank >= 0 && input->rank != self->max_rank && start_ns <= self->end_ns;
  self->shares_run_id |= input->run_id != 0 && !g_hash_table_add (self->run_ids, &input->run_id);
  self->start_ns = MIN (self->start_ns, start_ns);
  self->end_ns = MAX (self->end_ns, start_ns + (double) input->duration_ns);
  self->longest_ns = MAX (self->longest_ns, input->duration_ns);
  self->max_rank = MAX (self->max_rank, input->rank);
  if (input->rank >= 0 && (self->min_rank < 0 || input->rank < self->min_rank))
    self->min_rank = input->rank;

  for (guint i = 0; i < input->processes->len; i++)
    {
      const CaptureOverlapProcess *process = &g_array_index (input->processes, CaptureOverlapProcess, i);

      /* Every file of a tool has the same pseudo-processes. */
      if (process->is_pseudo)
        continue;

      g_hash_table_add (self->hosts, process->host);
      g_hash_table_add (self->roles, process->role);
      g_hash_table_insert (self->processes, process->key, GINT_TO_POINTER (process->is_running));
    }
}

static bool
have_common_key (GHashTable *a, GHashTable *b)
{
  GHashTableIter iterator;
  gpointer key;

  g_hash_table_iter_init (&iterator, b);
  while (g_hash_table_iter_next (&iterator, &key, nullptr))
    if (g_hash_table_contains (a, key))
      return true;

  return false;
}

static bool
continues_any_process (const Group *run, const CaptureOverlapInput *input)
{
  gpointer is_running;

  for (guint i = 0; i < input->processes->len; i++)
    if (g_hash_table_lookup_extended (run->processes,
                                      g_array_index (input->processes, CaptureOverlapProcess, i).key, nullptr,
                                      &is_running) &&
        (is_running != nullptr || g_hash_table_contains (run->run_ids, &input->run_id)))
      return true;

  return false;
}

/* @group starts after @run has ended. */
static bool
continues_run (const Group *run, const Group *group, bool trusts_wall_clocks)
{
  double gap_ns = group->start_ns - run->end_ns;
  bool have_ranks = run->max_rank >= 0 && group->max_rank >= 0;
  bool repeats_role = have_common_key (run->roles, group->roles);

  /* Two jobs have the same id if one shell with CAPTURE_OUTPUT in its environment started both. */
  if (have_common_key (run->run_ids, group->run_ids) &&
      (!have_ranks || (!repeats_role && gap_ns < MAX_SKEW_NS)))
    return true;

  /* A launcher may give each rank an id of its own, so ids differ in meaning only if one is shared. */
  if (repeats_role ||
      ((run->shares_run_id || group->shares_run_id) && g_hash_table_size (run->run_ids) > 0 &&
       g_hash_table_size (group->run_ids) > 0 && !have_common_key (run->run_ids, group->run_ids)))
    return false;

  if (!have_common_key (run->hosts, group->hosts) && (!trusts_wall_clocks || gap_ns < MAX_SKEW_NS))
    return true;

  if (have_ranks && gap_ns < MAX_SKEW_NS &&
      (double) MAX (run->longest_ns, group->longest_ns) < BRIEF_DURATION_NS)
    return true;

  /* A smaller job leaves the files of the higher ranks. A rank that fails to start leaves its own. */
  if (have_ranks && (group->min_rank <= run->max_rank ||
                     (gap_ns >= MAX_SKEW_NS && (run->has_concurrent_ranks || group->has_concurrent_ranks))))
    return false;

  return gap_ns <= MAX_GAP_NS;
}

guint
capture_run_detector_assign_runs (GPtrArray *inputs, bool trusts_wall_clocks)
{
  g_autoptr (GPtrArray) dated = capture_overlap_detector_sort_dated (inputs);
  g_auto (Group) run = create_group ();
  guint n_runs = 0;

  for (guint first = 0, end = 0; first < dated->len; first = end)
    {
      g_auto (Group) group = create_group ();
      bool continues_process = false;

      do
        {
          continues_process |= continues_any_process (&run, dated->pdata[end]);
          add_input (&group, dated->pdata[end++]);
        }
      while (end < dated->len &&
             (double) ((CaptureOverlapInput *) dated->pdata[end])->wall_start_ns <= group.end_ns);

      if (n_runs == 0 || !(continues_process || continues_run (&run, &group, trusts_wall_clocks)))
        {
          clear_group (&run);
          run = create_group ();
          n_runs++;
        }

      for (guint i = first; i < end; i++)
        {
          add_input (&run, dated->pdata[i]);
          ((CaptureOverlapInput *) dated->pdata[i])->run = n_runs - 1;
        }
    }

  return n_runs;
}
