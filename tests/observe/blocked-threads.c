/* Usage: blocked-threads [namespaces | not-dumpable]
 *
 * Starts a named thread for each way to block, and leaves them blocked until standard input ends. The main
 * thread, "holder", owns the locks. Files are created in the working directory. With "namespaces" it runs in
 * new pid and network namespaces, and also blocks on TCP. It prints the pid that has the threads, and exits
 * with 77 if it cannot create the namespaces. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/userfaultfd.h>
#include <net/if.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void) 0 : (perror (#condition), _exit (1)))

/* Defines a thread function that makes the call, which never returns. */
#define DEFINE_BLOCKER(name, ...)                                                                            \
  static void *block_in_##name ([[maybe_unused]] void *data)                                                 \
  {                                                                                                          \
    (void) !(__VA_ARGS__);                                                                                   \
    _exit (1);                                                                                               \
  }

static constexpr int TIMEOUT_S = 3600;

static pthread_mutex_t normal_mutex, recursive_mutex, pi_mutex, robust_mutex, orphaned_mutex;
static pthread_mutex_t reacquired_mutex, condition_mutex;
static pthread_cond_t signaled_condition, idle_condition;
static pthread_rwlock_t written_rwlock, read_rwlock;
static sem_t semaphore;
static atomic_bool is_waiting;
static struct timespec deadline;
static int pipe_fds[2];
static char byte;
/* Has the layout of a mutex that the main thread holds. */
static int fake_mutex[10] = { 2, 0, 0, 1 };

static int
select_descriptor (int fd)
{
  fd_set set = {};

  FD_SET (fd, &set);
  return select (fd + 1, &set, nullptr, nullptr, nullptr);
}

static int
wait_for_condition (pthread_cond_t *condition, pthread_mutex_t *mutex)
{
  pthread_mutex_lock (mutex);
  if (condition == &signaled_condition)
    is_waiting = true;
  while (pthread_cond_wait (condition, mutex) == 0)
    continue;
  return 0;
}

static int
lock_records (int fd)
{
  return fcntl (fd, F_SETLKW, &(struct flock){ .l_type = F_WRLCK });
}

static int
wait_in_epoll (void)
{
  int fd = epoll_create1 (0);

  /* A stop and a continuation interrupt it. */
  while (epoll_wait (fd, &(struct epoll_event){}, 1, -1) < 0)
    continue;
  return 0;
}

DEFINE_BLOCKER (mutex, pthread_mutex_lock (data))
DEFINE_BLOCKER (timed_mutex, pthread_mutex_timedlock (data, &deadline))
DEFINE_BLOCKER (reacquire, wait_for_condition (&signaled_condition, &reacquired_mutex))
DEFINE_BLOCKER (condition, wait_for_condition (&idle_condition, &condition_mutex))
DEFINE_BLOCKER (rdlock, pthread_rwlock_rdlock (data))
DEFINE_BLOCKER (wrlock, pthread_rwlock_wrlock (data))
DEFINE_BLOCKER (stdio, fputs ("text", data))
DEFINE_BLOCKER (raw_futex, syscall (SYS_futex, fake_mutex, FUTEX_WAIT_PRIVATE, 2, nullptr))
DEFINE_BLOCKER (semaphore, sem_wait (&semaphore))
DEFINE_BLOCKER (join, pthread_join (*(pthread_t *) data, nullptr))
DEFINE_BLOCKER (waitpid, waitpid (-1, nullptr, 0))
DEFINE_BLOCKER (flock, flock (open (data, O_RDWR), LOCK_EX))
DEFINE_BLOCKER (fcntl, lock_records (open (data, O_RDWR)))
DEFINE_BLOCKER (read, read (*(int *) data, &byte, 1))
DEFINE_BLOCKER (accept, accept (*(int *) data, nullptr, nullptr))
DEFINE_BLOCKER (open, open (data, O_RDONLY))
DEFINE_BLOCKER (poll, poll (&(struct pollfd){ pipe_fds[0], POLLIN, 0 }, 1, TIMEOUT_S * 1000))
DEFINE_BLOCKER (empty_poll, poll (nullptr, 0, TIMEOUT_S * 1000))
DEFINE_BLOCKER (select, select_descriptor (pipe_fds[0]))
DEFINE_BLOCKER (empty_select, select (0, nullptr, nullptr, nullptr, &(struct timeval){ .tv_sec = TIMEOUT_S }))
DEFINE_BLOCKER (epoll, wait_in_epoll ())
DEFINE_BLOCKER (sleep, sleep (TIMEOUT_S))
DEFINE_BLOCKER (page_fault, *(volatile char *) data)

static pthread_t
start_thread (const char *name, void *(*function) (void *), void *data)
{
  pthread_t thread;

  /* The thread inherits the name. pthread_setname_np() would need the pid namespace's own /proc. */
  prctl (PR_SET_NAME, name);
  CHECK (pthread_create (&thread, nullptr, function, data) == 0);
  prctl (PR_SET_NAME, "holder");
  return thread;
}

static void
init_mutex (pthread_mutex_t *mutex, int (*set_attribute) (pthread_mutexattr_t *, int), int value)
{
  pthread_mutexattr_t attributes;

  pthread_mutexattr_init (&attributes);
  set_attribute (&attributes, value);
  pthread_mutex_init (mutex, &attributes);
}

static void
block_on_mutex (const char *name,
                pthread_mutex_t *mutex,
                int (*set_attribute) (pthread_mutexattr_t *, int),
                int value)
{
  init_mutex (mutex, set_attribute, value);
  pthread_mutex_lock (mutex);
  start_thread (name, block_in_mutex, mutex);
}

static void *
lock_and_exit (void *mutex)
{
  pthread_mutex_lock (mutex);
  return nullptr;
}

static void
block_on_own_locks (void)
{
  FILE *stream = fopen ("/dev/null", "w");

  block_on_mutex ("normal", &normal_mutex, pthread_mutexattr_settype, PTHREAD_MUTEX_NORMAL);
  block_on_mutex ("recursive", &recursive_mutex, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
  block_on_mutex ("pi", &pi_mutex, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
  block_on_mutex ("robust", &robust_mutex, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
  start_thread ("timed", block_in_timed_mutex, &normal_mutex);

  pthread_join (start_thread ("exiting", lock_and_exit, &orphaned_mutex), nullptr);
  start_thread ("orphaned", block_in_mutex, &orphaned_mutex);

  start_thread ("reacquire", block_in_reacquire, nullptr);
  while (!is_waiting)
    usleep (1000);
  pthread_mutex_lock (&reacquired_mutex);
  pthread_cond_signal (&signaled_condition);

  pthread_rwlock_wrlock (&written_rwlock);
  start_thread ("reader", block_in_rdlock, &written_rwlock);
  start_thread ("writer", block_in_wrlock, &written_rwlock);
  pthread_rwlock_rdlock (&read_rwlock);
  start_thread ("after-readers", block_in_wrlock, &read_rwlock);

  flockfile (stream);
  start_thread ("stdio", block_in_stdio, stream);
}

/* Call this before starting any thread. */
static void
block_on_child_locks (void)
{
  pthread_mutex_t *mutex =
      mmap (nullptr, sizeof (pthread_mutex_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

  init_mutex (mutex, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
  if (fork () == 0)
    {
      prctl (PR_SET_NAME, "child");
      pthread_mutex_lock (mutex);
      CHECK (flock (open ("flock.lock", O_RDWR | O_CREAT, 0600), LOCK_EX) == 0);
      CHECK (lock_records (open ("fcntl.lock", O_RDWR | O_CREAT, 0600)) == 0);
      CHECK (write (pipe_fds[1], "x", 1) == 1);
      close (pipe_fds[1]);
      /* This returns when the parent exits, and leaves the pipe's data alone. */
      poll (&(struct pollfd){ .fd = pipe_fds[0] }, 1, -1);
      _exit (0);
    }

  CHECK (read (pipe_fds[0], &byte, 1) == 1);
  start_thread ("shared", block_in_mutex, mutex);
  start_thread ("flock", block_in_flock, "flock.lock");
  start_thread ("fcntl", block_in_fcntl, "fcntl.lock");
  start_thread ("waitpid", block_in_waitpid, nullptr);
}

static void
block_on_sockets (const char *client_name,
                  const char *server_name,
                  const void *address,
                  socklen_t size,
                  int fds[2])
{
  int family = ((const struct sockaddr *) address)->sa_family;

  fds[0] = socket (family, SOCK_STREAM, 0);
  fds[1] = socket (family, SOCK_STREAM, 0);
  CHECK (bind (fds[0], address, size) == 0 && listen (fds[0], 1) == 0);
  CHECK (connect (fds[1], address, size) == 0 && accept (fds[0], nullptr, nullptr) >= 0);
  start_thread (server_name, block_in_accept, &fds[0]);
  start_thread (client_name, block_in_read, &fds[1]);
}

static void
block_on_tcp (void)
{
  struct sockaddr_in address = { .sin_family = AF_INET,
                                 .sin_port = htons (5000),
                                 .sin_addr = { htonl (INADDR_LOOPBACK) } };
  struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
  static int fds[2];

  CHECK (ioctl (socket (AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &loopback) == 0);
  block_on_sockets ("tcp-client", "tcp-server", &address, sizeof address, fds);
}

/* Starts no thread where userfaultfd is unavailable. */
static void
block_on_page_fault (void)
{
  int fd = (int) syscall (SYS_userfaultfd, UFFD_USER_MODE_ONLY);
  size_t size = (size_t) sysconf (_SC_PAGESIZE);
  void *page = mmap (nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct uffdio_register registration = { .range = { (uintptr_t) page, size },
                                          .mode = UFFDIO_REGISTER_MODE_MISSING };

  if (ioctl (fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }) == 0 &&
      ioctl (fd, UFFDIO_REGISTER, &registration) == 0)
    start_thread ("page-fault", block_in_page_fault, page);
}

static void
block_on_others (void)
{
  struct sockaddr_un address = { AF_UNIX, "server.sock" };
  static pthread_t sleeper;
  static int fds[2];

  sleeper = start_thread ("sleep", block_in_sleep, nullptr);
  start_thread ("join", block_in_join, &sleeper);
  start_thread ("condition", block_in_condition, nullptr);
  sem_init (&semaphore, 0, 0);
  start_thread ("semaphore", block_in_semaphore, nullptr);
  fake_mutex[2] = gettid ();
  start_thread ("raw-futex", block_in_raw_futex, nullptr);
  start_thread ("pipe", block_in_read, &pipe_fds[0]);
  start_thread ("poll", block_in_poll, nullptr);
  start_thread ("empty-poll", block_in_empty_poll, nullptr);
  start_thread ("select", block_in_select, nullptr);
  start_thread ("empty-select", block_in_empty_select, nullptr);
  start_thread ("epoll", block_in_epoll, nullptr);
  CHECK (mkfifo ("named.fifo", 0600) == 0);
  start_thread ("open", block_in_open, "named.fifo");
  block_on_sockets ("unix-client", "unix-server", &address, sizeof address, fds);
  block_on_page_fault ();
}

/* Returns only in the first process of the new namespaces. */
static void
enter_namespaces (void)
{
  if (unshare (CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET) != 0)
    _exit (77);
  if (fork () != 0)
    _exit (wait (nullptr) < 0);
}

int
main (int argc, char **argv)
{
  const char *mode = argc > 1 ? argv[1] : "";
  char pid[16] = "";

  if (strcmp (mode, "namespaces") == 0)
    enter_namespaces ();

  prctl (PR_SET_NAME, "holder");
  prctl (PR_SET_DUMPABLE, strcmp (mode, "not-dumpable") != 0);
  deadline.tv_sec = time (nullptr) + TIMEOUT_S;
  CHECK (pipe (pipe_fds) == 0);
  block_on_child_locks ();
  block_on_own_locks ();
  block_on_others ();
  if (strcmp (mode, "namespaces") == 0)
    block_on_tcp ();

  /* /proc still belongs to the original namespace. */
  CHECK (readlink ("/proc/self", pid, sizeof pid - 1) > 0);
  dprintf (STDOUT_FILENO, "%s\n", pid);
  /* NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the locks must stay held */
  while (read (STDIN_FILENO, &byte, 1) > 0)
    continue;
  _exit (0);
}
