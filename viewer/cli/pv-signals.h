/* Delivers signals to the main loop, while a launched command inherits the original mask and
 * dispositions. */
#pragma once

#include <gio/gio.h>

typedef struct _PvSignals PvSignals;

/* Each set includes the previous one. */
typedef enum
{
  PV_SIGNAL_SET_TERMINATION, /* SIGINT, SIGTERM and SIGHUP */
  PV_SIGNAL_SET_FATAL,       /* every other asynchronous signal that would terminate this process */
  PV_SIGNAL_SET_JOB,         /* SIGTSTP */
} PvSignalSet;

/* @is_group_signal is true if the whole process group received the signal. Without PV_SIGNAL_SET_JOB, that is
 * known only of signals from the terminal. */
typedef void (*PvSignalFunc) (int number, bool is_group_signal, gpointer user_data);

/* Routes the signals of @set to @func in the default main context, and ignores SIGPIPE and SIGXFSZ, so that a
 * failed write returns an error. Under the remote agent it also routes PV_REMOTE_AGENT_STOP_SIGNAL. Call
 * before any thread is started. */
PvSignals *pv_signals_new (PvSignalSet set, PvSignalFunc func, gpointer user_data, GError **error);
void pv_signals_free (PvSignals *self);

/* Whether @number is in PV_SIGNAL_SET_TERMINATION. */
bool pv_signal_is_termination (int number);

/* Takes the default action of SIGTSTP: returns once this process has been continued. */
void pv_signals_suspend_process (void);

/* Makes the children of @launcher start with this process's initial signal mask and ignored signals. */
void pv_signals_restore_in_child (PvSignals *self, GSubprocessLauncher *launcher);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (PvSignals, pv_signals_free)
