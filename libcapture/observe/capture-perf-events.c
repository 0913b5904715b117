/* The attributes of each kind of event, and the layout of the samples that follows from them. Everything
 * but kernel stacks and wakers is allowed at perf_event_paranoid 2. */
#include "config.h"

#include "capture-perf-events-private.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/platform/capture-platform.h"
#include "symbols/capture-unwinder.h"

constexpr uint32_t STACK_COPY_SIZE = 16 << 10;
/* A kernel call chain of 127 entries, the registers and the fixed fields; or a mapping with its path. */
constexpr size_t MAX_FIELDS_SIZE = 4608;
/* An event takes about 1.5 KB of kernel memory, and is visited at each context switch of its thread. */
constexpr size_t MAX_FULL_SET_DESCRIPTORS = 32768;

/* A fault's samples have no id, which would add a third to their size. Their sizes distinguish them. */
constexpr size_t FAULT_ENTRY_SIZE = 24;
constexpr size_t FAULT_COMPLETION_SIZE = 32;
constexpr size_t FAULT_COUNT_SIZE = 40;

/* The common_flags field, and its bits for a hardware interrupt, a software interrupt and an NMI. */
constexpr size_t TRACEPOINT_FLAGS_OFFSET = 2;
constexpr uint8_t TRACEPOINT_INTERRUPT_FLAGS = 0x08 | 0x10 | 0x40;

typedef enum
{
  EVENT_MAIN, /* stack samples, context switches, tasks, names and mappings */
  EVENT_NOTIFICATION,
  EVENT_FAULT_COUNT,
  EVENT_FAULT_ENTRY,
  EVENT_MINOR_FAULT,
  EVENT_MAJOR_FAULT,
  EVENT_WAKING,
} EventKind;

typedef struct
{
  int fd;
  EventKind kind;
} Event;

struct _CapturePerfEvents
{
  CaptureObserverOptions options;
  CapturePerfRings *rings;
  GArray *events;
  bool has_kernel_access;

  int64_t waking_tracepoint; /* the id of sched:sched_waking, or -1 */
  size_t woken_tid_offset;   /* in its raw data */
  GHashTable *waking_event_ids;
};

/* Returns the number that follows @prefix in the file at @path, or @fallback. */
static int64_t
read_number (const char *path, const char *prefix, int64_t fallback)
{
  g_autofree char *text = nullptr;
  const char *match;

  if (!g_file_get_contents (path, &text, nullptr, nullptr) || (match = strstr (text, prefix)) == nullptr)
    return fallback;

  return g_ascii_strtoll (match + strlen (prefix), nullptr, 10);
}

static struct perf_event_attr
get_main_attributes (CapturePerfEvents *self)
{
  struct perf_event_attr attributes = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_DUMMY,
    .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID,
    .sample_id_all = true,
    .exclude_kernel = !self->has_kernel_access,
    .exclude_callchain_kernel = !self->has_kernel_access,
    .context_switch = self->options.has_thread_states,
    .task = true,
    .comm = true,
    .comm_exec = true,
    .mmap = true,
    .mmap2 = true,
  };

  if (self->options.sample_rate_hz == 0)
    return attributes;

  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = MAX (1'000'000'000 / self->options.sample_rate_hz, 1);
  attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
  attributes.sample_regs_user = capture_registers_get_perf_mask ();

  /* Where the registers are unknown, the call chain supplies the program counter. */
  if (attributes.sample_regs_user != 0)
    {
      attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
      attributes.sample_stack_user = STACK_COPY_SIZE;
      attributes.exclude_callchain_user = true;
    }

  return attributes;
}

static struct perf_event_attr
get_attributes (CapturePerfEvents *self, EventKind kind)
{
  struct perf_event_attr attributes = {
    .type = PERF_TYPE_SOFTWARE,
    .sample_period = 1,
    .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
    .exclude_kernel = true,
  };

  switch (kind)
    {
    case EVENT_MAIN:
      return get_main_attributes (self);

    case EVENT_NOTIFICATION:
      attributes.config = PERF_COUNT_SW_DUMMY;
      attributes.context_switch = true;
      break;

    case EVENT_FAULT_COUNT:
      attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
      attributes.sample_period = CAPTURE_PERF_FAULT_COUNT_PERIOD;
      attributes.sample_type |= PERF_SAMPLE_CPU | PERF_SAMPLE_ADDR;
      break;

    case EVENT_FAULT_ENTRY:
      attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
      break;

    case EVENT_MINOR_FAULT:
    case EVENT_MAJOR_FAULT:
      attributes.config =
          kind == EVENT_MINOR_FAULT ? PERF_COUNT_SW_PAGE_FAULTS_MIN : PERF_COUNT_SW_PAGE_FAULTS_MAJ;
      attributes.sample_type |= PERF_SAMPLE_CPU;
      break;

    case EVENT_WAKING:
      /* The kernel delivers this tracepoint to the events of the woken thread, as well as the waker's. */
      attributes.type = PERF_TYPE_TRACEPOINT;
      attributes.config = (uint64_t) self->waking_tracepoint;
      attributes.sample_type |= PERF_SAMPLE_ID | PERF_SAMPLE_RAW;
      attributes.exclude_kernel = false;
      break;
    }

  return attributes;
}

static bool
can_open (CapturePerfEvents *self, EventKind kind)
{
  struct perf_event_attr attributes = get_attributes (self, kind);
  int fd;

  attributes.disabled = true;
  if ((fd = capture_perf_rings_open_event (self->rings, 0, attributes, 0, false)) >= 0)
    close (fd);

  return fd >= 0;
}

static void
find_waking_tracepoint (CapturePerfEvents *self)
{
  /* Not /sys/kernel/debug/tracing, where an access would mount tracefs. */
  static const char format_path[] = "/sys/kernel/tracing/events/sched/sched_waking/format";
  constexpr ino_t initial_pid_namespace_inode = 0xeffffffc;
  int64_t offset = read_number (format_path, " pid;\toffset:", -1);
  struct stat namespace;

  /* The raw data has the ids of the initial namespace. */
  if (offset < 0 || stat ("/proc/self/ns/pid", &namespace) != 0 ||
      namespace.st_ino != initial_pid_namespace_inode)
    return;

  self->woken_tid_offset = (size_t) offset;
  self->waking_tracepoint = read_number (format_path, "\nID:", -1);
  if (!can_open (self, EVENT_WAKING))
    self->waking_tracepoint = -1;
}

CapturePerfEvents *
capture_perf_events_new (const CaptureObserverOptions *options)
{
  CapturePerfRings *rings =
      capture_perf_rings_new (MAX_FIELDS_SIZE + (options->sample_rate_hz > 0 ? STACK_COPY_SIZE : 0));
  CapturePerfEvents *self;

  if (rings == nullptr)
    return nullptr;

  self = g_new0 (CapturePerfEvents, 1);
  self->options = *options;
  self->rings = rings;
  self->events = g_array_new (false, false, sizeof (Event));
  self->waking_tracepoint = -1;
  self->waking_event_ids = g_hash_table_new (nullptr, nullptr);

  self->has_kernel_access = true;
  self->has_kernel_access = can_open (self, EVENT_MAIN);
  if (self->has_kernel_access && options->has_thread_states)
    find_waking_tracepoint (self);

  return self;
}

guint
capture_perf_events_get_count (CapturePerfEvents *self)
{
  return self->events->len;
}

void
capture_perf_events_close_from (CapturePerfEvents *self, guint first_index)
{
  for (guint i = first_index; i < self->events->len; i++)
    close (g_array_index (self->events, Event, i).fd);

  g_array_set_size (self->events, first_index);
}

void
capture_perf_events_free (CapturePerfEvents *self)
{
  capture_perf_events_close_from (self, 0);
  g_array_unref (self->events);
  g_hash_table_unref (self->waking_event_ids);
  capture_perf_rings_free (self->rings);
  g_free (self);
}

CapturePerfRings *
capture_perf_events_get_rings (CapturePerfEvents *self)
{
  return self->rings;
}

static EventKind
get_last_kind (CapturePerfEvents *self, CapturePerfSet set)
{
  if (set != CAPTURE_PERF_SET_FULL || !self->options.has_thread_states)
    return EVENT_MAIN;

  return self->waking_tracepoint >= 0 ? EVENT_WAKING : EVENT_MAJOR_FAULT;
}

CapturePerfSet
capture_perf_events_choose_set (CapturePerfEvents *self, guint n_threads)
{
  size_t n_minimal = (size_t) n_threads * capture_perf_rings_get_count (self->rings);
  size_t n_full = n_minimal * (get_last_kind (self, CAPTURE_PERF_SET_FULL) + 1);
  struct rlimit limit = {};

  /* The rest of the descriptors are for the files in /proc, the binaries and the recorder. */
  getrlimit (RLIMIT_NOFILE, &limit);
  if (self->events->len + n_full <= MIN (limit.rlim_max / 8 * 5, MAX_FULL_SET_DESCRIPTORS))
    return CAPTURE_PERF_SET_FULL;

  return self->events->len + n_minimal <= limit.rlim_max / 4 * 3 ? CAPTURE_PERF_SET_MINIMAL
                                                                 : CAPTURE_PERF_SET_NONE;
}

static int
open_event (CapturePerfEvents *self, int tid, guint ring, EventKind kind)
{
  struct perf_event_attr attributes = get_attributes (self, kind);
  uint64_t id;
  int fd;

  attributes.inherit = true;
  attributes.disabled = tid == 0;
  attributes.enable_on_exec = tid == 0;
  if ((fd = capture_perf_rings_open_event (self->rings, ring, attributes, tid, kind == EVENT_NOTIFICATION)) <
      0)
    return errno;

  g_array_append_vals (self->events, &(Event){ fd, kind }, 1);
  if (kind == EVENT_WAKING && ioctl (fd, PERF_EVENT_IOC_ID, &id) == 0)
    g_hash_table_add (self->waking_event_ids, GSIZE_TO_POINTER (id));

  return 0;
}

int
capture_perf_events_open_thread (CapturePerfEvents *self, int tid, CapturePerfSet set)
{
  guint first_index = self->events->len;
  int error = set == CAPTURE_PERF_SET_NONE ? EMFILE : 0;

  for (guint ring = 0; ring < capture_perf_rings_get_count (self->rings) && error == 0; ring++)
    {
      if (!capture_platform_ensure_descriptor_capacity ())
        error = EMFILE;

      /* Backwards, so that no fault has an entry without a completion. */
      for (int kind = (int) get_last_kind (self, set); kind >= 0 && error == 0; kind--)
        error = open_event (self, tid, ring, (EventKind) kind);
    }

  if (error != 0)
    capture_perf_events_close_from (self, first_index);

  return error;
}

int
capture_perf_events_open_for_exec (CapturePerfEvents *self, CapturePerfSet set)
{
  return capture_perf_events_open_thread (self, 0, set);
}

static void
control_events (CapturePerfEvents *self, EventKind kind, bool is_enabled)
{
  for (guint i = 0; i < self->events->len; i++)
    {
      const Event *event = &g_array_index (self->events, Event, i);

      if (event->kind == kind)
        ioctl (event->fd, is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

void
capture_perf_events_set_fault_timing (CapturePerfEvents *self, bool is_enabled)
{
  /* In the order that leaves no entry without a completion. */
  control_events (self, is_enabled ? EVENT_MINOR_FAULT : EVENT_FAULT_ENTRY, is_enabled);
  control_events (self, is_enabled ? EVENT_FAULT_ENTRY : EVENT_MINOR_FAULT, is_enabled);
}

static void
decode_stack (const uint64_t *words, CapturePerfSample *sample)
{
  uint64_t register_mask = capture_registers_get_perf_mask ();
  size_t chain_length = *words++;
  uint64_t abi;

  sample->kernel_addresses = words;
  while (sample->n_kernel_addresses < chain_length && words[sample->n_kernel_addresses] != PERF_CONTEXT_USER)
    sample->n_kernel_addresses++;
  if (sample->n_kernel_addresses + 1 < chain_length)
    sample->pc = words[sample->n_kernel_addresses + 1];

  words += chain_length;
  if (register_mask == 0 || (abi = *words++) == PERF_SAMPLE_REGS_ABI_NONE)
    return;

  sample->pc = capture_registers_decode_perf (words).pc;
  if (abi != PERF_SAMPLE_REGS_ABI_64)
    return;

  sample->registers = words;
  words += __builtin_popcountll (register_mask);

  /* The reserved size, the copy, and the size of its valid part. */
  if (words[0] > 0)
    {
      sample->stack = words + 1;
      sample->stack_size = words[1 + words[0] / 8];
    }
}

void
capture_perf_events_decode_sample (CapturePerfEvents *self,
                                   const struct perf_event_header *record,
                                   CapturePerfSample *sample)
{
  const uint64_t *words = (const void *) (record + 1);
  int32_t ids[2];

  memcpy (ids, words, sizeof ids);
  *sample = (CapturePerfSample){ .pid = ids[0], .tid = ids[1] };

  if (record->size == FAULT_ENTRY_SIZE)
    sample->kind = CAPTURE_PERF_SAMPLE_FAULT_ENTRY;
  else if (record->size == FAULT_COMPLETION_SIZE)
    sample->kind = CAPTURE_PERF_SAMPLE_FAULT_COMPLETION;
  else if (record->size == FAULT_COUNT_SIZE)
    sample->kind = CAPTURE_PERF_SAMPLE_FAULT_COUNT;
  else if (g_hash_table_contains (self->waking_event_ids, GSIZE_TO_POINTER (words[2])))
    {
      const uint8_t *raw = (const uint8_t *) (words + 3) + sizeof (uint32_t);

      sample->kind = CAPTURE_PERF_SAMPLE_WAKING;
      memcpy (&sample->woken_tid, raw + self->woken_tid_offset, sizeof sample->woken_tid);

      /* An interrupt handler runs in whichever thread it interrupted. */
      if ((raw[TRACEPOINT_FLAGS_OFFSET] & TRACEPOINT_INTERRUPT_FLAGS) != 0)
        sample->pid = sample->tid = 0;
    }
  else
    {
      sample->kind = CAPTURE_PERF_SAMPLE_STACK;
      sample->event_id = words[2];
      decode_stack (words + 3, sample);
    }
}

CaptureDiagnostic *
capture_perf_explain_error (int error, int pid)
{
  int64_t paranoid_level = read_number ("/proc/sys/kernel/perf_event_paranoid", "", 2);
  bool is_denied = error == EACCES || error == EPERM;

  if (pid != 0 && is_denied)
    return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_PERF_DENIED_FOR_PROCESS, pid);
  if (pid != 0 && error == EMFILE)
    return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_PERF_DESCRIPTOR_LIMIT, pid);

  /* The sysctl causes EACCES. Docker's and Podman's filters return EPERM or ENOSYS. */
  if (error == EACCES && paranoid_level > 2)
    return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_PERF_DENIED_BY_SYSCTL, paranoid_level);
  if ((is_denied || error == ENOSYS) && prctl (PR_GET_SECCOMP) > 0)
    return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_PERF_DENIED_BY_SECCOMP);
  if (is_denied && paranoid_level > 2)
    return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_PERF_DENIED_BY_SYSCTL, paranoid_level);
  if (error == ENOMEM)
    return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_PERF_MEMORY_LIMIT);

  return capture_diagnostic_new (CAPTURE_DIAGNOSTIC_PERF_UNAVAILABLE, error);
}
