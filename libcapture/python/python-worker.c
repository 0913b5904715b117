/* Runs the library's blocking calls on a thread, so that the caller can handle signals meanwhile. */
#include "python-results.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIGNAL_CHECK_INTERVAL_US 20000

/* How long fork() waits for the running operations. */
#define FORK_TIMEOUT_US 2000000
#define FORK_POLL_INTERVAL_US 1000

#define MAX_EXIT_POLLS 10000
#define EXIT_POLL_INTERVAL_US 20

typedef struct
{
  PythonOperation operation;
  void *data;
  GCancellable *cancellable;
  GError *error;
  GMutex mutex;
  GCond condition;
  bool is_finished;
  pid_t tid;
} Worker;

/* The thread that forks excludes Python's other threads, so no operation starts meanwhile. */
static int n_running_operations;
static __thread bool is_worker_thread;
static __thread bool was_running_at_fork;

/* Whether this process was forked during an operation, so that GLib could deadlock. */
static bool has_inherited_locks;

static void
prepare_fork (void)
{
  for (int waited_us = 0;
       waited_us < FORK_TIMEOUT_US && !is_worker_thread && g_atomic_int_get (&n_running_operations) > 0;
       waited_us += FORK_POLL_INTERVAL_US)
    g_usleep (FORK_POLL_INTERVAL_US);

  was_running_at_fork = g_atomic_int_get (&n_running_operations) > 0;
}

static void
reset_in_child (void)
{
  has_inherited_locks |= was_running_at_fork;
  n_running_operations = 0;
}

void
python_worker_install_fork_handlers (void)
{
  pthread_atfork (prepare_fork, NULL, reset_in_child);
}

static void *
run_worker (void *data)
{
  Worker *self = data;

  is_worker_thread = true;
  self->tid = (pid_t) syscall (SYS_gettid);
  self->operation (self->data, self->cancellable, &self->error);
  g_atomic_int_add (&n_running_operations, -1);
  g_mutex_lock (&self->mutex);
  self->is_finished = true;
  g_cond_signal (&self->condition);
  g_mutex_unlock (&self->mutex);
  return NULL;
}

/* Returns whether it finished within one interval. */
static bool
wait_for_worker (Worker *self)
{
  PyThreadState *thread = PyEval_SaveThread ();
  bool is_finished;

  g_mutex_lock (&self->mutex);
  if (!self->is_finished)
    g_cond_wait_until (&self->condition, &self->mutex, g_get_monotonic_time () + SIGNAL_CHECK_INTERVAL_US);
  is_finished = self->is_finished;
  g_mutex_unlock (&self->mutex);

  PyEval_RestoreThread (thread);
  return is_finished;
}

/* The thread, and those that it starts, must not take the program's signals. */
static GThread *
start_worker (Worker *self)
{
  sigset_t all_signals;
  sigset_t saved_signals;
  GError *error = NULL;
  GThread *thread;

  sigfillset (&all_signals);
  pthread_sigmask (SIG_SETMASK, &all_signals, &saved_signals);
  g_atomic_int_inc (&n_running_operations);
  thread = g_thread_try_new ("capture-results", run_worker, self, &error);
  pthread_sigmask (SIG_SETMASK, &saved_signals, NULL);
  if (thread == NULL)
    {
      g_atomic_int_add (&n_running_operations, -1);
      self->error = error;
    }

  return thread;
}

/* The kernel counts a thread for a moment after it has been joined, and os.fork() would warn of it. */
static void
join_worker (const Worker *self, GThread *thread)
{
  g_thread_join (thread);
  for (int i = 0; i < MAX_EXIT_POLLS && syscall (SYS_tgkill, getpid (), self->tid, 0) == 0; i++)
    g_usleep (EXIT_POLL_INTERVAL_US);
}

static void
raise_error (const char *text)
{
  g_autofree char *message = g_utf8_make_valid (text, -1);
  PyObject *package = PyImport_ImportModule ("capture");
  PyObject *type = package != NULL ? PyObject_GetAttrString (package, "Error") : NULL;

  if (type != NULL)
    PyErr_SetString (type, message);
  Py_XDECREF (type);
  Py_XDECREF (package);
}

bool
python_run_operation (PythonOperation operation, void *data)
{
  g_autoptr (GCancellable) cancellable = has_inherited_locks ? NULL : g_cancellable_new ();
  Worker self = { .operation = operation, .data = data, .cancellable = cancellable };
  GThread *thread;

  if (has_inherited_locks)
    {
      raise_error (
          "this process cannot read traces, because it was forked while another thread was reading one");
      return false;
    }

  g_mutex_init (&self.mutex);
  g_cond_init (&self.condition);
  thread = start_worker (&self);
  while (thread != NULL && !wait_for_worker (&self))
    if (!PyErr_Occurred () && PyErr_CheckSignals () < 0)
      g_cancellable_cancel (cancellable);

  if (thread != NULL)
    join_worker (&self, thread);
  g_cond_clear (&self.condition);
  g_mutex_clear (&self.mutex);
  if (self.error != NULL && !PyErr_Occurred ())
    raise_error (self.error->message);

  g_clear_error (&self.error);
  return !PyErr_Occurred ();
}
