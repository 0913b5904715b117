#include "capture-batch-values-private.h"

static void
put_value (CaptureBuffer *attributes, const CaptureBatchValue *entry)
{
  bool is_real = entry->kind == CAPTURE_PACKED_REAL || entry->kind == CAPTURE_PACKED_REAL_DATA;
  CaptureValue value = { is_real ? CAPTURE_VALUE_REAL : CAPTURE_VALUE_INTEGER,
                         .integer = (int64_t) entry->value };
  uint64_t text[CAPTURE_MAX_BATCH_TEXT_WORDS + 1];

  if (entry->kind == CAPTURE_PACKED_TEXT)
    {
      for (uint64_t i = 0; i < entry->value; i++)
        text[i] = __atomic_load_n (&entry->text_words[i], __ATOMIC_RELAXED);
      text[entry->value] = 0;
      value = capture_value_from_string ((const char *) text);
    }

  if (entry->key != nullptr)
    capture_attributes_put_named (attributes, &(CaptureAttribute){ entry->key, value });
  else
    capture_attributes_put_datum (attributes, (int64_t) entry->first, value);
}

void
capture_batch_values_write_finished (const CaptureBatchValues *self, CaptureAttributeEncoder *encoder)
{
  static constexpr CaptureAttributeLayout layouts[] = {
    [CAPTURE_PACKED_DATA] = CAPTURE_LAYOUT_UINT_INT,   [CAPTURE_PACKED_REAL_DATA] = CAPTURE_LAYOUT_UINT_REAL,
    [CAPTURE_PACKED_WORK] = CAPTURE_LAYOUT_UINT_UINT,  [CAPTURE_PACKED_INTEGER] = CAPTURE_LAYOUT_FIXED_INT,
    [CAPTURE_PACKED_REAL] = CAPTURE_LAYOUT_FIXED_REAL,
  };
  g_auto (CaptureBuffer) encoded = {};
  const CaptureBatchValue *last = nullptr; /* the value for which @column was looked up */
  CaptureAttributeColumn *column = nullptr;

  for (uint32_t i = 0; i < self->counts.n_finished; i++)
    {
      const CaptureBatchValue *entry = &self->values[self->finished[i]];

      if (entry->kind != CAPTURE_PACKED_TEXT)
        {
          if (last == nullptr || entry->key != last->key || entry->kind != last->kind ||
              entry->site != last->site)
            {
              column = capture_attribute_encoder_get_column (encoder, entry->site, layouts[entry->kind],
                                                             entry->key);
              last = entry;
            }

          capture_attribute_encoder_add_numbers (encoder, entry->index, column, entry->first, entry->value);
          continue;
        }

      encoded.size = 0;
      put_value (&encoded, entry);
      capture_attribute_encoder_add (encoder, entry->index, entry->site, capture_buffer_read (&encoded));
    }
}

void
capture_batch_values_write_pending (const CaptureBatchValues *self,
                                    CaptureWriter *writer,
                                    CaptureZoneWriter *zones,
                                    const CaptureBatchZone *open_zones,
                                    uint32_t n_zones)
{
  for (uint32_t level = 0; level < n_zones; level++)
    {
      CaptureOpenZone *zone = &zones->stack[zones->depth - n_zones + level];
      uint32_t end = level + 1 < n_zones ? open_zones[level + 1].first_pending : self->counts.n_pending;

      /* capture_attributes_set_named() needs the named attributes to come first. */
      for (int has_key = 1; has_key >= 0; has_key--)
        for (uint32_t i = open_zones[level].first_pending; i < end; i++)
          {
            const CaptureBatchValue *entry = &self->values[self->pending[i]];

            if ((entry->key != nullptr) != has_key)
              continue;
            if (entry->kind == CAPTURE_PACKED_WORK)
              capture_writer_add_zone_work (writer, zones, zone, entry->first, entry->value);
            else
              put_value (&capture_writer_ensure_attributes (writer, zone)->data, entry);
          }
    }
}
