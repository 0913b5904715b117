#include "config.h"

#include "pv-final-stacks.h"

#include <glib/gi18n.h>

#include "base/capture-text.h"
#include "query/capture-span-iterator.h"
#include "trace/capture-info.h"

#include "session/core/pv-processes.h"
#include "query/capture-processes.h"

/* In a runaway recursion, the two ends of the stack are the most informative. */
#define N_NAMED_AT_EACH_END 8

static void
free_stack (gpointer data)
{
  PvFinalStack *stack = data;

  g_free (stack->thread);
  g_free (stack->zones);
  g_free (stack->detail);
  g_clear_pointer (&stack->innermost, capture_span_free);
  g_free (stack);
}

static bool
ended_with_process (const CaptureStats *whole_stats, const CaptureThread *thread)
{
  return capture_trace_process_has_ended (capture_stats_get_trace (whole_stats), thread->process) &&
         thread->end_ns == whole_stats->processes[thread->process]->end_ns;
}

/* Sets the element of @innermost for each thread of @process to its innermost open zone, if it has one. */
static void
find_innermost_zones (CaptureStats *stats, guint process, CaptureSpan **innermost, GCancellable *cancellable)
{
  int64_t end_ns = stats->processes[process]->end_ns;
  CaptureSpanFilter filter = { capture_span_bounds_overlapping (end_ns, end_ns),
                               CAPTURE_KINDS_WITH (is_nested), .excluded_flags = CAPTURE_SPAN_DETACHED };
  g_auto (CaptureSpanIterator) iterator = capture_span_iterator_start (
      capture_stats_get_trace (stats), &filter, CAPTURE_ORDER_BY_END, cancellable);

  /* A thread's open zones come outermost first. */
  while (capture_span_iterator_next (&iterator))
    {
      guint thread = iterator.span->thread;

      if ((iterator.span->flags & CAPTURE_SPAN_OPEN) == 0 || thread >= stats->n_threads ||
          stats->threads[thread]->thread->process != process)
        continue;

      g_clear_pointer (&innermost[thread], capture_span_free);
      innermost[thread] = capture_span_iterator_steal_span (&iterator);
    }
}

static char *
describe_thread (const CaptureStats *whole_stats, const CaptureThread *thread)
{
  g_autofree char *name = g_strdup_printf (
      "%s (%" G_GINT64_FORMAT ")", *thread->name != '\0' ? thread->name : _ ("Thread"), (gint64) thread->tid);
  const CaptureProcess *process = whole_stats->processes[thread->process];
  g_autofree char *rank = process->rank >= 0 ? pv_process_describe_briefly (process) : nullptr;
  g_autofree char *with_process = g_strdup_printf ("%s · %s", rank != nullptr ? rank : process->name, name);

  return capture_text_make_printable (capture_stats_count_primary_processes (whole_stats) > 1 ? with_process
                                                                                              : name);
}

static char *
describe_zones (const CaptureThreadStats *thread)
{
  g_autoptr (GString) text = g_string_new (thread->n_open == 0 ? _ ("in no zone") : "");

  for (guint i = 0; i < thread->n_open; i++)
    {
      g_string_append (text, i > 0 ? " › " : "");
      if (i == N_NAMED_AT_EACH_END && thread->n_open > 2 * N_NAMED_AT_EACH_END + 1)
        {
          guint n_skipped = thread->n_open - 2 * N_NAMED_AT_EACH_END;

          g_string_append_printf (text, ngettext ("(%u more)", "(%u more)", n_skipped), n_skipped);
          i += n_skipped - 1;
        }
      else
        {
          g_string_append (text, thread->open[i]->name);
        }
    }

  return capture_text_make_printable (text->str);
}

static char *
describe_span (const CaptureSpan *span)
{
  g_autofree char *duration = capture_text_format_duration ((double) (span->end_ns - span->start_ns));
  g_autofree char *file = g_path_get_basename (span->site->file);
  /* Translators: as in "for at least 3.2 ms · parse.c:120". */
  g_autofree char *text = *span->site->file != '\0' ? g_strdup_printf (_ ("for at least %s · %s:%u"),
                                                                       duration, file, span->site->line)
                                                    : g_strdup_printf (_ ("for at least %s"), duration);

  return capture_text_make_printable (text);
}

GPtrArray *
pv_final_stacks_find (CaptureStats *whole_stats, GCancellable *cancellable)
{
  GPtrArray *stacks = g_ptr_array_new_with_free_func (free_stack);
  g_autofree bool *ended_in_zone = g_new0 (bool, whole_stats->n_processes);
  g_autofree CaptureSpan **innermost = g_new0 (CaptureSpan *, whole_stats->n_threads);
  guint n_in_zones = 0;

  for (guint i = 0; i < whole_stats->n_threads; i++)
    if (whole_stats->threads[i]->n_open > 0 &&
        ended_with_process (whole_stats, whole_stats->threads[i]->thread))
      ended_in_zone[whole_stats->threads[i]->thread->process] = true;

  for (guint i = 0; i < whole_stats->n_processes; i++)
    if (ended_in_zone[i])
      find_innermost_zones (whole_stats, i, innermost, cancellable);

  for (guint i = 0; i < whole_stats->n_threads; i++)
    {
      const CaptureThreadStats *thread = whole_stats->threads[i];
      g_autoptr (CaptureSpan) span = innermost[i];

      if (!ended_in_zone[thread->thread->process] || thread->thread->probe_order == 0 ||
          !ended_with_process (whole_stats, thread->thread))
        continue;

      PvFinalStack *stack = g_new (PvFinalStack, 1);
      stack->thread = describe_thread (whole_stats, thread->thread);
      stack->zones = describe_zones (thread);
      stack->detail = span != nullptr ? describe_span (span) : g_strdup ("");
      stack->innermost = g_steal_pointer (&span);
      g_ptr_array_insert (stacks, thread->n_open > 0 ? (int) n_in_zones++ : -1, stack);
    }

  return stacks;
}
