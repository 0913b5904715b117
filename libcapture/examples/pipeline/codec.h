/* A small relative of JPEG: grey 8×8 blocks of cosine coefficients, as runs and levels in Elias gamma code.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct
{
  unsigned side; /* of the square picture, in pixels; a multiple of 8 */
  size_t n_bytes;
  uint8_t *bytes;
} Blob;

/* Makes up a picture. The more @detail, from 1 to 63, the more coefficients a block has to decode. */
Blob codec_synthesise (unsigned side, unsigned detail, uint64_t *random);

/* Returns the pixels, row by row, to be freed with free(). */
uint8_t *codec_decode (const Blob *blob);
