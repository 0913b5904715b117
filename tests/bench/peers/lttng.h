/* LTTng-UST: a zone is two tracepoints, of which the first names the site by a number. */
#pragma once

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "peers/lttng-events.h"

static inline void
end_zone (const char *scope)
{
  lttng_ust_tracepoint (bench, end);
}

#define ZONE(name)                                                                                           \
  const char scope __attribute__ ((cleanup (end_zone))) = 0;                                                 \
  lttng_ust_tracepoint (bench, begin, __LINE__)
