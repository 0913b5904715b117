/* The processes that can be attached to, as a model of PvProcess: those that match a filter, of which the
 * instrumented ones come first, followed by the busiest few of the others. While polling, it is updated
 * incrementally, and a process keeps its position unless a much busier one needs it, so that rows do not move
 * under the pointer. Main thread only.
 *
 * A remote host is queried only on demand, since each connection may require a password or a security key.
 * Signal "changed": the host, the error message, the connection state or the number omitted changed. */
#pragma once

#include "record/capture-discovery.h"

#define PV_TYPE_PROCESS (pv_process_get_type ())
G_DECLARE_FINAL_TYPE (PvProcess, pv_process, PV, PROCESS, GObject)

/* Its cpu_percent is that since the previous scan. Signal "changed": that was updated. */
const CaptureProcessInfo *pv_process_get_info (PvProcess *self);

/* A checked process stays in the model whatever the filter. */
bool pv_process_is_checked (PvProcess *self);
void pv_process_set_checked (PvProcess *self, bool is_checked);

#define PV_TYPE_PROCESS_LIST (pv_process_list_get_type ())
G_DECLARE_FINAL_TYPE (PvProcessList, pv_process_list, PV, PROCESS_LIST, GObject)

PvProcessList *pv_process_list_new (void);
GListModel *pv_process_list_get_model (PvProcessList *self);
void pv_process_list_set_polling (PvProcessList *self, bool is_polling);

/* Matches @text against the name, the command line and the pid. */
void pv_process_list_set_filter (PvProcessList *self, const char *text);

/* Returns the number of processes that match the filter, but are not in the model. */
guint pv_process_list_count_omitted (PvProcessList *self);

/* Switches to @host and queries it immediately. An empty @host is the local machine. */
void pv_process_list_set_host (PvProcessList *self, const char *host, const char *prof_trace);

/* These return "" for the local machine, and for a prof-trace that is found on PATH. */
const char *pv_process_list_get_host (PvProcessList *self);
const char *pv_process_list_get_prof_trace (PvProcessList *self);

bool pv_process_list_is_connecting (PvProcessList *self);

/* Returns the reason why the host's processes could not be listed, or nullptr. */
const char *pv_process_list_get_error_message (PvProcessList *self);
