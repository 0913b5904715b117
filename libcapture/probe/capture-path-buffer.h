/* Builds an output path in a fixed buffer, and expands the patterns of CAPTURE_OUTPUT and `prof-trace record
 * -o`. Async-signal-safe: it does not allocate. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct
{
  char *text; /* always NUL-terminated after an append */
  size_t capacity;
  size_t length; /* of the complete path, which is truncated if this is not less than @capacity */
} CapturePathBuffer;

/* The values of %p, %h, %r and %d. The last two are labels, as in capture-labels.h. */
typedef struct
{
  uint32_t pid;
  const char *host;
  uint32_t rank_plus_1;
  uint32_t device_plus_1;
} CapturePathFields;

static inline void
capture_path_buffer_append_bytes (CapturePathBuffer *self, const char *bytes, size_t size)
{
  for (size_t i = 0; i < size; i++, self->length++)
    if (self->length < self->capacity - 1)
      self->text[self->length] = bytes[i];

  self->text[self->length < self->capacity ? self->length : self->capacity - 1] = '\0';
}

static inline void
capture_path_buffer_append (CapturePathBuffer *self, const char *text)
{
  capture_path_buffer_append_bytes (self, text, strlen (text));
}

static inline void
capture_path_buffer_append_number (CapturePathBuffer *self, uint32_t number)
{
  char digits[10];
  size_t first = sizeof digits;

  do
    digits[--first] = (char) ('0' + number % 10);
  while ((number /= 10) > 0);

  capture_path_buffer_append_bytes (self, digits + first, sizeof digits - first);
}

/* Appends @pattern with %p, %h, %r, %d and %% replaced. An absent label is 0. Returns whether there was a %p.
 */
static inline bool
capture_path_buffer_append_pattern (CapturePathBuffer *self, const char *pattern, CapturePathFields fields)
{
  bool has_pid = false;

  for (const char *c = pattern; *c != '\0'; c++)
    if (*c != '%' || c[1] == '\0' || strchr ("phrd%", c[1]) == NULL || *++c == '%')
      capture_path_buffer_append_bytes (self, c, 1);
    else if (*c == 'h')
      capture_path_buffer_append (self, fields.host);
    else if (*c == 'p')
      {
        capture_path_buffer_append_number (self, fields.pid);
        has_pid = true;
      }
    else
      {
        uint32_t label = *c == 'r' ? fields.rank_plus_1 : fields.device_plus_1;

        capture_path_buffer_append_number (self, label > 0 ? label - 1 : 0);
      }

  return has_pid;
}
