/* Binds flow points to spans, and pairs consecutive points into arrows. */
#include "config.h"

#include "capture-event-assembler-private.h"

#include <glib/gi18n-lib.h>

/* The limit on points that wait for their thread's next span. Further points bind to the enclosing span. */
#define MAX_UNBOUND_POINTS (1U << 18)

/* The role is in the top bits of a point's order, so that at equal times a start sorts before a finish. */
#define ROLE_SHIFT 62
#define ORDER_MASK ((UINT64_C (1) << ROLE_SHIFT) - 1)

void
capture_event_assembler_add_point (CaptureEventAssembler *self,
                                   const CaptureSortRecord *unbound,
                                   const CaptureSortRecord *span)
{
  CaptureSortRecord point = { .major = unbound->value,
                              .minor = span->major,
                              .order = (uint64_t) unbound->name << ROLE_SHIFT | (span->order + 1),
                              .value = span->minor != CAPTURE_MINOR_FIRST ? span->minor : CAPTURE_MINOR_LAST,
                              .thread = unbound->thread,
                              .name = unbound->name,
                              .kind = CAPTURE_RECORD_POINT };

  capture_external_sort_add (self->sort_queues[CAPTURE_QUEUE_POINTS], &point, nullptr);
}

/* Binds the points in @queue to @span or, if that is nullptr, to their enclosing spans. Returns their
 * number. */
static guint
bind_points (CaptureEventAssembler *self, GArray **queue, const CaptureSortRecord *span)
{
  g_autoptr (GArray) points = g_steal_pointer (queue);

  for (guint i = 0; points != nullptr && i < points->len; i++)
    {
      const CaptureSortRecord *point = &g_array_index (points, CaptureSortRecord, i);

      capture_event_assembler_add_point (self, point, span != nullptr ? span : point);
    }

  return points != nullptr ? points->len : 0;
}

static bool
is_zone_begin (CaptureEventAssembler *self, const CaptureSortRecord *record)
{
  return record->kind == CAPTURE_RECORD_SPAN || record->kind == CAPTURE_RECORD_CUT_SPAN ||
         record->kind == CAPTURE_RECORD_PAIRED_BEGIN || record->kind == CAPTURE_RECORD_CUT_BEGIN ||
         (record->kind == CAPTURE_RECORD_BEGIN &&
          !capture_event_assembler_needs_pairing (self, record->thread));
}

void
capture_event_assembler_bind_flows (CaptureEventAssembler *self)
{
  g_autofree GArray **queues = g_new0 (GArray *, self->threads->len);
  const CaptureSortRecord *record;
  CaptureQueueMerge merge;
  guint n_unbound = 0;

  if (capture_external_sort_get_length (self->sort_queues[CAPTURE_QUEUE_UNBOUND_POINTS]) == 0)
    return;

  capture_queue_merge_init (&merge, self,
                            1U << CAPTURE_QUEUE_UNBOUND_POINTS | 1U << CAPTURE_QUEUE_EVENTS |
                                1U << CAPTURE_QUEUE_EDGES,
                            _ ("Following flows"));
  while ((record = capture_queue_merge_next (&merge)) != nullptr)
    {
      GArray **queue = &queues[record->thread];

      if (is_zone_begin (self, record))
        n_unbound -= bind_points (self, queue, record);
      else if (record->kind == CAPTURE_RECORD_UNBOUND_POINT && n_unbound == MAX_UNBOUND_POINTS)
        capture_event_assembler_add_point (self, record, record);
      else if (record->kind == CAPTURE_RECORD_UNBOUND_POINT)
        {
          if (*queue == nullptr)
            *queue = g_array_new (false, false, sizeof *record);
          g_array_append_vals (*queue, record, 1);
          n_unbound++;
        }
    }

  for (guint i = 0; i < self->threads->len; i++)
    bind_points (self, &queues[i], nullptr);
}

static void
add_arrow (CaptureEventAssembler *self,
           CaptureRecordKind kind,
           const CaptureSortRecord *point,
           const CaptureSortRecord *other_point)
{
  CaptureSortRecord arrow = { .major = point->minor,
                              .minor = point->value,
                              .order = point->order & ORDER_MASK,
                              .value = other_point->minor,
                              .thread = point->thread,
                              .other_thread = other_point->thread,
                              .kind = kind };

  capture_external_sort_add (self->sort_queues[CAPTURE_QUEUE_ARROWS], &arrow, nullptr);
}

void
capture_event_assembler_pair_flows (CaptureEventAssembler *self)
{
  CaptureSortRecord last = { .name = CAPTURE_FLOW_ROLE_FINISH };
  const CaptureSortRecord *point;
  CaptureQueueMerge merge;
  bool is_last_unpaired = false;

  capture_queue_merge_init (&merge, self, 1U << CAPTURE_QUEUE_POINTS, _ ("Following flows"));
  while ((point = capture_queue_merge_next (&merge)) != nullptr)
    {
      bool follows = point->major == last.major && last.name != CAPTURE_FLOW_ROLE_FINISH &&
                     point->name != CAPTURE_FLOW_ROLE_START;

      if (follows)
        {
          add_arrow (self, CAPTURE_RECORD_ARROW_OUT, &last, point);
          add_arrow (self, CAPTURE_RECORD_ARROW_IN, point, &last);
        }
      else if (is_last_unpaired)
        capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_IMPORT_FLOW_UNPAIRED, nullptr);

      is_last_unpaired = !follows;
      last = *point;
    }

  if (is_last_unpaired)
    capture_import_warn_at (self->import, CAPTURE_DIAGNOSTIC_IMPORT_FLOW_UNPAIRED, nullptr);
}
