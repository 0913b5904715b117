/* Reads the entries of a segment's site table, and defines them in the writer. */

#include "capture-decoder-state-private.h"

#include "capture-log-formatter-private.h"
#include "capture-span-impl.h"
#include "symbols/capture-signature.h"
#include "writer/capture-writer-lock.h"
#include "writer/capture-writer-statistics.h"
#include "writer/capture-writer-tasks.h"

#define MAX_SITE_SIZE 65536

const SiteClass capture_site_classes[] = {
  [CAPTURE_IMPL_SITE_SCOPE] = { CAPTURE_EVENT_ZONE, 0, SITE_IS_ZONE },
  [CAPTURE_IMPL_SITE_BEGIN] = { CAPTURE_EVENT_ZONE, 0, SITE_IS_ZONE },
  [CAPTURE_IMPL_SITE_END] = { CAPTURE_EVENT_ZONE, 0, SITE_IS_ZONE | SITE_IS_END },
  [CAPTURE_IMPL_SITE_START] = { CAPTURE_EVENT_FREE, 0, SITE_IS_ORDERED | SITE_COUNTS_DROPS },
  [CAPTURE_IMPL_SITE_STOP] = { CAPTURE_EVENT_FREE, 0, SITE_IS_ORDERED | SITE_COUNTS_DROPS },
  [CAPTURE_IMPL_SITE_DATA] = { CAPTURE_EVENT_FREE, 1, SITE_IS_DATA, CAPTURE_PACKED_DATA },
  [CAPTURE_IMPL_SITE_START_ID] = { CAPTURE_EVENT_FREE, 1, SITE_IS_ORDERED | SITE_IS_SERIES },
  [CAPTURE_IMPL_SITE_STOP_ID] = { CAPTURE_EVENT_FREE, 1, SITE_IS_ORDERED | SITE_IS_SERIES },
  [CAPTURE_IMPL_SITE_DATA_ID] = { CAPTURE_EVENT_FREE, 2, SITE_IS_ORDERED },
  [CAPTURE_IMPL_SITE_PAUSE_ID] = { CAPTURE_EVENT_FREE, 1, SITE_IS_ORDERED | SITE_IS_SERIES },
  [CAPTURE_IMPL_SITE_RESUME_ID] = { CAPTURE_EVENT_FREE, 1, SITE_IS_ORDERED | SITE_IS_SERIES },
  [CAPTURE_IMPL_SITE_CANCEL_ID] = { CAPTURE_EVENT_FREE, 1, SITE_IS_ORDERED | SITE_IS_SERIES },
  [CAPTURE_IMPL_SITE_WORK] = { CAPTURE_EVENT_ZONE, 2, 0, CAPTURE_PACKED_WORK },
  [CAPTURE_IMPL_SITE_COUNTER] = { CAPTURE_EVENT_COUNTER, 1, SITE_IS_ORDERED | SITE_IS_SERIES },
  [CAPTURE_IMPL_SITE_MARK] = { CAPTURE_EVENT_MARK, 0, SITE_IS_ORDERED },
  [CAPTURE_IMPL_SITE_FRAME] = { CAPTURE_EVENT_FRAME, 0, SITE_IS_ORDERED | SITE_IS_SERIES },
  [CAPTURE_IMPL_SITE_LOG] = { CAPTURE_EVENT_LOG, 0, SITE_IS_ORDERED | SITE_HAS_TEXT },
  [CAPTURE_IMPL_SITE_ATTRIBUTE_INTEGER] = { CAPTURE_EVENT_ZONE, 1, SITE_IS_ATTRIBUTE,
                                            CAPTURE_PACKED_INTEGER },
  [CAPTURE_IMPL_SITE_ATTRIBUTE_REAL] = { CAPTURE_EVENT_ZONE, 1, SITE_IS_ATTRIBUTE, CAPTURE_PACKED_REAL },
  [CAPTURE_IMPL_SITE_ATTRIBUTE_TEXT] = { CAPTURE_EVENT_ZONE, 0, SITE_IS_ATTRIBUTE, CAPTURE_PACKED_TEXT },
  [CAPTURE_IMPL_SITE_ATTRIBUTE_ID_INTEGER] = { CAPTURE_EVENT_FREE, 2, SITE_IS_ORDERED | SITE_IS_ATTRIBUTE },
  [CAPTURE_IMPL_SITE_ATTRIBUTE_ID_REAL] = { CAPTURE_EVENT_FREE, 2, SITE_IS_ORDERED | SITE_IS_ATTRIBUTE },
  [CAPTURE_IMPL_SITE_ATTRIBUTE_ID_TEXT] = { CAPTURE_EVENT_FREE, 1, SITE_IS_ORDERED | SITE_IS_ATTRIBUTE },
  [CAPTURE_IMPL_SITE_DATA_REAL] = { CAPTURE_EVENT_FREE, 1, SITE_IS_DATA, CAPTURE_PACKED_REAL_DATA },
  [CAPTURE_IMPL_SITE_DATA_ID_REAL] = { CAPTURE_EVENT_FREE, 2, SITE_IS_ORDERED },
  [CAPTURE_IMPL_SITE_LOG_FORMAT] = { CAPTURE_EVENT_LOG, 0, SITE_HAS_TEXT },
  [CAPTURE_IMPL_SITE_FLOW_OUT] = { .n_words = 1, .flags = SITE_IS_FLOW },
  [CAPTURE_IMPL_SITE_FLOW_IN] = { .n_words = 1, .flags = SITE_IS_FLOW },
};

/* Copies the entry's texts into one allocation, which starts with the first. */
static bool
read_entry (CaptureRecordDecoder *self, uint32_t id, CaptureSegmentSite *entry, char *texts[5])
{
  const CaptureSegmentLayout *layout = &self->segment->layout;
  uint64_t offset = (uint64_t) id * CAPTURE_SITE_ALIGN;
  const char *shared = self->segment->memory + layout->sites_offset + offset;
  size_t size;

  memcpy (entry, shared, sizeof *entry);
  if (entry->size < sizeof *entry || entry->size > MIN (MAX_SITE_SIZE, layout->sites_size - offset))
    return false;

  /* Five extra NULs terminate the strings, whatever the entry contains. */
  size = entry->size - sizeof *entry;
  texts[0] = memcpy (g_malloc0 (size + 5), shared + sizeof *entry, size);
  for (int i = 1; i < 5; i++)
    texts[i] = texts[i - 1] + strlen (texts[i - 1]) + 1;

  return true;
}

static Site
read_function (CaptureRecordDecoder *self, uint32_t number, char *const texts[4])
{
  Site site = { .kind = CAPTURE_IMPL_SITE_SCOPE, .flags = SITE_IS_ZONE };

  if (capture_function_sites_add_site (self->functions, texts, &site.site))
    {
      capture_writer_mark_site_may_miss_end (self->writer, site.site);
      return site;
    }

  capture_segment_view_mute_function (self->segment, number);
  return (Site){ .kind = SITE_IGNORED };
}

static Site
read_task_site (CaptureRecordDecoder *self, uint32_t kind, char *const texts[4])
{
  Site site = { .kind = (uint8_t) kind, .flags = SITE_IS_TASK, .site = CAPTURE_UNNAMED_TASK };

  self->has_tasks = true;
  if (*texts[1] != '\0')
    site.site = capture_writer_add_site (self->writer, CAPTURE_EVENT_TASK, texts[0], texts[1], "", 0, "");

  return site;
}

/* From now on, DATA with @key is for an async span, and must leave the fast path for zones. */
static void
add_started_key (CaptureRecordDecoder *self, uint32_t key)
{
  if (!g_hash_table_add (self->started_keys, GUINT_TO_POINTER (key)))
    return;

  for (guint i = 0; i < self->data_sites->len; i++)
    if (self->sites[g_array_index (self->data_sites, uint32_t, i)].key == key)
      g_array_append_val (self->new_zone_sites, g_array_index (self->data_sites, uint32_t, i));
}

static Site
read_log_format (CaptureRecordDecoder *self, Site site, const char *format)
{
  CaptureLogFormatter *formatter = capture_log_formatter_new (format);

  if (formatter == nullptr)
    {
      capture_record_decoder_report_corruption (self);
      return (Site){ .kind = SITE_IGNORED };
    }

  site.formatter = self->log_formatters->len;
  g_ptr_array_add (self->log_formatters, formatter);
  return site;
}

static Site
read_site (CaptureRecordDecoder *self, uint32_t id)
{
  g_autofree char *memory = nullptr;
  CaptureSegmentSite entry;
  char *texts[5];
  Site site;

  if (id == 0)
    return (Site){ .kind = SITE_INTERNAL };

  if (!read_entry (self, id, &entry, texts))
    {
      capture_record_decoder_report_corruption (self);
      return (Site){ .kind = SITE_IGNORED };
    }

  memory = texts[0];
  if (entry.kind == CAPTURE_SITE_FUNCTION)
    return read_function (self, entry.line, texts);
  if (entry.kind >= CAPTURE_SITE_TASK_ENTER && entry.kind <= CAPTURE_SITE_TASK_END)
    return read_task_site (self, entry.kind, texts);
  if (entry.kind == CAPTURE_IMPL_SITE_GC_START || entry.kind == CAPTURE_IMPL_SITE_GC_STOP)
    return (Site){ .kind = capture_writer_has_sink (self->writer) ? SITE_IGNORED : (uint8_t) entry.kind };
  if (entry.kind == CAPTURE_IMPL_SITE_PROCESS_NAME)
    {
      g_free (self->process_name);
      self->process_name = g_strdup (texts[1]);
      return (Site){ .kind = CAPTURE_IMPL_SITE_PROCESS_NAME };
    }

  if (entry.kind < CAPTURE_IMPL_SITE_SCOPE || entry.kind >= G_N_ELEMENTS (capture_site_classes))
    {
      capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_UNKNOWN_PROBE_KIND);
      return (Site){ .kind = SITE_IGNORED };
    }

  if (*texts[2] == '\0' && g_str_equal (texts[1], CAPTURE_PLACEHOLDER_NAME))
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_TOO_MANY_DYNAMIC_NAMES);
  if (*texts[2] == '\0' && g_str_equal (texts[1], CAPTURE_PLACEHOLDER_FUNCTION))
    capture_writer_add_warning (self->writer, CAPTURE_DIAGNOSTIC_TOO_MANY_FUNCTIONS);

  if (entry.kind == CAPTURE_IMPL_SITE_SCOPE && g_str_equal (texts[3], CAPTURE_IMPL_SAME_AS_NAME))
    {
      g_autofree char *name = capture_signature_get_name (texts[1]);

      return (Site){ entry.kind, SITE_IS_ZONE, entry.key,
                     capture_writer_add_function_site (self->writer, memory, name,
                                                       &(CaptureFunctionId){ name, texts[2], entry.line },
                                                       name) };
    }

  /* The writer takes an attribute's key from the function of its site. A key must not define an event. */
  if ((capture_site_classes[entry.kind].flags & (SITE_IS_ATTRIBUTE | SITE_IS_ORDERED)) == SITE_IS_ATTRIBUTE)
    return (Site){ entry.kind, SITE_IS_ATTRIBUTE, entry.key,
                   capture_writer_add_site (self->writer, CAPTURE_EVENT_ZONE, memory, "", texts[2],
                                            entry.line, texts[1]) };

  if (capture_site_classes[entry.kind].flags & SITE_IS_FLOW)
    return (Site){ entry.kind, SITE_IS_FLOW };

  /* A channel is one log, whichever files write to it. */
  site = (Site){ entry.kind, capture_site_classes[entry.kind].flags, entry.key };
  site.site = capture_writer_add_site (self->writer, capture_site_classes[entry.kind].event_kind,
                                       (site.flags & SITE_HAS_TEXT) ? "" : memory, texts[1], texts[2],
                                       entry.line, texts[3]);

  if (site.flags & SITE_IS_DATA)
    site.zone_site = capture_writer_add_site (self->writer, CAPTURE_EVENT_ZONE, memory, texts[1], texts[2],
                                              entry.line, texts[3]);
  if (entry.kind == CAPTURE_IMPL_SITE_LOG_FORMAT)
    return read_log_format (self, site, texts[4]);
  if (entry.kind == CAPTURE_IMPL_SITE_BEGIN)
    capture_writer_mark_site_manual (self->writer, site.site);
  if (entry.kind == CAPTURE_IMPL_SITE_START)
    add_started_key (self, entry.key);

  return site;
}

static bool
has_packed_values (const Site *site)
{
  return site->kind < G_N_ELEMENTS (capture_site_classes) &&
         capture_site_classes[site->kind].packed_kind != 0;
}

static CaptureZoneKey
create_value_key (CaptureRecordDecoder *self, const Site *site)
{
  CaptureZoneKey key = { capture_site_classes[site->kind].packed_kind };

  if (site->flags & SITE_IS_DATA)
    {
      if (g_hash_table_contains (self->started_keys, GUINT_TO_POINTER (site->key)))
        return (CaptureZoneKey){};
      key.event = capture_writer_get_zone_key (self->writer, site->zone_site, true).event;
    }
  else if (site->flags & SITE_IS_ATTRIBUTE)
    {
      const char *name = capture_writer_get_site_key (self->writer, site->site);

      if (strlen (name) > CAPTURE_MAX_PACKED_KEY_SIZE)
        return (CaptureZoneKey){};
      key.event = self->attribute_keys->len;
      g_ptr_array_add (self->attribute_keys, (gpointer) name);
    }

  return key;
}

static void
add_zone_keys (CaptureRecordDecoder *self, uint32_t id)
{
  const Site *site = &self->sites[id];
  guint first = id * (CAPTURE_RECORD_KIND_MASK + 1);

  g_array_set_size (self->zone_keys, MAX (self->zone_keys->len, first + CAPTURE_RECORD_KIND_MASK + 1));
  if (!is_zone (site))
    {
      g_array_index (self->zone_keys, CaptureZoneKey, first + CAPTURE_RECORD_PAYLOAD) =
          create_value_key (self, site);
      return;
    }

  for (guint kind = CAPTURE_IMPL_RECORD_HIT; kind <= CAPTURE_IMPL_RECORD_LEAVE; kind++)
    g_array_index (self->zone_keys, CaptureZoneKey, first + kind) =
        capture_writer_get_zone_key (self->writer, site->site, is_end (site, kind));
}

/* While the writer is shared, other threads read the keys without the lock, and new sites take the slow
 * path. */
void
capture_decoder_update_zone_keys (CaptureRecordDecoder *self)
{
  if (self->new_zone_sites->len == 0 || capture_writer_is_shared (self->writer))
    return;

  for (guint i = 0; i < self->new_zone_sites->len; i++)
    add_zone_keys (self, g_array_index (self->new_zone_sites, uint32_t, i));
  g_array_set_size (self->new_zone_sites, 0);
}

const Site *
capture_decoder_get_site (CaptureRecordDecoder *self, uint64_t record)
{
  static const Site ignored = { .kind = SITE_IGNORED };
  uint32_t id = capture_record_get_site (record);

  if (id >= self->n_sites)
    {
      capture_record_decoder_report_corruption (self);
      return &ignored;
    }

  if (self->sites[id].kind == SITE_UNREAD)
    {
      self->sites[id] = read_site (self, id);
      if (is_zone (&self->sites[id]) || has_packed_values (&self->sites[id]))
        g_array_append_val (self->new_zone_sites, id);
      if (self->sites[id].flags & SITE_IS_DATA)
        g_array_append_val (self->data_sites, id);
    }

  return &self->sites[id];
}
