/* Converts a query's result to a list for each column. A worker reads a batch of rows without the GIL, and
 * the caller then converts it, so that the buffers stay small and other threads wait only briefly. */
#include "python-results.h"

#define BATCH_CELL_COUNT ((guint) 1 << 17)
#define BATCH_TEXT_SIZE ((gsize) 1 << 24)

/* A column of names has few distinct values, so a direct-mapped cache shares their objects. */
#define TEXT_CACHE_SIZE 16384

typedef struct
{
  CaptureQueryType type;
  guint size; /* of a text or a blob */
  union
  {
    int64_t integer;
    double real;
    gsize offset; /* in the batch's texts */
  };
} Cell;

typedef struct
{
  CaptureTrace *trace;
  const char *sql;
  CaptureQuery *query;
  GError *compile_error;
  gssize error_offset;
  GArray *cells; /* row by row */
  GString *texts;
  bool is_finished;
  PyObject **text_cache;
} Reader;

static Cell
read_cell (Reader *self, guint column)
{
  Cell cell = { .type = capture_query_get_type (self->query, column) };

  if (cell.type == CAPTURE_QUERY_INTEGER)
    cell.integer = capture_query_get_integer (self->query, column);
  else if (cell.type == CAPTURE_QUERY_REAL)
    cell.real = capture_query_get_real (self->query, column);
  else if (cell.type != CAPTURE_QUERY_NULL)
    {
      gsize size;
      const char *text = capture_query_get_text (self->query, column, &size);

      cell.size = (guint) size;
      cell.offset = self->texts->len;
      g_string_append_len (self->texts, text, (gssize) size);
    }

  return cell;
}

static void
compile_query (void *data, GCancellable *cancellable, GError **error)
{
  Reader *self = data;

  self->query = capture_query_new (self->trace, self->sql, &self->error_offset, &self->compile_error);
}

static void
read_batch (void *data, GCancellable *cancellable, GError **error)
{
  Reader *self = data;
  guint column_count = capture_query_get_column_count (self->query);

  g_array_set_size (self->cells, 0);
  g_string_truncate (self->texts, 0);
  while (self->cells->len < BATCH_CELL_COUNT && self->texts->len < BATCH_TEXT_SIZE)
    {
      guint first = self->cells->len;

      self->is_finished = !capture_query_step (self->query, cancellable, error);
      if (self->is_finished)
        return;

      g_array_set_size (self->cells, first + column_count);
      for (guint i = 0; i < column_count; i++)
        g_array_index (self->cells, Cell, first + i) = read_cell (self, i);
    }
}

static PyObject *
convert_text (Reader *self, const char *text, guint size)
{
  uint32_t hash = size;
  Py_ssize_t cached_size = -1;
  const char *cached_text = NULL;
  PyObject **slot;

  for (guint i = 0; i < size; i++)
    hash = hash * 33 + (unsigned char) text[i];

  slot = &self->text_cache[hash % TEXT_CACHE_SIZE];
  if (*slot != NULL && (cached_text = PyUnicode_AsUTF8AndSize (*slot, &cached_size)) == NULL)
    return NULL;
  if (cached_text == NULL || cached_size != (Py_ssize_t) size || memcmp (cached_text, text, size) != 0)
    Py_XSETREF (*slot, PyUnicode_DecodeUTF8 (text, (Py_ssize_t) size, "replace"));

  Py_XINCREF (*slot);
  return *slot;
}

static PyObject *
convert_cell (Reader *self, const Cell *cell)
{
  switch (cell->type)
    {
    case CAPTURE_QUERY_INTEGER:
      return PyLong_FromLongLong (cell->integer);
    case CAPTURE_QUERY_REAL:
      return PyFloat_FromDouble (cell->real);
    case CAPTURE_QUERY_TEXT:
      return convert_text (self, self->texts->str + cell->offset, cell->size);
    case CAPTURE_QUERY_BLOB:
      return PyBytes_FromStringAndSize (self->texts->str + cell->offset, (Py_ssize_t) cell->size);
    case CAPTURE_QUERY_NULL:
    default:
      Py_RETURN_NONE;
    }
}

static bool
append_batch (Reader *self, PyObject *columns)
{
  guint column_count = (guint) PyList_GET_SIZE (columns);

  for (guint column = 0; column < column_count; column++)
    {
      PyObject *values = PyTuple_GET_ITEM (PyList_GET_ITEM (columns, column), 1);

      for (guint i = column; i < self->cells->len; i += column_count)
        {
          PyObject *value = convert_cell (self, &g_array_index (self->cells, Cell, i));
          bool is_appended = value != NULL && PyList_Append (values, value) == 0;

          Py_XDECREF (value);
          if (!is_appended)
            return false;
        }
    }

  return PyErr_CheckSignals () == 0;
}

static PyObject *
create_columns (CaptureQuery *query)
{
  guint column_count = capture_query_get_column_count (query);
  PyObject *columns = PyList_New (column_count);

  for (guint i = 0; columns != NULL && i < column_count; i++)
    {
      PyObject *column = Py_BuildValue ("s[]", capture_query_get_column_name (query, i));

      PyList_SET_ITEM (columns, i, column);
      if (column == NULL)
        Py_CLEAR (columns);
    }

  return columns;
}

static PyObject *
read_columns (Reader *self)
{
  g_autoptr (GArray) cells = self->cells = g_array_new (false, false, sizeof (Cell));
  g_autoptr (GString) texts = self->texts = g_string_new (NULL);
  g_autofree PyObject **text_cache = self->text_cache = g_new0 (PyObject *, TEXT_CACHE_SIZE);
  PyObject *columns = create_columns (self->query);

  while (columns != NULL && !self->is_finished)
    if (!python_run_operation (read_batch, self) || !append_batch (self, columns))
      Py_CLEAR (columns);

  for (guint i = 0; i < TEXT_CACHE_SIZE; i++)
    Py_XDECREF (text_cache[i]);

  return columns;
}

static void
raise_compile_error (const Reader *self)
{
  bool has_position = self->error_offset >= 0;
  g_autofree char *excerpt =
      has_position ? capture_query_format_excerpt (self->sql, (gsize) self->error_offset) : NULL;
  g_autofree char *text = g_strjoin ("\n", self->compile_error->message, excerpt, NULL);
  g_autofree char *message = g_utf8_make_valid (g_strchomp (text), -1);
  PyObject *package = PyImport_ImportModule ("capture");
  PyObject *exception = NULL;

  if (package != NULL && has_position)
    exception = PyObject_CallMethod (package, "QueryError", "sl", message,
                                     g_utf8_strlen (self->sql, self->error_offset));
  else if (package != NULL)
    exception = PyObject_CallMethod (package, "QueryError", "s", message);

  if (exception != NULL)
    PyErr_SetObject ((PyObject *) Py_TYPE (exception), exception);
  Py_XDECREF (exception);
  Py_XDECREF (package);
}

PyObject *
python_query_trace (PyObject *module, PyObject *args)
{
  Reader self = { .error_offset = -1 };
  PyObject *columns = NULL;

  if (!PyArg_ParseTuple (args, "O&s:query", python_parse_trace, &self.trace, &self.sql))
    return NULL;

  if (python_run_operation (compile_query, &self) && self.query != NULL)
    columns = read_columns (&self);
  else if (!PyErr_Occurred ())
    raise_compile_error (&self);

  g_clear_pointer (&self.query, capture_query_free);
  g_clear_error (&self.compile_error);
  return columns;
}
