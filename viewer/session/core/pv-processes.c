#include "config.h"

#include "pv-processes.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "query/capture-tree-walk.h"

#include "pv-describe.h"
#include "pv-selection.h"

const CaptureProcess *
pv_process_get_for_thread (const CaptureStats *stats, guint thread)
{
  return thread < stats->n_threads ? stats->processes[stats->threads[thread]->thread->process] : nullptr;
}

static int64_t
measure_longest_call_ns (const CaptureNode *root, const CaptureEvent *event)
{
  g_auto (CaptureTreeWalk) walk = capture_tree_walk_start (root, nullptr);
  int64_t longest_ns = -1;

  while (capture_tree_walk_next (&walk))
    if (walk.node->event == event)
      longest_ns = MAX (longest_ns, walk.node->figures.time_ns);

  return longest_ns;
}

guint
pv_process_choose_thread (const CaptureStats *stats, const CaptureProcess *process, const CaptureEvent *event)
{
  guint best = PV_ANY_THREAD;
  int64_t best_ns = INT64_MIN;

  if (process == nullptr || process->id >= stats->n_processes)
    return PV_ANY_THREAD;

  const CaptureProcessStats *process_stats = &capture_stats_get_per_process (stats)[process->id];
  for (guint i = 0; i < process_stats->n_threads; i++)
    {
      int64_t ns = event != nullptr && process_stats->n_threads > 1
                       ? measure_longest_call_ns (process_stats->threads[i]->root, event)
                       : 0;

      if (ns > best_ns)
        {
          best = process_stats->threads[i]->thread->id;
          best_ns = ns;
        }
    }

  return best;
}

const CaptureEventStats *
pv_process_find_event (const CaptureStats *stats, const CaptureProcess *process, const CaptureEvent *event)
{
  if (process == nullptr)
    return capture_stats_find_event (stats, event->id);

  return process->id < stats->n_processes
             ? capture_process_stats_find_event (&capture_stats_get_per_process (stats)[process->id],
                                                 event->id)
             : nullptr;
}

char *
pv_process_describe (const CaptureStats *stats, const CaptureProcess *process)
{
  if (process->rank < 0 && !capture_stats_has_several_hosts (stats))
    return pv_describe_process_name (process);

  g_autofree char *name = capture_stats_format_process_name (stats, process);
  return capture_text_make_printable (name);
}

char *
pv_process_describe_briefly (const CaptureProcess *process)
{
  return process->rank >= 0 ? g_strdup_printf (_ ("rank %lld"), (long long) process->rank)
                            : g_strdup_printf (_ ("pid %lld"), (long long) process->pid);
}
