/* Parses times that users type: a decimal number and a unit, as in 1.5s or 1m30s. The syntax does not depend
 * on the locale, and nothing is rounded. Thread-safe. */
#pragma once

#include <stdint.h>

/* Sums terms in descending units. A lone number is in @default_unit_ns, or invalid if that is 0. Returns
 * nullptr, or the translated reason why @text is invalid. */
const char *capture_time_parse (const char *text, int64_t default_unit_ns, int64_t *ns);
