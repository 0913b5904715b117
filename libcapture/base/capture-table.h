/* Aligns text in columns for a terminal. Cells are made printable and measured by display width. Add rows and
 * set their cells, then write the table. Not thread-safe. */
#pragma once

#include <glib.h>
#include <stdio.h>

typedef struct _CaptureTable CaptureTable;

typedef enum
{
  CAPTURE_ALIGN_LEFT,
  CAPTURE_ALIGN_RIGHT,
} CaptureAlign;

typedef struct
{
  const char *title; /* marked with N_(), or nullptr; the table has a heading if any column has a title */
  CaptureAlign align;
} CaptureColumn;

/* @columns must outlive the table. A column in which every cell is empty is omitted. */
CaptureTable *capture_table_new (const CaptureColumn *columns, guint n_columns);
void capture_table_free (CaptureTable *self);

/* Adds a row of empty cells, which the setters then fill. */
void capture_table_add_row (CaptureTable *self);
void capture_table_set (CaptureTable *self, guint column, const char *text);

/* The same, and frees @text. */
void capture_table_take (CaptureTable *self, guint column, char *text);

/* No cell is truncated. A cell that is wider than 80 columns ends its line, and its row continues on the
 * next. */
void capture_table_write (CaptureTable *self, FILE *out);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureTable, capture_table_free)
