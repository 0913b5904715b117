#include "config.h"

#include "capture-table.h"
#include "capture-text.h"

#include <glib/gi18n-lib.h>

#define GAP_WIDTH 2
#define MAX_COLUMN_WIDTH 80

struct _CaptureTable
{
  const CaptureColumn *columns;
  guint n_columns;
  GStringChunk *text;
  GPtrArray *cells; /* row by row; nullptr where empty */
  guint *widths;    /* 0 for an empty column */
};

CaptureTable *
capture_table_new (const CaptureColumn *columns, guint n_columns)
{
  CaptureTable *self = g_new0 (CaptureTable, 1);

  self->columns = columns;
  self->n_columns = n_columns;
  self->text = g_string_chunk_new (4096);
  self->cells = g_ptr_array_new ();
  self->widths = g_new0 (guint, n_columns);

  return self;
}

void
capture_table_free (CaptureTable *self)
{
  g_string_chunk_free (self->text);
  g_ptr_array_unref (self->cells);
  g_free (self->widths);
  g_free (self);
}

void
capture_table_add_row (CaptureTable *self)
{
  for (guint i = 0; i < self->n_columns; i++)
    g_ptr_array_add (self->cells, nullptr);
}

void
capture_table_set (CaptureTable *self, guint column, const char *text)
{
  g_return_if_fail (column < self->n_columns && self->cells->len > 0);

  if (*text == '\0')
    return;

  g_autofree char *printable = capture_text_make_printable (text);
  guint width = capture_text_get_display_width (printable);
  self->widths[column] = MAX (self->widths[column], width > 0 && width <= MAX_COLUMN_WIDTH ? width : 1);
  self->cells->pdata[self->cells->len - self->n_columns + column] =
      g_string_chunk_insert (self->text, printable);
}

void
capture_table_take (CaptureTable *self, guint column, char *text)
{
  capture_table_set (self, column, text);
  g_free (text);
}

static void
write_row (CaptureTable *self, const char *const *cells, FILE *out)
{
  guint position = 0;
  guint column_start = 0;

  for (guint i = 0; i < self->n_columns; i++)
    {
      if (cells[i] != nullptr)
        {
          guint width = capture_text_get_display_width (cells[i]);
          guint start = column_start;

          if (self->columns[i].align == CAPTURE_ALIGN_RIGHT && width < self->widths[i])
            start += self->widths[i] - width;
          if (position > 0 && position >= start)
            {
              fputc ('\n', out);
              position = 0;
            }

          fprintf (out, "%*s%s", (int) (start - position), "", cells[i]);
          position = start + width;
        }

      if (self->widths[i] > 0)
        column_start += self->widths[i] + GAP_WIDTH;
    }

  fputc ('\n', out);
}

void
capture_table_write (CaptureTable *self, FILE *out)
{
  g_autofree const char **titles = g_new0 (const char *, self->n_columns);
  bool has_heading = false;

  for (guint i = 0; i < self->n_columns; i++)
    if (self->widths[i] > 0 && self->columns[i].title != nullptr)
      {
        titles[i] = _ (self->columns[i].title);
        self->widths[i] = MAX (self->widths[i], capture_text_get_display_width (titles[i]));
        has_heading = true;
      }

  if (has_heading)
    write_row (self, titles, out);
  for (guint i = 0; i < self->cells->len; i += self->n_columns)
    write_row (self, (const char *const *) self->cells->pdata + i, out);
}
