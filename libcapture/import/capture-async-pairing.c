/* Pairs the starts and stops of each id into async spans. */
#include "config.h"

#include "capture-edge-pool-private.h"

#include <glib/gi18n-lib.h>

typedef struct
{
  CaptureEdgePool pool;
  GArray *starts;      /* CaptureImportEdge: the open starts of the current id */
  GArray *early_stops; /* its unmatched stops at the current time, whose starts may follow at that time */
} Pairer;

static void
queue_span (Pairer *self, guint index, int64_t end_ns, guint end_thread, CaptureStringView end_args)
{
  CaptureImportEdge start = capture_edge_array_take (self->starts, index);

  /* If no later stop ends the span, the stop that preceded its start does. */
  if (start.follows_stop && end_ns == CAPTURE_IMPORT_NO_END)
    {
      end_ns = start.time_ns;
      end_thread = start.thread;
    }
  else if (start.follows_stop)
    capture_event_assembler_warn_unmatched_end (self->pool.assembler, start.name);

  capture_edge_pool_queue_span (&self->pool, &start,
                                (CaptureSortRecord){ .minor = CAPTURE_MINOR_OTHER,
                                                     .value = end_ns,
                                                     .other_thread = end_thread,
                                                     .kind = CAPTURE_RECORD_FREE },
                                end_args);
}

static void
discard_early_stops (Pairer *self)
{
  while (self->early_stops->len > 0)
    {
      CaptureImportEdge stop = capture_edge_array_take (self->early_stops, self->early_stops->len - 1);

      capture_event_assembler_warn_unmatched_end (self->pool.assembler, stop.name);
      capture_edge_pool_remove (&self->pool, &stop);
    }
}

static void
finish_id (Pairer *self)
{
  discard_early_stops (self);
  while (self->starts->len > 0)
    queue_span (self, self->starts->len - 1, CAPTURE_IMPORT_NO_END, 0, CAPTURE_NO_ARGS);
}

static void
start_span (Pairer *self, const CaptureSortRecord *record)
{
  CaptureImportEdge start = capture_edge_pool_add (&self->pool, record, record->minor);

  for (guint i = self->early_stops->len; i-- > 0 && !start.follows_stop;)
    if (capture_event_assembler_can_close (
            self->pool.assembler, g_array_index (self->early_stops, CaptureImportEdge, i).name, start.name))
      {
        CaptureImportEdge stop = capture_edge_array_take (self->early_stops, i);

        capture_edge_pool_remove (&self->pool, &stop);
        start.follows_stop = true;
      }

  g_array_append_val (self->starts, start);
}

/* Ids are often addresses or counters, which other processes use too. */
static void
stop_span (Pairer *self, const CaptureSortRecord *stop)
{
  CaptureEventAssembler *assembler = self->pool.assembler;
  guint process = capture_event_assembler_get_thread (assembler, stop->thread)->process;
  guint other_process_index = G_MAXUINT;

  for (guint i = self->starts->len; i-- > 0;)
    {
      const CaptureImportEdge *start = &g_array_index (self->starts, CaptureImportEdge, i);

      if (!capture_event_assembler_can_close (assembler, stop->name, start->name))
        continue;
      if (capture_event_assembler_get_thread (assembler, start->thread)->process == process)
        {
          queue_span (self, i, stop->minor, stop->thread, capture_sort_record_get_args (stop));
          return;
        }
      if (other_process_index == G_MAXUINT)
        other_process_index = i;
    }

  /* An async span belongs to one process, so it cannot end on a thread of another. */
  if (other_process_index != G_MAXUINT)
    queue_span (self, other_process_index, stop->minor,
                g_array_index (self->starts, CaptureImportEdge, other_process_index).thread,
                capture_sort_record_get_args (stop));
  else if (stop->name != CAPTURE_IMPORT_NO_NAME && self->early_stops->len < CAPTURE_IMPORT_MAX_DEPTH)
    {
      CaptureImportEdge early_stop = capture_edge_pool_add (&self->pool, stop, stop->minor);

      g_array_append_val (self->early_stops, early_stop);
    }
  else
    capture_event_assembler_warn_unmatched_end (assembler, stop->name);
}

void
capture_event_assembler_pair_async (CaptureEventAssembler *assembler)
{
  g_autoptr (GArray) starts = g_array_new (false, false, sizeof (CaptureImportEdge));
  g_autoptr (GArray) early_stops = g_array_new (false, false, sizeof (CaptureImportEdge));
  Pairer self = { { assembler }, starts, early_stops };
  const CaptureSortRecord *record;
  CaptureQueueMerge merge;
  int64_t id = 0;
  int64_t time_ns = 0;

  capture_queue_merge_init (&merge, assembler, 1U << CAPTURE_QUEUE_ASYNC, _ ("Pairing begins with ends"));
  while ((record = capture_queue_merge_next (&merge)) != nullptr)
    {
      if (record->major != id)
        finish_id (&self);
      else if (record->minor != time_ns)
        discard_early_stops (&self);
      id = record->major;
      time_ns = record->minor;

      if (record->kind == CAPTURE_RECORD_STOP)
        stop_span (&self, record);
      else if (capture_event_assembler_check_limits (assembler, record->name, starts->len, 0))
        start_span (&self, record);
    }

  finish_id (&self);
}
