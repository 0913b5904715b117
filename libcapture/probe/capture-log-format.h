/* Parses the printf() formats whose arguments a program records raw, for the collector to format.
 *
 * The program and the collector share this parser, so they agree on a format's arguments. It accepts only
 * conversions that every C library formats alike. A payload has, for each conversion, a word for a width of
 * `*`, one for a precision of `*`, and then the value: an integer extended to 64 bits, a double's bits, or a
 * string's length followed by its bytes, padded to a whole word. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define CAPTURE_LOG_MAX_CONVERSIONS 32

/* Of a width or a number's precision. It keeps a formatted line below CAPTURE_IMPL_MAX_TEXT. */
#define CAPTURE_LOG_MAX_WIDTH 512

/* A width or precision that is not a number in the format. */
#define CAPTURE_LOG_ABSENT (-1)
#define CAPTURE_LOG_FROM_ARGUMENT (-2)

/* The flag at index i in this string is bit i of a conversion's flags. */
#define CAPTURE_LOG_FLAGS "-+ #0"

typedef enum
{
  CAPTURE_LOG_PERCENT,
  CAPTURE_LOG_SIGNED,
  CAPTURE_LOG_UNSIGNED,
  CAPTURE_LOG_CHARACTER,
  CAPTURE_LOG_POINTER,
  CAPTURE_LOG_REAL,
  CAPTURE_LOG_STRING,
} CaptureLogType;

typedef struct
{
  uint8_t type; /* a CaptureLogType */
  uint8_t flags;
  uint8_t size; /* of an integer in the program, in bytes */
  char specifier;
  int16_t width;
  int16_t precision;
} CaptureLogConversion;

static inline bool
capture_log_parse_number (const char **cursor, int16_t *number)
{
  if (**cursor == '*')
    {
      *number = CAPTURE_LOG_FROM_ARGUMENT;
      ++*cursor;
      return true;
    }

  for (; **cursor >= '0' && **cursor <= '9'; ++*cursor)
    {
      *number = (int16_t) ((*number > 0 ? *number * 10 : 0) + (**cursor - '0'));
      if (*number > CAPTURE_LOG_MAX_WIDTH)
        return false;
    }

  return true;
}

/* Returns the size of the integer that a length modifier selects, or 0 if there is no modifier. */
static inline uint8_t
capture_log_parse_size (const char **cursor)
{
  char modifier = **cursor;
  bool is_doubled;

  if (modifier == '\0' || strchr ("hljzt", modifier) == NULL)
    return 0;

  is_doubled = (modifier == 'h' || modifier == 'l') && (*cursor)[1] == modifier;
  *cursor += 1 + is_doubled;
  if (modifier == 'h')
    return is_doubled ? sizeof (char) : sizeof (short);
  if (modifier == 'z' || modifier == 't')
    return sizeof (size_t);

  return modifier == 'l' && !is_doubled ? sizeof (long) : sizeof (int64_t);
}

/* Parses the conversion that follows a percent sign, and advances @cursor past it. Returns false if only the
 * program can format it. */
static inline bool
capture_log_parse_conversion (const char **cursor, CaptureLogConversion *out)
{
  static const char flags[] = CAPTURE_LOG_FLAGS;
  const char *start = *cursor;
  const char *modifier;
  bool has_modifier;
  bool is_plain;

  *out = (CaptureLogConversion) { .width = CAPTURE_LOG_ABSENT, .precision = CAPTURE_LOG_ABSENT };
  for (const char *flag; **cursor != '\0' && (flag = strchr (flags, **cursor)) != NULL; ++*cursor)
    out->flags |= (uint8_t) (1U << (flag - flags));
  if (!capture_log_parse_number (cursor, &out->width))
    return false;
  if (**cursor == '.')
    {
      ++*cursor;
      out->precision = 0;
      if (!capture_log_parse_number (cursor, &out->precision))
        return false;
    }

  modifier = *cursor;
  out->size = capture_log_parse_size (cursor);
  has_modifier = out->size != 0;
  if (!has_modifier)
    out->size = sizeof (int);
  is_plain = !has_modifier && out->flags <= 1;
  out->specifier = *(*cursor)++;

  switch (out->specifier)
    {
    case '%':
      return *cursor == start + 1;
    case 'd':
    case 'i':
      out->type = CAPTURE_LOG_SIGNED;
      return true;
    case 'o':
    case 'u':
    case 'x':
    case 'X':
      out->type = CAPTURE_LOG_UNSIGNED;
      return true;
    case 'c':
    case 'p':
      out->type = out->specifier == 'c' ? CAPTURE_LOG_CHARACTER : CAPTURE_LOG_POINTER;
      return is_plain && out->precision == CAPTURE_LOG_ABSENT;
    case 's':
      out->type = CAPTURE_LOG_STRING;
      return is_plain;
    case 'e':
    case 'E':
    case 'f':
    case 'F':
    case 'g':
    case 'G':
      out->type = CAPTURE_LOG_REAL;
      return !has_modifier || (modifier[0] == 'l' && modifier[1] != 'l');
    default:
      return false;
    }
}
