/* Scans the elements of speedscope's long arrays straight from the input buffer, several times as fast as
 * CaptureJsonReader, which handles whatever these functions decline.
 *
 * Each function takes a position in a CaptureInputBuffer, whose padding stops any scan. It returns the
 * position after what it scanned, or null if the text there has another form or is incomplete. */
#pragma once

#include "base/capture-json-scan.h"

/* The number digits / 10^n_decimals. */
typedef struct
{
  uint64_t digits;
  guint n_decimals;
} CapturePlainNumber;

typedef struct
{
  CapturePlainNumber at;
  uint64_t frame;
  bool is_close;
} CapturePlainEvent;

/* Any number of this many digits fits in 64 bits. */
constexpr size_t CAPTURE_PLAIN_NUMBER_MAX_DIGITS = 19;

static inline const char *
capture_speedscope_scan_char (const char *at, char expected)
{
  if (G_UNLIKELY (*at != expected))
    at = capture_json_skip_whitespace (at);

  return *at == expected ? capture_json_skip_whitespace (at + 1) : nullptr;
}

static inline const char *
capture_speedscope_scan_digits (const char *at, uint64_t *digits)
{
  uint64_t value = *digits;

  for (uint8_t digit; (digit = (uint8_t) (*at - '0')) <= 9; at++)
    value = value * 10 + digit;

  *digits = value;
  return at;
}

/* A number without a sign or an exponent. */
G_ALWAYS_INLINE static inline const char *
capture_speedscope_scan_number (const char *at, CapturePlainNumber *number)
{
  *number = (CapturePlainNumber) {};

  const char *end = capture_speedscope_scan_digits (at, &number->digits);
  size_t n_digits = (size_t) (end - at);

  if (*end == '.')
    {
      at = end + 1;
      end = capture_speedscope_scan_digits (at, &number->digits);
      number->n_decimals = (guint) (end - at);
      if (end == at)
        return nullptr;
    }

  return n_digits > 0 && n_digits + number->n_decimals <= CAPTURE_PLAIN_NUMBER_MAX_DIGITS &&
                 (*end == ',' || *end == '}' || *end == ']' || capture_json_is_whitespace (*end))
             ? end
             : nullptr;
}

static inline const char *
capture_speedscope_scan_key (const char *at, const char *quoted_key)
{
  return memcmp (at, quoted_key, strlen (quoted_key)) == 0
             ? capture_speedscope_scan_char (at + strlen (quoted_key), ':')
             : nullptr;
}

/* An object with exactly the members “type”, “frame” and “at”, in any order. */
static inline const char *
capture_speedscope_scan_event (const char *at, CapturePlainEvent *event)
{
  CapturePlainNumber frame = {};
  guint members = 0;

  for (guint i = 0; i < 3; i++)
    {
      const char *value;

      if ((at = capture_speedscope_scan_char (at, i == 0 ? '{' : ',')) == nullptr)
        return nullptr;

      if ((value = capture_speedscope_scan_key (at, "\"type\"")) != nullptr)
        {
          members |= 1;
          event->is_close = value[1] == 'C';
          at = value[0] == '"' && (value[1] == 'C' || value[1] == 'O') && value[2] == '"' ? value + 3
                                                                                          : nullptr;
        }
      else if ((value = capture_speedscope_scan_key (at, "\"frame\"")) != nullptr)
        {
          members |= 2;
          at = capture_speedscope_scan_number (value, &frame);
        }
      else if ((value = capture_speedscope_scan_key (at, "\"at\"")) != nullptr)
        {
          members |= 4;
          at = capture_speedscope_scan_number (value, &event->at);
        }
      if (value == nullptr || at == nullptr)
        return nullptr;
    }

  at = capture_json_skip_whitespace (at);
  event->frame = frame.digits;
  return *at == '}' && members == 7 && frame.n_decimals == 0 ? at + 1 : nullptr;
}
