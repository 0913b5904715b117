#include "config.h"

#include "capture-align-private.h"

#include <glib/gi18n-lib.h>
#include <sys/stat.h>

#include "capture-merge-plan-private.h"
#include "capture-run-detector-private.h"
#include "trace/capture-info.h"
#include "base/capture-math.h"
#include "base/capture-progress-monitor.h"

typedef struct
{
  const char *mark;
  GCancellable *monitor;
  GCancellable *cancellable; /* cancelled with the monitor; hides the stages of each file */
  GPtrArray *paths;
  GPtrArray *directories;    /* for each path: the argument that expanded to it, or null if it was named */
  GHashTable *seen;          /* from the identity of each of those files to its index plus 1 */
  GArray *parts;             /* CaptureMergePart */
  GPtrArray *overlap_inputs; /* one for each path */
  GPtrArray *diagnostics;
  guint n_free_slots; /* the number of traces that may still be kept open */
} Merge;

static constexpr guint MAX_LISTED_FILES = 5;

/* An open trace takes up to three file descriptors. One with fewer spans is copied in a few milliseconds. */
static constexpr guint MAX_OPEN_TRACES = 128;
static constexpr uint64_t MIN_SPANS_TO_KEEP_OPEN = 20000;
static constexpr uint64_t MIN_BYTES_TO_KEEP_OPEN = 200000;

static void
clear_part (gpointer data)
{
  CaptureMergePart *part = data;

  g_free (part->path);
  g_free (part->host);
  g_clear_pointer (&part->trace, capture_trace_unref);
  g_clear_pointer (&part->marks.times, g_array_unref);
}

static char *
get_file_identity (const char *path)
{
  struct stat status;

  if (path == nullptr || stat (path, &status) != 0)
    return nullptr;

  return g_strdup_printf ("%ju:%ju", (uintmax_t) status.st_dev, (uintmax_t) status.st_ino);
}

/* A file that is listed twice is added once. A missing file is reported when it is opened. */
static void
add_path (Merge *self, const char *path, const char *directory)
{
  g_autofree char *identity = get_file_identity (path);
  guint number = identity != nullptr ? GPOINTER_TO_UINT (g_hash_table_lookup (self->seen, identity)) : 0;

  if (number != 0 && directory == nullptr)
    self->directories->pdata[number - 1] = nullptr;
  if (number != 0)
    return;

  g_ptr_array_add (self->paths, g_strdup (path));
  g_ptr_array_add (self->directories, (gpointer) directory);
  if (identity != nullptr)
    g_hash_table_insert (self->seen, g_steal_pointer (&identity), GUINT_TO_POINTER (self->paths->len));
}

static int
compare_paths (gconstpointer a, gconstpointer b)
{
  return strverscmp (*(const char *const *) a, *(const char *const *) b);
}

/* The output may already be in the directory, from an earlier merge. */
static bool
add_directory (Merge *self, const char *path, const char *output, GError **error)
{
  g_autoptr (GDir) directory = g_dir_open (path, 0, error);
  g_autoptr (GPtrArray) found = g_ptr_array_new_with_free_func (g_free);
  g_autofree char *output_identity = get_file_identity (output);
  g_autofree char *name = g_filename_display_name (path);
  const char *entry;

  if (directory == nullptr)
    return false;

  while ((entry = g_dir_read_name (directory)) != nullptr)
    {
      g_autofree char *file = g_build_filename (path, entry, nullptr);
      g_autofree char *identity = get_file_identity (file);

      if (entry[0] != '.' && g_str_has_suffix (entry, ".pvtrace") &&
          g_file_test (file, G_FILE_TEST_IS_REGULAR) && g_strcmp0 (identity, output_identity) != 0)
        g_ptr_array_add (found, g_steal_pointer (&file));
    }

  g_ptr_array_sort (found, compare_paths);
  for (guint i = 0; i < found->len; i++)
    add_path (self, g_ptr_array_index (found, i), path);

  if (found->len == 0)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FILE_FOREIGN,
                 _ ("The directory “%s” contains no .pvtrace file."), name);
  return found->len > 0;
}

static bool
list_files (Merge *self, const char *const *paths, const char *output, GError **error)
{
  g_autofree char *output_identity = get_file_identity (output);

  for (; *paths != nullptr; paths++)
    {
      g_autofree char *name = g_filename_display_name (*paths);
      g_autofree char *identity = get_file_identity (*paths);

      if (g_str_equal (*paths, "-") || (g_file_test (*paths, G_FILE_TEST_EXISTS) &&
                                        !g_file_test (*paths, G_FILE_TEST_IS_DIR | G_FILE_TEST_IS_REGULAR)))
        {
          g_set_error (
              error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
              _ ("“%s” cannot be merged, because it can be read only once. Save it to a file first."), name);
          return false;
        }

      /* This happens when a shell pattern matches the output of an earlier merge. */
      if (identity != nullptr && g_strcmp0 (identity, output_identity) == 0)
        {
          g_set_error (
              error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
              _ ("“%s” is both the output and one of the files to merge. Remove it from the inputs, or "
                 "choose another output."),
              name);
          return false;
        }

      if (!g_file_test (*paths, G_FILE_TEST_IS_DIR))
        add_path (self, *paths, nullptr);
      else if (!add_directory (self, *paths, output, error))
        return false;
    }

  return true;
}

static bool
is_large (CaptureTrace *trace)
{
  CaptureInfo info = capture_trace_get_info (trace);

  /* Signals and samples are not counted as spans. */
  return info.n_spans >= MIN_SPANS_TO_KEEP_OPEN || info.file_bytes >= MIN_BYTES_TO_KEEP_OPEN;
}

static bool
scan_file (Merge *self, const char *path, GError **error)
{
  g_autoptr (CaptureTrace) trace = capture_trace_open (path, self->cancellable, error);
  g_autofree char *name = g_filename_display_name (path);
  CaptureProcess process = { .host = "", .rank = -1 };

  if (trace == nullptr)
    return false;

  g_ptr_array_add (self->overlap_inputs, capture_overlap_input_new (trace, name, self->cancellable));

  capture_trace_get_process (trace, 0, &process);
  CaptureMergePart part = (CaptureMergePart){ g_strdup (path), g_strdup (process.host), process.rank,
                                              .wall_ns = capture_trace_get_info (trace).wall_start_ns,
                                              .monotonic_ns = capture_trace_get_monotonic_start (trace) };
  part.is_statistics_only = capture_trace_get_info (trace).is_statistics_only;
  if (self->n_free_slots > 0 && is_large (trace))
    {
      part.trace = capture_trace_ref (trace);
      self->n_free_slots--;
    }

  bool has_listed_marks =
      self->mark == nullptr ||
      capture_trace_list_mark_times (trace, self->mark, &part.marks, self->cancellable, error);
  g_array_append_val (self->parts, part);

  if (!has_listed_marks || g_cancellable_set_error_if_cancelled (self->cancellable, error))
    return false;

  if (capture_trace_get_info (trace).weight != CAPTURE_WEIGHT_NONE)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
                 _ ("“%s” has no timeline, so it cannot be merged."), name);
  else if (self->mark != nullptr && capture_trace_get_info (trace).is_statistics_only)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
                 _ ("“%s” has only statistics, so it cannot be aligned by a mark."), name);
  else if (self->mark != nullptr && part.marks.count == 0)
    g_set_error (error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
                 _ ("“%s” has no mark named “%s” to align it by."), name, self->mark);
  else
    return true;

  return false;
}

/* Skips the files in @directory that are not of its latest run, unless they were also named. */
static void
skip_earlier_runs (Merge *self, const char *directory)
{
  g_autoptr (GPtrArray) inputs = g_ptr_array_new ();
  g_autoptr (GString) names = g_string_new (nullptr);
  uint64_t n_skipped = 0;

  for (guint i = 0; i < self->paths->len; i++)
    if (self->directories->pdata[i] == directory)
      g_ptr_array_add (inputs, self->overlap_inputs->pdata[i]);

  guint n_runs = capture_run_detector_assign_runs (inputs, self->mark == nullptr);
  for (guint i = 0; i < inputs->len; i++)
    {
      CaptureOverlapInput *input = inputs->pdata[i];
      g_autofree char *name = g_path_get_basename (input->name);

      if (input->is_skipped || input->wall_start_ns == 0 || input->run + 1 == n_runs)
        continue;

      input->is_skipped = true;
      if (n_skipped++ <= MAX_LISTED_FILES)
        g_string_append_printf (names, "%s%s", n_skipped > 1 ? ", " : "",
                                n_skipped <= MAX_LISTED_FILES ? name : "…");
    }

  g_autofree char *name = g_filename_display_name (directory);
  if (n_skipped > 0)
    g_ptr_array_add (self->diagnostics, capture_diagnostic_new (CAPTURE_DIAGNOSTIC_OTHER_RUNS_SKIPPED, name,
                                                                n_skipped, names->str));
}

/* A shell pattern names stale files too. */
static void
warn_of_mixed_jobs (Merge *self)
{
  g_autoptr (GPtrArray) ranked = g_ptr_array_new ();

  for (guint i = 0; i < self->overlap_inputs->len; i++)
    if (((CaptureOverlapInput *) self->overlap_inputs->pdata[i])->rank >= 0)
      g_ptr_array_add (ranked, self->overlap_inputs->pdata[i]);

  if (capture_run_detector_assign_runs (ranked, self->mark == nullptr) <= 1)
    return;

  g_autoptr (GPtrArray) by_start = capture_overlap_detector_sort_dated (ranked);
  g_ptr_array_add (self->diagnostics,
                   capture_diagnostic_new (
                       CAPTURE_DIAGNOSTIC_RUNS_MIXED, ((CaptureOverlapInput *) by_start->pdata[0])->name,
                       ((CaptureOverlapInput *) by_start->pdata[by_start->len - 1])->name));
}

/* Removes the parts that are not to be merged. */
static void
select_parts (Merge *self)
{
  g_autoptr (GHashTable) directories = g_hash_table_new (nullptr, nullptr);

  capture_overlap_detector_skip_merge_results (self->overlap_inputs);
  for (guint i = 0; i < self->paths->len; i++)
    if (self->directories->pdata[i] != nullptr && g_hash_table_add (directories, self->directories->pdata[i]))
      skip_earlier_runs (self, self->directories->pdata[i]);
  warn_of_mixed_jobs (self);

  for (guint i = self->overlap_inputs->len; i-- > 0;)
    {
      const CaptureOverlapInput *input = self->overlap_inputs->pdata[i];

      g_array_index (self->parts, CaptureMergePart, i).overlap_input = input;
      if (input->is_skipped)
        g_array_remove_index (self->parts, i);
    }
}

/* Those with no rank come last. The sort is stable. */
static int
compare_ranks (gconstpointer a, gconstpointer b)
{
  uint64_t x = (uint64_t) ((const CaptureMergePart *) a)->rank;
  uint64_t y = (uint64_t) ((const CaptureMergePart *) b)->rank;

  return (x > y) - (x < y);
}

static void
add_alignment_diagnostics (const Merge *self, CaptureMerger *merger)
{
  const CaptureMergePart *all = (const CaptureMergePart *) (void *) self->parts->data;
  bool is_unknown = false;
  bool is_undated = false;
  bool counts_differ = false;
  int64_t max_uncertainty_ns = 0;

  for (guint i = 0; i < self->parts->len; i++)
    {
      max_uncertainty_ns = MAX (max_uncertainty_ns, all[i].uncertainty_ns);
      is_undated |= self->mark == nullptr && all[i].wall_ns == 0;
      is_unknown |= all[i].uncertainty_ns < 0 && (self->mark != nullptr || all[i].wall_ns != 0);
      counts_differ |= all[i].marks.count != all[0].marks.count;
    }

  if (self->mark != nullptr && is_unknown)
    capture_merger_add_warning (merger, CAPTURE_DIAGNOSTIC_ALIGNED_AT_ONE_MARK, self->mark);
  else if (self->mark != nullptr)
    capture_merger_add_warning (merger, CAPTURE_DIAGNOSTIC_ALIGNED_BY_MARKS, self->mark, max_uncertainty_ns);
  else if (is_unknown)
    capture_merger_add_warning (merger, CAPTURE_DIAGNOSTIC_ALIGNED_BY_WALL_CLOCKS);

  if (is_undated)
    capture_merger_add_warning (merger, CAPTURE_DIAGNOSTIC_NO_START_TIME);
  if (counts_differ)
    capture_merger_add_warning (merger, CAPTURE_DIAGNOSTIC_MARK_COUNTS_DIFFER);
}

static CaptureMerger *
start_merger (const Merge *self, const char *output, GError **error)
{
  bool has_one_clock = self->mark == nullptr;

  for (guint i = 0; i < self->parts->len; i++)
    has_one_clock &= g_array_index (self->parts, CaptureMergePart, i).uncertainty_ns >= 0;

  for (guint i = 0; i < self->parts->len; i++)
    {
      const CaptureMergePart *input = &g_array_index (self->parts, CaptureMergePart, i);
      uint64_t shift_ns = (uint64_t) input->map.shift_ns;

      if (input->wall_ns != 0)
        return capture_merger_new (output, (int64_t) ((uint64_t) input->wall_ns - shift_ns),
                                   has_one_clock && input->monotonic_ns != 0
                                       ? (int64_t) ((uint64_t) input->monotonic_ns - shift_ns)
                                       : 0,
                                   error);
    }

  return capture_merger_new (output, 0, 0, error);
}

static const CaptureMergePart *
get_step_part (const CaptureMergeStep *step, GHashTable *parts_by_input)
{
  return g_hash_table_lookup (parts_by_input, step->input);
}

/* By pass, and then by rank. */
static int
compare_steps (gconstpointer a, gconstpointer b, gpointer parts_by_input)
{
  const CaptureMergeStep *x = a;
  const CaptureMergeStep *y = b;

  return x->pass != y->pass
             ? CAPTURE_COMPARE (x->pass, y->pass)
             : CAPTURE_COMPARE (get_step_part (x, parts_by_input), get_step_part (y, parts_by_input));
}

/* Returns a table from the key of each process to the number of dated parts that have it. */
static GHashTable *
count_process_keys (const Merge *self)
{
  GHashTable *counts = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < self->parts->len; i++)
    {
      const CaptureOverlapInput *input = g_array_index (self->parts, CaptureMergePart, i).overlap_input;

      for (guint id = 0; id < input->processes->len && input->wall_start_ns != 0; id++)
        {
          char *key = g_array_index (input->processes, CaptureOverlapProcess, id).key;

          g_hash_table_insert (counts, key,
                               GUINT_TO_POINTER (GPOINTER_TO_UINT (g_hash_table_lookup (counts, key)) + 1));
        }
    }

  return counts;
}

/* Whether the streams of @input may have to be joined with those of another input. */
static bool
shares_processes (const CaptureOverlapInput *input, GHashTable *key_counts)
{
  for (guint id = 0; id < input->processes->len && input->wall_start_ns != 0; id++)
    if (GPOINTER_TO_UINT (g_hash_table_lookup (
            key_counts, g_array_index (input->processes, CaptureOverlapProcess, id).key)) > 1)
      return true;

  return false;
}

static bool
copy_parts (Merge *self, CaptureMerger *merger, GError **error)
{
  g_autoptr (GArray) steps = capture_merge_plan_list_steps (self->overlap_inputs);
  g_autoptr (GHashTable) parts_by_input = g_hash_table_new (nullptr, nullptr);
  g_autoptr (GHashTable) key_counts = count_process_keys (self);
  g_autoptr (CaptureTrace) trace = nullptr;
  const CaptureMergePart *open_part = nullptr;

  for (guint i = 0; i < self->parts->len; i++)
    {
      CaptureMergePart *part = &g_array_index (self->parts, CaptureMergePart, i);

      g_hash_table_insert (parts_by_input, (gpointer) part->overlap_input, part);
    }
  g_array_sort_with_data (steps, compare_steps, parts_by_input);

  capture_progress_monitor_begin_stage (self->monitor, _ ("Merging the files"), steps->len);
  for (guint i = 0; i < steps->len; i++, capture_progress_monitor_add_done (self->monitor, 1))
    {
      CaptureMergeStep *step = &g_array_index (steps, CaptureMergeStep, i);
      const CaptureMergePart *part = get_step_part (step, parts_by_input);
      g_autofree char *name = g_filename_display_basename (part->path);

      if (part != open_part)
        {
          g_clear_pointer (&trace, capture_trace_unref);
          trace = part->trace != nullptr ? capture_trace_ref (part->trace)
                                         : capture_trace_open (part->path, self->cancellable, error);
          open_part = part;
        }

      step->selection.may_link = part->trace != nullptr && !shares_processes (step->input, key_counts);
      if (trace == nullptr ||
          !capture_merger_add (merger, trace, &step->selection, name, part->map, self->cancellable, error))
        return false;
    }

  return true;
}

static bool
copy_statistics (Merge *self, CaptureMerger *merger, GError **error)
{
  bool has_timeline = false;

  capture_progress_monitor_begin_stage (self->monitor, _ ("Merging the files"), self->parts->len);
  for (guint i = 0; i < self->parts->len; i++, capture_progress_monitor_add_done (self->monitor, 1))
    {
      const CaptureMergePart *part = &g_array_index (self->parts, CaptureMergePart, i);
      g_autofree char *name = g_filename_display_basename (part->path);
      g_autoptr (CaptureTrace) trace = part->trace != nullptr
                                           ? capture_trace_ref (part->trace)
                                           : capture_trace_open (part->path, self->cancellable, error);

      if (trace == nullptr ||
          !capture_merger_add_statistics (merger, trace, name, part->map, self->cancellable, error))
        return false;
      has_timeline |= !capture_trace_get_info (trace).is_statistics_only;
    }

  if (has_timeline)
    capture_merger_add_warning (merger, CAPTURE_DIAGNOSTIC_STATISTICS_MERGED);
  return true;
}

static bool
has_statistics_only_part (const Merge *self)
{
  for (guint i = 0; i < self->parts->len; i++)
    if (g_array_index (self->parts, CaptureMergePart, i).is_statistics_only)
      return true;

  return false;
}

static CaptureTrace *
merge_files (Merge *self, const char *output, GError **error)
{
  g_autoptr (CaptureMerger) merger = nullptr;

  capture_progress_monitor_begin_stage (self->monitor, _ ("Aligning the files"), self->paths->len);
  for (guint i = 0; i < self->paths->len; i++, capture_progress_monitor_add_done (self->monitor, 1))
    if (!scan_file (self, g_ptr_array_index (self->paths, i), error))
      return nullptr;

  select_parts (self);
  g_array_sort (self->parts, compare_ranks);
  capture_align_traces ((CaptureMergePart *) (void *) self->parts->data, self->parts->len,
                        self->mark != nullptr);
  if ((merger = start_merger (self, output, error)) == nullptr)
    return nullptr;

  for (guint i = 0; i < self->diagnostics->len; i++)
    capture_merger_take_warning (merger, capture_diagnostic_ref (self->diagnostics->pdata[i]));

  if (has_statistics_only_part (self))
    {
      capture_merger_set_statistics_only (merger);
      return copy_statistics (self, merger, error) ? capture_merger_finish (merger, error) : nullptr;
    }

  add_alignment_diagnostics (self, merger);
  return copy_parts (self, merger, error) ? capture_merger_finish (merger, error) : nullptr;
}

static void
forward_cancellation (GCancellable *monitor, gpointer cancellable)
{
  g_cancellable_cancel (cancellable);
}

CaptureTrace *
capture_merge_files (const char *const *paths,
                     const char *align_mark,
                     const char *output,
                     GArray **parts,
                     GCancellable *cancellable,
                     GError **error)
{
  g_autoptr (GCancellable) inner = g_cancellable_new ();
  g_autoptr (GPtrArray) files = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GHashTable) seen = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, nullptr);
  g_autoptr (GArray) merge_parts = g_array_new (false, false, sizeof (CaptureMergePart));
  g_autoptr (GPtrArray) directories = g_ptr_array_new ();
  g_autoptr (GPtrArray) overlap_inputs = g_ptr_array_new_with_free_func (capture_overlap_input_free);
  g_autoptr (GPtrArray) diagnostics =
      g_ptr_array_new_with_free_func ((GDestroyNotify) capture_diagnostic_unref);
  Merge self = {
    align_mark, cancellable, inner,          files,       directories,
    seen,       merge_parts, overlap_inputs, diagnostics, output == nullptr ? MAX_OPEN_TRACES : 0
  };
  gulong handler =
      cancellable != nullptr
          ? g_cancellable_connect (cancellable, G_CALLBACK (forward_cancellation), inner, nullptr)
          : 0;

  g_array_set_clear_func (merge_parts, clear_part);
  CaptureTrace *trace =
      list_files (&self, paths, output, error) ? merge_files (&self, output, error) : nullptr;
  g_cancellable_disconnect (cancellable, handler);
  if (trace != nullptr && parts != nullptr)
    *parts = g_steal_pointer (&merge_parts);

  return trace;
}

CaptureTrace *
capture_trace_open_all (const char *const *paths,
                        const char *align_mark,
                        GCancellable *cancellable,
                        GError **error)
{
  g_return_val_if_fail (paths != nullptr && paths[0] != nullptr, nullptr);

  if (paths[1] == nullptr && !g_file_test (paths[0], G_FILE_TEST_IS_DIR))
    return capture_trace_open (paths[0], cancellable, error);

  return capture_merge_files (paths, align_mark, nullptr, nullptr, cancellable, error);
}
