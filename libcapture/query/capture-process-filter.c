#include "config.h"

#include "capture-process-filter.h"
#include "base/capture-io.h"

#include <glib/gi18n-lib.h>

/* Returns false if @list is malformed. */
static bool
find_rank_in_list (const char *list, int64_t rank, bool *is_listed)
{
  g_auto (GStrv) items = g_strsplit (list, ",", -1);

  *is_listed = false;
  for (char **item = items; *item != nullptr; item++)
    {
      char *dash = strchr (*item, '-');
      gint64 first;
      gint64 last;

      if (dash != nullptr)
        *dash = '\0';
      if (!g_ascii_string_to_signed (g_strstrip (*item), 10, 0, G_MAXINT64, &first, nullptr) ||
          !g_ascii_string_to_signed (dash != nullptr ? g_strstrip (dash + 1) : *item, 10, first, G_MAXINT64,
                                     &last, nullptr))
        return false;

      *is_listed |= first <= rank && rank <= last;
    }

  return items[0] != nullptr;
}

bool
capture_process_filter_is_rank_list (const char *text)
{
  bool is_listed;

  return find_rank_in_list (text, 0, &is_listed);
}

static bool
matches_options (const CaptureProcess *process, const CaptureReportOptions *options)
{
  bool is_listed;
  gint64 pid;

  if (options->ranks != nullptr &&
      !(find_rank_in_list (options->ranks, process->rank, &is_listed) && is_listed))
    return false;

  return options->process == nullptr || g_str_equal (process->name, options->process) ||
         (g_ascii_string_to_signed (options->process, 10, G_MININT64, G_MAXINT64, &pid, nullptr) &&
          pid == process->pid);
}

bool *
capture_process_filter_select (const CaptureStats *stats, const CaptureReportOptions *options, GError **error)
{
  g_autofree bool *selected = g_new0 (bool, stats->n_processes + 1);
  bool has_any = false;

  for (guint i = 0; i < stats->n_processes; i++)
    has_any |= selected[i] = matches_options (stats->processes[i], options);

  if (has_any)
    return g_steal_pointer (&selected);

  if (options->ranks == nullptr)
    capture_set_failed_error (
        error, _ ("No process has the name or pid “%s”. “prof-trace info” lists the processes."),
        options->process);
  else if (options->process == nullptr)
    capture_set_failed_error (
        error, _ ("No process has a rank in “%s”. “prof-trace info” lists the processes."), options->ranks);
  else
    capture_set_failed_error (error, _ ("No process has both the name or pid “%s” and a rank in “%s”."),
                              options->process, options->ranks);

  return nullptr;
}
