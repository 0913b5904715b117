/* What the two parts of the Perfetto exporter share: the numbers of the fields, and the writer of packets. */
#pragma once

#include "base/capture-proto-writer.h"
#include "capture-pid-tid-map-private.h"

/* clang-format off */
enum { TRACE_PACKET = 1 };
enum { PACKET_TIMESTAMP = 8, PACKET_SEQUENCE = 10, PACKET_EVENT, PACKET_INTERNED, PACKET_FLAGS, PACKET_TRACK = 60,
       PACKET_PERF_SAMPLE = 66 };
enum { FLAG_STATE_CLEARED = 1, FLAG_NEEDS_STATE };
enum { TRACK_UUID = 1, TRACK_NAME, TRACK_PROCESS, TRACK_THREAD, TRACK_PARENT, TRACK_COUNTER = 8 };
enum { PROCESS_PID = 1, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID, THREAD_NAME = 5 };
enum { COUNTER_CATEGORY = 2 };
enum { INTERNED_CATEGORY = 1, INTERNED_NAME, INTERNED_SOURCE = 4 };
enum { ENTRY_IID = 1, ENTRY_TEXT, SOURCE_FUNCTION, SOURCE_LINE };
enum { EVENT_CATEGORY_IID = 3, EVENT_ANNOTATION, EVENT_TYPE = 9, EVENT_NAME_IID, EVENT_TRACK, EVENT_CATEGORY = 22,
       EVENT_NAME, EVENT_SOURCE_IID = 34, EVENT_DOUBLE_VALUE = 44, EVENT_FLOW = 47, EVENT_ENDING_FLOW };
enum { TYPE_BEGIN = 1, TYPE_END, TYPE_INSTANT, TYPE_COUNTER };
enum { ANNOTATION_BOOL = 2, ANNOTATION_UINT, ANNOTATION_INT, ANNOTATION_DOUBLE, ANNOTATION_STRING,
       ANNOTATION_POINTER, ANNOTATION_JSON = 9, ANNOTATION_NAME, ANNOTATION_MEMBER, ANNOTATION_ITEM };
/* clang-format on */

typedef struct
{
  CaptureExportIterator *iterator;
  const CapturePidTidMap *ids;
  GString *bytes;
  size_t packet; /* offsets of the open messages in @bytes */
  size_t message;
  guint sequence;
  bool is_sequence_started;
  guint n_tracks;
  guint *process_tracks; /* by id; 0 until its descriptor is written */
  guint *thread_tracks;
  const GArray *span_flows; /* CapturePerfettoSpanFlow, by span */
} CapturePerfettoWriter;

/* A packet is opened, gets one message, whose offset is in @message, and is then written. */
void capture_perfetto_writer_open_packet (CapturePerfettoWriter *self, guint flags);
void capture_perfetto_writer_write_packet (CapturePerfettoWriter *self);

/* Opens a packet with a track descriptor, and returns its uuid. */
guint capture_perfetto_writer_open_track (CapturePerfettoWriter *self);

/* These return the uuid of a track, and write its descriptor on first use. No packet may be open then. */
guint capture_perfetto_writer_ensure_process_track (CapturePerfettoWriter *self, guint process_id);
guint capture_perfetto_writer_ensure_thread_track (CapturePerfettoWriter *self, guint thread_id);

/* Opens an interned entry whose first fields are @id and @text, and returns its offset. */
size_t capture_perfetto_open_entry (GString *bytes, guint field, guint id, const char *text);

/* Writes the thread states and stack samples, on a sequence of their own. */
void capture_perfetto_write_observations (CapturePerfettoWriter *writer);

/* An end of a flow that is written in the event of its span. */
typedef struct
{
  int64_t span_start_ns;
  guint thread;
  guint event;
  uint64_t id;
  int64_t out_ns;
  bool is_incoming;
} CapturePerfettoSpanFlow;

/* capture-export-perfetto-flows.c. Call the first before any span is written, the second in each event of a
 * span, and the third after the last. */
bool
capture_perfetto_collect_span_flows (CaptureExportIterator *iterator, GArray *span_flows, GError **error);
void capture_perfetto_put_span_flows (CapturePerfettoWriter *writer,
                                      const CaptureClippedSpan *clipped,
                                      guint type);
bool capture_perfetto_write_timed_flows (CapturePerfettoWriter *writer, GError **error);
