/* Parses the options --trigger EVENT>TIME and --keep TIME. */
#pragma once

#include "edit/capture-trigger-filter.h"

/* @texts and @keep may be nullptr. The triggers point into @texts, which is modified. The caller frees the
 * trigger array. An invalid argument exits with a usage error. */
CaptureTriggerOptions pv_trigger_argument_parse (GStrv texts, const char *keep);
