/* Corrects the accessible names that GTK and libadwaita give their own controls. An emission hook on "map"
 * applies the corrections to every widget of the process. */
#pragma once

#include <adwaita.h>

/* Call once, before any window is shown. */
void pv_accessible_names_install_fixes (void);
