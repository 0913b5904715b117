#include "config.h"

#include "capture-event-class.h"

#include <glib/gi18n-lib.h>

/* Reports list signals in the order of these rows. */
/* clang-format off */
const CaptureEventClass capture_event_classes[CAPTURE_N_EVENT_KINDS + 1] = {
  [CAPTURE_EVENT_ZONE] = {
    .name = "zone", .label = N_ ("zone"), .title = N_ ("Zones"),
    .stream_kind = CAPTURE_STREAM_ZONES,
    .is_span = true, .is_nested = true, .has_duration = true,
  },
  [CAPTURE_EVENT_FREE] = {
    .name = "free", .label = N_ ("async"), .title = N_ ("Async spans"),
    .stream_kind = CAPTURE_STREAM_ASYNC_SPANS,
    .is_span = true, .is_async = true, .has_duration = true,
  },
  [CAPTURE_EVENT_COUNTER] = {
    .name = "counter", .label = N_ ("counter"), .title = N_ ("Counters"), .json_key = "counters",
    .stream_kind = CAPTURE_STREAM_SIGNALS,
    .is_signal = true, .has_value = true,
  },
  [CAPTURE_EVENT_MARK] = {
    .name = "mark", .label = N_ ("mark"), .title = N_ ("Marks"), .json_key = "marks",
    .stream_kind = CAPTURE_STREAM_SIGNALS,
    .is_signal = true, .is_instant = true,
  },
  [CAPTURE_EVENT_FRAME] = {
    .name = "frame", .label = N_ ("frame"), .title = N_ ("Frames"), .json_key = "frames",
    .stream_kind = CAPTURE_STREAM_SIGNALS,
    .is_signal = true, .has_duration = true, .has_budget = true,
  },
  [CAPTURE_EVENT_LOG] = {
    .name = "log", .label = N_ ("log channel"), .title = N_ ("Log channels"), .json_key = "logs",
    .stream_kind = CAPTURE_STREAM_SIGNALS,
    .is_signal = true, .is_instant = true, .has_text = true,
  },
  [CAPTURE_EVENT_STACK_FRAME] = {
    .name = "stack_frame", .label = N_ ("sampled function"), .title = N_ ("Sampled functions"),
    .stream_kind = CAPTURE_STREAM_SAMPLES, .is_nested = true,
  },
  [CAPTURE_EVENT_SAMPLE] = {
    .name = "sample", .label = N_ ("sample"), .title = N_ ("Samples"),
    .stream_kind = CAPTURE_STREAM_SAMPLES, .is_nested = true,
  },
  [CAPTURE_EVENT_THREAD_STATE] = {
    .name = "thread_state", .label = N_ ("thread state"), .title = N_ ("Thread states"),
    .stream_kind = CAPTURE_STREAM_THREAD_STATES, .is_nested = true,
  },
  [CAPTURE_EVENT_STALL] = {
    .name = "stall", .label = N_ ("stall"), .title = N_ ("Stalls"),
    .stream_kind = CAPTURE_STREAM_THREAD_STATES, .is_nested = true,
  },
  [CAPTURE_EVENT_TASK] = {
    .name = "task", .label = N_ ("task"), .title = N_ ("Tasks"),
    .stream_kind = CAPTURE_STREAM_ASYNC_SPANS,
    .is_span = true, .is_async = true, .has_duration = true,
  },
  [CAPTURE_EVENT_TASK_RUN] = {
    .name = "task_run", .label = N_ ("task run"), .title = N_ ("Task runs"),
    .stream_kind = CAPTURE_STREAM_ZONES, .is_nested = true, .has_duration = true,
  },
  [CAPTURE_N_EVENT_KINDS] = {
    .name = "unknown", .label = N_ ("unknown"), .title = N_ ("Unknown events"),
    .stream_kind = CAPTURE_STREAM_SIGNALS,
  },
};
/* clang-format on */
