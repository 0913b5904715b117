/* Every row starts at a resolution of one column, which rises in rounds until no spans are merged or the
 * row no longer fits. Each round refines the smallest rows first, so a dense lane never takes detail from
 * a sparse one. */
#include "capture-html-bars-private.h"

#include <math.h>

#define MAX_WIDTH_PX (1 << 20)

/* Bounds the memory of one query. */
#define MAX_COLUMNS_PER_QUERY (1 << 23)

typedef struct
{
  const CaptureHtmlRow *source;
  GString *json;
  guint width_px;
  bool is_merged;
} Row;

typedef struct
{
  Row *row;
  Row refined;
  bool can_refine;
} Refinement;

void
capture_html_add_number (CaptureJsonWriter *json, const char *key, double value)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];

  capture_json_add_raw (json, key,
                        isfinite (value) ? g_ascii_formatd (text, sizeof text, "%.9g", value) : "null", -1);
}

/* Adds [start relative to the previous bar's, length, flags, span count, busy, longest, min, max]. Trailing
 * fields that readRow() in script.js can infer are omitted. */
static void
add_bar (CaptureJsonWriter *json, const CaptureBar *bar, int64_t last_start_ns, bool has_values)
{
  capture_json_begin_array (json, nullptr);
  capture_json_add_int (json, nullptr, bar->start_ns - last_start_ns);
  capture_json_add_int (json, nullptr, bar->end_ns - bar->start_ns);
  if (has_values || bar->n_spans > 1 || bar->flags != 0)
    {
      capture_json_add_uint (json, nullptr, has_values ? 0 : bar->flags);
      capture_json_add_uint (json, nullptr, bar->n_spans);
      capture_json_add_int (json, nullptr, has_values ? 0 : bar->busy_ns);
      capture_json_add_int (json, nullptr, has_values ? 0 : bar->longest_ns);
    }
  if (has_values)
    {
      capture_html_add_number (json, nullptr, bar->min_value);
      capture_html_add_number (json, nullptr, bar->max_value);
    }
  capture_json_end_array (json);
}

/* Stops adding elements once the JSON exceeds @max_bytes. */
static Row
encode_row (const CaptureHtmlRow *source, GArray *bars, GArray *pauses, guint width_px, gsize max_bytes)
{
  Row row = { source, g_string_new (nullptr), width_px, false };
  CaptureJsonWriter json = capture_json_writer_for_string (row.json, CAPTURE_JSON_COMPACT);
  int64_t last_start_ns = 0;

  capture_json_begin_object (&json, nullptr);
  capture_json_begin_array (&json, "bars");
  for (guint i = 0; i < bars->len && row.json->len <= max_bytes; i++)
    {
      const CaptureBar *bar = &g_array_index (bars, CaptureBar, i);

      add_bar (&json, bar, last_start_ns, source->has_values);
      last_start_ns = bar->start_ns;
      row.is_merged |= bar->n_spans > 1;
    }
  capture_json_end_array (&json);

  capture_json_begin_array (&json, "pauses");
  for (guint i = 0; i < MIN (pauses->len, width_px) && row.json->len <= max_bytes; i++)
    {
      capture_json_begin_array (&json, nullptr);
      capture_json_add_int (&json, nullptr, g_array_index (pauses, CapturePause, i).from_ns);
      capture_json_add_int (&json, nullptr, g_array_index (pauses, CapturePause, i).to_ns);
      capture_json_end_array (&json);
    }
  capture_json_end_array (&json);
  capture_json_end_object (&json);
  return row;
}

static gboolean
can_refine (const Row *row, GArray *bars)
{
  for (guint i = 0; i < bars->len; i++)
    if ((g_array_index (bars, CaptureBar, i).flags & CAPTURE_SPAN_PAUSED) != 0)
      return true;

  return row->is_merged;
}

static int
compare_sizes (gconstpointer a, gconstpointer b)
{
  gsize x = ((const Refinement *) a)->refined.json->len;
  gsize y = ((const Refinement *) b)->refined.json->len;

  return (x > y) - (x < y);
}

/* Re-queries @rows at @width_px and keeps each result that fits in @remaining_bytes. Adds the kept rows
 * that a higher resolution would improve to @refinable. */
static void
refine_rows (const CaptureStats *stats,
             CaptureLanes *lanes,
             Row **rows,
             guint n_rows,
             guint width_px,
             gsize *remaining_bytes,
             GPtrArray *refinable,
             GCancellable *cancellable)
{
  g_autofree CaptureRow *requested = g_new (CaptureRow, n_rows);
  g_autoptr (GArray) refinements = g_array_new (false, false, sizeof (Refinement));

  for (guint i = 0; i < n_rows; i++)
    requested[i] = rows[i]->source->row;
  g_autoptr (CaptureBars) bars =
      capture_lanes_query_bars (lanes, requested, n_rows, stats->from_ns, stats->to_ns, width_px,
                                CAPTURE_DETAIL_EXACT, cancellable, nullptr);
  if (bars == nullptr)
    return;

  for (guint i = 0; i < n_rows; i++)
    {
      Refinement refinement = { rows[i], encode_row (rows[i]->source, bars->rows[i], bars->pauses[i],
                                                     width_px, *remaining_bytes + rows[i]->json->len) };

      refinement.can_refine = can_refine (&refinement.refined, bars->rows[i]);
      g_array_append_val (refinements, refinement);
    }

  g_array_sort (refinements, compare_sizes);
  for (guint i = 0; i < n_rows; i++)
    {
      Refinement *refinement = &g_array_index (refinements, Refinement, i);
      gsize capacity = *remaining_bytes + refinement->row->json->len;

      if (refinement->refined.json->len > capacity)
        {
          g_string_free (refinement->refined.json, true);
          continue;
        }

      *remaining_bytes = capacity - refinement->refined.json->len;
      g_string_free (refinement->row->json, true);
      *refinement->row = refinement->refined;
      if (refinement->can_refine)
        g_ptr_array_add (refinable, refinement->row);
    }
}

double
capture_html_add_rows (CaptureJsonWriter *json,
                       const CaptureStats *stats,
                       CaptureLanes *lanes,
                       GArray *rows,
                       gsize max_bytes,
                       GCancellable *cancellable)
{
  g_autofree Row *all = g_new (Row, rows->len);
  g_autoptr (GPtrArray) refinable = g_ptr_array_new ();
  double coarsest_ns = 0;

  for (guint i = 0; i < rows->len; i++)
    {
      all[i] = (Row){ &g_array_index (rows, CaptureHtmlRow, i), g_string_new (nullptr), 1, false };
      g_ptr_array_add (refinable, &all[i]);
    }

  /* Low resolutions cost few bytes, so they advance in larger steps. */
  for (guint width_px = 1; width_px <= MAX_WIDTH_PX; width_px *= width_px < 1024 ? 4 : 2)
    {
      g_autoptr (GPtrArray) round = g_steal_pointer (&refinable);
      guint batch_size = MAX_COLUMNS_PER_QUERY / width_px;

      refinable = g_ptr_array_new ();
      for (guint i = 0; i < round->len; i += batch_size)
        refine_rows (stats, lanes, (Row **) round->pdata + i, MIN (batch_size, round->len - i), width_px,
                     &max_bytes, refinable, cancellable);
    }

  capture_json_begin_array (json, "rows");
  for (guint i = 0; i < rows->len; i++)
    {
      capture_json_break_line (json, 0);
      capture_json_add_raw (json, nullptr, all[i].json->str, (gssize) all[i].json->len);
      g_string_free (all[i].json, true);
      if (all[i].is_merged)
        coarsest_ns = MAX (coarsest_ns, MAX ((double) (stats->to_ns - stats->from_ns) / all[i].width_px, 1));
    }
  capture_json_end_array (json);

  return coarsest_ns;
}
