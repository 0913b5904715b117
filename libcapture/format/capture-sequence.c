#include "capture-sequence.h"

#include "capture-block.h"

static constexpr size_t GROUP_SIZE = 128;

/* A sequence up to this length has no columns, whose headers would outweigh any compression. */
static constexpr size_t MAX_INLINE_LENGTH = 32;

/* A group's header is its mode plus N_MODES times the number of low zero bits that its numbers omit. */
typedef enum
{
  MODE_PLAIN,
  MODE_INCREMENTS,
  MODE_DIFFERENCES, /* zigzag-encoded */
  MODE_CONSTANT_STEP,
  N_MODES,
} Mode;

static inline uint64_t
encode_zigzag (int64_t value)
{
  return (uint64_t) value << 1 ^ (uint64_t) (value >> 63);
}

static inline guint
count_bits (uint64_t value)
{
  return 63 - (guint) __builtin_clzll (value | 1);
}

static guint
count_low_zero_bits (uint64_t value)
{
  return value != 0 ? (guint) __builtin_ctzll (value) : 0;
}

static bool
has_constant_step (const uint64_t *numbers, size_t n_numbers, uint64_t previous)
{
  uint64_t step = numbers[0] - previous;
  uint64_t mismatches = 0;

  if (numbers[n_numbers - 1] - previous != step * n_numbers)
    return false;

  /* A constant length lets the compiler vectorize the loop. */
  if (n_numbers == GROUP_SIZE)
    for (size_t i = 0; i < GROUP_SIZE; i++)
      mismatches |= numbers[i] ^ (previous += step);
  else
    for (size_t i = 0; i < n_numbers; i++)
      mismatches |= numbers[i] ^ (previous += step);

  return mismatches == 0;
}

/* Sets @codes to the numbers to store, and returns the group's header. */
G_ALWAYS_INLINE static inline guint
transform_group (const uint64_t *restrict numbers,
                 size_t n_numbers,
                 uint64_t previous,
                 uint64_t *restrict codes)
{
  uint64_t plain_mask = 0;
  uint64_t difference_mask = 0;
  guint n_plain_bits = 0;
  guint n_difference_bits = 0;

  for (size_t i = 0; i < n_numbers; previous = numbers[i++])
    {
      codes[i] = numbers[i] - previous;
      plain_mask |= numbers[i];
      difference_mask |= codes[i];
    }

  /* A sample suffices. Its stride is odd, since patterns often have an even period. */
  for (size_t i = 0; i<n_numbers; i += n_numbers> MAX_INLINE_LENGTH ? 5 : 1)
    {
      n_plain_bits += count_bits (numbers[i]);
      n_difference_bits += count_bits (encode_zigzag ((int64_t) codes[i]));
    }

  /* Entropy coding removes the offset of single bytes, whereas differences double their noise. */
  if (n_plain_bits <= n_difference_bits * (plain_mask < 0x80 ? 3 : 1))
    {
      guint shift = plain_mask < 0x80 ? 0 : count_low_zero_bits (plain_mask);

      for (size_t i = 0; i < n_numbers; i++)
        codes[i] = numbers[i] >> shift;
      return MODE_PLAIN + N_MODES * shift;
    }

  guint shift = difference_mask < 0x80 ? 0 : count_low_zero_bits (difference_mask);
  bool is_signed = (int64_t) difference_mask < 0;

  if (is_signed)
    for (size_t i = 0; i < n_numbers; i++)
      codes[i] = encode_zigzag ((int64_t) codes[i] >> shift);
  else if (shift > 0)
    for (size_t i = 0; i < n_numbers; i++)
      codes[i] >>= shift;
  return (is_signed ? MODE_DIFFERENCES : MODE_INCREMENTS) + N_MODES * shift;
}

/* Returns whether each code of a full group takes one byte, in which case @bytes has them. */
static inline bool
narrow_codes (const uint64_t *restrict codes, uint8_t *restrict bytes)
{
  uint64_t mask = 0;

  for (size_t i = 0; i < GROUP_SIZE; i++)
    {
      mask |= codes[i];
      bytes[i] = (uint8_t) codes[i];
    }

  return mask < 0x80;
}

/* @low and @high are the same buffer for an inline sequence. */
static void
put_group (CaptureBuffer *low,
           CaptureBuffer *high,
           const uint64_t *numbers,
           size_t n_numbers,
           uint64_t previous)
{
  uint64_t codes[GROUP_SIZE];

  if (has_constant_step (numbers, n_numbers, previous))
    {
      capture_put_uint (high, MODE_CONSTANT_STEP);
      capture_put_int (high, (int64_t) (numbers[0] - previous));
      return;
    }

  capture_put_uint (high, n_numbers == GROUP_SIZE ? transform_group (numbers, GROUP_SIZE, previous, codes)
                                                  : transform_group (numbers, n_numbers, previous, codes));
  if (low == high)
    {
      for (size_t i = 0; i < n_numbers; i++)
        capture_put_uint (high, codes[i]);
      return;
    }

  uint8_t *restrict low_bytes = capture_buffer_reserve (low, n_numbers);
  if (n_numbers == GROUP_SIZE && narrow_codes (codes, low_bytes))
    {
      low->size += n_numbers;
      return;
    }

  uint8_t *high_bytes = capture_buffer_reserve (high, n_numbers * CAPTURE_MAX_VARINT_SIZE);

  for (size_t i = 0; i < n_numbers; i++)
    {
      uint64_t rest = codes[i] >> 7;

      /* No branch depends on whether a number takes one byte or two, which is often unpredictable. */
      low_bytes[i] = (uint8_t) (codes[i] | (uint64_t) (rest != 0) << 7);
      if (rest >= 0x80)
        high_bytes = capture_encode_uint (high_bytes, rest);
      else
        {
          *high_bytes = (uint8_t) rest;
          high_bytes += rest != 0;
        }
    }

  low->size += n_numbers;
  high->size = (size_t) (high_bytes - high->data);
}

void
capture_put_sequence (CaptureBuffer *out, const uint64_t *numbers, size_t n_numbers)
{
  g_auto (CaptureBuffer) low = {};
  g_auto (CaptureBuffer) high = {};

  if (n_numbers <= MAX_INLINE_LENGTH)
    {
      if (n_numbers > 0)
        put_group (out, out, numbers, n_numbers, 0);
      return;
    }

  for (size_t first = 0; first < n_numbers; first += GROUP_SIZE)
    put_group (&low, &high, numbers + first, MIN (n_numbers - first, GROUP_SIZE),
               first > 0 ? numbers[first - 1] : 0);

  capture_put_column (out, &low);
  capture_put_column (out, &high);
}

G_ALWAYS_INLINE static inline void
get_split_codes (CaptureCursor *low, CaptureCursor *high, uint64_t *codes, size_t n_codes)
{
  CaptureCursor rest = *high;
  const uint8_t *low_bytes = low->at;

  if (capture_cursor_get_remaining (low) < n_codes)
    {
      memset (codes, 0, n_codes * sizeof *codes);
      capture_cursor_fail (high);
      return;
    }

  for (size_t i = 0; i < n_codes; i++)
    codes[i] = low_bytes[i] < 0x80 ? low_bytes[i] : (low_bytes[i] & 0x7f) | capture_get_uint (&rest) << 7;

  low->at += n_codes;
  *high = rest;
}

G_ALWAYS_INLINE static inline void
get_group (CaptureCursor *low, CaptureCursor *high, uint64_t *numbers, size_t n_numbers, uint64_t previous)
{
  guint header = capture_get_at_most (high, 64 * N_MODES - 1);
  guint shift = header / N_MODES;
  Mode mode = header % N_MODES;

  if (mode == MODE_CONSTANT_STEP)
    {
      uint64_t step = (uint64_t) capture_get_int (high) << shift;

      for (size_t i = 0; i < n_numbers; i++)
        numbers[i] = previous += step;
      return;
    }

  if (low != high)
    get_split_codes (low, high, numbers, n_numbers);
  else
    for (size_t i = 0; i < n_numbers; i++)
      numbers[i] = capture_get_uint (high);

  if (mode == MODE_INCREMENTS)
    for (size_t i = 0; i < n_numbers; i++)
      numbers[i] = previous += numbers[i] << shift;
  else if (mode == MODE_DIFFERENCES)
    for (size_t i = 0; i < n_numbers; i++)
      numbers[i] = previous += (numbers[i] >> 1 ^ (0 - (numbers[i] & 1))) << shift;
  else if (shift > 0)
    for (size_t i = 0; i < n_numbers; i++)
      numbers[i] <<= shift;
}

void
capture_get_sequence (CaptureCursor *in, uint64_t *numbers, size_t n_numbers)
{
  g_auto (CaptureBuffer) low_column = {};
  g_auto (CaptureBuffer) high_column = {};

  if (n_numbers <= MAX_INLINE_LENGTH)
    {
      uint64_t skipped[MAX_INLINE_LENGTH];

      if (n_numbers > 0)
        get_group (in, in, numbers != nullptr ? numbers : skipped, n_numbers, 0);
      return;
    }

  capture_get_column (in, numbers != nullptr ? &low_column : nullptr);
  capture_get_column (in, numbers != nullptr ? &high_column : nullptr);
  if (numbers == nullptr)
    return;

  CaptureCursor low = capture_buffer_read (&low_column);
  CaptureCursor high = capture_buffer_read (&high_column);

  for (size_t first = 0; first < n_numbers; first += GROUP_SIZE)
    {
      uint64_t previous = first > 0 ? numbers[first - 1] : 0;

      if (n_numbers - first >= GROUP_SIZE)
        get_group (&low, &high, numbers + first, GROUP_SIZE, previous);
      else
        get_group (&low, &high, numbers + first, n_numbers - first, previous);
    }

  if (high.bad)
    capture_cursor_fail (in);
}
