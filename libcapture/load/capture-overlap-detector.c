#include "capture-overlap-detector-private.h"

#include "edit/capture-stored-ranges.h"
#include "trace/capture-info.h"
#include "trace/capture-trace-warnings.h"
#include "trace/capture-trace-internal.h"

typedef struct
{
  uint64_t n_processes;
  uint64_t hash;
  uint64_t n_spans;
} Sums;

static void
clear_process (gpointer data)
{
  CaptureOverlapProcess *process = data;

  g_free (process->key);
  g_free (process->host);
  g_free (process->role);
}

CaptureOverlapInput *
capture_overlap_input_new (CaptureTrace *trace, const char *name, GCancellable *cancellable)
{
  CaptureInfo info = capture_trace_get_info (trace);
  CaptureOrigin origin = capture_catalog_get_totals (trace->catalog).origin;
  g_autoptr (GArray) warnings = capture_catalog_list_warnings (trace->catalog);
  CaptureOverlapInput input = { g_strdup (name),  g_array_new (false, false, sizeof (CaptureOverlapProcess)),
                                info.n_spans,     info.wall_start_ns,
                                info.duration_ns, -1,
                                origin.run_id,    warnings->len };
  bool has_real_process = false;
  CaptureProcess process;
  CaptureThread thread;

  g_array_set_clear_func (input.processes, clear_process);
  while (capture_trace_get_process (trace, input.processes->len, &process))
    {
      CaptureOverlapProcess entry = { capture_process_format_key (&process),
                                      g_strdup (process.host),
                                      g_strdup_printf ("%" G_GINT64_FORMAT " %s", process.rank, process.name),
                                      origin.monotonic_ns != 0 &&
                                          !capture_catalog_process_has_ended (trace->catalog, process.id),
                                      process.is_pseudo,
                                      info.duration_ns };

      input.rank = has_real_process || process.is_pseudo ? input.rank : process.rank;
      has_real_process |= !process.is_pseudo;
      g_array_append_val (input.processes, entry);
    }

  for (guint id = 0; capture_catalog_get_thread (trace->catalog, id, &thread); id++)
    if (thread.process < input.processes->len)
      {
        CaptureOverlapProcess *entry =
            &g_array_index (input.processes, CaptureOverlapProcess, thread.process);

        entry->start_ns = MIN (entry->start_ns, thread.start_ns);
      }

  if (capture_trace_has_warning (trace, CAPTURE_DIAGNOSTIC_TRIGGER_SUMMARY))
    input.ranges = capture_trace_list_stored_ranges (trace, cancellable);

  return g_memdup2 (&input, sizeof input);
}

void
capture_overlap_input_free (gpointer data)
{
  CaptureOverlapInput *input = data;

  g_free (input->name);
  g_array_unref (input->processes);
  g_clear_pointer (&input->ranges, g_array_unref);
  g_free (input);
}

static char *
get_process (const CaptureOverlapInput *input, guint id)
{
  return g_array_index (input->processes, CaptureOverlapProcess, id).key;
}

static void
add_to_sums (Sums *sums, const CaptureOverlapInput *input)
{
  sums->n_processes += input->processes->len;
  sums->n_spans += input->n_spans;
  for (guint i = 0; i < input->processes->len; i++)
    sums->hash += g_str_hash (get_process (input, i));
}

static bool
has_all_processes (GHashTable *processes, const CaptureOverlapInput *input)
{
  for (guint id = 0; id < input->processes->len; id++)
    if (!g_hash_table_contains (processes, get_process (input, id)))
      return false;

  return true;
}

/* @by_size is sorted by process count, and its smaller entries have been checked already. */
static bool
is_duplicate (const CaptureOverlapInput *whole, const GPtrArray *by_size)
{
  g_autoptr (GHashTable) processes = g_hash_table_new (g_str_hash, g_str_equal);
  Sums expected = { 0 };
  Sums found = { 0 };

  add_to_sums (&expected, whole);
  for (guint i = 0; i < whole->processes->len; i++)
    g_hash_table_add (processes, get_process (whole, i));

  for (guint i = 0; i < by_size->len; i++)
    {
      const CaptureOverlapInput *part = g_ptr_array_index (by_size, i);

      if (part->processes->len >= whole->processes->len)
        break;
      if (!part->is_skipped && part->processes->len > 0 && has_all_processes (processes, part))
        add_to_sums (&found, part);
    }

  return found.n_processes > 0 && memcmp (&found, &expected, sizeof found) == 0;
}

static int
compare_sizes (gconstpointer a, gconstpointer b)
{
  guint x = (*(const CaptureOverlapInput *const *) a)->processes->len;
  guint y = (*(const CaptureOverlapInput *const *) b)->processes->len;

  return (x > y) - (x < y);
}

void
capture_overlap_detector_skip_merge_results (GPtrArray *inputs)
{
  g_autoptr (GPtrArray) by_size = g_ptr_array_new ();

  g_ptr_array_extend (by_size, inputs, nullptr, nullptr);
  g_ptr_array_sort (by_size, compare_sizes);
  for (guint i = 0; i < by_size->len; i++)
    {
      CaptureOverlapInput *input = g_ptr_array_index (by_size, i);

      input->is_skipped = is_duplicate (input, by_size);
    }
}

/* A raw file has more warnings than its packed copy if its program has since been rebuilt. */
static int
compare_starts (gconstpointer a, gconstpointer b)
{
  const CaptureOverlapInput *x = *(const CaptureOverlapInput *const *) a;
  const CaptureOverlapInput *y = *(const CaptureOverlapInput *const *) b;

  if (x->wall_start_ns != y->wall_start_ns)
    return x->wall_start_ns < y->wall_start_ns ? -1 : 1;
  if (x->n_spans != y->n_spans)
    return x->n_spans > y->n_spans ? -1 : 1;
  return (x->n_warnings > y->n_warnings) - (x->n_warnings < y->n_warnings);
}

GPtrArray *
capture_overlap_detector_sort_dated (GPtrArray *inputs)
{
  GPtrArray *dated = g_ptr_array_new ();

  for (guint i = 0; i < inputs->len; i++)
    {
      CaptureOverlapInput *input = g_ptr_array_index (inputs, i);

      if (!input->is_skipped && input->wall_start_ns != 0)
        g_ptr_array_add (dated, input);
    }

  g_ptr_array_sort (dated, compare_starts);
  return dated;
}
