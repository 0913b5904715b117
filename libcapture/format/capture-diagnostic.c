#include "config.h"

#include "capture-diagnostic.h"

#include <glib/gi18n-lib.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/capture-locale.h"
#include "base/capture-math.h"
#include "base/capture-string-interner.h"
#include "base/capture-text.h"

#define MAX_ARGUMENTS 4

/* Bounds the recursion for an untrusted file. A diagnostic that is nested deeper shows its stored text. */
#define MAX_DEPTH 32

/* Marks a singular and a plural for xgettext. */
#define NN_(singular, plural) singular, plural

typedef struct
{
  CaptureDiagnosticCode code;
  CaptureDiagnosticClass class;
  const char *argument_types;
  const char *message;
  const char *plural; /* or nullptr */
} Definition;

static const Definition definitions[] = {
#define ROW(code, name, class, argument_types, ...)                                                          \
  { code, CAPTURE_DIAGNOSTIC_CLASS_##class, argument_types, __VA_ARGS__ },
#include "capture-diagnostic-table.h"
#undef ROW
};

/* A diagnostic is kept in its encoded form. */
struct _CaptureDiagnostic
{
  size_t size;
  uint8_t bytes[];
};

typedef struct
{
  CaptureCursor text;
  CaptureDiagnosticCode code;
  CaptureCursor arguments;
} Fields;

typedef struct
{
  int64_t integer;
  CaptureCursor bytes; /* of a string or a diagnostic */
} Value;

typedef struct
{
  CaptureDiagnostic *diagnostic; /* or nullptr */
} CaptureErrorPrivate;

static int
compare_code (const void *code, const void *definition)
{
  return CAPTURE_COMPARE (*(const CaptureDiagnosticCode *) code, ((const Definition *) definition)->code);
}

static const Definition *
find_definition (CaptureDiagnosticCode code)
{
  return bsearch (&code, definitions, G_N_ELEMENTS (definitions), sizeof *definitions, compare_code);
}

static bool
is_integer_type (CaptureArgumentType type)
{
  return type != CAPTURE_ARGUMENT_STRING && type != CAPTURE_ARGUMENT_FRAGMENT &&
         type != CAPTURE_ARGUMENT_WRAPPED;
}

static Fields
read_fields (CaptureCursor *cursor)
{
  Fields fields = { .text = capture_get_bytes (cursor) };

  if (capture_cursor_get_remaining (cursor) > 0)
    {
      fields.code = capture_get_at_most (cursor, G_MAXUINT);
      fields.arguments = capture_get_bytes (cursor);
    }

  return fields;
}

static Fields
get_fields (const CaptureDiagnostic *self)
{
  CaptureCursor cursor = capture_cursor (self->bytes, self->size);

  return read_fields (&cursor);
}

static CaptureDiagnostic *
new_from_fields (Fields fields)
{
  g_auto (CaptureBuffer) encoded = {};
  CaptureDiagnostic *self;

  capture_put_bytes (&encoded, fields.text.at, capture_cursor_get_remaining (&fields.text));
  if (fields.code != CAPTURE_DIAGNOSTIC_TEXT)
    {
      capture_put_uint (&encoded, fields.code);
      capture_put_bytes (&encoded, fields.arguments.at, capture_cursor_get_remaining (&fields.arguments));
    }

  self = g_atomic_rc_box_alloc (sizeof *self + encoded.size);
  self->size = encoded.size;
  memcpy (self->bytes, encoded.data, encoded.size);
  return self;
}

/* Returns nullptr if the code is unknown or the arguments do not match its row. Ignores further arguments,
 * which a later version may append. */
static const Definition *
read_values (Fields fields, Value values[MAX_ARGUMENTS])
{
  const Definition *definition = find_definition (fields.code);

  for (guint i = 0; definition != nullptr && definition->argument_types[i] != '\0'; i++)
    {
      CaptureArgumentType type = definition->argument_types[i];

      if (capture_get_uint (&fields.arguments) != type)
        return nullptr;
      if (is_integer_type (type))
        values[i].integer = capture_get_int (&fields.arguments);
      else
        values[i].bytes = capture_get_bytes (&fields.arguments);
    }

  return fields.arguments.bad ? nullptr : definition;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by MAX_DEPTH. */
static char *format_fields (Fields fields, guint depth);

static char *
format_value (CaptureArgumentType type, Value value, guint depth)
{
  switch (type)
    {
    case CAPTURE_ARGUMENT_INTEGER:
      return g_strdup_printf ("%" PRId64, value.integer);
    case CAPTURE_ARGUMENT_COUNT:
      return g_strdup_printf ("%" PRIu64, (uint64_t) value.integer);
    case CAPTURE_ARGUMENT_DURATION:
      return capture_text_format_duration ((double) value.integer);
    case CAPTURE_ARGUMENT_ERRNO:
      return g_strdup (capture_locale_get_strerror ((int) value.integer));
    case CAPTURE_ARGUMENT_STRING:
      return capture_cursor_dup_utf8 (value.bytes);
    default:
      return format_fields (read_fields (&value.bytes), depth + 1);
    }
}

static char *
format_fields (Fields fields, guint depth)
{
  Value values[MAX_ARGUMENTS] = {};
  const Definition *definition = depth < MAX_DEPTH ? read_values (fields, values) : nullptr;
  char *parts[MAX_ARGUMENTS] = {};
  gulong count = 0;
  const char *format;
  char *message;

  if (definition == nullptr)
    return capture_cursor_dup_utf8 (fields.text);

  for (guint i = 0; definition->argument_types[i] != '\0'; i++)
    {
      parts[i] = format_value (definition->argument_types[i], values[i], depth);
      if (definition->argument_types[i] == CAPTURE_ARGUMENT_COUNT)
        count = (gulong) values[i].integer;
    }

  format = definition->plural != nullptr
               ? g_dngettext (GETTEXT_PACKAGE, definition->message, definition->plural, count)
               : _ (definition->message);

  /* Every conversion is "%s": a test checks that for the table, and msgfmt for the translations. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
  message = g_strdup_printf (format, parts[0], parts[1], parts[2], parts[3]);
#pragma GCC diagnostic pop

  for (guint i = 0; i < MAX_ARGUMENTS; i++)
    g_free (parts[i]);

  return message;
}
/* NOLINTEND(misc-no-recursion) */

static void
put_argument (CaptureBuffer *out, CaptureArgumentType type, const CaptureArgument *argument)
{
  capture_put_uint (out, type);
  if (is_integer_type (type))
    {
      g_assert (argument->is_integer);
      capture_put_int (out, argument->integer);
    }
  else if (type == CAPTURE_ARGUMENT_STRING)
    {
      g_assert (argument->string != nullptr);
      g_autofree char *valid = g_utf8_make_valid (argument->string, -1);
      capture_put_string (out, valid);
    }
  else
    {
      g_assert (argument->diagnostic != nullptr);
      capture_put_bytes (out, argument->diagnostic->bytes, argument->diagnostic->size);
    }
}

CaptureDiagnostic *
capture_diagnostic_new_with_arguments (CaptureDiagnosticCode code, const CaptureArgument *arguments)
{
  g_auto (CaptureLocaleScope) scope = capture_locale_enter_c ();
  const Definition *definition = find_definition (code);
  g_auto (CaptureBuffer) encoded = {};
  Fields fields = { .code = code };

  g_assert (definition != nullptr);
  for (const char *type = definition->argument_types; *type != '\0'; type++)
    put_argument (&encoded, *type, arguments++);
  g_assert (!arguments->is_integer && arguments->string == nullptr && arguments->diagnostic == nullptr);

  fields.arguments = capture_buffer_read (&encoded);
  g_autofree char *text = format_fields (fields, 0);
  fields.text = capture_cursor (text, strlen (text));
  return new_from_fields (fields);
}

CaptureDiagnostic *
capture_diagnostic_new_text (const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);

  return new_from_fields ((Fields){ .text = capture_cursor (valid, strlen (valid)) });
}

CaptureDiagnostic *
capture_diagnostic_ref (const CaptureDiagnostic *self)
{
  return g_atomic_rc_box_acquire ((CaptureDiagnostic *) self);
}

void
capture_diagnostic_unref (CaptureDiagnostic *self)
{
  g_atomic_rc_box_release (self);
}

char *
capture_diagnostic_format (const CaptureDiagnostic *self)
{
  return format_fields (get_fields (self), 0);
}

CaptureDiagnosticCode
capture_diagnostic_get_code (const CaptureDiagnostic *self)
{
  Fields fields = get_fields (self);

  for (;;)
    {
      Value values[MAX_ARGUMENTS] = {};
      const Definition *definition = read_values (fields, values);
      const char *wrapped =
          definition != nullptr ? strchr (definition->argument_types, CAPTURE_ARGUMENT_WRAPPED) : nullptr;

      if (wrapped == nullptr)
        return fields.code;
      fields = read_fields (&values[wrapped - definition->argument_types].bytes);
    }
}

CaptureDiagnosticClass
capture_diagnostic_get_class (const CaptureDiagnostic *self)
{
  const Definition *definition = find_definition (capture_diagnostic_get_code (self));

  return definition != nullptr ? definition->class : CAPTURE_DIAGNOSTIC_CLASS_UNKNOWN;
}

guint
capture_diagnostic_hash (gconstpointer self)
{
  const CaptureDiagnostic *diagnostic = self;

  return (guint) capture_string_view_hash (
      0, (CaptureStringView){ (const char *) diagnostic->bytes, diagnostic->size });
}

gboolean
capture_diagnostic_equal (gconstpointer a, gconstpointer b)
{
  const CaptureDiagnostic *x = a;
  const CaptureDiagnostic *y = b;

  return x->size == y->size && memcmp (x->bytes, y->bytes, x->size) == 0;
}

void
capture_diagnostic_encode (const CaptureDiagnostic *self, CaptureBuffer *out)
{
  if (self != nullptr)
    capture_put_raw (out, self->bytes, self->size);
  else
    capture_put_string (out, "");
}

CaptureDiagnostic *
capture_diagnostic_decode (CaptureCursor *fields)
{
  Fields decoded = read_fields (fields);

  return decoded.code != CAPTURE_DIAGNOSTIC_TEXT || capture_cursor_get_remaining (&decoded.text) > 0
             ? new_from_fields (decoded)
             : nullptr;
}

static void
capture_error_private_init (CaptureErrorPrivate *private)
{
  private->diagnostic = nullptr;
}

static void
capture_error_private_copy (const CaptureErrorPrivate *source, CaptureErrorPrivate *copy)
{
  copy->diagnostic = source->diagnostic != nullptr ? capture_diagnostic_ref (source->diagnostic) : nullptr;
}

static void
capture_error_private_clear (CaptureErrorPrivate *private)
{
  g_clear_pointer (&private->diagnostic, capture_diagnostic_unref);
}

G_DEFINE_EXTENDED_ERROR (CaptureError, capture_error)

void
capture_diagnostic_move_to_error (CaptureDiagnostic *self, GError **error, CaptureError error_code)
{
  g_autofree char *message = capture_diagnostic_format (self);
  GError *failure = g_error_new_literal (CAPTURE_ERROR, (int) error_code, message);

  capture_error_get_private (failure)->diagnostic = self;
  g_propagate_error (error, failure);
}

CaptureDiagnostic *
capture_diagnostic_new_from_error (const GError *error)
{
  const CaptureDiagnostic *diagnostic =
      error->domain == CAPTURE_ERROR ? capture_error_get_private (error)->diagnostic : nullptr;

  return diagnostic != nullptr ? capture_diagnostic_ref (diagnostic)
                               : capture_diagnostic_new_text (error->message);
}
