/* Formats the stopwatch's statistics. Internal: include capture-timer.h instead. */
#ifndef CAPTURE_TIMER_TEXT_H
#define CAPTURE_TIMER_TEXT_H

/* A formatted number and its unit. */
typedef struct
{
  char number[32];
  const char *unit;
  const char *padding; /* after the unit, to line columns up: printf() would count the bytes of "µ" */
} CaptureImplTimerQuantity;

/* The limits are those at which rounding would add a fourth digit. */
CAPTURE_TIMER_API CaptureImplTimerQuantity
capture_impl_timer_round (double value, int is_integer, const char *unit, const char *padding)
{
  CaptureImplTimerQuantity quantity = { "", unit, padding };
  int n_decimals = is_integer || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;

  if (snprintf (quantity.number, sizeof quantity.number, "%.*f", n_decimals, value) < 0)
    quantity.number[0] = '\0';
  return quantity;
}

CAPTURE_TIMER_API CaptureImplTimerQuantity
capture_impl_timer_scale_ns (double ns)
{
  if (ns < 999.5)
    return capture_impl_timer_round (ns, 1, "ns", " ");
  if (ns < 999.5e3)
    return capture_impl_timer_round (ns / 1e3, 0, "\302\265s", " ");
  if (ns < 999.5e6)
    return capture_impl_timer_round (ns / 1e6, 0, "ms", " ");
  if (ns < 59.95e9)
    return capture_impl_timer_round (ns / 1e9, 0, "s", "  ");
  return capture_impl_timer_round (ns / 60e9, 0, "min", "");
}

CAPTURE_TIMER_API CaptureImplTimerQuantity
capture_impl_timer_scale_count (double count)
{
  if (count < 999.5)
    return capture_impl_timer_round (count, 1, "", "");
  if (count < 999.5e3)
    return capture_impl_timer_round (count / 1e3, 0, " K", "");
  if (count < 999.5e6)
    return capture_impl_timer_round (count / 1e6, 0, " M", "");
  return capture_impl_timer_round (count / 1e9, 0, " G", "");
}

/* Using the result of snprintf() suppresses GCC's -Wformat-truncation. */
CAPTURE_TIMER_API char *
capture_impl_timer_finish (char *text, size_t size, int length)
{
  if (length < 0 && size > 0)
    text[0] = '\0';
  return text;
}

CAPTURE_TIMER_API char *
capture_timer_format_ns (char *text, size_t size, double ns)
{
  const CaptureImplTimerQuantity span = capture_impl_timer_scale_ns (ns < 0 ? -ns : ns);

  return capture_impl_timer_finish (
      text, size, snprintf (text, size, "%s%s %s", ns < 0 ? "-" : "", span.number, span.unit));
}

CAPTURE_TIMER_API char *
capture_timer_format_total (const CaptureTimer *self, char *text, size_t size)
{
  return capture_timer_format_ns (text, size, CAPTURE_IMPL_TIMER_REAL (self->figures.total_ns));
}

CAPTURE_TIMER_API char *
capture_timer_format_figures (const CaptureTimerFigures *figures,
                              int64_t reference_ns,
                              char *text,
                              size_t size)
{
  const CaptureImplTimerQuantity none = { "n/a", "", "   " };
  const double total_ns = CAPTURE_IMPL_TIMER_REAL (figures->total_ns);
  const double n_calls = CAPTURE_IMPL_TIMER_REAL (figures->n_samples);
  const CaptureImplTimerQuantity total = capture_impl_timer_scale_ns (total_ns);
  const CaptureImplTimerQuantity calls = capture_impl_timer_scale_count (n_calls);
  CaptureImplTimerQuantity mean = none;
  CaptureImplTimerQuantity minimum = none;
  CaptureImplTimerQuantity maximum = none;
  char share[32] = "n/a  ";

  if (figures->n_samples > 0)
    {
      mean = capture_impl_timer_scale_ns (total_ns / n_calls);
      minimum = capture_impl_timer_scale_ns (CAPTURE_IMPL_TIMER_REAL (figures->min_ns));
      maximum = capture_impl_timer_scale_ns (CAPTURE_IMPL_TIMER_REAL (figures->max_ns));
    }
  if (reference_ns > 0)
    capture_impl_timer_finish (
        share, sizeof share,
        snprintf (share, sizeof share, "%.1f %%", 100 * total_ns / CAPTURE_IMPL_TIMER_REAL (reference_ns)));

  return capture_impl_timer_finish (
      text, size,
      snprintf (text, size, "%4s %s%s  %7s  %*s%s %s  %4s %s%s/call  min %4s %s%s  max %4s%s%s", total.number,
                total.unit, total.padding, share, calls.unit[0] != '\0' ? 4 : 6, calls.number, calls.unit,
                figures->n_samples == 1 ? "call " : "calls", mean.number, mean.unit, mean.padding,
                minimum.number, minimum.unit, minimum.padding, maximum.number,
                maximum.unit[0] != '\0' ? " " : "", maximum.unit));
}

CAPTURE_TIMER_API char *
capture_timer_format_summary (const CaptureTimer *self,
                              const CaptureTimer *reference,
                              char *text,
                              size_t size)
{
  char name[sizeof self->name + 1] = "";
  char columns[CAPTURE_TIMER_TEXT_SIZE - sizeof self->name];
  int64_t reference_ns = reference ? reference->figures.total_ns : 0;
  int width = 20;

  if (reference && reference->state != CAPTURE_TIMER_STOPPED)
    reference_ns += capture_timer_get_current_total_ns (reference);

  /* A control character would break the line, or be interpreted by the terminal. */
  for (size_t i = 0; i < sizeof self->name && self->name[i] != '\0'; i++)
    {
      name[i] = self->name[i];
      if ((name[i] & 0xe0) == 0 || name[i] == 0x7f)
        name[i] = '?';
      else if (i > 0 && (name[i - 1] & 0xff) == 0xc2 && (name[i] & 0xe0) == 0x80)
        name[i - 1] = name[i] = '?';
      width += (name[i] & 0xc0) == 0x80;
    }

  capture_timer_format_figures (&self->figures, reference_ns, columns, sizeof columns);
  return capture_impl_timer_finish (text, size, snprintf (text, size, "%-*s %s", width, name, columns));
}

CAPTURE_TIMER_API void
capture_timer_print (const CaptureTimer *self, const CaptureTimer *reference, FILE *stream)
{
  char line[CAPTURE_TIMER_TEXT_SIZE];

  fprintf (stream, "%s\n", capture_timer_format_summary (self, reference, line, sizeof line));
}

#endif /* CAPTURE_TIMER_TEXT_H */
