/* The report of contended locks, as text, CSV and JSON. Fields and columns may be appended, but never move.
 */
#include "config.h"

#include "capture-report-causes.h"
#include "capture-table-cells.h"
#include "base/capture-io.h"
#include "base/capture-locale.h"

#include <glib/gi18n-lib.h>
#include <inttypes.h>

constexpr int FORMAT_VERSION = 1;

/* The text report has the threads and the stack of only the first locks. */
constexpr guint N_DETAILED_LOCKS = 5;

static bool
matches_lock (const CaptureLock *lock, const char *folded_part)
{
  g_autofree char *name = capture_describe_lock (lock);

  for (guint i = 0; i < lock->stack->len; i++)
    if (capture_text_contains (g_array_index (lock->stack, CaptureStackFrame, i).function, folded_part))
      return true;

  return capture_text_contains (name, folded_part);
}

static GArray *
list_locks (const CaptureFilteredStats *filtered, GCancellable *cancellable, GError **error)
{
  g_autofree char *match =
      filtered->options.match != nullptr ? capture_text_fold (filtered->options.match) : nullptr;

  if (!capture_trace_get_info (capture_stats_get_trace (filtered->stats)).has_thread_states)
    {
      capture_set_failed_error (error, _ ("The trace has no thread states, which --locks needs. “prof-trace "
                                          "record” records them by default."));
      return nullptr;
    }

  GArray *locks = capture_stats_list_locks (filtered->stats, cancellable, error);
  for (guint i = locks != nullptr && match != nullptr ? locks->len : 0; i-- > 0;)
    if (!matches_lock (&g_array_index (locks, CaptureLock, i), match))
      g_array_remove_index (locks, i);

  return locks;
}

static char *
format_address (const CaptureLock *lock)
{
  return lock->address != 0 ? g_strdup_printf ("0x%" PRIx64, lock->address) : nullptr;
}

static void
write_details (const CaptureStats *stats, const CaptureLock *lock, FILE *out)
{
  g_autofree char *name = capture_describe_lock (lock);
  g_autofree char *waiters = capture_describe_lock_threads (lock->waiters);
  g_autofree char *owners = capture_describe_lock_threads (lock->owners);
  g_autofree char *max = capture_text_format_duration ((double) lock->max_ns);
  g_autofree char *thread =
      capture_report_format_thread_name (stats, stats->threads[lock->longest_thread]->thread);

  fputc ('\n', out);
  capture_report_write_line (out, "%s", name);
  capture_report_write_line (out, _ ("   Waiters: %s"), waiters);
  if (lock->owners->len > 0)
    capture_report_write_line (out, _ ("   Owners: %s"), owners);
  capture_report_write_line (out, _ ("   Longest wait: %s, at %.6f s on %s"), max,
                             (double) lock->longest_start_ns / 1e9, thread);
  if (lock->stack->len > 0)
    capture_report_write_line (out, "%s", _ ("   Stack:"));
  capture_report_write_stack (lock->stack, out);
}

bool
capture_report_write_locks_text (const CaptureFilteredStats *filtered,
                                 FILE *out,
                                 GCancellable *cancellable,
                                 GError **error)
{
  /* clang-format off */
  static const CaptureColumn columns[] = {
    { N_ ("Lock"), CAPTURE_ALIGN_LEFT },
    { N_ ("Kind"), CAPTURE_ALIGN_LEFT },
    { N_ ("Total wait"), CAPTURE_ALIGN_RIGHT },
    { N_ ("Count"), CAPTURE_ALIGN_RIGHT },
    { N_ ("Max"), CAPTURE_ALIGN_RIGHT },
    { N_ ("Waiters"), CAPTURE_ALIGN_RIGHT },
    { N_ ("Main owner"), CAPTURE_ALIGN_LEFT },
    { N_ ("Waiting in"), CAPTURE_ALIGN_LEFT },
  };
  /* clang-format on */
  g_autoptr (CaptureTable) table = capture_table_new (columns, G_N_ELEMENTS (columns));
  g_autoptr (GArray) locks = list_locks (filtered, cancellable, error);

  if (locks == nullptr)
    return false;

  for (guint i = 0; i < locks->len; i++)
    {
      const CaptureLock *lock = &g_array_index (locks, CaptureLock, i);
      const CaptureStackFrame *frame = capture_stack_find_program_frame (lock->stack, 0);

      capture_table_add_row (table);
      capture_table_take (table, 0, capture_describe_lock (lock));
      capture_table_set (table, 1, lock->type != nullptr ? lock->type : "");
      capture_cell_set_duration (table, 2, (double) lock->total_ns, true);
      capture_cell_set_count (table, 3, lock->count);
      capture_cell_set_duration (table, 4, (double) lock->max_ns, true);
      capture_cell_set_count (table, 5, lock->waiters->len);
      if (lock->owners->len > 0)
        capture_table_take (
            table, 6, capture_describe_thread_ref (&g_array_index (lock->owners, CaptureLockThread, 0).ref));
      if (frame != nullptr)
        capture_table_take (table, 7, capture_describe_stack_frame (frame));
    }

  capture_report_write_heading (filtered, out);
  fputc ('\n', out);
  if (locks->len == 0)
    capture_report_write_line (out, "%s", _ ("No wait for a lock was observed."));
  capture_table_write (table, out);
  for (guint i = 0; i < MIN (locks->len, N_DETAILED_LOCKS); i++)
    write_details (filtered->stats, &g_array_index (locks, CaptureLock, i), out);

  return true;
}

static void
add_csv_text (FILE *out, const char *text)
{
  fputc (',', out);
  capture_report_write_csv_text (out, text != nullptr ? text : "");
}

static void
add_csv_threads (FILE *out, const GArray *threads)
{
  g_autoptr (GString) text = g_string_new (nullptr);

  for (guint i = 0; i < threads->len; i++)
    {
      const CaptureThreadRef *ref = &g_array_index (threads, CaptureLockThread, i).ref;

      g_string_append_printf (text, "%s%s (tid %" PRId64 ")", i > 0 ? "; " : "",
                              ref->name != nullptr ? ref->name : "", ref->tid);
    }

  add_csv_text (out, text->str);
}

static void
add_csv_stack (FILE *out, const GArray *stack)
{
  g_autoptr (GString) text = g_string_new (nullptr);

  for (guint i = 0; i < stack->len; i++)
    g_string_append_printf (text, "%s%s", i > 0 ? "; " : "",
                            g_array_index (stack, CaptureStackFrame, i).function);

  add_csv_text (out, text->str);
}

bool
capture_report_write_locks_csv (const CaptureFilteredStats *filtered,
                                FILE *out,
                                GCancellable *cancellable,
                                GError **error)
{
  g_autoptr (GArray) locks = list_locks (filtered, cancellable, error);

  if (locks == nullptr)
    return false;

  fputs (
      "pid,type,name,address,path,total_ns,count,max_ns,longest_tid,longest_start_ns,waiters,owners,stack\n",
      out);
  for (guint i = 0; i < locks->len; i++)
    {
      const CaptureLock *lock = &g_array_index (locks, CaptureLock, i);
      g_autofree char *address = format_address (lock);

      fprintf (out, "%" PRId64, filtered->stats->processes[lock->process]->pid);
      add_csv_text (out, lock->type);
      add_csv_text (out, lock->name);
      add_csv_text (out, address);
      add_csv_text (out, lock->path);
      fprintf (out, ",%" PRId64 ",%" PRIu64 ",%" PRId64 ",%" PRId64 ",%" PRId64, lock->total_ns, lock->count,
               lock->max_ns, filtered->stats->threads[lock->longest_thread]->thread->tid,
               lock->longest_start_ns);
      add_csv_threads (out, lock->waiters);
      add_csv_threads (out, lock->owners);
      add_csv_stack (out, lock->stack);
      fputc ('\n', out);
    }

  return true;
}

static void
add_json_threads (CaptureJsonWriter *json, const char *key, const GArray *threads)
{
  capture_json_break_line (json, 3);
  capture_json_begin_array (json, key);
  for (guint i = 0; i < threads->len; i++)
    {
      const CaptureLockThread *thread = &g_array_index (threads, CaptureLockThread, i);

      capture_json_begin_object (json, nullptr);
      capture_report_add_json_thread_members (json, &thread->ref);
      capture_json_add_int (json, "time_ns", thread->time_ns);
      capture_json_add_uint (json, "count", thread->count);
      capture_json_end_object (json);
    }
  capture_json_end_array (json);
}

static void
add_json_lock (CaptureJsonWriter *json, const CaptureStats *stats, const CaptureLock *lock)
{
  g_autofree char *address = format_address (lock);

  capture_json_break_line (json, 2);
  capture_json_begin_object (json, nullptr);
  capture_json_add_int (json, "pid", stats->processes[lock->process]->pid);
  capture_json_add_string (json, "type", lock->type);
  capture_json_add_string (json, "name", lock->name);
  capture_json_add_string (json, "address", address);
  capture_json_add_string (json, "path", lock->path);
  capture_json_add_int (json, "total_ns", lock->total_ns);
  capture_json_add_uint (json, "count", lock->count);
  capture_json_add_int (json, "max_ns", lock->max_ns);
  capture_json_begin_object (json, "longest");
  capture_json_add_int (json, "start_ns", lock->longest_start_ns);
  capture_report_add_json_thread (json, stats, lock->longest_thread);
  capture_json_end_object (json);
  add_json_threads (json, "waiters", lock->waiters);
  add_json_threads (json, "owners", lock->owners);
  capture_json_break_line (json, 3);
  capture_report_add_json_stack (json, lock->stack);
  capture_json_end_object (json);
}

bool
capture_report_write_locks_json (const CaptureFilteredStats *filtered,
                                 FILE *out,
                                 GCancellable *cancellable,
                                 GError **error)
{
  g_autoptr (GArray) locks = list_locks (filtered, cancellable, error);

  if (locks == nullptr)
    return false;

  g_auto (CaptureLocaleScope) scope = capture_locale_enter_c ();
  g_auto (CaptureJsonWriter) json = capture_json_writer_for_file (out, CAPTURE_JSON_DEFAULT);
  capture_json_begin_object (&json, nullptr);
  capture_json_add_int (&json, "version", FORMAT_VERSION);
  capture_json_add_int (&json, "duration_ns", filtered->stats->duration_ns);
  capture_json_break_line (&json, 1);
  capture_json_begin_array (&json, "locks");
  for (guint i = 0; i < locks->len; i++)
    add_json_lock (&json, filtered->stats, &g_array_index (locks, CaptureLock, i));
  capture_json_end_array (&json);
  capture_json_end_document (&json);

  return true;
}
