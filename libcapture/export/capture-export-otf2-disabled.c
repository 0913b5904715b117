/* Replaces capture-export-otf2.c in a build without libotf2. */
#include "config.h"

#include "capture-export.h"

#include <glib/gi18n-lib.h>

bool
capture_export_otf2 (const CaptureFilteredStats *filtered,
                     const char *path,
                     GCancellable *cancellable,
                     GError **error)
{
  g_set_error (
      error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
      _ ("This build cannot write OTF2. Install libotf2 3 (on Debian, libopen-trace-format2-dev), and "
         "build again with “-Dotf2=enabled”."));
  return false;
}
