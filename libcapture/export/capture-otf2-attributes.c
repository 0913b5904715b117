#include "capture-otf2-attributes-private.h"

#include "base/capture-map.h"

/* An OTF2 attribute list holds at most 1,024 entries. */
constexpr guint MAX_ATTRIBUTES = 256;
constexpr guint MAX_DATA_VALUES = 256;

typedef struct
{
  OTF2_StringRef name;
  OTF2_Type type;
} Definition;

struct _CaptureOtf2Attributes
{
  OTF2_AttributeRef first_reference;
  CaptureOtf2InternFunc intern;
  gpointer user_data;
  GArray *definitions;
  CaptureMap numbers; /* (name, type) to the index in @definitions + 1 */
};

CaptureOtf2Attributes *
capture_otf2_attributes_new (OTF2_AttributeRef first_reference,
                             CaptureOtf2InternFunc intern,
                             gpointer user_data)
{
  CaptureOtf2Attributes self = { first_reference, intern, user_data,
                                 g_array_new (false, false, sizeof (Definition)) };

  return g_memdup2 (&self, sizeof self);
}

void
capture_otf2_attributes_free (CaptureOtf2Attributes *self)
{
  capture_map_clear (&self->numbers);
  g_array_unref (self->definitions);
  g_free (self);
}

static OTF2_AttributeRef
intern_definition (CaptureOtf2Attributes *self, const char *name, OTF2_Type type)
{
  Definition definition = { self->intern (self->user_data, name), type };
  uint32_t number = capture_map_find (&self->numbers, definition.name, type);

  if (number == 0)
    {
      g_array_append_val (self->definitions, definition);
      number = self->definitions->len;
      capture_map_add (&self->numbers, definition.name, type, number);
    }

  return self->first_reference + number - 1;
}

static void
add_value (CaptureOtf2Attributes *self, const char *name, const CaptureValue *value, OTF2_AttributeList *list)
{
  OTF2_Type type = value->type == CAPTURE_VALUE_INTEGER ? OTF2_TYPE_INT64
                   : value->type == CAPTURE_VALUE_REAL  ? OTF2_TYPE_DOUBLE
                                                        : OTF2_TYPE_STRING;
  OTF2_AttributeRef reference = intern_definition (self, name, type);

  /* An import may repeat a key, which libotf2 rejects. */
  if (OTF2_AttributeList_TestAttributeByID (list, reference))
    OTF2_AttributeList_RemoveAttribute (list, reference);

  if (type == OTF2_TYPE_INT64)
    OTF2_AttributeList_AddInt64 (list, reference, value->integer);
  else if (type == OTF2_TYPE_DOUBLE)
    OTF2_AttributeList_AddDouble (list, reference, value->real);
  else
    OTF2_AttributeList_AddStringRef (list, reference, self->intern (self->user_data, value->text));
}

void
capture_otf2_attributes_add_span (CaptureOtf2Attributes *self,
                                  const CaptureSpan *span,
                                  OTF2_AttributeList *list)
{
  for (guint i = 0; i < MIN (span->data->len, MAX_DATA_VALUES); i++)
    {
      char name[sizeof "data[4294967295]"];

      g_snprintf (name, sizeof name, "data[%u]", i);
      add_value (self, name, &g_array_index (span->data, CaptureDatum, i).value, list);
    }

  for (guint i = 0; i < MIN (span->attributes->len, MAX_ATTRIBUTES); i++)
    {
      const CaptureAttribute *attribute = &g_array_index (span->attributes, CaptureAttribute, i);

      add_value (self, attribute->key, &attribute->value, list);
    }
}

void
capture_otf2_attributes_write_definitions (CaptureOtf2Attributes *self, OTF2_GlobalDefWriter *out)
{
  OTF2_StringRef description = self->intern (self->user_data, "");

  for (guint i = 0; i < self->definitions->len; i++)
    {
      const Definition *definition = &g_array_index (self->definitions, Definition, i);

      OTF2_GlobalDefWriter_WriteAttribute (out, self->first_reference + i, definition->name, description,
                                           definition->type);
    }
}
