#include "capture-source-group-private.h"

typedef struct
{
  CaptureDataSource *source;
  int tag;
} Entry;

struct _CaptureSourceGroup
{
  GArray *entries;
  CaptureSourceFinishedFunc *on_finished;
  gpointer user_data;
  int64_t end_ns;
};

static void
clear_entry (gpointer entry)
{
  capture_data_source_free (((Entry *) entry)->source);
}

CaptureSourceGroup *
capture_source_group_new (CaptureSourceFinishedFunc *on_finished, gpointer user_data)
{
  CaptureSourceGroup *self = g_new (CaptureSourceGroup, 1);

  *self = (CaptureSourceGroup){ g_array_new (false, false, sizeof (Entry)), on_finished, user_data };
  g_array_set_clear_func (self->entries, clear_entry);

  return self;
}

void
capture_source_group_free (CaptureSourceGroup *self)
{
  g_array_unref (self->entries);
  g_free (self);
}

void
capture_source_group_add_started (CaptureSourceGroup *self, CaptureDataSource *source, int tag)
{
  g_array_append_vals (self->entries, &(Entry){ source, tag }, 1);
}

void
capture_source_group_add (CaptureSourceGroup *self, CaptureDataSource *source, int tag)
{
  capture_source_group_add_started (self, source, tag);
  source->klass->start (source);
}

static CaptureDataSource *
get_source (CaptureSourceGroup *self, guint index)
{
  return g_array_index (self->entries, Entry, index).source;
}

static void
finish_source (CaptureSourceGroup *self, guint index)
{
  Entry entry = g_array_index (self->entries, Entry, index);
  int64_t end_ns;

  if (self->on_finished != nullptr)
    self->on_finished (entry.tag, self->user_data);

  end_ns = entry.source->klass->finish (entry.source);
  self->end_ns = MAX (self->end_ns, end_ns);
  g_array_remove_index (self->entries, index);
}

/* Returns no flags for a source that has finished, and is therefore removed. */
static CapturePollFlags
poll_source (CaptureSourceGroup *self, guint index)
{
  CaptureDataSource *source = get_source (self, index);
  CapturePollFlags flags = source->klass->poll (source);

  if ((flags & CAPTURE_POLL_FINISHED) == 0)
    return flags;

  finish_source (self, index);
  return CAPTURE_POLL_IDLE;
}

CapturePollFlags
capture_source_group_poll (CaptureSourceGroup *self)
{
  CapturePollFlags flags = CAPTURE_POLL_IDLE;

  for (guint i = self->entries->len; i-- > 0;)
    flags |= poll_source (self, i);

  return self->entries->len > 0 ? flags : CAPTURE_POLL_FINISHED;
}

void
capture_source_group_poll_newest (CaptureSourceGroup *self)
{
  poll_source (self, self->entries->len - 1);
}

void
capture_source_group_list_jobs (CaptureSourceGroup *self, GArray *jobs)
{
  for (guint i = 0; i < self->entries->len; i++)
    if (get_source (self, i)->klass->list_jobs != nullptr)
      get_source (self, i)->klass->list_jobs (get_source (self, i), jobs);
}

int64_t
capture_source_group_prepare_wait (CaptureSourceGroup *self, GArray *poll_fds)
{
  int64_t min_ns = INT64_MAX;

  for (guint i = 0; i < self->entries->len && min_ns > 0; i++)
    {
      CaptureDataSource *source = get_source (self, i);
      int64_t timeout_ns =
          source->klass->prepare_wait != nullptr ? source->klass->prepare_wait (source, poll_fds) : 0;

      min_ns = MIN (min_ns, timeout_ns);
    }

  return min_ns;
}

int64_t
capture_source_group_get_end_ns (CaptureSourceGroup *self)
{
  return self->end_ns;
}

int64_t
capture_source_group_get_watermark_ns (CaptureSourceGroup *self)
{
  int64_t min_ns = INT64_MAX;

  for (guint i = 0; i < self->entries->len; i++)
    {
      CaptureDataSource *source = get_source (self, i);
      int64_t watermark_ns = source->klass->get_watermark_ns (source);

      min_ns = MIN (min_ns, watermark_ns);
    }

  return min_ns;
}

void
capture_source_group_stop (CaptureSourceGroup *self)
{
  for (guint i = 0; i < self->entries->len; i++)
    get_source (self, i)->klass->stop (get_source (self, i));
}

int64_t
capture_source_group_finish (CaptureSourceGroup *self)
{
  while (self->entries->len > 0)
    finish_source (self, 0);

  return self->end_ns;
}
