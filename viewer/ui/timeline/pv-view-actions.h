/* The "view." actions, which navigate a trace, and their shortcuts. */
#pragma once

#include "pv-timeline.h"

/* @timeline must have a session. Also adds the shortcuts that need the focus in @timeline. */
GActionGroup *pv_view_actions_new (PvTimeline *timeline);

/* Adds the shortcuts and mouse buttons that work anywhere in @window, unless the focus widget handles
 * them. */
void pv_view_actions_add_shortcuts (GtkWidget *window);
