/* Parses the library's environment variables. Values ignore case and surrounding spaces. */
#include "probe-private.h"

#include <string.h>

#include "capture-labels.h"

#define MIB (UINT64_C (1) << 20)

#define DEFAULT_FLIGHT_SIZE (64 * MIB)
#define MAX_BUFFER_SIZE (sizeof (void *) > 4 ? 16384 * MIB : 1024 * MIB)

static const char *
skip_spaces (const char *text)
{
  return text + strspn (text, " \t\r\n");
}

/* tolower() depends on the locale. */
static int
to_lower_case (char c)
{
  return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Whether @text is one of @words, which are in lower case and separated by "|". */
static bool
matches_word (const char *text, const char *words)
{
  text = skip_spaces (text);
  for (;; words++)
    {
      size_t length = strcspn (words, "|");
      size_t i = 0;

      while (i < length && to_lower_case (text[i]) == words[i])
        i++;
      if (i == length && *skip_spaces (text + length) == '\0')
        return true;

      words += length;
      if (*words == '\0')
        return false;
    }
}

static bool
is_false (const char *text)
{
  return text == NULL || matches_word (text, "|0|false|f|no|n|off|none");
}

/* Returns 0 unless @text is a decimal number with a unit, or a valid number of bytes. */
static double
parse_size (const char *text)
{
  static const char *const units[] = { "b", "k|kb|ki|kib", "m|mb|mi|mib", "g|gb|gi|gib", "t|tb|ti|tib" };
  double size = 0;
  double divisor = 1;

  for (text = skip_spaces (text); *text >= '0' && *text <= '9' && size < 1e30; text++)
    size = size * 10 + (*text - '0');
  if (*text == '.')
    for (text++; *text >= '0' && *text <= '9' && divisor < 1e30; text++)
      {
        size = size * 10 + (*text - '0');
        divisor *= 10;
      }
  size /= divisor;

  /* A small number without a unit was not meant as bytes. */
  if (matches_word (text, ""))
    return size >= PROBE_MIN_BUFFER_SIZE ? size : 0;

  for (size_t i = 0; i < sizeof units / sizeof *units; i++)
    if (matches_word (text, units[i]))
      return size * (double) (UINT64_C (1) << 10 * i);

  return 0;
}

/* Returns the valid size that is nearest to @text, or @default_size if @text is not a size. */
static uint64_t
choose_size (const char *subject, const char *text, uint64_t default_size, uint64_t max_size)
{
  double size = parse_size (text);

  if (size == 0)
    {
      capture_probe_print_warning (subject, text, ", which is not a size such as 64M; using the default", 0);
      return default_size;
    }
  if (size < PROBE_MIN_BUFFER_SIZE)
    {
      capture_probe_print_warning (subject, text, ", which is too small; using the minimum of 256K", 0);
      return PROBE_MIN_BUFFER_SIZE;
    }
  if (size > (double) max_size)
    {
      capture_probe_print_warning (subject, text, ", which is too large; using the maximum", 0);
      return max_size;
    }

  return (uint64_t) size;
}

bool
capture_probe_settings_trusts_filter (void)
{
  return !is_false (capture_platform_getenv ("CAPTURE_TRUST_SECCOMP"));
}

bool
capture_probe_settings_requests_statistics_only (void)
{
  return !is_false (capture_platform_getenv ("CAPTURE_STATISTICS_ONLY"));
}

bool
capture_probe_settings_is_disabled (void)
{
  return !is_false (capture_platform_getenv ("CAPTURE_DISABLE"));
}

const char *
capture_probe_settings_get_reports (void)
{
  const char *text = capture_platform_getenv ("CAPTURE_REPORTS");

  return is_false (text) ? NULL : text;
}

bool
capture_probe_settings_requests_monotonic_clock (void)
{
  const char *text = capture_platform_getenv ("CAPTURE_CLOCK");

  if (text == NULL || matches_word (text, "|auto|default|counter|tsc"))
    return false;
  if (matches_word (text, "monotonic|clock_monotonic"))
    return true;

  capture_probe_print_warning ("CAPTURE_CLOCK is ", text, ", which is not \"monotonic\"; ignoring it", 0);
  return false;
}

uint64_t
capture_probe_settings_get_buffer_size (void)
{
  const char *text = capture_platform_getenv ("CAPTURE_BUFFER");

  return text == NULL || matches_word (text, "")
             ? 0
             : choose_size ("CAPTURE_BUFFER is ", text, 0, MAX_BUFFER_SIZE);
}

size_t
capture_probe_settings_get_flight_size (void)
{
  const char *text = capture_platform_getenv ("CAPTURE_FLIGHT");

  if (is_false (text))
    return 0;
  if (matches_word (text, "1|true|t|yes|y|on"))
    return DEFAULT_FLIGHT_SIZE;

  return (size_t) choose_size ("CAPTURE_FLIGHT is ", text, DEFAULT_FLIGHT_SIZE, MAX_BUFFER_SIZE / 4);
}

void
capture_probe_settings_read_labels (CaptureSegmentHeader *header)
{
  const char *device = capture_platform_getenv (CAPTURE_DEVICE_VARIABLE);

  header->rank_plus_1 = capture_label_find_rank (capture_platform_getenv);
  header->device_plus_1 = capture_label_parse (device);
  if (header->device_plus_1 == 0 && device != NULL && *device != '\0')
    capture_probe_print_warning ("CAPTURE_DEVICE_ID is ", device,
                                 ", which is not a non-negative integer; ignoring it", 0);
}
