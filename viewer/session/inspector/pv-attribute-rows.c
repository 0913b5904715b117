#include "config.h"

#include "pv-attribute-rows.h"

#include <glib/gi18n.h>

#include "base/capture-json-reader.h"
#include "report/capture-attribute-description.h"

#define MAX_DEPTH 8
#define MAX_TEXT_LENGTH 2000

typedef struct
{
  CaptureJsonReader json;
  GArray *rows;
  guint max_rows;
  guint n_omitted;
} Reader;

static void
add_row (Reader *self, const char *key, CaptureValue value)
{
  PvInspectorRow row = { capture_describe_truncated_text (key, MAX_TEXT_LENGTH),
                         capture_describe_value (&value, MAX_TEXT_LENGTH) };

  for (guint i = 0; i < self->rows->len; i++)
    if (g_str_equal (g_array_index (self->rows, PvInspectorRow, i).label, row.label))
      g_array_remove_index (self->rows, i);

  g_array_append_val (self->rows, row);
  if (self->rows->len > self->max_rows)
    {
      g_array_set_size (self->rows, self->max_rows);
      self->n_omitted++;
    }
}

/* Returns whether @token opens an object that has members. */
static bool
has_members (Reader *self, CaptureJsonToken token)
{
  char next_byte;

  return token == CAPTURE_JSON_OBJECT && capture_json_reader_peek (&self->json, &next_byte, nullptr) &&
         next_byte == '"';
}

/* Adds a row for each member of the object that was just opened, and consumes its closing brace. */
static void
read_members (Reader *self, const char *key_prefix, guint depth)
{
  while (capture_json_reader_next (&self->json, nullptr) == CAPTURE_JSON_KEY)
    {
      g_autofree char *name = capture_json_reader_dup_text (&self->json);
      g_autofree char *key = g_strdup_printf ("%.200s.%s", key_prefix, name);
      CaptureJsonToken token = capture_json_reader_next (&self->json, nullptr);

      if (token == CAPTURE_JSON_FAILED)
        return;
      if (depth < MAX_DEPTH && has_members (self, token))
        {
          read_members (self, key, depth + 1);
          continue;
        }

      if (token != CAPTURE_JSON_STRING)
        capture_json_reader_read_source (&self->json);

      g_autofree char *text = capture_json_reader_dup_text (&self->json);
      add_row (self, key,
               token == CAPTURE_JSON_STRING ? capture_value_from_string (text)
                                            : capture_value_from_json (text));
    }
}

static void
add_attribute (Reader *self, const CaptureAttribute *attribute)
{
  if (attribute->value.type != CAPTURE_VALUE_JSON || !capture_json_is_valid (attribute->value.text))
    {
      add_row (self, attribute->key, attribute->value);
      return;
    }

  capture_json_reader_init_text (&self->json, attribute->value.text);
  if (has_members (self, capture_json_reader_next (&self->json, nullptr)))
    read_members (self, attribute->key, 1);
  else
    add_row (self, attribute->key, attribute->value);
  capture_json_reader_clear (&self->json);
}

GArray *
pv_attribute_rows_list (const GArray *attributes, guint max_rows)
{
  Reader self = { .rows = pv_inspector_rows_new (), .max_rows = max_rows };

  for (guint i = 0; attributes != nullptr && i < attributes->len; i++)
    add_attribute (&self, &g_array_index (attributes, CaptureAttribute, i));

  if (self.n_omitted > 0)
    {
      PvInspectorRow rest = {
        g_strdup ("…"), g_strdup_printf (ngettext ("%u more", "%u more", self.n_omitted), self.n_omitted)
      };

      g_array_append_val (self.rows, rest);
    }

  return self.rows;
}
