/* Prints the library's warnings: one line on standard error, which must not raise a signal in the program. */
#include "probe-private.h"

#include <errno.h>
#include <string.h>

#define MAX_PATH_SHOWN 300

static char *
append_path (char *out, const char *path)
{
  size_t length = strnlen (path, MAX_PATH_SHOWN);

  *out++ = '"';
  for (size_t i = 0; i < length; i++)
    *out++ = (char) ((unsigned char) path[i] < ' ' || path[i] == '\177' ? '?' : path[i]);

  return stpcpy (out, path[length] != '\0' ? "...\"" : "\"");
}

void
capture_probe_print_warning (const char *before, const char *path, const char *after, int error_number)
{
  /* Not on the stack, which in a signal handler may be small. */
  static char line[MAX_PATH_SHOWN + 512];
  char *out = stpcpy (stpcpy (line, "libcapture: "), before);

  if (path != NULL)
    out = append_path (out, path);
  out = stpcpy (out, after);
  if (error_number != 0)
    out = stpcpy (stpcpy (out, ": "), capture_platform_describe_error (error_number));
  *out++ = '\n';

  if (capture_probe_may_call (PROBE_CALLS_WARN | PROBE_CALLS_SIGNAL_MASK))
    capture_platform_print_line (line, (size_t) (out - line));
}
