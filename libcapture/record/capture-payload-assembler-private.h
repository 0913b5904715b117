/* Joins the payloads that are too long for one record. A thread writes such a payload's tail in control
 * records, which may be in several chunks, and then the record itself with the head. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct _CapturePayloadAssembler CapturePayloadAssembler;

CapturePayloadAssembler *capture_payload_assembler_new (void);
void capture_payload_assembler_free (CapturePayloadAssembler *self);

/* Adds the part of @thread's tail that starts at word @offset. */
void capture_payload_assembler_add_part (CapturePayloadAssembler *self,
                                         guint thread,
                                         uint64_t offset,
                                         const uint64_t *words,
                                         uint32_t n_words);

/* Returns an array of uint64_t with @head and then @thread's tail. Returns nullptr unless that has
 * @n_tail_words, as when a flight recorder has overwritten its start. */
GArray *capture_payload_assembler_finish_payload (CapturePayloadAssembler *self,
                                                  guint thread,
                                                  const uint64_t *head,
                                                  uint32_t n_head_words,
                                                  uint32_t n_tail_words);
