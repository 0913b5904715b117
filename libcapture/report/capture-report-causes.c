/* Writes causes and their stacks as text and as JSON. */
#include "config.h"

#include "capture-report-causes.h"
#include "base/capture-table.h"
#include "format/capture-observed-event.h"

#include <glib/gi18n-lib.h>
#include <inttypes.h>

constexpr guint MAX_CAUSE_ROWS = 6;
constexpr guint MAX_STACK_ROWS = 8;

/* Causes below this fraction of the largest are summed into one row. */
constexpr double MIN_CAUSE_SHARE = 0.005;

static void
add_cause_row (CaptureTable *table, int64_t time_ns, const char *title)
{
  capture_table_add_row (table);
  capture_table_set (table, 0, " ");
  capture_table_take (table, 1, capture_text_format_duration ((double) time_ns));
  capture_table_set (table, 2, title);
}

void
capture_report_write_causes (const GArray *causes, bool has_typical, FILE *out)
{
  static const CaptureColumn columns[] = {
    { nullptr, CAPTURE_ALIGN_LEFT }, { nullptr, CAPTURE_ALIGN_RIGHT }, { nullptr, CAPTURE_ALIGN_LEFT },
    { nullptr, CAPTURE_ALIGN_LEFT }, { nullptr, CAPTURE_ALIGN_LEFT },
  };
  g_autoptr (CaptureTable) table = capture_table_new (columns, G_N_ELEMENTS (columns));
  int64_t remainder_ns = 0;

  for (guint i = 0; i < causes->len; i++)
    {
      const CaptureCause *cause = &g_array_index (causes, CaptureCause, i);

      if (i >= MAX_CAUSE_ROWS ||
          (double) cause->time_ns <
              MIN_CAUSE_SHARE * (double) g_array_index (causes, CaptureCause, 0).time_ns)
        {
          remainder_ns += cause->time_ns;
          continue;
        }

      g_autofree char *typical = capture_text_format_duration ((double) cause->typical_ns);
      add_cause_row (table, cause->time_ns, capture_cause_get_title (cause));
      if (has_typical)
        capture_table_take (table, 3,
                            cause->typical_ns > 0 ? g_strdup_printf (_ ("typically %s"), typical)
                                                  : g_strdup (_ ("typically none")));
      capture_table_take (table, 4, capture_describe_activity (cause));
    }

  if (remainder_ns > 0)
    add_cause_row (table, remainder_ns, _ ("(other)"));
  capture_table_write (table, out);
}

void
capture_report_write_stack (const GArray *stack, FILE *out)
{
  const CaptureStackFrame *own = capture_stack_find_program_frame (stack, 0);
  guint own_index = own != nullptr ? (guint) (own - &g_array_index (stack, CaptureStackFrame, 0)) : 0;

  for (guint i = 0, n_rows = 0; i < stack->len && n_rows <= MAX_STACK_ROWS; i++, n_rows++)
    {
      /* Of a library's frames, the first and the last say the most. */
      bool is_elided = i == 1 && own_index > 3;
      g_autofree char *frame = capture_describe_stack_frame (&g_array_index (stack, CaptureStackFrame, i));

      capture_report_write_line (out, "      %s",
                                 is_elided || (n_rows == MAX_STACK_ROWS && i + 1 < stack->len) ? "…" : frame);
      if (is_elided)
        i = own_index - 2;
    }
}

void
capture_report_write_cause_stacks (const CaptureCause *cause, FILE *out)
{
  for (const CaptureCause *waiter = nullptr; cause != nullptr;)
    {
      const GArray *stack = cause->hot_stack->len > 0 ? cause->hot_stack : cause->stack;
      g_autofree char *owner =
          waiter != nullptr ? capture_describe_thread_ref (&waiter->stall.owner) : nullptr;

      if (stack->len > 0 && owner != nullptr)
        capture_report_write_line (out, _ ("   Stack of %s:"), owner);
      else if (stack->len > 0)
        capture_report_write_line (out, "%s", _ ("   Stack:"));
      capture_report_write_stack (stack, out);

      waiter = cause;
      cause = cause->owner_causes != nullptr ? capture_causes_find_main (cause->owner_causes) : nullptr;
    }
}

void
capture_report_add_json_stack (CaptureJsonWriter *json, const GArray *stack)
{
  capture_json_begin_array (json, "stack");
  for (guint i = 0; i < stack->len; i++)
    {
      const CaptureStackFrame *frame = &g_array_index (stack, CaptureStackFrame, i);

      capture_json_begin_object (json, nullptr);
      capture_json_add_string (json, "function", frame->function);
      capture_json_add_string (json, "module", frame->module);
      capture_json_add_string (json, "file", frame->file);
      capture_json_add_uint (json, "line", frame->line);
      capture_json_end_object (json);
    }
  capture_json_end_array (json);
}

void
capture_report_add_json_thread_members (CaptureJsonWriter *json, const CaptureThreadRef *ref)
{
  capture_json_add_int (json, "pid", ref->pid);
  capture_json_add_int (json, "tid", ref->tid);
  capture_json_add_string (json, "name", ref->name != nullptr ? ref->name : "");
}

static void
add_thread_ref (CaptureJsonWriter *json, const char *key, const CaptureThreadRef *ref)
{
  if (ref == nullptr)
    {
      capture_json_add_null (json, key);
      return;
    }

  capture_json_begin_object (json, key);
  capture_report_add_json_thread_members (json, ref);
  capture_json_end_object (json);
}

void
capture_report_add_json_thread (CaptureJsonWriter *json, const CaptureStats *stats, guint thread_id)
{
  const CaptureThread *thread = thread_id < stats->n_threads ? stats->threads[thread_id]->thread : nullptr;

  add_thread_ref (json, "thread",
                  thread != nullptr ? &(CaptureThreadRef){ stats->processes[thread->process]->pid,
                                                           thread->tid, thread->name }
                                    : nullptr);
}

static void add_causes (CaptureJsonWriter *json, const char *key, const GArray *causes, guint indent);

static void
add_lock (CaptureJsonWriter *json, const CaptureCause *cause, guint indent)
{
  const CaptureStall *stall = &cause->stall;
  g_autofree char *address =
      stall->lock_address != 0 ? g_strdup_printf ("0x%" PRIx64, stall->lock_address) : nullptr;

  capture_json_begin_object (json, "lock");
  capture_json_add_string (json, "type", stall->lock_type);
  capture_json_add_string (json, "name", stall->lock_name);
  capture_json_add_string (json, "address", address);
  capture_json_end_object (json);
  capture_json_add_bool (json, "deadlock", cause->is_deadlock);
  if (cause->owner_causes != nullptr)
    add_causes (json, "owner_causes", cause->owner_causes, indent + 1);
  else
    capture_json_add_null (json, "owner_causes");
}

static void
add_causes (CaptureJsonWriter *json, const char *key, const GArray *causes, guint indent)
{
  capture_json_begin_array (json, key);
  for (guint i = 0; i < causes->len; i++)
    {
      const CaptureCause *cause = &g_array_index (causes, CaptureCause, i);
      const CaptureStall *stall = &cause->stall;

      capture_json_break_line (json, indent);
      capture_json_begin_object (json, nullptr);
      capture_json_add_string (json, "kind", capture_cause_kind_get_name (cause->kind));
      capture_json_add_int (json, "time_ns", cause->time_ns);
      capture_json_add_int (json, "typical_ns", cause->typical_ns);
      capture_json_add_uint (json, "count", cause->count);
      capture_json_add_string (json, "state", capture_thread_state_get_name (cause->state));
      capture_json_add_uint (json, "samples", cause->n_samples);
      capture_json_add_string (json, "syscall", stall->syscall);
      capture_json_add_string (json, "path", stall->path);
      add_thread_ref (json, "owner", stall->owner.pid != 0 ? &stall->owner : nullptr);
      add_thread_ref (json, "waker", stall->waker.tid != 0 ? &stall->waker : nullptr);
      capture_report_add_json_event (json, "zone", cause->zone);
      capture_report_add_json_stack (json, cause->stack);
      if (cause->kind == CAPTURE_CAUSE_GC)
        capture_json_add_uint (json, "generation", stall->generation);
      if (capture_cause_kind_is_lock (cause->kind))
        add_lock (json, cause, indent);
      capture_json_end_object (json);
    }
  capture_json_end_array (json);
}

void
capture_report_add_json_causes (CaptureJsonWriter *json, const GArray *causes)
{
  g_autofree char *summary = capture_describe_causes (causes);

  capture_json_break_line (json, 3);
  capture_json_add_string (json, "summary", summary);
  capture_json_break_line (json, 3);
  add_causes (json, "causes", causes, 4);
}
