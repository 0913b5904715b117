#include "capture-path-pattern.h"

#include <unistd.h>

#include "probe/capture-labels.h"

char *
capture_path_pattern_expand (const char *pattern)
{
  CapturePathFields fields = { (uint32_t) getpid (), g_get_host_name (), capture_label_find_rank (g_getenv),
                               capture_label_parse (g_getenv (CAPTURE_DEVICE_VARIABLE)) };

  return capture_path_pattern_expand_fields (pattern, fields);
}

char *
capture_path_pattern_expand_fields (const char *pattern, CapturePathFields fields)
{
  CapturePathBuffer buffer = { (char[1]){}, 1 };

  /* The first pass measures the length. */
  capture_path_buffer_append_pattern (&buffer, pattern, fields);
  buffer = (CapturePathBuffer){ g_malloc0 (buffer.length + 1), buffer.length + 1 };
  capture_path_buffer_append_pattern (&buffer, pattern, fields);

  return buffer.text;
}
