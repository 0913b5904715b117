/* The site table. A site's strings are copied there when it is first recorded, so that the collector never
 * reads the program's private memory, and a plug-in may be unloaded. */
#include "probe-private.h"

#include <errno.h>
#include <string.h>

#define MAX_TEXTS 5
#define HASH_START 2166136261U
#define ELLIPSIS "\xe2\x80\xa6"

CaptureImplSite capture_probe_control_site = { .kind = CAPTURE_IMPL_SITE_MARK };

static void *
get_bytes (const ProbeSegment *segment, size_t offset, size_t size)
{
  return probe_region_get_address (&segment->sites, offset, offset + size - 1);
}

/* FNV-1a. */
static uint32_t
hash_text (uint32_t hash, const char *text, size_t length)
{
  for (size_t i = 0; i < length; i++)
    hash = (hash ^ (unsigned char) text[i]) * 16777619U;

  /* Hashes a terminating NUL, so that the boundary between two strings affects the result. */
  return hash * 16777619U;
}

char *
capture_probe_truncate_text (char *text, size_t length)
{
  length -= strlen (ELLIPSIS);
  for (int i = 0; i < 3 && (text[length] & 0xc0) == 0x80; i++)
    length--;

  return stpcpy (text + length, ELLIPSIS);
}

char *
capture_probe_copy_text (char *out, const char *text, size_t max_length)
{
  size_t length = strnlen (text, max_length);

  memcpy (out, text, length);
  out[length] = '\0';
  return text[length] != '\0' && length >= strlen (ELLIPSIS) ? capture_probe_truncate_text (out, length)
                                                             : out + length;
}

/* Returns the entry's offset, or 0 if the table is full. */
static uint32_t
reserve_entry (ProbeSegment *segment, uint32_t size)
{
  uint32_t *used = &segment->header->sites_used;
  uint32_t offset = __atomic_load_n (used, __ATOMIC_RELAXED);

  do
    if (offset % CAPTURE_SITE_ALIGN != 0 || offset > segment->sites.size ||
        !capture_probe_region_commit (&segment->sites, segment, (size_t) offset + size))
      return 0;
  while (
      !__atomic_compare_exchange_n (used, &offset, offset + size, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));

  return offset;
}

static uint32_t
add_site (CaptureImplSite *site)
{
  const char *format = site->kind == CAPTURE_IMPL_SITE_LOG_FORMAT ? ((ProbeFormatSite *) site)->format : NULL;
  const char *texts[MAX_TEXTS] = { site->group, site->name, site->file, site->function, format };
  int n_texts = format != NULL ? MAX_TEXTS : MAX_TEXTS - 1;
  uint32_t tag = 0;
  size_t lengths[MAX_TEXTS];
  uint32_t size = sizeof (CaptureSegmentSite);
  CaptureSegmentSite *entry;
  uint32_t offset;
  uint32_t created;
  char *out;

  for (int i = 0; i < n_texts; i++)
    {
      lengths[i] = strnlen (texts[i], PROBE_MAX_TEXT_LENGTH);
      size += (uint32_t) lengths[i] + 1;
    }
  size = (size + CAPTURE_SITE_ALIGN - 1) / CAPTURE_SITE_ALIGN * CAPTURE_SITE_ALIGN;

  offset = reserve_entry (&capture_probe_segment, size);
  if (offset == 0)
    return 0;

  entry = get_bytes (&capture_probe_segment, offset, size);
  *entry = (CaptureSegmentSite){ .size = size,
                                 .kind = site->kind,
                                 .line = site->line,
                                 .key = hash_text (hash_text (HASH_START, texts[0], lengths[0]), texts[1],
                                                   lengths[1]) };
  out = (char *) (entry + 1);
  for (int i = 0; i < n_texts; i++)
    out = capture_probe_copy_text (out, texts[i], lengths[i]) + 1;

  if (!capture_probe_output_add_sites (&capture_probe_segment, offset, size))
    return 0;

  capture_probe_flight_add_site_kind (site->kind);

  /* Release, paired with the acquire in capture_impl_hit(). Of two threads that race, one wastes an entry.
   */
  created = offset / CAPTURE_SITE_ALIGN << 2;
  return __atomic_compare_exchange_n (&site->tag, &tag, created, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)
             ? created
             : tag;
}

uint32_t
capture_probe_site_get_tag (CaptureImplSite *site)
{
  uint32_t tag = __atomic_load_n (&site->tag, __ATOMIC_ACQUIRE);

  if (tag != 0)
    return tag;

  capture_sanitizer_suspend ();
  tag = add_site (site);
  capture_sanitizer_resume ();

  return tag;
}

const CaptureSegmentSite *
capture_probe_site_find (uint64_t record)
{
  return capture_site_table_find (probe_get_sites (), record);
}

bool
capture_probe_sites_inherit (ProbeSegment *self, const ProbeSegment *parent)
{
  size_t used = __atomic_load_n (&parent->header->sites_used, __ATOMIC_RELAXED);

  /* The parent may have added more since the fork. */
  if (used > parent->sites.n_committed)
    used = parent->sites.n_committed;
  if (used <= CAPTURE_SITE_ALIGN)
    return true;

  errno = ENOMEM;
  if (!capture_probe_region_commit (&self->sites, self, used))
    return false;

  memcpy (get_bytes (self, 0, used), get_bytes (parent, 0, used), used);
  self->header->sites_used = (uint32_t) used;

  return true;
}
