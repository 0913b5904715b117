/* Drives a set of data sources in the call order of capture-data-source-private.h, and combines their
 * results. It owns the sources, and finishes and frees each as soon as it has no more data. A poll is
 * O(sources). Not thread-safe. */
#pragma once

#include "capture-data-source-private.h"

typedef struct _CaptureSourceGroup CaptureSourceGroup;

/* Called just before the group finishes a source that was added with @tag. */
typedef void CaptureSourceFinishedFunc (int tag, gpointer user_data);

/* @on_finished may be nullptr. */
CaptureSourceGroup *capture_source_group_new (CaptureSourceFinishedFunc *on_finished, gpointer user_data);
void capture_source_group_free (CaptureSourceGroup *self);

/* Takes ownership of @source, and starts it. */
void capture_source_group_add (CaptureSourceGroup *self, CaptureDataSource *source, int tag);

/* The same for a source that has been started. */
void capture_source_group_add_started (CaptureSourceGroup *self, CaptureDataSource *source, int tag);

/* Polls each source, and returns the union of their flags. CAPTURE_POLL_FINISHED is set only if the group is
 * then empty. */
CapturePollFlags capture_source_group_poll (CaptureSourceGroup *self);

/* Polls only the source that was just added. */
void capture_source_group_poll_newest (CaptureSourceGroup *self);

void capture_source_group_list_jobs (CaptureSourceGroup *self, GArray *jobs);

/* Returns the minimum of the sources' prepare_wait, or 0 if one lacks it. */
int64_t capture_source_group_prepare_wait (CaptureSourceGroup *self, GArray *poll_fds);

/* Returns the latest end time of the sources that have finished, or 0. */
int64_t capture_source_group_get_end_ns (CaptureSourceGroup *self);

/* Returns the minimum of the sources' watermarks, or INT64_MAX if the group is empty. */
int64_t capture_source_group_get_watermark_ns (CaptureSourceGroup *self);

void capture_source_group_stop (CaptureSourceGroup *self);

/* Finishes the remaining sources. Returns the latest end time of all sources that were ever added, or 0. */
int64_t capture_source_group_finish (CaptureSourceGroup *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (CaptureSourceGroup, capture_source_group_free)
