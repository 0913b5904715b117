/* The keys of the attributes in a session's trace, as far as they are known. A worker reads them from the
 * trace, or from a sample of a large one, and those of each selected span are added. Main thread only.
 *
 * Signal "added" (const char *key): keys are only ever appended. */
#pragma once

#include "session/core/pv-session.h"

#define PV_TYPE_ATTRIBUTE_KEYS (pv_attribute_keys_get_type ())
G_DECLARE_FINAL_TYPE (PvAttributeKeys, pv_attribute_keys, PV, ATTRIBUTE_KEYS, GObject)

PvAttributeKeys *pv_attribute_keys_new (PvSession *session);

/* Adds the keys of the selected span, and starts to read what the trace has gained since the last call. */
void pv_attribute_keys_update (PvAttributeKeys *self);

/* Returns nullptr if @index is out of range. */
const char *pv_attribute_keys_get (PvAttributeKeys *self, guint index);
