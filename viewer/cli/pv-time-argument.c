#include "config.h"

#include "pv-time-argument.h"
#include "pv-cli.h"
#include "base/capture-time-parser.h"

#include <glib/gi18n.h>

static constexpr int64_t NS_PER_S = 1000000000;

static void
parse_argument (const char *option, const char *text, int64_t default_unit_ns, int64_t *ns)
{
  const char *reason = text != nullptr ? capture_time_parse (text, default_unit_ns, ns) : nullptr;

  if (reason != nullptr)
    pv_cli_exit_with_usage_error (_ ("“%s” is not a time for %s: %s."), text, option, reason);
}

void
pv_time_argument_parse (const char *option, const char *text, int64_t *ns)
{
  parse_argument (option, text, NS_PER_S, ns);
}

void
pv_time_argument_parse_threshold (const char *option, const char *text, int64_t *ns)
{
  parse_argument (option, text, g_str_equal (text, "0") ? 1 : 0, ns);
}

void
pv_time_argument_parse_range (const char *from, const char *to, int64_t *from_ns, int64_t *to_ns)
{
  pv_time_argument_parse ("--from", from, from_ns);
  pv_time_argument_parse ("--to", to, to_ns);
  if (*from_ns > *to_ns)
    pv_cli_exit_with_usage_error (_ ("--from %s is later than --to %s."), from, to);
}
