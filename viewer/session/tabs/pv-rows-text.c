#include "config.h"

#include "pv-rows-text.h"

#include <math.h>

#include "base/capture-table.h"
#include "report/capture-report.h"
#include "trace/capture-weight.h"

typedef void WriteFunc (const PvRows *rows, guint columns, FILE *out);

static void
write_text (const PvRows *rows, guint columns, FILE *out)
{
  CaptureColumn layout[PV_N_COLUMNS];

  for (PvColumn i = 0; i < PV_N_COLUMNS; i++)
    layout[i] = (CaptureColumn){ pv_column_get_title_for_stats (i, rows->stats),
                                 pv_column_is_text (i) ? CAPTURE_ALIGN_LEFT : CAPTURE_ALIGN_RIGHT };

  g_autoptr (CaptureTable) table = capture_table_new (layout, PV_N_COLUMNS);
  for (guint position = 0; position < rows->rows->len; position++)
    {
      const PvRow *row = pv_rows_get (rows, position);
      g_autofree char *name = pv_rows_format (rows, row, PV_COLUMN_NAME);

      capture_table_add_row (table);
      capture_table_take (table, PV_COLUMN_NAME, capture_report_indent_name (row->depth, name));
      for (PvColumn i = PV_COLUMN_NAME + 1; i < PV_N_COLUMNS; i++)
        if (columns & PV_COLUMN_BIT (i))
          capture_table_take (table, i, pv_rows_format (rows, row, i));
    }

  capture_table_write (table, out);
}

static bool
is_weight (const PvRows *rows, PvColumn column)
{
  return (column == PV_COLUMN_TIME || column == PV_COLUMN_SELF) &&
         !capture_trace_weight_is_time (capture_stats_get_trace (rows->stats));
}

static void
write_csv_cell (const PvRows *rows, const PvRow *row, PvColumn column, FILE *out)
{
  int64_t unit_ns = capture_trace_get_info (capture_stats_get_trace (rows->stats)).unit_ns;
  double value = pv_rows_get_value (rows, row, column) / (is_weight (rows, column) ? (double) unit_ns : 1);
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  if (pv_column_is_text (column))
    {
      g_autofree char *text = pv_rows_format (rows, row, column);

      capture_report_write_csv_text (out, text);
    }
  else if (value == floor (value))
    {
      fprintf (out, "%.0f", value);
    }
  else if (!isnan (value))
    {
      fputs (capture_text_format_double (digits, value), out);
    }
}

static void
write_csv_line (const PvRows *rows, const PvRow *row, guint columns, FILE *out)
{
  if (pv_rows_is_nested (rows) && row != nullptr)
    fprintf (out, "%u,", row->depth);
  else if (pv_rows_is_nested (rows))
    fputs ("depth,", out);

  for (PvColumn i = 0; i < PV_N_COLUMNS; i++)
    {
      if (i != PV_COLUMN_NAME && !(columns & PV_COLUMN_BIT (i)))
        continue;

      fputs (i != PV_COLUMN_NAME ? "," : "", out);
      if (row != nullptr)
        write_csv_cell (rows, row, i, out);
      else if (is_weight (rows, i))
        fputs (i == PV_COLUMN_TIME ? "weight" : "self_weight", out);
      else
        fputs (pv_column_get_field (i), out);
    }

  fputc ('\n', out);
}

static void
write_csv (const PvRows *rows, guint columns, FILE *out)
{
  write_csv_line (rows, nullptr, columns, out);
  for (guint position = 0; position < rows->rows->len; position++)
    write_csv_line (rows, pv_rows_get (rows, position), columns, out);
}

static char *
write_to_string (WriteFunc *write, const PvRows *rows, guint columns)
{
  char *text = nullptr;
  size_t size = 0;
  FILE *out = open_memstream (&text, &size);

  if (out == nullptr)
    return g_strdup ("");

  write (rows, columns, out);
  fclose (out);
  return text;
}

char *
pv_rows_to_text (const PvRows *rows, guint columns)
{
  return write_to_string (write_text, rows, columns);
}

char *
pv_rows_to_csv (const PvRows *rows, guint columns)
{
  return write_to_string (write_csv, rows, columns);
}
