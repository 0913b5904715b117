/* The state of a CaptureRecordDecoder, and the functions that its three source files share. */

#pragma once

#include "capture-function-sites-private.h"
#include "capture-payload-assembler-private.h"
#include "capture-record-decoder-private.h"
#include "capture-reorder-buffer-private.h"
#include "capture-task-sequencer-private.h"

/* Site kinds besides those of the probes. */
enum
{
  SITE_UNREAD = 0,
  SITE_INTERNAL = 0xfe, /* site 0 */
  SITE_IGNORED = 0xff,  /* corrupt, filtered out, or from a later version */
};

typedef enum : uint16_t
{
  SITE_IS_ZONE = 1 << 0,      /* its records begin or end a zone */
  SITE_IS_END = 1 << 1,       /* they all end one */
  SITE_HAS_TEXT = 1 << 2,     /* the payload is a log line */
  SITE_COUNTS_DROPS = 1 << 3, /* the writer needs the number of its dropped records to pair the others */
  SITE_IS_SERIES =
      1 << 4, /* a record continues what an earlier one began, so a dropped one interrupts that */
  SITE_IS_ORDERED = 1 << 8, /* its records go to the reorder buffer unchanged */
  SITE_IS_TASK = 1 << 15,
  SITE_IS_DATA = 1 << 9, /* a DATA value for a zone or for a span without an id */
  SITE_IS_ATTRIBUTE = 1 << 10,
  SITE_IS_FLOW = 1 << 13, /* the end of a flow, which has no site in the trace */
} SiteFlags;

typedef struct
{
  uint8_t kind;
  SiteFlags flags;
  uint32_t key;
  guint site; /* the writer's */
  union
  {
    guint zone_site; /* for DATA: the same, if its name turns out to be a zone's */
    guint formatter; /* for LOG_FORMAT: its index */
  };
} Site;

/* The kind of event that each kind of site emits, and the fewest words of payload that it has. */
typedef struct
{
  CaptureEventKind event_kind;
  uint32_t n_words;
  SiteFlags flags;
  CapturePackedValueKind packed_kind; /* or 0, if the fast path for zones does not handle its values */
} SiteClass;

extern const SiteClass capture_site_classes[];

struct _CaptureRecordDecoder
{
  const CaptureSegmentView *segment;
  CaptureClock *clock;
  CaptureWriter *writer;
  CaptureClockKind clock_kind;
  int64_t now_ns; /* as of the latest call of add_records() */
  Site *sites;    /* by id; mostly pages that are never touched */
  uint32_t n_sites;
  GArray *zone_keys;        /* CaptureZoneKey, by a record's site and kind */
  GArray *new_zone_sites;   /* the uint32_t ids that have yet to be added to zone_keys */
  GHashTable *started_keys; /* of the names that some START has */
  CaptureReorderBuffer *reorder_buffer;
  CaptureFunctionSites *functions;
  CaptureTaskSequencer *sequencer;
  bool has_tasks;
  GPtrArray *attribute_keys; /* for zone_keys */
  GArray *data_sites;        /* the uint32_t ids of those with SITE_IS_DATA */
  CaptureBuffer value_text;
  CapturePayloadAssembler *assembler;
  GPtrArray *log_formatters;
  GString *log_line;
  char *process_name; /* that of the last site of that kind to be read */
  bool has_reported_corruption;
  bool has_reported_unnamed;
};

static inline bool
is_zone (const Site *site)
{
  return site->flags & SITE_IS_ZONE;
}

static inline bool
is_end (const Site *site, uint32_t record_kind)
{
  return (record_kind == CAPTURE_IMPL_RECORD_LEAVE) | ((site->flags & SITE_IS_END) != 0);
}

/* capture-decoder-sites.c */

/* Returns the site of @record, which is read from the segment on first use. Never returns nullptr. */
const Site *capture_decoder_get_site (CaptureRecordDecoder *self, uint64_t record);

/* Adds the sites that were read since the last call to zone_keys. */
void capture_decoder_update_zone_keys (CaptureRecordDecoder *self);

/* capture-decoder-payloads.c */

/* Decodes the length word and the payload at @words. Returns the number of words consumed. */
uint32_t capture_decoder_add_payload (CaptureRecordDecoder *self,
                                      const CaptureThreadContext *context,
                                      const Site *site,
                                      const uint64_t *words,
                                      uint32_t n_words);

void capture_decoder_add_probe_record (CaptureRecordDecoder *self,
                                       const CaptureThreadContext *context,
                                       const Site *site,
                                       const uint64_t *payload,
                                       uint32_t n_words);

/* Warns once that the site table is full. */
void capture_decoder_report_unnamed (CaptureRecordDecoder *self);

/* Whether the attribute whose payload is at @words, from its length word on, is for a scope of another thread
 * that the writer does not have. */
bool capture_decoder_lacks_attribute_scope (CaptureRecordDecoder *self,
                                            const CaptureThreadContext *context,
                                            const uint64_t *words,
                                            uint32_t n_words);
