#include "config.h"

#include "pv-trigger-argument.h"

#include <glib/gi18n.h>

#include "pv-cli.h"
#include "pv-time-argument.h"
#include "base/capture-text.h"

#define DEFAULT_KEEP_NS INT64_C (1000000000)

/* A threshold that is too low must not flood stderr, or block the collector on it. */
#define MAX_REPORTED_TRIGGERS 1000

static void
report_trigger (const CaptureEvent *event, int64_t start_ns, int64_t duration_ns)
{
  static guint n_reported;

  if (n_reported >= MAX_REPORTED_TRIGGERS)
    return;

  g_autofree char *duration = capture_text_format_duration ((double) duration_ns);
  g_autofree char *start = capture_text_format_duration ((double) start_ns);

  /* Translators: as in "“render” took 31 ms, at 402 s." */
  pv_cli_print_diagnostic (_ ("“%s” took %s, at %s."), event->name, duration, start);
  if (++n_reported == MAX_REPORTED_TRIGGERS)
    pv_cli_print_diagnostic (_ ("Further slow spans are kept, but not listed here."));
}

/* Splits at the last ">", since a name may contain one, as C++ templates do. */
static void
parse_trigger (char *text, CaptureTrigger *trigger)
{
  char *sign = strrchr (text, '>');

  if (sign == nullptr || text + strspn (text, " ") == sign)
    pv_cli_exit_with_usage_error (
        _ ("--trigger takes an event and a time, in quotes, such as 'render>20ms', and not “%s”."), text);

  *sign = '\0';
  trigger->name = g_strstrip (text);
  pv_time_argument_parse_threshold ("--trigger", g_strstrip (sign + 1), &trigger->above_ns);
}

CaptureTriggerOptions
pv_trigger_argument_parse (GStrv texts, const char *keep)
{
  guint n = texts != nullptr ? g_strv_length (texts) : 0;
  CaptureTrigger *triggers = g_new0 (CaptureTrigger, n);
  CaptureTriggerOptions options = { triggers, n, DEFAULT_KEEP_NS, report_trigger };

  if (keep != nullptr && n == 0)
    pv_cli_exit_with_usage_error (_ ("--keep requires --trigger."));

  for (guint i = 0; i < n; i++)
    parse_trigger (texts[i], &triggers[i]);

  pv_time_argument_parse ("--keep", keep, &options.keep_ns);
  return options;
}
