/* Adds named attributes and DATA values to the encoded attributes of a span, within its limits. */
#include "capture-writer-internal.h"

#include "format/capture-event-class.h"
#include "format/capture-named-attributes.h"

const char *
capture_writer_get_site_key (CaptureWriter *self, guint site)
{
  return capture_writer_get_site (self, site)->function;
}

void
capture_writer_put_attribute (CaptureWriter *self,
                              CaptureBuffer *attributes,
                              guint thread,
                              guint site,
                              int64_t time_ns,
                              const CaptureAttribute *attribute)
{
  /* DATA stops at the size limit, and must not displace named attributes. */
  if (attributes == nullptr)
    capture_writer_warn (self, CAPTURE_WARNING_ATTRIBUTE_UNMATCHED, thread, site, site, time_ns);
  else if (attributes->size >= 2 * CAPTURE_MAX_ATTRIBUTES_SIZE ||
           !capture_attributes_set_named (attributes, attribute))
    capture_writer_warn (self, CAPTURE_WARNING_TOO_MANY_ATTRIBUTES, thread, site, site, time_ns);
}

void
capture_writer_set_zone_attribute (CaptureWriter *self,
                                   guint thread,
                                   guint site,
                                   int64_t time_ns,
                                   const CaptureAttribute *attribute)
{
  CaptureZoneWriter *zones = capture_writer_get_thread_zones (self, thread);
  CaptureOpenZone *zone = capture_zone_writer_may_lack_innermost (zones)
                              ? nullptr
                              : capture_writer_prepare_attributes (self, zones);

  if (zone != nullptr)
    capture_writer_mark_open_zones_changed (self, zones);

  capture_writer_put_attribute (self, zone != nullptr ? &zone->attributes->data : nullptr, thread, site,
                                time_ns, attribute);
}

void
capture_writer_add_datum (CaptureWriter *self, guint thread, guint site, int64_t time_ns, CaptureValue value)
{
  if (capture_event_kind_get_class (capture_writer_get_site (self, site)->kind)->is_nested)
    capture_writer_add_zone_data (self, thread, site, capture_writer_clamp_time (time_ns), value);
  else
    capture_writer_add_async_data (self, thread, site, capture_writer_clamp_time (time_ns), value);
}

void
capture_writer_put_datum (CaptureWriter *self,
                          CaptureBuffer *attributes,
                          guint thread,
                          guint site,
                          int64_t start_ns,
                          int64_t time_ns,
                          CaptureValue value)
{
  if (attributes->size < CAPTURE_MAX_ATTRIBUTES_SIZE)
    capture_attributes_put_datum (attributes, time_ns - start_ns, value);
  else
    capture_writer_warn (self, CAPTURE_WARNING_TOO_MUCH_DATA, thread, site, site, time_ns);
}
