/* Runs one kind of background work, for which only the newest request matters.
 *
 * At most one work item runs and at most one is pending, so a view may submit one in every frame. A work item
 * is a struct that owns its inputs and receives the result. Main thread only. */
#pragma once

#include <gio/gio.h>

typedef struct _PvJob PvJob;

/* Runs on a worker thread, and stores the result. Must access nothing but @work. */
typedef void (*PvJobRunFunc) (gpointer work, GCancellable *cancellable);

/* Runs on the main thread, unless the work was cancelled. Takes ownership of @work. */
typedef void (*PvJobDoneFunc) (gpointer owner, gpointer work);

PvJob *pv_job_new (PvJobRunFunc run, PvJobDoneFunc done, GDestroyNotify free_work, gpointer owner);

/* Cancels without waiting. The owner is never called again. */
void pv_job_free (PvJob *self);

/* Takes ownership of @work, which replaces any pending item. */
void pv_job_submit (PvJob *self, gpointer work);
void pv_job_cancel (PvJob *self);

/* Whether a result is outstanding. */
bool pv_job_is_busy (PvJob *self);
