/* Formats integers for the exports, which write several for each span. printf() takes ten times as long. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Writes the decimal digits of @value so that they end at @end, and returns their start. There are at
 * most 20. */
static inline char *
capture_format_digits_before (char *end, uint64_t value)
{
  static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                              "25262728293031323334353637383940414243444546474849"
                              "50515253545556575859606162636465666768697071727374"
                              "75767778798081828384858687888990919293949596979899";

  /* The two pairs of a group do not depend on each other, nor on the next division. */
  for (; value >= 10000; value /= 10000)
    {
      uint32_t group = (uint32_t) (value % 10000);

      memcpy (end - 2, &pairs[(size_t) 2 * (group % 100)], 2);
      end = memcpy (end - 4, &pairs[(size_t) 2 * (group / 100)], 2);
    }

  if (value >= 100)
    {
      end = memcpy (end - 2, &pairs[2 * (value % 100)], 2);
      value /= 100;
    }
  if (value >= 10)
    return memcpy (end - 2, &pairs[2 * value], 2);

  *--end = (char) ('0' + value);
  return end;
}

/* The same for @value / 1000, with three decimals. */
static inline char *
capture_format_thousandths_before (char *end, uint64_t value)
{
  /* The leading 1 keeps the zeros, and is replaced by the point. */
  end = capture_format_digits_before (end, 1000 + value % 1000);
  *end = '.';

  return capture_format_digits_before (end, value / 1000);
}
