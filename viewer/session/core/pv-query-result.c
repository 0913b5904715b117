#include "config.h"

#include "pv-query-result.h"

#include "base/capture-text.h"
#include "report/capture-query-print.h"
#include "report/capture-report.h"
#include "sql/capture-query.h"

static constexpr guint MAX_ROWS = 100000;
static constexpr size_t MAX_SIZE = 64U << 20;

/* Pango lays out a label's whole text, even if it is ellipsized. */
static constexpr glong MAX_DISPLAYED_CHARACTERS = 1000;

typedef struct
{
  const char *text;
  CaptureQueryType type;
} Cell;

static int
find_time_column (CaptureQuery *query)
{
  for (guint i = 0; i < capture_query_get_column_count (query); i++)
    if (g_ascii_strcasecmp (capture_query_get_column_name (query, i), "start_ns") == 0 ||
        g_ascii_strcasecmp (capture_query_get_column_name (query, i), "time_ns") == 0)
      return (int) i;

  return -1;
}

static void
read_rows (PvQueryResult *self, GCancellable *cancellable, GError **error)
{
  g_autoptr (GString) buffer = g_string_new (nullptr);
  size_t size = 0;

  self->column_count = capture_query_get_column_count (self->query);
  self->id_column = capture_query_find_id_column (self->query);
  self->time_column = find_time_column (self->query);

  while (capture_query_step (self->query, cancellable, error))
    {
      self->is_truncated = self->row_count == MAX_ROWS || size > MAX_SIZE;
      if (self->is_truncated)
        return;

      for (guint i = 0; i < self->column_count; i++)
        {
          Cell cell = { .type = capture_query_get_type (self->query, i) };

          if (cell.type != CAPTURE_QUERY_NULL)
            cell.text = g_string_chunk_insert (
                self->texts, capture_query_format_value (self->query, i, cell.type, buffer));
          size += sizeof cell + (cell.text != nullptr ? strlen (cell.text) : 0);
          g_array_append_val (self->cells, cell);
        }
      self->row_count++;
    }
}

PvQueryResult *
pv_query_result_new (CaptureTrace *trace, const char *sql, GCancellable *cancellable)
{
  PvQueryResult *self = g_atomic_rc_box_new0 (PvQueryResult);
  int64_t start_us = g_get_monotonic_time ();
  g_autoptr (GError) error = nullptr;

  self->texts = g_string_chunk_new (4096);
  self->cells = g_array_new (false, false, sizeof (Cell));
  self->query = capture_query_new (trace, sql, &self->error_offset, &error);
  if (self->query != nullptr)
    read_rows (self, cancellable, &error);

  if (error != nullptr)
    {
      self->error = g_utf8_make_valid (error->message, -1);
      self->row_count = self->column_count = 0;
    }

  self->elapsed_us = g_get_monotonic_time () - start_us;
  return self;
}

PvQueryResult *
pv_query_result_ref (PvQueryResult *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
clear_result (gpointer data)
{
  PvQueryResult *self = data;

  g_clear_pointer (&self->query, capture_query_free);
  g_string_chunk_free (self->texts);
  g_array_unref (self->cells);
  g_free (self->error);
}

void
pv_query_result_unref (PvQueryResult *self)
{
  g_atomic_rc_box_release_full (self, clear_result);
}

const char *
pv_query_result_get_column_name (const PvQueryResult *self, guint column)
{
  return capture_query_get_column_name (self->query, column);
}

static Cell
get_cell (const PvQueryResult *self, guint row, guint column)
{
  return row < self->row_count && column < self->column_count
             ? g_array_index (self->cells, Cell, row * self->column_count + column)
             : (Cell){ nullptr, CAPTURE_QUERY_NULL };
}

static bool
is_number (Cell cell)
{
  return cell.type == CAPTURE_QUERY_INTEGER || cell.type == CAPTURE_QUERY_REAL;
}

bool
pv_query_result_is_column_numeric (const PvQueryResult *self, guint column)
{
  bool has_number = false;

  for (guint row = 0; row < self->row_count; row++)
    {
      Cell cell = get_cell (self, row, column);

      if (cell.text != nullptr && !is_number (cell))
        return false;
      has_number |= is_number (cell);
    }

  return has_number;
}

const char *
pv_query_result_get_text (const PvQueryResult *self, guint row, guint column)
{
  return get_cell (self, row, column).text;
}

char *
pv_query_result_format (const PvQueryResult *self, guint row, guint column)
{
  const char *text = pv_query_result_get_text (self, row, column);

  if (text == nullptr)
    return g_strdup (row < self->row_count && column < self->column_count ? "NULL" : "");

  g_autofree char *printable = capture_text_make_printable (text);
  if (g_utf8_strlen (printable, -1) <= MAX_DISPLAYED_CHARACTERS)
    return g_steal_pointer (&printable);

  *g_utf8_offset_to_pointer (printable, MAX_DISPLAYED_CHARACTERS) = '\0';
  return g_strconcat (printable, "…", nullptr);
}

bool
pv_query_result_get_integer (const PvQueryResult *self, guint row, guint column, int64_t *value)
{
  Cell cell = get_cell (self, row, column);

  if (cell.type == CAPTURE_QUERY_INTEGER)
    *value = g_ascii_strtoll (cell.text, nullptr, 10);

  return cell.type == CAPTURE_QUERY_INTEGER;
}

CaptureSpan *
pv_query_result_find_span (PvQueryResult *self, guint row)
{
  int64_t id;

  return pv_query_result_get_integer (self, row, (guint) self->id_column, &id)
             ? capture_query_find_span (self->query, id)
             : nullptr;
}

bool
pv_query_result_get_time (const PvQueryResult *self, guint row, int64_t *time_ns)
{
  return pv_query_result_get_integer (self, row, (guint) self->time_column, time_ns);
}

char *
pv_query_result_to_csv (const PvQueryResult *self)
{
  char *text = nullptr;
  size_t size;
  FILE *out = open_memstream (&text, &size);

  capture_query_print_csv_header (self->query, out);
  for (guint row = 0; row < self->row_count; row++)
    for (guint column = 0; column < self->column_count; column++)
      capture_query_print_csv_cell (get_cell (self, row, column).type, get_cell (self, row, column).text,
                                    column, self->column_count, out);

  fclose (out);
  return text;
}
