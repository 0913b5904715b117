/* Parses time arguments: a decimal number and a unit, as in 1.5s or 1m30s. The syntax does not depend on the
 * locale. An invalid argument exits with a usage error. */
#pragma once

#include <stdint.h>

/* Parses @text, the value of @option, without rounding. A lone number is in seconds. If @text is nullptr,
 * leaves @ns unchanged. */
void pv_time_argument_parse (const char *option, const char *text, int64_t *ns);

/* The same for the duration of a span, which needs a unit: “frame>20” more likely means milliseconds. */
void pv_time_argument_parse_threshold (const char *option, const char *text, int64_t *ns);

/* Parses --from and --to, and checks their order. */
void pv_time_argument_parse_range (const char *from, const char *to, int64_t *from_ns, int64_t *to_ns);
