#include "capture-id-table.h"

void
capture_id_table_clear (CaptureIdTable *self)
{
  g_free (self->buckets);
  *self = (CaptureIdTable){};
}

static bool
is_prime (uint32_t odd_number)
{
  for (uint64_t divisor = 3; divisor * divisor <= odd_number; divisor += 2)
    if (odd_number % divisor == 0)
      return false;

  return true;
}

void
capture_id_table_grow (CaptureIdTable *self)
{
  g_autofree CaptureIdLink **old_buckets = self->buckets;
  uint32_t n_old_buckets = self->n_buckets;

  /* The random part keeps any fixed stride of ids, or a crafted file, from filling a single bucket. */
  self->n_buckets =
      (2 * n_old_buckets + (uint32_t) g_random_int_range (16, 32 + (int) (n_old_buckets / 4))) | 1;
  while (!is_prime (self->n_buckets))
    self->n_buckets += 2;
  self->reciprocal = (UINT64_MAX / self->n_buckets + 1) | 1;
  self->buckets = g_new0 (CaptureIdLink *, self->n_buckets);

  for (uint32_t i = 0; i < n_old_buckets; i++)
    for (CaptureIdLink *link; (link = old_buckets[i]) != nullptr;)
      {
        CaptureIdLink **bucket = capture_id_table_get_bucket (self, link->id);

        old_buckets[i] = link->next;
        link->next = *bucket;
        *bucket = link;
      }
}
