#include "config.h"

#include "pv-renderer.h"

#include <epoxy/gl.h>

/* Device files are not a reliable test: a remote desktop uses software OpenGL even if there is a GPU. */
static bool
has_hardware_gl (GdkDisplay *display)
{
  g_autoptr (GdkGLContext) context = gdk_display_create_gl_context (display, nullptr);

  if (context == nullptr || !gdk_gl_context_realize (context, nullptr))
    return false;

  gdk_gl_context_make_current (context);
  const char *name =
      gdk_gl_context_get_current () == context ? (const char *) glGetString (GL_RENDERER) : nullptr;
  bool emulated = name == nullptr ||
                  g_regex_match_simple ("llvmpipe|softpipe|swrast|software", name, G_REGEX_CASELESS, 0);
  gdk_gl_context_clear_current ();

  return !emulated;
}

void
pv_renderer_choose (GdkDisplay *display)
{
  /* GTK reads this key before GSK_RENDERER. Launched programs would inherit the variable. */
  if (g_getenv ("GSK_RENDERER") == nullptr && !has_hardware_gl (display))
    g_object_set_data (G_OBJECT (display), "gsk-renderer", (gpointer) "cairo");
}
