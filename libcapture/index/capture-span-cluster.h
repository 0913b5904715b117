/* A span cluster represents adjacent spans of one row. It records its widest gap, so it draws exactly like
 * its spans whenever a pixel is wider than that.
 *
 * A row is the spans of a stream that have one event and level, or the zones at one depth. */
#pragma once

#include "format/capture-spans.h"
#include "format/capture-task-attributes.h"

typedef struct
{
  CaptureBar bar;
  int64_t widest_gap_ns; /* an upper bound */
} CaptureSpanCluster;

/* A row is identified by a key. An event's keys are adjacent, and all precede the depth keys. */
#define CAPTURE_FIRST_DEPTH_ROW_KEY (1U << 31)
#define CAPTURE_NO_ROW_KEY G_MAXUINT32

static inline uint32_t
capture_get_event_row_key (uint32_t event, uint32_t level)
{
  /* Deeper recursion is not drawn: it lies within a span that is. */
  return level < CAPTURE_LANE_MAX_ROWS && event < CAPTURE_FIRST_DEPTH_ROW_KEY / CAPTURE_LANE_MAX_ROWS
             ? event * CAPTURE_LANE_MAX_ROWS + level
             : CAPTURE_NO_ROW_KEY;
}

static inline uint32_t
capture_get_depth_row_key (uint32_t depth)
{
  return CAPTURE_FIRST_DEPTH_ROW_KEY | depth;
}

constexpr uint32_t CAPTURE_MAX_TRACK_DEPTHS = 16;

/* The row of the spans at @depth in the tasks of @event that have @level. In an async stream these take the
 * place of the depth keys. */
static inline uint32_t
capture_get_track_row_key (uint32_t event, uint32_t level, uint32_t depth)
{
  return depth < CAPTURE_MAX_TRACK_DEPTHS && event < (1U << 22)
             ? capture_get_depth_row_key (
                   ((event + 1) * CAPTURE_LANE_MAX_ROWS + level) * CAPTURE_MAX_TRACK_DEPTHS + depth)
             : CAPTURE_NO_ROW_KEY;
}

/* Returns the key of the row that @call_path has besides its event's. */
static inline uint32_t
capture_call_path_get_depth_row_key (const CaptureCallPath *call_path)
{
  const CaptureSite *site = call_path->site;

  return capture_site_is_in_task (site)
             ? capture_get_track_row_key (capture_site_get_task_site (site)->event->id, call_path->level,
                                          site->depth)
             : capture_get_depth_row_key (call_path->depth);
}

static inline void
capture_bar_merge (CaptureBar *self, const CaptureBar *other)
{
  if (other->longest_ns > self->longest_ns)
    {
      self->longest_ns = other->longest_ns;
      self->longest_start_ns = other->longest_start_ns;
      self->event = other->event;
    }

  self->start_ns = MIN (self->start_ns, other->start_ns);
  self->end_ns = MAX (self->end_ns, other->end_ns);
  self->busy_ns = MIN (self->busy_ns + other->busy_ns, CAPTURE_MAX_TIME_NS);
  self->n_spans += other->n_spans;
  self->flags |= other->flags;
  self->min_value = MIN (self->min_value, other->min_value);
  self->max_value = MAX (self->max_value, other->max_value);
}

/* The criteria for keeping clusters separate. */
typedef struct
{
  int64_t detail_ns;            /* a pixel of this width would distinguish them */
  int64_t max_cluster_ns;       /* merged, they would exceed this length; lets shading follow the load */
  int64_t max_value_cluster_ns; /* the same limit where a counter's value changes */
} CaptureResolution;

/* Merges @next into @self, unless @resolution keeps them separate. */
bool capture_span_cluster_try_merge (CaptureSpanCluster *self,
                                     const CaptureSpanCluster *next,
                                     const CaptureResolution *resolution);

/* Coarsens @resolution until at most @n_details boundaries are due to gaps or long spans, and merges the
 * other clusters in place. Returns the new count. */
guint capture_span_clusters_reduce (CaptureSpanCluster *clusters,
                                    guint n_clusters,
                                    guint n_details,
                                    CaptureResolution *resolution);

void capture_put_span_clusters (CaptureBuffer *out,
                                uint32_t row_key,
                                const CaptureSpanCluster *clusters,
                                guint n_clusters,
                                int64_t base_ns);

/* Appends all clusters in @in to @clusters. Returns false if it is malformed. */
bool capture_get_span_clusters (CaptureCursor in, uint32_t row_key, GArray *clusters, int64_t base_ns);
