/* For uftrace and for libcapture-hooks: built with -finstrument-functions, a zone is a function. */
#pragma once

#define ZONED static __attribute__ ((noinline))
#define ZONE(name) ((void) 0)
