#include "capture-pixel-columns-private.h"

#include "format/capture-span-attributes.h"

CapturePixelGrid
capture_pixel_grid_make (int64_t from_ns, int64_t to_ns, guint width_px)
{
  CapturePixelGrid self = { .from_ns = CLAMP (from_ns, -CAPTURE_MAX_TIME_NS, CAPTURE_MAX_TIME_NS),
                            .width_px = CLAMP (width_px, 1, 1 << 20) };

  self.to_ns = CLAMP (to_ns, self.from_ns, CAPTURE_MAX_TIME_NS);
  self.pixel_ns = (double) MAX (self.to_ns - self.from_ns, 1) / self.width_px;
  self.pixels_per_ns = 1 / self.pixel_ns;
  self.max_narrow_ns = (int64_t) (CAPTURE_MAX_NARROW_PX * self.pixel_ns);

  return self;
}

static guint
count_cells (const CapturePixelGrid *grid)
{
  return 1 + 2 * (grid->width_px + 2);
}

/* Sorts and merges the bars. They arrive out of order in a row that has several streams, or async spans. */
static void
compact_bars (CapturePixelColumns *self, const CapturePixelGrid *grid)
{
  g_autofree guint *numbers = g_new0 (guint, count_cells (grid));
  g_autofree CaptureBar *unsorted = self->bars;
  guint n_unsorted = self->n_bars;

  for (guint i = 0; i < n_unsorted; i++)
    {
      guint *number = &numbers[capture_pixel_grid_get_cell (grid, &unsorted[i])];

      if (*number == 0)
        *number = i + 1;
      else
        capture_bar_merge (&unsorted[*number - 1], &unsorted[i]);
    }

  *self =
      (CapturePixelColumns){ .n_allocated = MIN (n_unsorted, count_cells (grid)), .pauses = self->pauses };
  self->bars = g_new (CaptureBar, self->n_allocated);
  for (guint cell = 1; cell < count_cells (grid); cell += 2)
    {
      const guint *pair = &numbers[cell];
      guint first =
          pair[0] != 0 && pair[1] != 0 && unsorted[pair[1] - 1].start_ns < unsorted[pair[0] - 1].start_ns;

      if (pair[first] != 0)
        self->bars[self->n_bars++] = unsorted[pair[first] - 1];
      if (pair[!first] != 0)
        self->bars[self->n_bars++] = unsorted[pair[!first] - 1];
    }
}

void
capture_pixel_columns_append (CapturePixelColumns *self,
                              const CapturePixelGrid *grid,
                              const CaptureBar *bar,
                              guint cell)
{
  if (self->n_bars >= 2 * count_cells (grid))
    compact_bars (self, grid);

  self->is_unsorted |= self->n_bars > 0 && (self->last_cell == 0 || cell <= self->last_cell ||
                                            bar->start_ns < self->bars[self->n_bars - 1].start_ns);

  if (self->n_bars == self->n_allocated)
    {
      self->n_allocated = MAX (2 * self->n_allocated, 64);
      self->bars = g_renew (CaptureBar, self->bars, self->n_allocated);
    }

  self->bars[self->n_bars++] = *bar;
  self->last_cell = cell;

  /* The factor keeps this below the boundary despite rounding errors. */
  self->last_column_end_ns =
      cell % 2 == 1 ? grid->from_ns + (int64_t) ((double) (cell >> 1) * grid->pixel_ns * (1 - 1e-12)) : 0;
}

static GArray *
get_pauses (CapturePixelColumns *self)
{
  if (self->pauses == nullptr)
    self->pauses = g_array_new (false, false, sizeof (CapturePause));

  return self->pauses;
}

/* A row has more only if many tasks share it, and they then cover each other. */
constexpr guint MAX_SUSPENSIONS_PER_ROW = 4096;

void
capture_pixel_columns_add_pauses (CapturePixelColumns *self,
                                  const CapturePixelGrid *grid,
                                  const CaptureSpans *spans,
                                  uint32_t index)
{
  GArray *pauses = get_pauses (self);
  guint n_kept = pauses->len;

  capture_spans_list_pauses (spans, index, (int64_t) ceil (grid->pixel_ns), pauses);
  if (n_kept < MAX_SUSPENSIONS_PER_ROW)
    capture_spans_list_suspensions (spans, index, capture_spans_get_end (spans, index, grid->to_ns),
                                    (int64_t) ceil (grid->pixel_ns), pauses);
  for (guint i = n_kept; i < pauses->len; i++)
    {
      CapturePause pause = g_array_index (pauses, CapturePause, i);

      if (pause.from_ns <= grid->to_ns && pause.to_ns >= grid->from_ns)
        g_array_index (pauses, CapturePause, n_kept++) = pause;
    }

  g_array_set_size (pauses, n_kept);
}

void
capture_pixel_columns_merge (CapturePixelColumns *self,
                             const CapturePixelGrid *grid,
                             CapturePixelColumns *other)
{
  for (guint i = 0; i < other->n_bars; i++)
    capture_pixel_columns_add (self, grid, &other->bars[i]);
  if (other->pauses != nullptr)
    g_array_append_vals (get_pauses (self), other->pauses->data, other->pauses->len);

  capture_pixel_columns_clear (other);
}

void
capture_pixel_columns_finish (CapturePixelColumns *self,
                              const CapturePixelGrid *grid,
                              GArray **bars,
                              GArray **pauses)
{
  if (self->is_unsorted)
    compact_bars (self, grid);

  *bars = g_array_append_vals (g_array_new (false, false, sizeof (CaptureBar)), self->bars, self->n_bars);
  *pauses = g_array_ref (get_pauses (self));
  capture_pixel_columns_clear (self);
}

void
capture_pixel_columns_clear (CapturePixelColumns *self)
{
  g_free (self->bars);
  g_clear_pointer (&self->pauses, g_array_unref);
  *self = (CapturePixelColumns){ 0 };
}
