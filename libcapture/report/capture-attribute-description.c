#include "config.h"

#include "capture-attribute-description.h"

#include "base/capture-text.h"

#include <glib/gi18n-lib.h>

constexpr guint MAX_KEY_LENGTH = 40;
constexpr guint MAX_VALUE_LENGTH = 72;

char *
capture_describe_truncated_text (const char *text, guint max_length)
{
  /* One character more than fits shows that the text is too long, and a character has at most four bytes. */
  g_autofree char *prefix = g_strndup (text, strnlen (text, 4 * ((size_t) max_length + 2)));
  g_autofree char *printable = capture_text_make_printable (prefix);

  if (g_utf8_strlen (printable, -1) <= max_length)
    return g_steal_pointer (&printable);

  *g_utf8_offset_to_pointer (printable, max_length) = '\0';
  return g_strconcat (printable, "…", nullptr);
}

/* An integer is often an id, so it has no digit grouping. */
char *
capture_describe_value (const CaptureValue *value, guint max_length)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];
  g_autofree char *text = capture_describe_truncated_text (capture_value_format (value, digits), max_length);

  return value->type == CAPTURE_VALUE_STRING ? g_strdup_printf ("\"%s\"", text) : g_steal_pointer (&text);
}

static char *
describe_attribute (const char *key, const CaptureValue *value)
{
  g_autofree char *key_text = capture_describe_truncated_text (key, MAX_KEY_LENGTH);
  g_autofree char *value_text = capture_describe_value (value, MAX_VALUE_LENGTH);

  return g_strdup_printf ("%s = %s", key_text, value_text);
}

static char *
describe_omitted_count (guint count)
{
  return g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "and %u more", "and %u more", count), count);
}

GStrv
capture_describe_span_attributes (const CaptureSpan *span, guint max_count)
{
  guint count = MIN (span->attributes->len, max_count);
  GStrv lines = g_new0 (char *, count + 2);

  for (guint i = 0; i < count; i++)
    {
      const CaptureAttribute *attribute = &g_array_index (span->attributes, CaptureAttribute, i);

      lines[i] = describe_attribute (attribute->key, &attribute->value);
    }

  if (span->attributes->len > count)
    lines[count] = describe_omitted_count (span->attributes->len - count);

  return lines;
}

char *
capture_describe_span_data (const CaptureSpan *span, guint max_count)
{
  GString *text = g_string_new (nullptr);

  for (guint i = 0; i < MIN (span->data->len, max_count); i++)
    {
      g_autofree char *value = capture_value_describe (&g_array_index (span->data, CaptureDatum, i).value);

      g_string_append_printf (text, "%s%s", i > 0 ? "; " : "", value);
    }

  if (span->data->len > max_count)
    {
      g_autofree char *omitted = describe_omitted_count (span->data->len - max_count);

      g_string_append_printf (text, " %s", omitted);
    }

  return g_string_free (text, false);
}

char *
capture_describe_value_row (const CaptureValueRow *row)
{
  if (row->kind == CAPTURE_VALUE_ROW_VALUE)
    return capture_describe_value (&row->value, MAX_VALUE_LENGTH);
  if (row->kind == CAPTURE_VALUE_ROW_UNSET)
    /* Translators: the spans that do not have an attribute. */
    return g_strdup (_ ("(not set)"));
  if (row->n_values == 0)
    return g_strdup (_ ("(other values)"));

  g_autofree char *count = capture_text_format_integer (row->n_values);
  return g_strdup_printf (
      g_dngettext (GETTEXT_PACKAGE, "(%s other value)", "(%s other values)", row->n_values), count);
}

static char *
describe_shared_value (const CaptureAttributeFinding *finding)
{
  g_autofree char *attribute = describe_attribute (finding->key, &finding->value);
  double percent = 100 * finding->share;
  g_autofree char *share = percent < 0.1 ? g_strdup_printf ("< %.1f", 0.1)
                                         : g_strdup_printf (percent < 0.95 ? "%.1f" : "%.0f", percent);

  /* Translators: two numbers of spans, each at least 3; an attribute such as user = "ana"; and a number. */
  return g_strdup_printf (_ ("%u of the %u slowest have %s, against %s %% of all"), finding->n_sharing,
                          finding->n_slowest, attribute, share);
}

/* A measured real has more digits than a summary needs. */
static char *
describe_rounded_number (const CaptureValue *value)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];

  if (value->type == CAPTURE_VALUE_REAL)
    return g_strdup (g_ascii_formatd (digits, sizeof digits, "%.4g", value->real));

  return capture_describe_value (value, MAX_VALUE_LENGTH);
}

static char *
describe_correlation (const CaptureAttributeFinding *finding)
{
  g_autofree char *key = capture_describe_truncated_text (finding->key, MAX_KEY_LENGTH);
  g_autofree char *low = describe_rounded_number (&finding->low_value);
  g_autofree char *high = describe_rounded_number (&finding->high_value);
  g_autofree char *low_duration = capture_text_format_duration ((double) finding->low_duration_ns);
  g_autofree char *high_duration = capture_text_format_duration ((double) finding->high_duration_ns);

  return g_strdup_printf (
      finding->correlation > 0
          /* Translators: an attribute's name, and twice a duration and a value of that attribute. */
          ? _ ("Duration rises with %s: typically %s at %s, and %s at %s (rank correlation %.2f)")
          /* Translators: an attribute's name, and twice a duration and a value of that attribute. */
          : _ ("Duration falls as %s rises: typically %s at %s, and %s at %s (rank correlation %.2f)"),
      key, low_duration, low, high_duration, high, finding->correlation);
}

char *
capture_describe_attribute_finding (const CaptureAttributeFinding *finding)
{
  return finding->kind == CAPTURE_FINDING_SHARED_VALUE ? describe_shared_value (finding)
                                                       : describe_correlation (finding);
}
