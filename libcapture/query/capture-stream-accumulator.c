/* Implements capture-stream-accumulator.h. */
#include "capture-stream-accumulator.h"

#include "base/capture-interval-set.h"
#include "capture-lost-time-private.h"
#include "format/capture-open-set.h"
#include "format/capture-zone-block.h"
#include "trace/capture-gaps.h"

/* A smaller block is cheap enough to decode. */
static constexpr uint64_t MIN_DIGEST_SPANS = 4096;

/* After a block that is not a tight loop's, this many are decoded without another attempt. */
static constexpr guint N_BLOCKS_AFTER_FAILED_DIGEST = 16;

struct _CaptureStreamAccumulator
{
  CaptureTrace *trace;
  CaptureStreamKind kind;
  CaptureAggregate finished; /* its lost_ns also covers the open zones, up to the end of the last block */
  CaptureOpenSet *open_set;  /* nullptr for a nested stream */
  CaptureSpans *open_zones;
  CaptureBuffer last_payload; /* replaces @open_zones unless it is empty */
  guint n_blocks_until_digest;

  /* The part of the losses that @finished lacks. */
  CaptureLoss pending_loss;
  GArray *lost_intervals;
  CaptureStreamLosses value_losses;
};

CaptureStreamAccumulator *
capture_stream_accumulator_new (CaptureTrace *trace, CaptureStreamKind kind)
{
  CaptureStreamAccumulator *self = g_new0 (CaptureStreamAccumulator, 1);

  self->trace = trace;
  self->kind = kind;
  self->open_set = capture_stream_get_class (kind)->is_nested ? nullptr : capture_open_set_new ();
  capture_aggregate_init (&self->finished);

  return self;
}

void
capture_stream_accumulator_free (gpointer data)
{
  CaptureStreamAccumulator *self = data;

  if (self == nullptr)
    return;

  capture_aggregate_clear (&self->finished);
  g_clear_pointer (&self->open_set, capture_open_set_free);
  g_clear_pointer (&self->open_zones, capture_spans_unref);
  capture_buffer_clear (&self->last_payload);
  g_clear_pointer (&self->lost_intervals, g_array_unref);
  g_free (self);
}

static void
add_value_loss (CaptureStreamLosses *losses, const CaptureLoss *loss)
{
  int64_t *until_ns =
      loss->thread == CAPTURE_NO_THREAD ? &losses->unlisted_until_ns : &losses->values_until_ns;

  if (loss->records.by_kind[CAPTURE_LOST_COUNTER_VALUES] > 0)
    *until_ns = MAX (*until_ns, loss->to_ns);
}

/* Moves the part of the pending loss up to @until_ns to the intervals of the next block. */
static void
commit_pending_loss (CaptureStreamAccumulator *self, int64_t until_ns)
{
  CaptureLoss *pending = &self->pending_loss;

  until_ns = MIN (until_ns, pending->to_ns);
  if (until_ns <= pending->from_ns)
    return;

  capture_interval_set_add (&self->lost_intervals, pending->from_ns, until_ns);
  pending->from_ns = until_ns;
}

/* A thread's losses arrive in time order. An overflow is reported repeatedly while it lasts. */
void
capture_stream_accumulator_add_loss (CaptureStreamAccumulator *self, const CaptureLoss *loss)
{
  CaptureLoss *pending = &self->pending_loss;

  add_value_loss (&self->value_losses, loss);
  if (self->kind != CAPTURE_STREAM_ZONES || !capture_loss_has_spans (loss))
    return;

  if (loss->from_ns > pending->to_ns)
    {
      commit_pending_loss (self, pending->to_ns);
      pending->from_ns = loss->from_ns;
    }
  pending->to_ns = MAX (pending->to_ns, loss->to_ns);
}

static bool
try_add_digest (CaptureStreamAccumulator *self, CaptureCursor payload, const CaptureExtent *extent)
{
  if (extent->n_spans < MIN_DIGEST_SPANS || self->lost_intervals != nullptr)
    return false;
  if (self->n_blocks_until_digest > 0)
    {
      self->n_blocks_until_digest--;
      return false;
    }
  if (!capture_aggregate_try_add_zone_block (&self->finished, payload, self->trace->catalog))
    {
      self->n_blocks_until_digest = N_BLOCKS_AFTER_FAILED_DIGEST;
      return false;
    }

  capture_put_raw (&self->last_payload, payload.at, capture_cursor_get_remaining (&payload));
  return true;
}

static CaptureSpans *
decode_payload (const CaptureStreamAccumulator *self, CaptureCursor payload)
{
  const CaptureStreamClass *stream_class = capture_stream_get_class (self->kind);
  CaptureSpans *spans = stream_class->decode (stream_class, payload, self->trace->catalog);

  return spans != nullptr ? spans : capture_spans_new (0);
}

static void
set_open_zones (CaptureStreamAccumulator *self, const CaptureSpans *spans)
{
  g_clear_pointer (&self->open_zones, capture_spans_unref);
  if (spans->n_spans > spans->n_finished)
    self->open_zones = capture_zone_block_copy_open (spans);
}

void
capture_stream_accumulator_add_block (CaptureStreamAccumulator *self, const CaptureBuffer *block)
{
  CaptureCursor payload = capture_block_get_payload (block);
  CaptureCursor head = payload;

  capture_get_uint (&head);
  CaptureExtent extent = capture_get_extent (&head);

  self->last_payload.size = 0;
  commit_pending_loss (self, extent.to_ns);
  if (self->open_set == nullptr && try_add_digest (self, payload, &extent))
    return;

  g_autoptr (CaptureSpans) spans = decode_payload (self, payload);
  capture_aggregate_add_finished_spans (&self->finished, spans, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX);
  if (self->open_set != nullptr)
    capture_open_set_apply_block (self->open_set, payload, false);
  else
    set_open_zones (self, spans);

  if (self->lost_intervals == nullptr)
    return;

  self->finished.nodes[0].lost_ns += capture_interval_set_normalize (self->lost_intervals);
  capture_lost_time_add_spans (self->lost_intervals, spans, spans->n_spans, CAPTURE_MAX_TIME_NS,
                               &self->finished);
  g_clear_pointer (&self->lost_intervals, g_array_unref);
}

static CaptureSpans *
ref_open_spans (CaptureStreamAccumulator *self)
{
  if (self->open_set != nullptr)
    return capture_open_set_to_spans (self->open_set, self->trace->catalog);

  if (self->last_payload.size > 0)
    {
      g_autoptr (CaptureSpans) spans = decode_payload (self, capture_buffer_read (&self->last_payload));

      set_open_zones (self, spans);
    }
  capture_buffer_clear (&self->last_payload);

  return self->open_zones != nullptr ? g_atomic_rc_box_acquire (self->open_zones) : nullptr;
}

static void
list_open_zones (const CaptureStreamView *stream, GArray *events)
{
  for (uint32_t i = 0;
       stream->id.kind == CAPTURE_STREAM_ZONES && stream->open != nullptr && i < stream->open->n_spans; i++)
    g_array_append_vals (events, &capture_spans_get_call_path (stream->open, i)->event, 1);
}

void
capture_stream_accumulator_add_to_statistics (CaptureStreamAccumulator *self,
                                              int64_t end_ns,
                                              CaptureStreamStatistics *statistics)
{
  g_auto (CaptureStreamView) stream = { { self->kind },
                                        g_array_new (false, false, sizeof (CaptureIndexNode)),
                                        ref_open_spans (self),
                                        end_ns,
                                        self->trace->store };
  CaptureRangeQuery range = { self->trace, nullptr, -1, CAPTURE_MAX_TIME_NS };
  CaptureStreamLosses losses = self->value_losses;
  int64_t earlier_lost_ns;

  losses.intervals = self->lost_intervals != nullptr ? g_array_copy (self->lost_intervals) : nullptr;
  capture_interval_set_add (&losses.intervals, self->pending_loss.from_ns,
                            MIN (self->pending_loss.to_ns, end_ns));

  capture_aggregate_add_aggregate (&statistics->aggregate, &self->finished, nullptr, 0);
  capture_range_query_aggregate (&range, &stream, end_ns, &statistics->aggregate);
  list_open_zones (&stream, statistics->open_events);

  earlier_lost_ns = statistics->aggregate.nodes[0].lost_ns;
  statistics->aggregate.nodes[0].lost_ns = 0;
  capture_stream_losses_apply (&losses, &range, &stream, end_ns, &statistics->aggregate);
  statistics->aggregate.nodes[0].lost_ns += earlier_lost_ns;
  capture_stream_losses_clear (&losses);
}

static CaptureStreamLosses
list_stream_losses (CaptureTrace *trace, CaptureStreamId id, const CaptureOwner *owner)
{
  g_autoptr (GArray) all = capture_trace_list_losses (trace, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX);
  CaptureStreamLosses losses = {};

  for (guint i = 0; i < all->len; i++)
    {
      const CaptureLoss *loss = &g_array_index (all, CaptureLoss, i);
      CaptureThread thread;

      if (id.kind == CAPTURE_STREAM_ZONES && loss->thread == id.owner && capture_loss_has_spans (loss))
        capture_interval_set_add (&losses.intervals, MAX (loss->from_ns, owner->start_ns),
                                  MIN (loss->to_ns, owner->end_ns));
      if (!capture_catalog_get_thread (trace->catalog, loss->thread, &thread) ||
          thread.process == owner->process)
        add_value_loss (&losses, loss);
    }

  return losses;
}

void
capture_trace_query_stream_statistics (CaptureTrace *self,
                                       CaptureStreamId id,
                                       GCancellable *cancellable,
                                       CaptureStreamStatistics *statistics)
{
  CaptureRangeQuery range = { self, cancellable, -1, capture_trace_get_duration_ns (self) };
  CaptureOwner owner;

  if (capture_catalog_get_totals (self->catalog).is_statistics_only)
    {
      capture_stream_statistics_load (statistics, self->catalog, id);
      return;
    }
  if (!capture_catalog_get_owner (self->catalog, capture_stream_get_class (id.kind)->owner_kind, id.owner,
                                  &owner))
    return;

  g_auto (CaptureStreamView) stream = capture_index_get_view (self->index, id);
  g_autoptr (GArray) gaps = capture_trace_list_gaps (self, CAPTURE_TIME_MIN, CAPTURE_TIME_MAX);
  CaptureStreamLosses losses = list_stream_losses (self, id, &owner);

  capture_range_query_aggregate (&range, &stream, owner.end_ns, &statistics->aggregate);
  capture_stream_losses_apply (&losses, &range, &stream, owner.end_ns, &statistics->aggregate);
  capture_stream_losses_clear (&losses);
  list_open_zones (&stream, statistics->open_events);
  if (id.kind == CAPTURE_STREAM_ZONES && owner.end_ns > owner.start_ns)
    statistics->lifetime_ns =
        owner.end_ns - owner.start_ns - capture_gaps_measure_overlap (gaps, owner.start_ns, owner.end_ns);
}
