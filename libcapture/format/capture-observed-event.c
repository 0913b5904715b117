/* Implements the parts of capture-observed-event.h that need no access to the catalog's tables. */
#include "capture-observed-event.h"

const char *
capture_thread_state_get_name (CaptureThreadState state)
{
  static const char *const names[] = { "unknown", "running", "runnable", "blocked" };

  static_assert (G_N_ELEMENTS (names) == CAPTURE_N_THREAD_STATES);
  return names[state < CAPTURE_N_THREAD_STATES ? state : CAPTURE_THREAD_UNKNOWN];
}

const char *
capture_cause_kind_get_name (CaptureCauseKind kind)
{
  static const char *const names[] = { "unknown", "cpu",   "page_faults", "preempted", "lock", "wait",
                                       "io",      "sleep", "suspended",   "queueing",  "gil",  "gc" };

  static_assert (G_N_ELEMENTS (names) == CAPTURE_N_CAUSE_KINDS);
  return names[kind < CAPTURE_N_CAUSE_KINDS ? kind : CAPTURE_CAUSE_UNKNOWN];
}

CaptureThreadState
capture_event_get_thread_state (const CaptureEvent *event)
{
  if (event->kind != CAPTURE_EVENT_THREAD_STATE)
    return CAPTURE_THREAD_UNKNOWN;

  for (CaptureThreadState state = 0; state < CAPTURE_N_THREAD_STATES; state++)
    if (g_str_equal (event->name, capture_thread_state_get_name (state)))
      return state;

  return CAPTURE_THREAD_UNKNOWN;
}

CaptureStackFrame
capture_catalog_get_stack_frame (CaptureCatalog *self, const CaptureEvent *event, const CaptureSite *location)
{
  CaptureFunctionId id = { .name = event->name, .file = "", .module = event->group, .build_id = "" };

  capture_catalog_get_function (self, event->id, &id);
  return (CaptureStackFrame){
    .function = id.name,
    .module = id.module,
    .build_id = id.build_id,
    .file = location != nullptr ? location->file : "",
    .line = location != nullptr ? location->line : 0,
    .function_file = id.file,
    .function_line = id.line,
    .function_address = id.address,
  };
}
