/* Implements capture-trace-warnings.h. */
#include "capture-trace-warnings.h"

#include "capture-trace-internal.h"

/* Files of release 1.0 store a warning as English text, without a code. */
static const struct
{
  const char *phrase;
  CaptureDiagnosticCode code;
} uncoded_warnings[] = {
  { "were dropped for lack of room", CAPTURE_DIAGNOSTIC_VALUES_DROPPED },
  { "so that lacked some records", CAPTURE_DIAGNOSTIC_SNAPSHOT_INCOMPLETE },
  { "so some had to wait", CAPTURE_DIAGNOSTIC_DESCRIPTOR_LIMIT },
  { "The recording ends early.", CAPTURE_DIAGNOSTIC_WRITE_FAILED },
  { "” is cut short", CAPTURE_DIAGNOSTIC_FILE_TRUNCATED },
  { "” is damaged", CAPTURE_DIAGNOSTIC_FILE_CORRUPT },
  { "so its records are left out", CAPTURE_DIAGNOSTIC_RAW_UNKNOWN_CLOCK },
  { "ran on unrecorded", CAPTURE_DIAGNOSTIC_RAW_WRITE_FAILED },
  { "because it cannot map its buffer", CAPTURE_DIAGNOSTIC_BUFFER_MAP_FAILED },
  { "because its clock cannot be read", CAPTURE_DIAGNOSTIC_CLOCK_UNREADABLE },
  { "made no sense, and were skipped", CAPTURE_DIAGNOSTIC_RECORDS_CORRUPT },
  { "is recording itself to", CAPTURE_DIAGNOSTIC_PROCESS_SELF_RECORDING },
  { "is already being recorded", CAPTURE_DIAGNOSTIC_PROCESS_BUSY },
  { "Only the surroundings of", CAPTURE_DIAGNOSTIC_TRIGGER_SUMMARY },
  { "lost in the whole recording", CAPTURE_DIAGNOSTIC_TRIGGER_SPANS_LOST },
};

static CaptureDiagnosticCode
infer_code (const CaptureDiagnostic *diagnostic)
{
  CaptureDiagnosticCode code = capture_diagnostic_get_code (diagnostic);
  g_autofree char *text = code == CAPTURE_DIAGNOSTIC_TEXT ? capture_diagnostic_format (diagnostic) : nullptr;

  for (guint i = 0; text != nullptr && i < G_N_ELEMENTS (uncoded_warnings); i++)
    if (strstr (text, uncoded_warnings[i].phrase) != nullptr)
      return uncoded_warnings[i].code;

  return code;
}

bool
capture_trace_has_warning (CaptureTrace *self, CaptureDiagnosticCode code)
{
  g_autoptr (GArray) warnings = capture_catalog_list_warnings (self->catalog);

  for (guint i = 0; i < warnings->len; i++)
    {
      const CaptureDiagnostic *diagnostic = g_array_index (warnings, CaptureWarning, i).diagnostic;

      if (diagnostic != nullptr && infer_code (diagnostic) == code)
        return true;
    }

  return false;
}

static bool
reports_missing_records (const CaptureDiagnostic *diagnostic)
{
  switch (infer_code (diagnostic))
    {
    case CAPTURE_DIAGNOSTIC_WRITE_FAILED:
    case CAPTURE_DIAGNOSTIC_FILE_TRUNCATED:
    case CAPTURE_DIAGNOSTIC_FILE_CORRUPT:
    case CAPTURE_DIAGNOSTIC_RECORDS_CORRUPT:
    case CAPTURE_DIAGNOSTIC_RAW_UNKNOWN_CLOCK:
    case CAPTURE_DIAGNOSTIC_RAW_WRITE_FAILED:
    case CAPTURE_DIAGNOSTIC_BUFFER_MAP_FAILED:
    case CAPTURE_DIAGNOSTIC_CLOCK_UNREADABLE:
    case CAPTURE_DIAGNOSTIC_PROCESS_SELF_RECORDING:
    case CAPTURE_DIAGNOSTIC_SEGMENT_TOO_NEW:
    case CAPTURE_DIAGNOSTIC_SEGMENT_CORRUPT:
    case CAPTURE_DIAGNOSTIC_PROCESS_BUSY:
    case CAPTURE_DIAGNOSTIC_SEGMENT_MAP_FAILED:
    case CAPTURE_DIAGNOSTIC_DESCRIPTOR_LIMIT:
    case CAPTURE_DIAGNOSTIC_PROCESS_NOT_RECORDED:
    case CAPTURE_DIAGNOSTIC_PROCESS_FOUND_LATE:
    case CAPTURE_DIAGNOSTIC_PROCESS_NOT_REGISTERED:
    case CAPTURE_DIAGNOSTIC_MORE_CHILDREN_NOT_REGISTERED:
    case CAPTURE_DIAGNOSTIC_RAW_SIDECAR_MISSING:
    case CAPTURE_DIAGNOSTIC_VALUES_DROPPED:
    case CAPTURE_DIAGNOSTIC_SNAPSHOT_INCOMPLETE:
    case CAPTURE_DIAGNOSTIC_UNKNOWN_PROBE_KIND:
    case CAPTURE_DIAGNOSTIC_TRIGGER_SPANS_LOST:
    case CAPTURE_DIAGNOSTIC_CHROME_INVALID_EVENT:
    case CAPTURE_DIAGNOSTIC_CHROME_INVALID_DURATION:
    case CAPTURE_DIAGNOSTIC_CHROME_INVALID_TIME:
    case CAPTURE_DIAGNOSTIC_SPEEDSCOPE_INCOMPLETE_EVENT:
    case CAPTURE_DIAGNOSTIC_SPEEDSCOPE_TIME_OUT_OF_RANGE:
    case CAPTURE_DIAGNOSTIC_PERFETTO_CHROME_EVENTS_SKIPPED:
    case CAPTURE_DIAGNOSTIC_PERFETTO_STATE_LOST:
    case CAPTURE_DIAGNOSTIC_PERFETTO_NO_TIMESTAMP:
    case CAPTURE_DIAGNOSTIC_PERFETTO_PACKETS_LOST:
    case CAPTURE_DIAGNOSTIC_PERFETTO_BUFFER_OVERFLOW:
      return true;
    default:
      return capture_diagnostic_get_class (diagnostic) == CAPTURE_DIAGNOSTIC_CLASS_CORRUPTION;
    }
}

bool
capture_trace_is_incomplete (CaptureTrace *self)
{
  g_autoptr (GArray) warnings = capture_catalog_list_warnings (self->catalog);

  for (guint i = 0; i < warnings->len; i++)
    {
      const CaptureDiagnostic *diagnostic = g_array_index (warnings, CaptureWarning, i).diagnostic;

      if (diagnostic != nullptr && reports_missing_records (diagnostic))
        return true;
    }

  return false;
}
