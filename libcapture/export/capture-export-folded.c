/* Exports folded stacks, the input of flamegraph.pl: one line per call path. */
#include "capture-export.h"
#include "capture-frame-names-private.h"
#include "capture-weighted-stacks-private.h"
#include "trace/capture-info.h"
#include "base/capture-progress-monitor.h"
#include "base/capture-text.h"
#include "base/capture-locale.h"

typedef struct
{
  const CaptureFilteredStats *filtered;
  FILE *out;
  GHashTable *frames; /* by the address of the name */
  GHashTable *names;
  GString *line;      /* the frames of the previous stack, each followed by a semicolon */
  GArray *line_sizes; /* gsize: the size of that text before each frame, and after the last */
} Writer;

/* The format has no escapes. */
static char *
escape_frame_name (const char *name)
{
  char *frame = g_strdelimit (capture_text_make_printable (*name != '\0' ? name : "[unnamed]"), ";", ':');
  char *space = strrchr (frame, ' ');

  /* flamegraph.pl would parse a trailing number as the first weight of a differential profile. */
  if (space != nullptr && space[1 + strspn (space + 1, "0123456789.")] == '\0')
    *space = '_';

  return frame;
}

static const char *
get_frame (Writer *self, const char *name)
{
  if (!g_hash_table_contains (self->frames, name))
    g_hash_table_insert (self->frames, (gpointer) name, escape_frame_name (name));

  return g_hash_table_lookup (self->frames, name);
}

static void
write_stack (const CaptureWeightedStack *stack, gpointer user_data)
{
  Writer *self = user_data;

  /* In preorder, only the innermost frame is new. */
  g_array_set_size (self->line_sizes, stack->n_nodes);
  g_string_truncate (self->line, g_array_index (self->line_sizes, gsize, stack->n_nodes - 1));
  g_string_append (self->line, get_frame (self, capture_frame_names_lookup (
                                                    self->names, stack->nodes[stack->n_nodes - 1]->event)));
  g_string_append_c (self->line, ';');
  g_array_append_val (self->line_sizes, self->line->len);
  if (stack->weight_ns == 0)
    return;

  fwrite (self->line->str, 1, self->line->len - 1, self->out);
  fputc (' ', self->out);
  fputs (capture_weighted_stacks_format_weight (self->filtered, stack->weight_ns,
                                                (char[G_ASCII_DTOSTR_BUF_SIZE]){}),
         self->out);
  fputc ('\n', self->out);
}

/* The kernel reuses tids, so @counts has the number of threads so far with each name. */
static char *
format_root (const CaptureStats *stats, const CaptureThread *thread, GHashTable *counts)
{
  g_autofree char *name = capture_report_format_thread_name (stats, thread);
  guint count = GPOINTER_TO_UINT (g_hash_table_lookup (counts, name)) + 1;
  g_autofree char *unique_name = count > 1 ? g_strdup_printf ("%s #%u", name, count) : g_strdup (name);

  g_hash_table_insert (counts, g_steal_pointer (&name), GUINT_TO_POINTER (count));
  return escape_frame_name (unique_name);
}

bool
capture_export_folded (const CaptureFilteredStats *filtered,
                       FILE *out,
                       GCancellable *cancellable,
                       GError **error)
{
  g_auto (CaptureLocaleScope) scope = capture_locale_enter_c ();
  g_autoptr (GHashTable) frames = g_hash_table_new_full (nullptr, nullptr, nullptr, g_free);
  g_autoptr (CaptureFilteredStats) merged = nullptr;
  CaptureReportOptions options = filtered->options;

  if (!options.per_thread && filtered->threads->len > 1)
    {
      options.merge_threads = true;
      filtered = merged = capture_filtered_stats_query (capture_stats_get_trace (filtered->stats), &options,
                                                        cancellable, error);
      if (merged == nullptr)
        return false;
    }

  g_autoptr (GHashTable) names = capture_frame_names_new (filtered);
  g_autoptr (GHashTable) root_counts = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
  capture_progress_monitor_begin_stage (cancellable, nullptr, filtered->n_spans);
  for (guint i = 0; i < filtered->threads->len + (filtered->tasks != nullptr); i++)
    {
      const CaptureThreadStats *thread =
          i < filtered->threads->len ? filtered->threads->pdata[i] : filtered->tasks;
      g_autofree char *root = thread == filtered->tasks ? g_strdup (CAPTURE_TASKS_ROOT_NAME)
                              : options.per_thread
                                  ? format_root (filtered->stats, thread->thread, root_counts)
                                  : nullptr;
      g_autoptr (GString) line = g_string_new (root);
      g_autoptr (GArray) line_sizes = g_array_new (false, false, sizeof (gsize));

      if (root != nullptr)
        g_string_append_c (line, ';');
      g_array_append_val (line_sizes, line->len);
      capture_weighted_stacks_foreach (filtered, thread, write_stack,
                                       &(Writer){ filtered, out, frames, names, line, line_sizes }, out,
                                       cancellable);
    }

  return true;
}
