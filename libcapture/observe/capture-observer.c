/* The polling thread drives both sources: perf events, and the /proc poller for the processes that they
 * cannot observe. The caller's thread uses them too, under the mutex. */
#include "config.h"

#include "capture-observer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture-observation-queue-private.h"
#include "capture-perf-events-private.h"
#include "capture-perf-source-private.h"
#include "capture-proc-poller-private.h"
#include "capture-observer-clock-private.h"
#include "capture-proc-thread-private.h"

constexpr size_t MAX_QUEUE_SIZE_BYTES = 128 << 20;
constexpr int64_t FLUSH_INTERVAL_NS = 80'000'000;
/* The caller's thread may wait this long for the polling thread to notice a request. */
constexpr int64_t MAX_UNINTERRUPTIBLE_SLEEP_NS = 2'000'000;

struct _CaptureObserver
{
  CaptureObserverOptions options;
  CaptureBinaryCache *binaries;
  CaptureObservationQueue *queue;
  GThread *thread; /* nullptr once stopped */
  int wakeup_fd;
  struct rlimit descriptor_limit; /* before the observer raised it */

  GMutex mutex; /* guards the rest */
  GCond has_changed;
  bool is_started;
  bool is_stopping;
  CaptureThreadTable *table;
  CaptureProcPoller *poller;
  CapturePerfSource *perf; /* or nullptr */
  int perf_error;          /* why it is nullptr */
  int reported_error;
  int launched_pid; /* until its exec() has been seen */
};

typedef struct
{
  CaptureObserver *observer;
  int (*spawn) (gpointer user_data);
  gpointer user_data;
  bool is_finished;
} Launch;

/* A stall can be inspected only while it lasts, so the thread must run promptly on a busy CPU. A short time
 * slice makes the scheduler prefer it on waking, without giving it a larger share. */
static void
request_low_latency (void)
{
  /* The first version of struct sched_attr, which only recent C libraries declare. */
  struct
  {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes = {};

  prctl (PR_SET_TIMERSLACK, 1000UL);
  if (syscall (SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0)
    {
      attributes.runtime_ns = 100'000;
      syscall (SYS_sched_setattr, 0, &attributes, 0);
    }
}

static void
report_perf_error (CaptureObserver *self, int error, int pid)
{
  if (error != self->reported_error)
    capture_thread_table_add_diagnostic (self->table,
                                         capture_perf_explain_error (error, self->perf != nullptr ? pid : 0));

  self->reported_error = error;
}

static void
fall_back_to_poller (CaptureObserver *self, int error, int pid)
{
  report_perf_error (self, error, pid);
  if (self->options.has_thread_states)
    capture_proc_poller_attach (self->poller, pid);
}

static void
attach_process (CaptureObserver *self, int pid)
{
  int error = self->perf != nullptr ? capture_perf_source_attach (self->perf, pid) : self->perf_error;

  if (error != 0 && error != ESRCH)
    fall_back_to_poller (self, error, pid);
}

static void
reattach_process (CaptureObserver *self, int pid)
{
  int error = capture_perf_source_attach (self->perf, pid);
  CaptureProcStat stat;

  if (error == 0)
    return;

  if (error != ESRCH || geteuid () != 0)
    report_perf_error (self, error != ESRCH ? error : EACCES, pid);

  if (self->options.has_thread_states && capture_proc_read_thread_stat (pid, pid, &stat) && !stat.is_exiting)
    capture_proc_poller_attach (self->poller, pid);
  else
    capture_thread_table_remove_thread (self->table, 0, pid);
}

/* Returns the time for the next call. */
static int64_t
poll_sources (CaptureObserver *self)
{
  int64_t next_ns = INT64_MAX;
  int64_t poller_next_ns;

  if (self->perf != nullptr)
    {
      next_ns = capture_perf_source_poll (self->perf);
      for (int pid; (pid = capture_perf_source_take_detached_process (self->perf)) != 0; next_ns = 0)
        reattach_process (self, pid);
    }

  if (capture_thread_table_has_process (self->table, self->launched_pid))
    self->launched_pid = 0;

  poller_next_ns = capture_proc_poller_poll (self->poller);
  return MIN (next_ns, poller_next_ns);
}

/* Releases the mutex meanwhile. */
static void
wait_for_events (CaptureObserver *self, int64_t deadline_ns)
{
  int64_t timeout_ns = deadline_ns - capture_observer_get_time_ns ();
  struct pollfd poll_fds[] = {
    { .fd = self->wakeup_fd, .events = POLLIN },
    { .fd = self->perf != nullptr ? capture_perf_source_get_fd (self->perf) : -1, .events = POLLIN },
  };
  struct timespec timeout = {};
  eventfd_t value;

  if (timeout_ns > 0)
    timeout =
        (struct timespec){ .tv_sec = timeout_ns / 1'000'000'000, .tv_nsec = timeout_ns % 1'000'000'000 };

  g_mutex_unlock (&self->mutex);

  /* With cold caches, ppoll() costs more than a plain sleep. */
  if (poll_fds[1].fd < 0 && timeout_ns > 0 && timeout_ns <= MAX_UNINTERRUPTIBLE_SLEEP_NS)
    nanosleep (&timeout, nullptr);
  else if (ppoll (poll_fds, G_N_ELEMENTS (poll_fds), &timeout, nullptr) > 0 && poll_fds[0].revents != 0)
    eventfd_read (self->wakeup_fd, &value);
  g_mutex_lock (&self->mutex);
}

static void
finish_sources (CaptureObserver *self)
{
  int64_t time_ns = capture_observer_get_time_ns ();

  if (self->perf != nullptr)
    {
      capture_perf_source_finish (self->perf, time_ns);
      for (int pid; (pid = capture_perf_source_take_detached_process (self->perf)) != 0;)
        report_perf_error (self, EACCES, pid);

      g_clear_pointer (&self->perf, capture_perf_source_free);
    }

  capture_proc_poller_finish (self->poller);
  capture_thread_table_finish (self->table, time_ns);
}

static gpointer
run_polling_thread (gpointer data)
{
  CaptureObserver *self = data;
  int64_t flush_ns = 0;

  request_low_latency ();

  g_mutex_lock (&self->mutex);
  self->perf = capture_perf_source_new (self->table, self->binaries, &self->options);
  self->perf_error = self->perf == nullptr ? errno : 0;
  self->is_started = true;
  g_cond_broadcast (&self->has_changed);

  while (!self->is_stopping)
    {
      int64_t time_ns = capture_observer_get_time_ns ();
      int64_t next_ns = poll_sources (self);

      if (time_ns >= flush_ns)
        {
          int64_t poller_watermark_ns = capture_proc_poller_get_watermark (self->poller);

          capture_thread_table_flush (self->table,
                                      MIN (time_ns - CAPTURE_PERF_SOURCE_LAG_NS, poller_watermark_ns));
          flush_ns = time_ns + FLUSH_INTERVAL_NS;
        }

      /* A flush usually shares the wake-up of other work. */
      wait_for_events (self, MIN (next_ns, flush_ns + FLUSH_INTERVAL_NS / 2));
    }

  finish_sources (self);
  g_mutex_unlock (&self->mutex);
  return nullptr;
}

/* Each doubling of the descriptor table waits tens of milliseconds for RCU, unless the process has one
 * thread. */
static void
grow_descriptor_table (CaptureObserver *self)
{
  constexpr rlim_t n_descriptors_per_cpu = 9;
  rlim_t n_descriptors = 32 + n_descriptors_per_cpu * (rlim_t) sysconf (_SC_NPROCESSORS_ONLN);
  int fd = fcntl (self->wakeup_fd, F_DUPFD_CLOEXEC,
                  (int) MIN (n_descriptors, self->descriptor_limit.rlim_cur - 1));

  if (fd >= 0)
    close (fd);
}

CaptureObserver *
capture_observer_new (const CaptureObserverOptions *options)
{
  CaptureObserver *self = g_new0 (CaptureObserver, 1);

  self->options = *options;

  /* Without this descriptor, the thread still wakes for each flush. */
  self->wakeup_fd = eventfd (0, EFD_CLOEXEC | EFD_NONBLOCK);
  getrlimit (RLIMIT_NOFILE, &self->descriptor_limit);
  grow_descriptor_table (self);

  self->binaries = capture_binary_cache_new ();
  self->queue = capture_observation_queue_new (MAX_QUEUE_SIZE_BYTES);
  self->table = capture_thread_table_new (self->queue, self->binaries);
  self->poller = capture_proc_poller_new (self->table);
  g_mutex_init (&self->mutex);
  g_cond_init (&self->has_changed);

  self->thread = g_thread_new ("observer", run_polling_thread, self);
  return self;
}

void
capture_observer_free (CaptureObserver *self)
{
  capture_observer_stop (self);

  capture_observation_queue_free (self->queue);
  capture_proc_poller_free (self->poller);
  capture_thread_table_free (self->table);
  capture_binary_cache_free (self->binaries);
  if (self->wakeup_fd >= 0)
    close (self->wakeup_fd);
  g_mutex_clear (&self->mutex);
  g_cond_clear (&self->has_changed);
  g_free (self);
}

static void
lock_sources (CaptureObserver *self)
{
  g_mutex_lock (&self->mutex);
  while (!self->is_started)
    g_cond_wait (&self->has_changed, &self->mutex);
}

static void
unlock_sources (CaptureObserver *self)
{
  eventfd_write (self->wakeup_fd, 1);
  g_mutex_unlock (&self->mutex);
}

void
capture_observer_attach (CaptureObserver *self, int pid)
{
  lock_sources (self);
  if (!self->is_stopping)
    {
      /* The rings may show that it is a descendant of an observed process. */
      if (!capture_thread_table_has_process (self->table, pid))
        poll_sources (self);
      if (!capture_thread_table_has_process (self->table, pid) && pid != self->launched_pid)
        attach_process (self, pid);
    }
  unlock_sources (self);
}

/* Returns 0 or an errno value. With many CPUs, the events raise the limit on descriptors, which the child
 * must not inherit. Sets @spawn_limit to the original limit, if the descriptors that spawning needs are free
 * below it. */
static int
prepare_launch (CaptureObserver *self, struct rlimit *spawn_limit)
{
  int reserved_fds[16];
  int error;

  if (self->perf == nullptr)
    return self->perf_error;

  for (guint i = 0; i < G_N_ELEMENTS (reserved_fds); i++)
    reserved_fds[i] = fcntl (self->wakeup_fd, F_DUPFD_CLOEXEC, 0);
  if ((rlim_t) reserved_fds[G_N_ELEMENTS (reserved_fds) - 1] < self->descriptor_limit.rlim_cur)
    *spawn_limit = self->descriptor_limit;

  error = capture_perf_source_prepare_launch (self->perf);

  for (guint i = 0; i < G_N_ELEMENTS (reserved_fds) && reserved_fds[i] >= 0; i++)
    close (reserved_fds[i]);

  return error;
}

/* Uses @limit on descriptors meanwhile, unless it is zero. */
static int
spawn_with_limit (Launch *launch, const struct rlimit *limit)
{
  struct rlimit raised;
  bool is_lowered = limit->rlim_cur != 0 && getrlimit (RLIMIT_NOFILE, &raised) == 0 &&
                    raised.rlim_cur > limit->rlim_cur && setrlimit (RLIMIT_NOFILE, limit) == 0;
  int pid = launch->spawn (launch->user_data);

  if (is_lowered)
    setrlimit (RLIMIT_NOFILE, &raised);

  return pid;
}

/* Every later child of this thread would inherit its events, so it starts only one. */
static gpointer
run_launch_thread (gpointer data)
{
  Launch *launch = data;
  CaptureObserver *self = launch->observer;
  struct rlimit spawn_limit = {};
  siginfo_t child;
  int error, pid;

  lock_sources (self);
  error = prepare_launch (self, &spawn_limit);
  g_mutex_unlock (&self->mutex);

  pid = spawn_with_limit (launch, &spawn_limit);

  lock_sources (self);
  if (pid != 0 && error != 0)
    fall_back_to_poller (self, error, pid);

  self->launched_pid = error == 0 ? pid : 0;
  launch->is_finished = true;
  g_cond_broadcast (&self->has_changed);
  unlock_sources (self);

  /* A child that has set PR_SET_PDEATHSIG would get that signal when this thread ends. So it outlives the
   * observer if necessary, and leaves the child to be reaped by the caller. */
  while (pid != 0 && waitid (P_PID, (id_t) pid, &child, WEXITED | WNOWAIT) != 0 && errno == EINTR)
    continue;

  return nullptr;
}

void
capture_observer_launch (CaptureObserver *self, int (*spawn) (gpointer user_data), gpointer user_data)
{
  Launch launch = { .observer = self, .spawn = spawn, .user_data = user_data };

  g_thread_unref (g_thread_new ("launcher", run_launch_thread, &launch));

  g_mutex_lock (&self->mutex);
  while (!launch.is_finished)
    g_cond_wait (&self->has_changed, &self->mutex);
  g_mutex_unlock (&self->mutex);
}

int64_t
capture_observer_read (CaptureObserver *self,
                       int64_t until_ns,
                       CaptureObservationFunc *func,
                       gpointer user_data)
{
  return capture_observation_queue_read (self->queue, until_ns, func, user_data);
}

void
capture_observer_stop (CaptureObserver *self)
{
  if (self->thread == nullptr)
    return;

  lock_sources (self);
  self->is_stopping = true;
  unlock_sources (self);

  g_thread_join (g_steal_pointer (&self->thread));
}
