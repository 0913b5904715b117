#include "config.h"

#include "pv-lane-bands-private.h"

#include <math.h>

#include "query/capture-processes.h"

#include "pv-row-painter-private.h"

#define FLAME_ROW_GAP 1
#define THIN_ROW_HEIGHT 6

/* A flame chart has full rows for its common stacks, and thin ones for the deeper stacks. */
constexpr guint MAX_FULL_SAMPLE_ROWS = 40;
constexpr guint MAX_SAMPLE_ROWS = 128;
constexpr int THIN_SAMPLE_ROW_HEIGHT = 4;

PvBand *
pv_lane_layout_add_band (PvLaneLayout *self, int height)
{
  PvBand *band = &self->bands[self->n_bands++];

  *band = (PvBand){ .y = self->height, .height = height, .thin_row_height = THIN_ROW_HEIGHT };
  self->height += height;

  return band;
}

static guint
count_full_rows (const PvLaneLayout *self, const CaptureEvent *event, guint n_rows)
{
  const PvRowPainter *row_painter = pv_row_painter_get (event);

  /* If processes must share rows, every lane has the maximum row count, and one lane would fill the view. */
  if (n_rows == CAPTURE_LANE_MAX_ROWS && self->n_primary_processes > CAPTURE_LANE_MAX_ROWS &&
      !self->is_per_process && row_painter->supports_thin_rows)
    return 0;

  return row_painter->max_full_rows > 0 ? MIN (n_rows, row_painter->max_full_rows) : n_rows;
}

static PvBand *
add_event (const PvLayoutBuilder *builder, const CaptureEventStats *lane, guint n_rows)
{
  guint n_full_rows = count_full_rows (builder->layout, lane->event, n_rows);
  int row_height = pv_row_painter_get (lane->event)->get_row_height (builder->metrics, n_rows);
  int stack_height =
      (int) n_full_rows * row_height + (int) (n_rows - n_full_rows) * THIN_ROW_HEIGHT - PV_ROW_GAP;
  PvBand *band = pv_lane_layout_add_band (
      builder->layout, MAX (builder->metrics->lane_height, stack_height + 2 * PV_LANE_PADDING + 1));

  band->lane = lane;
  band->n_rows = n_rows;
  band->n_full_rows = n_full_rows;
  band->first_row_y = band->y + (band->height - stack_height) / 2;
  band->row_height = row_height;

  return band;
}

static void
add_zones (const PvLayoutBuilder *builder, const CaptureThread *thread, guint depth)
{
  const PvMetrics *metrics = builder->metrics;
  bool collapsed =
      pv_lane_order_has_state (builder->lane_order, PV_THREAD_LANE | thread->id, PV_LANE_COLLAPSED);
  guint n_rows = collapsed ? 1 : depth;
  int row_height = metrics->small_line_height + 2 + FLAME_ROW_GAP;
  int height = (int) n_rows * row_height +
               (pv_lanes_is_observed (builder->lanes, thread->id) ? 1 : 2) * PV_LANE_PADDING;
  PvBand *band =
      pv_lane_layout_add_band (builder->layout, collapsed ? height : MAX (height, metrics->lane_height));

  band->id = PV_THREAD_LANE | thread->id;
  band->n_rows = band->n_full_rows = n_rows;
  band->n_hidden = collapsed ? MAX (depth - 1, 1) : 0;

  /* The zones are directly above their state strip. */
  band->first_row_y = band->y + PV_LANE_PADDING +
                      (pv_lanes_is_observed (builder->lanes, thread->id) ? band->height - height : 0);
  band->row_height = row_height;
}

static PvBand *
add_states (const PvLayoutBuilder *builder, const CaptureThread *thread, bool is_first)
{
  const PvMetrics *metrics = builder->metrics;
  int strip_height =
      pv_row_painter_get_for_kind (CAPTURE_EVENT_THREAD_STATE)->get_row_height (metrics, 1) - FLAME_ROW_GAP;
  PvBand *band =
      pv_lane_layout_add_band (builder->layout, is_first ? metrics->line_height + 5 : strip_height + 6);

  band->id = PV_STATE_LANE | thread->id;
  band->n_rows = band->n_full_rows = 1;
  band->first_row_y = band->y + (band->height - strip_height) / 2;
  band->row_height = strip_height + FLAME_ROW_GAP;

  return band;
}

static void
add_samples (const PvLayoutBuilder *builder, const CaptureThread *thread, guint depth)
{
  guint n_rows = MIN (depth, MAX_SAMPLE_ROWS);
  guint n_full_rows =
      CLAMP (pv_lanes_get_activity (builder->lanes, thread->id).n_common_rows, 1, MAX_FULL_SAMPLE_ROWS);
  int row_height =
      pv_row_painter_get_for_kind (CAPTURE_EVENT_STACK_FRAME)->get_row_height (builder->metrics, n_rows);
  int height = (int) n_full_rows * row_height + (int) (n_rows - n_full_rows) * THIN_SAMPLE_ROW_HEIGHT;
  PvBand *band = pv_lane_layout_add_band (builder->layout, MAX (height, 2 * row_height) + PV_LANE_PADDING);

  band->id = PV_SAMPLE_LANE | thread->id;
  band->n_rows = n_rows;
  band->n_full_rows = n_full_rows;
  band->first_row_y = band->y;
  band->row_height = row_height;
  band->thin_row_height = THIN_SAMPLE_ROW_HEIGHT;
}

static void
add_thread (const PvLayoutBuilder *builder, const CaptureThread *thread)
{
  PvLaneLayout *self = builder->layout;
  PvBand *first = self->bands + self->n_bands;
  guint n_zone_rows = pv_lanes_get_n_rows (builder->lanes, PV_THREAD_LANE | thread->id);
  guint n_sample_rows = pv_lanes_get_n_rows (builder->lanes, PV_SAMPLE_LANE | thread->id);
  bool is_observed = pv_lanes_is_observed (builder->lanes, thread->id);

  if (n_zone_rows > 0 || !is_observed)
    add_zones (builder, thread, MAX (n_zone_rows, 1));

  PvBand *states = is_observed ? add_states (builder, thread, n_zone_rows == 0) : nullptr;
  if (n_sample_rows > 0 &&
      pv_lane_order_shows_samples (builder->lane_order, thread->id,
                                   pv_lanes_prefers_flame_chart (builder->lanes, thread->id)))
    add_samples (builder, thread, n_sample_rows);
  else if (states != nullptr)
    states->n_hidden = n_sample_rows;

  for (PvBand *band = first; band < self->bands + self->n_bands; band++)
    {
      band->thread = thread;
      band->owner = self->stats->processes[thread->process];
      band->shows_name = band == first;
      band->is_continued = band + 1 < self->bands + self->n_bands;
    }
}

void
pv_layout_builder_add_lane (const PvLayoutBuilder *builder, guint id, bool has_heading)
{
  PvLaneLayout *self = builder->layout;
  PvBand *band = self->bands + self->n_bands;
  const CaptureProcess *owner;
  const CaptureEventStats *event = pv_lanes_get_event (builder->lanes, id, &owner);

  if (event != nullptr)
    {
      add_event (builder, event, MAX (pv_lanes_get_n_rows (builder->lanes, id), 1));
      band->id = id;
      band->owner = owner;
    }
  else if (pv_lane_is_thread (id))
    add_thread (builder, self->stats->threads[pv_lane_get_thread (id)]->thread);
  else
    return;

  band->shows_owner =
      !has_heading && band->owner != nullptr &&
      (self->n_primary_processes > 1 || !capture_stats_is_primary_process (self->stats, band->owner));
}

int
pv_band_get_bar_y (const PvBand *self, guint row)
{
  guint n_full_rows = MIN (row, self->n_full_rows);

  return self->first_row_y + (int) n_full_rows * self->row_height +
         (int) (row - n_full_rows) * self->thin_row_height;
}

int
pv_band_get_bar_height (const PvBand *self, guint row)
{
  return pv_band_get_bar_y (self, row + 1) - pv_band_get_bar_y (self, row) -
         (self->thread != nullptr ? FLAME_ROW_GAP : PV_ROW_GAP);
}

guint
pv_band_get_row_at (const PvBand *self, double y)
{
  double depth = y - self->first_row_y + PV_ROW_GAP / 2.0;
  double thin_depth = depth - (double) self->n_full_rows * self->row_height;
  double row =
      thin_depth < 0 ? depth / self->row_height : self->n_full_rows + thin_depth / self->thin_row_height;

  return (guint) CLAMP (floor (row), 0, self->n_rows - 1);
}
