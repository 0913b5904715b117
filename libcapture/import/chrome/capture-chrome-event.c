/* Finds the values of one event's keys. This is the hot path of a Chrome import. */
#include "capture-chrome-private.h"

#define WORD4(a, b, c, d) ((uint64_t) (a) | (uint64_t) (b) << 8 | (uint64_t) (c) << 16 | (uint64_t) (d) << 24)
#define WORD8(a, b, c, d, e, f, g, h) (WORD4 (a, b, c, d) | WORD4 (e, f, g, h) << 32)

/* A perfect hash of the keys below. A collision makes the compiler warn of an overwritten initializer. */
#define SLOT(word) ((word) * UINT64_C (0xa648a7dd06839eb9) >> 59)
#define KEY(word, key) [SLOT (word)] = { word, key }

static const struct
{
  uint64_t word;
  CaptureChromeKey key;
} keys[32] = {
  KEY (WORD4 ('p', 'h', 0, 0), CAPTURE_CHROME_PH),
  KEY (WORD4 ('t', 's', 0, 0), CAPTURE_CHROME_TS),
  KEY (WORD4 ('d', 'u', 'r', 0), CAPTURE_CHROME_DUR),
  KEY (WORD4 ('p', 'i', 'd', 0), CAPTURE_CHROME_PID),
  KEY (WORD4 ('t', 'i', 'd', 0), CAPTURE_CHROME_TID),
  KEY (WORD4 ('n', 'a', 'm', 'e'), CAPTURE_CHROME_NAME),
  KEY (WORD4 ('c', 'a', 't', 0), CAPTURE_CHROME_CAT),
  KEY (WORD4 ('a', 'r', 'g', 's'), CAPTURE_CHROME_ARGS),
  KEY (WORD4 ('i', 'd', 0, 0), CAPTURE_CHROME_ID),
  KEY (WORD4 ('i', 'd', '2', 0), CAPTURE_CHROME_ID2),
  KEY (WORD8 ('s', 'c', 'o', 'p', 'e', 0, 0, 0), CAPTURE_CHROME_SCOPE),
  KEY (WORD4 ('b', 'p', 0, 0), CAPTURE_CHROME_BP),
  KEY (WORD8 ('b', 'i', 'n', 'd', '_', 'i', 'd', 0), CAPTURE_CHROME_BIND_ID),
  KEY (WORD8 ('f', 'l', 'o', 'w', '_', 'i', 'n', 0), CAPTURE_CHROME_FLOW_IN),
  KEY (WORD8 ('f', 'l', 'o', 'w', '_', 'o', 'u', 't'), CAPTURE_CHROME_FLOW_OUT),
};

static inline CaptureChromeKey
find_key (const char *text, size_t size)
{
  uint64_t word;

  if (size - 1 >= sizeof word)
    return CAPTURE_CHROME_OTHER;

  memcpy (&word, text, sizeof word);
  word = GUINT64_FROM_LE (word) & UINT64_MAX >> (64 - 8 * size);

  return keys[SLOT (word)].word == word ? keys[SLOT (word)].key : CAPTURE_CHROME_OTHER;
}

G_ALWAYS_INLINE static inline const char *
scan_value (CaptureJsonScan *scan, const char *at, CaptureChromeValue *value)
{
  const char *end;

  scan->flags = 0;
  if (*at == '"')
    {
      end = capture_json_scan_string (scan, at);
      if (end != nullptr)
        *value = (CaptureChromeValue){ at + 1, (uint32_t) (end - at - 2), scan->flags };
      return end;
    }

  if (*at == '{' && at[1] == '}')
    end = at + 2;
  else
    end = *at == '{' || *at == '[' ? capture_json_scan_value (scan, at) : capture_json_scan_atom (scan, at);
  if (end != nullptr)
    *value = (CaptureChromeValue){ at, (uint32_t) (end - at), scan->flags };

  return end;
}

/* Skips @delimiter and the whitespace around it, or returns nullptr if it is not the next token. */
static inline const char *
skip_delimiter (const char *at, char delimiter)
{
  if (G_UNLIKELY (*at != delimiter))
    {
      at = capture_json_skip_whitespace (at);
      if (*at != delimiter)
        return nullptr;
    }

  return capture_json_skip_whitespace (at + 1);
}

static inline bool
matches_prediction (const CaptureChromeKeyPrediction *prediction, const char *at)
{
  uint64_t words[2];

  memcpy (words, at, sizeof words);
  return prediction->size > 0 && (((words[0] ^ prediction->words[0]) & prediction->masks[0]) |
                                  ((words[1] ^ prediction->words[1]) & prediction->masks[1])) == 0;
}

/* Scans from the opening brace or a value's end to the next value. Returns nullptr on a syntax error. At the
 * closing brace, it returns that brace and sets @key to CAPTURE_CHROME_N_KEYS. */
static const char *
scan_key (CaptureJsonScan *scan,
          const char *from,
          bool is_first,
          CaptureChromeKey *key,
          CaptureChromeKeyPrediction *predictions)
{
  const char *at = skip_delimiter (from, is_first ? '{' : ',');

  *key = CAPTURE_CHROME_N_KEYS;
  if (at == nullptr)
    {
      at = capture_json_skip_whitespace (from);
      return *at == '}' ? at : capture_json_set_error (scan, at, CAPTURE_JSON_ERROR_COMMA);
    }
  if (*at != '"')
    return *at == '}' ? at : capture_json_set_error (scan, at, CAPTURE_JSON_ERROR_KEY);

  const char *end = capture_json_scan_string (scan, at);
  if (end == nullptr)
    return nullptr;
  *key = find_key (at + 1, (size_t) (end - at - 2));

  at = capture_json_skip_whitespace (end);
  if (*at++ != ':')
    return capture_json_set_error (scan, at - 1, CAPTURE_JSON_ERROR_COLON);

  if ((size_t) (at - from) <= sizeof predictions->words)
    {
      predictions[1] = predictions[0];
      predictions[0] = (CaptureChromeKeyPrediction){ .size = (guint) (at - from), .key = *key };
      memcpy (predictions->words, from, sizeof predictions->words);
      memset (predictions->masks, 0xff, predictions->size);
    }

  return at;
}

const char *
capture_chrome_scan_event (CaptureJsonScan *scan, const char *at, CaptureChromeEvent *event)
{
  CaptureChromeKey key = CAPTURE_CHROME_N_KEYS;
  guint found = 0;

  do
    {
      CaptureChromeKeyPrediction *predictions = event->predictions[key];
      const CaptureChromeKeyPrediction *prediction =
          G_LIKELY (matches_prediction (predictions, at)) ? predictions : predictions + 1;

      if (G_LIKELY (prediction == predictions) || matches_prediction (prediction, at))
        {
          key = prediction->key;
          at += prediction->size;
        }
      else
        {
          CaptureChromeKey next;

          at = scan_key (scan, at, key == CAPTURE_CHROME_N_KEYS, &next, predictions);
          if (at == nullptr)
            return nullptr;
          if (next == CAPTURE_CHROME_N_KEYS)
            break;
          key = next;
        }

      at = capture_json_skip_whitespace (at);
      found |= (guint) (*at != 'n') << key;
      at = scan_value (scan, at, &event->values[key]);
      if (at == nullptr)
        return nullptr;
    }
  while (*at != '}');

  event->keys = found;
  return at + 1;
}

bool
capture_chrome_next_member (const char **at, CaptureChromeValue *key, CaptureChromeValue *value)
{
  CaptureJsonScan scan;
  const char *next = **at != '}' ? capture_json_skip_whitespace (*at + 1) : *at;

  if (*next != '"' || (next = scan_value (&scan, next, key)) == nullptr ||
      (next = skip_delimiter (next, ':')) == nullptr || (next = scan_value (&scan, next, value)) == nullptr)
    return false;

  *at = capture_json_skip_whitespace (next);
  return true;
}
