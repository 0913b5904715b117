/* Merges one row's spans and clusters, in any order, into at most two bars per pixel column: one for the
 * narrow spans that start in it, and one for the wide. Not thread-safe: each worker fills its own, and
 * they are then merged. */
#pragma once

#include "index/capture-span-cluster.h"

/* Spans up to this wide are indistinguishable from their neighbours. */
#define CAPTURE_MAX_NARROW_PX 2

typedef struct
{
  int64_t from_ns;
  int64_t to_ns;
  int64_t max_narrow_ns;
  double pixel_ns;
  double pixels_per_ns;
  guint width_px;
} CapturePixelGrid;

CapturePixelGrid capture_pixel_grid_make (int64_t from_ns, int64_t to_ns, guint width_px);

/* A zeroed row is empty. */
typedef struct
{
  CaptureBar *bars;
  guint n_bars;
  guint n_allocated;
  guint last_cell;
  int64_t last_column_end_ns; /* rounded down; 0 unless the last bar is a narrow one */
  bool is_unsorted;           /* a cell may have several bars, or they are out of order */
  GArray *pauses;             /* or nullptr */
} CapturePixelColumns;

void capture_pixel_columns_append (CapturePixelColumns *self,
                                   const CapturePixelGrid *grid,
                                   const CaptureBar *bar,
                                   guint cell);

/* Adds the pauses of a span that are at least a pixel wide. */
void capture_pixel_columns_add_pauses (CapturePixelColumns *self,
                                       const CapturePixelGrid *grid,
                                       const CaptureSpans *spans,
                                       uint32_t index);

/* Moves all that @other holds into @self. */
void capture_pixel_columns_merge (CapturePixelColumns *self,
                                  const CapturePixelGrid *grid,
                                  CapturePixelColumns *other);

/* Returns the CaptureBar entries, by start, and the CapturePause entries, and leaves the row empty. */
void capture_pixel_columns_finish (CapturePixelColumns *self,
                                   const CapturePixelGrid *grid,
                                   GArray **bars,
                                   GArray **pauses);
void capture_pixel_columns_clear (CapturePixelColumns *self);

/* There are two cells per column, numbered from 1. Column 0 is for bars that start before the range. */
static inline guint
capture_pixel_grid_get_cell (const CapturePixelGrid *self, const CaptureBar *bar)
{
  guint column = bar->start_ns < self->from_ns
                     ? 0
                     : 1 + (guint) ((double) (bar->start_ns - self->from_ns) * self->pixels_per_ns);

  return 1 + 2 * column + (bar->longest_ns > self->max_narrow_ns);
}

/* @bar must not start after the range. */
static inline void
capture_pixel_columns_add (CapturePixelColumns *self, const CapturePixelGrid *grid, const CaptureBar *bar)
{
  guint cell = capture_pixel_grid_get_cell (grid, bar);

  if (cell == self->last_cell && bar->start_ns >= self->bars[self->n_bars - 1].start_ns)
    capture_bar_merge (&self->bars[self->n_bars - 1], bar);
  else
    capture_pixel_columns_append (self, grid, bar, cell);
}

/* The fast path of capture_pixel_columns_add() for a plain span. Returns false, changing nothing, if it does
 * not apply. */
static inline bool
capture_pixel_columns_try_add (CapturePixelColumns *self, int64_t start_ns, int64_t end_ns)
{
  CaptureBar *last;

  if (start_ns >= self->last_column_end_ns)
    return false;

  last = &self->bars[self->n_bars - 1];
  if (start_ns < last->end_ns || end_ns - start_ns > last->longest_ns)
    return false;

  last->end_ns = end_ns;
  last->busy_ns += end_ns - start_ns;
  last->n_spans++;

  return true;
}
