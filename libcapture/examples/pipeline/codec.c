#define CAPTURE_GROUP "input"

#include "codec.h"
#include "support.h"

#include <capture.h>
#include <math.h>
#include <stdlib.h>

#define BLOCK_SIZE 64
#define MAX_BITS_A_COEFFICIENT 32
#define END_OF_BLOCK 1

typedef struct
{
  uint8_t *bytes;
  size_t position;
} Bits;

static void
put_number (Bits *bits, unsigned number)
{
  int top = 31 - __builtin_clz (number);

  bits->position += top;
  for (int i = top; i >= 0; i--, bits->position++)
    bits->bytes[bits->position / 8] |= (number >> i & 1) << bits->position % 8;
}

static unsigned
get_bit (Bits *bits)
{
  size_t position = bits->position++;

  return bits->bytes[position / 8] >> position % 8 & 1;
}

static unsigned
get_number (Bits *bits)
{
  unsigned n_digits = 0;
  unsigned number = 1;

  while (get_bit (bits) == 0)
    n_digits++;
  while (n_digits-- > 0)
    number = number << 1 | get_bit (bits);

  return number;
}

Blob
codec_synthesise (unsigned side, unsigned detail, uint64_t *random)
{
  size_t n_pixels = (size_t) side * side;
  Bits bits = { allocate (n_pixels, MAX_BITS_A_COEFFICIENT / 8), 0 };

  for (size_t block = 0; block < n_pixels / BLOCK_SIZE; block++)
    {
      unsigned run = 0;

      for (unsigned i = 0; i < BLOCK_SIZE; i++)
        {
          /* As in a photograph, the higher frequencies are rarer and weaker. */
          if (random_below (random, i + 1) > detail / 2)
            {
              run++;
              continue;
            }

          put_number (&bits, END_OF_BLOCK + 1 + run);
          put_number (&bits, 2 + random_below (random, 4 + 16 * detail / (i + 1)));
          run = 0;
        }
      put_number (&bits, END_OF_BLOCK);
    }

  return (Blob){ side, (bits.position + 7) / 8, bits.bytes };
}

static int16_t *
entropy_decode (const Blob *blob)
{
  CAPTURE_SCOPE ("entropy decode");
  size_t n_pixels = (size_t) blob->side * blob->side;
  int16_t *coefficients = allocate (n_pixels, sizeof *coefficients);
  Bits bits = { blob->bytes, 0 };

  CAPTURE_WORK (0, blob->n_bytes);
  for (size_t block = 0; block < n_pixels; block += BLOCK_SIZE)
    {
      int16_t *next = coefficients + block;

      for (unsigned code = get_number (&bits); code != END_OF_BLOCK; code = get_number (&bits))
        {
          int level = (int) get_number (&bits);

          next += code - (END_OF_BLOCK + 1);
          *next++ = (int16_t) (level % 2 == 0 ? level / 2 : -level / 2);
        }
    }

  return coefficients;
}

/* Transforms the rows and stores them as columns, so that doing it twice transforms the whole block. */
static void
transform_rows (const float *basis, const float *in, float *out)
{
  for (int row = 0; row < 8; row++)
    {
      float sums[8] = { 0 };

      for (int frequency = 0; frequency < 8; frequency++)
        for (int x = 0; x < 8; x++)
          sums[x] += in[row * 8 + frequency] * basis[frequency * 8 + x];
      for (int x = 0; x < 8; x++)
        out[x * 8 + row] = sums[x];
    }
}

static uint8_t *
inverse_dct (const int16_t *coefficients, size_t side)
{
  CAPTURE_SCOPE ("idct");
  uint8_t *pixels = allocate (side, side);
  float basis[BLOCK_SIZE];

  /* Each pixel takes two passes of eight multiplications and additions. */
  CAPTURE_WORK (side * side * 2 * 8 * 2, side * side * (sizeof *coefficients + sizeof *pixels));

  for (int frequency = 0; frequency < 8; frequency++)
    for (int x = 0; x < 8; x++)
      basis[frequency * 8 + x] =
          (float) (sqrt (frequency == 0 ? 0.125 : 0.25) * cos ((2 * x + 1) * frequency * M_PI / 16));

  for (size_t top = 0; top < side; top += 8)
    for (size_t left = 0; left < side; left += 8)
      {
        float block[BLOCK_SIZE];
        float halfway[BLOCK_SIZE];

        for (int i = 0; i < BLOCK_SIZE; i++)
          block[i] = *coefficients++;
        transform_rows (basis, block, halfway);
        transform_rows (basis, halfway, block);

        for (int i = 0; i < BLOCK_SIZE; i++)
          {
            int grey = (int) (block[i] + 128.5F);

            pixels[(top + i / 8) * side + left + i % 8] = grey < 0 ? 0 : grey > 255 ? 255 : grey;
          }
      }

  return pixels;
}

uint8_t *
codec_decode (const Blob *blob)
{
  CAPTURE_SCOPE ("decode");
  int16_t *coefficients;
  uint8_t *pixels;

  CAPTURE_DATA ("decode", blob->n_bytes);
  coefficients = entropy_decode (blob);
  pixels = inverse_dct (coefficients, blob->side);
  free (coefficients);

  return pixels;
}
