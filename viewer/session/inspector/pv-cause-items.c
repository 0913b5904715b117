#include "config.h"

#include "pv-cause-items.h"

#include <glib/gi18n.h>
#include <inttypes.h>

#include "base/capture-text.h"
#include "report/capture-cause-description.h"
#include "session/core/pv-describe.h"
#include "session/core/pv-table-columns.h"
#include "session/timeline/pv-observed-description.h"

constexpr guint MAX_OWN_CAUSES = 5;
constexpr guint MAX_CHAIN_DEPTH = 4;
constexpr double MIN_SHARE = 0.005;

CaptureStateRow
pv_cause_get_state_row (const CaptureCause *cause)
{
  static const CaptureStateRow rows[CAPTURE_N_CAUSE_KINDS] = {
    [CAPTURE_CAUSE_UNKNOWN] = CAPTURE_STATE_ROW_BLOCKED,
    [CAPTURE_CAUSE_CPU] = CAPTURE_STATE_ROW_RUNNING,
    [CAPTURE_CAUSE_PAGE_FAULTS] = CAPTURE_STATE_ROW_PAGE_FAULTS,
    [CAPTURE_CAUSE_PREEMPTED] = CAPTURE_STATE_ROW_RUNNABLE,
    [CAPTURE_CAUSE_LOCK] = CAPTURE_STATE_ROW_LOCK,
    [CAPTURE_CAUSE_WAIT] = CAPTURE_STATE_ROW_WAIT,
    [CAPTURE_CAUSE_IO] = CAPTURE_STATE_ROW_IO,
    [CAPTURE_CAUSE_SLEEP] = CAPTURE_STATE_ROW_SLEEP,
    [CAPTURE_CAUSE_GIL] = CAPTURE_STATE_ROW_GIL,
    [CAPTURE_CAUSE_GC] = CAPTURE_STATE_ROW_GC,
    [CAPTURE_CAUSE_SUSPENDED] = CAPTURE_STATE_ROW_WAIT,
  };

  return cause->state != CAPTURE_THREAD_UNKNOWN ? rows[cause->kind] : CAPTURE_STATE_ROW_ALL;
}

int64_t
pv_causes_sum_time_ns (const GArray *causes)
{
  int64_t time_ns = 0;

  for (guint i = 0; i < causes->len; i++)
    time_ns += g_array_index (causes, CaptureCause, i).time_ns;

  return time_ns;
}

static void
append_awaited_object (GString *text, const CaptureStall *stall)
{
  const char *call = stall->lock_type != nullptr ? stall->lock_type : stall->syscall;
  const char *object = stall->lock_name != nullptr ? stall->lock_name : stall->path;

  if (stall->kind == CAPTURE_CAUSE_GC)
    g_string_append_printf (text, _ ("generation %u"), stall->generation);
  if (stall->kind == CAPTURE_CAUSE_GC || stall->kind == CAPTURE_CAUSE_GIL)
    return;

  if (call != nullptr)
    g_string_append (text, call);
  if (object != nullptr)
    pv_append_field (text, " ", "%s", object);
  else if (stall->lock_address != 0)
    pv_append_field (text, " ", "0x%" PRIx64, stall->lock_address);
}

static void
append_count (GString *text, const CaptureCause *cause)
{
  g_autofree char *count = capture_text_format_count (cause->count);
  g_autofree char *samples = pv_describe_sample_count (cause->n_samples);
  gulong plural_count = pv_reduce_plural_count (cause->count);

  if (cause->n_samples > 0)
    pv_append_field (text, PV_FIELD_SEPARATOR, "%s", samples);
  else if (cause->kind == CAPTURE_CAUSE_PAGE_FAULTS && cause->count > 0)
    pv_append_field (text, PV_FIELD_SEPARATOR, ngettext ("%s page fault", "%s page faults", plural_count),
                     count);
  else if (cause->kind != CAPTURE_CAUSE_CPU && cause->count > 1)
    pv_append_field (text, PV_FIELD_SEPARATOR, ngettext ("%s interval", "%s intervals", plural_count), count);
}

static char *
format_details (const CaptureCause *cause)
{
  g_autoptr (GString) text = g_string_new (nullptr);
  bool is_sampled = cause->hot_stack->len > 0;
  const CaptureStackFrame *frame = is_sampled ? &g_array_index (cause->hot_stack, CaptureStackFrame, 0)
                                              : capture_stack_find_program_frame (cause->stack, 0);
  g_autofree char *function = frame != nullptr ? capture_describe_stack_frame (frame) : nullptr;
  g_autofree char *typical = capture_text_format_duration ((double) cause->typical_ns);

  append_awaited_object (text, &cause->stall);
  if (is_sampled && !cause->is_hot_share_of_extra)
    /* Translators: a share of the time, and a function. */
    pv_append_field (text, PV_FIELD_SEPARATOR, _ ("%.0f %% in %s"),
                     100 * cause->hot_share * (1 - cause->kernel_share), function);
  else if (function != nullptr)
    pv_append_field (text, PV_FIELD_SEPARATOR, _ ("in %s"), function);

  append_count (text, cause);
  if (cause->typical_ns > 0)
    /* Translators: the argument is a duration. */
    pv_append_field (text, PV_FIELD_SEPARATOR, _ ("typically %s"), typical);

  return capture_text_make_printable (text->str);
}

static void
clear_item (gpointer data)
{
  PvCauseItem *item = data;

  g_free (item->title);
  g_free (item->value);
  g_free (item->details);
  g_free (item->owner);
}

static void
add_chain (GArray *items, const CaptureCause *cause, guint thread, int64_t total_ns)
{
  for (guint depth = 0; cause != nullptr && depth <= MAX_CHAIN_DEPTH && items->len < PV_MAX_CAUSE_ITEMS;
       depth++)
    {
      g_autofree char *time = capture_text_format_duration ((double) cause->time_ns);
      g_autofree char *share =
          pv_column_format (PV_COLUMN_SHARE, (double) cause->time_ns / (double) total_ns);
      g_autofree char *owner = capture_describe_thread_ref (&cause->stall.owner);
      PvCauseItem item = {
        .cause = cause,
        .thread = thread,
        .depth = depth,
        .title = g_strdup (pv_state_row_get_label (pv_cause_get_state_row (cause))),
        .value = depth == 0 ? g_strconcat (time, PV_FIELD_SEPARATOR, share, nullptr) : g_strdup (time),
        .details = format_details (cause),
        .owner = cause->stall.owner.pid != 0 || cause->stall.owner.tid != 0
                     ? capture_text_make_printable (owner)
                     : nullptr,
        .stack = cause->hot_stack->len > 0 ? cause->hot_stack : cause->stack,
      };

      g_array_append_val (items, item);
      thread = cause->owner_thread;
      cause = capture_causes_are_observed (cause->owner_causes)
                  ? capture_causes_find_main (cause->owner_causes)
                  : nullptr;
    }
}

GArray *
pv_cause_items_list (const GArray *causes, guint thread)
{
  GArray *items = g_array_new (false, false, sizeof (PvCauseItem));
  const CaptureCause *main_cause = capture_causes_find_main (causes);
  int64_t total_ns = MAX (pv_causes_sum_time_ns (causes), 1);

  g_array_set_clear_func (items, clear_item);
  add_chain (items, main_cause, main_cause->has_own_thread ? main_cause->thread : thread, total_ns);
  for (guint i = 0; i < MIN (causes->len, MAX_OWN_CAUSES); i++)
    {
      const CaptureCause *cause = &g_array_index (causes, CaptureCause, i);

      if (cause != main_cause && (double) cause->time_ns >= MIN_SHARE * (double) total_ns)
        add_chain (items, cause, cause->has_own_thread ? cause->thread : thread, total_ns);
    }

  return items;
}
