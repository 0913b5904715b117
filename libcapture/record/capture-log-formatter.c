#include "capture-log-formatter-private.h"

#include <stdio.h>

#include "probe/capture-log-format.h"

/* Holds any number: the digits of DBL_MAX, the greatest precision, a sign and a decimal point. */
static constexpr size_t NUMBER_SIZE = CAPTURE_LOG_MAX_WIDTH + 320;
static constexpr size_t SPECIFICATION_SIZE = 32;
static constexpr uint8_t FLAG_LEFT_JUSTIFY = 1;

/* A conversion, and the literal text before it. */
typedef struct
{
  const char *prefix;
  size_t prefix_length;
  CaptureLogConversion conversion;
} Field;

struct _CaptureLogFormatter
{
  char *format;
  const char *suffix;
  size_t suffix_length;
  guint n_fields;
  Field fields[];
};

typedef struct
{
  const uint64_t *next;
  const uint64_t *end;
} Arguments;

CaptureLogFormatter *
capture_log_formatter_new (const char *format)
{
  g_autofree char *copy = g_strdup (format);
  Field fields[CAPTURE_LOG_MAX_CONVERSIONS];
  const char *cursor = copy;
  CaptureLogFormatter *self;
  guint n_fields = 0;

  for (const char *percent; (percent = strchr (cursor, '%')) != nullptr; n_fields++)
    {
      if (n_fields == G_N_ELEMENTS (fields))
        return nullptr;

      fields[n_fields] = (Field){ cursor, (size_t) (percent - cursor) };
      cursor = percent + 1;
      if (!capture_log_parse_conversion (&cursor, &fields[n_fields].conversion))
        return nullptr;
    }

  self = g_malloc (sizeof *self + n_fields * sizeof *fields);
  *self = (CaptureLogFormatter){ g_steal_pointer (&copy), cursor, strlen (cursor), n_fields };
  memcpy (self->fields, fields, n_fields * sizeof *fields);
  return self;
}

void
capture_log_formatter_free (CaptureLogFormatter *self)
{
  g_free (self->format);
  g_free (self);
}

static inline bool
read_word (Arguments *arguments, uint64_t *word)
{
  if (arguments->next == arguments->end)
    return false;

  *word = __atomic_load_n (arguments->next++, __ATOMIC_RELAXED);
  return true;
}

/* Replaces a width or precision of `*` by its argument. */
static inline bool
resolve_conversion (CaptureLogConversion *conversion, Arguments *arguments)
{
  uint64_t word;

  if (conversion->width == CAPTURE_LOG_FROM_ARGUMENT)
    {
      if (!read_word (arguments, &word) ||
          word + CAPTURE_LOG_MAX_WIDTH > UINT64_C (2) * CAPTURE_LOG_MAX_WIDTH)
        return false;
      conversion->flags |= (int64_t) word < 0 ? FLAG_LEFT_JUSTIFY : 0;
      conversion->width = (int16_t) ABS ((int64_t) word);
    }

  /* The program has already applied a string's precision, which may be greater than the limit. */
  if (conversion->precision == CAPTURE_LOG_FROM_ARGUMENT)
    {
      if (!read_word (arguments, &word))
        return false;
      conversion->precision = (int16_t) CLAMP ((int64_t) word, CAPTURE_LOG_ABSENT, CAPTURE_LOG_MAX_WIDTH);
    }

  return true;
}

/* Writes the digits of @value before @end, and returns their start. */
static inline char *
write_digits (char *end, uint64_t value, guint base)
{
  do
    *--end = "0123456789abcdef"[value % base];
  while ((value /= base) != 0);

  return end;
}

/* g_string_append_len() is not inline before GLib 2.76, and then costs more than the formatting. */
static inline void
append_text (GString *line, const char *text, gssize length)
{
  if (G_UNLIKELY (line->allocated_len - line->len <= (gsize) length))
    {
      g_string_append_len (line, text, length);
      return;
    }

  if (length > 0)
    memcpy (line->str + line->len, text, (size_t) length);
  line->len += (gsize) length;
  line->str[line->len] = '\0';
}

static inline void
append_decimal (GString *line, uint64_t word, bool is_signed)
{
  bool is_negative = is_signed && (int64_t) word < 0;
  char buffer[24];
  char *end = buffer + sizeof buffer;
  char *start = write_digits (end, is_negative ? 0 - word : word, 10);

  if (is_negative)
    *--start = '-';
  append_text (line, start, end - start);
}

static void
append_justified (GString *line, const CaptureLogConversion *conversion, const char *text, size_t length)
{
  bool is_left = (conversion->flags & FLAG_LEFT_JUSTIFY) != 0;

  if (is_left)
    append_text (line, text, (gssize) length);
  for (int i = (int) length; i < conversion->width; i++)
    g_string_append_c (line, ' ');
  if (!is_left)
    append_text (line, text, (gssize) length);
}

/* Returns the conversion specification for a double or a long long, in @buffer. */
static const char *
build_specification (const CaptureLogConversion *conversion, char buffer[SPECIFICATION_SIZE])
{
  char *start = buffer + SPECIFICATION_SIZE;

  *--start = '\0';
  *--start = conversion->specifier;
  if (conversion->type != CAPTURE_LOG_REAL)
    {
      *--start = 'l';
      *--start = 'l';
    }
  if (conversion->precision >= 0)
    {
      start = write_digits (start, (uint64_t) conversion->precision, 10);
      *--start = '.';
    }
  if (conversion->width > 0)
    start = write_digits (start, (uint64_t) conversion->width, 10);
  for (guint i = 0; i < strlen (CAPTURE_LOG_FLAGS); i++)
    if ((conversion->flags >> i & 1) != 0)
      *--start = CAPTURE_LOG_FLAGS[i];
  *--start = '%';

  return start;
}

static void
append_number (GString *line, const CaptureLogConversion *conversion, uint64_t word)
{
  char buffer[SPECIFICATION_SIZE];
  const char *specification = build_specification (conversion, buffer);
  char text[NUMBER_SIZE];
  double real;

  memcpy (&real, &word, sizeof real);
  if (conversion->type == CAPTURE_LOG_REAL)
    g_ascii_formatd (text, sizeof text, specification, real);
  else
    {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
      snprintf (text, sizeof text, specification, (unsigned long long) word);
#pragma GCC diagnostic pop
    }

  g_string_append (line, text);
}

static void
append_pointer (GString *line, const CaptureLogConversion *conversion, uint64_t address)
{
  char buffer[24];
  char *end = buffer + sizeof buffer;
  char *start = write_digits (end, address, 16);

  *--start = 'x';
  *--start = '0';
  append_justified (line, conversion, start, (size_t) (end - start));
}

static inline bool
append_conversion (GString *line, CaptureLogConversion conversion, Arguments *arguments)
{
  uint64_t word;

  if (conversion.type == CAPTURE_LOG_PERCENT)
    {
      g_string_append_c (line, '%');
      return true;
    }
  if (!resolve_conversion (&conversion, arguments) || !read_word (arguments, &word))
    return false;

  if (conversion.flags == 0 && conversion.width <= 0 && conversion.precision < 0 &&
      (conversion.type == CAPTURE_LOG_SIGNED || conversion.specifier == 'u'))
    append_decimal (line, word, conversion.type == CAPTURE_LOG_SIGNED);
  else if (conversion.type == CAPTURE_LOG_STRING)
    {
      if (word > (size_t) (arguments->end - arguments->next) * sizeof word)
        return false;
      append_justified (line, &conversion, (const char *) arguments->next, word);
      arguments->next += (word + sizeof word - 1) / sizeof word;
    }
  else if (conversion.type == CAPTURE_LOG_CHARACTER)
    append_justified (line, &conversion, &(char){ (char) word }, 1);
  else if (conversion.type == CAPTURE_LOG_POINTER)
    append_pointer (line, &conversion, word);
  else
    append_number (line, &conversion, word);

  return true;
}

bool
capture_log_formatter_format_line (const CaptureLogFormatter *self,
                                   const uint64_t *words,
                                   uint32_t n_words,
                                   GString *line)
{
  static const char padding[sizeof *words] = {};
  Arguments arguments = { words, n_words > 0 ? words + n_words : words };

  g_string_truncate (line, 0);
  for (const Field *field = self->fields; field < self->fields + self->n_fields; field++)
    {
      append_text (line, field->prefix, (gssize) field->prefix_length);
      if (!append_conversion (line, field->conversion, &arguments))
        return false;
    }

  append_text (line, self->suffix, (gssize) self->suffix_length);
  append_text (line, padding, (gssize) (-line->len % sizeof padding));
  return true;
}
