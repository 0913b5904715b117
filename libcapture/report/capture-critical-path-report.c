/* Implements capture-critical-path-report.h. */
#include "config.h"

#include "capture-critical-path-report.h"

#include "base/capture-table.h"
#include "base/capture-text.h"
#include "capture-report-causes.h"

#include <glib/gi18n-lib.h>

constexpr guint MAX_SEGMENT_ROWS = 16;

void
capture_report_write_critical_path (CaptureTrace *trace, const GArray *path, FILE *out)
{
  static const CaptureColumn columns[] = {
    { nullptr, CAPTURE_ALIGN_LEFT },
    { nullptr, CAPTURE_ALIGN_RIGHT },
    { nullptr, CAPTURE_ALIGN_LEFT },
    { nullptr, CAPTURE_ALIGN_LEFT },
  };
  int64_t remainder_ns;

  if (path == nullptr)
    return;

  g_autoptr (CaptureTable) table = capture_table_new (columns, G_N_ELEMENTS (columns));
  g_autoptr (GArray) rows = capture_critical_path_select_rows (path, MAX_SEGMENT_ROWS, &remainder_ns);
  g_autofree char *summary = capture_describe_critical_path (trace, path);

  for (guint i = 0; i < rows->len + (remainder_ns > 0); i++)
    {
      const CapturePathRow *row = i < rows->len ? &g_array_index (rows, CapturePathRow, i) : nullptr;
      const CapturePathSegment *segment = row != nullptr ? row->longest : nullptr;
      int64_t time_ns = row != nullptr ? row->time_ns : remainder_ns;

      capture_table_add_row (table);
      capture_table_set (table, 0, " ");
      capture_table_take (table, 1, capture_text_format_duration ((double) time_ns));
      if (segment != nullptr)
        capture_table_take (table, 2, capture_describe_segment_owner (trace, segment));
      capture_table_take (table, 3,
                          segment != nullptr ? capture_describe_segment (trace, segment)
                                             : g_strdup (_ ("(other)")));
    }

  capture_report_write_line (out, _ ("   Critical path: %s"), summary);
  capture_table_write (table, out);
}

static void
add_step (CaptureJsonWriter *json, const CaptureStats *stats, const CapturePathStep *step)
{
  const CaptureStall *stall = step->stall != nullptr ? step->stall : &(CaptureStall){};

  capture_json_add_string (json, "kind", capture_segment_kind_get_name (step->kind));
  capture_report_add_json_thread (json, stats,
                                  step->kind != CAPTURE_SEGMENT_SUSPENDED ? step->thread : CAPTURE_NO_THREAD);
  capture_report_add_json_event (json, "zone", step->zone);
  capture_json_add_string (json, "syscall", stall->syscall);
  capture_json_add_string (json, "path", stall->path);
  capture_json_add_string (json, "lock", stall->lock_name);
}

static void
add_segment (CaptureJsonWriter *json, const CaptureStats *stats, const CapturePathSegment *segment)
{
  capture_json_break_line (json, 4);
  capture_json_begin_object (json, nullptr);
  capture_json_add_int (json, "start_ns", segment->from_ns);
  capture_json_add_int (json, "end_ns", segment->to_ns);
  add_step (json, stats, &segment->step);
  if (segment->is_in_task)
    capture_json_add_uint (json, "task", segment->task_id);
  else
    capture_json_add_null (json, "task");

  if (segment->source.thread != CAPTURE_NO_THREAD)
    {
      capture_json_begin_object (json, "source");
      add_step (json, stats, &segment->source);
      capture_json_end_object (json);
    }
  else
    capture_json_add_null (json, "source");
  capture_json_end_object (json);
}

void
capture_report_add_json_critical_path (CaptureJsonWriter *json, const CaptureStats *stats, const GArray *path)
{
  if (path == nullptr)
    return;

  g_autofree char *summary = capture_describe_critical_path (capture_stats_get_trace (stats), path);

  capture_json_break_line (json, 3);
  capture_json_begin_object (json, "critical_path");
  capture_json_add_string (json, "summary", summary);
  capture_json_begin_array (json, "segments");
  for (guint i = 0; i < path->len; i++)
    add_segment (json, stats, &g_array_index (path, CapturePathSegment, i));
  capture_json_end_array (json);
  capture_json_end_object (json);
}
