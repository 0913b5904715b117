/* Usage: stalls KIND MILLISECONDS [KIND MILLISECONDS]...
 *
 * Plants each stall on the main thread, inside a zone that is named after its kind; stall_kinds lists them. A
 * lock's owner is a thread named "holder". Files are created in the working directory, and removed. */
#include <capture.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void) 0 : (perror (#condition), _exit (1)))

typedef struct
{
  const char *name;
  void (*stall) (void);   /* runs on the main thread, inside the zone */
  void (*release) (void); /* runs on the holder when the stall's duration has passed */
  void (*acquire) (void); /* runs on the holder before the zone */
  void (*hold) (void);    /* replaces the holder's sleep */
} StallKind;

static constexpr int N_COMPETITORS = 3;

static int64_t duration_ns;
static sem_t holder_ready, zone_started, inner_ready, inner_started;
static pthread_t holder, inner_holder, competitors[N_COMPETITORS];
static pthread_mutex_t journal_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t inner_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t job_condition = PTHREAD_COND_INITIALIZER;
static atomic_bool is_released;
static int pipe_fds[2];
static int journal_fd = -1;

static int64_t
get_time_ns (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C (1000000000) + now.tv_nsec;
}

static void
wait_for_semaphore (sem_t *semaphore)
{
  while (sem_wait (semaphore) != 0)
    continue;
}

[[gnu::noinline]] static void
sleep_for_duration (void)
{
  struct timespec remaining = { duration_ns / 1000000000, duration_ns % 1000000000 };

  while (nanosleep (&remaining, &remaining) != 0)
    continue;
}

[[gnu::noinline]] static void
burn_cpu (void)
{
  for (int64_t end_ns = get_time_ns () + duration_ns; get_time_ns () < end_ns;)
    for (volatile int i = 0; i < 20000; i++)
      continue;
}

[[gnu::noinline]] static void
touch_pages (void)
{
  constexpr size_t size = 16 << 20;
  size_t page_size = (size_t) sysconf (_SC_PAGESIZE);
  char *memory = mmap (nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  size_t offset = 0;

  CHECK (memory != MAP_FAILED);
  madvise (memory, size, MADV_NOHUGEPAGE);
  for (int64_t end_ns = get_time_ns () + duration_ns; get_time_ns () < end_ns;)
    {
      ((volatile char *) memory)[offset] = 1;
      offset = (offset + page_size) % size;
      if (offset == 0)
        madvise (memory, size, MADV_DONTNEED);
    }
  munmap (memory, size);
}

static void *
run_competitor (void *)
{
  prctl (PR_SET_NAME, "competitor");
  while (!is_released)
    continue;
  return nullptr;
}

/* The competitors inherit the affinity of one CPU. */
[[gnu::noinline]] static void
yield_to_competitors (void)
{
  cpu_set_t original, single;

  CHECK (sched_getaffinity (0, sizeof original, &original) == 0);
  CPU_ZERO (&single);
  CPU_SET ((size_t) sched_getcpu (), &single);
  CHECK (sched_setaffinity (0, sizeof single, &single) == 0);
  for (int i = 0; i < N_COMPETITORS; i++)
    CHECK (pthread_create (&competitors[i], nullptr, run_competitor, nullptr) == 0);
  for (int64_t end_ns = get_time_ns () + duration_ns; get_time_ns () < end_ns;)
    sched_yield ();
  is_released = true;
  CHECK (sched_setaffinity (0, sizeof original, &original) == 0);
}

[[gnu::noinline]] static void
lock_journal (void)
{
  pthread_mutex_lock (&journal_mutex);
}

static void
unlock_journal (void)
{
  pthread_mutex_unlock (&journal_mutex);
}

[[gnu::noinline]] static void
append_to_journal (void)
{
  lock_journal ();
  unlock_journal ();
}

static void
lock_table_for_writing (void)
{
  pthread_rwlock_wrlock (&table_rwlock);
}

static void
unlock_table (void)
{
  pthread_rwlock_unlock (&table_rwlock);
}

[[gnu::noinline]] static void
read_table (void)
{
  pthread_rwlock_rdlock (&table_rwlock);
  unlock_table ();
}

[[gnu::noinline]] static void
wait_for_job (void)
{
  lock_journal ();
  while (!is_released)
    pthread_cond_wait (&job_condition, &journal_mutex);
  unlock_journal ();
}

static void
signal_job (void)
{
  lock_journal ();
  is_released = true;
  unlock_journal ();
  pthread_cond_signal (&job_condition);
}

[[gnu::noinline]] static void
read_pipe (void)
{
  char byte;

  /* NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): a chain blocks while it holds a mutex */
  CHECK (read (pipe_fds[0], &byte, 1) == 1);
}

static void
write_pipe (void)
{
  CHECK (write (pipe_fds[1], "x", 1) == 1);
}

/* The disk determines how long the fsync() takes. This assumes 1 GB/s. */
static void
dirty_journal (void)
{
  static char block[1 << 20];

  memset (block, 'x', sizeof block);
  journal_fd = open ("stalls.journal", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  CHECK (journal_fd >= 0);
  for (int64_t i = 0; i < duration_ns / 1000000 && i < 256; i++)
    CHECK (write (journal_fd, block, sizeof block) > 0);
}

[[gnu::noinline]] static void
sync_journal (void)
{
  CHECK (fsync (journal_fd) == 0);
}

/* The end of a chain: holds inner_mutex while it is in fsync(), or reads the pipe. */
static void *
run_inner_holder (void *)
{
  prctl (PR_SET_NAME, "inner-holder");
  pthread_mutex_lock (&inner_mutex);
  sem_post (&inner_ready);
  wait_for_semaphore (&inner_started);
  if (journal_fd >= 0)
    sync_journal ();
  else
    read_pipe ();
  pthread_mutex_unlock (&inner_mutex);
  return nullptr;
}

static void
start_chain (void)
{
  lock_journal ();
  CHECK (pthread_create (&inner_holder, nullptr, run_inner_holder, nullptr) == 0);
  wait_for_semaphore (&inner_ready);
}

static void
start_fsync_chain (void)
{
  dirty_journal ();
  start_chain ();
}

static void *
run_pipe_writer (void *)
{
  prctl (PR_SET_NAME, "pipe-writer");
  sleep_for_duration ();
  write_pipe ();
  return nullptr;
}

[[gnu::noinline]] static void
wait_for_inner_holder (void)
{
  bool has_writer = journal_fd < 0;
  pthread_t writer;

  if (has_writer)
    CHECK (pthread_create (&writer, nullptr, run_pipe_writer, nullptr) == 0);
  sem_post (&inner_started);
  pthread_mutex_lock (&inner_mutex);
  pthread_mutex_unlock (&inner_mutex);
  pthread_join (inner_holder, nullptr);
  if (has_writer)
    pthread_join (writer, nullptr);
}

static void
skip_step (void)
{
}

static const StallKind stall_kinds[] = {
  { "cpu", .stall = burn_cpu },
  { "page_faults", .stall = touch_pages },
  { "preempted", .stall = yield_to_competitors },
  { "lock", .stall = append_to_journal, .release = unlock_journal, .acquire = lock_journal },
  { "wait", .stall = wait_for_job, .release = signal_job },
  { "io", .stall = read_pipe, .release = write_pipe },
  { "sleep", .stall = sleep_for_duration },
  { "rwlock", .stall = read_table, .release = unlock_table, .acquire = lock_table_for_writing },
  { "fsync", .stall = sync_journal, .release = skip_step, .acquire = dirty_journal, .hold = skip_step },
  { "chain", append_to_journal, unlock_journal, start_chain, wait_for_inner_holder },
  { "fsync_chain", append_to_journal, unlock_journal, start_fsync_chain, wait_for_inner_holder },
};

static void *
run_holder (void *data)
{
  const StallKind *kind = data;

  prctl (PR_SET_NAME, "holder");
  if (kind->acquire != nullptr)
    kind->acquire ();
  sem_post (&holder_ready);
  wait_for_semaphore (&zone_started);
  (kind->hold != nullptr ? kind->hold : sleep_for_duration) ();
  kind->release ();
  return nullptr;
}

[[gnu::noinline]] static void
plant_stall (const StallKind *kind)
{
  is_released = false;
  if (kind->release != nullptr)
    {
      CHECK (pthread_create (&holder, nullptr, run_holder, (void *) kind) == 0);
      wait_for_semaphore (&holder_ready);
    }

  {
    CAPTURE_SCOPE_DYNAMIC (kind->name);

    if (kind->release != nullptr)
      sem_post (&zone_started);
    kind->stall ();
  }

  if (kind->release != nullptr)
    pthread_join (holder, nullptr);
  for (int i = 0; kind->stall == yield_to_competitors && i < N_COMPETITORS; i++)
    pthread_join (competitors[i], nullptr);
  if (journal_fd >= 0)
    {
      unlink ("stalls.journal");
      close (journal_fd);
      journal_fd = -1;
    }
}

static const StallKind *
find_stall_kind (const char *name)
{
  for (size_t i = 0; i < sizeof stall_kinds / sizeof *stall_kinds; i++)
    if (strcmp (stall_kinds[i].name, name) == 0)
      return &stall_kinds[i];

  return nullptr;
}

int
main (int argc, char **argv)
{
  CHECK (pipe2 (pipe_fds, O_CLOEXEC) == 0);
  sem_init (&holder_ready, 0, 0);
  sem_init (&zone_started, 0, 0);
  sem_init (&inner_ready, 0, 0);
  sem_init (&inner_started, 0, 0);

  for (int i = 1; i < argc; i += 2)
    {
      const StallKind *kind = find_stall_kind (argv[i]);

      if (kind == nullptr || i + 1 == argc)
        {
          fprintf (stderr, "Expected a kind of stall and a number of milliseconds at \"%s\"\n", argv[i]);
          return 2;
        }
      duration_ns = (int64_t) (strtod (argv[i + 1], nullptr) * 1e6);
      plant_stall (kind);
    }

  return 0;
}
