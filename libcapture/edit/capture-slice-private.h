/* Copies time ranges of a trace to a writer, for range saves, triggers and merges.
 *
 * It copies every stream in the table of stream classes. Call _begin() for a range, then _copy() in one or
 * more steps. Ranges must be in time order. Not thread-safe. */
#pragma once

#include "index/capture-stream-statistics.h"
#include "capture-merge.h"
#include "format/capture-span-attributes.h"
#include "query/capture-range-query.h"
#include "writer/capture-writer-internal.h"

/* The handling of spans that extend past the end of a step. */
typedef enum
{
  CAPTURE_SLICE_CONTINUED, /* they are left to the next step */
  CAPTURE_SLICE_CLOSED,    /* they end with the range, untimed */
  CAPTURE_SLICE_LAST,      /* they stay unfinished, and no range follows */
} CaptureSliceEnd;

typedef struct
{
  CaptureStreamId source_id;
  CaptureStreamId id; /* in the copy */
} CaptureStreamLink;

typedef struct
{
  CaptureRangeQuery range; /* of the step */
  CaptureSliceEnd end;
  int64_t first_ns; /* the start of the whole range */
  CaptureTimeMap map;
  CaptureWriter *writer;
  guint process_order_offset; /* added to each probe_order, so that it follows those of earlier sources */
  guint thread_order_offset;
  GHashTable *sites;                     /* from a CaptureSite to its new id plus 1 */
  GArray *owners[CAPTURE_N_OWNER_KINDS]; /* by old id: the new id plus 1, or 0 if not yet written */
  GHashTable
      *starts[CAPTURE_N_STREAM_KINDS]; /* by old owner id: the starts of the zones open in the writer */
  GHashTable *resume_times[CAPTURE_N_STREAM_KINDS]; /* by old owner id; see capture_slice_resume_stream() */

  /* By old process id: the time up to which the writer has the process from another source. It is -1 or
   * absent for none, and CAPTURE_TIME_MAX if nothing of the process is to be copied. */
  GArray *covered_times;
  GArray *links;     /* CaptureStreamLink: if not null, streams are listed here instead of being copied */
  CaptureSpan *span; /* a buffer, reused for each span */
  uint64_t n_clipped_starts; /* finished spans that began before their range */
  GArray *events;            /* the ids in the copy, by event id; only for statistics */
  bool is_followed;          /* statistics are copied without the warning that they are unfinished */
} CaptureSlice;

CaptureSlice *
capture_slice_new (CaptureTrace *trace, CaptureTimeMap map, CaptureWriter *writer, GCancellable *cancellable);
void capture_slice_free (CaptureSlice *self);

/* @from_ns is exclusive; pass -1 to include time 0. */
void capture_slice_begin (CaptureSlice *self, int64_t from_ns);
void capture_slice_copy (CaptureSlice *self, int64_t to_ns, CaptureSliceEnd end);

/* Maps the source's owner @id to @new_id, which another source may have written. */
void capture_slice_set_new_id (CaptureSlice *self, CaptureOwnerKind kind, guint id, guint new_id);

/* Makes a stream of such an owner omit the spans that end by @after_ns. The zones that are open in the writer
 * are taken to be those that are open in the source at that time. */
void capture_slice_resume_stream (CaptureSlice *self, CaptureStreamId id, int64_t after_ns);

/* In @starts, for such a zone until it is read. */
constexpr int64_t CAPTURE_SLICE_RESUMED_START = INT64_MIN;

/* Returns the slot in the copy for the next open async span. @n_open counts those of one stream. */
guint capture_slice_assign_open_slot (GHashTable *n_open, const CaptureCallPath *call_path);

/* After the last step: for the processes that the writer has entirely from another source, copies the
 * observed streams that the other source lacks. */
void capture_slice_copy_missing_observations (CaptureSlice *self);

/* Copies the end times of all owners that were written. */
void capture_slice_end_owners (CaptureSlice *self);

/* Copies all warnings. Takes ownership of @source, which prefixes each message, unless it is nullptr. */
void capture_slice_copy_warnings (CaptureSlice *self, CaptureDiagnostic *source);

/* Appends the bookmarks in the range to @bookmarks. Their text and events live as long as the writer. */
void capture_slice_list_bookmarks (CaptureSlice *self, GArray *bookmarks);

/* Calls capture_writer_finish(), appends @bookmarks after the index, and publishes the file. */
bool
capture_slice_finish_file (CaptureWriter *writer, int64_t end_ns, const GArray *bookmarks, GError **error);

/* Like capture_index_walk_next_block(), but reports progress, and stops after a write error. */
bool capture_slice_next_block (const CaptureSlice *self, CaptureIndexWalk *walk);

/* These return the id in the copy, and define it on first use. An undefined thread or process maps to
 * CAPTURE_NO_THREAD or CAPTURE_NO_PROCESS. */
guint capture_slice_map_site (CaptureSlice *self, const CaptureSite *site);
guint capture_slice_map_thread (CaptureSlice *self, guint id);
guint capture_slice_map_process (CaptureSlice *self, guint id);
CaptureStreamId capture_slice_map_stream (CaptureSlice *self, CaptureStreamId id);

/* Returns the event in the copy's catalog, or null after a write error. May flush the writer. */
const CaptureEvent *capture_slice_map_event (CaptureSlice *self, const CaptureEvent *event);

/* Clamps a source time to the range, and maps it to the copy. */
static inline int64_t
capture_slice_map_time (const CaptureSlice *self, int64_t time_ns)
{
  return capture_time_map_apply (&self->map, MAX (MIN (time_ns, self->range.to_ns), self->first_ns));
}

/* Whether a DATA value at @time_ns in @span belongs to the range. */
static inline bool
capture_slice_contains_time (const CaptureSlice *self, const CaptureSpan *span, int64_t time_ns)
{
  return (time_ns > self->first_ns || span->start_ns >= self->first_ns) &&
         (time_ns <= self->range.to_ns || span->end_ns <= self->range.to_ns);
}

/* The result borrows the attributes of @span. */
CaptureAnnotation capture_slice_get_annotation (const CaptureSpan *span);

/* The copier of each CaptureEncoding. It copies the current step of a stream of any kind and owner. */
void capture_slice_copy_zones (CaptureSlice *slice, CaptureStreamId id);
void capture_slice_copy_async_spans (CaptureSlice *slice, CaptureStreamId id);
void capture_slice_copy_flows (CaptureSlice *slice, CaptureStreamId id);

/* Returns the entry of covered_times for the old id @process. */
int64_t capture_slice_get_covered_time (const CaptureSlice *self, guint process);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureSlice, capture_slice_free)

/* capture-slice-statistics.c. These need a statistics-only writer, and no call of capture_slice_begin().
 *
 * The first copies the @processes that are selected by id, or all for nullptr, and then calls the second,
 * which copies the counts of losses and the warnings. @source is as for capture_slice_copy_warnings(). */
void capture_slice_copy_statistics (CaptureSlice *self, const bool *processes, CaptureDiagnostic *source);
void capture_slice_copy_totals (CaptureSlice *self, CaptureDiagnostic *source);

/* Writes @statistics, whose events are those of the source, for the copy's stream @new_id. */
void capture_slice_write_statistics (CaptureSlice *self,
                                     CaptureStreamId new_id,
                                     const CaptureStreamStatistics *statistics);
