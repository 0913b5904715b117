/* Parses decimal numbers exactly. A double has too few digits for fractional microseconds since 1970. */
#include "capture-json-reader.h"

#define MAX_MAGNITUDE (UINT64_C (1) << 62)
#define MAX_EXPONENT 100000

/* Any number of this many digits fits in 64 bits. */
#define MAX_SAFE_DIGITS 19

typedef struct
{
  uint64_t digits; /* the leading ones */
  int64_t power;
  bool rounds_up; /* by the first digit that did not fit */
  bool is_negative;
} Decimal;

static const uint64_t powers_of_ten[MAX_SAFE_DIGITS + 1] = {
  1U,
  10U,
  100U,
  1000U,
  10000U,
  100000U,
  1000000U,
  10000000U,
  100000000U,
  1000000000U,
  10000000000U,
  100000000000U,
  1000000000000U,
  10000000000000U,
  100000000000000U,
  1000000000000000U,
  10000000000000000U,
  100000000000000000U,
  1000000000000000000U,
  10000000000000000000U,
};

static inline bool
is_digit (char c)
{
  return (uint8_t) (c - '0') <= 9;
}

/* Accumulates digits while they fit in 64 bits. */
static inline const char *
read_digits (const char *at, const char *end, uint64_t *digits)
{
  for (; at < end && is_digit (*at) && *digits < powers_of_ten[MAX_SAFE_DIGITS - 1]; at++)
    *digits = *digits * 10 + (uint64_t) (*at - '0');

  return at;
}

static bool
parse_exponent (const char *at, const char *end, int64_t *power)
{
  bool is_negative = at < end && *at == '-';
  int64_t exponent = 0;

  at += at < end && (*at == '-' || *at == '+');
  if (at == end)
    return false;

  for (; at < end && is_digit (*at); at++)
    exponent = MIN (exponent * 10 + (*at - '0'), MAX_EXPONENT);
  *power += is_negative ? -exponent : exponent;

  return at == end;
}

static inline bool
parse_decimal (const char *at, const char *end, Decimal *number)
{
  *number = (Decimal){ .is_negative = at < end && *at == '-' };
  at += at < end && (*at == '-' || *at == '+');
  const char *first = at;

  at = read_digits (at, end, &number->digits);
  bool is_full = at < end && is_digit (*at);
  number->rounds_up = is_full && *at >= '5';
  for (; at < end && is_digit (*at); at++)
    number->power++;

  if (at < end && *at == '.')
    {
      const char *fraction = ++at;

      first++;
      at = read_digits (at, end, &number->digits);
      number->power -= at - fraction;
      number->rounds_up |= !is_full && at < end && is_digit (*at) && *at >= '5';
      while (at < end && is_digit (*at))
        at++;
    }

  return at > first &&
         (at == end || ((*at == 'e' || *at == 'E') && parse_exponent (at + 1, end, &number->power)));
}

static bool
parse_padded_decimal (const char *text, size_t size, Decimal *number)
{
  while (size > 0 && text[size - 1] == ' ')
    size--;
  for (; size > 0 && *text == ' '; size--)
    text++;

  return parse_decimal (text, text + size, number);
}

static inline bool
round_decimal (Decimal number, int64_t *value)
{
  uint64_t magnitude = 0;

  if (number.power == 0)
    magnitude = number.digits + (uint64_t) number.rounds_up;
  else if (number.power < 0 && number.power >= -MAX_SAFE_DIGITS)
    magnitude = (number.digits + powers_of_ten[-number.power] / 2) / powers_of_ten[-number.power];
  else if (number.power > 0 && number.digits != 0 &&
           (number.power > MAX_SAFE_DIGITS ||
            !g_uint64_checked_mul (&magnitude, number.digits, powers_of_ten[number.power])))
    return false;

  if (magnitude > MAX_MAGNITUDE)
    return false;

  *value = number.is_negative ? -(int64_t) magnitude : (int64_t) magnitude;
  return true;
}

bool
capture_json_parse_fixed (const char *text, size_t size, int power, int64_t *value)
{
  Decimal number;

  if (!parse_decimal (text, text + size, &number) && !parse_padded_decimal (text, size, &number))
    return false;

  number.power += power;
  return round_decimal (number, value);
}

bool
capture_json_scale_digits (uint64_t digits, int power, int64_t *value)
{
  return round_decimal ((Decimal){ digits, power }, value);
}

double
capture_json_divide_digits (uint64_t digits, guint n_decimals)
{
  return (double) digits / (double) powers_of_ten[n_decimals];
}

bool
capture_json_parse_double (const char *text, size_t size, double *value)
{
  Decimal number;

  if (!parse_padded_decimal (text, size, &number))
    return false;

  /* Both operands are exact, so the division rounds as strtod() would. */
  if (number.digits < UINT64_C (1) << 53 && number.power <= 0 && number.power >= -MAX_SAFE_DIGITS)
    {
      *value =
          (number.is_negative ? -1.0 : 1.0) * (double) number.digits / (double) powers_of_ten[-number.power];
      return true;
    }

  g_autofree char *copy = g_strndup (text, size);
  *value = g_ascii_strtod (copy, nullptr);

  return true;
}
