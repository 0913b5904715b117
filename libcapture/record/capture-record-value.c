#include "capture-record-value-private.h"

#include <inttypes.h>

#include "capture.h"

static const char *
copy_text (const uint64_t *words, uint32_t n_words, CaptureBuffer *text)
{
  size_t size = n_words * sizeof *words;
  char *copy = memcpy (capture_buffer_reserve (text, size + 1), words, size);

  copy[size] = '\0';
  return copy;
}

static const char *
format_unsigned (uint64_t number, CaptureBuffer *text)
{
  constexpr size_t size = sizeof "18446744073709551615";
  char *digits = (char *) capture_buffer_reserve (text, size);

  g_snprintf (digits, size, "%" PRIu64, number);
  return digits;
}

CaptureValue
capture_record_decode_value (uint8_t site_kind, const uint64_t *words, uint32_t n_words, CaptureBuffer *text)
{
  bool is_json = (site_kind & CAPTURE_RECORD_VALUE_IS_JSON) != 0;
  uint64_t number = n_words > 0 ? __atomic_load_n (&words[0], __ATOMIC_RELAXED) : 0;

  switch (site_kind & ~CAPTURE_RECORD_VALUE_IS_JSON)
    {
    case CAPTURE_IMPL_SITE_ATTRIBUTE_TEXT:
    case CAPTURE_IMPL_SITE_ATTRIBUTE_ID_TEXT:
      return (CaptureValue){ is_json ? CAPTURE_VALUE_JSON : CAPTURE_VALUE_STRING,
                             .text = n_words > 0 ? copy_text (words, n_words, text) : "" };
    case CAPTURE_IMPL_SITE_ATTRIBUTE_REAL:
    case CAPTURE_IMPL_SITE_ATTRIBUTE_ID_REAL:
    case CAPTURE_IMPL_SITE_DATA_REAL:
    case CAPTURE_IMPL_SITE_DATA_ID_REAL:
      /* The union reinterprets the bits. */
      return (CaptureValue){ CAPTURE_VALUE_REAL, .integer = (int64_t) number };
    default:
      return is_json ? capture_value_from_json (format_unsigned (number, text))
                     : capture_value_from_integer ((int64_t) number);
    }
}
