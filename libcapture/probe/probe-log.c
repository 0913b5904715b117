/* Emits log lines: as the raw arguments of a literal format if the collector's result is certain to equal
 * printf()'s, and otherwise as text. */
#include "capture-log-format.h"
#include "probe-private.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define MAX_WORDS (PROBE_MAX_RECORD_TEXT / sizeof (uint64_t))

/* The parsed format of one CAPTURE_LOG. */
typedef struct
{
  ProbeFormatSite site;
  bool is_supported;
  uint32_t n_conversions;
  CaptureLogConversion conversions[];
} Format;

static bool
parse_format (const char *text, CaptureLogConversion *conversions, uint32_t *n_conversions)
{
  if (strnlen (text, PROBE_MAX_TEXT_LENGTH + 1) > PROBE_MAX_TEXT_LENGTH)
    return false;

  while ((text = strchr (text, '%')) != NULL)
    {
      text++;
      if (*n_conversions == CAPTURE_LOG_MAX_CONVERSIONS ||
          !capture_log_parse_conversion (&text, &conversions[(*n_conversions)++]))
        return false;
    }

  return true;
}

/* Returns NULL without memory. Of two threads that race, one wastes its copy. */
__attribute__ ((noinline)) static Format *
create_format (const CaptureImplSite *site, void **cache, const char *text)
{
  CaptureLogConversion conversions[CAPTURE_LOG_MAX_CONVERSIONS];
  uint32_t n_conversions = 0;
  bool is_supported = parse_format (text, conversions, &n_conversions);
  Format *self = capture_probe_is_guarded ()
                     ? NULL
                     : capture_impl_v1_allocate (sizeof *self + n_conversions * sizeof *conversions);

  if (self == NULL)
    return NULL;

  self->site = (ProbeFormatSite){
    { 0, CAPTURE_IMPL_SITE_LOG_FORMAT, site->line, site->group, site->name, site->file, site->function }, text
  };
  self->is_supported = is_supported;
  self->n_conversions = n_conversions;
  for (uint32_t i = 0; i < n_conversions; i++)
    self->conversions[i] = conversions[i];

  __atomic_store_n (cache, self, __ATOMIC_RELEASE);
  return self;
}

/* printf() follows the rounding mode. fegetround() would need libm. */
static bool
rounds_to_nearest (void)
{
#if defined(__x86_64__) || defined(__i386__)
  uint16_t control;

  __asm__ __volatile__ ("fnstcw %0" : "=m"(control));
  return (control & 0xc00) == 0;
#elif defined(__aarch64__)
  uint64_t control;

  __asm__ __volatile__ ("mrs %0, fpcr" : "=r"(control));
  return (control & 0xc00000) == 0;
#else
  return false;
#endif
}

static bool
formats_reals_as_collector (void)
{
  const char *radix = capture_platform_get_decimal_point ();

  return radix[0] == '.' && radix[1] == '\0' && rounds_to_nearest ();
}

static inline uint64_t
read_integer (const CaptureLogConversion *conversion, va_list *arguments)
{
  unsigned shift = 64 - 8U * conversion->size;
  uint64_t word = shift == 0 ? va_arg (*arguments, uint64_t) : va_arg (*arguments, unsigned);

  return conversion->type == CAPTURE_LOG_SIGNED ? (uint64_t) ((int64_t) (word << shift) >> shift)
                                                : word << shift >> shift;
}

/* Returns the number of words written, or 0 if @text is NULL or needs more than @max_words. */
static uint32_t
copy_string (uint64_t *words, size_t max_words, const char *text, int precision)
{
  size_t max_length = max_words * sizeof *words;
  size_t length;

  if (text == NULL)
    return 0;

  length =
      strnlen (text, precision >= 0 && (size_t) precision < max_length ? (size_t) precision : max_length);
  if (1 + probe_count_text_words (length) > max_words)
    return 0;

  words[0] = length;
  probe_store_text (words + 1, text, length);
  return 1 + probe_count_text_words (length);
}

/* Returns false if these arguments must be formatted in the program. */
static inline bool
copy_arguments (const Format *format, va_list *arguments, uint64_t *words, uint32_t *n_words)
{
  uint32_t n = 0;

  for (uint32_t i = 0; i < format->n_conversions; i++)
    {
      const CaptureLogConversion *conversion = &format->conversions[i];
      int precision = conversion->precision;
      uint32_t n_added = 1;

      if (n + 3 > MAX_WORDS)
        return false;

      if (CAPTURE_IMPL_UNLIKELY (conversion->width == CAPTURE_LOG_FROM_ARGUMENT))
        {
          int width = va_arg (*arguments, int);

          if (width < -CAPTURE_LOG_MAX_WIDTH || width > CAPTURE_LOG_MAX_WIDTH)
            return false;
          words[n++] = (uint64_t) (int64_t) width;
        }
      if (CAPTURE_IMPL_UNLIKELY (precision == CAPTURE_LOG_FROM_ARGUMENT))
        {
          precision = va_arg (*arguments, int);
          if (precision > CAPTURE_LOG_MAX_WIDTH && conversion->type != CAPTURE_LOG_STRING)
            return false;
          words[n++] = (uint64_t) (int64_t) precision;
        }

      if (conversion->type == CAPTURE_LOG_PERCENT)
        continue;

      /* C libraries differ in how they print a null pointer, an infinity and a NaN. */
      if (CAPTURE_IMPL_LIKELY (conversion->type <= CAPTURE_LOG_CHARACTER))
        words[n] = read_integer (conversion, arguments);
      else if (conversion->type == CAPTURE_LOG_STRING)
        n_added = copy_string (words + n, MAX_WORDS - n, va_arg (*arguments, const char *), precision);
      else if (conversion->type == CAPTURE_LOG_POINTER)
        {
          words[n] = (uintptr_t) va_arg (*arguments, void *);
          n_added = PROBE_FORMATS_POINTERS_AS_COLLECTOR && words[n] != 0;
        }
      else
        {
          words[n] = capture_impl_make_real (va_arg (*arguments, double)).word;
          n_added = (words[n] >> 52 & 0x7ff) != 0x7ff && formats_reals_as_collector ();
        }

      if (n_added == 0)
        return false;
      n += n_added;
    }

  *n_words = n;
  return true;
}

/* Not inlined, so that its buffer and that of emit_formatted() are not on the stack together. */
__attribute__ ((noinline)) static bool
emit_arguments (Format *format, va_list *arguments)
{
  uint64_t words[MAX_WORDS];
  ProbeRecord hit = { &format->site.site, CAPTURE_RECORD_PAYLOAD, 0, words };

  if (!copy_arguments (format, arguments, words, &hit.n_words))
    return false;

  capture_probe_emit_payload (&hit, 0);
  return true;
}

static void
emit_line (CaptureImplSite *site, const char *text, size_t length)
{
  capture_probe_emit_text (&(ProbeRecord){ site, CAPTURE_RECORD_PAYLOAD }, text, length, 0);
}

__attribute__ ((noinline)) CAPTURE_IMPL_PRINTF (2, 0) static void emit_formatted (CaptureImplSite *site,
                                                                                  const char *format,
                                                                                  va_list arguments)
{
  char short_text[PROBE_MAX_RECORD_TEXT + 1];
  int saved_errno = errno;
  char *long_text;
  va_list copy;
  int length;

  va_copy (copy, arguments);
  length = vsnprintf (short_text, sizeof short_text, format, copy);
  va_end (copy);

  if (length < 0)
    emit_line (site, format, SIZE_MAX);
  else if (length <= PROBE_MAX_RECORD_TEXT)
    emit_line (site, short_text, (size_t) length);
  else if ((long_text = capture_probe_allocate_text ()) != NULL)
    {
      /* %m reads errno. */
      errno = saved_errno;
      if (vsnprintf (long_text, CAPTURE_IMPL_MAX_TEXT + 1, format, arguments) > CAPTURE_IMPL_MAX_TEXT)
        capture_probe_truncate_text (long_text, CAPTURE_IMPL_MAX_TEXT);
      emit_line (site, long_text, CAPTURE_IMPL_MAX_TEXT);
      capture_probe_free_text (long_text);
    }
  else
    {
      capture_probe_truncate_text (short_text, PROBE_MAX_RECORD_TEXT);
      emit_line (site, short_text, PROBE_MAX_RECORD_TEXT);
    }

  errno = saved_errno;
}

void
capture_impl_v1_emit_text (CaptureImplSite *site, const char *text, size_t length)
{
  emit_line (site, text, length);
}

void
capture_impl_v1_emit_log (CaptureImplSite *site, const char *text, ...)
{
  va_list arguments;

  va_start (arguments, text);
  emit_formatted (site, text, arguments);
  va_end (arguments);
}

void
capture_impl_v1_emit_format (CaptureImplSite *site, void **cache, const char *text, ...)
{
  Format *format = cache != NULL ? __atomic_load_n (cache, __ATOMIC_ACQUIRE) : NULL;
  bool is_emitted = false;
  va_list arguments;

  if (CAPTURE_IMPL_UNLIKELY (format == NULL) && cache != NULL)
    format = create_format (site, cache, text);

  /* Inlining can give one site several literal formats. */
  if (format != NULL && format->is_supported && format->site.format == text)
    {
      va_start (arguments, text);
      is_emitted = emit_arguments (format, &arguments);
      va_end (arguments);
    }

  if (!is_emitted)
    {
      va_start (arguments, text);
      emit_formatted (site, text, arguments);
      va_end (arguments);
    }
}
