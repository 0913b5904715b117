#include "config.h"

#include "capture-explain-description.h"
#include "base/capture-text.h"

#include <glib/gi18n-lib.h>
#include <math.h>

#define MAX_PATH_NAMES 4

/* Contributions below this fraction of the summed absolute differences are not listed. */
#define MIN_SHARE 0.002

char *
capture_describe_difference (int64_t ns)
{
  g_autofree char *size = capture_text_format_duration (fabs ((double) ns));

  return g_strconcat (ns < 0 ? "−" : "+", size, nullptr);
}

char *
capture_describe_extra_time (const CaptureExplanation *explanation)
{
  g_autofree char *size = capture_text_format_duration (fabs ((double) explanation->extra_ns));

  if (!explanation->has_typical)
    return g_strdup (_ ("There is no other span to compare with"));
  if (explanation->extra_ns == 0)
    return g_strdup (_ ("Same duration as a typical span"));

  return explanation->extra_ns > 0 ? g_strdup_printf (_ ("%s more than a typical span"), size)
                                   : g_strdup_printf (_ ("%s less than a typical span"), size);
}

static char *
describe_calls (uint64_t count)
{
  g_autofree char *number = capture_text_format_count (count);

  return g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "%s call", "%s calls", count), number);
}

static char *
describe_mean_count (double count)
{
  return count >= 100 || count == floor (count) ? capture_text_format_count ((uint64_t) llround (count))
                                                : g_strdup_printf (count < 1 ? "%.2f" : "%.1f", count);
}

char *
capture_describe_effect (const CaptureExplanation *explanation, const CaptureContribution *contribution)
{
  g_autofree char *calls = describe_calls (contribution->count);
  g_autofree char *typical_calls = describe_mean_count (contribution->typical_count);

  /* Extra calls are reported separately, so both times refer to the same number of calls. */
  g_autofree char *time = capture_text_format_duration ((double) contribution->self_ns);
  g_autofree char *typical_time =
      capture_text_format_duration (fmax ((double) (contribution->self_ns - contribution->longer_ns), 0));

  if (!explanation->has_typical)
    return contribution->event != nullptr ? g_steal_pointer (&calls) : g_strdup ("");

  switch (contribution->effect)
    {
    case CAPTURE_EFFECT_MORE_OFTEN:
      return g_strdup_printf (_ ("ran more often: %s, typically %s"), calls, typical_calls);
    case CAPTURE_EFFECT_LESS_OFTEN:
      return g_strdup_printf (_ ("ran less often: %s, typically %s"), calls, typical_calls);
    case CAPTURE_EFFECT_UNUSUAL:
      return g_strdup_printf (_ ("does not usually run: %s"), calls);
    case CAPTURE_EFFECT_SHORTER:
      return g_strdup_printf (_ ("ran shorter: %s, typically %s"), time, typical_time);
    case CAPTURE_EFFECT_LONGER:
    default:
      return g_strdup_printf (_ ("ran longer: %s, typically %s"), time, typical_time);
    }
}

bool
capture_contributions_have_zone (const GPtrArray *contributions)
{
  for (guint i = 0; i < contributions->len; i++)
    if (((const CaptureContribution *) contributions->pdata[i])->event != nullptr)
      return true;

  return false;
}

char *
capture_describe_call_path (const CaptureContribution *contribution)
{
  GString *text = g_string_new (nullptr);
  guint length = contribution->path != nullptr ? contribution->path->len : 0;

  for (guint i = 0; i < length; i++)
    {
      g_string_append (text, i > 0 ? " › " : "");
      if (i == 1 && length > MAX_PATH_NAMES)
        {
          g_string_append (text, "… › ");
          i = length - (MAX_PATH_NAMES - 2);
        }
      g_string_append (text, ((const CaptureEvent *) contribution->path->pdata[i])->name);
    }

  return g_string_free (text, false);
}

char *
capture_describe_shares (const CaptureActivity *activity)
{
  return g_strdup_printf (_ ("%.0f %% of the time, usually %.0f %%"), 100 * activity->share,
                          100 * activity->usual_share);
}

int64_t
capture_explanation_select_contributions (const CaptureExplanation *self,
                                          guint max_count,
                                          GPtrArray *selected)
{
  const CaptureContribution *contributions = &g_array_index (self->parts, CaptureContribution, 0);
  int64_t remainder_ns = self->extra_ns;
  guint n_first = 0;
  guint last = self->parts->len;
  double total_ns = 0;

  for (guint i = 0; i < self->parts->len; i++)
    total_ns += fabs ((double) contributions[i].extra_ns);

  /* The array is sorted by signed difference, so the largest magnitudes are at its two ends. */
  while (n_first < last && n_first + (self->parts->len - last) < max_count &&
         (double) MAX (contributions[n_first].extra_ns, -contributions[last - 1].extra_ns) >
             MIN_SHARE * total_ns)
    if (contributions[n_first].extra_ns >= -contributions[last - 1].extra_ns)
      n_first++;
    else
      last--;

  for (guint i = 0; i < self->parts->len; i++)
    if (i < n_first || i >= last)
      {
        g_ptr_array_add (selected, (gpointer) &contributions[i]);
        remainder_ns -= contributions[i].extra_ns;
      }

  return remainder_ns;
}
