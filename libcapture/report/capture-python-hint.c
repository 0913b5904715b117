#include "config.h"

#include "capture-python-hint.h"

#include <glib/gi18n-lib.h>

const char *
capture_stats_get_python_hint (const CaptureStats *self)
{
  for (guint i = 0; i < self->n_processes && self->n_events == 0 && self->n_signals == 0; i++)
    if (g_regex_match_simple ("^python[0-9.]*t?$", self->processes[i]->name, 0, 0))
      return _ ("To record each Python call, with no source changes, run: python -m capture SCRIPT");

  return nullptr;
}
