/* A layout manager for a bar with two children: a leading widget, such as tabs or a heading, and controls.
 * The controls wrap to a second line if both do not fit on one. */
#pragma once

#include <gtk/gtk.h>

GtkLayoutManager *pv_bar_layout_new (void);
