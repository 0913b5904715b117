#include "config.h"

#include "pv-row-painter-private.h"

#include "base/capture-text.h"
#include "format/capture-event-class.h"
#include "session/core/pv-describe.h"

#include "pv-paint-samples.h"
#include "pv-paint-states.h"

/* Async spans fill their rows from the top, so the lower rows are used only in bursts. At full height they
 * would take the space of several lanes for the whole trace. */
constexpr guint MAX_FULL_ASYNC_ROWS = 4;
constexpr guint MAX_FULL_TRACK_ROWS = 16;

#define NO_VALUE "–"

static int
get_span_row_height (const PvMetrics *metrics, guint n_rows)
{
  return n_rows > 1 ? metrics->row_height : metrics->bar_height + PV_ROW_GAP;
}

/* The full height of a lane, for a chart or for the markers above the bars. */
static int
get_signal_row_height (const PvMetrics *metrics, guint n_rows)
{
  return metrics->lane_height - 2 * PV_LANE_PADDING - 1 + PV_ROW_GAP;
}

/* The height of one line of small text. */
static int
get_observed_row_height (const PvMetrics *metrics, guint n_rows)
{
  return metrics->row_height + 1;
}

static void
paint_state_row (PvPainter *painter, cairo_t *cr, const PvRowData *row)
{
  pv_paint_states (painter, cr, &row->box, row->estimate_palette->stats, row->all_bars, row->lane_id);
}

static void
paint_sample_row (PvPainter *painter, cairo_t *cr, const PvRowData *row)
{
  pv_paint_sampled_frames (painter, cr, &row->box, row->bars, row->estimate_palette);
}

static void
paint_span_row (PvPainter *painter, cairo_t *cr, const PvRowData *row)
{
  pv_paint_spans (painter, cr, &row->box, row->bars, row->pauses,
                  &(PvSpanStyle){ pv_event_get_color (row->lane->event) });
}

static void
paint_track_row (PvPainter *painter, cairo_t *cr, const PvRowData *row)
{
  pv_paint_spans (painter, cr, &row->box, row->bars, row->pauses, &(PvSpanStyle){ .palette = row->palette });
}

static void
paint_span_swatch (PvPainter *painter, cairo_t *cr, double x, double y, double size)
{
  pv_add_rounded_rectangle (cr, x, y, size, size, 2.5);
  cairo_fill (cr);
}

static void
paint_frame_swatch (PvPainter *painter, cairo_t *cr, double x, double y, double size)
{
  pv_color_set_source (cr, painter->theme->neutral, 1);
  paint_span_swatch (painter, cr, x, y, size);
}

static void
paint_counter_swatch (PvPainter *painter, cairo_t *cr, double x, double y, double size)
{
  cairo_rectangle (cr, x, y + size / 2, size, size / 2);
  pv_fill_rectangle (cr, x + size / 2, y, size / 2, size / 2);
}

static void
format_count_label (const CaptureFigures *metrics, PvLaneLabel *label)
{
  label->columns[PV_N_LABEL_COLUMNS - 1] =
      capture_text_format_count (metrics != nullptr ? metrics->count : 0);
}

static void
format_duration_label (const CaptureFigures *metrics, PvLaneLabel *label)
{
  bool has_spans = metrics != nullptr && metrics->count > 0;

  label->columns[0] =
      has_spans ? capture_text_format_duration ((double) metrics->min_ns) : g_strdup (NO_VALUE);
  label->columns[1] = has_spans ? capture_text_format_duration (metrics->mean_ns) : g_strdup (NO_VALUE);
  label->columns[2] =
      has_spans ? capture_text_format_duration ((double) metrics->max_ns) : g_strdup (NO_VALUE);
  format_count_label (metrics, label);
}

static void
format_value_label (const CaptureFigures *metrics, PvLaneLabel *label)
{
  label->summary = metrics != nullptr ? pv_describe_counter (metrics) : g_strdup (NO_VALUE);
}

/* Indexed like capture_event_classes: the last row is for unknown kinds. */
/* clang-format off */
static const PvRowPainter row_painters[CAPTURE_N_EVENT_KINDS + 1] = {
  [CAPTURE_EVENT_ZONE] = {
    .get_row_height = get_span_row_height, .supports_thin_rows = true,
    .paint_row = paint_span_row,
    .paint_swatch = paint_span_swatch, .format_label = format_duration_label,
  },
  [CAPTURE_EVENT_FREE] = {
    .get_row_height = get_span_row_height, .supports_thin_rows = true, .max_full_rows = MAX_FULL_ASYNC_ROWS,
    .paint_row = paint_span_row,
    .paint_swatch = paint_span_swatch, .format_label = format_duration_label,
  },
  [CAPTURE_EVENT_COUNTER] = {
    .get_row_height = get_signal_row_height,
    .paint_row = pv_paint_counter_row, .paints_hover = true,
    .paint_swatch = paint_counter_swatch, .format_label = format_value_label,
  },
  [CAPTURE_EVENT_MARK] = {
    .get_row_height = get_signal_row_height,
    .paint_row = pv_paint_mark_row, .paints_hover = true,
    .paint_swatch = pv_paint_mark_swatch, .format_label = format_count_label,
  },
  [CAPTURE_EVENT_FRAME] = {
    .get_row_height = get_signal_row_height,
    .paint_row = pv_paint_frame_row, .paints_hover = true,
    .paint_swatch = paint_frame_swatch, .format_label = format_duration_label,
  },
  [CAPTURE_EVENT_LOG] = {
    .get_row_height = get_signal_row_height,
    .paint_row = pv_paint_log_row, .paints_hover = true,
    .paint_swatch = pv_paint_log_swatch, .format_label = format_count_label,
  },
  [CAPTURE_EVENT_STACK_FRAME] = {
    .get_row_height = get_observed_row_height,
    .paint_row = paint_sample_row,
    .paint_swatch = paint_span_swatch, .format_label = format_count_label,
  },
  [CAPTURE_EVENT_SAMPLE] = {
    .get_row_height = get_observed_row_height,
    .paint_row = paint_sample_row,
    .paint_swatch = paint_span_swatch, .format_label = format_count_label,
  },
  [CAPTURE_EVENT_THREAD_STATE] = {
    .get_row_height = get_observed_row_height,
    .paint_row = paint_state_row,
    .paint_swatch = paint_span_swatch, .format_label = format_count_label,
  },
  [CAPTURE_EVENT_STALL] = {
    .get_row_height = get_observed_row_height,
    .paint_row = paint_state_row,
    .paint_swatch = paint_span_swatch, .format_label = format_count_label,
  },
  [CAPTURE_EVENT_TASK] = {
    .get_row_height = get_span_row_height, .supports_thin_rows = true, .max_full_rows = MAX_FULL_TRACK_ROWS,
    .paint_row = paint_track_row,
    .paint_swatch = paint_span_swatch, .format_label = format_duration_label,
  },
  [CAPTURE_EVENT_TASK_RUN] = {
    .get_row_height = get_span_row_height, .supports_thin_rows = true,
    .paint_row = paint_span_row,
    .paint_swatch = paint_span_swatch, .format_label = format_duration_label,
  },
  [CAPTURE_N_EVENT_KINDS] = {
    .get_row_height = get_span_row_height,
    .paint_row = paint_span_row,
    .paint_swatch = paint_span_swatch, .format_label = format_count_label,
  },
};
/* clang-format on */

const PvRowPainter *
pv_row_painter_get (const CaptureEvent *event)
{
  return pv_row_painter_get_for_kind (event->kind);
}

const PvRowPainter *
pv_row_painter_get_for_kind (CaptureEventKind kind)
{
  return &row_painters[capture_event_kind_get_class (kind) - capture_event_classes];
}
