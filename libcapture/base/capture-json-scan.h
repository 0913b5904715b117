/* The JSON scanner, on which CaptureJsonReader and the Chrome importer's fast path are built.
 *
 * Each scan function takes the first byte of a token or value, and returns the byte after it, or nullptr with
 * the error set in the CaptureJsonScan. The text must be in a CaptureInputBuffer: the padding stops any scan,
 * so an error at the buffer's end means only that more input is needed. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define CAPTURE_JSON_MAX_DEPTH 512

/* This many zero bytes follow the end of a CaptureInputBuffer, so that a scan needs no bounds check. */
#define CAPTURE_INPUT_BUFFER_PADDING 64

/* Bytes that have been read and not yet parsed. The parser advances @at, and changes nothing else. */
typedef struct
{
  const char *at;
  const char *end;
  bool is_last; /* the input ends at @end */
} CaptureInputBuffer;

typedef enum
{
  CAPTURE_JSON_ERROR_VALUE,
  CAPTURE_JSON_ERROR_KEY,
  CAPTURE_JSON_ERROR_COLON,
  CAPTURE_JSON_ERROR_COMMA,
  CAPTURE_JSON_ERROR_STRING,
  CAPTURE_JSON_ERROR_NUMBER,
  CAPTURE_JSON_ERROR_DEPTH,
} CaptureJsonError;

/* The flags that scans accumulate. */
enum
{
  CAPTURE_JSON_HAS_ESCAPES = 1 << 0,
  CAPTURE_JSON_HAS_WHITESPACE = 1 << 1,    /* between tokens */
  CAPTURE_JSON_NEEDS_NORMALIZING = 1 << 2, /* may not be strict JSON in UTF-8 */
  CAPTURE_JSON_NONSTANDARD = 1 << 3,       /* violates the grammar of RFC 8259; implies the previous flag */
};

typedef struct
{
  guint flags;
  CaptureJsonError error_code;
  const char *error_at;
} CaptureJsonScan;

static inline const char *
capture_json_set_error (CaptureJsonScan *scan, const char *at, CaptureJsonError error_code)
{
  scan->error_code = error_code;
  scan->error_at = at;

  return nullptr;
}

static inline bool
capture_json_is_whitespace (char c)
{
  return (uint8_t) c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r');
}

static inline const char *
capture_json_skip_whitespace (const char *at)
{
  while (capture_json_is_whitespace (*at))
    at++;

  return at;
}

/* Stops at a quote, a backslash, or a byte that is not printable ASCII. */
static inline const char *
capture_json_skip_plain_text (const char *at)
{
#ifdef __SSE2__
  for (;; at += sizeof (__m128i))
    {
      __m128i bytes = _mm_loadu_si128 ((const void *) at);
      int stops =
          _mm_movemask_epi8 (_mm_or_si128 (_mm_or_si128 (_mm_cmpeq_epi8 (bytes, _mm_set1_epi8 ('"')),
                                                         _mm_cmpeq_epi8 (bytes, _mm_set1_epi8 ('\\'))),
                                           _mm_cmplt_epi8 (bytes, _mm_set1_epi8 (' '))));

      if (stops != 0)
        return at + __builtin_ctz ((guint) stops);
    }
#else
  while ((int8_t) *at >= ' ' && *at != '"' && *at != '\\')
    at++;

  return at;
#endif
}

static inline const char *
capture_json_skip_digits (const char *at)
{
#ifdef __SSE2__
  for (;; at += sizeof (__m128i))
    {
      __m128i bytes = _mm_loadu_si128 ((const void *) at);
      int stops = _mm_movemask_epi8 (_mm_or_si128 (_mm_cmplt_epi8 (bytes, _mm_set1_epi8 ('0')),
                                                   _mm_cmpgt_epi8 (bytes, _mm_set1_epi8 ('9'))));

      if (stops != 0)
        return at + __builtin_ctz ((guint) stops);
    }
#else
  while (*at >= '0' && *at <= '9')
    at++;

  return at;
#endif
}

/* The value of @n_digits digits, from 1 to 8. It reads eight bytes. */
static inline uint64_t
capture_json_read_digits (const char *at, size_t n_digits)
{
  uint64_t word;

  memcpy (&word, at, sizeof word);
  word = (GUINT64_FROM_LE (word) & UINT64_C (0x0f0f0f0f0f0f0f0f)) << (64 - 8 * n_digits);
  word = (word * 10 + (word >> 8)) & UINT64_C (0x00ff00ff00ff00ff);
  word = (word * 100 + (word >> 16)) & UINT64_C (0x0000ffff0000ffff);

  return (word * 10000 + (word >> 32)) & UINT32_MAX;
}

const char *capture_json_scan_rest_of_string (CaptureJsonScan *scan, const char *at);

/* A number, true, false, null, NaN or Infinity. */
const char *capture_json_scan_any_atom (CaptureJsonScan *scan, const char *at);

/* Any value, including an object or an array. */
const char *capture_json_scan_value (CaptureJsonScan *scan, const char *at);

static inline const char *
capture_json_scan_string (CaptureJsonScan *scan, const char *at)
{
  at = capture_json_skip_plain_text (at + 1);

  return G_LIKELY (*at == '"') ? at + 1 : capture_json_scan_rest_of_string (scan, at);
}

static inline const char *
capture_json_scan_atom (CaptureJsonScan *scan, const char *at)
{
  const char *end = capture_json_skip_digits (at);

  if (G_UNLIKELY (end == at || (*at == '0' && end != at + 1)))
    return capture_json_scan_any_atom (scan, at);
  if (*end == '.' && end[1] >= '0' && end[1] <= '9')
    end = capture_json_skip_digits (end + 1);

  return G_LIKELY (*end == ',' || *end == '}') ? end : capture_json_scan_any_atom (scan, at);
}

/* Appends @text, the content of a string, with its escapes decoded. An invalid escape is copied unchanged. */
void capture_json_unescape (GString *out, const char *text, size_t size);

/* Appends a value that has been scanned, as strict JSON in UTF-8 with no whitespace. */
void capture_json_normalize (GString *out, const char *text, size_t size);
