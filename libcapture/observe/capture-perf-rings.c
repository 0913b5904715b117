/* Each ring belongs to a disabled event on the reader's own thread, so that it outlives any observed thread.
 * The protocol is described under "MMAP layout" in perf_event_open(2). */
#include "config.h"

#include "capture-perf-rings-private.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/platform/capture-platform.h"
#include "capture-observer-clock-private.h"

/* At 1 kHz, the largest ring holds the samples of 60 ms. */
constexpr size_t MAX_RING_SIZE = 1 << 20;
/* Each user may lock this much for each CPU, by default, in addition to each process's RLIMIT_MEMLOCK. */
constexpr size_t USER_ALLOWANCE_PER_CPU = 512 << 10;
/* A context switch with no fields, after the PERF_RECORD_LOST that a full ring causes. */
constexpr size_t NOTIFICATION_SIZE = 8 + 24;
constexpr uint64_t NO_OVERFLOW = UINT64_MAX;

typedef struct
{
  int fd;
  struct perf_event_mmap_page *control; /* or nullptr */
  const uint8_t *data;
  size_t size; /* of the data; a power of two */
} Buffer;

typedef struct
{
  int cpu;
  Buffer records;
  Buffer notifications;
  uint64_t notifications_head; /* at the last request */

  uint64_t head;
  uint64_t position;
  uint64_t released_position;
  int64_t next_ns; /* of the record at the position */
  int64_t last_ns; /* of the record before it */

  uint64_t overflow_position; /* from which records may be missing */
  int64_t overflow_end_ns;
} Ring;

struct _CapturePerfRings
{
  GArray *rings;
  int epoll_fd;
  size_t max_record_size;
  Ring **heap;             /* the rings that have records to read, as a min-heap by next_ns */
  uint8_t *wrapped_record; /* a contiguous copy of a record that wraps around */
};

static Ring *
get_ring (CapturePerfRings *self, guint index)
{
  return &g_array_index (self->rings, Ring, index);
}

static int
open_event (struct perf_event_attr *attributes, int tid, int cpu)
{
  attributes->size = sizeof *attributes;
  attributes->use_clockid = true;
  attributes->clockid = CLOCK_MONOTONIC;
  attributes->exclude_hv = true;

  return (int) syscall (SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void
unmap_buffer (Buffer *buffer)
{
  if (buffer->control == nullptr)
    return;

  munmap (buffer->control, (size_t) getpagesize () + buffer->size);
  close (buffer->fd);
  *buffer = (Buffer){};
}

/* Returns 0 or an errno value. */
static int
map_buffer (Buffer *buffer, int cpu, size_t size, size_t wakeup_size)
{
  struct perf_event_attr attributes = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_DUMMY,
    .disabled = true,
    .exclude_kernel = true,
    .watermark = true,
    .wakeup_watermark = (uint32_t) wakeup_size,
  };
  size_t page_size = (size_t) getpagesize ();
  uint8_t *memory;
  int fd;

  if (!capture_platform_ensure_descriptor_capacity ())
    return EMFILE;
  if ((fd = open_event (&attributes, 0, cpu)) < 0)
    return errno;

  memory = mmap (nullptr, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory == MAP_FAILED)
    {
      int error = errno == EPERM ? ENOMEM : errno;

      close (fd);
      return error;
    }

  *buffer = (Buffer){ .fd = fd, .control = (void *) memory, .data = memory + page_size, .size = size };
  return 0;
}

static void
unmap_rings (CapturePerfRings *self)
{
  for (guint i = 0; i < self->rings->len; i++)
    {
      unmap_buffer (&get_ring (self, i)->records);
      unmap_buffer (&get_ring (self, i)->notifications);
    }
}

static int
map_rings (CapturePerfRings *self, size_t size)
{
  int error = 0;

  for (guint i = 0; i < self->rings->len && error == 0; i++)
    {
      Ring *ring = get_ring (self, i);

      error = map_buffer (&ring->records, ring->cpu, size, size / 4);
      if (error == 0)
        error = map_buffer (&ring->notifications, ring->cpu, (size_t) getpagesize (), 1);
    }

  if (error != 0)
    unmap_rings (self);

  return error;
}

/* The file has ranges, such as "0-3,8". */
static void
add_online_cpus (CapturePerfRings *self)
{
  g_autofree char *text = nullptr;

  if (!g_file_get_contents ("/sys/devices/system/cpu/online", &text, nullptr, nullptr))
    text = g_strdup_printf ("0-%ld", sysconf (_SC_NPROCESSORS_CONF) - 1);

  for (char *cursor = text; g_ascii_isdigit (*cursor); cursor += *cursor == ',')
    {
      int first = (int) strtol (cursor, &cursor, 10);
      int last = *cursor == '-' ? (int) strtol (cursor + 1, &cursor, 10) : first;

      for (int cpu = first; cpu <= last; cpu++)
        g_array_append_vals (self->rings, &(Ring){ .cpu = cpu, .overflow_position = NO_OVERFLOW }, 1);
    }
}

/* Leaves half of the allowance to the user's other recordings. */
static size_t
choose_ring_size (guint n_cpus)
{
  struct rlimit limit = {};
  size_t size = MAX_RING_SIZE;

  getrlimit (RLIMIT_MEMLOCK, &limit);
  while (size > (USER_ALLOWANCE_PER_CPU + limit.rlim_cur / n_cpus) / 2)
    size /= 2;

  return size;
}

/* Waiting on one descriptor costs the same for any number of CPUs. Polling an event resets its readiness, so
 * epoll_wait() is not needed. */
static int
watch_rings (CapturePerfRings *self)
{
  struct epoll_event event = { .events = EPOLLIN };

  if ((self->epoll_fd = epoll_create1 (EPOLL_CLOEXEC)) < 0)
    return errno;

  for (guint i = 0; i < self->rings->len; i++)
    if (epoll_ctl (self->epoll_fd, EPOLL_CTL_ADD, get_ring (self, i)->records.fd, &event) != 0 ||
        epoll_ctl (self->epoll_fd, EPOLL_CTL_ADD, get_ring (self, i)->notifications.fd, &event) != 0)
      return errno;

  return 0;
}

CapturePerfRings *
capture_perf_rings_new (size_t max_record_size)
{
  CapturePerfRings *self = g_new0 (CapturePerfRings, 1);
  size_t min_size = MAX (2 * max_record_size, (size_t) getpagesize ());
  int error = ENOMEM;

  self->rings = g_array_new (false, false, sizeof (Ring));
  self->epoll_fd = -1;
  self->max_record_size = max_record_size;
  add_online_cpus (self);

  for (size_t size = choose_ring_size (MAX (self->rings->len, 1)); error == ENOMEM && size >= min_size;
       size /= 2)
    error = map_rings (self, size);
  if (error == 0)
    error = watch_rings (self);

  if (error != 0)
    {
      capture_perf_rings_free (self);
      errno = error;
      return nullptr;
    }

  self->heap = g_new (Ring *, self->rings->len);
  self->wrapped_record = g_malloc (UINT16_MAX);
  return self;
}

void
capture_perf_rings_free (CapturePerfRings *self)
{
  if (self->epoll_fd >= 0)
    close (self->epoll_fd);

  unmap_rings (self);
  g_array_unref (self->rings);
  g_free (self->heap);
  g_free (self->wrapped_record);
  g_free (self);
}

guint
capture_perf_rings_get_count (CapturePerfRings *self)
{
  return self->rings->len;
}

bool
capture_perf_rings_has_capacity (CapturePerfRings *self, uint64_t n_samples)
{
  constexpr size_t small_records_size = 256 << 10;

  return self->rings->len > 0 &&
         get_ring (self, 0)->records.size >= small_records_size + 2 * n_samples * self->max_record_size;
}

int
capture_perf_rings_open_event (CapturePerfRings *self,
                               guint ring,
                               struct perf_event_attr attributes,
                               int tid,
                               bool is_notification)
{
  const Ring *output = get_ring (self, ring);
  int fd = open_event (&attributes, tid, output->cpu);

  if (fd >= 0 && ioctl (fd, PERF_EVENT_IOC_SET_OUTPUT,
                        is_notification ? output->notifications.fd : output->records.fd) != 0)
    {
      int error = errno;

      close (fd);
      errno = error;
      return -1;
    }

  return fd;
}

int
capture_perf_rings_get_fd (CapturePerfRings *self)
{
  return self->epoll_fd;
}

bool
capture_perf_rings_has_notification (CapturePerfRings *self)
{
  for (guint i = 0; i < self->rings->len; i++)
    {
      const Ring *ring = get_ring (self, i);

      if (__atomic_load_n (&ring->notifications.control->data_head, __ATOMIC_RELAXED) !=
          ring->notifications_head)
        return true;
    }

  return false;
}

void
capture_perf_rings_request_notification (CapturePerfRings *self)
{
  for (guint i = 0; i < self->rings->len; i++)
    {
      Buffer *buffer = &get_ring (self, i)->notifications;
      uint64_t head = __atomic_load_n (&buffer->control->data_head, __ATOMIC_ACQUIRE);

      get_ring (self, i)->notifications_head = head;

      /* The kernel keeps one byte free. */
      __atomic_store_n (&buffer->control->data_tail, head + NOTIFICATION_SIZE + 1 - buffer->size,
                        __ATOMIC_RELEASE);
    }
}

/* Records are aligned to 8 bytes, so a word never wraps around. */
static const void *
get_word (const Ring *ring, uint64_t position)
{
  return ring->records.data + (position & (ring->records.size - 1));
}

/* The kernel reports a loss only with the next record that fits, too late for the merge with the other rings.
 * A loss is therefore assumed wherever the largest record might not have fitted. */
static void
detect_overflow (CapturePerfRings *self, Ring *ring, uint64_t tail)
{
  uint64_t limit = tail + ring->records.size - self->max_record_size;

  if (__atomic_load_n (&ring->records.control->data_head, __ATOMIC_ACQUIRE) < limit)
    return;

  ring->overflow_position = MIN (ring->overflow_position, limit);
  ring->overflow_end_ns = capture_observer_get_time_ns ();
}

static void
release_records (CapturePerfRings *self, Ring *ring)
{
  uint64_t old_tail = ring->released_position;

  ring->released_position = ring->position;
  __atomic_store_n (&ring->records.control->data_tail, ring->position, __ATOMIC_SEQ_CST);
  detect_overflow (self, ring, old_tail);
}

/* Sets next_ns. Returns whether the ring has a record or an overflow up to @until_ns. */
static bool
peek_record (Ring *ring, int64_t until_ns)
{
  const struct perf_event_header *header = get_word (ring, ring->position);

  ring->next_ns = ring->last_ns;
  if (ring->position >= ring->overflow_position)
    return true;
  if (ring->position >= ring->head)
    return false;

  switch (header->type)
    {
    case PERF_RECORD_SAMPLE:
      ring->next_ns = *(const int64_t *) get_word (ring, ring->position + 16);
      break;

    case PERF_RECORD_SWITCH:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_COMM:
    case PERF_RECORD_MMAP2:
      ring->next_ns = *(const int64_t *) get_word (ring, ring->position + header->size - 16);
      break;

    default:
      break;
    }

  return ring->next_ns <= until_ns;
}

static const struct perf_event_header *
get_record (CapturePerfRings *self, const Ring *ring)
{
  const struct perf_event_header *header = get_word (ring, ring->position);
  size_t contiguous_size = ring->records.size - (ring->position & (ring->records.size - 1));

  if (header->size <= contiguous_size)
    return header;

  memcpy (self->wrapped_record, header, contiguous_size);
  memcpy (self->wrapped_record + contiguous_size, ring->records.data, header->size - contiguous_size);
  return (const void *) self->wrapped_record;
}

static void
pass_next (CapturePerfRings *self, Ring *ring, const CapturePerfHandlers *handlers, gpointer user_data)
{
  const struct perf_event_header *record;

  if (ring->position >= ring->overflow_position)
    {
      ring->overflow_position = NO_OVERFLOW;
      handlers->handle_overflow (ring->last_ns, ring->overflow_end_ns, user_data);
      return;
    }

  record = get_record (self, ring);
  handlers->handle_record (record, ring->next_ns, (guint) (ring - get_ring (self, 0)), user_data);
  ring->last_ns = ring->next_ns;
  ring->position += record->size;

  if (ring->position - ring->released_position >= ring->records.size / 8)
    release_records (self, ring);
}

static void
sift_down (Ring **heap, guint length, guint index)
{
  for (guint child; (child = 2 * index + 1) < length; index = child)
    {
      Ring *parent = heap[index];

      if (child + 1 < length && heap[child + 1]->next_ns < heap[child]->next_ns)
        child++;
      if (parent->next_ns <= heap[child]->next_ns)
        break;

      heap[index] = heap[child];
      heap[child] = parent;
    }
}

void
capture_perf_rings_read (CapturePerfRings *self,
                         int64_t until_ns,
                         const CapturePerfHandlers *handlers,
                         gpointer user_data)
{
  guint heap_length = 0;

  for (guint i = 0; i < self->rings->len; i++)
    {
      Ring *ring = get_ring (self, i);

      ring->head = __atomic_load_n (&ring->records.control->data_head, __ATOMIC_ACQUIRE);
      detect_overflow (self, ring, ring->released_position);
      if (peek_record (ring, until_ns))
        self->heap[heap_length++] = ring;
    }

  for (guint i = heap_length / 2; i-- > 0;)
    sift_down (self->heap, heap_length, i);

  while (heap_length > 0)
    {
      Ring *ring = self->heap[0];

      pass_next (self, ring, handlers, user_data);
      if (!peek_record (ring, until_ns))
        {
          release_records (self, ring);
          self->heap[0] = self->heap[--heap_length];
        }
      sift_down (self->heap, heap_length, 0);
    }
}
