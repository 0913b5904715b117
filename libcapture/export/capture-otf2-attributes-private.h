/* Maps the attributes and DATA values of spans to OTF2 attributes, each of which has one name and one type.
 */
#pragma once

#include "format/capture-span.h"

#include <otf2/otf2.h>

typedef struct _CaptureOtf2Attributes CaptureOtf2Attributes;

/* Returns the reference of @text, which may be defined later. */
typedef OTF2_StringRef (*CaptureOtf2InternFunc) (gpointer user_data, const char *text);

/* References are assigned from @first_reference on. */
CaptureOtf2Attributes *capture_otf2_attributes_new (OTF2_AttributeRef first_reference,
                                                    CaptureOtf2InternFunc intern,
                                                    gpointer user_data);
void capture_otf2_attributes_free (CaptureOtf2Attributes *self);

void capture_otf2_attributes_add_span (CaptureOtf2Attributes *self,
                                       const CaptureSpan *span,
                                       OTF2_AttributeList *list);

/* Call it after the last span, and after the definitions of the lower references. */
void capture_otf2_attributes_write_definitions (CaptureOtf2Attributes *self, OTF2_GlobalDefWriter *out);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureOtf2Attributes, capture_otf2_attributes_free)
