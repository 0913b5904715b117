/* `report --group-by`: each event's statistics by the values of an attribute. */
#pragma once

#include "capture-report.h"

typedef enum
{
  CAPTURE_GROUPS_TABLE,
  CAPTURE_GROUPS_CSV,
  CAPTURE_GROUPS_JSON,
} CaptureGroupsFormat;

/* Fails if cancelled, or if the trace has no attribute @key; the error then lists its attributes.
 * Thread-safe, and may block on disk I/O. */
bool capture_report_write_groups (const CaptureFilteredStats *filtered,
                                  const char *key,
                                  CaptureGroupsFormat format,
                                  FILE *out,
                                  GCancellable *cancellable,
                                  GError **error);
