/* Formats a CaptureImbalance as translated text, for both the window and the command line. */
#include "config.h"

#include "analysis/capture-imbalance.h"
#include "query/capture-processes.h"
#include "base/capture-text.h"

#include <glib/gi18n-lib.h>

char *
capture_imbalance_format_rank_name (const CaptureImbalance *self, const CaptureRank *rank)
{
  const CaptureProcess *process = rank->process;
  g_autofree char *name = nullptr;
  g_autofree char *name_with_host = nullptr;

  if (self->has_ranks)
    name = g_strdup_printf (_ ("rank %lld"), (long long) process->rank);
  else if (*process->name != '\0')
    name = g_strdup_printf (_ ("%s (pid %lld)"), process->name, (long long) process->pid);
  else
    name = g_strdup_printf (_ ("pid %lld"), (long long) process->pid);

  if (capture_stats_has_several_hosts (self->stats) && *process->host != '\0')
    /* Translators: a process and its computer, as in "rank 3 on node2". */
    name_with_host = g_strdup_printf (_ ("%s on %s"), name, process->host);

  return capture_text_make_printable (name_with_host != nullptr ? name_with_host : name);
}

char *
capture_imbalance_format_ratio (const CaptureRankDistribution *distribution)
{
  return distribution->mean_ns > 0
             ? g_strdup_printf ("%.2f×", (double) distribution->max_ns / distribution->mean_ns)
             : g_strdup (_ ("n/a"));
}

char *
capture_imbalance_describe_row (const CaptureImbalance *self, const CaptureImbalanceRow *row)
{
  if (row->n_ranks == self->n_ranks)
    return g_strdup (row->is_wait ? _ ("waiting") : "");

  /* Translators: how many of the processes ran an event. */
  return g_strdup_printf (row->is_wait ? _ ("waiting, ran in %u of %u") : _ ("ran in %u of %u"), row->n_ranks,
                          self->n_ranks);
}

static void
describe_straggler (const CaptureImbalance *self, GString *text)
{
  g_autofree char *name = capture_imbalance_format_rank_name (self, self->straggler);
  g_autofree char *busy = capture_text_format_duration ((double) self->straggler->busy_ns);
  g_autofree char *mean = capture_text_format_duration (self->busy.mean_ns);
  g_autofree char *excess = capture_text_format_duration (self->cause_ns);
  g_autofree char *cause = self->cause != nullptr ? capture_text_make_printable (self->cause->name) : nullptr;

  if (cause == nullptr)
    g_string_append_printf (
        text, _ ("The straggler is %s: it waited the least, and its extra time is in no zone."), name);
  else
    g_string_append_printf (text,
                            _ ("The straggler is %s: it was busy for %s against a mean of %s, and “%s” took "
                               "it %s more than the mean."),
                            name, busy, mean, cause, excess);
}

char *
capture_imbalance_describe (const CaptureImbalance *self)
{
  GString *text = g_string_new (nullptr);

  if (self->n_ranks < 2)
    g_string_append (text, _ ("Imbalance analysis needs at least two processes."));
  else if (self->straggler != nullptr)
    describe_straggler (self, text);
  else if (self->rows->len == 0)
    g_string_append (text, _ ("Nothing ran in this range."));
  else
    g_string_append (text, _ ("There is no straggler: none was much busier than the mean."));

  if (self->n_left_out > 0)
    {
      g_string_append_c (text, ' ');
      g_string_append_printf (text,
                              g_dngettext (GETTEXT_PACKAGE, "%u process has no rank, and is excluded.",
                                           "%u processes have no rank, and are excluded.", self->n_left_out),
                              self->n_left_out);
    }

  return g_string_free (text, false);
}
