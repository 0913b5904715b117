#include "capture-payload-assembler-private.h"

/* More than any program writes. It bounds the memory that corrupt records can take. */
static constexpr uint64_t MAX_TAIL_WORDS = 16384;

struct _CapturePayloadAssembler
{
  GHashTable *tails; /* a GArray of uint64_t, by thread */
};

CapturePayloadAssembler *
capture_payload_assembler_new (void)
{
  CapturePayloadAssembler *self = g_new (CapturePayloadAssembler, 1);

  self->tails = g_hash_table_new_full (nullptr, nullptr, nullptr, (GDestroyNotify) g_array_unref);
  return self;
}

void
capture_payload_assembler_free (CapturePayloadAssembler *self)
{
  g_hash_table_unref (self->tails);
  g_free (self);
}

void
capture_payload_assembler_add_part (CapturePayloadAssembler *self,
                                    guint thread,
                                    uint64_t offset,
                                    const uint64_t *words,
                                    uint32_t n_words)
{
  GArray *tail;

  if (offset == 0)
    g_hash_table_insert (self->tails, GUINT_TO_POINTER (thread), g_array_new (false, false, sizeof *words));

  tail = g_hash_table_lookup (self->tails, GUINT_TO_POINTER (thread));
  if (tail != nullptr && tail->len == offset && offset + n_words <= MAX_TAIL_WORDS)
    g_array_append_vals (tail, words, n_words);
  else
    g_hash_table_remove (self->tails, GUINT_TO_POINTER (thread));
}

GArray *
capture_payload_assembler_finish_payload (CapturePayloadAssembler *self,
                                          guint thread,
                                          const uint64_t *head,
                                          uint32_t n_head_words,
                                          uint32_t n_tail_words)
{
  g_autoptr (GArray) tail = nullptr;

  if (!g_hash_table_steal_extended (self->tails, GUINT_TO_POINTER (thread), nullptr, (gpointer *) &tail) ||
      tail->len != n_tail_words)
    return nullptr;

  return g_array_prepend_vals (g_steal_pointer (&tail), head, n_head_words);
}
