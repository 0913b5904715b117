/* The entry points for records with a payload: numbers, attributes and text. Each first tries the inline
 * path, for the callers that have none. */
#include "probe-private.h"

#include <errno.h>
#include <string.h>

/* A sign, 39 digits and a NUL. */
#define WIDE_INTEGER_SIZE 41

/* An attribute of another thread's scope has to be ordered among that thread's records. */
static inline bool
needs_time (const ProbeRecord *hit)
{
  if (!probe_is_zone_attribute (hit->site->kind))
    return hit->site->kind != CAPTURE_IMPL_SITE_WORK;

  return (hit->flags & CAPTURE_IMPL_VALUE_FLAG (CAPTURE_IMPL_PAYLOAD_HAS_SCOPE)) != 0 &&
         hit->words[1] >> 32 != 0;
}

/* Writes @hit unless it needs the slow path. */
static inline bool
try_append (const ProbeRecord *hit, uintptr_t frame)
{
#if CAPTURE_IMPL_HAS_INLINE_PATH
  CaptureImplThread *thread = PROBE_THREAD_LOCAL (capture_impl_v1_thread);
  uint32_t tag = __atomic_load_n (&hit->site->tag, __ATOMIC_ACQUIRE);
  uint32_t n_words = hit->n_words + probe_count_text_words (hit->text_length);
  uint64_t delta = 0;
  uint64_t *records;
  uint64_t n;

  if (!capture_impl_may_write (thread, tag) || hit->text_length > PROBE_MAX_RECORD_TEXT)
    return false;

  capture_impl_mark_busy (thread);
  if (needs_time (hit))
    delta = capture_impl_read_delta (thread);

  n = *thread->n_records;
  if (n + 2 + n_words > thread->limit || delta >> CAPTURE_IMPL_TIME_BITS != 0 ||
      (probe_needs_owner (hit) && !capture_impl_is_in_innermost_zone (thread, frame)))
    {
      thread->busy = 0;
      return false;
    }

  records = thread->records + n;
  records[0] = delta << CAPTURE_IMPL_TIME_SHIFT | (tag + CAPTURE_RECORD_PAYLOAD);
  probe_store_payload (records + 1, hit);
  __atomic_store_n (thread->n_records, (uint32_t) n + 2 + n_words, __ATOMIC_RELEASE);
  capture_impl_end_write (thread);
  return true;
#else
  return false;
#endif
}

void
capture_probe_emit_payload (ProbeRecord *hit, uintptr_t frame)
{
  if (CAPTURE_IMPL_LIKELY (try_append (hit, frame)))
    return;

  if (probe_needs_owner (hit))
    capture_probe_emit_on_owner (hit, frame);
  else
    capture_probe_emit (hit, capture_probe_chunk_write);
}

char *
capture_probe_allocate_text (void)
{
  int saved_errno = errno;
  ProbeGuard guard;
  char *text;

  /* In a sandbox the memory would come from the reserve, which is never returned. */
  capture_probe_guard_enter (&guard);
  text = capture_probe_may_call (PROBE_CALLS_MAP)
             ? capture_probe_allocate_inherited (CAPTURE_IMPL_MAX_TEXT + 1)
             : NULL;
  capture_probe_guard_leave (&guard);
  errno = saved_errno;

  return text;
}

void
capture_probe_free_text (char *text)
{
  int saved_errno = errno;
  ProbeGuard guard;

  capture_probe_guard_enter (&guard);
  capture_probe_free (text, CAPTURE_IMPL_MAX_TEXT + 1);
  capture_probe_guard_leave (&guard);
  errno = saved_errno;
}

void
capture_probe_emit_text (ProbeRecord *hit, const char *text, size_t max_length, uintptr_t frame)
{
  size_t length =
      strnlen (text, max_length <= CAPTURE_IMPL_MAX_TEXT ? max_length : CAPTURE_IMPL_MAX_TEXT + 1);
  char *truncated = NULL;

  if (CAPTURE_IMPL_UNLIKELY (length > CAPTURE_IMPL_MAX_TEXT))
    {
      hit->flags &= ~CAPTURE_IMPL_VALUE_FLAG (CAPTURE_IMPL_PAYLOAD_IS_JSON);
      length = CAPTURE_IMPL_MAX_TEXT;
      truncated = capture_probe_allocate_text ();
      if (truncated != NULL)
        {
          text = memcpy (truncated, text, length);
          length = (size_t) (capture_probe_truncate_text (truncated, length) - truncated);
        }
    }

  hit->text = text;
  hit->text_length = (uint32_t) length;
  capture_probe_emit_payload (hit, frame);
  if (truncated != NULL)
    capture_probe_free_text (truncated);
}

void
capture_impl_v1_emit_words (CaptureImplSite *site, const uint64_t *words, uint32_t n_words)
{
  if (n_words <= PROBE_MAX_RECORD_TEXT / sizeof *words)
    capture_probe_emit_payload (&(ProbeRecord){ site, CAPTURE_RECORD_PAYLOAD, 0, words, n_words },
                                capture_get_caller_frame ());
}

void
capture_impl_v1_emit_values (CaptureImplSite *site, uint64_t length_word, uint64_t first, uint64_t second)
{
  const uint64_t words[] = { first, second };

  capture_probe_emit_payload (&(ProbeRecord){ site, CAPTURE_RECORD_PAYLOAD, 0, words,
                                              (uint32_t) length_word > 1 ? 2 : 1,
                                              CAPTURE_IMPL_VALUE_FLAG (length_word) },
                              capture_get_caller_frame ());
}

/* Returns the start of the decimal digits in @out. */
static const char *
format_wide_integer (const CaptureImplValue *value, char out[WIDE_INTEGER_SIZE])
{
  bool is_negative = (value->flags & CAPTURE_IMPL_VALUE_FLAG (CAPTURE_IMPL_PAYLOAD_IS_UNSIGNED)) == 0 &&
                     value->high_word >> 63 != 0;
  uint64_t low = is_negative ? 0 - value->word : value->word;
  uint64_t high = is_negative ? ~value->high_word + (low == 0) : value->high_word;
  uint64_t limbs[] = { high >> 32, high & UINT32_MAX, low >> 32, low & UINT32_MAX };
  char *start = out + WIDE_INTEGER_SIZE - 1;

  *start = '\0';
  do
    {
      uint64_t remainder = 0;

      for (int i = 0; i < 4; i++)
        {
          uint64_t dividend = remainder << 32 | limbs[i];

          limbs[i] = dividend / 10;
          remainder = dividend % 10;
        }
      *--start = (char) ('0' + remainder);
    }
  while ((limbs[0] | limbs[1] | limbs[2] | limbs[3]) != 0);

  if (is_negative)
    *--start = '-';
  return start;
}

void
capture_impl_v1_emit_attribute (CaptureImplSite *site,
                                const CaptureImplScope *scope,
                                uint64_t id,
                                const CaptureImplValue *value)
{
  const uint32_t json_flag = CAPTURE_IMPL_VALUE_FLAG (CAPTURE_IMPL_PAYLOAD_IS_JSON);
  uintptr_t frame = capture_get_caller_frame ();
  uint64_t words[3];
  ProbeRecord hit = { site, CAPTURE_RECORD_PAYLOAD, 0, words };
  char digits[WIDE_INTEGER_SIZE];

  if (!probe_is_zone_attribute (site->kind))
    words[hit.n_words++] = id;
  else if (scope != NULL)
    {
      const ProbeThread *thread = capture_probe_thread_peek ();
      bool is_own = thread != NULL && thread->scopes.thread_id == scope->id.thread_id;

      /* A forked child has only an untimed copy of its parent's scopes. */
      if (scope->id.thread_id >> 32 != capture_probe_segment.generation)
        return;

      hit.flags = CAPTURE_IMPL_VALUE_FLAG (CAPTURE_IMPL_PAYLOAD_HAS_SCOPE);
      words[hit.n_words++] = scope->id.start_ticks;
      words[hit.n_words++] =
          __atomic_load_n (&scope->site->tag, __ATOMIC_RELAXED) | (is_own ? 0 : scope->id.thread_id << 32);
    }

  if (value->type == CAPTURE_IMPL_TYPE_INTEGER || value->type == CAPTURE_IMPL_TYPE_REAL)
    {
      hit.flags |= value->flags;
      words[hit.n_words++] = value->word;
      capture_probe_emit_payload (&hit, frame);
    }
  else if (value->type == CAPTURE_IMPL_TYPE_TEXT && value->text != NULL)
    {
      hit.flags |= value->flags;
      capture_probe_emit_text (&hit, value->text, value->length, frame);
    }
  else
    {
      hit.flags |= json_flag;
      capture_probe_emit_text (
          &hit, value->type == CAPTURE_IMPL_TYPE_TEXT ? "null" : format_wide_integer (value, digits),
          SIZE_MAX, frame);
    }
}
