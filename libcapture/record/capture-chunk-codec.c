/* A record is a code byte, which selects a slot in a cache of recent tags, and a time delta of one or two
 * bytes. A record that does not fit is the escape code and the whole word. An untimed record counts
 * as another tag, with a delta of 0. Payload words are varints. */
#include "capture-chunk-codec-private.h"

#include "capture.h"
#include "probe/capture-segment.h"

static constexpr uint32_t N_SLOTS = 127;
static constexpr uint8_t ESCAPE_CODE = 0xff;
static constexpr uint64_t TAG_MASK = (UINT64_C (1) << CAPTURE_IMPL_TIME_SHIFT) - 1;
static constexpr uint32_t TAG_IS_UNTIMED = 1U << 31;

static inline uint32_t
get_tag (uint64_t word)
{
  return word <= TAG_MASK ? (uint32_t) word | TAG_IS_UNTIMED : (uint32_t) (word & TAG_MASK);
}

static inline uint32_t
get_slot (uint32_t tag)
{
  return (uint32_t) ((uint64_t) (tag * 0x9e3779b1U) * N_SLOTS >> 32);
}

static inline bool
has_payload (uint64_t word)
{
  return (word & CAPTURE_RECORD_KIND_MASK) == CAPTURE_RECORD_PAYLOAD;
}

/* Returns the index after the payload that has @length_word at @index. */
static inline size_t
get_payload_end (uint64_t length_word, size_t index, size_t n_words)
{
  return index + 1 + MIN ((uint32_t) length_word, n_words - index - 1);
}

void
capture_chunk_codec_encode (const uint64_t *words, size_t n_words, CaptureBuffer *out)
{
  uint8_t *at = capture_buffer_reserve (out, n_words * CAPTURE_MAX_VARINT_SIZE);
  uint32_t tags[N_SLOTS] = {};
  uint64_t last_ticks = 0;

  for (size_t i = 0; i < n_words;)
    {
      uint64_t word = __atomic_load_n (&words[i++], __ATOMIC_RELAXED);
      uint32_t tag = get_tag (word);
      uint32_t slot = get_slot (tag);
      uint64_t delta = word <= TAG_MASK ? 0 : (word >> CAPTURE_IMPL_TIME_SHIFT) - last_ticks;

      last_ticks += delta;
      if (G_LIKELY (tags[slot] == tag && delta <= UINT16_MAX))
        {
          guint is_long = delta > UINT8_MAX;

          at[0] = (uint8_t) (slot << 1 | is_long);
          at[1] = (uint8_t) delta;
          at[2] = (uint8_t) (delta >> 8);
          at += 2 + is_long;
        }
      else
        {
          tags[slot] = tag;
          *at++ = ESCAPE_CODE;
          at = (uint8_t *) memcpy (at, &word, sizeof word) + sizeof word;
        }

      if (G_UNLIKELY (has_payload (word)) && i < n_words)
        {
          uint64_t length_word = __atomic_load_n (&words[i], __ATOMIC_RELAXED);
          size_t end = get_payload_end (length_word, i, n_words);

          at = capture_encode_uint (at, length_word);
          for (i++; i < end; i++)
            at = capture_encode_uint (at, __atomic_load_n (&words[i], __ATOMIC_RELAXED));
        }
    }

  out->size = (size_t) (at - out->data);
}

bool
capture_chunk_codec_decode (CaptureCursor in, uint64_t *words, size_t n_words)
{
  uint32_t tags[N_SLOTS + 1] = {};
  uint64_t ticks = 0;

  for (size_t i = 0; i < n_words;)
    {
      size_t n_remaining = capture_cursor_get_remaining (&in);
      guint code = n_remaining > 0 ? in.at[0] : ESCAPE_CODE;
      uint64_t word;

      if (G_LIKELY (code != ESCAPE_CODE && n_remaining >= 2 + (code & 1)))
        {
          guint is_long = code & 1;
          uint32_t tag = tags[code >> 1];

          ticks += in.at[1] | (in.at[1 + is_long] * is_long) << 8;
          word = (tag & TAG_IS_UNTIMED) != 0 ? tag & TAG_MASK : ticks << CAPTURE_IMPL_TIME_SHIFT | tag;
          in.at += 2 + is_long;
        }
      else if (n_remaining > sizeof word)
        {
          memcpy (&word, in.at + 1, sizeof word);
          tags[get_slot (get_tag (word))] = get_tag (word);
          ticks = word <= TAG_MASK ? ticks : word >> CAPTURE_IMPL_TIME_SHIFT;
          in.at += 1 + sizeof word;
        }
      else
        return false;

      words[i++] = word;
      if (G_UNLIKELY (has_payload (word)) && i < n_words)
        {
          size_t end;

          words[i] = capture_get_uint (&in);
          for (end = get_payload_end (words[i], i, n_words), i++; i < end; i++)
            words[i] = capture_get_uint (&in);
        }
    }

  return !in.bad && capture_cursor_get_remaining (&in) == 0;
}
