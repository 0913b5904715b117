/* Tests that an attribute table restores what was added, stays small, and rejects corrupt input safely. */
#include "format/capture-attribute-table.h"

static constexpr uint32_t N_SPANS = 16384;

typedef void (*AttributeGenerator) (CaptureBuffer *attributes, uint32_t index, GRand *random);

static uint64_t
generate_bits (GRand *random)
{
  return (uint64_t) g_rand_int (random) << 32 | g_rand_int (random);
}

static void
put_named (CaptureBuffer *attributes, const char *key, CaptureValue value)
{
  capture_attributes_put_named (attributes, &(CaptureAttribute){ key, value });
}

static void
generate_integers (CaptureBuffer *attributes, uint32_t index, GRand *random)
{
  put_named (attributes, "row", capture_value_from_integer (1000 - 7 * (int64_t) index));
  capture_attributes_put_datum (attributes, 0, capture_value_from_integer (index));
  capture_attributes_put_work (attributes, index % 256, 8);
}

static void
generate_reals (CaptureBuffer *attributes, uint32_t index, GRand *random)
{
  put_named (attributes, "ratio", capture_value_from_real (index * 0.1));
}

static void
generate_repeated_strings (CaptureBuffer *attributes, uint32_t index, GRand *random)
{
  put_named (attributes, "user", capture_value_from_string ((const char *[]){ "ana", "bo", "" }[index % 3]));
}

static void
generate_random_integers (CaptureBuffer *attributes, uint32_t index, GRand *random)
{
  put_named (attributes, "size", capture_value_from_integer (g_rand_int_range (random, 0, 1 << 16)));
}

static void
generate_random_reals (CaptureBuffer *attributes, uint32_t index, GRand *random)
{
  put_named (attributes, "load", capture_value_from_real (g_rand_double (random)));
}

static void
generate_unique_strings (CaptureBuffer *attributes, uint32_t index, GRand *random)
{
  g_autofree char *path = g_strdup_printf ("/items/%u", index);

  put_named (attributes, "path", capture_value_from_string (path));
}

static void
generate_every_kind (CaptureBuffer *attributes, uint32_t index, GRand *random)
{
  while (g_rand_boolean (random))
    {
      g_autofree char *key = g_strdup_printf ("key %d", g_rand_int_range (random, 0, 100));
      g_autofree char *text = g_strnfill ((gsize) g_rand_int_range (random, 0, 300), 'x');
      uint64_t bits = generate_bits (random) >> g_rand_int_range (random, 0, 64);
      CaptureValue number = { g_rand_boolean (random) ? CAPTURE_VALUE_REAL : CAPTURE_VALUE_INTEGER,
                              .integer = (int64_t) (g_rand_boolean (random) ? bits : ~bits) };

      switch (g_rand_int_range (random, 0, 7))
        {
        case 0:
          put_named (attributes, key, number);
          break;
        case 1:
          put_named (attributes, key, capture_value_from_string (text));
          break;
        case 2:
          capture_attributes_put_datum (attributes, index, number);
          break;
        case 3:
          capture_attributes_put_work (attributes, bits, UINT64_MAX);
          break;
        case 4:
          capture_attributes_put_unlisted_pauses (attributes, index);
          break;
        case 5:
          capture_attributes_put_placeholder (attributes);
          break;
        default:
          capture_put_uint (attributes, 1000);
          capture_put_string (attributes, text);
        }
    }
}

/* Sets @table, and asserts that it decodes to the generated attributes. */
static void
assert_round_trip (AttributeGenerator generate, uint32_t n_spans, guint n_sites, CaptureBuffer *table)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (1);
  g_auto (CaptureAttributeEncoder) encoder = {};
  g_auto (CaptureBuffer) attributes = {};
  g_auto (CaptureBuffer) expected = {};
  g_auto (CaptureBuffer) actual = {};

  for (uint32_t i = 0; i < n_spans; i++)
    {
      attributes.size = 0;
      generate (&attributes, i, random);
      capture_attribute_encoder_add (&encoder, i, i % n_sites, capture_buffer_read (&attributes));
      if (attributes.size > 0)
        {
          capture_put_uint (&expected, i);
          capture_put_bytes (&expected, attributes.data, attributes.size);
        }
    }
  capture_attribute_encoder_finish (&encoder, table);

  CaptureCursor payload = capture_buffer_read (table);
  capture_get_attribute_table (&payload, &actual);
  g_assert_false (payload.bad);
  g_assert_cmpuint (capture_cursor_get_remaining (&payload), ==, 0);
  g_assert_cmpmem (actual.data, (int) actual.size, expected.data, (int) expected.size);
}

static void
test_size (void)
{
  const struct
  {
    AttributeGenerator generate;
    double max_bytes_per_span;
  } cases[] = {
    { generate_integers, 0.1 },        { generate_reals, 0.4 },        { generate_repeated_strings, 0.1 },
    { generate_random_integers, 2.5 }, { generate_random_reals, 8.5 }, { generate_unique_strings, 3 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_auto (CaptureBuffer) table = {};

      assert_round_trip (cases[i].generate, N_SPANS, 1, &table);
      g_test_message ("case %u: %.3f bytes per span", i, (double) table.size / N_SPANS);
      g_assert_cmpfloat ((double) table.size / N_SPANS, <, cases[i].max_bytes_per_span);
    }
}

static void
test_every_kind (void)
{
  for (uint32_t n_spans = 0; n_spans < N_SPANS; n_spans = 4 * n_spans + 1)
    {
      g_auto (CaptureBuffer) table = {};

      assert_round_trip (generate_every_kind, n_spans, 1 + n_spans / 4, &table);
    }
}

static void
generate_large_string (CaptureBuffer *attributes, uint32_t index, GRand *random)
{
  g_autofree char *text = g_strnfill (1 << 20, 'x');

  put_named (attributes, "body", capture_value_from_string (text));
}

static void
test_shared_size_limit (void)
{
  g_auto (CaptureBuffer) table = {};

  assert_round_trip (generate_large_string, (CAPTURE_MAX_SHARED_ATTRIBUTES_SIZE >> 20) + 2, 1, &table);
}

static void
test_corrupt_table (void)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (2);
  g_auto (CaptureBuffer) table = {};
  g_auto (CaptureBuffer) attributes = {};

  assert_round_trip (generate_every_kind, 12, 1, &table);
  for (guint i = 0; i < 20000; i++)
    {
      g_autofree uint8_t *bytes = g_memdup2 (table.data, table.size);
      g_autofree CaptureWork *work = nullptr;
      CaptureCursor payload = capture_cursor (bytes, table.size);

      bytes[i % table.size] = (uint8_t) g_rand_int (random);
      capture_attribute_table_read_work (payload, 12, &work);
      capture_get_attribute_table (&payload, &attributes);
      g_assert_cmpuint (attributes.size, <, 1 << 20);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/attribute-table/size-follows-entropy", test_size);
  g_test_add_func ("/attribute-table/every-kind-round-trips", test_every_kind);
  g_test_add_func ("/attribute-table/round-trips-beyond-shared-size-limit", test_shared_size_limit);
  g_test_add_func ("/attribute-table/corrupt-table-is-safe", test_corrupt_table);

  return g_test_run ();
}
