/* The inline paths of the probes that have a payload. Internal: include capture.h instead.
 *
 * Each capture_impl_try_*() function writes its record and returns 1, or does nothing and returns 0 if the
 * library has to. Call the capture_impl_emit_*() functions only after capture_impl_is_recording(). */
#ifndef CAPTURE_PAYLOAD_IMPL_H
#define CAPTURE_PAYLOAD_IMPL_H

/* Unoptimized, an inline path takes a kilobyte and is slower than the library's copy of it. */
#if CAPTURE_IMPL_HAS_INLINE_PATH && (defined(__OPTIMIZE__) || (!CAPTURE_IMPL_IS_GNU && defined(NDEBUG))) &&  \
    !defined(__OPTIMIZE_SIZE__)
#define CAPTURE_IMPL_TRY(call) CAPTURE_IMPL_LIKELY (call)
#else
#define CAPTURE_IMPL_TRY(call) 0
#endif

#if CAPTURE_IMPL_HAS_INLINE_PATH
CAPTURE_IMPL_INLINE int
capture_impl_may_write (const CaptureImplThread *thread, uint32_t tag)
{
  uint32_t epoch = capture_impl_read_active_epoch ();

  return CAPTURE_IMPL_LIKELY (thread->epoch == epoch) && CAPTURE_IMPL_LIKELY (epoch != 0) &&
         CAPTURE_IMPL_LIKELY (tag != 0) && CAPTURE_IMPL_LIKELY (thread->busy == 0);
}

CAPTURE_IMPL_INLINE void
capture_impl_mark_busy (CaptureImplThread *thread)
{
  thread->busy = capture_impl_get_stack_pointer ();
  CAPTURE_IMPL_FENCE ();
}

/* For a thread that is marked busy. A signal handler that ran before this reading has set the limit to 0, so
 * its records are written first. */
CAPTURE_IMPL_INLINE uint64_t
capture_impl_read_delta (const CaptureImplThread *thread)
{
  uint64_t ticks = capture_impl_read_counter ();

  CAPTURE_IMPL_FENCE ();
  return ticks - thread->base_ticks;
}

/* Appends a record with up to three words of payload, and clears the busy mark whether or not it fits. */
CAPTURE_IMPL_INLINE int
capture_impl_append_payload (CaptureImplThread *thread,
                             uint64_t delta,
                             uint32_t tag,
                             uint64_t length_word,
                             const uint64_t *words)
{
  const uint32_t n_words = CAPTURE_IMPL_CAST (uint32_t, length_word);
  uint32_t *n_records = thread->n_records;
  uint64_t n = *n_records;
  uint64_t *records;

  if (CAPTURE_IMPL_UNLIKELY (n + 2 + n_words > thread->limit) ||
      CAPTURE_IMPL_UNLIKELY (delta >> CAPTURE_IMPL_TIME_BITS != 0))
    {
      thread->busy = 0;
      return 0;
    }

  records = thread->records + n;
  records[0] = delta << CAPTURE_IMPL_TIME_SHIFT | (tag + CAPTURE_IMPL_RECORD_PAYLOAD);
  records[1] = length_word;
  records[2] = words[0];
  if (n_words > 1)
    records[3] = words[1];
  if (n_words > 2)
    records[4] = words[2];
  CAPTURE_IMPL_STORE_RELEASE (n_records, CAPTURE_IMPL_CAST (uint32_t, n + 2 + n_words));
  capture_impl_end_write (thread);
  return 1;
}

/* Whether the innermost zone is certainly that of the code at @frame, and not that of another fiber. */
CAPTURE_IMPL_INLINE int
capture_impl_is_in_innermost_zone (const CaptureImplThread *thread, uintptr_t frame)
{
  uintptr_t scope_frame = thread->innermost_scope->frame;

  return CAPTURE_IMPL_LIKELY (CAPTURE_IMPL_LIKELY (frame - thread->stack_start < thread->stack_size) &&
                              CAPTURE_IMPL_LIKELY (scope_frame - thread->stack_start < thread->stack_size)) ||
         scope_frame == 0;
}

CAPTURE_IMPL_INLINE int
capture_impl_try_timed (const CaptureImplSite *site, uint64_t length_word, const uint64_t *words)
{
  CaptureImplThread *thread = capture_impl_get_thread ();
  uint32_t tag = CAPTURE_IMPL_LOAD (uint32_t, &site->tag, ACQUIRE);

  if (!capture_impl_may_write (thread, tag))
    return 0;

  capture_impl_mark_busy (thread);
  return capture_impl_append_payload (thread, capture_impl_read_delta (thread), tag, length_word, words);
}

/* For WORK and attributes, whose times are not stored. */
CAPTURE_IMPL_INLINE int
capture_impl_try_untimed (const CaptureImplSite *site,
                          uint64_t length_word,
                          const uint64_t *words,
                          uintptr_t frame)
{
  CaptureImplThread *thread = capture_impl_get_thread ();
  uint32_t tag = CAPTURE_IMPL_LOAD (uint32_t, &site->tag, ACQUIRE);

  if (!capture_impl_may_write (thread, tag))
    return 0;

  capture_impl_mark_busy (thread);
  if (capture_impl_is_in_innermost_zone (thread, frame))
    return capture_impl_append_payload (thread, 0, tag, length_word, words);

  thread->busy = 0;
  return 0;
}

CAPTURE_IMPL_INLINE int
capture_impl_try_scope_attribute (const CaptureImplSite *site,
                                  CaptureImplScope scope,
                                  uint64_t flags,
                                  uint64_t word)
{
  CaptureImplThread *thread = capture_impl_get_thread ();
  uint32_t tag = CAPTURE_IMPL_LOAD (uint32_t, &site->tag, ACQUIRE);
  const uint64_t words[3] = { scope.id.start_ticks, CAPTURE_IMPL_LOAD (uint32_t, &scope.site->tag, RELAXED),
                              word };

  /* As at the scope's end, the record belongs in the thread's chunk even if the recording has stopped. */
  if (CAPTURE_IMPL_UNLIKELY (thread->id != scope.id.thread_id) || CAPTURE_IMPL_UNLIKELY (tag == 0) ||
      CAPTURE_IMPL_UNLIKELY (thread->busy != 0))
    return 0;

  capture_impl_mark_busy (thread);
  return capture_impl_append_payload (thread, 0, tag, flags | CAPTURE_IMPL_PAYLOAD_HAS_SCOPE | 3U, words);
}

CAPTURE_IMPL_INLINE int
capture_impl_try_data (const CaptureImplSite *site, uint64_t word, uintptr_t frame)
{
  CaptureImplThread *thread = capture_impl_get_thread ();
  uint32_t tag = CAPTURE_IMPL_LOAD (uint32_t, &site->tag, ACQUIRE);
  const uint64_t words[3] = { word, 0, 0 };

  if (!capture_impl_may_write (thread, tag))
    return 0;

  capture_impl_mark_busy (thread);
  if (capture_impl_is_in_innermost_zone (thread, frame))
    return capture_impl_append_payload (thread, capture_impl_read_delta (thread), tag, 1, words);

  thread->busy = 0;
  return 0;
}
#endif

/* These three are not for DATA, WORK or attributes. */
CAPTURE_IMPL_INLINE void
capture_impl_emit_word (CaptureImplSite *site, uint64_t word)
{
  const uint64_t words[3] CAPTURE_IMPL_MAYBE_UNUSED = { word, 0, 0 };

  if (!CAPTURE_IMPL_TRY (capture_impl_try_timed (site, 1, words)))
    capture_impl_v1_emit_values (site, 1, word, 0);
}

CAPTURE_IMPL_INLINE void
capture_impl_emit_pair (CaptureImplSite *site, uint64_t first, uint64_t second)
{
  const uint64_t words[3] CAPTURE_IMPL_MAYBE_UNUSED = { first, second, 0 };

  if (!CAPTURE_IMPL_TRY (capture_impl_try_timed (site, 2, words)))
    capture_impl_v1_emit_values (site, 2, first, second);
}

CAPTURE_IMPL_INLINE void
capture_impl_emit_real (CaptureImplSite *site, double value)
{
  capture_impl_emit_word (site, capture_impl_make_real (value).word);
}

CAPTURE_IMPL_INLINE void
capture_impl_emit_work (CaptureImplSite *site, uint64_t flops, uint64_t bytes)
{
  const uint64_t words[3] CAPTURE_IMPL_MAYBE_UNUSED = { flops, bytes, 0 };

  if (!CAPTURE_IMPL_TRY (capture_impl_try_untimed (site, 2, words, capture_impl_get_stack_pointer ())))
    capture_impl_v1_emit_values (site, 2, flops, bytes);
}

/* A probe has a site for each type of value. The compiler keeps only the one that this selects. */
CAPTURE_IMPL_INLINE CaptureImplSite *
capture_impl_select_site (CaptureImplValue value,
                          CaptureImplSite *integer_site,
                          CaptureImplSite *real_site,
                          CaptureImplSite *text_site)
{
  if (value.type == CAPTURE_IMPL_TYPE_INTEGER)
    return integer_site;

  return value.type == CAPTURE_IMPL_TYPE_REAL ? real_site : text_site;
}

/* Returns the kind of site for an attribute with @value, given the kind for an integer. */
CAPTURE_IMPL_INLINE uint32_t
capture_impl_get_attribute_kind (uint32_t integer_kind, CaptureImplValue value)
{
  if (value.type == CAPTURE_IMPL_TYPE_INTEGER)
    return integer_kind;

  return integer_kind + (value.type == CAPTURE_IMPL_TYPE_REAL ? 1U : 2U);
}

CAPTURE_IMPL_INLINE void
capture_impl_emit_data (CaptureImplSite *integer_site, CaptureImplSite *real_site, CaptureImplValue value)
{
  CaptureImplSite *site = capture_impl_select_site (value, integer_site, real_site, integer_site);

  if (!CAPTURE_IMPL_TRY (capture_impl_try_data (site, value.word, capture_impl_get_stack_pointer ())))
    capture_impl_v1_emit_values (site, 1, value.word, 0);
}

CAPTURE_IMPL_INLINE void
capture_impl_emit_data_id (CaptureImplSite *integer_site,
                           CaptureImplSite *real_site,
                           uint64_t id,
                           CaptureImplValue value)
{
  capture_impl_emit_pair (capture_impl_select_site (value, integer_site, real_site, integer_site), id,
                          value.word);
}

/* Copies @value, so that the caller's copy need not be in memory. */
CAPTURE_IMPL_INLINE void
capture_impl_pass_attribute (CaptureImplSite *site,
                             const CaptureImplScope *scope,
                             uint64_t id,
                             CaptureImplValue value)
{
  const CaptureImplValue copy = { value.type,      value.flags, value.word,
                                  value.high_word, value.text,  value.length };

  capture_impl_v1_emit_attribute (site, scope, id, &copy);
}

CAPTURE_IMPL_INLINE void
capture_impl_emit_attribute (CaptureImplSite *integer_site,
                             CaptureImplSite *real_site,
                             CaptureImplSite *text_site,
                             CaptureImplValue value)
{
  CaptureImplSite *site = capture_impl_select_site (value, integer_site, real_site, text_site);
  const uint64_t words[3] CAPTURE_IMPL_MAYBE_UNUSED = { value.word, 0, 0 };

  if (value.type > CAPTURE_IMPL_TYPE_REAL)
    capture_impl_pass_attribute (site, CAPTURE_IMPL_NULL, 0, value);
  else if (!CAPTURE_IMPL_TRY (capture_impl_try_untimed (site, capture_impl_make_length_word (value, 1), words,
                                                        capture_impl_get_stack_pointer ())))
    capture_impl_v1_emit_values (site, capture_impl_make_length_word (value, 1), value.word, 0);
}

CAPTURE_IMPL_INLINE void
capture_impl_emit_attribute_id (CaptureImplSite *integer_site,
                                CaptureImplSite *real_site,
                                CaptureImplSite *text_site,
                                uint64_t id,
                                CaptureImplValue value)
{
  CaptureImplSite *site = capture_impl_select_site (value, integer_site, real_site, text_site);
  const uint64_t words[3] CAPTURE_IMPL_MAYBE_UNUSED = { id, value.word, 0 };

  if (value.type > CAPTURE_IMPL_TYPE_REAL)
    capture_impl_pass_attribute (site, CAPTURE_IMPL_NULL, id, value);
  else if (!CAPTURE_IMPL_TRY (capture_impl_try_timed (site, capture_impl_make_length_word (value, 2), words)))
    capture_impl_v1_emit_values (site, capture_impl_make_length_word (value, 2), id, value.word);
}

/* Sets an attribute of @scope, whose begin was recorded, whether or not it is the innermost zone. */
CAPTURE_IMPL_INLINE void
capture_impl_emit_scope_attribute (CaptureImplSite *site, CaptureImplScope scope, CaptureImplValue value)
{
  if (value.type > CAPTURE_IMPL_TYPE_REAL ||
      !CAPTURE_IMPL_TRY (capture_impl_try_scope_attribute (
          site, scope, capture_impl_make_length_word (value, 0), value.word)))
    {
      const CaptureImplScope copy = { scope.site, { scope.id.thread_id, scope.id.start_ticks } };

      capture_impl_pass_attribute (site, &copy, 0, value);
    }
}

#endif /* CAPTURE_PAYLOAD_IMPL_H */
