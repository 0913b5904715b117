#include "capture-query-print.h"

#include "capture-report.h"
#include "base/capture-json.h"
#include "base/capture-text.h"

/* A table's columns are as wide as the cells of its first rows. Later rows can only widen them. */
constexpr guint TABLE_BATCH_ROWS = 1000;
constexpr guint MAX_COLUMN_WIDTH = 80;

typedef struct
{
  guint width;
  bool has_numbers;
  bool has_text;
} TableColumn;

static bool
is_number (CaptureQueryType type)
{
  return type == CAPTURE_QUERY_INTEGER || type == CAPTURE_QUERY_REAL;
}

/* Sets @text to a text as UTF-8, a blob in hexadecimal, or a number with the digits that round-trip. */
const char *
capture_query_format_value (CaptureQuery *query, guint column, CaptureQueryType type, GString *text)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];
  gsize size;

  if (type == CAPTURE_QUERY_REAL)
    return g_string_assign (text, capture_text_format_double (digits, capture_query_get_real (query, column)))
        ->str;

  const char *bytes = capture_query_get_text (query, column, &size);
  g_string_truncate (text, 0);
  if (type == CAPTURE_QUERY_BLOB)
    for (gsize i = 0; i < size; i++)
      g_string_append_printf (text, "%02x", (guchar) bytes[i]);
  else if (size > 0)
    capture_text_append_as_utf8 (text, bytes, size);

  return text->str;
}

static void
add_table_cell (GPtrArray *cells, TableColumn *column, const char *text)
{
  char *printable = capture_text_make_printable (text);
  guint width = capture_text_get_display_width (printable);

  column->width = MAX (column->width, MIN (width, MAX_COLUMN_WIDTH));
  g_ptr_array_add (cells, printable);
}

static void
flush_table (GPtrArray *cells, const TableColumn *columns, guint n_columns, FILE *out)
{
  guint padding = 0;

  for (guint i = 0; i < cells->len; i++)
    {
      const TableColumn *column = &columns[i % n_columns];
      const char *cell = cells->pdata[i];
      guint width = capture_text_get_display_width (cell);
      guint slack = column->width - MIN (width, column->width);
      bool is_right_aligned = column->has_numbers && !column->has_text;

      padding += is_right_aligned ? slack : 0;
      if (*cell != '\0')
        {
          fprintf (out, "%*s%s", (int) padding, "", cell);
          padding = 0;
        }

      padding += (is_right_aligned ? 0 : slack) + 2;
      if ((i + 1) % n_columns == 0)
        {
          fputc ('\n', out);
          padding = 0;
        }
    }

  g_ptr_array_set_size (cells, 0);
}

static void
print_table (CaptureQuery *query, FILE *out, GCancellable *cancellable, GError **error)
{
  guint n_columns = capture_query_get_column_count (query);
  g_autofree TableColumn *columns = g_new0 (TableColumn, n_columns);
  g_autoptr (GPtrArray) cells = g_ptr_array_new_with_free_func (g_free);
  g_autoptr (GString) text = g_string_new (nullptr);
  uint64_t row_count = 0;

  for (guint i = 0; i < n_columns; i++)
    add_table_cell (cells, &columns[i], capture_query_get_column_name (query, i));

  while (!ferror (out) && capture_query_step (query, cancellable, error))
    {
      for (guint i = 0; i < n_columns; i++)
        {
          CaptureQueryType type = capture_query_get_type (query, i);

          columns[i].has_numbers |= is_number (type);
          columns[i].has_text |= type == CAPTURE_QUERY_TEXT;
          add_table_cell (cells, &columns[i],
                          type == CAPTURE_QUERY_NULL ? "NULL"
                                                     : capture_query_format_value (query, i, type, text));
        }

      if (++row_count >= TABLE_BATCH_ROWS)
        flush_table (cells, columns, n_columns, out);
    }

  if (row_count > 0 || *error == nullptr)
    flush_table (cells, columns, n_columns, out);
}

void
capture_query_print_csv_header (CaptureQuery *query, FILE *out)
{
  guint n_columns = capture_query_get_column_count (query);

  for (guint i = 0; i < n_columns; i++)
    {
      const char *name = capture_query_get_column_name (query, i);

      if (*name != '\0' && name[strspn (name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")] == '\0')
        fputs (name, out);
      else
        capture_report_write_csv_text (out, name);
      fputc (i + 1 < n_columns ? ',' : '\n', out);
    }
}

void
capture_query_print_csv_cell (CaptureQueryType type,
                              const char *text,
                              guint column,
                              guint n_columns,
                              FILE *out)
{
  /* CSV readers skip an empty line. */
  if (is_number (type))
    fputs (text, out);
  else if (type != CAPTURE_QUERY_NULL || n_columns == 1)
    capture_report_write_csv_text (out, type != CAPTURE_QUERY_NULL ? text : "");
  fputc (column + 1 < n_columns ? ',' : '\n', out);
}

static void
print_csv (CaptureQuery *query, FILE *out, GCancellable *cancellable, GError **error)
{
  guint n_columns = capture_query_get_column_count (query);
  g_autoptr (GString) text = g_string_new (nullptr);

  capture_query_print_csv_header (query, out);
  while (!ferror (out) && capture_query_step (query, cancellable, error))
    for (guint i = 0; i < n_columns; i++)
      {
        CaptureQueryType type = capture_query_get_type (query, i);

        capture_query_print_csv_cell (type, capture_query_format_value (query, i, type, text), i, n_columns,
                                      out);
      }
}

/* Returns the column names, with a suffix such as ":1" on each that repeats an earlier one. */
static GStrv
list_unique_names (CaptureQuery *query)
{
  guint n_columns = capture_query_get_column_count (query);
  GStrv names = g_new0 (char *, n_columns + 1);

  for (guint i = 0; i < n_columns; i++)
    {
      char *name = g_strdup (capture_query_get_column_name (query, i));

      for (guint suffix = 1; g_strv_contains ((const char *const *) names, name); suffix++)
        {
          g_free (name);
          name = g_strdup_printf ("%s:%u", capture_query_get_column_name (query, i), suffix);
        }
      names[i] = name;
    }

  return names;
}

static void
print_json (CaptureQuery *query, FILE *out, GCancellable *cancellable, GError **error)
{
  g_auto (GStrv) names = list_unique_names (query);
  g_autoptr (GString) text = g_string_new (nullptr);
  g_autoptr (GString) line = g_string_new (nullptr);
  bool has_rows = false;

  while (!ferror (out) && capture_query_step (query, cancellable, error))
    {
      CaptureJsonWriter json =
          capture_json_writer_for_string (g_string_truncate (line, 0), CAPTURE_JSON_DEFAULT);

      capture_json_begin_object (&json, nullptr);
      for (guint i = 0; names[i] != nullptr; i++)
        {
          CaptureQueryType type = capture_query_get_type (query, i);

          capture_json_add_key (&json, names[i], strlen (names[i]));
          if (type == CAPTURE_QUERY_INTEGER)
            capture_json_add_int (&json, nullptr, capture_query_get_integer (query, i));
          else if (type == CAPTURE_QUERY_REAL)
            capture_json_add_double (&json, nullptr, capture_query_get_real (query, i));
          else
            capture_json_add_string (
                &json, nullptr,
                type != CAPTURE_QUERY_NULL ? capture_query_format_value (query, i, type, text) : nullptr);
        }

      capture_json_end_object (&json);
      fputs (has_rows ? ",\n  " : "[\n  ", out);
      fputs (line->str, out);
      has_rows = true;
    }

  if (*error == nullptr)
    fputs (has_rows ? "\n]\n" : "[]\n", out);
  else if (has_rows)
    fputc ('\n', out);
}

bool
capture_query_print (CaptureQuery *query,
                     CaptureQueryFormat format,
                     FILE *out,
                     GCancellable *cancellable,
                     GError **error)
{
  GError *query_error = nullptr;

  if (format == CAPTURE_QUERY_FORMAT_TABLE)
    print_table (query, out, cancellable, &query_error);
  else if (format == CAPTURE_QUERY_FORMAT_CSV)
    print_csv (query, out, cancellable, &query_error);
  else
    print_json (query, out, cancellable, &query_error);

  if (query_error == nullptr)
    return true;

  g_propagate_error (error, query_error);
  return false;
}
