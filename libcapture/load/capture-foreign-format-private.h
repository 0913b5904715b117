/* Recognizes binary formats that cannot be imported, so that an error can name them. */
#pragma once

#include <stddef.h>

/* Returns the static, untranslated name of the format of a file that starts with @head, or nullptr. */
const char *capture_identify_foreign_format (const char *head, size_t size);
