/* Tells a signal to this process's group from one to this process alone, which siginfo does not.
 *
 * It keeps an idle child in the group, with the caller's signal mask. A signal that is blocked stays pending
 * in that child if the group received it. Not thread-safe. */
#pragma once

#include <gio/gio.h>
#include <signal.h>

typedef struct _PvGroupMonitor PvGroupMonitor;

/* Call with the signals of interest blocked. If the child cannot be started, the monitor reports no signal.
 */
PvGroupMonitor *pv_group_monitor_new (void);
void pv_group_monitor_free (PvGroupMonitor *self);

/* Adds the signals that the group has received since the monitor was created to @signals. */
void pv_group_monitor_add_received (PvGroupMonitor *self, sigset_t *signals);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvGroupMonitor, pv_group_monitor_free)
