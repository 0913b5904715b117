/* One row of an explanation: a name, a bar and a value, with details below. */
#pragma once

#include <gtk/gtk.h>

#include "capture-trace.h"

#define PV_TYPE_CAUSE_ROW (pv_cause_row_get_type ())
G_DECLARE_FINAL_TYPE (PvCauseRow, pv_cause_row, PV, CAUSE_ROW, GtkButton)

/* All text is plain. */
typedef struct
{
  const char *name;
  const char *value;
  const char *details;       /* or nullptr */
  const CaptureEvent *event; /* determines the bar's colour; nullptr for grey */
  double length;             /* of the bar, from -1 to 1 */
} PvCause;

/* Appends a hidden row to @box, which activates @action with the parameter @index. */
PvCauseRow *pv_cause_row_append (GtkBox *box, const char *action, guint index);

/* Gives the spare width to the name instead of the bar. */
void pv_cause_row_widen_name (PvCauseRow *self);

void pv_cause_row_show (PvCauseRow *self, const PvCause *cause);
