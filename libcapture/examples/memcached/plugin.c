/* An LD_PRELOAD plug-in for an unmodified memcached, which run.sh starts for docs/tutorial.md.
 *
 * It puts a zone around each request, from the read() of the command to the sendmsg() of the response, and
 * plants a different stall in each of five requests. It supports one client, which sends one command at a
 * time.
 *
 *   STALL_MS=N      is the approximate length of a stall, by default 30
 *   STALLS_FIXED=1  does the same work on the maintenance thread, without the lock and on any CPU
 */
#undef _FORTIFY_SOURCE /* which defines read() */
#define CAPTURE_GROUP "memcached"

#include <capture.h>
#include <dlfcn.h>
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
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#define CHECK(condition) ((condition) ? (void) 0 : (perror (#condition), _exit (1)))

typedef void (*Job) (void);

static constexpr long REQUESTS_PER_STALL = 2000;

static ssize_t (*real_read) (int, void *, size_t);
static ssize_t (*real_sendmsg) (int, const struct msghdr *, int);
static int64_t stall_ms = 30;
static bool is_fixed;

static pthread_t maintenance_thread;
static sem_t job_queued, job_started;
static _Atomic (Job) background_job;

static pthread_mutex_t statistics_lock = PTHREAD_MUTEX_INITIALIZER;
static long n_requests;
static unsigned char snapshot[1 << 15];
static int journal_fd;
static cpu_set_t allowed_cpus;
static thread_local bool is_in_request;

static int64_t
get_cpu_time_ms (void)
{
  struct timespec now;

  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * INT64_C (1000) + now.tv_nsec / 1000000;
}

static void
wait_for_semaphore (sem_t *semaphore)
{
  while (sem_wait (semaphore) != 0)
    continue;
}

/* The jobs. They are not inlined, so that they have names in a build without debug information. */

[[gnu::noinline]] static void
sync_journal (void)
{
  CHECK (fsync (journal_fd) == 0);
}

[[gnu::noinline]] static void
compress_snapshot (void)
{
  static unsigned char output[2 * sizeof snapshot];

  for (int64_t end_ms = get_cpu_time_ms () + stall_ms; get_cpu_time_ms () < end_ms;)
    CHECK (compress2 (output, &(uLongf){ sizeof output }, snapshot, sizeof snapshot, 9) == Z_OK);
}

[[gnu::noinline]] static void
grow_table (void)
{
  constexpr size_t size = 256 << 20;
  constexpr size_t step = 1 << 20;
  char *table = mmap (nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  int64_t end_ms = get_cpu_time_ms () + stall_ms;

  CHECK (table != MAP_FAILED);
  madvise (table, size, MADV_NOHUGEPAGE);
  for (size_t start = 0; start < size && get_cpu_time_ms () < end_ms; start += step)
    for (size_t offset = start; offset < start + step; offset += 4096)
      ((volatile char *) table)[offset] = 1;
}

[[gnu::noinline]] static void
summarize_statistics (void)
{
  for (int64_t end_ms = get_cpu_time_ms () + 3 * stall_ms; get_cpu_time_ms () < end_ms;)
    for (volatile int i = 0; i < 100000; i++)
      continue;
}

[[gnu::noinline]] static void
report_statistics (void)
{
  pthread_mutex_lock (&statistics_lock);
  sem_post (&job_started);
  summarize_statistics ();
  pthread_mutex_unlock (&statistics_lock);
}

[[gnu::noinline]] static void
verify_checksums (void)
{
  for (int64_t end_ms = get_cpu_time_ms () + stall_ms; get_cpu_time_ms () < end_ms;)
    for (volatile int i = 0; i < 200000; i++)
      continue;
}

static void *
run_maintenance (void *)
{
  pthread_setname_np (pthread_self (), "maintenance");
  for (;;)
    {
      wait_for_semaphore (&job_queued);
      background_job ();
      background_job = nullptr;
    }
  return nullptr;
}

static void
start_background_job (Job job)
{
  while (background_job != nullptr)
    usleep (1000);
  background_job = job;
  sem_post (&job_queued);
}

/* The disk determines how long fsync() takes. This assumes 500 MB/s. */
static void
fill_journal (void)
{
  journal_fd = open ("memcached.journal", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  CHECK (journal_fd >= 0);
  for (int64_t i = 0; i < 33 * stall_ms && i < 8192; i++)
    CHECK (write (journal_fd, snapshot, sizeof snapshot) > 0);
}

static void
pin_threads_to_one_cpu (void)
{
  cpu_set_t cpus;

  CPU_ZERO (&cpus);
  CPU_SET ((size_t) sched_getcpu (), &cpus);
  CHECK (sched_getaffinity (0, sizeof allowed_cpus, &allowed_cpus) == 0);
  CHECK (sched_setaffinity (0, sizeof cpus, &cpus) == 0);
  pthread_setaffinity_np (maintenance_thread, sizeof cpus, &cpus);
}

[[gnu::noinline]] static void
compete_for_cpu (void)
{
  start_background_job (verify_checksums);
  while (background_job != nullptr)
    sched_yield ();
  CHECK (sched_setaffinity (0, sizeof allowed_cpus, &allowed_cpus) == 0);
  pthread_setaffinity_np (maintenance_thread, sizeof allowed_cpus, &allowed_cpus);
}

/* Prepares the stall of request @number, outside its zone. Returns the job that the request runs, if any. */
static Job
prepare_stall (long number)
{
  switch (number)
    {
    case 1 * REQUESTS_PER_STALL:
      return compress_snapshot;
    case 2 * REQUESTS_PER_STALL:
      if (is_fixed)
        return summarize_statistics;
      start_background_job (report_statistics);
      wait_for_semaphore (&job_started);
      return nullptr;
    case 3 * REQUESTS_PER_STALL:
      return grow_table;
    case 4 * REQUESTS_PER_STALL:
      if (is_fixed)
        return verify_checksums;
      pin_threads_to_one_cpu ();
      return compete_for_cpu;
    case 5 * REQUESTS_PER_STALL:
      fill_journal ();
      return sync_journal;
    default:
      return nullptr;
    }
}

[[gnu::noinline]] static void
count_request (void)
{
  pthread_mutex_lock (&statistics_lock);
  n_requests++;
  pthread_mutex_unlock (&statistics_lock);
}

static void
begin_request (void)
{
  long number = n_requests + 1;
  Job job = prepare_stall (number);

  if (job != nullptr && is_fixed)
    start_background_job (job);

  CAPTURE_BEGIN ("request");
  CAPTURE_DATA ("request", number);
  is_in_request = true;
  count_request ();
  if (job != nullptr && !is_fixed)
    job ();
}

ssize_t
read (int fd, void *buf, size_t nbytes)
{
  ssize_t length;

  /* Other libraries' constructors may call this first. */
  if (real_read == nullptr)
    *(void **) &real_read = dlsym (RTLD_NEXT, "read");

  length = real_read (fd, buf, nbytes);
  if (length > 8 && (memcmp (buf, "get item", 8) == 0 || memcmp (buf, "set item", 8) == 0))
    begin_request ();
  return length;
}

ssize_t
sendmsg (int fd, const struct msghdr *message, int flags)
{
  if (is_in_request)
    CAPTURE_END ("request");
  is_in_request = false;

  if (real_sendmsg == nullptr)
    *(void **) &real_sendmsg = dlsym (RTLD_NEXT, "sendmsg");
  return real_sendmsg (fd, message, flags);
}

[[gnu::constructor]] static void
initialize_plugin (void)
{
  const char *length = getenv ("STALL_MS");

  if (length != nullptr)
    stall_ms = strtol (length, nullptr, 10);
  is_fixed = getenv ("STALLS_FIXED") != nullptr;
  for (size_t i = 0; i < sizeof snapshot; i++)
    snapshot[i] = (unsigned char) ('a' + random () % 16);

  sem_init (&job_queued, 0, 0);
  sem_init (&job_started, 0, 0);
  CHECK (pthread_create (&maintenance_thread, nullptr, run_maintenance, nullptr) == 0);
}
