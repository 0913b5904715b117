/* The live tasks of a process, and the spans that they write to its async stream. capture-writer-tasks.c
 * connects them to threads. */
#pragma once

#include "capture-writer-internal.h"

/* The task's own span, or an open zone in it. */
typedef struct
{
  CaptureOpenZone zone;       /* valid unless the task is running, when the thread's stack has it */
  int64_t suspended_start_ns; /* the task's suspended_ns at its start */
  guint path_site;
  guint thread;    /* on which it began */
  bool is_listed;  /* a block lists it as open */
  bool is_indexed; /* in the table's tasks_by_scope */
  bool is_untimed;
} CaptureTaskSpan;

typedef struct _CaptureTaskKind CaptureTaskKind;

typedef struct
{
  uint64_t id; /* first, to serve as its key */
  CaptureTaskKind *kind;
  guint slot;
  guint thread;           /* that has entered it and not left, or CAPTURE_NO_THREAD */
  guint last_thread;      /* that ran it, or began it */
  CaptureTaskSpan *spans; /* its own first */
  guint n_spans;
  guint span_capacity;
  CaptureSuspension *suspensions; /* the latest; while it is suspended, the last one has no end */
  guint n_suspensions;
  guint suspension_capacity;
  int64_t suspended_ns; /* in all the suspensions that have ended */
  int64_t last_ns;
  uint64_t n_too_deep;
  bool is_running;
  bool was_begun;      /* explicitly, so it lives until it is ended */
  bool has_lost_zones; /* so an end may match nothing */
  GList idle_link;     /* each has data while it is in its queue */
  GList dirty_link;
} CaptureTask;

struct _CaptureTaskTable
{
  CaptureWriter *writer;
  guint process;
  GHashTable *tasks;          /* a set that owns them */
  GHashTable *tasks_by_scope; /* by the start_ticks of a suspended scope */
  GHashTable *kinds;          /* CaptureTaskKind, by event */
  GQueue idle_tasks;          /* not begun, not entered and without zones: perhaps ended. Oldest first */
  GQueue dirty_tasks;         /* changed since they were listed */
  guint unnamed_site;
  size_t n_suspensions;
  int64_t lost_from_ns; /* the last range in which task records were dropped */
  int64_t lost_to_ns;
  CaptureBuffer attributes;
  CaptureAsyncEncoder encoder;
};

CaptureTaskTable *capture_task_table_new (CaptureWriter *writer, guint process);

/* Returns a new suspended task, or nullptr at the limit. @site may be CAPTURE_UNNAMED_TASK. */
CaptureTask *
capture_task_table_add_task (CaptureTaskTable *self, uint64_t id, guint site, guint thread, int64_t time_ns);

/* These take a task that is not running. The first also finishes its spans, and frees it. */
void capture_task_table_end_task (CaptureTaskTable *self, CaptureTask *task, int64_t time_ns);
void capture_task_table_rename_task (CaptureTaskTable *self, CaptureTask *task, guint site);
void
capture_task_table_resume_task (CaptureTaskTable *self, CaptureTask *task, guint thread, int64_t time_ns);
void capture_task_table_lose_spans (CaptureTaskTable *self, CaptureTask *task);

/* Call it once the zones are back in the task's spans.  */
void capture_task_table_suspend_task (CaptureTaskTable *self, CaptureTask *task, int64_t time_ns);

/* Call it when a suspended task has no thread any longer, or has lost a zone. */
void capture_task_table_update_idle (CaptureTaskTable *self, CaptureTask *task);

/* Returns false if the zone is too deep, or if there are too many call paths. */
bool capture_task_table_push_span (CaptureTaskTable *self, CaptureTask *task, guint site);

/* Writes the innermost span, whose zone is @zone, and releases that zone's attributes. */
void capture_task_table_finish_span (CaptureTaskTable *self,
                                     CaptureTask *task,
                                     CaptureOpenZone *zone,
                                     CaptureZoneOpcode opcode,
                                     int64_t time_ns);

/* Returns the innermost open zone of @event in @task that began at @start_ticks, or nullptr. @task may be
 * nullptr. */
CaptureOpenZone *
capture_task_table_find_scope (CaptureTaskTable *self, CaptureTask *task, guint event, uint64_t start_ticks);

/* Makes the next flush list the open spans of @task. */
void capture_task_table_mark_changed (CaptureTaskTable *self, CaptureTask *task);

guint capture_task_get_event (const CaptureTask *self);

/* Returns the site of the zones that stand for the task's runs on threads. */
guint capture_task_get_run_site (const CaptureTask *self);
