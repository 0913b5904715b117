/* Implements capture-cause-description.h. Each phrase is a whole translatable message, which completes both
 * “38 ms …” and “…, which was …”. */
#include "config.h"

#include "capture-cause-description.h"
#include "base/capture-text.h"

#include <glib/gi18n-lib.h>
#include <inttypes.h>

constexpr guint MAX_LISTED_THREADS = 3;

/* The most threads that are assumed to share one CPU. */
constexpr int64_t MAX_CPU_SHARING = 16;

/* Longer names, such as those of C++ templates, are elided. */
constexpr glong MAX_FUNCTION_CHARACTERS = 80;

static const char *
get_basename (const char *path)
{
  const char *slash = strrchr (path, '/');

  return slash != nullptr ? slash + 1 : path;
}

char *
capture_describe_stack_frame (const CaptureStackFrame *frame)
{
  bool is_long = g_utf8_strlen (frame->function, -1) > MAX_FUNCTION_CHARACTERS;
  g_autofree char *start =
      is_long ? g_utf8_substring (frame->function, 0, MAX_FUNCTION_CHARACTERS - 1) : nullptr;
  g_autofree char *function = is_long ? g_strconcat (start, "…", nullptr) : g_strdup (frame->function);
  const char *module = get_basename (frame->module);

  if (frame->line > 0 && *frame->file != '\0' && capture_stack_frame_is_in_program (frame))
    return g_strdup_printf ("%s (%s:%u)", function, get_basename (frame->file), frame->line);
  if (*module == '\0' || strstr (frame->function, "+0x") != nullptr || *frame->function == '[')
    return g_steal_pointer (&function);

  return g_strdup_printf ("%s (%s)", function, module);
}

char *
capture_describe_thread_ref (const CaptureThreadRef *ref)
{
  bool has_name = ref->name != nullptr && *ref->name != '\0';

  /* The owner of a file lock is a process. */
  if (ref->tid == 0)
    return has_name ? g_strdup_printf (_ ("%s (pid %lld)"), ref->name, (long long) ref->pid)
                    : g_strdup_printf (_ ("pid %lld"), (long long) ref->pid);
  if (!has_name)
    return g_strdup_printf (_ ("tid %lld"), (long long) ref->tid);

  return g_strdup_printf (_ ("%s (tid %lld)"), ref->name, (long long) ref->tid);
}

const char *
capture_cause_get_title (const CaptureCause *cause)
{
  static const char *const titles[CAPTURE_N_CAUSE_KINDS] = {
    [CAPTURE_CAUSE_UNKNOWN] = NC_ ("cause", "Unknown"),
    [CAPTURE_CAUSE_CPU] = NC_ ("cause", "CPU"),
    [CAPTURE_CAUSE_PAGE_FAULTS] = NC_ ("cause", "Page faults"),
    [CAPTURE_CAUSE_PREEMPTED] = NC_ ("cause", "Preempted"),
    [CAPTURE_CAUSE_LOCK] = NC_ ("cause", "Lock"),
    [CAPTURE_CAUSE_WAIT] = NC_ ("cause", "Wait"),
    [CAPTURE_CAUSE_IO] = NC_ ("cause", "I/O"),
    [CAPTURE_CAUSE_SLEEP] = NC_ ("cause", "Sleep"),
    [CAPTURE_CAUSE_SUSPENDED] = NC_ ("cause", "Suspended"),
    [CAPTURE_CAUSE_QUEUEING] = NC_ ("cause", "Queueing"),
    [CAPTURE_CAUSE_GIL] = NC_ ("cause", "GIL"),
    [CAPTURE_CAUSE_GC] = NC_ ("cause", "GC"),
  };

  return g_dpgettext2 (GETTEXT_PACKAGE, "cause", titles[cause->kind]);
}

/* Returns the program's own frame of @stack from @first_index outwards, or else @zone, or else nullptr. */
static char *
describe_location (const GArray *stack, guint first_index, const CaptureEvent *zone)
{
  const CaptureStackFrame *frame = capture_stack_find_program_frame (stack, first_index);

  if (frame != nullptr && (zone == nullptr || strstr (frame->function, "+0x") == nullptr))
    return capture_describe_stack_frame (frame);

  /* Translators: the name of a zone, in “called from …” or “in …”. */
  return zone != nullptr ? g_strdup_printf (_ ("the zone “%s”"), zone->name) : nullptr;
}

/* Takes ownership of both arguments. @location may be nullptr. */
static char *
add_caller (char *owned_activity, char *owned_location)
{
  g_autofree char *activity = owned_activity;
  g_autofree char *location = owned_location;

  /* Translators: what a thread did, such as “in fsync on /data/journal”, and a function. */
  return location != nullptr ? g_strdup_printf (_ ("%s, called from %s"), activity, location)
                             : g_steal_pointer (&activity);
}

/* As add_caller(), for an activity that is not a call. */
static char *
add_location (char *owned_activity, char *owned_location)
{
  g_autofree char *activity = owned_activity;
  g_autofree char *location = owned_location;

  /* Translators: a function, and what a thread did there, such as “waiting for a mutex”. */
  return location != nullptr ? g_strdup_printf (_ ("in %s, %s"), location, activity)
                             : g_steal_pointer (&activity);
}

static char *
describe_sampled_time (const CaptureCause *cause)
{
  g_autofree char *function =
      capture_describe_stack_frame (&g_array_index (cause->hot_stack, CaptureStackFrame, 0));
  bool is_majority = cause->hot_share >= 0.5;
  double percent = 100 * cause->hot_share;

  if (cause->kind != CAPTURE_CAUSE_CPU)
    return g_strdup_printf (_ ("in an unknown state, with %.0f %% of the samples in %s"), percent, function);
  if (cause->kernel_share > 0 && !cause->is_hot_share_of_extra && is_majority)
    return g_strdup_printf (_ ("on the CPU, about %.0f %% of it in the kernel and the rest mostly in %s"),
                            100 * cause->kernel_share, function);
  if (cause->kernel_share > 0 && !cause->is_hot_share_of_extra)
    return g_strdup_printf (_ ("on the CPU, about %.0f %% of it in the kernel and %.0f %% in %s"),
                            100 * cause->kernel_share, (1 - cause->kernel_share) * percent, function);
  if (cause->is_hot_share_of_extra && is_majority)
    return g_strdup_printf (_ ("on the CPU, with the extra time mostly in %s"), function);
  if (cause->is_hot_share_of_extra)
    return g_strdup_printf (_ ("on the CPU, with %.0f %% of the extra time in %s"), percent, function);

  return is_majority ? g_strdup_printf (_ ("on the CPU, mostly in %s"), function)
                     : g_strdup_printf (_ ("on the CPU, %.0f %% of it in %s"), percent, function);
}

static char *
describe_awaited_lock (const CaptureStall *stall)
{
  bool is_mutex = g_strcmp0 (stall->lock_type, "mutex") == 0;
  bool is_rwlock = g_strcmp0 (stall->lock_type, "rwlock") == 0;

  /* Translators: these complete “waiting for …”. */
  if (stall->kind == CAPTURE_CAUSE_GIL)
    return g_strdup (_ ("the GIL"));
  if (stall->lock_name != nullptr)
    return is_mutex ? g_strdup_printf (_ ("the mutex %s"), stall->lock_name)
                    : g_strdup_printf (_ ("the lock %s"), stall->lock_name);
  if (stall->path != nullptr)
    return g_strdup_printf (_ ("a lock on %s"), stall->path);

  return g_strdup (is_mutex ? _ ("a mutex") : is_rwlock ? _ ("a read-write lock") : _ ("a lock"));
}

static char *describe_activity (const CaptureCause *cause, bool follows_owner);

static char *
describe_lock_wait (const CaptureCause *cause, bool follows_owner)
{
  g_autofree char *lock = describe_awaited_lock (&cause->stall);
  g_autofree char *owner = capture_describe_thread_ref (&cause->stall.owner);
  const CaptureCause *owner_cause = follows_owner && cause->owner_causes != nullptr
                                        ? capture_causes_find_main (cause->owner_causes)
                                        : nullptr;

  if (cause->stall.owner.tid == 0 && cause->stall.owner.pid == 0)
    return g_strdup_printf (_ ("waiting for %s"), lock);
  if (cause->is_deadlock)
    return g_strdup_printf (_ ("waiting for %s held by %s: a deadlock"), lock, owner);
  if (owner_cause == nullptr || (owner_cause->state == CAPTURE_THREAD_UNKNOWN && owner_cause->n_samples == 0))
    return g_strdup_printf (_ ("waiting for %s held by %s"), lock, owner);

  g_autofree char *activity = describe_activity (owner_cause, true);
  double total_ns = 0;

  for (guint i = 0; i < cause->owner_causes->len; i++)
    total_ns += (double) g_array_index (cause->owner_causes, CaptureCause, i).time_ns;

  if ((double) owner_cause->time_ns < total_ns / 2)
    /* Translators: a lock, a thread, a percentage, and what that thread did. */
    return g_strdup_printf (_ ("waiting for %s held by %s, which spent %.0f %% of that time %s"), lock, owner,
                            100 * (double) owner_cause->time_ns / total_ns, activity);

  /* Translators: a lock, a thread, and what that thread did, such as “in fsync on /data/journal”. */
  return g_strdup_printf (_ ("waiting for %s held by %s, which was %s"), lock, owner, activity);
}

/* Returns the library function that the program called, which says more than “futex”; or else the system
 * call.
 */
static const char *
get_call_name (const CaptureCause *cause)
{
  const CaptureStackFrame *caller = capture_stack_find_program_frame (cause->stack, 0);
  const char *syscall = cause->stall.syscall;

  if (syscall == nullptr || !g_str_has_prefix (syscall, "futex"))
    return syscall;

  for (guint i = 0; caller != nullptr && &g_array_index (cause->stack, CaptureStackFrame, i) < caller; i++)
    {
      const CaptureStackFrame *frame = &g_array_index (cause->stack, CaptureStackFrame, i);
      const char *name = frame->function + strspn (frame->function, "_");

      if (capture_stack_frame_is_in_program (frame))
        break;
      if (strstr (name, "+0x") == nullptr && !g_str_equal (name, "syscall") &&
          g_utf8_strlen (name, -1) <= MAX_FUNCTION_CHARACTERS)
        syscall = name;
    }

  /* glibc's sem_wait() ends in a tail call, and so has no frame. */
  return g_str_has_prefix (syscall, "new_sem_wait") ? "sem_wait" : syscall;
}

/* The count reveals many waits that were each too short to be inspected. */
static char *
describe_unknown_blocking (const CaptureCause *cause)
{
  g_autofree char *count = capture_text_format_count (cause->count);

  if (cause->count <= 1)
    return g_strdup (_ ("blocked, with no observed cause"));

  return g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "blocked %s time, with no observed cause",
                                       "blocked %s times, with no observed cause", cause->count),
                          count);
}

static char *
describe_call (const CaptureCause *cause)
{
  const char *call = get_call_name (cause);
  const char *path = cause->stall.path;

  if (call == nullptr && g_strcmp0 (path, "[stopped]") == 0)
    return g_strdup (_ ("stopped by a signal or a debugger"));
  if (call != nullptr && path != nullptr)
    /* Translators: a system call and a file. */
    return g_strdup_printf (_ ("in %s on %s"), call, path);

  switch (cause->kind)
    {
    case CAPTURE_CAUSE_SLEEP:
      return call != nullptr ? g_strdup_printf (_ ("sleeping in %s"), call) : g_strdup (_ ("sleeping"));
    case CAPTURE_CAUSE_WAIT:
      return call != nullptr ? g_strdup_printf (_ ("waiting in %s"), call) : g_strdup (_ ("waiting"));
    case CAPTURE_CAUSE_IO:
      return call != nullptr ? g_strdup_printf (_ ("blocked in %s"), call) : g_strdup (_ ("waiting for I/O"));
    default:
      return call != nullptr ? g_strdup_printf (_ ("blocked in %s"), call)
                             : describe_unknown_blocking (cause);
    }
}

static char *
describe_blocked_time (const CaptureCause *cause)
{
  char *location = describe_location (cause->stack, 0, cause->zone);
  g_autofree char *activity = cause->stall.syscall != nullptr
                                  ? add_caller (describe_call (cause), location)
                                  : add_location (describe_call (cause), location);
  g_autofree char *waker = capture_describe_thread_ref (&cause->stall.waker);

  if (cause->kind != CAPTURE_CAUSE_WAIT || cause->stall.waker.tid == 0)
    return g_steal_pointer (&activity);

  /* Translators: what a thread did, such as “waiting in poll”, and another thread. */
  return g_strdup_printf (_ ("%s, until woken by %s"), activity, waker);
}

static char *
describe_page_faults (const CaptureCause *cause)
{
  g_autofree char *count = capture_text_format_count (cause->count);

  if (cause->count == 0)
    return g_strdup (_ ("handling page faults"));

  return g_strdup_printf (
      g_dngettext (GETTEXT_PACKAGE, "handling %s page fault", "handling %s page faults", cause->count),
      count);
}

static char *
describe_activity (const CaptureCause *cause, bool follows_owner)
{
  char *activity;

  if (cause->hot_stack->len > 0)
    return add_caller (describe_sampled_time (cause), describe_location (cause->hot_stack, 1, nullptr));

  if (cause->kind == CAPTURE_CAUSE_CPU)
    activity = g_strdup (_ ("running on the CPU"));
  else if (cause->kind == CAPTURE_CAUSE_PREEMPTED)
    activity = g_strdup (_ ("runnable but waiting for a CPU"));
  else if (cause->kind == CAPTURE_CAUSE_PAGE_FAULTS)
    activity = describe_page_faults (cause);
  else if (cause->kind == CAPTURE_CAUSE_GC)
    activity = g_strdup_printf (_ ("collecting garbage of generation %u"), cause->stall.generation);
  else if (cause->kind == CAPTURE_CAUSE_QUEUEING)
    activity = g_strdup (C_ ("cause", "queueing"));
  else if (cause->kind == CAPTURE_CAUSE_SUSPENDED)
    activity = g_strdup (_ ("with the task suspended"));
  else if (capture_cause_kind_is_lock (cause->kind))
    activity = describe_lock_wait (cause, follows_owner);
  else if (cause->state == CAPTURE_THREAD_UNKNOWN)
    return g_strdup (_ ("not observed"));
  else
    return describe_blocked_time (cause);

  /* The stack of a wait for the GIL has only the interpreter's functions. */
  guint first_index = cause->kind == CAPTURE_CAUSE_GIL ? cause->stack->len : 0;

  return add_location (activity, describe_location (cause->stack, first_index, cause->zone));
}

char *
capture_describe_activity (const CaptureCause *cause)
{
  return describe_activity (cause, false);
}

char *
capture_describe_cause (const CaptureCause *cause)
{
  g_autofree char *duration = capture_text_format_duration ((double) cause->time_ns);
  g_autofree char *activity = describe_activity (cause, true);

  /* Translators: a duration, and what a thread did for that long, such as “waiting for a mutex”. */
  return g_strdup_printf (C_ ("duration and activity", "%s %s"), duration, activity);
}

/* On a busy machine, a thread waits for a CPU in proportion to the time that it runs. Returns the CPU time of
 * @causes if it exceeds the typical time by enough to account for @preemption; otherwise nullptr. */
static const CaptureCause *
find_preempted_work (const GArray *causes, const CaptureCause *preemption)
{
  for (guint i = 0; i < causes->len; i++)
    {
      const CaptureCause *cause = &g_array_index (causes, CaptureCause, i);

      if (cause->kind == CAPTURE_CAUSE_CPU &&
          cause->time_ns - cause->typical_ns >=
              (preemption->time_ns - preemption->typical_ns) / MAX_CPU_SHARING)
        return cause;
    }

  return nullptr;
}

char *
capture_describe_causes (const GArray *causes)
{
  if (!capture_causes_are_observed (causes))
    return nullptr;

  const CaptureCause *cause = capture_causes_find_main (causes);
  const CaptureCause *work =
      cause->kind == CAPTURE_CAUSE_PREEMPTED ? find_preempted_work (causes, cause) : nullptr;
  g_autofree char *first = capture_describe_cause (cause);
  g_autofree char *second = work != nullptr ? capture_describe_cause (work) : nullptr;

  /* Translators: two phrases such as “38 ms on the CPU”. */
  return second != nullptr ? g_strdup_printf (C_ ("two causes", "%s, and %s"), first, second)
                           : g_steal_pointer (&first);
}

char *
capture_describe_lock (const CaptureLock *lock)
{
  if (lock->name != nullptr || lock->path != nullptr)
    return g_strdup (lock->name != nullptr ? lock->name : lock->path);

  return g_strdup_printf ("0x%" PRIx64, lock->address);
}

char *
capture_describe_lock_threads (const GArray *threads)
{
  GString *text = g_string_new (nullptr);

  for (guint i = 0; i < MIN (threads->len, MAX_LISTED_THREADS); i++)
    {
      g_autofree char *name =
          capture_describe_thread_ref (&g_array_index (threads, CaptureLockThread, i).ref);

      g_string_append_printf (text, "%s%s", i > 0 ? ", " : "", name);
    }

  if (threads->len > MAX_LISTED_THREADS)
    g_string_append_printf (
        g_string_append_c (text, ' '),
        g_dngettext (GETTEXT_PACKAGE, "and %u more", "and %u more", threads->len - MAX_LISTED_THREADS),
        threads->len - MAX_LISTED_THREADS);

  return g_string_free (text, false);
}
