/* Selects the locale of formatted text. Messages for people use the user's locale; files and machine-readable
 * output use English and the C locale. A scope affects only the calling thread. */
#pragma once

#include <glib.h>
#include <locale.h>

/* Call this first in main(). It sets the user's locale and finds the translations, in the build directory if
 * the program runs from there. The library never changes the locale of another program. */
void capture_locale_init_program (void);

/* The locale to restore at the end of a block. Until then, after this declaration, the calling thread uses
 * the C locale and translates nothing: g_auto (CaptureLocaleScope) scope = capture_locale_enter_c (); */
typedef locale_t CaptureLocaleScope;

CaptureLocaleScope capture_locale_enter_c (void);

/* Enters the user's locale, for an error that is raised inside a C locale scope. */
CaptureLocaleScope capture_locale_enter_user (void);

G_DEFINE_AUTO_CLEANUP_FREE_FUNC (CaptureLocaleScope, uselocale, (locale_t) 0)

/* g_strerror(), but in English inside a C locale scope. g_strerror() caches the first language that it uses.
 */
const char *capture_locale_get_strerror (int error_number);
